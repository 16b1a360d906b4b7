//! From the model to code: the function as it was, its struct, and the struct's `Vertex` impl.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Generics, Ident, ReturnType, Type, parse_quote};

use crate::entry::{built_in, entry, has_foreign_attribute, local};
use crate::errors::Errors;
use crate::model::{Direction, Form, Kind, Parameter, Vertex};
use crate::structure::{field_type, stand_in, structure};
use crate::{each, fragments, names, op, par, parse, types, validate, validate_each};

/// All that `#[vertex]` does with its arguments and its item.
pub fn attribute(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let [arguments, item] = [arguments, item].map(fragments::parenthesised);
    let mut errors = Errors::default();
    let Some(mut model) = parse::vertex(arguments, item.clone(), &mut errors) else {
        return errors.with(item);
    };
    validate::vertex(&model, &mut errors);
    if let Some(error) = validate_each::offset_of_wrong_rank(&model) {
        errors.extend(Some(error));
        // The compiler would say the same again.
        model.function.block = parse_quote!({ ::core::unreachable!() });
    }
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
    let (each, par_names) = (each_description(vertex), par::description(vertex));
    let signature = quote! {
        &#runtime::__private::Signature {
            name: #name,
            id: ::core::any::TypeId::of::<Self>,
            fields: &[#(#fields),*],
            entry: #entry,
            fallible: #fallible,
            uses_piece: #uses_piece,
            each: ::core::option::Option::#each,
            par: ::core::option::Option::#par_names,
        }
    };
    let arguments = vertex.fields().map(|(ident, field)| argument(vertex, ident, field));
    let arguments = quote! {
        let mut __arguments = ::std::vec::Vec::new();
        #(#arguments)*
        ::core::result::Result::Ok(__arguments)
    };
    let impls = impls(
        vertex,
        vertex.generics(),
        &signature,
        &arguments,
        vertex.split.is_some() || vertex.each.is_some(),
    );
    let (op, reaches) = (op::function(vertex, vertex.generics(), false), each::constants(vertex));
    let par = par::function(vertex, false);
    let decides_inlining = |attribute: &syn::Attribute| {
        ["inline", "cold", "unsafe", "no_mangle", "export_name"]
            .iter()
            .any(|name| attribute.path().is_ident(name))
    };
    let inline = (has_foreign_attribute(function) && !function.attrs.iter().any(decides_inlining))
        .then(|| quote!(#[inline(always)]));
    // The loops call copies of it, and a formula has as many fields as it has.
    let is_used =
        vertex.each.as_ref().map(|_| quote!(#[allow(dead_code, clippy::too_many_arguments)]));
    quote!(#inline #is_used #function #structure #impls #reaches #op #registration #par)
}

fn each_description(vertex: &Vertex) -> TokenStream {
    let (runtime, rank) = (&vertex.runtime, local("__rank"));
    let points = vertex.parameters.iter().filter_map(|Parameter { kind, cfgs, .. }| match kind {
        Kind::Point(own) => {
            Some(quote!(#(#cfgs)* let #rank = if #own > #rank { #own } else { #rank };))
        }
        _ => None,
    });
    match vertex.each {
        Some(_) => {
            quote!(Some(#runtime::__private::Each { point_rank: { let #rank = 0_usize; #(#points)* #rank } }))
        }
        None => quote!(None),
    }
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
    let op = op::function(vertex, generics.clone(), true);
    let impls = impls(vertex, generics, &signature, &arguments, true);
    let par = par::function(vertex, true);
    quote!(#[allow(unused)] #function #[allow(unused, non_camel_case_types)] #structure #impls #op #par)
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
            let rank = field.rank().map(|rank| quote!((#rank)));
            quote!(#private::FieldKind::data::<#element>(#private::Direction::#direction, #private::Form::#form #rank))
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
    let halo = vertex.halo(ident).is_some();
    let halo_width = vertex
        .halo(ident)
        .and_then(|halo| halo.width.as_ref())
        .map_or(quote!(None), |width| quote!(Some(#width)));
    let reach = if field.rank().is_some() { each::reach_of(vertex, field) } else { quote!([]) };
    let step = if each::has_constants(field) { each::step_of(vertex, field) } else { quote!(&[]) };
    let is_carried = vertex.is_carried(ident);
    let fold = fold(vertex, ident, field);
    let reduction = reduction(vertex, ident, field);
    let array = field.array().map_or(quote!(None), |len| quote!(Some(#len)));
    quote!(#(#cfgs)* #private::Field {
        name: #name, kind: #kind, split: #split, halo: #halo,
        halo_width: ::core::option::Option::#halo_width, reach: &#reach, step: #step, is_carried: #is_carried, fold: ::core::option::Option::#fold,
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
    let is_sum = reduced.is("sum");
    quote!(::core::option::Option::Some(#private::Reduction::Combined(#private::Combine {
        pairs: |__a, __b| #private::combine::<#element>(__a, __b, #operator),
        is_sum: #is_sum,
    })))
}

/// How the shares of a block of points become one.
fn fold(vertex: &Vertex, ident: &Ident, field: &Parameter) -> TokenStream {
    let (Some(_), Some(reduced), Kind::Tensor { element, direction: Direction::Output, .. }) =
        (&vertex.each, vertex.reduction(ident), &field.kind)
    else {
        return quote!(None);
    };
    let (runtime, operator, is_built_in) =
        (&vertex.runtime, &reduced.operator, reduced.is_built_in());
    let private = quote!(#runtime::__private);
    let [level, shares, out] = ["__level", "__shares", "__out"].map(local);
    let total = match is_built_in {
        true => built_in(runtime, operator, element),
        false => quote!(|#shares| #private::in_order(#shares, #operator)),
    };
    quote!(Some(#private::Fold {
        total: |#level, #shares, #out| #private::at_level(#level, #[inline(always)] || #private::fold::<#element>(#shares, #out, #total)),
        is_built_in: #is_built_in,
    }))
}

fn argument(vertex: &Vertex, ident: &Ident, field: &Parameter) -> TokenStream {
    let (runtime, cfgs, ty) = (&vertex.runtime, &field.cfgs, field_type(vertex, field));
    let value = match field.kind {
        Kind::Tensor { form: Form::Rows, .. } => quote!(#runtime::__private::Argument::rows),
        Kind::Tensor { form, .. } if form.is_grid() => quote!(#runtime::__private::Argument::grid),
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
