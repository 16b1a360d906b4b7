//! The loops of a vertex with `each`: one function for each level, which takes the lines of a tile through the body.
//!
//! It keeps the rules of `entry`. Each line is a function too, whose written fields come in as `&mut` slices, one
//! parameter each, since only that tells the optimiser that they overlap nothing. It is not `inline(always)`:
//! rustc would then inline it and lose that, where LLVM keeps it.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Expr, Ident};

use crate::entry::{copy_for_level, has_foreign_attribute, local, outcome, turbofish};
use crate::model::{Direction, Form, Kind, Parameter, Vertex};
use crate::structure::each;
use crate::{closures, reach, types};

/// The slices of one output that get a parameter, and how many do if only the compiler knows their number.
const MOST_SLICES: usize = 32;

/// A parameter that differs from point to point.
pub struct Lane<'a> {
    vertex: &'a Vertex,
    at: usize,
    parameter: &'a Parameter,
    element: &'a syn::Type,
    direction: Direction,
    form: Form,
}

impl<'a> Lane<'a> {
    pub fn of(vertex: &'a Vertex, at: usize) -> Option<Self> {
        let parameter = &vertex.parameters[at];
        let Kind::Tensor { direction, form, ref element, .. } = parameter.kind else { return None };
        let is_share = direction == Direction::Output && vertex.is_reduced(parameter);
        (vertex.each.is_some() && (form.is_grid() || is_share)).then_some(Self {
            vertex,
            at,
            parameter,
            element,
            direction,
            form,
        })
    }

    fn name(&self, what: &str) -> Ident {
        local(&format!("__{what}{}", self.at))
    }

