//! From tokens to the model.

use proc_macro2::{Span, TokenStream};
use quote::format_ident;
use syn::parse::{ParseStream, Parser};
use syn::{
    Attribute, Block, FnArg, Ident, Item, ItemFn, LitStr, Pat, PatType, Stmt, WherePredicate,
    parse_quote,
};

use crate::errors::Errors;
use crate::kind::{self, Context, Mistake};
use crate::model::{Direction, Kind, Parameter, Reduced, Vertex};
use crate::names;
use crate::settings::Settings;
use crate::types::{self, is_named, is_simd};

pub fn vertex(arguments: TokenStream, item: TokenStream, errors: &mut Errors) -> Option<Vertex> {
    let Ok(mut function) = function.parse2(item) else {
        let message = "`#[vertex]` goes on a function with a body; it makes the struct itself";
        errors.extend(Some(syn::Error::new(Span::call_site(), message)));
        return None;
    };
    if let Some(receiver) = function.sig.receiver() {
        errors.add(
            receiver,
            "a vertex is a free function, with no `self`; pass what it needs as `State<..>`",
        );
        return None;
    }
    let Settings { name, structure, each, split, halo, reduce, carry, par, instances, runtime } =
        Settings::parse(arguments, errors);
    let simd_generic = simd_generic(&function.sig.generics);
    let mut parameters = Vec::new();
    for input in &mut function.sig.inputs {
        let FnArg::Typed(input) = input else { continue };
        let is_named = |entry: &Reduced| matches!(&*input.pat, Pat::Ident(it) if names::same(&it.ident, &entry.field));
        let is_reduced = reduce.iter().flat_map(|list| &list.entries).any(is_named);
        let generics = &function.sig.generics;
        let kind = kind::of(
            &input.ty,
            Context { generics, simd: simd_generic.as_ref(), is_each: each.is_some(), is_reduced },
        );
        let kind = kind.unwrap_or_else(|Mistake { error, is_type }| {
            errors.extend(error);
            if !is_type {
                // The compiler would refuse this type too, and then each use of it in the body.
                *input.ty = parse_quote!(impl ::core::marker::Sized);
                function.block = parse_quote!({ ::core::unreachable!() });
            }
            Kind::Invalid
        });
        parameters.push(parameter(input, kind, errors));
    }
    let structure = structure_name(structure, &function, errors);
    let runtime = runtime.unwrap_or_else(names::runtime);
    let inputs = std::mem::take(&mut function.sig.inputs).into_iter().zip(&parameters);
    function.sig.inputs =
        inputs.flat_map(|(input, one)| unsuggested(input, one, &runtime)).collect();
    // One of the user's own is a mistake, and must not be followed by a clash.
    let is_taken = parameters
        .iter()
        .any(|it| it.ident.as_ref().is_some_and(|ident| names::plain(ident) == "along"));
    if carry.is_some() && !is_taken {
        parameters.insert(0, along(&runtime));
    }
    let derives = function.attrs.extract_if(.., |one| one.path().is_ident("derive")).collect();
    Some(Vertex {
        function,
        parameters,
        structure,
        derives,
        name,
        each,
        split,
        halo,
        reduce,
        carry,
        par,
        instances,
        simd_generic,
        runtime,
    })
}

