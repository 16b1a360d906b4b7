//! Where a group is best cut, whether into tasks or into blocks.

use super::draft::DraftGroup;
use super::node::{Node, Port};
use crate::base::arithmetic::gcd;
use crate::machine::Machine;
use crate::machine::tuning::TRANSPOSED_LINES;

/// The grains that cuts should fall on multiples of.
pub(super) fn quantum(group: &DraftGroup, machine: &Machine) -> usize {
    let grains = |node: &Node| {
        let split = node.ports().filter(|port| port.split && port.results_of.is_none());
        let units = split.map(|port| least_units(node, port, machine)).max().unwrap_or(1);
        units.div_ceil((node.units / group.grains).max(1))
    };
    group
        .calls
        .iter()
        .filter(|_| group.strips.is_empty())
        .map(|node| grains(node))
        .max()
        .unwrap_or(1)
        .max(1)
        .next_multiple_of(group.multiple)
}

/// Whole cache lines of a split field, and whole tiles of a transposing copy.
fn least_units(node: &Node, port: &Port, machine: &Machine) -> usize {
    let (line, unit) = (machine.line_bytes(), (port.bytes() / node.units.max(1)).max(1));
    let whole_lines = if machine.aligns_cuts(unit) { line / gcd(line, unit) } else { 1 };
    if !node.is_copy() || !port.is_scattered() {
        return whole_lines;
    }
    let layout = &port.operand.layout;
    let axes = layout.patches().flat_map(|patch| &patch.axes);
    let across = axes.filter(|axis| axis.stride == 1 && axis.step > 1);
    let tiles = across.map(|axis| axis.step * axis.len.min(TRANSPOSED_LINES * whole_lines));
    // Patches that interleave are all visited by every call.
    let interleaved =
        layout.patches().filter(|patch| patch.axes.first().is_some_and(|axis| axis.step > 1));
    let rows = interleaved.count().saturating_mul(whole_lines);
    tiles.fold(whole_lines.max(rows), usize::max)
}
