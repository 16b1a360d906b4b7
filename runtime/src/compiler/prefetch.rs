//! Prefetch: while a fused group works on one block, the next is brought into the cache.
//!
//! Otherwise the first call waits for memory, and memory is idle during the rest. With four calls
//! and blocks of 4 KiB, 1 KiB of the next block is asked for before each.

use std::collections::BTreeSet;

use super::cuts::quantum;
use super::draft::{Draft, DraftGroup};
use super::node::Geometry;
use crate::machine::Machine;
use crate::plan::Prefetch;

pub(super) fn prefetch(draft: &mut Draft, machine: &Machine) {
    for phase in draft.phases.iter_mut().filter(|phase| phase.repeat == 1) {
        let is_fused = |group: &&mut DraftGroup| {
            group.calls.len() > 1 && group.strips.is_empty() && group.block < group.grains
        };
        for group in phase.groups.iter_mut().filter(is_fused) {
            let mut prefetches = first_touches(group);
            let grain_bytes: usize = prefetches.iter().map(|prefetch| prefetch.stride).sum();
            if !machine.outgrows_own_caches(grain_bytes * group.grains) {
                continue;
            }
            let (calls, quantum) = (group.calls.len(), quantum(group, machine));
            let fitting = machine.prefetched_block_bytes(calls) / grain_bytes;
            if fitting >= quantum {
                group.block = group.block.min(fitting / quantum * quantum);
            }
            for prefetch in &mut prefetches {
                prefetch.share = (prefetch.stride * group.block)
                    .div_ceil(calls)
                    .next_multiple_of(machine.line_bytes());
            }
            if machine.can_prefetch(grain_bytes * group.block / calls) {
                group.prefetches = prefetches;
            }
        }
    }
}

/// The split fields that run through memory in order, each once.
fn first_touches(group: &DraftGroup) -> Vec<Prefetch> {
    let (mut prefetches, mut seen) = (Vec::new(), BTreeSet::new());
    for port in group.calls.iter().flat_map(|node| node.ports()).filter(|port| port.is_disjoint()) {
        let Geometry::Regular { variable, offset, loops } = port.geometry() else { continue };
        let is_local = group.buffers.iter().any(|buffer| buffer.variable == variable);
        let stride =
            loops.first().map_or(0, |only| only.stride.max(0) as usize * only.count / group.grains);
        let is_mostly_used = stride > 0 && stride * group.grains <= 2 * port.bytes();
        if loops.len() == 1 && is_mostly_used && !is_local && seen.insert((variable, offset)) {
            prefetches.push(Prefetch { variable, start: offset as isize, stride, share: 0 });
        }
    }
    prefetches
}
