//! `#[derive(Element)]`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Data, DeriveInput, Error};

pub fn derive(input: DeriveInput) -> syn::Result<TokenStream> {
    let ident = &input.ident;
    let Data::Struct(data) = &input.data else {
        let message = "only a struct can be an element, since every bit pattern must be valid; store an integer";
        return Err(Error::new_spanned(ident, message));
    };
    if !input.generics.params.is_empty() {
        let message = "an element cannot be generic, since its padding must be known here; write one struct for each type";
        return Err(Error::new_spanned(&input.generics, message));
    }
    if data.fields.is_empty() {
        return Err(Error::new_spanned(ident, "an element needs at least one field"));
    }
    let mut runtime = None;
    for attribute in input.attrs.iter().filter(|attribute| attribute.path().is_ident("element")) {
        attribute.parse_nested_meta(|meta| match meta.path.is_ident("crate") {
            true => meta.value()?.parse().map(|path| runtime = Some(path)),
            false => Err(meta.error("the only key is `crate = path::to::tilewright`")),
        })?;
    }
    let runtime = runtime.unwrap_or_else(crate::names::runtime);

    let (types, members) = (data.fields.iter().map(|field| &field.ty), data.fields.members());
    let padded = format!(
        "`{ident}` has padding, so it cannot be an element; add fields to fill it, or use fields of one size"
    );
    let no_padding = quote_spanned! {ident.span()=>
        ::core::assert!(::core::mem::size_of::<#ident>() == FIELD_BYTES, #padded)
    };
    let field_types = types.clone();
    Ok(quote! {
        const _: () = {
            const FIELD_BYTES: ::core::primitive::usize = 0 #(+ #runtime::__private::element_size::<#types>())*;
            #no_padding
        };
        #[automatically_derived]
        unsafe impl #runtime::Element for #ident {
            fn agrees_with(self, other: Self) -> ::core::primitive::bool {
                true #(&& <#field_types as #runtime::Element>::agrees_with(self.#members, other.#members))*
            }
        }
    })
}
