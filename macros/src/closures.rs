//! Has the closures in the body of a vertex at a point inlined.
//!
//! Until it is inlined, a closure that indexes a `Near` seems full of checks. So the optimiser would leave it out
//! of line, and the loop scalar.

use proc_macro2::{Delimiter, Group, Spacing, TokenStream, TokenTree};
use quote::quote;

fn is_mark(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(it) if it.as_char() == mark)
}

fn begins_closure(tokens: &[TokenTree]) -> bool {
    match tokens {
        [TokenTree::Ident(word), bar, ..] => word == "move" && is_mark(bar, '|'),
        [first, ..] => is_mark(first, '|') && tokens[1..].iter().any(|token| is_mark(token, '|')),
        [] => false,
    }
}

fn ends_callee(token: &TokenTree) -> bool {
    const KEYWORDS: [&str; 9] =
        ["break", "else", "if", "in", "let", "match", "mut", "return", "while"];
    matches!(token, TokenTree::Ident(name) if !KEYWORDS.iter().any(|word| name == word))
}

/// Those that are arguments or are bound by `let`. What a macro is given stays as it is.
pub fn inlined(body: TokenStream) -> TokenStream {
    within(body, false)
}

fn within(stream: TokenStream, are_arguments: bool) -> TokenStream {
    let mut tokens: Vec<TokenTree> = stream.into_iter().collect();
    for at in 0..tokens.len() {
        // The name of a macro that is being defined comes between.
        let is_for_macro = match &tokens[..at] {
            [.., TokenTree::Ident(_), bang] | [.., bang, TokenTree::Ident(_)]
                if is_mark(bang, '!') =>
            {
                true
            }
            [.., last] => is_mark(last, '#'),
            [] => false,
        };
        if let (TokenTree::Group(group), false) = (&tokens[at], is_for_macro) {
            let is_call = group.delimiter() == Delimiter::Parenthesis
                && at > 0
                && ends_callee(&tokens[at - 1]);
            let mut changed = Group::new(group.delimiter(), within(group.stream(), is_call));
            changed.set_span(group.span());
            tokens[at] = changed.into();
        }
    }
    let mut output = TokenStream::new();
    let mut at = 0;
    while at < tokens.len() {
        let rest = &tokens[at..];
        let before = at.checked_sub(1).map(|at| &tokens[at]);
        let is_argument = are_arguments && before.is_none_or(|token| is_mark(token, ','));
        let is_bound = matches!(before, Some(TokenTree::Punct(it)) if it.as_char() == '=' && it.spacing() == Spacing::Alone);
        if is_bound
            && begins_closure(rest)
            && let Some(end) = rest.iter().position(|token| is_mark(token, ';'))
        {
            // The last expression of a block may have attributes.
            let closure = &rest[..end];
            output.extend(quote!({ #[inline(always)] #(#closure)* }));
            at += end;
            continue;
        }
        if is_argument && begins_closure(rest) {
            output.extend(quote!(#[inline(always)]));
        }
        output.extend([tokens[at].clone()]);
        at += 1;
    }
    output
}
