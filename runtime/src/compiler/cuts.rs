//! Where a group is best cut, whether into tasks or into blocks.

use super::draft::DraftGroup;
use super::geometry::Geometry;
use super::node::Node;
use super::port::Port;
use crate::base::arithmetic::gcd;
use crate::machine::Machine;
use crate::machine::tuning::TRANSPOSED_LINES;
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
        for port in node.ports.iter().filter(|port| port.is_split() && !port.holds_results) {
            grains = grains.max(least_units(node, port, machine).div_ceil(grain_units));
        }
    }
    grains.next_multiple_of(group.multiple)
}

/// Whole cache lines of a split field, and whole tiles of a transposing copy.
fn least_units(node: &Node, port: &Port, machine: &Machine) -> usize {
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
        // Such an axis runs along memory, but across the view.
        for axis in patch.axes.iter().filter(|axis| axis.stride == 1 && axis.step > 1) {
            least = least.max(axis.step * axis.len.min(TRANSPOSED_LINES * whole_lines));
        }
        interleaved += usize::from(patch.axes.first().is_some_and(|axis| axis.step > 1));
    }
    // Patches that interleave are all visited by every call, so each should get a line.
    least.max(interleaved.saturating_mul(whole_lines))
}
