//! Sink: a loop around one phase moves inside its tasks, which are independent of one another.
//!
//! `repeat 5 [phase]` becomes that phase with each block run five times, and no barrier between.
//! A `sync` in the loop forbids that. No later pass needs the syncs, so they are dropped here.

use index_vec::IndexVec;

use super::draft::{Draft, DraftPhase};
use crate::base::PhaseId;
use crate::graph::Flow;

pub(super) fn sink_loops(Draft { programs, phases, .. }: &mut Draft, optimise: bool) {
    programs.iter_mut().for_each(|flows| *flows = sink(flows, phases, optimise));
}

fn sink(
    flows: &[Flow<PhaseId>],
    phases: &mut IndexVec<PhaseId, DraftPhase>,
    optimise: bool,
) -> Vec<Flow<PhaseId>> {
    let flow = |flow: &Flow<PhaseId>| match flow {
        Flow::Step(phase) => Some(Flow::Step(*phase)),
        Flow::Sync => None,
        Flow::Repeat(times, body) => {
            let can_sink = optimise && body.len() == 1;
            let body = sink(body, phases, optimise);
            Some(match body[..] {
                [] => Flow::Repeat(0, body),
                [Flow::Step(only)]
                    if can_sink && phases[only].repeat.checked_mul(*times).is_some() =>
                {
                    phases[only].repeat *= times;
                    Flow::Step(only)
                }
                _ => Flow::Repeat(*times, body),
            })
        }
        _ => flow.with_bodies(|body| sink(body, phases, optimise)),
    };
    flows.iter().filter_map(flow).collect()
}
