//! Prefetch: while a fused group works on one block, or a strip on one tick, the next is brought into the cache.
//!
//! Otherwise the first call waits for memory, and memory is idle during the rest. With four calls
//! and blocks of 4 KiB, 1 KiB of the next block is asked for before each. Rows can be too long for that, so where
//! there are vertices at a point, those *pace* the requests through their lines instead.

use super::cuts::{paying_parts, quantum};
use super::draft::{Draft, DraftGroup};
use super::geometry::Geometry;
use super::node::Node;
use super::port::Port;
use crate::base::VariableId;
use crate::machine::tuning::MOST_PACED_PREFETCHES;
use crate::machine::{Knob, Machine};
use crate::plan::{Order, Prefetch};
use crate::vertex::Steps;

pub(super) fn prefetch(draft: &mut Draft, machine: &Machine) {
    for phase in &mut draft.phases {
        let machine = &machine.with(phase.hints);
        for group in &mut phase.groups {
            let is_paced = group.calls.iter().any(|node| node.walks_tiles());
            let has_share = |node: &Node| !is_paced || node.walks_tiles();
            match &mut group.order {
                // The wavefront has found what its strips run through.
                Order::Strips(strips) => {
                    for strip in strips {
                        let calls = strip.calls_in_a_tick(|call| {
                            group.calls[call].tick_units.filter(|_| has_share(&group.calls[call]))
                        });
                        share_out(
                            &mut strip.prefetches,
                            Sharing { strides: 1, calls, is_paced, is_recurrence: false },
                            machine,
                        );
                    }
                }
                Order::Blocks(_) if phase.repeat == 1 => {
                    let calls = group.calls.iter().filter(|node| has_share(node)).count();
                    prefetch_blocks(group, calls, is_paced, machine)
                }
                Order::Blocks(_) => {}
            }
        }
    }
}

/// So many strides of each prefetch are divided between so many calls.
struct Sharing {
    strides: usize,
    calls: usize,
    is_paced: bool,
    is_recurrence: bool,
}

/// Gives the prefetches their shares, or drops them all if that would ask for too much.
fn share_out(prefetches: &mut Vec<Prefetch>, sharing: Sharing, machine: &Machine) {
    let Sharing { strides, calls, is_paced, is_recurrence } = sharing;
    if is_paced {
        prefetches.truncate(MOST_PACED_PREFETCHES);
    }
    let mut asked = 0;
    for prefetch in prefetches.iter_mut() {
        let share = (prefetch.len * strides).div_ceil(calls);
        prefetch.share = share.next_multiple_of(machine.line_bytes());
        prefetch.is_paced = is_paced;
        asked += share;
    }
    let is_modest = if is_paced {
        machine.can_pace(asked * calls, is_recurrence)
    } else {
        machine.can_prefetch(asked)
    };
    if !is_modest || machine.hints.forbids(Knob::Prefetching) {
        prefetches.clear();
    }
}

/// Unless they are paced, it also makes the blocks small enough for that.
fn prefetch_blocks(group: &mut DraftGroup, calls: usize, is_paced: bool, machine: &Machine) {
    let working_calls = group.calls.iter().filter(|node| !node.streams).count();
    if working_calls < 2 && !is_paced {
        return;
    }
    let is_recurrence = group.calls.iter().any(|node| node.is_recurrence());
    let prefetches = first_touches(group);
    let grain_bytes: usize = prefetches.iter().map(|prefetch| prefetch.stride).sum();
    let quantum = quantum(group, machine);
    let nodes: Vec<&Node> = group.calls.iter().map(|node| &**node).collect();
    let paying = paying_parts(&nodes, group.grains, machine.prefetched_field_bytes());
    let Order::Blocks(blocks) = &mut group.order else { return };
    if blocks.grains >= group.grains
        || !machine.is_worth_prefetching(grain_bytes * group.grains, is_recurrence)
    {
        return;
    }
    let fitting = machine.prefetched_block_bytes(working_calls) / grain_bytes;
    if fitting >= quantum.max(paying) && !is_paced {
        blocks.grains = blocks.grains.min(fitting / quantum * quantum);
    }
    blocks.prefetches = prefetches;
    share_out(
        &mut blocks.prefetches,
        Sharing { strides: blocks.grains, calls, is_paced, is_recurrence },
        machine,
    );
}

/// The split fields that run through memory in order, each once.
fn first_touches(group: &DraftGroup) -> Vec<Prefetch> {
    let mut prefetches: Vec<Prefetch> = Vec::new();
    for node in &group.calls {
        for port in node.ports.iter().filter(|port| port.access.is_disjoint() || node.walks_tiles())
        {
            let Some(Steps { step, reach, .. }) = port.access.steps() else { continue };
            let Some(Course { variable, offset, stride }) = Course::of(port) else { continue };
            let start = offset + reach as isize * stride;
            let units = if step > 1 { node.units * step } else { port.operand().units() - reach };
            let stride = stride.max(0) as usize * units / group.grains;
            let is_mostly_used = stride > 0 && stride * group.grains <= 2 * port.bytes();
            let is_local = group.buffers().iter().any(|buffer| buffer.variable == variable);
            let is_streamed = node.streams && port.writes();
            let is_known =
                prefetches.iter().any(|known| known.variable == variable && known.start == start);
            if is_mostly_used && !is_local && !is_streamed && !is_known {
                prefetches.push(Prefetch {
                    variable,
                    start,
                    stride,
                    len: stride,
                    share: 0,
                    is_paced: false,
                });
            }
        }
    }
    prefetches
}

/// Where most of a port's units lie, in bytes: `stride` apart, counting from unit zero at `offset`.
struct Course {
    variable: VariableId,
    offset: isize,
    stride: isize,
}

impl Course {
    fn of(port: &Port) -> Option<Self> {
        match port.geometry() {
            &Geometry::Even { variable, offset, stride } => {
                Some(Self { variable, offset: offset as isize, stride })
            }
            Geometry::Parts(starts) if port.plane.is_some() => {
                let slab =
                    starts.patches().map(|patch| patch.slab()).max_by_key(|slab| slab.outer.len)?;
                let size = port.field.element.size as isize;
                let offset = slab.offset as isize - slab.position as isize * slab.outer.stride;
                Some(Self {
                    variable: slab.variable,
                    offset: offset * size,
                    stride: slab.outer.stride * size,
                })
            }
            _ => None,
        }
    }
}
