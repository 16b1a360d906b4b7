//! The arguments of `#[vertex(..)]`.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Ident, LitStr, Token};

use crate::errors::Errors;
use crate::model::{Halo, Instance, List, Reduced};

const KEYS: &str = "the keys are `each`, `split`, `halo`, `reduce`, `carry`, `par`, `name`, `struct`, `instances` and `crate`";

#[derive(Default)]
pub struct Settings {
    pub name: Option<LitStr>,
    pub structure: Option<Ident>,
    pub each: Option<Ident>,
    pub split: Option<List<Ident>>,
    pub halo: Option<List<Halo>>,
    pub reduce: Option<List<Reduced>>,
    pub carry: Option<List<Ident>>,
    pub par: Option<Ident>,
    pub instances: Option<List<Instance>>,
    pub runtime: Option<syn::Path>,
}

impl Settings {
    /// Each comma-separated setting is parsed alone, so that one mistake does not hide the next.
    pub fn parse(arguments: TokenStream, errors: &mut Errors) -> Self {
        let tokens: Vec<TokenTree> =
            arguments.into_iter().flat_map(without_invisible_group).collect();
        let is_comma =
            |token: &TokenTree| matches!(token, TokenTree::Punct(mark) if mark.as_char() == ',');
        let mut settings = Self::default();
        for setting in tokens.split(is_comma) {
            match setting {
                [] => {}
                [TokenTree::Ident(key), rest @ ..] => {
                    errors.keep(settings.set(key, rest.iter().cloned().collect()));
                }
                [other, ..] => errors.add(other, format!("expected a key; {KEYS}")),
            }
        }
        settings
    }

    fn set(&mut self, key: &Ident, rest: TokenStream) -> syn::Result<()> {
        let usage = |usage: &str| {
            syn::Error::new_spanned(quote::quote!(#key #rest), format!("write it as `{usage}`"))
        };
        let repeated = match key.to_string().as_str() {
            "name" => self
                .name
                .replace(value(&rest).ok_or_else(|| usage("name = \"MyVertex\""))?)
                .is_some(),
            "struct" => self
                .structure
                .replace(value(&rest).ok_or_else(|| usage("struct = MyVertex"))?)
                .is_some(),
            "crate" => self
                .runtime
                .replace(value(&rest).ok_or_else(|| usage("crate = path::to::tilewright"))?)
                .is_some(),
            "split" => {
                self.split.replace(list(key, &rest).ok_or_else(|| usage("split(x, y)"))?).is_some()
            }
            "carry" => {
                self.carry.replace(list(key, &rest).ok_or_else(|| usage("carry(state)"))?).is_some()
            }
            "halo" => {
                self.halo.replace(list(key, &rest).ok_or_else(|| usage("halo(x)"))?).is_some()
            }
            "reduce" => self
                .reduce
                .replace(list(key, &rest).ok_or_else(|| usage("reduce(total = sum)"))?)
                .is_some(),
            flag @ ("par" | "each") => {
                let given = if flag == "par" { &mut self.par } else { &mut self.each };
                let repeated = given.replace(key.clone()).is_some();
                rest.is_empty().then_some(repeated).ok_or_else(|| usage(flag))?
            }
            "instances" => {
                let instances =
                    list(key, &rest).ok_or_else(|| usage("instances(<f32, i32>, <f16, i32>)"))?;
                self.instances.replace(instances).is_some()
            }
            _ => {
                let message = format!("unknown key `{key}`; {KEYS}");
                return Err(syn::Error::new_spanned(key, message));
            }
        };
        if repeated {
            Err(syn::Error::new_spanned(key, format!("`{key}` is given twice; keep one")))
        } else {
            Ok(())
        }
    }
}

fn value<T: Parse>(tokens: &TokenStream) -> Option<T> {
    let parser = |input: ParseStream<'_>| input.parse::<Token![=]>().and_then(|_| input.parse());
    parser.parse2(tokens.clone()).ok()
}

fn list<T: Parse>(key: &Ident, tokens: &TokenStream) -> Option<List<T>> {
    let parser = |input: ParseStream<'_>| {
        let content;
        syn::parenthesized!(content in input);
        Punctuated::<T, Token![,]>::parse_terminated(&content)
    };
    Some(List {
        key: key.clone(),
        entries: parser.parse2(tokens.clone()).ok()?.into_iter().collect(),
    })
}

impl Parse for Reduced {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let (field, _) = (input.parse()?, input.parse::<Token![=]>()?);
        Ok(Self { field, operator: input.parse()? })
    }
}

impl Parse for Halo {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let field = input.parse()?;
        let width = input.parse::<Option<Token![=]>>()?.map(|_| input.parse()).transpose()?;
        Ok(Self { field, width })
    }
}

impl Parse for Instance {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        Ok(Self { tokens: input.parse()? })
    }
}

/// A `macro_rules!` caller's `$setting:meta` arrives in invisible brackets.
fn without_invisible_group(token: TokenTree) -> TokenStream {
    match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => group.stream(),
        other => other.into(),
    }
}
