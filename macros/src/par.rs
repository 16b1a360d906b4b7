//! The `par_` function, which runs a split vertex on the caller's own data.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};

use crate::model::{Direction, Form, Kind, Parameter, Vertex};
use crate::{names, types};

/// After a mistake it is a `stub`, which only keeps its callers from raising more errors.
pub fn function(vertex: &Vertex, is_stub: bool) -> TokenStream {
    if vertex.par.is_none() {
        return TokenStream::new();
    }
    let Vertex { function, structure, runtime, .. } = vertex;
    let (visibility, name) = (&function.vis, names::plain(&function.sig.ident));
    let ident = format_ident!("par_{name}", span = function.sig.ident.span());
    let doc = format!(
        "Runs [`{name}()`] on all cores, at the best SIMD level.\n\n# Errors\n\n\
         If the split parameters differ in length, or the vertex fails or panics."
    );
    let generics = types::with_static_types(vertex.generics());
    let (declared, given, where_clause) = generics.split_for_impl();
    let parameters = vertex.fields().map(|(ident, Parameter { ty, cfgs, kind, .. })| match kind {
        Kind::Invalid => quote!(#(#cfgs)* #ident: impl ::core::marker::Sized),
        _ => quote!(#(#cfgs)* #ident: #ty),
    });
    let (lints, body) = match is_stub {
        true => (quote!(#[allow(unused)]), quote!(::core::unreachable!())),
        false => {
            let fields = lent_fields(vertex);
            (quote!(), quote!(#runtime::__private::par::<#structure #given>(&mut #fields)))
        }
    };
    quote! {
        #[doc = #doc]
        #[allow(clippy::multiple_bound_locations, clippy::too_many_arguments, clippy::trivially_copy_pass_by_ref, clippy::used_underscore_binding)]
        #lints
        #visibility fn #ident #declared (#(#parameters),*) -> #runtime::Result<()> #where_clause {
            #body
        }
    }
}

/// An array of the runtime's `Lent`, or a vector where only the compiler knows their number.
fn lent_fields(vertex: &Vertex) -> TokenStream {
    let (runtime, list) = (&vertex.runtime, syn::Ident::new("__lent", Span::mixed_site()));
    let has_array = vertex.fields().any(|(_, field)| field.array().is_some());
    let fields = vertex.fields().map(|(ident, field)| {
        let (cfgs, lend) = (&field.cfgs, format_ident!("{}", lender(&field.kind)));
        let borrow = matches!(field.kind, Kind::Value).then(|| quote!(&));
        let (lend, values) = (quote!(#runtime::__private::Lent::#lend), quote!(#borrow #ident));
        let values = match field.array() {
            _ if !has_array => return quote!(#(#cfgs)* #lend(#values),),
            Some(_) => values,
            None => quote!([#values]),
        };
        quote!(#(#cfgs)* #runtime::__private::append(&mut #list, #values, |one| ::core::result::Result::Ok(#lend(one)))?;)
    });
    match has_array {
        true => quote!({ let mut #list = ::std::vec::Vec::new(); #(#fields)* #list }),
        false => quote!([#(#fields)*]),
    }
}

/// The constructor of the runtime's `Lent` for a kind of field.
fn lender(kind: &Kind) -> String {
    match kind {
        Kind::Tensor { direction, form, .. } => {
            let form = match form {
                Form::Scalar => "scalar",
                Form::Slice => "slice",
                Form::Rows => "rows",
            };
            format!("{form}{}", if *direction == Direction::Input { "" } else { "_mut" })
        }
        Kind::StateSlice(_) => "state_slice".into(),
        _ => "state".into(),
    }
}
