//! Check: refuses programs that break the rules, the same under all options.

mod races;
mod unwritten;

use std::collections::HashSet;
use std::fmt;
use std::ops::Range;
use std::panic::Location;

pub(crate) use races::check_destination;

use crate::base::limits::MAX_NESTING;
use crate::base::{Error, Result};
use crate::graph::{
    Flow, Graph, Placement, Program, Selector, SetRecord, Step, Variable, Variables, VertexRecord,
};
use crate::region::{Access, StridedSet, conflicts};
use crate::vertex::{Direction, FieldKind, Slot};
use crate::view::Layout;

pub(crate) fn check(graph: &Graph, programs: &[Program]) -> Result<()> {
    let mut checked = HashSet::new();
    for program in programs {
        if program.nesting > MAX_NESTING {
            let nesting = program.nesting;
            return Err(Error::resource(format!(
                "a program nests {nesting} loops and branches; the limit is {MAX_NESTING}"
            )));
        }
        for flow in Flow::all(&program.flows) {
            if let Flow::Step(Step::Execute(set)) = flow
                && !checked.insert(*set)
            {
                continue;
            }
            check_flow(graph, flow)?;
        }
        unwritten::check(graph, &program.flows)?;
    }
    Ok(())
}

/// Checks the flow itself, and not those inside it.
fn check_flow(graph: &Graph, flow: &Flow<Step>) -> Result<()> {
    match flow {
        Flow::Step(Step::Execute(set)) => {
            let set = graph.set(*set)?;
            for vertex in &set.vertices {
                vertex.check_complete(&set.name)?;
            }
            races::check_set(&graph.variables, set)
        }
        Flow::Step(Step::Copy(copy)) => {
            graph.id.owns(copy.to.graph, &format!("the copy added at {}", copy.location))?;
            races::check_copy(&graph.variables, copy)
        }
        Flow::Step(Step::Swap(both)) => {
            graph.id.owns(both[0].to.graph, &format!("the swap added at {}", both[0].location))?;
            races::check_swap(&graph.variables, &both[0])
        }
        Flow::Step(Step::Count(Selector { operand, location, .. })) => {
            graph.id.owns(operand.graph, "a loop's counter")?;
            check_destination(&graph.variables, &operand.layout, "a loop's counter", location)
        }
        _ => flow.selector().map_or(Ok(()), |selector| {
            graph.id.owns(selector.operand.graph, "a predicate or selector")
        }),
    }
}

/// Whether two layouts may share an element. The second must repeat none.
pub(crate) fn overlap(variables: &Variables, read: &Layout, written: &Layout) -> bool {
    let mut touched = Vec::new();
    for (layout, writes) in [(read, false), (written, true)] {
        for set in variables.elements(layout) {
            touched.push((set, writes));
        }
    }
    let accesses = touched.iter().map(|(set, writes)| Access { set, writes: *writes, tag: () });
    conflicts(accesses, |(), (), _| Err(Error::invalid(""))).is_err()
}

/// "3..4 of `image`", or "13..14 of `image` (from [1, 3])" if it has several dimensions.
fn elements(variables: &Variables, addresses: &Range<usize>) -> String {
    let Variable { first_element, name, shape, .. } = variables.holding(addresses.start);
    let range = addresses.start - first_element..addresses.end - first_element;
    let Some(shape) = shape else { return format!("{range:?} of `{name}`") };
    let (mut coordinates, mut rest) = (shape.to_vec(), range.start);
    for size in coordinates.iter_mut().rev() {
        (*size, rest) = (rest % *size, rest / *size);
    }
    format!("{range:?} of `{name}` (from {coordinates:?})")
}

/// One regular part of what something reads or writes.
struct Touch<'a> {
    set: StridedSet,
    direction: Direction,
    by: Toucher<'a>,
}

#[derive(Clone, Copy)]
enum Toucher<'a> {
    Field(&'a VertexRecord, Slot),
    Step(&'static str, &'static Location<'static>),
}

impl<'a> Touch<'a> {
    fn add_layout(
        touches: &mut Vec<Self>,
        variables: &Variables,
        layout: &Layout,
        direction: Direction,
        by: Toucher<'a>,
    ) {
        for set in variables.elements(layout) {
            touches.push(Touch { set, direction, by });
        }
    }

    fn of_set(variables: &Variables, set: &'a SetRecord) -> Vec<Self> {
        let mut touches = Vec::new();
        for vertex in &set.vertices {
            for (field, operand) in vertex.operands() {
                let FieldKind::Data(direction, ..) = field.kind else {
                    unreachable!("state has no operand")
                };
                let by = Toucher::Field(vertex, field);
                Self::add_layout(&mut touches, variables, &operand.layout, direction, by);
            }
        }
        touches
    }

    /// "by field `out` of vertex `Blur` on tile 0 (0..4), added at src/main.rs:7:11".
    fn describe(&self, variables: &Variables) -> String {
        let bounds = self.set.bounds();
        let first = variables.holding(bounds.start).first_element;
        let partly = if self.set.loops.is_empty() { "" } else { "parts of " };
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