    /// The runtime's `Lane` for it, and what that gives the body.
    fn types(&self, runtime: &syn::Path) -> [TokenStream; 2] {
        let (element, rank) = (self.element, self.parameter.rank());
        let (structure, at) = (own_type(self.vertex), self.at);
        let pair = match (self.form, self.direction) {
            (Form::Point, Direction::Input) if self.parameter.step.is_some() => {
                [quote!(Samples<#element, #structure, #at>), quote!(&#element)]
            }
            (Form::Near, Direction::Output | Direction::InOut) => [
                quote!(Blocks<#element, #rank, #structure, #at>),
                quote!(&mut #runtime::Near<#element, #rank>),
            ],
            (Form::Near, _) => [
                quote!(Nears<#element, #rank, #structure, #at>),
                quote!(&#runtime::Near<#element, #rank>),
            ],
            (Form::Slice, _) => [quote!(SliceWrites<#element>), quote!(&mut [#element])],
            (_, Direction::Input) => [quote!(Reads<#element>), quote!(&#element)],
            _ => [quote!(Writes<#element>), quote!(&mut #element)],
        };
        let [lane, given] = pair;
        [each(self.parameter, quote!(#runtime::__private::#lane)), each(self.parameter, given)]
    }

    /// How many of the vertex's slots it takes.
    pub fn count(&self, runtime: &syn::Path) -> TokenStream {
        let [lane, _] = self.types(runtime);
        quote!(<#lane as #runtime::__private::Lane>::FIELDS)
    }

    /// The parameters for its slices.
    fn slices(&self) -> Vec<Ident> {
        if self.direction == Direction::Input || self.form == Form::Slice {
            return Vec::new();
        }
        // One for each entry of an array, and each row of a block.
        let mut factors = Vec::from_iter(self.parameter.array().map(types::literal));
        match &self.parameter.step {
            Some(Expr::Array(step)) => {
                factors.extend(step.elems.iter().rev().skip(1).map(types::literal))
            }
            Some(_) => factors.push(None),
            None => {}
        }
        let count = factors
            .iter()
            .fold(1_usize, |count, factor| count.saturating_mul(factor.unwrap_or(MOST_SLICES)))
            .min(MOST_SLICES);
        (0..count).map(|entry| self.name(&format!("entry{entry}_of"))).collect()
    }
}

fn lanes(vertex: &Vertex) -> impl Iterator<Item = Lane<'_>> {
    (0..vertex.parameters.len()).filter_map(|at| Lane::of(vertex, at))
}

fn own_type(vertex: &Vertex) -> TokenStream {
    let generics = vertex.generics();
    let (structure, given) = (&vertex.structure, generics.split_for_impl().1);
    quote!(#structure #given)
}

/// The struct's constant for a `Near`'s reach. The signature and the loop must go by one and the same.
pub fn reach_of(vertex: &Vertex, field: &Parameter) -> TokenStream {
    let (runtime, structure, rank) = (&vertex.runtime, own_type(vertex), field.rank());
    let at = vertex.parameters.iter().position(|parameter| std::ptr::eq(parameter, field));
    quote!(<#structure as #runtime::__private::Reaches<#at, #rank>>::REACH)
}

/// Likewise for a step.
pub fn step_of(vertex: &Vertex, field: &Parameter) -> TokenStream {
    let (runtime, structure) = (&vertex.runtime, own_type(vertex));
    let at = vertex.parameters.iter().position(|parameter| std::ptr::eq(parameter, field));
    quote!(<#structure as #runtime::__private::Stepping<#at>>::STEP)
}

pub fn has_constants(field: &Parameter) -> bool {
    field.rank().is_some() || field.step.is_some()
}

/// The struct's constants for steps and reaches.
pub fn constants(vertex: &Vertex) -> TokenStream {
    let (runtime, structure, generics) = (&vertex.runtime, own_type(vertex), vertex.generics());
    let (declared, _, where_clause) = generics.split_for_impl();
    let mut constants = TokenStream::new();
    for (at, field) in vertex.parameters.iter().enumerate() {
        let (true, Some(ident), cfgs) = (has_constants(field), &field.ident, &field.cfgs) else {
            continue;
        };
        let rank = field.rank().map_or(quote!(_), Clone::clone);
        let step = field
            .step
            .as_ref()
            .map_or(quote!([]), |step| quote!(#runtime::__private::step::<#rank>(#step)));
        constants.extend(quote! {
            #(#cfgs)*
            #[automatically_derived]
            impl #declared #runtime::__private::Stepping<#at> for #structure #where_clause {
                const STEP: &'static [usize] = &#step;
            }
        });
        if field.rank().is_none() {
            continue;
        }
        let inferred = || match reach::box_around(&reach::mentions(
            vertex.function.block.to_token_stream(),
            ident,
        )) {
            Some(bounds) => {
                let ranges = bounds.iter().map(|[least, most]| quote!(#least..=#most));
                quote!([#(#ranges),*])
            }
            None => quote!([const { 0..=0 }; #rank]),
        };
        let ranges = field.reach.as_ref().map_or_else(inferred, Expr::to_token_stream);
        let step = step_of(vertex, field);
        let reach = if field.is_written() { quote!(block(#step)) } else { quote!(reach(#ranges)) };
        constants.extend(quote! {
            #(#cfgs)*
            #[automatically_derived]
            impl #declared #runtime::__private::Reaches<#at, #rank> for #structure #where_clause {
                const REACH: [#runtime::__private::Reach; #rank] = #runtime::__private::#reach;
            }
        });
    }
    constants
}

/// An array of a parameter's `&mut`s is borrowed anew for each use.
fn reborrowed(vertex: &Vertex, parameter: &Parameter, name: &Ident) -> TokenStream {
    let runtime = &vertex.runtime;
    match parameter.kind {
        Kind::Tensor { direction: Direction::InOut, array: Some(_), .. } => {
            quote!(#runtime::__private::reborrow_each(&mut #name))
        }
        Kind::Tensor { direction: Direction::InOut, .. } => quote!(&mut *#name),
        _ => name.to_token_stream(),
    }
}

/// The function for one level, and a call of it. It is in the scope of `__lines`, `__simd` and the parameters that
/// are the same for all points.
pub fn run_lines(vertex: &Vertex, features: Option<&str>) -> TokenStream {
    let (function, runtime) = (&vertex.function, &vertex.runtime);
    let [lines, line, simd, field] = ["__lines", "__line", "__simd", "__field"].map(local);
    let [for_tile, for_line, next] = ["__run_lines", "__run_line", "__next"].map(local);
    // Both functions take the `shared` parameters, and that for a line takes the `slices` too.
    let [mut shared, mut slices] = [Parameters::default(), Parameters::default()];
    let mut witnesses = Vec::new();
    let mut taking = Vec::new();
    for (at, parameter) in vertex.parameters.iter().enumerate() {
        let (cfgs, ty, own) = (&parameter.cfgs, &parameter.ty, local(&format!("__parameter{at}")));
        if let Some(lane) = Lane::of(vertex, at) {
            let (element, count) = (lane.element, lane.count(runtime));
            // A type must mean the same inside the functions, where the SIMD generic is in scope, as in the signature.
            // With `mut`, no unit struct of the user's can make the name a pattern.
            let [lane_type, _] = lane.types(runtime);
            let witness = lane.name("witness");
            witnesses.push(
                quote!(#(#cfgs)* let mut #witness = ::core::marker::PhantomData::<#lane_type>;),
            );
            shared.add(cfgs, quote!(#witness: ::core::marker::PhantomData<#lane_type>), &witness);
            for (entry, slice) in lane.slices().iter().enumerate() {
                taking.push(quote!(#(#cfgs)* let #slice: &mut [#element] = unsafe { #runtime::__private::written(#witness, #line, #field, #entry) };));
                slices.add(cfgs, quote!(#slice: &mut [#element]), slice);
            }
            taking.push(quote!(#(#cfgs)* let #field = #field + #count;));
        } else if matches!(parameter.kind, Kind::Simd) {
            witnesses.push(quote!(#(#cfgs)* let #own = #simd;));
            shared.add(cfgs, quote!(#own: #ty), &own);
        } else if !matches!(parameter.kind, Kind::Point(_)) && !parameter.is_along {
            shared.add(cfgs, quote!(mut #own: #ty), &reborrowed(vertex, parameter, &own));
        }
    }
    let (generics, _, where_clause) = function.sig.generics.split_for_impl();
    let turbofish = turbofish(vertex);
    let Parameters { declared, passed } = shared;
    let Parameters { declared: slices_declared, passed: slices_passed } = slices;
    let mut call = quote!(#for_tile #turbofish (#lines, #passed));
    if features.is_some() {
        call = quote!(unsafe { #call });
    }
    // What a copy alone calls, such as `array::from_fn` on its closure, is sure to be inlined.
    let copy = (!has_foreign_attribute(function)).then(|| {
        let mut copy = copy_for_level(function, syn::parse_quote!(#[inline(always)]));
        copy.attrs.push(syn::parse_quote!(#[allow(clippy::too_many_arguments)]));
        let body = closures::inlined(function.block.stmts[0].to_token_stream());
        copy.block.stmts = vec![syn::Stmt::Item(syn::Item::Verbatim(body))];
        copy
    });
    let features = features.map(|features| quote!(#[target_feature(enable = #features)]));
    let body = line_body(vertex);
    let result = quote!(::core::result::Result<(), ::std::string::String>);
    let lints =
        quote!(#[allow(deprecated, clippy::too_many_arguments, clippy::multiple_bound_locations)]);
    quote! {
        #copy
        #features
        #[inline]
        #lints
        fn #for_line #generics (#line: &#runtime::__private::Line<'_>, #declared #slices_declared) -> #result #where_clause { #body }
        #features
        #[inline(never)]
        #lints
        fn #for_tile #generics (#lines: &#runtime::__private::Lines<'_>, #declared) -> #result #where_clause {
            let mut #next = #runtime::__private::Line::before(#lines);
            while #runtime::__private::Line::advance(&mut #next) {
                let #line = &#next;
                let #field = 0_usize;
                #(#taking)*
                #for_line #turbofish (#line, #passed #slices_passed)?;
            }
            ::core::result::Result::Ok(())
        }
        #(#witnesses)*
        #call
    }
}

/// Some of a function's parameters, and the arguments for them. Each is followed by a comma.
#[derive(Default)]
struct Parameters {
    declared: TokenStream,
    passed: TokenStream,
}

impl Parameters {
    fn add(&mut self, cfgs: &[syn::Attribute], declared: TokenStream, passed: &dyn ToTokens) {
        self.declared.extend(quote!(#(#cfgs)* #declared,));
        self.passed.extend(quote!(#(#cfgs)* #passed,));
    }
}

fn line_body(vertex: &Vertex) -> TokenStream {
    let runtime = &vertex.runtime;
    let private = quote!(#runtime::__private);
    let [line, field, progress, len] = ["__line", "__field", "__progress", "__len"].map(local);
    let at = quote!(#progress.at);
    let mut before = Vec::new();
    let mut loads = Vec::new();
    let mut stores = Vec::new();
    for lane in lanes(vertex) {
        let Parameter { cfgs, ty, .. } = lane.parameter;
        let [whole, room, loaded, own] =
            ["lane", "room", "loaded", "parameter"].map(|what| lane.name(what));
        let ([lane_type, given], count) = (lane.types(runtime), lane.count(runtime));
        let mut statements = vec![
            quote!(let mut #whole: #lane_type = unsafe { #private::Lane::of(#line, #field) };),
            quote!(let #field = #field + #count;),
        ];
        for (entry, slice) in lane.slices().iter().enumerate() {
            statements.push(quote!(#private::Written::prefer(&mut #whole, #entry, #slice);));
        }
        before.extend(statements.iter().map(|statement| quote!(#(#cfgs)* #statement)));
        let statements = [
            quote!(let mut #room = #private::Lane::room(&#whole);),
            quote!(let mut #loaded = unsafe { #private::Lane::load(&#whole, #at, ::core::mem::MaybeUninit::as_mut_ptr(&mut #room)) };),
            quote!(let #own = unsafe { #private::Lane::argument(&#whole, &mut #loaded) };),
            quote!(let #own = <#ty as #private::Spelled<#given>>::pass(#own);),
        ];
        loads.extend(statements.iter().map(|statement| quote!(#(#cfgs)* #statement)));
        stores.push(quote!(#(#cfgs)* unsafe { #private::Lane::store(&#whole, #at, &#loaded) };));
    }
    let mut arguments = Vec::new();
    for (number, parameter) in
        vertex.parameters.iter().enumerate().filter(|(_, parameter)| !parameter.is_along)
    {
        let (cfgs, ty, own) =
            (&parameter.cfgs, &parameter.ty, local(&format!("__parameter{number}")));
        let value = match &parameter.kind {
            Kind::Point(rank) => {
                before.push(quote!(#(#cfgs)* let #own = #private::Line::places::<#rank>(#line);));
                quote!(<#ty as #private::Spelled<#runtime::Point<#rank>>>::pass(#private::Points::at(#own, #at)))
            }
            Kind::Value => {
                let (declared, field) = (ty, crate::structure::field_type(vertex, parameter));
                quote::quote_spanned!(types::near(ty)=> <() as #private::ByValue<#declared, #field>>::copy(&#own))
            }
            _ if Lane::of(vertex, number).is_some() => own.to_token_stream(),
            _ => reborrowed(vertex, parameter, &own),
        };
        arguments.push(quote!(#(#cfgs)* #value));
    }
    let (ident, turbofish) = (&vertex.function.sig.ident, turbofish(vertex));
    let (result, outcome) = outcome(vertex);
    quote! {
        let #field = 0_usize;
        #(#before)*
        let #len = #private::Line::points(#line);
        let mut #progress = #private::Line::progress(#line);
        while #at < #len {
            #(#loads)*
            let #result = #ident #turbofish (#(#arguments),*);
            #outcome?;
            #(#stores)*
            #at += 1;
        }
        #private::Progress::finish(#progress);
        ::core::result::Result::Ok(())
    }
}
