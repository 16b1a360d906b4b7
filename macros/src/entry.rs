//! The function that the engine calls: it takes each field from the frame and picks a level.
//!
//! What keeps it sound:
//! - Each field borrows from the frame, so a function that would keep one does not compile.
//! - An `unsafe` block holds no type or expression of the user's, and calls no method, which a
//!   trait of theirs could supply.
//! - Fields are counted in a local variable, which no item or generic parameter can stand in for.
//! - The function itself is called from safe code, so it asks for nothing that its copies lack.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{GenericParam, Ident, ItemFn, Meta, ReturnType, Visibility, parse_quote};

use crate::each::{Lane, run_lines};
use crate::features::with_levels;
use crate::model::{Direction, Form, Kind, Parameter, Reduced, Vertex};
use crate::structure::{each, field_type};
use crate::types::near;

macro_rules! levels {
    ($($level:ident: $features:literal,)*) => {
        const LEVELS: &[(&str, &str)] = &[$((stringify!($level), $features)),*];
    };
}
with_levels!(levels);

pub fn local(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

pub fn entry(vertex: &Vertex) -> TokenStream {
    let Vertex { function, runtime, .. } = vertex;
    let [frame, scratch, simd, slot] = ["__frame", "__scratch", "__simd", "__slot"].map(local);
    let (mut setup, mut arguments) = (Vec::new(), Vec::new());
    for (at, parameter) in vertex.parameters.iter().enumerate() {
        let (cfgs, name) = (&parameter.cfgs, local(&format!("__parameter{at}")));
        if let Some(lane) = Lane::of(vertex, at) {
            let count = lane.count(runtime);
            setup.push(quote!(#(#cfgs)* let #slot = #slot + #count;));
            continue;
        }
        if parameter.is_along {
            setup.push(quote!(let #slot = #slot + 1;));
            continue;
        }
        let mut statements = take(vertex, parameter, &name);
        let count =
            parameter.array().map_or(quote!(1), |_| quote!(#runtime::__private::count(&#name)));
        statements.extend(parameter.is_field().then(|| quote!(let #slot = #slot + #count;)));
        setup.extend(statements.iter().map(|statement| quote!(#(#cfgs)* #statement)));
        let argument = if matches!(parameter.kind, Kind::Simd) { &simd } else { &name };
        arguments.push(quote!(#(#cfgs)* #argument));
    }
    let ident = &function.sig.ident;
    let turbofish = turbofish(vertex);
    let call = quote!(#ident #turbofish (#(#arguments),*));
    let (result, outcome) = outcome(vertex);
    let (level, lines) = (local("__level"), local("__lines"));
    let run_at = |features: Option<&str>| match features {
        _ if vertex.each.is_some() => run_lines(vertex, features),
        None => quote!(let #result = #call; #outcome),
        Some(features) if has_foreign_attribute(function) => {
            let (with_features, run) = (local("__with_features"), local("__run"));
            quote! {
                #[target_feature(enable = #features)]
                fn #with_features<R>(#run: impl ::core::ops::FnOnce() -> R) -> R { #run() }
                let #run = #runtime::__private::once(#[inline(always)] move || #call);
                let #result = unsafe { #with_features(#run) };
                #outcome
            }
        }
        Some(features) => {
            let copy =
                copy_for_level(function, parse_quote!(#[target_feature(enable = #features)]));
            quote!(#copy let #result = unsafe { #call }; #outcome)
        }
    };
    let levels = LEVELS.iter().map(|&(name, features)| {
        let (name, run) = (format_ident!("{name}"), run_at(Some(features)));
        quote!(#[cfg(target_arch = "x86_64")] #runtime::__private::Level::#name(#simd) => { #run })
    });
    let baseline = run_at(None);
    let mut run = quote! {
        match #level {
            #(#levels)*
            _ => {
                let #simd = #runtime::simd::baseline();
                #baseline
            }
        }
    };
    if vertex.each.is_some() {
        let each_tile = local("__each_tile");
        run = quote! {
            let mut #each_tile = |#lines: &#runtime::__private::Lines<'_>| #run;
            unsafe { #runtime::__private::walk::<Self, _>(#frame, #scratch, &mut #each_tile) }
        };
    }
    quote! {
        |#frame, #scratch| {
            let #slot = 0_usize;
            #(#setup)*
            let #level = #runtime::__private::token(#runtime::__private::Frame::level(#frame));
            #run
        }
    }
}

/// The function's generic arguments, as its entry gives them.
pub fn turbofish(vertex: &Vertex) -> TokenStream {
    let generics = vertex.function.sig.generics.params.iter().filter_map(|generic| match generic {
        GenericParam::Type(generic) if Some(&generic.ident) == vertex.simd_generic.as_ref() => {
            Some(quote!(_))
        }
        GenericParam::Type(syn::TypeParam { ident, .. })
        | GenericParam::Const(syn::ConstParam { ident, .. }) => Some(quote!(#ident)),
        GenericParam::Lifetime(_) => None,
    });
    quote!(::<#(#generics),*>)
}

/// A name for what the function returns, and that as a `Result<(), String>`.
pub fn outcome(vertex: &Vertex) -> (Ident, TokenStream) {
    let output = match &vertex.function.sig.output {
        ReturnType::Type(_, ty) => ty.span(),
        ReturnType::Default => Span::call_site(),
    };
    let result = Ident::new("__result", Span::mixed_site().located_at(output));
    let runtime = &vertex.runtime;
    let outcome = quote!(#runtime::__private::Outcome::into_result(#result));
    (result, outcome)
}

/// Statements that bind `name` to a parameter's argument, with the type that the user wrote.
fn take(vertex: &Vertex, parameter: &Parameter, name: &Ident) -> Vec<TokenStream> {
    let (runtime, declared) = (&vertex.runtime, &parameter.ty);
    let private = quote!(#runtime::__private);
    let [frame, scratch, slot, rows] = ["__frame", "__scratch", "__slot", "__rows"].map(local);
    let from_frame =
        |method: TokenStream| quote!(unsafe { #private::Frame::#method(#frame, #slot) });
    let state = || {
        let (ty, state) = (field_type(vertex, parameter), from_frame(quote!(state)));
        quote!(let #name: &#ty = #state;)
    };
    let mut statements = Vec::new();
    let (given, value) = match &parameter.kind {
        Kind::Tensor { direction, form, element, array, .. } => {
            let (mutable, suffix) = match direction {
                Direction::Input => (quote!(), ""),
                _ => (quote!(mut), "_mut"),
            };
            let method = |name: &str| format_ident!("{name}{suffix}");
            let for_each_slot = |take: TokenStream| match array {
                Some(_) => quote!(#private::each_slot(#slot, |#slot| #take)),
                None => take,
            };
            let (whole, taken) = if *form == Form::Rows {
                let raw = for_each_slot(quote!(#private::Frame::rows(#frame, #slot)));
                statements.push(quote!(let #mutable #rows = #raw;));
                let as_rows = method(if array.is_some() { "each_as_rows" } else { "as_rows" });
                let taken = quote!(unsafe { #private::RawRows::#as_rows(&#mutable #rows) });
                (quote!(&#mutable #runtime::Rows<#element>), taken)
            } else {
                (
                    quote!(&#mutable [#element]),
                    for_each_slot(from_frame(method("slice").to_token_stream())),
                )
            };
            let (whole, firsts) = (each(parameter, whole), method("firsts"));
            statements.push(quote!(let #name: #whole = #taken;));
            let reduced = parameter.ident.as_ref().and_then(|ident| vertex.reduction(ident));
            if let (Some(Reduced { operator, .. }), Direction::InOut) = (reduced, direction) {
                // Each piece starts from the identity.
                let identity = built_in(runtime, operator, element);
                let identity = quote!(#identity(&[]));
                statements.push(match array {
                    Some(_) => quote!(let #name = #private::fill_each(#name, #identity);),
                    None => quote!(<[#element]>::fill(#name, #identity);),
                });
            }
            let scalar = each(parameter, quote!(&#mutable #element));
            match form {
                Form::Scalar if array.is_some() => (scalar, quote!(#private::#firsts(#name))),
                Form::Scalar => (scalar, quote!(&#mutable #name[0])),
                _ => (whole, name.to_token_stream()),
            }
        }
        Kind::State(ty) => {
            statements.push(state());
            (quote!(&#ty), quote!(#name))
        }
        Kind::StateSlice(element) => {
            let state = from_frame(quote!(state_slice));
            statements.push(quote!(let #name: &[#element] = #state;));
            (quote!(&[#element]), quote!(#name))
        }
        Kind::Scratch => (quote!(&mut #runtime::ScratchBuffer), quote!(#scratch)),
        Kind::Piece => (quote!(#runtime::Piece), quote!(#private::Frame::piece(#frame))),
        Kind::Value => {
            let field = field_type(vertex, parameter);
            let rule =
                quote_spanned!(near(declared)=> <() as #private::ByValue<#declared, #field>>);
            return vec![state(), quote!(let #name = #rule::copy(#name);)];
        }
        Kind::Simd | Kind::Point(_) | Kind::Invalid => return statements,
    };
    statements
        .push(quote!(let mut #name = <#declared as #private::Spelled<#given>>::pass(#value);));
    statements
}

/// `sum`, `min` or `max` of a slice. An element that has none is one error, on the user's type.
pub fn built_in(runtime: &syn::Path, operator: &syn::ExprPath, element: &syn::Type) -> TokenStream {
    quote_spanned!(near(element)=> <#element as #runtime::__private::Operators>::#operator)
}

/// Another crate's attribute may rewrite the body, or add items that must exist only once. So such a
/// function is not copied: each level calls the one function, and has it inlined.
pub fn has_foreign_attribute(function: &ItemFn) -> bool {
    const INERT: [&str; 20] = [
        "allow",
        "expect",
        "warn",
        "deny",
        "forbid",
        "clippy",
        "rustfmt",
        "diagnostic",
        "doc",
        "cfg",
        "inline",
        "cold",
        "must_use",
        "deprecated",
        "track_caller",
        "target_feature",
        "unsafe",
        "no_mangle",
        "export_name",
        "link_section",
    ];
    let is_inert = |first: &syn::PathSegment| INERT.iter().any(|name| first.ident == name);
    !function.attrs.iter().all(|attribute| attribute.path().segments.first().is_some_and(is_inert))
}

/// Target features reach only inlined code, and the closures written in the function that has them.
/// So each level gets the body itself, not a call to it.
pub fn copy_for_level(function: &ItemFn, attribute: syn::Attribute) -> ItemFn {
    let mut copy = ItemFn { vis: Visibility::Inherited, ..function.clone() };
    let is_lint = |attribute: &syn::Attribute| {
        ["allow", "expect", "warn", "deny", "forbid"]
            .iter()
            .any(|name| attribute.path().is_ident(name))
    };
    copy.attrs.retain(is_lint);
    for attribute in &mut copy.attrs {
        // A lint that fires on the public function need not fire on a private copy.
        if let Meta::List(list) = &mut attribute.meta
            && list.path.is_ident("expect")
        {
            let lints = &list.tokens;
            *attribute = parse_quote!(#[allow(#lints)]);
        }
    }
    copy.attrs.push(attribute);
    copy.sig.constness = None;
    copy
}
