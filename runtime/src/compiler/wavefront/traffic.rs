//! The bytes that some nodes move to and from memory.

use super::super::node::Node;
use crate::base::{IdMap, VariableId};
use crate::graph::Variables;

/// Roughly the distinct bytes that some nodes touch of the variables that are counted.
pub(super) fn traffic<'a>(
    nodes: impl Iterator<Item = &'a Node>,
    variables: &Variables,
    is_counted: &dyn Fn(VariableId) -> bool,
) -> usize {
    let mut touched = IdMap::<VariableId, usize>::default();
    for node in nodes {
        for port in &node.ports {
            for patch in port.layout().patches().filter(|patch| is_counted(patch.variable)) {
                let elements = touched.get_or_default(patch.variable);
                *elements =
                    elements.saturating_add(patch.axes.iter().map(|axis| axis.len).product());
            }
        }
    }
    let mut bytes = 0_usize;
    for (variable, &elements) in touched.iter() {
        let variable = &variables[variable];
        bytes = bytes.saturating_add(elements.min(variable.len) * variable.element_size);
    }
    bytes
}
