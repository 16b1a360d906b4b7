//! From the model to code: the function as it was, its struct, and the struct's `Vertex` impl.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Generics, Ident, ReturnType, Type, parse_quote};

use crate::entry::{built_in, entry, has_foreign_attribute};
use crate::errors::Errors;
use crate::model::{Form, Kind, Parameter, Vertex};
use crate::structure::{field_type, stand_in, structure};
use crate::{names, par, parse, types, validate};

/// All that `#[vertex]` does with its arguments and its item.
pub fn attribute(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let Some(model) = parse::vertex(arguments, item.clone(), &mut errors) else {
        return errors.with(item);
    };
    validate::vertex(&model, &mut errors);
    let output = if errors.is_empty() { vertex(&model) } else { stub(&model) };
    errors.with(output)
}

fn vertex(vertex: &Vertex) -> TokenStream {
    let Vertex { function, runtime, .. } = vertex;
    let (structure, entry, registration) =
        (structure(vertex, &vertex.generics()), entry(vertex), registration(vertex));
    let (name, fields) = (
        name(vertex),
        vertex.fields().map(|(ident, field)| field_description(vertex, ident, field)),
    );
    let fallible = matches!(&function.sig.output, ReturnType::Type(_, ty) if !matches!(types::bare(ty), Type::Tuple(_)));
    let uses_piece =
        vertex.parameters.iter().any(|parameter| matches!(parameter.kind, Kind::Piece));
    let signature = quote! {
        &#runtime::__private::Signature {
            name: #name,
            id: ::core::any::TypeId::of::<Self>,
            fields: &[#(#fields),*],
            entry: #entry,
            fallible: #fallible,
            uses_piece: #uses_piece,
        }
    };
    let arguments = vertex.fields().map(|(ident, field)| argument(vertex, ident, field));
    let arguments = quote! {
        let mut __arguments = ::std::vec::Vec::new();
        #(#arguments)*
        ::core::result::Result::Ok(__arguments)
    };
    let impls = impls(vertex, vertex.generics(), &signature, &arguments, vertex.split.is_some());
    let par = par::function(vertex, false);
    let decides_inlining = |attribute: &syn::Attribute| {
        ["inline", "cold", "unsafe", "no_mangle", "export_name"]
            .iter()
            .any(|name| attribute.path().is_ident(name))
    };
    let inline = (has_foreign_attribute(function) && !function.attrs.iter().any(decides_inlining))
        .then(|| quote!(#[inline(always)]));
    quote!(#inline #function #structure #impls #registration #par)
}

/// After a mistake: enough of the function and the struct that their uses raise no more errors.
fn stub(vertex: &Vertex) -> TokenStream {
    let (mut function, runtime) = (vertex.function.clone(), &vertex.runtime);
    // An `async fn` may not hide the lifetime in `Input<T>`.
    function.sig.asyncness = None;
    let has_fields = vertex.fields().next().is_some();
    let mut generics = if has_fields { vertex.generics() } else { Generics::default() };
    for (ident, _) in vertex.fields().filter(|(_, field)| matches!(field.kind, Kind::Invalid)) {
        let stand_in = stand_in(ident);
        generics.params.push(parse_quote!(#stand_in = ()));
    }
    let structure = structure(vertex, &generics);
    let (signature, arguments) =
        (quote!(&#runtime::__private::STUB), quote!(::core::unreachable!()));
    let impls = impls(vertex, generics, &signature, &arguments, true);
    let par = par::function(vertex, true);
    quote!(#[allow(unused)] #function #[allow(unused, non_camel_case_types)] #structure #impls #par)
}

fn name(vertex: &Vertex) -> String {
    vertex.name.as_ref().map_or_else(|| names::plain(&vertex.structure), syn::LitStr::value)
}

fn impls(
    vertex: &Vertex,
    generics: Generics,
    signature: &TokenStream,
    arguments: &TokenStream,
    is_split: bool,
) -> TokenStream {
    let Vertex { structure, runtime, .. } = vertex;
    let generics = types::with_static_types(generics);
    let (declared, given, where_clause) = generics.split_for_impl();
    let split = is_split.then(|| quote!(#[automatically_derived] #[diagnostic::do_not_recommend] impl #declared #runtime::SplitVertex for #structure #given #where_clause {}));
    let label = names::plain(structure);
    // The methods are `#[inline]` so that a vertex without generics compiles them only where they are used.
    quote! {
        #[automatically_derived]
        #[diagnostic::do_not_recommend]
        unsafe impl #declared #runtime::Vertex for #structure #given #where_clause {
            const SIGNATURE: &'static #runtime::__private::Signature = #signature;

            #[inline]
            fn into_arguments(self) -> #runtime::Result<::std::vec::Vec<#runtime::__private::Argument>> {
                #arguments
            }
        }
        #split
        #[automatically_derived]
        impl #declared ::core::fmt::Debug for #structure #given #where_clause {
            #[inline]
            fn fmt(&self, __formatter: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                __formatter.debug_struct(#label).finish_non_exhaustive()
            }
        }
    }
}

fn field_description(vertex: &Vertex, ident: &Ident, field: &Parameter) -> TokenStream {
    let runtime = &vertex.runtime;
    let private = quote!(#runtime::__private);
    let kind = match &field.kind {
        Kind::Tensor { direction, form, element, .. } => {
            let (direction, form) = (
                format_ident!("{}", format!("{direction:?}")),
                format_ident!("{}", format!("{form:?}")),
            );
            quote!(#private::FieldKind::data::<#element>(#private::Direction::#direction, #private::Form::#form))
        }
        _ => {
            let ty = field_type(vertex, field);
            quote!(#private::FieldKind::state::<#ty>(|__a, __b| {
                use #private::{CompareBits as _, CompareEq as _, CompareNever as _};
                (&&&#private::Compare::<#ty>::NEW).same(__a, __b)
            }))
        }
    };
    let (cfgs, name, split) = (&field.cfgs, field.field_name(), vertex.is_split(ident));
    let halo = vertex.has_halo(ident);
    let reduction = reduction(vertex, ident, field);
    let array = field.array().map_or(quote!(None), |len| quote!(Some(#len)));
    quote!(#(#cfgs)* #private::Field {
        name: #name, kind: #kind, split: #split, halo: #halo,
        reduction: #reduction, array: ::core::option::Option::#array,
    })
}

fn reduction(vertex: &Vertex, ident: &Ident, field: &Parameter) -> TokenStream {
    let (Some(reduced), Kind::Tensor { element, .. }) = (vertex.reduction(ident), &field.kind)
    else {
        return quote!(::core::option::Option::None);
    };
    let (runtime, operator) = (&vertex.runtime, &reduced.operator);
    let private = quote!(#runtime::__private);
    if reduced.is("concat") {
        return quote!(::core::option::Option::Some(#private::Reduction::Concatenated));
    }
    let operator = match reduced.is_built_in() {
        true => {
            let operator = built_in(runtime, operator, element);
            quote!(|__x, __y| #operator(&[__x, __y]))
        }
        false => quote!(#operator),
    };
    quote!(::core::option::Option::Some(#private::Reduction::Combined(|__a, __b| #private::combine::<#element>(__a, __b, #operator))))
}

fn argument(vertex: &Vertex, ident: &Ident, field: &Parameter) -> TokenStream {
    let (runtime, cfgs, ty) = (&vertex.runtime, &field.cfgs, field_type(vertex, field));
    let value = match field.kind {
        Kind::Tensor { form: Form::Rows, .. } => quote!(#runtime::__private::Argument::rows),
        Kind::Tensor { .. } => quote!(#runtime::__private::Argument::tensor),
        _ => quote!(<#ty as #runtime::__private::Shared>::into_argument),
    };
    match field.array() {
        Some(_) => {
            quote!(#(#cfgs)* #runtime::__private::append(&mut __arguments, self.#ident, #value)?;)
        }
        None => quote!(#(#cfgs)* ::std::vec::Vec::push(&mut __arguments, #value(self.#ident)?);),
    }
}

fn registration(vertex: &Vertex) -> TokenStream {
    let Vertex { structure, runtime, .. } = vertex;
    let register = |ty: TokenStream, name: String| quote!(#runtime::__private::inventory::submit! { #runtime::__private::Instance::new::<#ty>(#name, ::core::module_path!()) });
    if vertex.generics().params.is_empty() {
        return register(quote!(#structure), name(vertex));
    }
    let instances =
        vertex.instances.iter().flat_map(|instances| &instances.entries).map(|instance| {
            let (arguments, tokens) =
                (instance.arguments().map(names::poplar).collect::<Vec<_>>(), &instance.tokens);
            let mut structure = structure.clone();
            structure.set_span(tokens.lt_token.span);
            register(
                quote!(#structure #tokens),
                format!("{}<{}>", name(vertex), arguments.join(",")),
            )
        });
    instances.collect()
}
