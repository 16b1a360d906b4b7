//! `op`, which appends a vertex at a point to a program, with new temporaries for its outputs.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Generics, Ident};

use crate::entry::local;
use crate::model::{Direction, Form, Kind, Parameter, Vertex};
use crate::structure::{field_type, shown_type, stand_in};
use crate::{names, types};

fn is_returned(field: &Parameter) -> bool {
    matches!(
        field.kind,
        Kind::Tensor {
            direction: Direction::Output,
            form: Form::Point | Form::Near | Form::Scalar,
            ..
        }
    )
}

/// The type of a parameter, and the struct's field made from it.
fn taken(vertex: &Vertex, ident: &Ident, field: &Parameter) -> [TokenStream; 2] {
    let (runtime, ty) = (&vertex.runtime, field_type(vertex, field));
    match &field.kind {
        Kind::Tensor { form, element, array: Some(len), .. } if form.is_grid() => [
            quote!(impl #runtime::__private::IntoGrids<#element, { #len }>),
            quote!(#runtime::__private::IntoGrids::into_grids(#ident)),
        ],
        Kind::Tensor { form, .. } if form.is_grid() => {
            [quote!(impl ::core::convert::Into<#ty>), quote!(::core::convert::Into::into(#ident))]
        }
        Kind::Tensor { array: Some(len), form, element, .. } => {
            let one = if *form == Form::Rows {
                quote!(#runtime::RowList<#element>)
            } else {
                quote!(#runtime::Tensor<#element>)
            };
            [
                quote!([impl ::core::borrow::Borrow<#one>; #len]),
                quote!(#runtime::__private::owned_each(#ident)),
            ]
        }
        Kind::Tensor { .. } => {
            [quote!(impl ::core::borrow::Borrow<#ty>), quote!(#runtime::__private::owned(#ident))]
        }
        Kind::Invalid => [quote!(impl ::core::marker::Sized), quote!(#ident)],
        _ => [ty, quote!(#ident)],
    }
}

/// After a mistake it is a `stub`, which only keeps its callers from raising more errors.
pub fn function(vertex: &Vertex, generics: Generics, is_stub: bool) -> TokenStream {
    // A result's type cannot depend on `cfg`.
    let has_uncertain_output =
        vertex.fields().any(|(_, field)| is_returned(field) && !field.cfgs.is_empty());
    if vertex.each.is_none() || has_uncertain_output {
        return TokenStream::new();
    }
    let Vertex { function, structure, runtime, .. } = vertex;
    let [graph, program] = ["graph", "program"].map(local);
    let parameters =
        vertex.fields().filter(|(_, field)| !is_returned(field)).map(|(ident, field)| {
            let (cfgs, [ty, _]) = (&field.cfgs, taken(vertex, ident, field));
            quote!(#(#cfgs)* #ident: #ty)
        });
    let outputs = vertex
        .fields()
        .filter(|(_, field)| is_returned(field))
        .map(|(_, field)| shown_type(vertex, field));
    let (lints, body) = match is_stub {
        true => (quote!(#[allow(unused)]), quote!(::core::unreachable!())),
        false => (quote!(), body(vertex, &graph, &program)),
    };
    // Calls of `op` say nothing of an invalid field's type, so that keeps its default.
    let mut generics = types::with_static_types(generics);
    let invalid: Vec<Ident> = vertex
        .fields()
        .filter(|(_, field)| matches!(field.kind, Kind::Invalid))
        .map(|(ident, _)| stand_in(ident))
        .collect();
    let is_real = |parameter: &syn::GenericParam| !matches!(parameter, syn::GenericParam::Type(it) if invalid.contains(&it.ident));
    generics.params = generics.params.into_iter().filter(is_real).collect();
    if let Some(clause) = &mut generics.where_clause {
        clause.predicates = clause
            .predicates
            .iter()
            .filter(|it| !invalid.iter().any(|name| names::mentions(it, name)))
            .cloned()
            .collect();
    }
    let (declared, given, where_clause) = generics.split_for_impl();
    let doc = format!(
        "Appends [`{}()`] to a program, and returns its `Output`s as new temporaries.\n\n# Errors\n\n\
         If the grids do not suit one another.",
        names::plain(&function.sig.ident)
    );
    let visibility = &function.vis;
    quote! {
        impl #declared #structure #given #where_clause {
            #[doc = #doc]
            #[allow(dead_code, unused_parens, clippy::double_parens, clippy::too_many_arguments, clippy::type_complexity, clippy::used_underscore_binding, clippy::needless_pass_by_value)]
            #lints
            #[inline]
            #[track_caller]
            #visibility fn op(#graph: &mut #runtime::Graph, #program: &mut #runtime::Program, #(#parameters),*) -> #runtime::Result<(#(#outputs),*)> {
                #body
            }
        }
    }
}

fn body(vertex: &Vertex, graph: &Ident, program: &Ident) -> TokenStream {
    let runtime = &vertex.runtime;
    let private = quote!(#runtime::__private);
    let [op, grids, entry, results] = ["__op", "__grids", "__entry", "__results"].map(local);
    let mut inputs = Vec::new();
    let mut outputs = Vec::new();
    let mut returned = Vec::new();
    for (ident, field) in vertex.fields() {
        let (cfgs, ty) = (&field.cfgs, field_type(vertex, field));
        let Kind::Tensor { form, array, .. } = &field.kind else { continue };
        if is_returned(field) {
            let name = field.field_name();
            let make = if form.is_grid() {
                quote!(#private::Op::grid)
            } else {
                quote!(#private::Op::scalar)
            };
            outputs.push(match array {
                Some(_) => quote!(let #ident: #ty = #private::make_each(#name, |#entry| #make(&mut #op, #entry))?;),
                None => quote!(let #ident: #ty = #make(&mut #op, #name)?;),
            });
            returned.push(quote!(::core::clone::Clone::clone(&#ident)));
            continue;
        }
        let [_, value] = taken(vertex, ident, field);
        inputs.push(quote!(#(#cfgs)* let #ident: #ty = #value;));
        if form.is_grid() {
            let entries = if array.is_some() {
                quote!(&#ident)
            } else {
                quote!(::core::slice::from_ref(&#ident))
            };
            inputs.push(quote!(#(#cfgs)* #private::note_grids(&mut #grids, #entries);));
        }
    }
    let fields = vertex.fields().map(|(ident, Parameter { cfgs, .. })| quote!(#(#cfgs)* #ident));
    let name = names::plain(&vertex.function.sig.ident);
    quote! {
        let mut #grids = ::std::vec::Vec::new();
        #(#inputs)*
        let mut #op = #private::Op::new(#graph, <Self as #runtime::Vertex>::SIGNATURE, #name, &#grids)?;
        #(#outputs)*
        let #results = (#(#returned),*);
        #private::Op::append(#op, #program, Self { #(#fields),* })?;
        ::core::result::Result::Ok(#results)
    }
}
