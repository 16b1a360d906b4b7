//! The bytes that some nodes move to and from memory.

use super::super::node::Node;
use crate::base::{IdMap, VariableId};
use crate::graph::Variables;
use crate::machine::Machine;
use crate::region::{StridedSet, covered};

/// The distinct bytes that some nodes touch of the variables that are counted.
pub(super) fn traffic<'a>(
    nodes: impl Iterator<Item = &'a Node>,
    variables: &Variables,
    is_counted: &dyn Fn(VariableId) -> bool,
) -> usize {
    let mut touched = IdMap::<VariableId, Vec<StridedSet>>::default();
    for node in nodes {
        for port in &node.ports {
            for patch in port.layout().patches().filter(|patch| is_counted(patch.variable)) {
                patch.slab().addresses(0, 1).join(touched.get_or_default(patch.variable));
            }
        }
    }
    let mut bytes = 0_usize;
    for (variable, sets) in touched.iter() {
        let variable = &variables[variable];
        let elements = match &sets[..] {
            [only] => only.run * only.run_count(),
            _ => covered(sets).unwrap_or(variable.len),
        };
        bytes = bytes.saturating_add(elements * variable.element_size);
    }
    bytes
}

/// The bytes that a node on its own fetches more than once, since the planes within its reach outgrow the cache.
pub(super) fn read_again(node: &Node, machine: &Machine) -> usize {
    let mut within_reach = 0_usize;
    for port in &node.ports {
        let reach = port.access.steps().map_or(0, |steps| steps.reach);
        within_reach += port.bytes() / port.operand().units().max(1) * reach;
    }
    if within_reach > machine.most_wavefront_bytes() {
        within_reach.saturating_mul(node.units)
    } else {
        0
    }
}
