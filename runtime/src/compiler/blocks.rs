//! Blocks: a group runs few enough grains at a time that what one call writes is still in the
//! first-level cache when the next call reads it.
//!
//! With 8 KiB for a block, calls that each read 4 bytes a grain and write 4 take 1024 grains. Calls with many fields
//! would then be too short to pay for beginning, and get blocks for the second cache.

use super::cuts::{paying_parts, quantum};
use super::draft::Draft;
use super::node::Node;
use crate::machine::Machine;
use crate::plan::Order;

pub(super) fn cut_blocks(draft: &mut Draft, machine: &Machine) {
    for phase in &mut draft.phases {
        let machine = &machine.with(phase.hints);
        for group in &mut phase.groups {
            let quantum = quantum(group, machine);
            let Order::Blocks(blocks) = &mut group.order else { continue };
            let split = group.calls.iter().map(|node| node.split_bytes()).max().unwrap_or(0);
            let whole = group.calls.iter().map(|node| node.whole_bytes()).max().unwrap_or(0);
            let grain_bytes = split.div_ceil(group.grains).max(1);
            let nodes: Vec<&Node> = group.calls.iter().map(|node| &**node).collect();
            let paying = paying_parts(&nodes, group.grains, machine.block_field_bytes());
            let paying = paying.min(machine.most_call_bytes() / grain_bytes);
            let bytes = match nodes[..] {
                [node] if phase.repeat == 1 && node.walks_tiles() && !node.is_recurrence() => {
                    machine.lone_block_bytes(split, whole)
                }
                _ => machine.block_bytes(whole),
            };
            let fitting = (bytes / grain_bytes).max(paying);
            blocks.grains = (fitting / quantum).max(1).saturating_mul(quantum).min(group.grains);
        }
    }
}
