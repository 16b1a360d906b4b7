//! The struct that stands for a vertex function.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Generics, Ident, Type};

use crate::model::{Form, Kind, Parameter, Vertex};
use crate::names;
use crate::types::{self, near};

/// `one`, or an array of that type if the parameter is an array.
pub fn each(field: &Parameter, one: TokenStream) -> TokenStream {
    match field.array() {
        Some(len) => quote!([#one; #len]),
        None => one,
    }
}

/// A field's type as the documentation shows it.
pub fn shown_type(vertex: &Vertex, field: &Parameter) -> TokenStream {
    let runtime = &vertex.runtime;
    match &field.kind {
        Kind::Tensor { form: Form::Rows, element, .. } => {
            each(field, quote!(#runtime::RowList<#element>))
        }
        Kind::Tensor { form, element, .. } if form.is_grid() => {
            each(field, quote!(#runtime::Grid<#element>))
        }
        Kind::Tensor { element, .. } => each(field, quote!(#runtime::Tensor<#element>)),
        Kind::StateSlice(element) => quote_spanned!(near(element)=> ::std::vec::Vec<#element>),
        Kind::State(ty) => ty.to_token_stream(),
        Kind::Invalid => field.ident.as_ref().map(stand_in).to_token_stream(),
        Kind::Value | Kind::Scratch | Kind::Simd | Kind::Piece | Kind::Point(_) => {
            field.ty.to_token_stream()
        }
    }
}

/// The same type, unless it turns out to be an alias of a field type. See the runtime's `Value`.
pub fn field_type(vertex: &Vertex, field: &Parameter) -> TokenStream {
    let (runtime, ty) = (&vertex.runtime, &field.ty);
    if matches!(field.kind, Kind::Value) && may_be_alias(ty, &vertex.function.sig.generics) {
        return quote_spanned!(near(ty)=> <fn(#ty) as #runtime::__private::Value>::Field);
    }
    shown_type(vertex, field)
}

fn may_be_alias(ty: &Type, generics: &Generics) -> bool {
    const PLAIN: &str = "bool char f16 bf16 f32 f64 i8 i16 i32 i64 isize u8 u16 u32 u64 usize";
    let Type::Path(syn::TypePath { qself: None, path }) = types::bare(ty) else { return false };
    path.segments.first().is_some_and(|first| {
        !PLAIN.split(' ').any(|plain| first.ident == plain)
            && !generics.type_params().any(|generic| generic.ident == first.ident)
    })
}

/// The generic parameter that types an invalid field, so that whatever it is given will do.
pub fn stand_in(field: &Ident) -> Ident {
    quote::format_ident!("TypeOf_{}", field, span = Span::call_site())
}

pub fn structure(vertex: &Vertex, generics: &Generics) -> TokenStream {
    let Vertex { function, structure, derives, runtime, .. } = vertex;
    let certain = || vertex.fields().filter(|(_, field)| field.cfgs.is_empty());
    let is_unused = |generic: &&Ident| {
        !certain().any(|(_, field)| names::mentions(&shown_type(vertex, field), generic))
    };
    let unused: Vec<&Ident> =
        generics.type_params().map(|generic| &generic.ident).filter(is_unused).collect();
    let first_certain = certain().next().map(|(ident, _)| ident);
    let fields = vertex.fields().map(|(ident, field)| {
        let (shown, mut ty) = (shown_type(vertex, field), field_type(vertex, field));
        if !unused.is_empty() && first_certain.is_none_or(|first| first == ident) {
            ty = quote!(<(#ty, (#(#unused,)*)) as #runtime::__private::Tie>::Field);
        }
        let (docs, cfgs) = (&field.docs, &field.cfgs);
        let doc = format!("The `{}` parameter.", names::plain(ident));
        let doc = docs.is_empty().then(|| quote!(#[doc = #doc]));
        let head = quote!(#(#cfgs)* #(#docs)* #doc pub #ident);
        if shown.to_string() == ty.to_string() {
            return quote!(#head: #ty);
        }
        quote!(#[cfg(doc)] #head: #shown, #[cfg(not(doc))] #head: #ty)
    });
    let docs = function.attrs.iter().filter(|attribute| {
        attribute.path().is_ident("doc") && matches!(attribute.meta, syn::Meta::List(_))
    });
    let doc = format!("The vertex that runs [`{}()`].", names::plain(&function.sig.ident));
    let (visibility, where_clause) = (&function.vis, &generics.where_clause);
    quote! {
        #[doc = #doc]
        #(#docs)*
        #(#derives)*
        #visibility struct #structure #generics #where_clause { #(#fields),* }
    }
}
