//! Names: of the struct, of template instances, and of the runtime crate.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, format_ident};
use syn::ext::IdentExt;
use syn::{GenericArgument, Ident, Path, parse_quote};

/// The name without any `r#`.
pub fn plain(ident: &Ident) -> String {
    ident.unraw().to_string()
}

pub fn same(a: &Ident, b: &Ident) -> bool {
    plain(a) == plain(b)
}

/// `scalar_multiply_2d` as `ScalarMultiply2D`, if that is a name that a struct can have.
pub fn camel_case(function: &Ident) -> Option<Ident> {
    let capitalise = |word: &str| match word.strip_suffix('d') {
        Some(digits) if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) => {
            word.to_uppercase()
        }
        _ => {
            word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect()
        }
    };
    let name: String = plain(function).split('_').map(capitalise).collect();
    name.chars().next().filter(|first| first.is_alphabetic())?;
    let mut ident: Ident = syn::parse_str(&name).ok()?;
    ident.set_span(function.span());
    Some(ident)
}

/// A template argument as Poplar spells it.
pub fn poplar(argument: &GenericArgument) -> String {
    let spelled = argument.to_token_stream().to_string().replace(' ', "");
    let last = spelled.rsplit("::").next().filter(|_| !spelled.contains('<')).unwrap_or(&spelled);
    match last {
        "f16" => "half",
        "bf16" => "bfloat16",
        "f32" => "float",
        "f64" => "double",
        "i8" => "signed char",
        "i16" => "short",
        "i32" => "int",
        "i64" => "long long",
        "u8" => "unsigned char",
        "u16" => "unsigned short",
        "u32" => "unsigned int",
        "u64" => "unsigned long long",
        other => other,
    }
    .into()
}

pub fn mentions(tokens: &dyn ToTokens, name: &Ident) -> bool {
    fn search(tokens: TokenStream, name: &Ident) -> bool {
        tokens.into_iter().any(|token| match token {
            TokenTree::Ident(ident) => same(&ident, name),
            TokenTree::Group(group) => search(group.stream(), name),
            _ => false,
        })
    }
    search(tokens.to_token_stream(), name)
}

/// The path to Tilewright from the crate that is being compiled, which may have renamed it.
pub fn runtime() -> Path {
    let find = |package: &str| match crate_name(package).ok()? {
        FoundCrate::Itself => Some(package.replace('-', "_")),
        FoundCrate::Name(name) => Some(name),
    };
    let name =
        find("tilewright").or_else(|| find("tilewright-math")).unwrap_or("tilewright".into());
    let name = format_ident!("r#{name}");
    parse_quote!(::#name)
}
