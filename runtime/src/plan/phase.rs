//! Phases, their groups and their tasks. `C` is what a group calls: in a plan, a [`Call`].

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::Arc;

use super::{Blocking, Call, Prefetch, Strip, Unblocked};
use crate::base::arithmetic::share;
use crate::base::{VariableId, sort_by_key};
use crate::machine::Hints;

#[derive(Clone, Debug)]
pub(crate) struct Phase<C = Call> {
    pub groups: Vec<Group<C>>,
    /// They cover the groups in order, so that consecutive ones can be run as one.
    pub tasks: Vec<Task>,
    /// Where each thread's own run of tasks ends. Their number is the phase's *width*.
    pub ends: Vec<u32>,
    /// How many times each block runs its calls.
    pub repeat: usize,
    pub barrier: Barrier,
    pub blocking: Option<Blocking>,
    /// If it begins a loop that makes a trip through memory on every turn, why.
    pub unblocked: Option<Unblocked>,
    /// Whether it is a few scalar steps, which the leader runs at the barrier beside a real phase.
    pub is_interlude: bool,
    /// Those of its program.
    pub hints: Hints,
}

/// Why a phase is not part of the one before it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Barrier {
    /// It begins a program, or a loop or a branch lies between them.
    Control,
    /// With the op that added it, if one did.
    Sync(Option<Arc<str>>),
    Unoptimised,
    TooLong,
    /// They divide this variable differently.
    Conflict(Arc<str>),
    /// They can be cut alike only into too few parts.
    TooCoarse,
    /// Their views would take too long to compare.
    TooIrregular,
    /// The second only totals a few results, which costs nothing at a barrier.
    Total,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Task {
    Whole { groups: Range<usize> },
    Part { group: usize, grains: Range<usize> },
}

#[derive(Clone, Debug)]
pub(crate) struct Group<C = Call> {
    pub calls: Vec<C>,
    pub grains: usize,
    /// It may be cut only at multiples of this many grains, so that no fixed piece is.
    pub multiple: usize,
    /// Roughly the bytes that its calls touch.
    pub cost: usize,
    pub order: Order,
}

/// How a task goes through its grains of a group.
#[derive(Clone, Debug)]
pub(crate) enum Order {
    Blocks(Blocks),
    /// In a wavefront: one for each grain.
    Strips(Vec<Strip>),
}

/// Every call runs on one block before any runs on the next.
#[derive(Clone, Debug)]
pub(crate) struct Blocks {
    /// In each.
    pub grains: usize,
    /// In order of variable.
    pub buffers: Vec<Buffer>,
    pub prefetches: Vec<Prefetch>,
}

/// Room in the running thread's own memory for one block of a contiguous part of a variable.
#[derive(Clone, Debug)]
pub(crate) struct Buffer {
    pub variable: VariableId,
    /// Where it is in local memory.
    pub local: usize,
    pub grain_bytes: usize,
    /// Whether the units' elements alternate, as the lanes of a recurrence read them.
    pub is_interleaved: bool,
    /// The group's calls from the first that uses it to the last.
    pub calls: Range<usize>,
}

impl Task {
    pub fn groups(&self) -> Range<usize> {
        match *self {
            Self::Whole { ref groups } => groups.clone(),
            Self::Part { group, .. } => group..group + 1,
        }
    }

    /// Its grains of a group that has `all`.
    pub fn grains(&self, all: usize) -> Range<usize> {
        match self {
            Self::Whole { .. } => 0..all,
            Self::Part { grains, .. } => grains.clone(),
        }
    }
}

impl<C> Phase<C> {
    /// Not yet cut into tasks.
    pub fn new(groups: Vec<Group<C>>, barrier: Barrier) -> Self {
        Self {
            groups,
            tasks: Vec::new(),
            ends: Vec::new(),
            repeat: 1,
            barrier,
            blocking: None,
            unblocked: None,
            is_interlude: false,
            hints: Hints::default(),
        }
    }

    /// Of running each group once.
    pub fn cost_of_a_turn(&self) -> usize {
        self.groups.iter().map(|group| group.cost).fold(0, usize::saturating_add)
    }

    pub fn cost(&self) -> usize {
        self.cost_of_a_turn().saturating_mul(self.repeat)
    }

    /// All the calls, with those of the longest group first, since they show the order of steps.
    pub fn calls(&self) -> impl Iterator<Item = &C> {
        let mut groups: Vec<&Group<C>> = self.groups.iter().collect();
        sort_by_key(&mut groups, |group| !group.calls.len());
        groups.into_iter().flat_map(|group| &group.calls)
    }

    /// The groups of some consecutive tasks, each with the grains that they run.
    #[inline]
    pub fn parts(&self, tasks: Range<usize>) -> impl Iterator<Item = (&Group<C>, Range<usize>)> {
        let (first, last) = (&self.tasks[tasks.start], &self.tasks[tasks.end - 1]);
        let groups = &self.groups[first.groups().start..last.groups().end];
        groups.iter().enumerate().map(move |(at, group)| {
            let start = if at == 0 { first.grains(group.grains).start } else { 0 };
            let end =
                if at + 1 == groups.len() { last.grains(group.grains).end } else { group.grains };
            (group, start..end)
        })
    }

    /// What it costs from start to end if each thread takes the next task when it is free.
    pub fn critical_path(&self) -> usize {
        let mut threads: BinaryHeap<_> = self.ends.iter().map(|_| Reverse(0_usize)).collect();
        for task in 0..self.tasks.len() {
            let Some(mut first_free) = threads.peek_mut() else { break };
            for (group, grains) in self.parts(task..task + 1) {
                let cost = share(group.cost, grains.len(), group.grains);
                first_free.0 = first_free.0.saturating_add(cost);
            }
        }
        threads.into_iter().map(|end| end.0).max().unwrap_or(0).saturating_mul(self.repeat)
    }
}

impl<C> Group<C> {
    /// Calls with all their grains in one block.
    pub fn new(calls: Vec<C>, grains: usize, cost: usize) -> Self {
        let blocks = Blocks { grains, buffers: Vec::new(), prefetches: Vec::new() };
        Self { calls, grains, multiple: 1, cost, order: Order::Blocks(blocks) }
    }

    pub fn buffers(&self) -> &[Buffer] {
        match &self.order {
            Order::Blocks(blocks) => &blocks.buffers,
            Order::Strips(_) => &[],
        }
    }

    pub fn strips(&self) -> &[Strip] {
        match &self.order {
            Order::Blocks(_) => &[],
            Order::Strips(strips) => strips,
        }
    }
}

impl Group {
    pub fn has_streaming_stores(&self) -> bool {
        self.calls.iter().any(|call| call.streams)
    }
}
