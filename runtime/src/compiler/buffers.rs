//! Which variables a group could keep in its thread's own memory, a block at a time.
//!
//! It can if the first thing that it does with the variable is to write a contiguous part, and all
//! its other uses are of just that part, cut as the group is. Each block then reads only what the
//! same block wrote.

use std::collections::BTreeMap;
use std::ops::Range;

use super::draft::DraftGroup;
use super::node::Port;
use crate::base::VariableId;
use crate::plan::Buffer;
use crate::vertex::Direction;

/// For each variable that a group uses and that `wanted` accepts, its buffer if it can have one.
pub(super) fn possible_buffers(
    group: &DraftGroup,
    wanted: impl Fn(VariableId) -> bool,
) -> BTreeMap<VariableId, Option<Buffer>> {
    let mut buffers = BTreeMap::new();
    for (call, node) in group.calls.iter().enumerate() {
        for port in node.ports() {
            for variable in port.operand.layout.variables().filter(|&variable| wanted(variable)) {
                let part = part_in_blocks(port, group);
                let first_use = || {
                    let part =
                        part.as_ref().filter(|_| port.field.direction == Direction::Output)?;
                    let (start, grain_bytes, calls) =
                        (part.start, part.len() / group.grains, call..call);
                    Some(Buffer {
                        variable,
                        start,
                        local: 0,
                        grain_bytes,
                        calls,
                        is_streamed: false,
                    })
                };
                let entry = buffers.entry(variable).or_insert_with(first_use);
                match entry {
                    Some(buffer) if Some(buffer.bytes(&(0..group.grains))) == part => {
                        buffer.calls.end = call + 1
                    }
                    _ => *entry = None,
                }
            }
        }
    }
    buffers
}

/// The bytes of its variable that a port uses, if they are contiguous and each grain has an equal share.
fn part_in_blocks(port: &Port, group: &DraftGroup) -> Option<Range<usize>> {
    let follows_blocks = (port.split || group.grains == 1)
        && port.halo == 0
        && port.results_of.is_none()
        && group.strips.is_empty()
        && port.operand.unit_width().is_some();
    let patch = port.operand.layout.single().filter(|patch| patch.is_dense() && follows_blocks)?;
    let start = patch.offset * port.field.element.size;
    Some(start..start + port.bytes())
}
