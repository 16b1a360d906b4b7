//! Shrink: a temporary that lives and dies within the blocks of one phase never exists whole.
//!
//! In a group of `t = f(x)` and `y = g(t)`, `t` becomes a buffer of one block on each thread.

use index_vec::IndexVec;

use super::buffers::possible_buffers;
use super::draft::Draft;
use crate::base::VariableId;
use crate::machine::Machine;
use crate::plan::Order;

pub(super) fn shrink(draft: &mut Draft, machine: &Machine) {
    let mut shrinks: IndexVec<VariableId, bool> = IndexVec::new();
    for (variable, live) in draft.variables.iter().zip(draft.live_ranges()) {
        shrinks.push(variable.is_temporary() && live.len() == 1);
    }
    if !shrinks.iter().any(|&shrinks| shrinks) {
        return;
    }
    for phase in &mut draft.phases {
        for group in &mut phase.groups {
            let contiguous = possible_buffers(group, &|variable| shrinks[variable], false);
            if contiguous.is_empty() {
                continue;
            }
            let interleaved = possible_buffers(group, &|variable| shrinks[variable], true);
            for (variable, buffer) in interleaved.iter() {
                if let Some(buffer) = buffer.as_ref().or(contiguous[variable].as_ref())
                    && let Order::Blocks(blocks) = &mut group.order
                    && machine.shrinks(
                        draft.variables[variable].bytes(),
                        buffer.grain_bytes * blocks.grains,
                    )
                {
                    blocks.buffers.push(buffer.clone());
                } else {
                    shrinks[variable] = false;
                }
            }
        }
        // If one group needs a variable whole, all use its home.
        for group in &mut phase.groups {
            if let Order::Blocks(blocks) = &mut group.order {
                blocks.buffers.retain(|buffer| shrinks[buffer.variable]);
            }
        }
    }
}
