//! Check: refuses programs that break the rules, the same under all options.

mod races;
mod unwritten;

use std::collections::HashSet;
use std::fmt;
use std::ops::Range;
use std::panic::Location;

pub(crate) use races::check_destination;

use crate::graph::{Placement, Variable, VertexRecord};
use crate::limits::MAX_NESTING;
use crate::program::Step;
use crate::region::{Access, Lattice, conflicts};
use crate::vertex::{Direction, FieldKind};
use crate::view::Layout;
use crate::{Error, Graph, Program, Result};

pub(super) fn check(graph: &Graph, programs: &[Program]) -> Result<()> {
    let mut checked = HashSet::new();
    for program in programs {
        if program.nesting > MAX_NESTING {
            let nesting = program.nesting;
            return Err(Error::resource(format!(
                "a program nests {nesting} loops and branches; the limit is {MAX_NESTING}"
            )));
        }
        Step::walk(&program.steps, &mut |step| match step {
            Step::Execute(set) if checked.insert(*set) => {
                let set = graph.set(*set)?;
                set.vertices.iter().try_for_each(|vertex| vertex.check_complete(&set.name))?;
                races::check_set(&graph.variables, set)
            }
            Step::Copy(copy) => {
                graph.id.owns(copy.to.graph, &format!("the copy added at {}", copy.location))?;
                races::check_copy(&graph.variables, copy)
            }
            Step::While { predicate: selector, .. } | Step::Switch { selector, .. } => {
                graph.id.owns(selector.operand.graph, "a predicate or selector")
            }
            Step::Execute(_) | Step::Sync | Step::Repeat(..) => Ok(()),
        })?;
        unwritten::check(graph, &program.steps)?;
    }
    Ok(())
}

/// A layout's elements, as addresses among all of the graph's.
pub(super) fn lattices(variables: &[Variable], layout: &Layout) -> impl Iterator<Item = Lattice> {
    layout
        .patches()
        .map(|patch| Lattice::of(patch.slab(), variables[patch.variable].first_address, 1))
}

pub(super) fn variable_at(variables: &[Variable], address: usize) -> &Variable {
    &variables[variables.partition_point(|variable| variable.end_address() <= address)]
}

/// Whether two layouts may share an element. The second must repeat none.
pub(super) fn overlap(graph: &Graph, read: &Layout, written: &Layout) -> bool {
    let side =
        |layout, writes| lattices(&graph.variables, layout).map(move |lattice| (lattice, writes));
    let touched: Vec<_> = side(read, false).chain(side(written, true)).collect();
    let accesses =
        touched.iter().map(|(lattice, writes)| Access { lattice, writes: *writes, tag: () });
    conflicts(accesses, |(), (), _| Err(Error::invalid(""))).is_err()
}

/// "3..4 of `image`".
fn elements(variables: &[Variable], addresses: &Range<usize>) -> String {
    let Variable { first_address, name, .. } = variable_at(variables, addresses.start);
    format!("{:?} of `{name}`", addresses.start - first_address..addresses.end - first_address)
}

/// One regular part of what something reads or writes.
struct Touch<'a> {
    lattice: Lattice,
    direction: Direction,
    by: Toucher<'a>,
}

#[derive(Clone, Copy)]
enum Toucher<'a> {
    Field(&'a VertexRecord, &'static str),
    Step(&'static str, &'static Location<'static>),
}

impl Touch<'_> {
    fn all<'a>(
        variables: &[Variable],
        layout: &Layout,
        direction: Direction,
        by: Toucher<'a>,
    ) -> impl Iterator<Item = Touch<'a>> {
        lattices(variables, layout).map(move |lattice| Touch { lattice, direction, by })
    }

    fn of_vertex<'a>(
        variables: &[Variable],
        vertex: &'a VertexRecord,
    ) -> impl Iterator<Item = Touch<'a>> {
        vertex.operands().flat_map(move |(field, operand)| {
            let FieldKind::Data(direction, ..) = field.kind else {
                unreachable!("state has no operand")
            };
            Touch::all(variables, &operand.layout, direction, Toucher::Field(vertex, field.name))
        })
    }

    /// "by field `out` of vertex `Blur` on tile 0 (0..4), added at src/main.rs:7:11".
    fn describe(&self, variables: &[Variable]) -> String {
        let bounds = self.lattice.bounds();
        let first = variable_at(variables, bounds.start).first_address;
        let partly = if self.lattice.axes.is_empty() { "" } else { "parts of " };
        let location = match self.by {
            Toucher::Field(vertex, _) => vertex.location,
            Toucher::Step(_, location) => location,
        };
        format!(
            "by {} ({partly}{:?}), added at {location}",
            self.by,
            bounds.start - first..bounds.end - first
        )
    }
}

impl fmt::Display for Toucher<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Step(what, _) => f.write_str(what),
            Self::Field(vertex, field) => {
                write!(f, "field `{field}` of vertex `{}` ", vertex.signature.display_name())?;
                match &vertex.placement {
                    Placement::Tile(tile) => write!(f, "on tile {tile}"),
                    Placement::Spread(tiles) => write!(f, "spread over tiles {tiles:?}"),
                }
            }
        }
    }
}
