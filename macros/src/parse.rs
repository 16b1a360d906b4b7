//! From tokens to the model. Parameters are known by their spelling.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{
    Attribute, FnArg, GenericArgument, Ident, Item, LitStr, Pat, PatType, PathArguments,
    PathSegment, Token, Type, TypeParamBound, WherePredicate, parse_quote,
};

use crate::errors::Errors;
use crate::model::{Direction, Form, Instance, Kind, List, Parameter, Vertex};
use crate::names;

pub fn vertex(arguments: TokenStream, item: TokenStream, errors: &mut Errors) -> Option<Vertex> {
    let mut function = match errors.keep(syn::parse2(item))? {
        Item::Fn(function) => function,
        other => {
            errors.add(other, "`#[vertex]` goes on a function; it makes the struct itself");
            return None;
        }
    };
    let simd_generic = simd_generic(&function.sig.generics);
    let mut parameters = Vec::new();
    for input in &mut function.sig.inputs {
        match input {
            FnArg::Typed(input) => parameters.push(parameter(input, simd_generic.as_ref(), errors)),
            FnArg::Receiver(receiver) => {
                errors.add(receiver, "a vertex is a free function, with no `self`; pass what it needs as `State<..>`");
                return None;
            }
        }
    }
    let mut settings = Settings::default();
    let parsed = (|input: ParseStream<'_>| settings.parse(input, errors)).parse2(arguments);
    errors.keep(parsed);

    let ident = &function.sig.ident;
    let structure = settings.structure.or_else(|| names::camel_case(ident)).unwrap_or_else(|| {
        errors.add(
            ident,
            "this name has no CamelCase form; name the struct with `#[vertex(struct = Name)]`",
        );
        format_ident!("Vertex{}", ident)
    });
    let Settings { name, split, instances, runtime, .. } = settings;
    let runtime = runtime.unwrap_or_else(names::runtime);
    Some(Vertex { function, parameters, structure, name, split, instances, simd_generic, runtime })
}

#[derive(Default)]
struct Settings {
    name: Option<LitStr>,
    structure: Option<Ident>,
    split: Option<List<Ident>>,
    instances: Option<List<Instance>>,
    runtime: Option<syn::Path>,
}

impl Settings {
    /// Each comma-separated setting is parsed alone, so that one mistake does not hide the next.
    fn parse(&mut self, input: ParseStream<'_>, errors: &mut Errors) -> syn::Result<()> {
        while !input.is_empty() {
            let key = Ident::parse_any(input)?;
            let mut rest = TokenStream::new();
            while !input.is_empty() && input.parse::<Option<Token![,]>>()?.is_none() {
                rest.extend([input.parse::<proc_macro2::TokenTree>()?]);
            }
            errors.keep(self.set(&key, rest));
        }
        Ok(())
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
            "instances" => {
                let instances =
                    list(key, &rest).ok_or_else(|| usage("instances(<f32, i32>, <f16, i32>)"))?;
                self.instances.replace(instances).is_some()
            }
            _ => {
                let message = format!(
                    "unknown key `{key}`; the keys are `split`, `name`, `struct`, `instances` and `crate`"
                );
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

impl Parse for Instance {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        Ok(Self { tokens: input.parse()? })
    }
}

fn is_simd<'a>(bounds: impl IntoIterator<Item = &'a TypeParamBound>) -> bool {
    bounds.into_iter().any(|bound| {
        matches!(bound, TypeParamBound::Trait(bound) if bound.path.segments.last().is_some_and(|last| last.ident == "Simd"))
    })
}

fn simd_generic(generics: &syn::Generics) -> Option<Ident> {
    let predicates = || generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let bounded_later = |ident: &Ident| {
        predicates().any(|predicate| {
            matches!(predicate, WherePredicate::Type(bound) if is_named(&bound.bounded_ty, ident) && is_simd(&bound.bounds))
        })
    };
    let found = generics
        .type_params()
        .find(|generic| is_simd(&generic.bounds) || bounded_later(&generic.ident));
    found.map(|generic| generic.ident.clone())
}

fn is_named(ty: &Type, name: &Ident) -> bool {
    matches!(bare(ty), Type::Path(path) if path.path.is_ident(name))
}

/// Without the invisible brackets of a `macro_rules!` fragment, or visible ones.
pub fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(inner) => bare(&inner.elem),
        Type::Paren(inner) => bare(&inner.elem),
        _ => ty,
    }
}

/// A path's last name and its one type argument, if it has one.
fn named(ty: &Type) -> Option<(String, Option<&Type>)> {
    let Type::Path(path) = bare(ty) else { return None };
    let PathSegment { ident, arguments } = path.path.segments.last()?;
    let PathArguments::AngleBracketed(arguments) = arguments else {
        return Some((ident.to_string(), None));
    };
    let mut types = arguments.args.iter().filter_map(|argument| match argument {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
    });
    Some((ident.to_string(), types.next().filter(|_| types.next().is_none())))
}

fn parameter(input: &mut PatType, simd_generic: Option<&Ident>, errors: &mut Errors) -> Parameter {
    let mut take = |name: &str| {
        input.attrs.extract_if(.., |attribute| attribute.path().is_ident(name)).collect::<Vec<_>>()
    };
    let (docs, fields) = (take("doc"), take("field"));
    let name = fields.iter().filter_map(|attribute| errors.keep(field_name(attribute))).last();
    let cfgs =
        input.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg")).cloned().collect();
    let ty = (*input.ty).clone();
    let kind = errors.keep(kind(&ty, simd_generic)).unwrap_or(Kind::Invalid);
    if matches!(kind, Kind::Tensor { .. } | Kind::State(_) | Kind::StateSlice(_) | Kind::Scratch) {
        show_lifetime(&mut input.ty);
    }
    let ident = match &*input.pat {
        Pat::Ident(pattern) => Some(pattern.ident.clone()),
        _ => None,
    };
    let parameter = Parameter { ident, name, kind, ty, docs, cfgs };
    if parameter.is_field() && parameter.ident.is_none() {
        errors.add(&input.pat, "this parameter becomes a field, so it needs a plain name");
    }
    parameter
}

