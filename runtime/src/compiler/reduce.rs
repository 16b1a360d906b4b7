//! Reduce: a reduced field becomes a temporary with a row for each piece, and a later node totals the rows.
//!
//! The temporary is cut with the split fields, so the vertex fuses with its neighbours like any other.

use std::collections::HashMap;
use std::sync::Arc;

use super::draft::{Labels, Lowered, LoweredStep, StepId};
use super::node::{Node, NodeField, Port};
use crate::base::{LabelId, Result};
use crate::graph::{Flow, Lifetime, TileRun, Variables};
use crate::plan::{Kernel, Label, Origin};
use crate::vertex::{Reduction, piece_count};
use crate::view::{Operand, RowShape};

pub(super) fn reduce(lowered: &mut Lowered) -> Result<()> {
    let (mut followers, mut made) = (HashMap::new(), HashMap::new());
    for step in lowered.steps.indices() {
        let Lowered { steps, variables, labels, .. } = lowered;
        let mut totals = Vec::new();
        for node in &mut steps[step].nodes {
            add_totals(node, &mut totals, variables, labels, &mut made)?;
        }
        if !totals.is_empty() {
            followers
                .insert(step, steps.push(LoweredStep { nodes: totals, ..LoweredStep::default() }));
        }
    }
    if !followers.is_empty() {
        lowered.programs.iter_mut().for_each(|flows| *flows = followed(flows, &followers));
    }
    Ok(())
}

fn followed(flows: &[Flow<StepId>], followers: &HashMap<StepId, StepId>) -> Vec<Flow<StepId>> {
    let with_follower = |flow: &Flow<StepId>| match flow {
        Flow::Step(step) => {
            [Some(step), followers.get(step)].map(|step| step.copied().map(Flow::Step))
        }
        _ => [flow.with_bodies(|body| followed(body, followers)), None],
    };
    flows.iter().flat_map(with_follower).flatten().collect()
}

fn add_totals(
    node: &mut Node,
    totals: &mut Vec<Node>,
    variables: &mut Variables,
    labels: &mut Labels,
    made: &mut HashMap<LabelId, Arc<Label>>,
) -> Result<()> {
    let (Kernel::Vertex(signature), Some(piece)) = (node.kernel, node.piece) else { return Ok(()) };
    let (count, Origin { label, tiles, location }) =
        (piece_count(node.units, piece), &*node.origin);
    for (slot, field) in signature.slots().zip(&mut node.fields) {
        let (Some(reduction), NodeField::Data(port)) = (slot.reduction, field) else { continue };
        let (len, element) = (port.operand.layout.len(), port.field.element);
        let width = if matches!(reduction, Reduction::Concatenated) { len / count } else { len };
        // It has a home even if the field is empty.
        let layout = variables.add(
            &format!("pieces of {slot}"),
            (count * width).max(1),
            element.size,
            Lifetime::Temporary,
        )?;
        let results = Operand { layout: layout.part(0..count * width), ..port.operand.clone() };
        let rows = Operand {
            layout,
            rows: Some(RowShape::Uniform { count, width }),
            ..port.operand.clone()
        };
        let out = std::mem::replace(
            port,
            Port { results_of: Some(piece), ..Port::new(port.field, true, rows) },
        )
        .operand;

        let label = made.entry(label.id).or_insert_with(|| labels.add(&label.step, "total", None));
        totals.push(match reduction {
            Reduction::Concatenated => Node::copy([&results, &out], element, label, location),
            Reduction::Combined(combine) => {
                let kernel = Kernel::Total { combine, element, direction: port.field.direction };
                let ports = kernel.tensor_fields().zip([(false, results), (true, out)]);
                let fields = ports
                    .map(|(field, (split, operand))| {
                        NodeField::Data(Port::new(field, split, operand))
                    })
                    .collect();
                Node::new(
                    kernel,
                    Origin {
                        label: label.clone(),
                        tiles: vec![TileRun { end: len, ..tiles[0] }],
                        location,
                    },
                    fields,
                    len,
                )
            }
        });
    }
    Ok(())
}
