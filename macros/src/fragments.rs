//! Keeps the precedence of a `macro_rules!` caller's `$e:expr`.
//!
//! It arrives in invisible brackets, which rustc ignores once they have been through a procedural macro.

use proc_macro2::{Delimiter, Group, Spacing, Span, TokenStream, TokenTree};
use syn::Expr;

/// With parentheses around each fragment that an operator beside it could take apart.
pub fn parenthesised(stream: TokenStream) -> TokenStream {
    changed(stream.clone()).unwrap_or(stream)
}

fn changed(stream: TokenStream) -> Option<TokenStream> {
    let mut tokens: Vec<TokenTree> = stream.into_iter().collect();
    let mut has_changed = false;
    for at in 0..tokens.len() {
        let TokenTree::Group(group) = &tokens[at] else { continue };
        let inner = changed(group.stream());
        let (delimiter, span) = if is_compound(group, tokens.get(at + 1)) {
            (Delimiter::Parenthesis, Span::mixed_site().located_at(group.span()))
        } else if inner.is_some() {
            (group.delimiter(), group.span())
        } else {
            continue;
        };
        let mut group = Group::new(delimiter, inner.unwrap_or_else(|| group.stream()));
        group.set_span(span);
        tokens[at] = group.into();
        has_changed = true;
    }
    has_changed.then(|| tokens.into_iter().collect())
}

fn is_compound(group: &Group, next: Option<&TokenTree>) -> bool {
    let is_receiver = match next {
        Some(TokenTree::Punct(mark)) => {
            matches!(mark.as_char(), '.' | '?') && mark.spacing() == Spacing::Alone
        }
        Some(TokenTree::Group(group)) => {
            matches!(group.delimiter(), Delimiter::Parenthesis | Delimiter::Bracket)
        }
        _ => false,
    };
    group.delimiter() == Delimiter::None
        && match syn::parse2(group.stream()) {
            Ok(Expr::Binary(_) | Expr::Cast(_) | Expr::Range(_)) => true,
            // These may be literals in patterns, or types.
            Ok(Expr::Unary(_) | Expr::Reference(_) | Expr::Closure(_)) => is_receiver,
            _ => false,
        }
}
