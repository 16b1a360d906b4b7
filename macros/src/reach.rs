//! The reach of a `Near`, from the literal offsets that the body indexes it with.

use proc_macro2::{Delimiter, Group, Spacing, TokenStream, TokenTree};
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Ident, LitInt, Token};

use crate::names;

/// One place where the body has the field's name.
pub enum Mention {
    /// `x[[-1, 0]]`, with its inner brackets.
    Literal(Group, Vec<isize>),
    Other(Ident),
}

pub fn mentions(body: TokenStream, field: &Ident) -> Vec<Mention> {
    let tokens = flattened(body);
    let mut found = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        match token {
            TokenTree::Group(group) => found.append(&mut mentions(group.stream(), field)),
            TokenTree::Ident(ident) if names::same(ident, field) && !is_member(&tokens[..at]) => {
                found.push(
                    tokens
                        .get(at + 1)
                        .and_then(literal_offset)
                        .unwrap_or_else(|| Mention::Other(ident.clone())),
                );
            }
            _ => {}
        }
    }
    found
}

/// Without the invisible brackets of `macro_rules!` fragments.
fn flattened(stream: TokenStream) -> Vec<TokenTree> {
    let mut tokens = Vec::new();
    for token in stream {
        match token {
            TokenTree::Group(group) if group.delimiter() == Delimiter::None => {
                tokens.append(&mut flattened(group.stream()))
            }
            other => tokens.push(other),
        }
    }
    tokens
}

/// Whether a name after these tokens is something else's, as in `other.x` or `module::x`, but not `..x`.
fn is_member(before: &[TokenTree]) -> bool {
    let joins = |token: &TokenTree, mark| matches!(token, TokenTree::Punct(it) if it.as_char() == mark && it.spacing() == Spacing::Joint);
    match before {
        [.., earlier, TokenTree::Punct(last)] if last.as_char() == '.' => !joins(earlier, '.'),
        [.., earlier, TokenTree::Punct(last)] if last.as_char() == ':' => joins(earlier, ':'),
        _ => false,
    }
}

fn literal_offset(token: &TokenTree) -> Option<Mention> {
    let bracketed = |token: &TokenTree| match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::Bracket => Some(group.clone()),
        _ => None,
    };
    let [inner] = &flattened(bracketed(token)?.stream())[..] else { return None };
    let inner = bracketed(inner)?;
    let integer = |input: ParseStream<'_>| input.parse::<LitInt>()?.base10_parse::<isize>();
    let list = |input: ParseStream<'_>| {
        Punctuated::<isize, Token![,]>::parse_terminated_with(input, integer)
    };
    let offset = list.parse2(inner.stream()).ok()?;
    Some(Mention::Literal(inner, offset.into_iter().collect()))
}

/// The least and the greatest offset along each dimension, if there are any literals.
pub fn box_around(mentions: &[Mention]) -> Option<Vec<[isize; 2]>> {
    let mut bounds: Option<Vec<[isize; 2]>> = None;
    for mention in mentions {
        let Mention::Literal(_, offset) = mention else { continue };
        let bounds = bounds.get_or_insert_with(|| offset.iter().map(|&at| [at, at]).collect());
        for ([least, most], &at) in bounds.iter_mut().zip(offset) {
            *least = at.min(*least);
            *most = at.max(*most);
        }
    }
    bounds
}
