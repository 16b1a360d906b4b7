//! Stage: what cannot be passed or copied in place goes through a temporary.
//!
//! A vertex that updates `x.reverse(0)` becomes a copy from that view to a new, contiguous
//! temporary, the vertex on the temporary, and a copy back. Later passes fuse the three and shrink
//! the temporary like any other.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::draft::{Labels, Lowered, LoweredStep};
use super::node::{Node, NodeField, Port};
use crate::analysis::overlap;
use crate::base::{LabelId, Result};
use crate::graph::{Lifetime, Variables};
use crate::plan::Label;
use crate::vertex::Direction;
use crate::view::{Layout, Operand};

pub(super) fn stage(Lowered { variables, labels, steps, .. }: &mut Lowered) -> Result<()> {
    let mut field_labels = HashMap::new();
    steps.iter_mut().try_for_each(|step| {
        stage_copies(step, variables)?;
        stage_fields(step, variables, labels, &mut field_labels)
    })
}

/// Contiguous room for the elements of a port, in the same rows.
fn temporary_like(port: &Port, name: &str, variables: &mut Variables) -> Result<Operand> {
    let (len, size) = (port.operand.layout.len(), port.field.element.size);
    let layout = variables.add(&format!("staged {name}"), len, size, Lifetime::Temporary)?;
    Ok(Operand { layout, ..port.operand.clone() })
}

/// A copy becomes two if both its sides are scattered, or if its source may be overwritten.
fn stage_copies(step: &mut LoweredStep, variables: &mut Variables) -> Result<()> {
    let copies = step.nodes.iter().filter(|node| node.is_copy());
    let destinations: Vec<_> =
        copies.filter_map(|copy| Some(copy.ports().last()?.operand.layout.clone())).collect();
    let written: HashSet<_> = destinations.iter().flat_map(Layout::variables).collect();
    for Node { fields, origin, .. } in step.nodes.iter_mut().filter(|node| node.is_copy()) {
        let [NodeField::Data(from), NodeField::Data(to)] = &mut fields[..] else { continue };
        let source = &from.operand.layout;
        let is_overwritten = || match &destinations[..] {
            [only] => overlap(variables, source, only),
            _ => source.variables().any(|variable| written.contains(&variable)),
        };
        if !(source.is_contiguous() || to.operand.layout.is_contiguous()) || is_overwritten() {
            let staged = temporary_like(from, "copy", variables)?;
            let sides = [&from.operand, &staged];
            step.staging_in.push(Node::copy(
                sides,
                from.field.element,
                &origin.label,
                origin.location,
            ));
            from.operand = staged;
        }
    }
    Ok(())
}

/// Gives each scattered field a temporary, with a copy before its vertex, after it, or both.
fn stage_fields(
    step: &mut LoweredStep,
    variables: &mut Variables,
    labels: &mut Labels,
    field_labels: &mut HashMap<(LabelId, &'static str), Arc<Label>>,
) -> Result<()> {
    let mut whole_inputs: HashMap<Operand, Operand> = HashMap::new();
    for Node { fields, origin, .. } in step.nodes.iter_mut().filter(|node| !node.is_copy()) {
        for field in fields {
            let NodeField::Data(port) = field else { continue };
            if !port.is_scattered() {
                continue;
            }
            let (field, vertex) = (port.field, &origin.label);
            let sharable = field.direction == Direction::Input && !port.split;
            if let Some(staged) = whole_inputs.get(&port.operand).filter(|_| sharable) {
                port.operand = staged.clone();
                continue;
            }
            let new_label = || labels.add(&vertex.step, "copy", Some((field.name, vertex.kernel)));
            let label = field_labels.entry((vertex.id, field.name)).or_insert_with(new_label);
            let staged = temporary_like(port, field.name, variables)?;
            let view = std::mem::replace(&mut port.operand, staged.clone());
            let copy = |sides| Node::copy(sides, field.element, label, origin.location);
            if field.direction.reads() {
                let copies =
                    if port.split { &mut step.staging_in } else { &mut step.whole_staging };
                copies.push(copy([&view, &staged]));
            }
            if field.direction.writes() {
                step.staging_out.push(copy([&staged, &view]));
            }
            if sharable {
                whole_inputs.insert(view, staged);
            }
        }
    }
    Ok(())
}
