//! Interludes: scalar steps beside a large phase are no round of the pool.
//!
//! Nothing is dealt or claimed by any worker: the leader runs them while the others wait at the barrier.
//! So users see them as part of that phase.

use super::draft::{Draft, DraftPhase};
use crate::graph::Flow;
use crate::machine::Machine;
use crate::machine::tuning::SCALAR_BYTES;
use crate::plan::{Barrier, Blocking};

pub(super) fn mark_interludes(Draft { programs, phases, .. }: &mut Draft, machine: &Machine) {
    let is_scalar = |phase: &DraftPhase| {
        let mut ports =
            phase.groups.iter().flat_map(|group| &group.calls).flat_map(|node| node.ports());
        phase.ends.len() == 1
            && phase.cost() <= machine.sharing_cost().max(64 * SCALAR_BYTES)
            && ports.all(|port| !port.field.direction.writes() || port.bytes() <= SCALAR_BYTES)
    };
    let mut sequences: Vec<&[Flow<_>]> = programs.iter().map(Vec::as_slice).collect();
    while let Some(flows) = sequences.pop() {
        sequences.extend(flows.iter().flat_map(Flow::bodies));
        for pair in flows.windows(2) {
            let [Flow::Step(first), Flow::Step(second)] = *pair else { continue };
            match (is_scalar(&phases[first]), is_scalar(&phases[second])) {
                _ if phases[second].barrier == Barrier::Sync => {}
                (true, false) => {
                    phases[first].is_interlude = true;
                    phases[second]
                        .blocking
                        .take_if(|blocking| matches!(blocking, Blocking::Apart(_)));
                }
                (false, true) => phases[second].is_interlude = true,
                _ => {}
            }
        }
    }
}
