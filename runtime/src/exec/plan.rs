//! What the compiler hands to the executor. Addresses are byte offsets into the engine's arena.
//!
//! A *phase* is a set of independent *tasks*, with a barrier after it. Its work is in *groups*: a
//! group's calls run in order, and all are cut into the same number of *grains*. A task takes some
//! grains of some groups, and runs every call on one *block* of them before going on to the next.

use std::ops::Range;
use std::sync::Arc;

use crate::compiler::{Barrier, Node};
use crate::program::Selector;
use crate::simd::AHEAD;
use crate::vertex::SharedState;
use crate::view::Layout;

#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub programs: Vec<Vec<Flow>>,
    pub phases: Vec<Phase>,
    /// Where each variable starts.
    pub homes: Vec<usize>,
    /// The arena holds this many bytes for variables, then `local_bytes` for each thread.
    pub shared_bytes: usize,
    pub local_bytes: usize,
    pub threads: usize,
}

#[derive(Clone, Debug)]
pub(crate) enum Flow {
    Phase(usize),
    Repeat(usize, Vec<Flow>),
    While {
        condition: Vec<Flow>,
        predicate: Selector,
        body: Vec<Flow>,
    },
    /// The cases are sorted by value.
    Switch {
        selector: Selector,
        cases: Vec<(i128, Vec<Flow>)>,
        default: Option<Vec<Flow>>,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Phase {
    pub groups: Vec<Group>,
    pub tasks: Vec<Task>,
    /// Where each thread's own run of tasks ends.
    pub ends: Vec<u32>,
    /// How many times each block runs its calls.
    pub repeat: usize,
    /// Roughly the bytes that it touches.
    pub cost: usize,
    /// Why it is not part of the phase before it.
    pub barrier: Barrier,
}

#[derive(Clone, Debug)]
pub(crate) enum Task {
    Whole { groups: Range<usize> },
    Part { group: usize, grains: Range<usize> },
}

#[derive(Clone, Debug)]
pub(crate) struct Group {
    pub calls: Vec<Call>,
    pub grains: usize,
    /// Grains in a block.
    pub block: usize,
    /// Outputs that each block builds in local memory and then streams to their home.
    pub streams: Vec<Stream>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Stream {
    pub variable: usize,
    pub local: usize,
    pub home: usize,
    pub grain_bytes: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub node: Arc<Node>,
    /// Elements or rows of the split fields in each grain.
    pub grain_units: usize,
    /// Whether no call of the vertex may span two tiles, so that a failure can name its tile.
    pub by_tile: bool,
    /// Whether a transposing copy should write past the cache.
    pub stream: bool,
    /// One for each field.
    pub bindings: Vec<Binding>,
}

#[derive(Clone, Debug)]
pub(crate) enum Binding {
    State(SharedState),
    Span(Span),
    /// The side of a copy that is not contiguous.
    Scattered(Layout),
}

/// The units of a field: the elements of a slice, or the rows of a `Rows`.
#[derive(Clone, Debug)]
pub(crate) struct Span {
    /// Whether `start` is in the running thread's own memory, where only the current block is.
    pub local: bool,
    pub split: bool,
    pub start: usize,
    pub count: usize,
    /// Elements in each unit.
    pub width: usize,
    /// Bytes from one unit to the next, unless there is a `spacing`.
    pub stride: isize,
    pub spacing: Option<Box<Spacing>>,
}

#[derive(Clone, Debug)]
pub(crate) enum Spacing {
    /// A count and a stride in bytes for each loop around the rows, outermost first.
    Nested(Vec<(usize, isize)>),
    /// Each row's offset in bytes, and its length.
    Table(Vec<(usize, usize)>),
}

impl Plan {
    /// Where a thread's own memory starts, after padding for prefetches to run into. One past the
    /// last thread, this is the size of the arena.
    pub fn local_start(&self, thread: usize) -> usize {
        let earlier = self.local_bytes.saturating_add(AHEAD).saturating_mul(thread);
        self.shared_bytes.saturating_add(AHEAD).saturating_add(earlier)
    }
}

impl Task {
    pub fn groups(&self) -> Range<usize> {
        match *self {
            Self::Whole { ref groups } => groups.clone(),
            Self::Part { group, .. } => group..group + 1,
        }
    }
}

impl Phase {
    /// All the calls, with those of the longest group first, since they show the order of steps.
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        let mut groups: Vec<&Group> = self.groups.iter().collect();
        groups.sort_by_key(|group| std::cmp::Reverse(group.calls.len()));
        groups.into_iter().flat_map(|group| &group.calls)
    }

    /// The groups of a task, each with the grains that the task runs.
    pub fn parts(&self, task: &Task) -> impl Iterator<Item = (&Group, Range<usize>)> {
        self.groups[task.groups()].iter().map(move |group| match task {
            Task::Whole { .. } => (group, 0..group.grains),
            Task::Part { grains, .. } => (group, grains.clone()),
        })
    }
}

impl Call {
    pub fn units(&self, grains: &Range<usize>) -> Range<usize> {
        grains.start * self.grain_units..grains.end * self.grain_units
    }
}
