//! Interludes: scalar steps beside a large phase are no round of the pool.
//!
//! Nothing is dealt or claimed by any worker: the leader runs them while the others wait at the barrier.
//! So users see them as part of that phase.

use index_vec::IndexVec;

use super::draft::{Draft, DraftPhase, nodes};
use crate::base::PhaseId;
use crate::graph::Flow;
use crate::plan::{Barrier, Blocking};

pub(super) fn mark_interludes(draft: &mut Draft) {
    for program in &draft.programs {
        mark(program, &mut draft.phases);
    }
}

fn mark(flows: &[Flow<PhaseId>], phases: &mut IndexVec<PhaseId, DraftPhase>) {
    for flow in flows {
        for body in flow.bodies() {
            mark(body, phases);
        }
    }
    for pair in flows.windows(2) {
        let [Flow::Step(first), Flow::Step(second)] = *pair else { continue };
        if matches!(phases[second].barrier, Barrier::Sync(_)) {
            continue;
        }
        match (is_scalar(&phases[first]), is_scalar(&phases[second])) {
            (true, false) => {
                phases[first].is_interlude = true;
                phases[second].blocking.take_if(|blocking| matches!(blocking, Blocking::Apart(_)));
            }
            (false, true) => phases[second].is_interlude = true,
            _ => {}
        }
    }
}

fn is_scalar(phase: &DraftPhase) -> bool {
    phase.ends.len() == 1 && nodes(phase).iter().all(|node| node.is_scalar())
}
