//! From a graph and its checked programs to a plan. Each pass has a file, and calls no other.
//!
//! Nothing here is trusted: a mistake gives wrong numbers or a plan that the verifier refuses.
#![forbid(unsafe_code)]

mod allocate;
mod blocks;
mod buffers;
mod coarsen;
mod cuts;
mod dependence;
mod digest;
mod draft;
mod emit;
mod formulas;
mod fuse;
mod interludes;
mod join;
mod lower;
mod node;
mod partition;
mod prefetch;
mod reduce;
mod shrink;
mod sink;
mod stage;
mod stream;
mod swaps;
mod tasks;
mod wavefront;

use crate::base::Result;
use crate::cluster::Ranks;
use crate::graph::{Graph, Program};
use crate::machine::Machine;
use crate::plan::Plan;

/// What a plan is for.
#[derive(Clone, Copy, PartialEq, Hash)]
pub(crate) enum Mode {
    Optimised,
    Plain,
    /// Plain, and checked mode will compare each whole vertex with its pieces.
    Checked,
}

/// On a cluster it makes one rank's plan, and a digest of all that the ranks must have in common.
pub(crate) fn compile(
    graph: &Graph,
    programs: &[Program],
    mode: Mode,
    machine: &Machine,
    ranks: Option<Ranks>,
) -> Result<(Plan, u64)> {
    let optimise = mode == Mode::Optimised;
    let mut lowered = lower::lower(graph, programs)?;
    if optimise {
        join::join(&mut lowered);
    }
    swaps::resolve_swaps(&mut lowered, optimise)?;
    reduce::reduce(&mut lowered)?;
    let digest = ranks.map_or(0, |ranks| digest::digest(&lowered, mode, ranks));
    if let Some(ranks) = ranks {
        partition::partition(&mut lowered, graph, ranks, optimise)?;
    }
    formulas::evaluate(&mut lowered, ranks)?;
    coarsen::coarsen(&mut lowered, machine);
    stage::stage(&mut lowered)?;
    let mut draft = fuse::fuse(lowered, mode, machine);
    if optimise {
        wavefront::form_wavefronts(&mut draft, machine);
    }
    sink::sink_loops(&mut draft, optimise);
    tasks::cut_tasks(&mut draft, machine);
    blocks::cut_blocks(&mut draft, machine);
    if optimise {
        interludes::mark_interludes(&mut draft, machine);
        shrink::shrink(&mut draft, machine);
        stream::stream(&mut draft, machine);
        prefetch::prefetch(&mut draft, machine);
    }
    let storage = allocate::allocate(&mut draft, optimise)?;
    Ok((emit::emit(draft, storage, optimise, machine, ranks), digest))
}
