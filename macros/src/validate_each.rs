//! The rules for a vertex at a point.

use quote::ToTokens;
use syn::{Expr, Ident};

use crate::errors::Errors;
use crate::model::{Direction, Form, Kind, Parameter, Vertex};
use crate::reach::{Mention, mentions};
use crate::{names, types};

pub fn vertex(vertex: &Vertex, errors: &mut Errors) {
    for parameter in &vertex.parameters {
        match (&parameter.reach, &parameter.kind) {
            (None, _)
            | (
                _,
                Kind::Invalid | Kind::Tensor { form: Form::Near, direction: Direction::Input, .. },
            ) => {}
            (Some(reach), _) => errors.add(
                reach,
                "only an `Input<Near<T, N>>` has a reach; make the field one, or remove this",
            ),
        }
    }
    steps(vertex, errors);
    carry(vertex, errors);
    let Some(each) = &vertex.each else { return };
    if let Some(split) = &vertex.split {
        errors.add(
            &split.key,
            "a vertex with `each` is cut between any two points already; remove `split(..)`",
        );
    }
    if let Some(halo) = &vertex.halo {
        errors.add(&halo.key, "a vertex with `each` sees its neighbours through `Input<Near<T, N>>`; remove `halo(..)`");
    }
    // What is wrong with the parameters then only follows from mixing the two kinds.
    if vertex.split.is_some() || vertex.halo.is_some() {
        return;
    }
    let mut points = 0;
    for parameter in &vertex.parameters {
        points +=
            usize::from(matches!(parameter.kind, Kind::Point(_)) && parameter.cfgs.is_empty());
        let problem = match parameter.kind {
            Kind::Piece => {
                "a vertex with `each` has no pieces; take a `Point<N>` to learn where it is"
            }
            Kind::Scratch => {
                "a vertex with `each` has no `Scratch`; use a local array, or write a `split` vertex"
            }
            Kind::Point(_) if points > 1 => {
                "a vertex has one `Point`; keep the one with more dimensions"
            }
            Kind::Tensor {
                direction: Direction::Output | Direction::InOut,
                form: Form::Slice | Form::Rows,
                ..
            } if !vertex.is_reduced(parameter) => {
                "every point would write all of this; write one element, as in `Output<f32>`, or list the field in `reduce(..)`"
            }
            _ => continue,
        };
        errors.add(&parameter.ty, problem);
    }
    for (ident, field) in vertex.fields() {
        reach(vertex, ident, field, errors);
    }
    let is_grid = |field: &Parameter| {
        matches!(field.kind, Kind::Invalid | Kind::Tensor { form: Form::Point | Form::Near, .. })
            && !field.ident.as_ref().is_some_and(|ident| vertex.is_carried(ident))
    };
    if errors.is_empty() && !vertex.parameters.iter().any(is_grid) {
        errors.add(each, "`each` runs at the points of the vertex's grids, and it has none; add a field such as `Input<f32>` or `Output<f32>`");
    }
}

fn steps(vertex: &Vertex, errors: &mut Errors) {
    for parameter in &vertex.parameters {
        let rank =
            parameter.rank().and_then(|rank| types::literal(&syn::parse2(rank.clone()).ok()?));
        match (&parameter.step, &parameter.kind) {
            (None, Kind::Tensor { form: Form::Near, direction, element, .. })
                if parameter.is_written() =>
            {
                let message = format!(
                    "a point writes only its own element; write `{direction:?}<{}>`, or give it a block with `#[field(step = {})]`",
                    types::spelling(element),
                    example(rank.unwrap_or(2), "2")
                );
                errors.add(&parameter.ty, message);
            }
            (Some(Expr::Array(step)), Kind::Tensor { form: Form::Near, .. })
                if rank.is_some_and(|rank| rank != step.elems.len()) =>
            {
                let rank = rank.unwrap_or(0);
                errors.add(step, format!("this `Near` has {rank} dimensions, so its step has {rank} entries, as in `{}`", example(rank, "2")));
            }
            (None, _) | (_, Kind::Invalid | Kind::Tensor { form: Form::Near, .. }) => {}
            (Some(_), Kind::Tensor { form: Form::Point, direction, element, .. }) => {
                if parameter.is_written() {
                    let element = types::spelling(element);
                    errors.add(&parameter.ty, format!("with a step, a point writes a whole block; write `{direction:?}<Near<{element}, N>>`"));
                }
            }
            (Some(step), _) => {
                errors.add(step, "only a grid of a vertex with `each` has a step; remove this")
            }
        }
    }
}

