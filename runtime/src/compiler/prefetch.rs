//! Prefetch: while a fused group works on one block, or a strip on one tick, the next is brought into the cache.
//!
//! Otherwise the first call waits for memory, and memory is idle during the rest. With four calls
//! and blocks of 4 KiB, 1 KiB of the next block is asked for before each.

use super::cuts::quantum;
use super::draft::{Draft, DraftGroup};
use super::geometry::Geometry;
use crate::machine::Machine;
use crate::plan::{Order, Prefetch};

pub(super) fn prefetch(draft: &mut Draft, machine: &Machine) {
    for phase in &mut draft.phases {
        for group in &mut phase.groups {
            match &mut group.order {
                // The wavefront has found what its strips run through.
                Order::Strips(strips) => {
                    for strip in strips {
                        let calls =
                            strip.calls_in_a_tick(|call| group.calls[call].tick_units.unwrap_or(1));
                        share_out(&mut strip.prefetches, 1, calls, machine);
                    }
                }
                Order::Blocks(_) if phase.repeat == 1 => prefetch_blocks(group, machine),
                Order::Blocks(_) => {}
            }
        }
    }
}

/// Divides so many strides of each prefetch between some calls, or drops them all if that would ask for too much.
fn share_out(prefetches: &mut Vec<Prefetch>, strides: usize, calls: usize, machine: &Machine) {
    let mut asked = 0;
    for prefetch in prefetches.iter_mut() {
        let share = (prefetch.stride * strides).div_ceil(calls);
        prefetch.share = share.next_multiple_of(machine.line_bytes());
        asked += share;
    }
    if !machine.can_prefetch(asked) {
        prefetches.clear();
    }
}

/// It also makes the blocks small enough for that.
fn prefetch_blocks(group: &mut DraftGroup, machine: &Machine) {
    let working_calls = group.calls.iter().filter(|node| !node.streams).count();
    if working_calls < 2 {
        return;
    }
    let prefetches = first_touches(group);
    let grain_bytes: usize = prefetches.iter().map(|prefetch| prefetch.stride).sum();
    let quantum = quantum(group, machine);
    let Order::Blocks(blocks) = &mut group.order else { return };
    if blocks.grains >= group.grains || !machine.outgrows_own_caches(grain_bytes * group.grains) {
        return;
    }
    let fitting = machine.prefetched_block_bytes(working_calls) / grain_bytes;
    if fitting >= quantum {
        blocks.grains = blocks.grains.min(fitting / quantum * quantum);
    }
    blocks.prefetches = prefetches;
    share_out(&mut blocks.prefetches, blocks.grains, group.calls.len(), machine);
}

/// The split fields that run through memory in order, each once.
fn first_touches(group: &DraftGroup) -> Vec<Prefetch> {
    let mut prefetches: Vec<Prefetch> = Vec::new();
    for node in &group.calls {
        for port in node.ports.iter().filter(|port| port.access.is_disjoint()) {
            let Geometry::Even { variable, offset, stride } = *port.geometry() else { continue };
            let start = offset as isize;
            let stride = stride.max(0) as usize * port.operand().units() / group.grains;
            let is_mostly_used = stride > 0 && stride * group.grains <= 2 * port.bytes();
            let is_local = group.buffers().iter().any(|buffer| buffer.variable == variable);
            let is_streamed = node.streams && port.writes();
            let is_known =
                prefetches.iter().any(|known| known.variable == variable && known.start == start);
            if is_mostly_used && !is_local && !is_streamed && !is_known {
                prefetches.push(Prefetch { variable, start, stride, share: 0 });
            }
        }
    }
    prefetches
}
