//! The programs as one row of steps, and when each temporary is live.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use crate::analysis::{LiveRanges, Point};
use crate::base::{VariableId, VariableSet};
use crate::graph::{Graph, Program, SetRecord, Step, Transfer};
use crate::view::Layout;

/// A step that touches tensors.
#[derive(Clone, Copy)]
pub(super) enum Work<'a> {
    Set(&'a SetRecord),
    Copy(&'a Transfer),
    Swap(&'a [Transfer; 2]),
    /// The host uses a view, as it does to steer a loop or a branch.
    Read(&'a Layout),
}

/// What tells one work from another.
#[derive(PartialEq, Eq, Hash)]
enum Key<'a> {
    Set(*const SetRecord),
    Copy(&'a Layout, &'a Layout),
    Swap(&'a Layout, &'a Layout),
    Read(&'a Layout),
}

impl<'a> Work<'a> {
    pub fn is_compute_set(&self) -> bool {
        matches!(self, Self::Set(_))
    }

    pub fn name(&self, graph: &Graph) -> Arc<str> {
        match self {
            Self::Set(set) => set.name.clone(),
            Self::Copy(copy) => copy.name(&graph.variables).into(),
            Self::Swap([copy, _]) => copy.swap_name(&graph.variables).into(),
            Self::Read(layout) => format!("reading {}", graph.variables.name_of(layout)).into(),
        }
    }

    pub fn describe(&self, graph: &Graph) -> String {
        match self {
            Self::Set(set) => format!("compute set `{}`", set.name),
            Self::Copy(copy) => format!("the copy added at {}", copy.location),
            Self::Swap([copy, _]) => format!("the swap added at {}", copy.location),
            Self::Read(_) => self.name(graph).to_string(),
        }
    }

    fn key(&self) -> Key<'a> {
        match *self {
            Self::Set(set) => Key::Set(set),
            Self::Copy(copy) => Key::Copy(&copy.from.layout, &copy.to.layout),
            Self::Swap([copy, _]) => Key::Swap(&copy.from.layout, &copy.to.layout),
            Self::Read(layout) => Key::Read(layout),
        }
    }

    fn temporaries(&self, graph: &Graph) -> VariableSet {
        let mut found = VariableSet::new();
        let mut add = |layout: &Layout| {
            found.extend(
                layout.variables().filter(|&variable| graph.variables[variable].is_temporary()),
            );
        };
        match self {
            Self::Set(set) => {
                let operands = set.vertices.iter().flat_map(|vertex| vertex.operands());
                operands.for_each(|(_, operand)| add(&operand.layout));
            }
            Self::Copy(copy) => [&copy.from.layout, &copy.to.layout].into_iter().for_each(add),
            Self::Swap(both) => both.iter().for_each(|copy| add(&copy.to.layout)),
            Self::Read(layout) => add(layout),
        }
        found
    }
}

/// A *point* is one place in a program: a loop's body counts once, and a branch's arms in turn.
#[derive(Default)]
pub(super) struct Points<'a> {
    /// Each distinct work, once.
    pub works: Vec<Work<'a>>,
    /// Which of them each point does.
    pub order: Vec<usize>,
    /// A temporary and the points at which it is live, for each program that uses it.
    pub live_ranges: Vec<(VariableId, Range<usize>)>,
}

impl<'a> Points<'a> {
    pub fn of(graph: &'a Graph, programs: &'a [Program]) -> Self {
        let (mut points, mut live) = (Self::default(), LiveRanges::default());
        let mut known = HashMap::new();
        for program in programs {
            live.walk(&program.flows, &mut |point| {
                let work = match point {
                    Point::Step(Step::Execute(set)) => Work::Set(&graph.sets[set.index]),
                    Point::Step(Step::Copy(copy)) => Work::Copy(copy),
                    Point::Step(Step::Swap(both)) => Work::Swap(both),
                    Point::Exchange(_) => unreachable!("only the compiler makes exchanges"),
                    Point::Selector(selector) | Point::Step(Step::Count(selector)) => {
                        Work::Read(&selector.operand.layout)
                    }
                };
                let (index, temporaries) = known.entry(work.key()).or_insert_with(|| {
                    points.works.push(work);
                    (points.works.len() - 1, work.temporaries(graph))
                });
                points.order.push(*index);
                temporaries.clone()
            });
            points.live_ranges.extend(live.drain());
        }
        points
    }
}
