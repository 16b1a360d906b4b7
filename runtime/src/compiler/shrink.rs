//! Shrink: a temporary that lives and dies within the blocks of one phase never exists whole.
//!
//! In a group of `t = f(x)` and `y = g(t)`, `t` becomes a buffer of one block on each thread.

use index_vec::IndexVec;

use super::buffers::possible_buffers;
use super::draft::Draft;
use crate::base::VariableId;
use crate::machine::Machine;

pub(super) fn shrink(draft: &mut Draft, machine: &Machine) {
    let (live_ranges, variables) = (draft.live_ranges(), &draft.variables);
    let confined = variables.iter().zip(&live_ranges);
    let mut shrinks: IndexVec<VariableId, bool> =
        confined.map(|(variable, live)| variable.is_temporary() && live.len() == 1).collect();
    for phase in &mut draft.phases {
        for group in &mut phase.groups {
            for (variable, buffer) in possible_buffers(group, |variable| shrinks[variable]) {
                let bytes = buffer.as_ref().map(|buffer| buffer.grain_bytes * group.block);
                shrinks[variable] =
                    bytes.is_some_and(|bytes| machine.shrinks(variables[variable].bytes(), bytes));
                group.buffers.extend(buffer);
            }
        }
        // If one group needs a variable whole, all use its home.
        phase
            .groups
            .iter_mut()
            .for_each(|group| group.buffers.retain(|buffer| shrinks[buffer.variable]));
    }
}
