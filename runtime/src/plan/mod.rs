//! The plan: what the compiler makes and, once it is verified, the executor runs.
//!
//! A *phase* is a set of independent *tasks*, with a barrier after it. Its work is in *groups*: a
//! group's calls run in order, and all are cut into the same number of *grains*. A task takes some
//! grains of some groups, and runs every call on one *block* of them before going on to the next.
//! In a wavefront, each grain is a [`Strip`] instead.
#![forbid(unsafe_code)]

mod call;
mod explain;
mod listing;
mod phase;
mod strip;
mod verify;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use call::{Call, Kernel, Label, Origin, TensorField};
pub(crate) use explain::explain;
use index_vec::IndexVec;
pub(crate) use listing::{listing, sequence};
pub(crate) use phase::{Barrier, Blocks, Buffer, Group, Order, Phase, Task};
pub(crate) use strip::{Blocking, Leg, Prefetch, Refusal, Strip, Unblocked};
pub(crate) use verify::{Loan, VerifiedPlan, verify};

use crate::base::{LabelId, PhaseId, VariableId, sort_by_key};
use crate::cluster::{Ranks, digest};
use crate::graph::{Constant, Exchange, Flow};

#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub programs: Vec<Vec<Flow<PhaseId>>>,
    pub phases: IndexVec<PhaseId, Phase>,
    pub labels: IndexVec<LabelId, Arc<Label>>,
    pub homes: IndexVec<VariableId, Home>,
    /// The arena holds this many bytes for variables, and `local_bytes` for each thread.
    pub shared_bytes: usize,
    pub local_bytes: usize,
    pub threads: usize,
    /// On a cluster, the rank whose plan it is.
    pub ranks: Option<Ranks>,
}

impl Plan {
    /// For each phase, the number by which users know it. An interlude shares its neighbour's.
    pub fn phase_numbers(&self) -> IndexVec<PhaseId, usize> {
        let (count, mut real) = (self.phase_count(), 0);
        let number = |phase: &Phase| {
            // One that begins a sequence goes with the phase after it.
            let leads =
                phase.is_interlude && matches!(phase.barrier, Barrier::Control | Barrier::Sync(_));
            real += usize::from(!phase.is_interlude);
            if leads { real.min(count - 1) } else { real.max(1) - 1 }
        };
        self.phases.iter().map(number).collect()
    }

    /// Each exchange once, in order of number.
    pub fn exchanges(&self) -> impl Iterator<Item = &Exchange> {
        let mut exchanges = Vec::new();
        for flows in &self.programs {
            for flow in Flow::all(flows) {
                if let Flow::Exchange(exchange) = flow {
                    exchanges.push(&**exchange);
                }
            }
        }
        sort_by_key(&mut exchanges, |exchange| exchange.number);
        exchanges.dedup_by_key(|exchange| exchange.number);
        exchanges.into_iter()
    }

    pub fn phase_count(&self) -> usize {
        self.phases.iter().filter(|phase| !phase.is_interlude).count()
    }

    /// A digest of how its work is cut, which tells apart the plans of one program.
    pub fn outline(&self) -> u64 {
        let mut figures = vec![self.shared_bytes, self.local_bytes];
        for phase in &self.phases {
            figures.extend([phase.tasks.len(), phase.ends.len()]);
            for group in &phase.groups {
                figures.push(group.calls.iter().filter(|call| !call.streams).count());
                figures.push(group.calls.len());
                if let Order::Blocks(blocks) = &group.order {
                    figures.extend([blocks.grains, blocks.prefetches.len()]);
                }
                for strip in group.strips() {
                    figures.extend([strip.ticks, strip.legs.len(), strip.prefetches.len()]);
                }
            }
        }
        digest(figures)
    }

    /// The total cost over the critical path, with each phase counted once. It bounds the speed-up.
    pub fn parallelism(&self) -> f64 {
        let sum = |cost: fn(&Phase) -> usize| {
            self.phases.iter().map(|phase| cost(phase) as f64).sum::<f64>()
        };
        sum(Phase::cost) / sum(Phase::critical_path)
    }
}

/// Where a variable is. One that never exists whole has no bytes.
#[derive(Clone, Debug)]
pub(crate) struct Home {
    pub name: Arc<str>,
    pub memory: Memory,
    pub bytes: usize,
}

#[derive(Clone, Debug)]
pub(crate) enum Memory {
    /// From this byte of the arena.
    Arena(usize),
    Constant(Arc<Constant>),
    /// It is always the caller's slice. It would begin at this byte, were it laid out with the variables that have no home.
    Lent(usize),
    /// Only strips' windows hold parts of it. It would take these bytes, were it laid out with the
    /// variables that have no home.
    Windows(Range<usize>),
}