fn along(runtime: &syn::Path) -> Parameter {
    Parameter {
        ident: Some(format_ident!("along")),
        name: None,
        reach: None,
        step: None,
        is_along: true,
        kind: Kind::Value,
        ty: parse_quote!(#runtime::Along),
        docs: vec![
            parse_quote!(#[doc = "The dimension that the recurrence runs along, and which way."]),
        ],
        cfgs: Vec::new(),
    }
}

/// If the body writes a read-only field, the compiler offers to put `mut` after the type's first
/// character, as in `Imut nput<T>`. It offers nothing for a type that another crate's macro wrote.
fn unsuggested(input: FnArg, parameter: &Parameter, runtime: &syn::Path) -> Vec<FnArg> {
    match (&input, &parameter.kind) {
        (
            FnArg::Typed(PatType { attrs, pat, ty, .. }),
            Kind::Tensor { direction: Direction::Input, .. } | Kind::State(_) | Kind::StateSlice(_),
        ) => vec![
            parse_quote!(#[cfg(doc)] #input),
            parse_quote!(#[cfg(not(doc))] #(#attrs)* #pat: #runtime::__private::read_only!(#ty)),
        ],
        _ => vec![input],
    }
}

/// The body stays as tokens: its syntax, and its mistakes, are the compiler's business.
fn function(input: ParseStream<'_>) -> syn::Result<ItemFn> {
    let (attrs, vis, sig) = (input.call(Attribute::parse_outer)?, input.parse()?, input.parse()?);
    let body;
    let brace_token = syn::braced!(body in input);
    let stmts = vec![Stmt::Item(Item::Verbatim(body.parse()?))];
    Ok(ItemFn { attrs, vis, sig, block: Box::new(Block { brace_token, stmts }) })
}

fn structure_name(given: Option<Ident>, function: &ItemFn, errors: &mut Errors) -> Ident {
    let signature = &function.sig;
    let (tokens, problem) = match given.or_else(|| names::camel_case(&signature.ident)) {
        None => (signature.ident.clone(), "this name has no CamelCase form".into()),
        Some(name) if !types::is_hidden_by(signature, &name) => return name,
        Some(name) => {
            (name.clone(), format!("the vertex's struct would hide the `{name}` in its signature"))
        }
    };
    errors.add(tokens, format!("{problem}; name the struct with `#[vertex(struct = Name)]`"));
    format_ident!("Vertex{}", signature.ident)
}

fn simd_generic(generics: &syn::Generics) -> Option<Ident> {
    let predicates = || generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let bounded_later = |ident: &Ident| {
        predicates().any(|predicate| {
            matches!(predicate, WherePredicate::Type(bound) if is_named(&bound.bounded_ty, ident) && is_simd(&bound.bounds))
        })
    };
    let found = generics
        .type_params()
        .find(|generic| is_simd(&generic.bounds) || bounded_later(&generic.ident));
    found.map(|generic| generic.ident.clone())
}

fn parameter(input: &mut PatType, kind: Kind, errors: &mut Errors) -> Parameter {
    let mut take = |name: &str| {
        input.attrs.extract_if(.., |attribute| attribute.path().is_ident(name)).collect::<Vec<_>>()
    };
    let (docs, fields) = (take("doc"), take("field"));
    let mut settings = FieldSettings::default();
    for attribute in &fields {
        errors.keep(settings.add(attribute));
    }
    let cfgs =
        input.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg")).cloned().collect();
    if matches!(kind, Kind::Tensor { .. } | Kind::State(_) | Kind::StateSlice(_) | Kind::Scratch) {
        types::excuse_hidden_lifetime(&mut input.ty);
    }
    let ty = (*input.ty).clone();
    let ident = match &*input.pat {
        Pat::Ident(pattern) => Some(pattern.ident.clone()),
        _ => None,
    };
    let FieldSettings { name, reach, step } = settings;
    let parameter = Parameter { ident, name, reach, step, is_along: false, kind, ty, docs, cfgs };
    if parameter.is_field() && parameter.ident.is_none() {
        errors.add(
            &input.pat,
            "this parameter becomes a field, so it needs a plain name; take it apart in the body",
        );
    }
    parameter
}

/// The arguments of `#[field(..)]`.
#[derive(Default)]
struct FieldSettings {
    name: Option<LitStr>,
    reach: Option<syn::Expr>,
    step: Option<syn::Expr>,
}

impl FieldSettings {
    fn add(&mut self, attribute: &Attribute) -> syn::Result<()> {
        let mut is_empty = true;
        let parsed = attribute.parse_nested_meta(|setting| {
            is_empty = false;
            if setting.path.is_ident("reach") {
                self.reach = Some(setting.value()?.parse()?);
            } else if setting.path.is_ident("step") {
                self.step = Some(setting.value()?.parse()?);
            } else if setting.path.is_ident("name") {
                self.name = Some(setting.value()?.parse()?);
            } else {
                return Err(setting.error(""));
            }
            Ok(())
        });
        let usage = "write it as `#[field(name = \"myField\")]`, `#[field(reach = [-1..=1, 0..=2])]` or `#[field(step = [2, 2])]`";
        parsed.ok().filter(|()| !is_empty).ok_or_else(|| syn::Error::new_spanned(attribute, usage))
    }
}
