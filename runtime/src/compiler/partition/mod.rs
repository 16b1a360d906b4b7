//! Partition: the program becomes one rank's part of it, with the messages that it sends and receives.
//!
//! Each element has an *owner*, the rank of its tile, whose copy is the true one. Any other rank that reads
//! it must be sent it first, unless it still *holds* it from before. Every rank works this out for itself
//! from the same program, so the two ends of a message agree without a word.
//!
//! | file | decides |
//! | --- | --- |
//! | this one | where ranks check for one another's failures |
//! | `shares` | which units of each node a rank runs, and who owns the temporaries |
//! | `widen` | which units it also runs, to spare an exchange |
//! | `wants` | which ranks want what some node writes |
//! | `route` | what it then lacks, and when that is sent |
//! | `messages` | how that looks from this rank |
//!
//! All of it is `inline`, so that only the programs that use it compile it.

mod messages;
mod parts;
mod route;
mod shares;
#[cfg(test)]
mod tests;
mod wants;
mod widen;

use index_vec::IndexVec;

use self::shares::SharedStep;
use self::widen::Widener;
use super::draft::{Lowered, StepId};
use super::unroll::unroll;
use crate::base::Result;
use crate::cluster::Ranks;
use crate::graph::{Flow, Graph};
use crate::machine::tuning::STEPS_BETWEEN_AGREEMENTS;

#[inline]
pub(super) fn partition(
    lowered: &mut Lowered,
    graph: &Graph,
    ranks: Ranks,
    optimise: bool,
) -> Result<()> {
    let steps = std::mem::take(&mut lowered.steps);
    let mut shared = IndexVec::new();
    for step in &steps {
        shared.push(SharedStep::new(step, graph, ranks));
    }
    let owners = shares::owners(&shared, lowered, ranks);
    let widener = Widener { steps: &shared, owners: &owners, optimise };
    let mut programs = Vec::new();
    for program in &lowered.programs {
        programs.push(widener.flows(&with_agreements(program)));
    }
    route::route(&programs, lowered, &owners, ranks)
}

/// Has the ranks agree at each `sync`, and now and then in a long loop, so that a failure or a cancellation
/// soon ends the run everywhere.
#[inline]
fn with_agreements(flows: &[Flow<StepId>]) -> Vec<Flow<StepId>> {
    let mut all = Vec::new();
    for flow in flows {
        match flow {
            Flow::Step(_) => all.push(flow.clone()),
            Flow::Sync(_) => all.extend([Flow::Agree, flow.clone()]),
            Flow::Repeat(times, body) => all.append(&mut loop_with_agreements(*times, body)),
            _ => all.extend(flow.with_bodies(with_agreements)),
        }
    }
    all
}

#[inline]
fn loop_with_agreements(times: usize, body: &[Flow<StepId>]) -> Vec<Flow<StepId>> {
    let steps = steps_run(body);
    let turns = (STEPS_BETWEEN_AGREEMENTS / steps.max(1)).next_power_of_two();
    let body = with_agreements(body);
    if steps == 0 || times <= turns {
        return vec![Flow::Repeat(times, body)];
    }
    let mut cycle = Flow::repeated(turns, body.clone());
    cycle.push(Flow::Agree);
    unroll(times, turns, cycle, |rest| Flow::repeated(rest, body))
}

/// At most how many steps and tests some flows run, if a loop with a predicate takes one turn.
#[inline]
fn steps_run(flows: &[Flow<StepId>]) -> usize {
    let mut total = 0_usize;
    for flow in flows {
        let inside = flow.bodies().map(steps_run).fold(0, usize::saturating_add);
        total = total.saturating_add(match flow {
            Flow::Step(_) => 1,
            Flow::Repeat(times, _) => inside.saturating_mul(*times),
            Flow::While { .. } | Flow::Switch { .. } => inside.saturating_add(1),
            Flow::Sync(_) | Flow::Agree | Flow::Exchange(_) => 0,
        });
    }
    total
}