fn carry(vertex: &Vertex, errors: &mut Errors) {
    let Some(carry) = &vertex.carry else { return };
    if vertex.each.is_none() || carry.entries.is_empty() {
        return errors.add(&carry.key, "`carry` lists what a vertex at a point passes from one point to the next, as in `each, carry(state)`");
    }
    if let Some(reduce) = &vertex.reduce {
        return errors.add(&reduce.key, "a recurrence cannot `reduce`; keep each line's total in a carried field, and reduce that");
    }
    for (ident, _) in
        vertex.fields().filter(|(ident, field)| !field.is_along && names::plain(ident) == "along")
    {
        errors.add(ident, "`carry` gives the struct a field `along`; rename this parameter");
    }
    for (at, entry) in carry.entries.iter().enumerate() {
        let problem = match vertex.parameter(entry) {
            None => format!("there is no parameter `{entry}`; name an `InOut` field"),
            _ if carry.entries[..at].contains(entry) => {
                format!("`{entry}` is listed twice; keep one")
            }
            Some(Parameter { cfgs, .. }) if !cfgs.is_empty() => {
                format!("a carried field cannot be conditional; remove the `cfg` of `{entry}`")
            }
            Some(Parameter {
                kind:
                    Kind::Invalid | Kind::Tensor { direction: Direction::InOut, form: Form::Point, .. },
                ..
            }) => continue,
            Some(_) => format!(
                "`{entry}` cannot be carried; a carried field is one element for each line, as in `InOut<f32>`"
            ),
        };
        errors.add(entry, problem);
    }
}

fn reach(vertex: &Vertex, ident: &Ident, field: &Parameter, errors: &mut Errors) {
    let Some(rank) = field.rank().filter(|_| !field.is_written()) else { return };
    let rank = syn::parse2(rank.clone()).ok().as_ref().and_then(types::literal);
    if let (Some(Expr::Array(ranges)), Some(rank)) = (&field.reach, rank)
        && ranges.elems.len() != rank
    {
        let message = format!(
            "`{ident}` has {rank} dimensions, so its reach is {rank} ranges, as in `{}`",
            example(rank, "-1..=1")
        );
        return errors.add(ranges, message);
    }
    if field.reach.is_some() {
        return;
    }
    let mentions = mentions(vertex.function.block.to_token_stream(), ident);
    if let Some(Mention::Other(mention)) =
        mentions.iter().find(|mention| matches!(mention, Mention::Other(_)))
    {
        let message = format!(
            "`{ident}` is used here other than with literal offsets, so its reach is unknown; declare it on the parameter, as in `#[field(reach = {})]`",
            example(rank.unwrap_or(2), "-1..=1")
        );
        errors.add(mention, message);
    }
}

/// The brackets of a literal offset that has too many or too few entries, with their message.
pub fn offset_of_wrong_rank(vertex: &Vertex) -> Option<syn::Error> {
    for (ident, field) in vertex.fields().filter(|(_, field)| field.reach.is_none()) {
        let Some(rank) =
            field.rank().and_then(|rank| types::literal(&syn::parse2(rank.clone()).ok()?))
        else {
            continue;
        };
        for mention in mentions(vertex.function.block.to_token_stream(), ident) {
            match mention {
                Mention::Literal(brackets, offset) if offset.len() != rank => {
                    let message = format!(
                        "`{ident}` is a `Near` of rank {rank}, so write an offset as in `{ident}[{}]`, or change its rank",
                        example(rank, "0")
                    );
                    return Some(syn::Error::new(brackets.span(), message));
                }
                Mention::Literal(..) => {}
                // It may be shadowed from here on.
                Mention::Other(_) => break,
            }
        }
    }
    None
}

fn example(rank: usize, entry: &str) -> String {
    format!("[{}]", vec![entry; rank.min(4)].join(", "))
}
