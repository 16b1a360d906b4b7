//! From the model to code: the function as it was, its struct, and the struct's `Vertex` impl.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{GenericParam, Ident, ItemFn, ReturnType, Type, Visibility, parse_quote};

use crate::model::{Direction, Form, Kind, Parameter, Vertex};
use crate::names;

/// The levels above the baseline: `fearless_simd`'s name for each, and features that it implies.
const LEVELS: [(&str, &str); 2] = [
    ("Avx2", "avx2,bmi1,bmi2,cmpxchg16b,f16c,fma,fxsr,lzcnt,movbe,popcnt,xsave"),
    (
        "Avx512",
        "adx,aes,avx512bitalg,avx512bw,avx512cd,avx512dq,avx512f,avx512ifma,avx512vbmi,avx512vbmi2,\
         avx512vl,avx512vnni,avx512vpopcntdq,bmi1,bmi2,cmpxchg16b,fma,fxsr,gfni,lzcnt,movbe,\
         pclmulqdq,popcnt,rdrand,rdseed,sha,vaes,vpclmulqdq,xsave,xsavec,xsaveopt,xsaves",
    ),
];

pub fn vertex(vertex: &Vertex) -> TokenStream {
    let Vertex { function, runtime, .. } = vertex;
    let (structure, entry, registration) = (structure(vertex), entry(vertex), registration(vertex));
    let (name, fields) = (
        name(vertex),
        vertex.fields().map(|(ident, field)| field_description(vertex, ident, field)),
    );
    let fallible =
        matches!(&function.sig.output, ReturnType::Type(_, ty) if !matches!(&**ty, Type::Tuple(_)));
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
    let impls = impls(
        vertex,
        &signature,
        &quote!(::core::result::Result::Ok(::std::vec![#(#arguments),*])),
        vertex.split.is_some(),
    );
    let slots =
        vertex.parameters.iter().enumerate().filter(|(_, parameter)| parameter.is_field()).map(
            |(at, field)| {
                let (cfgs, slot) = (&field.cfgs, slot(at));
                quote!(#(#cfgs)* #slot)
            },
        );
    quote! {
        #function
        #structure
        const _: () = {
            // Numbers the fields that are left after `cfg`.
            enum __Slot { #(#slots),* }
            #impls
            #registration
        };
    }
}

/// After a mistake: enough of the function and the struct that their uses raise no more errors.
pub fn stub(vertex: &Vertex) -> TokenStream {
    let (function, structure, runtime) = (&vertex.function, structure(vertex), &vertex.runtime);
    let impls =
        impls(vertex, &quote!(&#runtime::__private::STUB), &quote!(::core::unreachable!()), true);
    quote!(#[allow(unused)] #function #[allow(unused)] #structure #impls)
}

fn name(vertex: &Vertex) -> String {
    vertex.name.as_ref().map_or_else(|| names::plain(&vertex.structure), syn::LitStr::value)
}

fn slot(parameter: usize) -> Ident {
    format_ident!("Parameter{parameter}")
}

fn field_type(vertex: &Vertex, field: &Parameter) -> TokenStream {
    let runtime = &vertex.runtime;
    match &field.kind {
        Kind::Tensor { form: Form::Rows, element, .. } => quote!(#runtime::RowList<#element>),
        Kind::Tensor { element, .. } => quote!(#runtime::Tensor<#element>),
        Kind::StateSlice(element) => quote_spanned!(element.span()=> ::std::vec::Vec<#element>),
        Kind::State(ty) => quote!(#ty),
        Kind::Value => quote::ToTokens::to_token_stream(&field.ty),
        Kind::Invalid | Kind::Scratch | Kind::Simd | Kind::Piece => quote!(()),
    }
}

fn structure(vertex: &Vertex) -> TokenStream {
    let Vertex { function, structure, runtime, .. } = vertex;
    let (visibility, generics) = (&function.vis, vertex.generics());
    let mut types: Vec<TokenStream> =
        vertex.fields().map(|(_, field)| field_type(vertex, field)).collect();
    let is_unused = |generic: &&Ident| !types.iter().any(|ty| names::mentions(ty, generic));
    let unused: Vec<&Ident> =
        generics.type_params().map(|generic| &generic.ident).filter(is_unused).collect();
    if let (Some(first), false) = (types.first_mut(), unused.is_empty()) {
        *first = quote!(<(#first, (#(#unused,)*)) as #runtime::__private::Tie>::Field);
    }
    let fields = vertex.fields().zip(types).map(|((ident, field), ty)| {
        let (docs, cfgs) = (&field.docs, &field.cfgs);
        let doc = format!("The `{}` parameter.", names::plain(ident));
        let doc = docs.is_empty().then(|| quote!(#[doc = #doc]));
        quote!(#(#cfgs)* #(#docs)* #doc pub #ident: #ty)
    });
    let docs = function.attrs.iter().filter(|attribute| {
        attribute.path().is_ident("doc") && matches!(attribute.meta, syn::Meta::List(_))
    });
    let doc = format!("The vertex that runs [`{}()`].", names::plain(&function.sig.ident));
    let where_clause = &generics.where_clause;
    quote! {
        #[doc = #doc]
        #(#docs)*
        #visibility struct #structure #generics #where_clause { #(#fields),* }
    }
}

fn impls(
    vertex: &Vertex,
    signature: &TokenStream,
    arguments: &TokenStream,
    is_split: bool,
) -> TokenStream {
    let Vertex { structure, runtime, .. } = vertex;
    let mut generics = vertex.generics();
    let types: Vec<Ident> = generics.type_params().map(|generic| generic.ident.clone()).collect();
    generics
        .make_where_clause()
        .predicates
        .extend(types.iter().map(|ty| -> syn::WherePredicate { parse_quote!(#ty: 'static) }));
    let (declared, given, where_clause) = generics.split_for_impl();
    let split = is_split.then(|| quote!(#[automatically_derived] impl #declared #runtime::SplitVertex for #structure #given #where_clause {}));
    let label = names::plain(structure);
    quote! {
        #[automatically_derived]
        unsafe impl #declared #runtime::Vertex for #structure #given #where_clause {
            const SIGNATURE: &'static #runtime::__private::Signature = #signature;

            fn into_arguments(self) -> #runtime::Result<::std::vec::Vec<#runtime::__private::Argument>> {
                #arguments
            }
        }
        #split
        #[automatically_derived]
        impl #declared ::core::fmt::Debug for #structure #given #where_clause {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                f.debug_struct(#label).finish_non_exhaustive()
            }
        }
    }
}

fn field_description(vertex: &Vertex, ident: &Ident, field: &Parameter) -> TokenStream {
    let runtime = &vertex.runtime;
    let private = quote!(#runtime::__private);
    let kind = match &field.kind {
        Kind::Tensor { direction, form, element } => {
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
    quote!(#(#cfgs)* #private::Field { name: #name, kind: #kind, split: #split })
}

fn argument(vertex: &Vertex, ident: &Ident, field: &Parameter) -> TokenStream {
    let (runtime, cfgs, ty) = (&vertex.runtime, &field.cfgs, field_type(vertex, field));
    let constructor = match field.kind {
        Kind::Tensor { form: Form::Rows, .. } => quote!(rows),
        Kind::Tensor { .. } => quote!(tensor),
        _ => quote!(state::<#ty>),
    };
    quote!(#(#cfgs)* #runtime::__private::Argument::#constructor(self.#ident)?)
}

/// The function that the engine calls: it takes each field from the frame and picks a level.
///
/// Each field borrows from the frame, so a function that would keep one does not compile.
fn entry(vertex: &Vertex) -> TokenStream {
    let Vertex { function, runtime, .. } = vertex;
    let local = |name: &str| Ident::new(name, Span::mixed_site());
    let (frame, scratch, simd) = (local("__frame"), local("__scratch"), local("__simd"));
    let (mut setup, mut arguments) = (Vec::new(), Vec::new());
    for (at, parameter) in vertex.parameters.iter().enumerate() {
        let (cfgs, slot, ty) = (&parameter.cfgs, slot(at), field_type(vertex, parameter));
        let slot = quote!(__Slot::#slot as ::core::primitive::usize);
        let argument = match &parameter.kind {
            Kind::Tensor { direction, form, element } => {
                let rows = local(&format!("__rows{at}"));
                let (mutable, slice, as_rows) = match direction {
                    Direction::Input => (quote!(), quote!(slice), quote!(as_rows)),
                    _ => (quote!(mut), quote!(slice_mut), quote!(as_rows_mut)),
                };
                setup.extend(
                    (*form == Form::Rows)
                        .then(|| quote!(#(#cfgs)* let #mutable #rows = #frame.rows(#slot);)),
                );
                match form {
                    Form::Scalar => quote!(&#mutable #frame.#slice::<#element>(#slot)[0]),
                    Form::Slice => quote!(#frame.#slice::<#element>(#slot)),
                    Form::Rows => quote!(#rows.#as_rows::<#element>()),
                }
            }
            Kind::Value => quote!(#runtime::__private::by_value::<#ty>(#frame.state(#slot))),
            Kind::State(_) => quote!(#frame.state::<#ty>(#slot)),
            Kind::StateSlice(_) => quote!(#frame.state::<#ty>(#slot).as_slice()),
            Kind::Scratch => quote!(#scratch),
            Kind::Simd => quote!(#simd),
            Kind::Piece => quote!(#frame.piece()),
            Kind::Invalid => quote!(()),
        };
        arguments.push(quote!(#(#cfgs)* #argument));
    }
    let generics = function.sig.generics.params.iter().filter_map(|generic| match generic {
        GenericParam::Type(generic) if Some(&generic.ident) == vertex.simd_generic.as_ref() => {
            Some(quote!(_))
        }
        GenericParam::Type(syn::TypeParam { ident, .. })
        | GenericParam::Const(syn::ConstParam { ident, .. }) => Some(quote!(#ident)),
        GenericParam::Lifetime(_) => None,
    });
    let ident = &function.sig.ident;
    let call = quote!(#ident::<#(#generics),*>(#(#arguments),*));
    let output = match &function.sig.output {
        ReturnType::Type(_, ty) => ty.span(),
        ReturnType::Default => Span::call_site(),
    };
    let result = Ident::new("__result", Span::mixed_site().located_at(output));
    let call = quote!({ let #result = unsafe { #call }; #runtime::__private::Outcome::into_result(#result) });
    let levels = LEVELS.iter().map(|&(level, features)| {
        let (level, copy) = (format_ident!("{level}"), copy_for_level(function, features));
        quote!(#[cfg(target_arch = "x86_64")] #runtime::__private::Level::#level(#simd) => { #copy #call })
    });
    quote! {
        |#frame, #scratch| {
            #(#setup)*
            match #frame.level() {
                #(#levels)*
                _ => { let #simd = #runtime::simd::baseline(); #call }
            }
        }
    }
}

/// Target features reach only inlined code, and the closures written in the function that has them.
/// So each level gets the body itself, not a call to it.
fn copy_for_level(function: &ItemFn, features: &str) -> ItemFn {
    let mut copy = ItemFn { vis: Visibility::Inherited, ..function.clone() };
    let is_lint = |attribute: &syn::Attribute| {
        ["allow", "expect", "warn", "deny", "forbid"]
            .iter()
            .any(|name| attribute.path().is_ident(name))
    };
    copy.attrs.retain(is_lint);
    copy.attrs.push(parse_quote!(#[target_feature(enable = #features)]));
    copy.sig.constness = None;
    copy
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
            register(
                quote!(#structure #tokens),
                format!("{}<{}>", name(vertex), arguments.join(",")),
            )
        });
    instances.collect()
}
