//! Reduce: a reduced field becomes a temporary with a row for each piece, and the next step totals the rows.
//!
//! The temporary is cut with the split fields, so the vertex fuses with its neighbours like any other.

use std::sync::Arc;

use super::draft::{Labels, Lowered, LoweredStep, StepId};
use super::node::Node;
use super::port::Port;
use crate::base::{IdMap, LabelId, Result};
use crate::graph::{Flow, Lifetime, TileRun, Variables};
use crate::plan::{Kernel, Label, Origin};
use crate::vertex::{AccessMap, Reduction, piece_count};
use crate::view::{Operand, RowShape};

struct Reducer<'a> {
    variables: &'a mut Variables,
    labels: &'a mut Labels,
    /// For the label of each vertex, that of its totals.
    total_labels: IdMap<LabelId, Arc<Label>>,
}

pub(super) fn reduce(lowered: &mut Lowered) -> Result<()> {
    let Lowered { variables, labels, steps, programs } = lowered;
    let mut reducer = Reducer { variables, labels, total_labels: IdMap::default() };
    let mut followers = IdMap::default();
    for step in steps.indices() {
        let mut totals = Vec::new();
        for node in &mut steps[step].nodes {
            reducer.reduce_fields(node, &mut totals)?;
        }
        if !totals.is_empty() {
            followers.insert(step, steps.push(LoweredStep::of(totals)));
        }
    }
    if !followers.is_empty() {
        for program in programs {
            *program = with_followers(program, &followers);
        }
    }
    Ok(())
}

fn with_followers(flows: &[Flow<StepId>], followers: &IdMap<StepId, StepId>) -> Vec<Flow<StepId>> {
    let mut all = Vec::new();
    for flow in flows {
        if let Flow::Step(step) = *flow {
            all.push(Flow::Step(step));
            all.extend(followers.get(step).copied().map(Flow::Step));
        } else {
            all.extend(flow.with_bodies(|body| with_followers(body, followers)));
        }
    }
    all
}

impl Reducer<'_> {
    /// Has each reduced field of a node hold its pieces' results, and adds what takes those on to `totals`.
    fn reduce_fields(&mut self, node: &mut Node, totals: &mut Vec<Node>) -> Result<()> {
        let Kernel::Vertex(signature) = node.kernel else { return Ok(()) };
        let Some(piece) = node.piece else { return Ok(()) };
        let count = piece_count(node.units, piece);
        let tensor_slots = signature.slots().filter(|slot| slot.is_tensor());
        for (slot, port) in tensor_slots.zip(&mut node.ports) {
            let Some(reduction) = slot.reduction else { continue };
            let out = port.operand().clone();
            let is_concatenated = matches!(reduction, Reduction::Concatenated);
            let width = if is_concatenated { out.layout.len() / count } else { out.layout.len() };
            let rows = Some(RowShape::Uniform { count, width });
            port.access = AccessMap::Split { rate: piece, reach: 0 };
            port.holds_results = true;
            if is_concatenated && out.layout.as_dense().is_some() {
                port.connect(Operand { rows, ..out });
                continue;
            }
            // It has a home even if the field is empty.
            let len = (count * width).max(1);
            let name = format!("pieces of {slot}");
            let layout =
                self.variables.add(&name, len, port.field.element.size, Lifetime::Temporary)?;
            let results = Operand { layout: layout.part(0..count * width), ..out.clone() };
            port.connect(Operand { layout, rows, ..out.clone() });
            totals.push(self.total(reduction, [results, out], port, &node.origin));
        }
        Ok(())
    }

    /// The node that makes the field `out` from the `results` of one port of a vertex.
    fn total(
        &mut self,
        reduction: Reduction,
        [results, out]: [Operand; 2],
        port: &Port,
        vertex: &Origin,
    ) -> Node {
        let new_label = || self.labels.add(&vertex.label.step, "total", None);
        let label = self.total_labels.get_or_insert_with(vertex.label.id, new_label).clone();
        let element = port.field.element;
        let Reduction::Combined(combine) = reduction else {
            return Node::copy([&results, &out], element, &label, vertex.location);
        };
        let units = out.layout.len();
        let tiles = vec![TileRun { end: units, tile: vertex.tiles[0].tile }];
        let origin = Origin { label, tiles, location: vertex.location };
        let kernel = Kernel::Total { combine, element, direction: port.field.direction };
        Node::new(
            kernel,
            origin,
            vec![(AccessMap::Whole, results), (AccessMap::ONE_TO_ONE, out)],
            units,
        )
    }
}
