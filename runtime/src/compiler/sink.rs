//! Sink: a loop around one phase moves inside its tasks, which are independent of one another.
//!
//! `repeat 5 [phase]` becomes that phase with each block run five times, and no barrier between.
//! A `sync` in the loop forbids that. No later pass needs the syncs, so they are dropped here.

use index_vec::IndexVec;

use super::draft::{Draft, DraftPhase};
use crate::base::PhaseId;
use crate::graph::Flow;

pub(super) fn sink_loops(draft: &mut Draft, optimise: bool) {
    for program in &mut draft.programs {
        *program = sink(program, &mut draft.phases, optimise);
    }
}

fn sink(
    flows: &[Flow<PhaseId>],
    phases: &mut IndexVec<PhaseId, DraftPhase>,
    optimise: bool,
) -> Vec<Flow<PhaseId>> {
    let mut sunk = Vec::new();
    for flow in flows {
        match flow {
            Flow::Step(_) => sunk.push(flow.clone()),
            Flow::Sync(_) => {}
            Flow::Repeat(times, body) => {
                // Counted while any `sync` is still there.
                let can_sink = optimise && body.len() == 1;
                let body = sink(body, phases, optimise);
                if let [Flow::Step(only)] = body[..]
                    && can_sink
                    && let Some(repeat) = phases[only].repeat.checked_mul(*times)
                {
                    phases[only].repeat = repeat;
                    sunk.push(Flow::Step(only));
                } else {
                    sunk.push(Flow::Repeat(if body.is_empty() { 0 } else { *times }, body));
                }
            }
            _ => sunk.extend(flow.with_bodies(|body| sink(body, phases, optimise))),
        }
    }
    sunk
}
