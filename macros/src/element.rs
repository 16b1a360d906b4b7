//! `#[derive(Element)]`.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Data, DeriveInput, Error, Ident, parse_quote};

use crate::names;
use crate::types::near;

pub fn derive(input: &DeriveInput) -> TokenStream {
    implement(input).unwrap_or_else(|error| {
        let (error, stub) = (error.into_compile_error(), stub(input));
        quote!(#error #stub)
    })
}

/// Keeps uses of a refused type from raising more errors. It only ever goes with an error.
fn stub(input: &DeriveInput) -> TokenStream {
    let (ident, runtime, mut generics) = (&input.ident, names::runtime(), input.generics.clone());
    let supertraits = parse_quote! {
        for<'any> Self: ::core::marker::Copy + ::core::marker::Send + ::core::marker::Sync + 'static
    };
    generics.make_where_clause().predicates.push(supertraits);
    let (declared, given, where_clause) = generics.split_for_impl();
    quote! {
        #[diagnostic::do_not_recommend]
        unsafe impl #declared #runtime::Element for #ident #given #where_clause {}
    }
}

fn implement(input: &DeriveInput) -> syn::Result<TokenStream> {
    let ident = &input.ident;
    let Data::Struct(data) = &input.data else {
        let message = "only a struct can be an element, since every bit pattern must be valid; store an integer";
        return Err(Error::new_spanned(ident, message));
    };
    if input.generics.params.len() > input.generics.const_params().count() {
        let message =
            "an element can be generic only over constants; write one struct for each type";
        return Err(Error::new_spanned(&input.generics, message));
    }
    if data.fields.is_empty() {
        return Err(Error::new_spanned(ident, "an element must have a size; give it a field"));
    }
    let mut runtime = None;
    for attribute in input.attrs.iter().filter(|attribute| attribute.path().is_ident("element")) {
        attribute.parse_nested_meta(|meta| match meta.path.is_ident("crate") {
            true => meta.value()?.parse().map(|path| runtime = Some(path)),
            false => Err(meta.error("the only key is `crate = path::to::tilewright`")),
        })?;
    }
    let runtime = runtime.unwrap_or_else(names::runtime);

    // Fields are reached by patterns, so the checks are of the struct that is really compiled.
    let members: Vec<_> = data.fields.members().collect();
    let bindings = |side: &str| -> Vec<Ident> {
        let name = |at| Ident::new(&format!("__{side}{at}"), Span::mixed_site());
        (0..members.len()).map(name).collect()
    };
    let (ours, theirs) = (bindings("ours"), bindings("theirs"));
    let types = data.fields.iter().map(|field| &field.ty);
    let padded = format!(
        "`{ident}` has padding, so it cannot be an element; add fields to fill it, or use fields of one size"
    );
    let (declared, given, where_clause) = input.generics.split_for_impl();
    let whole = if input.generics.params.is_empty() { quote!(#ident) } else { quote!(Self) };
    let bytes = quote!(0 #(+ __size(|#whole { #members: #ours, .. }| #ours))*);
    let no_padding = quote_spanned! {near(ident)=>
        ::core::assert!(::core::mem::size_of::<#whole>() == #bytes, #padded)
    };
    let check = quote!({
        const fn __size<Whole, Field>(_: fn(Whole) -> Field) -> ::core::primitive::usize {
            ::core::mem::size_of::<Field>()
        }
        #no_padding
    });
    // A generic one can be checked only where it is used.
    let (check_now, check_later) = match input.generics.params.is_empty() {
        true => (quote!(const _: () = #check;), quote!()),
        false => (quote!(), check),
    };
    let field_types = types.clone();
    Ok(quote! {
        #check_now
        #[automatically_derived]
        #[diagnostic::do_not_recommend]
        unsafe impl #declared #runtime::Element for #ident #given #where_clause {
            const HAS_NO_PADDING: () = {
                #(let () = <#field_types as #runtime::Element>::HAS_NO_PADDING;)*
                #check_later
            };

            fn agrees_with(self, __other: Self) -> ::core::primitive::bool {
                let (Self { #(#members: #ours),* }, Self { #(#members: #theirs),* }) = (self, __other);
                true #(&& <#types as #runtime::Element>::agrees_with(#ours, #theirs))*
            }
        }
    })
}