fn field_name(attribute: &Attribute) -> syn::Result<LitStr> {
    let parser = |input: ParseStream<'_>| {
        Ok((input.parse::<Ident>()?, input.parse::<Token![=]>()?, input.parse::<LitStr>()?))
    };
    match attribute.parse_args_with(parser) {
        Ok((key, _, name)) if key == "name" => Ok(name),
        _ => Err(syn::Error::new_spanned(attribute, "write it as `#[field(name = \"myField\")]`")),
    }
}

/// `Input<T>` as `Input<'_, T>`, so that crates which lint hidden lifetimes stay quiet.
fn show_lifetime(ty: &mut Type) {
    match ty {
        Type::Group(inner) => show_lifetime(&mut inner.elem),
        Type::Path(path) => match path.path.segments.last_mut().map(|last| &mut last.arguments) {
            Some(PathArguments::AngleBracketed(arguments))
                if !matches!(arguments.args.first(), Some(GenericArgument::Lifetime(_))) =>
            {
                arguments.args.insert(0, parse_quote!('_));
            }
            Some(arguments @ PathArguments::None) => {
                *arguments = PathArguments::AngleBracketed(parse_quote!(<'_>))
            }
            _ => {}
        },
        _ => {}
    }
}

fn spelling(tokens: impl ToTokens) -> String {
    tokens.to_token_stream().to_string().replace(' ', "")
}

fn kind(ty: &Type, simd_generic: Option<&Ident>) -> syn::Result<Kind> {
    let refuse = |message: String| Err(syn::Error::new_spanned(ty, message));
    match bare(ty) {
        Type::ImplTrait(bounds) if is_simd(&bounds.bounds) => return Ok(Kind::Simd),
        Type::ImplTrait(_) => {
            return refuse(
                "only the SIMD token can be an `impl` type; use a named generic parameter".into(),
            );
        }
        _ if simd_generic.is_some_and(|simd| is_named(ty, simd)) => return Ok(Kind::Simd),
        Type::Reference(reference) => {
            let inner = spelling(&reference.elem);
            return refuse(match reference.mutability {
                Some(_) => format!(
                    "a plain reference is not a field; write `Output<{inner}>` or `InOut<{inner}>`"
                ),
                None => format!(
                    "a plain reference is not a field; write `Input<{inner}>` for a tensor, or `State<{inner}>` for a fixed value"
                ),
            });
        }
        _ => {}
    }
    let Some((name, argument)) = named(ty) else { return Ok(Kind::Value) };
    match (name.as_str(), argument) {
        ("Input", Some(inner)) => tensor(Direction::Input, inner),
        ("Output", Some(inner)) => tensor(Direction::Output, inner),
        ("InOut", Some(inner)) => tensor(Direction::InOut, inner),
        ("Input" | "Output" | "InOut", None) => {
            refuse(format!("`{name}` needs one type, as in `{name}<[f32]>`"))
        }
        ("State", Some(inner)) => Ok(match bare(inner) {
            Type::Slice(slice) => Kind::StateSlice((*slice.elem).clone()),
            _ => Kind::State(inner.clone()),
        }),
        ("Scratch", None) => Ok(Kind::Scratch),
        ("Piece", None) => Ok(Kind::Piece),
        ("Vec" | "Tensor", Some(inner)) => {
            let inner = spelling(inner);
            refuse(format!(
                "a vertex cannot take a `{name}`; write `Input<[{inner}]>` or `Output<[{inner}]>` for a tensor, or `State<[{inner}]>` for fixed values"
            ))
        }
        ("Rows" | "RowList", Some(inner)) => {
            let rows = format!("Rows<{}>", spelling(inner));
            refuse(format!(
                "rows need a direction; write `Input<{rows}>`, `Output<{rows}>` or `InOut<{rows}>`"
            ))
        }
        _ => Ok(Kind::Value),
    }
}

fn tensor(direction: Direction, inner: &Type) -> syn::Result<Kind> {
    let refuse = |what: &str, instead: String| {
        Err(syn::Error::new_spanned(
            inner,
            format!("a field cannot hold {what}; write `{direction:?}<{instead}>`"),
        ))
    };
    let (form, element) = match (bare(inner), named(inner)) {
        (Type::Slice(slice), _) => (Form::Slice, &*slice.elem),
        (Type::Reference(reference), _) => return refuse("a reference", spelling(&reference.elem)),
        (_, Some((name, Some(element)))) => match name.as_str() {
            "Rows" => (Form::Rows, element),
            "Vec" | "Tensor" => {
                return refuse(&format!("a `{name}`"), format!("[{}]", spelling(element)));
            }
            "RowList" => return refuse("a `RowList`", format!("Rows<{}>", spelling(element))),
            _ => (Form::Scalar, inner),
        },
        _ => (Form::Scalar, inner),
    };
    match bare(element) {
        Type::Slice(row) => refuse("slices of slices", format!("Rows<{}>", spelling(&row.elem))),
        _ => Ok(Kind::Tensor { direction, form, element: element.clone() }),
    }
}
