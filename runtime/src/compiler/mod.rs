//! From a graph and its checked programs to a plan. Each pass has a file, and runs no other.
//!
//! Nothing here is trusted: a mistake gives wrong numbers or a plan that the verifier refuses.
#![forbid(unsafe_code)]

// What the passes share.
mod buffers;
mod cuts;
mod dependence;
mod draft;
mod geometry;
mod node;
mod port;
mod print;
mod unroll;

// The passes.
mod allocate;
mod blocks;
mod coarsen;
mod digest;
mod emit;
mod formulas;
mod fuse;
mod interludes;
mod join;
mod lives;
mod lower;
mod partition;
mod prefetch;
mod reduce;
mod scalars;
mod shrink;
mod sink;
mod stage;
mod stream;
mod swaps;
mod tasks;
mod wavefront;

#[cfg(test)]
mod fixtures;

use std::fmt::Display;

use crate::base::Result;
use crate::cluster::{self, Ranks};
use crate::graph::{Flow, Graph, Program};
use crate::machine::{Hints, Machine};
use crate::plan::Plan;

/// What a plan is for.
#[derive(Clone, Copy, PartialEq, Hash)]
pub(crate) enum Mode {
    Optimised,
    Plain,
    /// Plain, and checked mode will compare each whole vertex with its pieces.
    Checked,
}

/// The passes for a cluster, which return its digest. They come with the options that ask for one, so no other
/// program has to build them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Partitioner(fn(&mut draft::Lowered, &Graph, Mode, Ranks) -> Result<u64>);

impl Partitioner {
    #[inline]
    pub fn new() -> Self {
        Self(|lowered, graph, mode, ranks| {
            let digest = digest::digest(lowered, mode, ranks);
            partition::partition(lowered, graph, ranks, mode == Mode::Optimised)?;
            Ok(digest)
        })
    }
}

/// What the passes up to `fuse` make. No hint bears on those, so an engine keeps this to make other plans from.
pub(crate) struct Recipe {
    draft: draft::Draft,
    optimise: bool,
    machine: Machine,
    ranks: Option<Ranks>,
}

/// On a cluster it is one rank's, and comes with a digest of all that the ranks must have in common.
///
/// After each pass that runs, `show` is given its name and the draft.
pub(crate) fn compile(
    graph: &Graph,
    programs: &[Program],
    mode: Mode,
    machine: &Machine,
    cluster: Option<(Ranks, Partitioner)>,
    show: &mut dyn FnMut(&str, &dyn Display),
) -> Result<(Recipe, u64)> {
    let optimise = mode == Mode::Optimised;
    let mut lowered = lower::lower(graph, programs)?;
    show("lower", &lowered);
    if optimise {
        join::join(&mut lowered);
        show("join", &lowered);
    }
    swaps::resolve_swaps(&mut lowered, optimise)?;
    show("swaps", &lowered);
    reduce::reduce(&mut lowered)?;
    show("reduce", &lowered);
    if optimise {
        scalars::delay_scalars(&mut lowered);
        show("scalars", &lowered);
    }
    let mut digest = 0;
    let ranks = cluster.map(|(ranks, _)| ranks);
    if let Some((ranks, Partitioner(partition))) = cluster {
        digest = partition(&mut lowered, graph, mode, ranks)?;
        show("partition", &lowered);
    }
    formulas::evaluate(&mut lowered, ranks)?;
    show("formulas", &lowered);
    coarsen::coarsen(&mut lowered, machine);
    show("coarsen", &lowered);
    stage::stage(&mut lowered)?;
    show("stage", &lowered);
    if optimise {
        lives::part_lives(&mut lowered)?;
        show("lives", &lowered);
    }
    let draft = fuse::fuse(lowered, mode, machine);
    show("fuse", &draft);
    Ok((Recipe { draft, optimise, machine: *machine, ranks }, digest))
}

impl Recipe {
    /// The rest of the passes, with `hints` for each program.
    pub fn plan(
        &self,
        hints: &dyn Fn(usize) -> Hints,
        show: &mut dyn FnMut(&str, &dyn Display),
    ) -> Result<Plan> {
        let Self { optimise, ref machine, ranks, .. } = *self;
        let mut draft = self.draft.clone();
        for (number, program) in draft.programs.iter().enumerate() {
            for flow in Flow::all(program) {
                if let Flow::Step(phase) = flow {
                    draft.phases[*phase].hints = hints(number);
                }
            }
        }
        if optimise {
            wavefront::form_wavefronts(&mut draft, machine, hints);
            show("wavefront", &draft);
        }
        sink::sink_loops(&mut draft, optimise);
        show("sink", &draft);
        tasks::cut_tasks(&mut draft, machine);
        show("tasks", &draft);
        blocks::cut_blocks(&mut draft, machine);
        show("blocks", &draft);
        if optimise {
            interludes::mark_interludes(&mut draft);
            show("interludes", &draft);
            shrink::shrink(&mut draft, machine);
            show("shrink", &draft);
            stream::stream(&mut draft, machine)?;
            show("stream", &draft);
            prefetch::prefetch(&mut draft, machine);
            show("prefetch", &draft);
        }
        let storage = allocate::allocate(&mut draft, optimise)?;
        show("allocate", &draft);
        Ok(emit::emit(draft, storage, optimise, machine, ranks))
    }

    /// Of the machine, and of the vertices and sizes. Hints that were measured for another are stale.
    pub fn fingerprint(&self) -> u64 {
        let Machine { threads, cpus, cores, l1, l2, last_level, .. } = self.machine;
        let mut fingerprint = cluster::digest([threads, cpus, cores, l1, l2, last_level]);
        for phase in &self.draft.phases {
            for node in draft::nodes(phase) {
                let own = (node.origin.label.kernel, node.units, node.cost());
                fingerprint = cluster::digest((fingerprint, own));
            }
        }
        fingerprint
    }
}
