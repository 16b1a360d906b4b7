//! Reduce: a reduced field becomes a temporary with a row for each piece, and a later node totals the rows.
//!
//! The temporary is cut with the split fields, so the vertex fuses with its neighbours like any other. A small
//! total waits until some step needs it, and so parts no stencil from the next.

use crate::machine::tuning::{MOST_STEPS, SCALAR_BYTES};
use std::collections::{HashMap, HashSet};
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
        lowered.programs =
            lowered.programs.iter().map(|flows| followed(flows, &followers, lowered)).collect();
    }
    Ok(())
}

fn followed(
    flows: &[Flow<StepId>],
    followers: &HashMap<StepId, StepId>,
    lowered: &Lowered,
) -> Vec<Flow<StepId>> {
    let ports = |step: StepId| lowered.steps[step].nodes.iter().flat_map(Node::ports);
    let variables = |step| ports(step).flat_map(|port| port.operand.layout.variables());
    let (mut all, mut waiting, mut theirs) = (Vec::new(), Vec::new(), HashSet::new());
    for flow in flows {
        let step = if let &Flow::Step(step) = flow { Some(step) } else { None };
        if waiting.len() >= MOST_STEPS
            || step.is_none_or(|step| variables(step).any(|used| theirs.contains(&used)))
        {
            all.append(&mut waiting);
            theirs.clear();
        }
        all.push(
            flow.with_bodies(|body| followed(body, followers, lowered))
                .unwrap_or_else(|| flow.clone()),
        );
        if let Some(&totals) = step.and_then(|step| followers.get(&step)) {
            waiting.push(Flow::Step(totals));
            theirs.extend(variables(totals));
            if ports(totals)
                .any(|port| port.field.direction.writes() && port.bytes() > SCALAR_BYTES)
            {
                all.append(&mut waiting);
                theirs.clear();
            }
        }
    }
    all.append(&mut waiting);
    all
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
        let shape = Some(RowShape::Uniform { count, width });
        if matches!(reduction, Reduction::Concatenated) && port.operand.layout.as_dense().is_some()
        {
            (port.results_of, port.split, port.operand.rows) = (Some(piece), true, shape);
            continue;
        }
        // It has a home even if the field is empty.
        let layout = variables.add(
            &format!("pieces of {slot}"),
            (count * width).max(1),
            element.size,
            Lifetime::Temporary,
        )?;
        let results = Operand { layout: layout.part(0..count * width), ..port.operand.clone() };
        let rows = Operand { layout, rows: shape, ..port.operand.clone() };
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
