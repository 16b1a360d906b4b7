//! Questions about how a type is spelled.

use proc_macro2::{Span, TokenTree};
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{GenericArgument, Ident, PathArguments, PathSegment, Signature, Type, TypeParamBound};

pub fn is_simd<'a>(bounds: impl IntoIterator<Item = &'a TypeParamBound>) -> bool {
    bounds.into_iter().any(|bound| {
        matches!(bound, TypeParamBound::Trait(bound) if bound.path.segments.last().is_some_and(|last| last.ident == "Simd"))
    })
}

pub fn is_named(ty: &Type, name: &Ident) -> bool {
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
pub fn named(ty: &Type) -> Option<(String, Option<&Type>)> {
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

/// The arguments of a path that are not lifetimes.
pub fn arguments_of(ty: &Type) -> Vec<&GenericArgument> {
    arguments(ty).filter(|argument| !matches!(argument, GenericArgument::Lifetime(_))).collect()
}

/// A length that is written as a number.
pub fn literal(len: &syn::Expr) -> Option<usize> {
    match len {
        syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Int(len), .. }) => len.base10_parse().ok(),
        syn::Expr::Group(inner) => literal(&inner.expr),
        _ => None,
    }
}

/// The type as a person would write it.
pub fn spelling(ty: &Type) -> String {
    let mut text = ty.to_token_stream().to_string();
    for (loose, tight) in [
        (" <", "<"),
        ("< ", "<"),
        (" >", ">"),
        (" ::", "::"),
        (":: ", "::"),
        ("& ", "&"),
        (" ,", ","),
        (" ;", ";"),
    ] {
        text = text.replace(loose, tight);
    }
    text
}

/// The type and those inside it, outermost first. A function type's parameters are not its parts.
pub fn parts(ty: &Type) -> Vec<&Type> {
    let inner = match bare(ty) {
        Type::Array(array) => vec![&*array.elem],
        Type::Slice(slice) => vec![&*slice.elem],
        Type::Reference(reference) => vec![&*reference.elem],
        Type::Tuple(tuple) => tuple.elems.iter().collect(),
        _ => arguments(ty)
            .filter_map(|argument| match argument {
                GenericArgument::Type(ty) => Some(ty),
                _ => None,
            })
            .collect(),
    };
    std::iter::once(bare(ty)).chain(inner.into_iter().flat_map(parts)).collect()
}

/// The lifetime arguments of a path.
pub fn lifetimes(ty: &Type) -> impl Iterator<Item = &syn::Lifetime> {
    arguments(ty).filter_map(|argument| match argument {
        GenericArgument::Lifetime(lifetime) => Some(lifetime),
        _ => None,
    })
}

fn arguments(ty: &Type) -> impl Iterator<Item = &GenericArgument> {
    let last = match bare(ty) {
        Type::Path(path) => path.path.segments.last().map(|last| &last.arguments),
        _ => None,
    };
    let arguments = match last {
        Some(PathArguments::AngleBracketed(arguments)) => Some(&arguments.args),
        _ => None,
    };
    arguments.into_iter().flatten()
}

/// Whether a new type called `name` would change what the signature means.
pub fn is_hidden_by(signature: &Signature, name: &Ident) -> bool {
    let types = signature.inputs.iter().flat_map(|input| match input {
        syn::FnArg::Typed(input) => parts(&input.ty),
        syn::FnArg::Receiver(_) => Vec::new(),
    });
    let mut firsts = types.filter_map(|ty| ty.to_token_stream().into_iter().next());
    firsts.any(|first| matches!(first, TokenTree::Ident(first) if first == *name))
        || signature.generics.type_params().any(|generic| generic.ident == *name)
}

/// For tokens of ours whose errors belong on the user's `tokens`.
pub fn near(tokens: &impl Spanned) -> Span {
    Span::call_site().located_at(tokens.span())
}

/// `Input<T>` hides a lifetime on purpose. Lints pass over it once its name and brackets count as the
/// macro's.
pub fn excuse_hidden_lifetime(ty: &mut Type) {
    match ty {
        Type::Group(inner) => excuse_hidden_lifetime(&mut inner.elem),
        Type::Array(array) => excuse_hidden_lifetime(&mut array.elem),
        Type::Path(path) => {
            let Some(PathSegment { ident, arguments }) = path.path.segments.last_mut() else {
                return;
            };
            ident.set_span(near(ident));
            if let PathArguments::AngleBracketed(brackets) = arguments {
                brackets.lt_token.span = near(&brackets.lt_token);
                brackets.gt_token.span = near(&brackets.gt_token);
            }
        }
        _ => {}
    }
}

/// A vertex is `'static`, so each of its type parameters must be.
pub fn with_static_types(mut generics: syn::Generics) -> syn::Generics {
    let types: Vec<syn::Ident> =
        generics.type_params().map(|generic| generic.ident.clone()).collect();
    let bounds = types.iter().map(|ty| -> syn::WherePredicate { syn::parse_quote!(#ty: 'static) });
    generics.make_where_clause().predicates.extend(bounds);
    generics
}
