//! Which variables a group could keep in its thread's own memory, a block at a time.
//!
//! It can if the first thing that it does with the variable is to write a contiguous part, and all
//! its other uses are of just that part, cut as the group is. Each block then reads only what the
//! same block wrote. A part that only recurrences use, all in the same way, need not be contiguous: its
//! buffer is laid out for their lanes.

use std::ops::Range;
use std::sync::Arc;

use super::draft::DraftGroup;
use super::geometry::Geometry;
use super::node::Node;
use super::port::Port;
use crate::base::{IdMap, VariableId};
use crate::plan::{Buffer, Order};
use crate::vertex::{AccessMap, Direction};
use crate::view::Layout;

/// What a port uses of its variable.
#[derive(Clone, PartialEq)]
enum Part {
    Contiguous(Range<usize>),
    Lanes(Layout, Arc<[usize]>),
}

/// For each variable that a group uses and that `is_wanted`, its buffer if it can have one.
pub(super) fn possible_buffers(
    group: &DraftGroup,
    is_wanted: &dyn Fn(VariableId) -> bool,
    is_interleaved: bool,
) -> IdMap<VariableId, Option<Buffer>> {
    let mut buffers = IdMap::<VariableId, Option<Buffer>>::default();
    let mut first_parts = IdMap::default();
    for (call, node) in group.calls.iter().enumerate() {
        for port in &node.ports {
            for variable in port.layout().variables().filter(|&variable| is_wanted(variable)) {
                let part = part_in_blocks(node, port, group, is_interleaved);
                if !buffers.contains(variable) {
                    let is_born = part.is_some() && port.field.direction == Direction::Output;
                    let grain_bytes = port.bytes() / group.grains;
                    let buffer = Buffer {
                        variable,
                        local: 0,
                        grain_bytes,
                        is_interleaved,
                        calls: call..call + 1,
                    };
                    buffers.insert(variable, is_born.then_some(buffer));
                    first_parts.insert(variable, part);
                } else if part != first_parts[variable] {
                    buffers.insert(variable, None);
                } else if let Some(Some(buffer)) = buffers.get_mut(variable) {
                    buffer.calls.end = call + 1;
                }
            }
        }
    }
    buffers
}

/// Nothing, unless each grain has an equal share.
fn part_in_blocks(
    node: &Node,
    port: &Port,
    group: &DraftGroup,
    is_interleaved: bool,
) -> Option<Part> {
    let follows_grains = match port.access {
        AccessMap::Whole => group.grains == 1,
        access => access.is_disjoint() && !port.holds_results,
    };
    let has_equal_units = port.operand().unit_width().is_some();
    if !(matches!(group.order, Order::Blocks(_)) && follows_grains && has_equal_units) {
        return None;
    }
    if is_interleaved {
        let has_lanes = node.lattice.as_ref()?.cuts_lanes()
            && port.is_split()
            && matches!(port.geometry(), Geometry::Even { .. });
        return has_lanes.then_some(Part::Lanes(port.layout().clone(), port.plane.clone()?));
    }
    let patch = port.layout().single().filter(|patch| patch.is_dense())?;
    Some(Part::Contiguous(patch.offset..patch.offset + port.layout().len()))
}
