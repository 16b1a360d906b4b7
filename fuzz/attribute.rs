//! The macros on any item that Rust would hand them. Line one is the attribute's arguments.
#![no_main]

#[path = "../macros/src/closures.rs"]
mod closures;
#[path = "../macros/src/each.rs"]
mod each;
#[path = "../macros/src/element.rs"]
mod element;
#[path = "../macros/src/entry.rs"]
mod entry;
#[path = "../macros/src/errors.rs"]
mod errors;
#[path = "../macros/src/expand.rs"]
mod expand;
#[path = "../macros/src/features.rs"]
mod features;
#[path = "../macros/src/fragments.rs"]
mod fragments;
#[path = "../macros/src/kind.rs"]
mod kind;
#[path = "../macros/src/model.rs"]
mod model;
#[path = "../macros/src/names.rs"]
mod names;
#[path = "../macros/src/op.rs"]
mod op;
#[path = "../macros/src/par.rs"]
mod par;
#[path = "../macros/src/parse.rs"]
mod parse;
#[path = "../macros/src/reach.rs"]
mod reach;
#[path = "../macros/src/settings.rs"]
mod settings;
#[path = "../macros/src/structure.rs"]
mod structure;
#[path = "../macros/src/types.rs"]
mod types;
#[path = "../macros/src/validate.rs"]
mod validate;
#[path = "../macros/src/validate_each.rs"]
mod validate_each;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (arguments, item) = text.split_once('\n').unwrap_or(("", text));
    let (Ok(arguments), Ok(item)) = (arguments.parse(), syn::parse_str::<syn::Item>(item)) else {
        return;
    };
    let item = quote::quote!(#item);
    if let Ok(input) = syn::parse2(item.clone()) {
        element::derive(&input);
    }
    expand::attribute(arguments, item);
});
