//! The `par_` function, which runs a vertex on the caller's own data.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};

use crate::model::{Direction, Form, Kind, Parameter, Vertex};
use crate::structure::each;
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
         If {}, or the vertex fails or panics.",
        if vertex.each.is_some() {
            "the grids do not suit one another"
        } else {
            "the split parameters differ in length"
        }
    );
    let generics = types::with_static_types(vertex.generics());
    let (_, given, where_clause) = generics.split_for_impl();
    let parameters = vertex.fields().map(|(ident, field)| {
        let (cfgs, ty) = (&field.cfgs, parameter_type(vertex, field));
        quote!(#(#cfgs)* #ident: #ty)
    });
    let lifetime = takes_grids(vertex).then(grids_lifetime);
    let mut with_lifetime = generics.clone();
    if let Some(lifetime) = lifetime {
        with_lifetime.params.insert(0, syn::parse_quote!(#lifetime));
    }
    let declared = with_lifetime.split_for_impl().0;
    let (lints, body) = match is_stub {
        true => (quote!(#[allow(unused)]), quote!(::core::unreachable!())),
        false => {
            let fields = lent_fields(vertex);
            let grids = borrowed_grids(vertex);
            (quote!(), quote!(#grids #runtime::__private::par::<#structure #given>(&mut #fields)))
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

/// The runtime's `ParNames`, or `None`.
pub fn description(vertex: &Vertex) -> TokenStream {
    if vertex.par.is_none() {
        return quote!(None);
    }
    let runtime = &vertex.runtime;
    let [function, structure] = [&vertex.function.sig.ident, &vertex.structure].map(names::plain);
    let parameters = vertex.fields().map(|(ident, Parameter { cfgs, .. })| {
        let name = names::plain(ident);
        quote!(#(#cfgs)* #name)
    });
    let lines = vertex.function.attrs.iter().filter_map(|attribute| {
        attribute
            .meta
            .require_name_value()
            .ok()
            .filter(|pair| pair.path.is_ident("doc"))
            .map(|pair| &pair.value)
    });
    quote!(Some(#runtime::__private::ParNames {
        function: #function,
        structure: #structure,
        parameters: &[#(#parameters),*],
        doc: ::core::concat!(#(#lines, "\n"),*),
    }))
}

/// Without neighbours, indices, steps or lines, shapes say nothing, and its grids are plain slices.
fn takes_grids(vertex: &Vertex) -> bool {
    let needs_shape = |parameter: &Parameter| {
        parameter.rank().is_some()
            || parameter.step.is_some()
            || matches!(parameter.kind, Kind::Point(_))
    };
    vertex.carry.is_some() || vertex.parameters.iter().any(needs_shape)
}

fn grids_lifetime() -> syn::Lifetime {
    syn::Lifetime::new("'grids", Span::call_site())
}

fn borrowed_grid(vertex: &Vertex, direction: Direction) -> TokenStream {
    let runtime = &vertex.runtime;
    if direction == Direction::Input {
        quote!(#runtime::GridRef)
    } else {
        quote!(#runtime::GridMut)
    }
}

fn parameter_type(vertex: &Vertex, field: &Parameter) -> TokenStream {
    match &field.kind {
        Kind::Invalid => quote!(impl ::core::marker::Sized),
        Kind::Tensor { direction, form, element, .. } if form.is_grid() => {
            let (grid, lifetime) = (borrowed_grid(vertex, *direction), grids_lifetime());
            each(
                field,
                match direction {
                    _ if takes_grids(vertex) => {
                        quote!(impl ::core::convert::Into<#grid<#lifetime, #element>>)
                    }
                    Direction::Input => quote!(&[#element]),
                    _ => quote!(&mut [#element]),
                },
            )
        }
        _ => field.ty.to_token_stream(),
    }
}

/// Statements that convert each grid, and then borrow it.
fn borrowed_grids(vertex: &Vertex) -> TokenStream {
    let mut statements = TokenStream::new();
    for (ident, field) in vertex.fields().filter(|_| takes_grids(vertex)) {
        let Kind::Tensor { direction, form: Form::Point | Form::Near, ref element, .. } =
            field.kind
        else {
            continue;
        };
        let (cfgs, grid) = (&field.cfgs, borrowed_grid(vertex, direction));
        let ty = each(field, quote!(#grid<'_, #element>));
        let (mutable, borrow_each) = if direction == Direction::Input {
            (quote!(), quote!(each_ref))
        } else {
            (quote!(mut), quote!(each_mut))
        };
        let (converted, borrowed) = match field.array() {
            Some(_) => {
                (quote!(#ident.map(::core::convert::Into::into)), quote!(#ident.#borrow_each()))
            }
            None => (quote!(::core::convert::Into::into(#ident)), quote!(&#mutable #ident)),
        };
        statements.extend(quote!(#(#cfgs)* let #mutable #ident: #ty = #converted; #(#cfgs)* let #ident = #borrowed;));
    }
    statements
}

/// An array of the runtime's `Lent`, or a vector where only the compiler knows their number.
fn lent_fields(vertex: &Vertex) -> TokenStream {
    let (runtime, list) = (&vertex.runtime, syn::Ident::new("__lent", Span::mixed_site()));
    let has_array = vertex.fields().any(|(_, field)| field.array().is_some());
    let fields = vertex.fields().map(|(ident, field)| {
        let (cfgs, lend) = (&field.cfgs, format_ident!("{}", lender(vertex, &field.kind)));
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
fn lender(vertex: &Vertex, kind: &Kind) -> String {
    match kind {
        Kind::Tensor { direction, form, .. } => {
            let form = match form {
                Form::Scalar => "scalar",
                Form::Point | Form::Near if takes_grids(vertex) => "grid",
                Form::Slice | Form::Point | Form::Near => "slice",
                Form::Rows => "rows",
            };
            format!("{form}{}", if *direction == Direction::Input { "" } else { "_mut" })
        }
        Kind::StateSlice(_) => "state_slice".into(),
        _ => "state".into(),
    }
}
