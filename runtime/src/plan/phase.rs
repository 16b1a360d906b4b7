//! Phases, their groups and their tasks. `C` is what a group calls: in a plan, a [`Call`].

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::Arc;

use super::{Blocking, Call, Prefetch, Refusal, Strip};
use crate::base::VariableId;
use crate::base::arithmetic::share;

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
    pub unblocked: Option<Refusal>,
    /// Whether it is a few scalar steps, which the leader runs at the barrier beside a real phase.
    pub is_interlude: bool,
}

/// Why a phase is not part of the one before it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Barrier {
    /// It begins a program, or a loop or a branch lies between them.
    Control,
    Sync,
    Unoptimised,
    TooLong,
    /// They divide this variable differently.
    Conflict(Arc<str>),
    /// They can be cut alike only into too few parts.
    TooCoarse,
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
    /// Grains in a block.
    pub block: usize,
    /// Roughly the bytes that its calls touch.
    pub cost: usize,
    pub buffers: Vec<Buffer>,
    pub prefetches: Vec<Prefetch>,
    /// None, or one for each grain.
    pub strips: Vec<Strip>,
}

/// Room in the running thread's own memory for one block of a contiguous part of a variable.
#[derive(Clone, Debug)]
pub(crate) struct Buffer {
    pub variable: VariableId,
    /// In bytes, where the part starts in the variable, and where the buffer does in local memory.
    pub start: usize,
    pub local: usize,
    pub grain_bytes: usize,
    /// The group's calls from the first that uses it to the last.
    pub calls: Range<usize>,
    /// Whether each block is then streamed to the variable. If not, the variable is shrunk.
    pub is_streamed: bool,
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
        groups.sort_by_key(|group| Reverse(group.calls.len()));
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
            let part = |(group, grains): (&Group<C>, Range<usize>)| {
                share(group.cost, grains.len(), group.grains)
            };
            let cost = self.parts(task..task + 1).map(part).fold(0, usize::saturating_add);
            threads
                .peek_mut()
                .into_iter()
                .for_each(|mut free| free.0 = free.0.saturating_add(cost));
        }
        threads.into_iter().map(|end| end.0).max().unwrap_or(0).saturating_mul(self.repeat)
    }
}

impl<C> Group<C> {
    /// Calls with all their grains in one block.
    pub fn new(calls: Vec<C>, grains: usize, cost: usize) -> Self {
        Self {
            calls,
            grains,
            multiple: 1,
            block: grains,
            cost,
            buffers: Vec::new(),
            prefetches: Vec::new(),
            strips: Vec::new(),
        }
    }

    pub fn streams(&self) -> impl Iterator<Item = &Buffer> {
        self.buffers.iter().filter(|buffer| buffer.is_streamed)
    }
}

impl Buffer {
    /// The bytes of the variable that some grains stand for.
    pub fn bytes(&self, grains: &Range<usize>) -> Range<usize> {
        let at = |grain| self.grain_bytes.saturating_mul(grain).saturating_add(self.start);
        at(grains.start)..at(grains.end)
    }
}

impl Group {
    pub fn has_streaming_stores(&self) -> bool {
        self.streams().next().is_some() || self.calls.iter().any(|call| call.streams)
    }
}
