//! Where a group is best cut, whether into tasks or into blocks.

use super::draft::DraftGroup;
use super::geometry::Geometry;
use super::node::Node;
use super::port::Port;
use crate::base::arithmetic::gcd;
use crate::machine::Machine;
use crate::machine::tuning::{TRANSPOSED_LINES, scattered_fields};
use crate::plan::Order;

/// The grains that cuts should fall on multiples of.
pub(super) fn quantum(group: &DraftGroup, machine: &Machine) -> usize {
    if matches!(group.order, Order::Strips(_)) {
        return group.multiple;
    }
    let mut grains = 1;
    for node in &group.calls {
        let grain_units = (node.units / group.grains).max(1);
        grains = grains
            .max(node.least_units(&|bytes| machine.block_points(bytes)).div_ceil(grain_units));
        let units = whole_lines(node, (group.calls.len() > 1).then_some(grain_units), machine);
        grains = grains.max(units.div_ceil(grain_units));
    }
    grains.next_multiple_of(group.multiple)
}

/// The share of their work that some nodes should do at a time, out of so many `parts`, for each field
/// to get these bytes on average. Every field costs something to begin, and a scattered one costs by its patches.
pub(super) fn paying_parts(nodes: &[&Node], parts: usize, field_bytes: usize) -> usize {
    let (mut fields, mut bytes) = (0, 0_usize);
    for node in nodes {
        bytes = bytes.saturating_add(node.split_bytes());
        for port in &node.ports {
            let is_walked = node.is_copy() && port.is_scattered();
            fields += if is_walked { scattered_fields(port.layout().patches().len()) } else { 1 };
        }
    }
    (fields * field_bytes).div_ceil(bytes.div_ceil(parts).max(1))
}

/// The units that suit the cache lines of all of a node's split fields. If it is `fused`, in grains of so many
/// units, they should also stay in the cache.
pub(super) fn whole_lines(node: &Node, fused: Option<usize>, machine: &Machine) -> usize {
    let ports = node.ports.iter().filter(|port| port.is_split() && !port.holds_results);
    ports.map(|port| least_units(node, port, fused, machine)).max().unwrap_or(1)
}

/// Whole cache lines of a split field, and whole tiles of a transposing copy.
fn least_units(node: &Node, port: &Port, fused: Option<usize>, machine: &Machine) -> usize {
    let line = machine.line_bytes();
    let unit_bytes = (port.bytes() / node.units.max(1)).max(1);
    let whole_lines =
        if machine.aligns_cuts(unit_bytes) { line / gcd(line, unit_bytes) } else { 1 };
    // Planes that lie side by side share their cache lines.
    if let (Some(_), &Geometry::Even { stride, .. }) = (&port.plane, port.geometry())
        && (1..unit_bytes.min(line)).contains(&stride.unsigned_abs())
    {
        let units = line.div_ceil(stride.unsigned_abs());
        let rows = unit_bytes / port.field.element.size;
        let lines = if node.is_recurrence() {
            machine.panel_lines(rows, node.units / units)
        } else {
            TRANSPOSED_LINES
        };
        return lines * units;
    }
    if !node.is_copy() || !port.is_scattered() {
        return whole_lines;
    }
    let mut least = whole_lines;
    let mut interleaved = 0_usize;
    for patch in port.layout().patches() {
        // Such an axis runs along memory, but across the view. A broadcast has one too, and reads it in order.
        let is_broadcast = patch.axes.last().is_some_and(|axis| axis.stride == 0);
        for axis in
            patch.axes.iter().filter(|axis| axis.stride == 1 && axis.step > 1 && !is_broadcast)
        {
            let units = |lines: usize| axis.step * axis.len.min(lines * whole_lines);
            let in_cache = units(machine.transposed_lines(axis.step));
            // A cut across the rows spoils the tiles beside it, so a block then needs more of them.
            let keeps_rows_whole = fused.is_some_and(|grain| in_cache.is_multiple_of(grain));
            least = least.max(if keeps_rows_whole { in_cache } else { units(TRANSPOSED_LINES) });
        }
        interleaved += usize::from(patch.axes.first().is_some_and(|axis| axis.step > 1));
    }
    // Patches that interleave are all visited by every call, so each should get a line.
    least.max(interleaved.saturating_mul(whole_lines))
}
