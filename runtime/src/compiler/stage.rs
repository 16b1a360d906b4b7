//! Stage: what cannot be passed or copied in place goes through a temporary.
//!
//! A vertex that updates `x.reverse(0)` becomes a copy from that view to a new, contiguous
//! temporary, the vertex on the temporary, and a copy back. Later passes fuse the three and shrink
//! the temporary like any other.

use std::collections::HashMap;
use std::sync::Arc;

use super::draft::{Labels, Lowered, LoweredStep};
use super::node::Node;
use super::port::Port;
use crate::analysis::overlap;
use crate::base::{LabelId, Result, VariableSet};
use crate::graph::{Lifetime, Variables};
use crate::plan::Label;
use crate::view::Operand;

struct Stager<'a> {
    variables: &'a mut Variables,
    labels: &'a mut Labels,
    /// For the label of a vertex and the name of its field, the label of that field's copies.
    field_labels: HashMap<(LabelId, &'static str), Arc<Label>>,
}

pub(super) fn stage(lowered: &mut Lowered) -> Result<()> {
    let Lowered { variables, labels, steps, .. } = lowered;
    let mut stager = Stager { variables, labels, field_labels: HashMap::new() };
    for step in steps {
        stager.stage_copies(step)?;
        stager.stage_fields(step)?;
    }
    Ok(())
}

impl Stager<'_> {
    /// Contiguous room for the elements of a port, in the same rows.
    fn temporary_like(&mut self, port: &Port, name: &str) -> Result<Operand> {
        let name = format!("staged {name}");
        let layout = self.variables.add(
            &name,
            port.layout().len(),
            port.field.element.size,
            Lifetime::Temporary,
        )?;
        Ok(Operand { layout, ..port.operand().clone() })
    }

    /// A copy becomes two if both its sides are scattered, or if its source may be overwritten.
    fn stage_copies(&mut self, step: &mut LoweredStep) -> Result<()> {
        let mut copies = 0;
        let mut written = VariableSet::new();
        for copy in step.nodes.iter().filter(|node| node.is_copy()) {
            copies += 1;
            written.extend(copy.written());
        }
        for copy in step.nodes.iter_mut().filter(|node| node.is_copy()) {
            let [from, to] = &mut copy.ports[..] else { unreachable!("a copy has two sides") };
            // Only a copy that is alone is worth an exact answer.
            let is_overwritten = || match copies {
                1 => overlap(self.variables, from.layout(), to.layout()),
                _ => from.layout().variables().any(|variable| written.contains(&variable)),
            };
            if (from.is_scattered() && to.is_scattered()) || is_overwritten() {
                let staged = self.temporary_like(from, "copy")?;
                let origin = &copy.origin;
                step.staging_in.push(Node::copy(
                    [from.operand(), &staged],
                    from.field.element,
                    &origin.label,
                    origin.location,
                ));
                from.connect(staged);
            }
        }
        Ok(())
    }

    /// Gives each scattered field a temporary, with a copy before its vertex, after it, or both.
    fn stage_fields(&mut self, step: &mut LoweredStep) -> Result<()> {
        let mut whole_inputs: HashMap<Operand, Operand> = HashMap::new();
        for node in step.nodes.iter_mut().filter(|node| !node.is_copy()) {
            for port in node.ports.iter_mut().filter(|port| port.is_scattered()) {
                let view = port.operand().clone();
                let is_whole_input = !port.writes() && !port.is_split();
                if is_whole_input && let Some(staged) = whole_inputs.get(&view) {
                    port.connect(staged.clone());
                    continue;
                }
                let label = self.label_for(&node.origin.label, port.field.name);
                let staged = self.temporary_like(port, port.field.name)?;
                let copy =
                    |sides| Node::copy(sides, port.field.element, &label, node.origin.location);
                if port.reads() {
                    let copies = if port.is_split() {
                        &mut step.staging_in
                    } else {
                        &mut step.whole_staging
                    };
                    copies.push(copy([&view, &staged]));
                }
                if port.writes() {
                    step.staging_out.push(copy([&staged, &view]));
                }
                if is_whole_input {
                    whole_inputs.insert(view, staged.clone());
                }
                port.connect(staged);
            }
        }
        Ok(())
    }

    fn label_for(&mut self, vertex: &Label, field: &'static str) -> Arc<Label> {
        let new_label = || self.labels.add(&vertex.step, "copy", Some((field, vertex.kernel)));
        self.field_labels.entry((vertex.id, field)).or_insert_with(new_label).clone()
    }
}
