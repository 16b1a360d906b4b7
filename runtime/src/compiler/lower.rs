//! Lower: each vertex and copy becomes a node, and loops that run once or never are dropped.
//!
//! A vertex that was spread over 64 tiles is one node, which remembers which units are on which.

use std::any::TypeId;
use std::collections::HashMap;
use std::sync::Arc;

use super::draft::{Lowered, LoweredStep, StepId};
use super::node::{Node, NodeField, Port};
use crate::base::{Result, Tile};
use crate::graph::{
    ComputeSet, Constant, Cuts, Flow, Graph, Lifetime, Program, Selector, SetRecord, Step, TileRun,
    Transfer, VertexRecord,
};

use crate::plan::{Kernel, Label, Origin};
use crate::vertex::{Argument, Slot, built_in};
use crate::view::Operand;

struct Lowerer<'a> {
    graph: &'a Graph,

    lowered: Lowered,
    lowered_sets: HashMap<ComputeSet, StepId>,
}

pub(super) fn lower(graph: &Graph, programs: &[Program]) -> Result<Lowered> {
    let (labels, steps, lowered_sets) = Default::default();
    let lowered =
        Lowered { variables: graph.variables.clone(), labels, steps, programs: Vec::new() };
    let mut lowerer = Lowerer { graph, lowered, lowered_sets };
    let programs =
        programs.iter().map(|program| lowerer.flows(&program.flows)).collect::<Result<_>>()?;
    Ok(Lowered { programs, ..lowerer.lowered })
}

impl Lowerer<'_> {
    fn flows(&mut self, flows: &[Flow<Step>]) -> Result<Vec<Flow<StepId>>> {
        let mut lowered = Vec::new();
        for flow in flows {
            match flow {
                Flow::Step(step) => lowered.extend(self.step(step).map(Flow::Step)),
                Flow::Repeat(0, _) => {}
                Flow::Repeat(times, body) => {
                    let mut turn = Vec::new();
                    if let Some(Flow::Step(Step::Count(counter))) = body.first() {
                        let [start, count] = self.counter(counter)?;
                        lowered.push(start);
                        turn.push(count);
                    }
                    turn.extend(self.flows(body)?);
                    lowered.extend(Flow::repeated(*times, turn));
                }
                _ => lowered.extend(flow.try_with_bodies(|body| self.flows(body))?),
            }
        }
        Ok(lowered)
    }

    /// A step for before a counted loop, and one for each turn. The count is kept apart from the
    /// counter, which the body may overwrite.
    fn counter(
        &mut self,
        Selector { operand, element, location, .. }: &Selector,
    ) -> Result<[Flow<StepId>; 2]> {
        let Lowered { variables, labels, .. } = &mut self.lowered;
        let name = format!("counting {}", variables.name_of(&operand.layout));
        let zero = Lifetime::Constant(Constant::new("zero", &[0; size_of::<u32>()])?.into());
        let mut scalar = |lifetime| {
            Ok(Operand {
                layout: variables.add(&name, 1, element.size, lifetime)?,
                ..operand.clone()
            })
        };
        let (zero, next): (Result<_>, Result<_>) = (scalar(zero), scalar(Lifetime::Temporary));
        let (name, next) = (name.into(), next?);
        let start =
            Node::copy([&zero?, &next], *element, &labels.add(&name, "copy", None), location);
        let kernel = Kernel::Vertex(built_in::COUNT);
        let port = |(field, operand)| NodeField::Data(Port::new(field, false, operand));
        let fields = kernel.tensor_fields().zip([next, operand.clone()]).map(port).collect();
        let tiles = vec![TileRun { end: 1, tile: Tile::default() }];
        let origin =
            Origin { label: labels.add(&name, built_in::COUNT.name, None), tiles, location };
        let count = Node::new(kernel, origin, fields, 1);
        Ok([start, count].map(|node| self.lowered.add_step(vec![node])))
    }

    fn step(&mut self, step: &Step) -> Option<StepId> {
        let (next, variables) = (self.lowered.steps.next_idx(), &self.graph.variables);
        let mut copy = |copy: &Transfer, name: String| {
            let label = self.lowered.labels.add(&name.into(), "copy", None);
            vec![Node::copy([&copy.from, &copy.to], copy.element, &label, copy.location)]
        };
        let nodes = match step {
            Step::Execute(set) => match *self.lowered_sets.entry(*set).or_insert(next) {
                id if id < next => return Some(id),
                _ => self.compute_set(&self.graph.sets[set.index]),
            },
            Step::Copy(transfer) => copy(transfer, transfer.name(variables)),
            Step::Swap(both) => copy(&both[0], both[0].swap_name(variables)),
            Step::Count(_) => return None,
        };
        let is_swap = matches!(step, Step::Swap(_));
        Some(self.lowered.steps.push(LoweredStep { nodes, is_swap, ..LoweredStep::default() }))
    }

    fn compute_set(&mut self, set: &SetRecord) -> Vec<Node> {
        let mut labels: HashMap<TypeId, Arc<Label>> = HashMap::new();
        let node = |vertex: &VertexRecord| {
            let new_label =
                || self.lowered.labels.add(&set.name, vertex.signature.display_name(), None);
            let label = labels.entry((vertex.signature.id)()).or_insert_with(new_label).clone();
            let (piece, tiles) = (vertex.piece(), self.graph.unit_tiles(vertex));
            let origin = Origin { label, tiles, location: vertex.location };
            let kernel = Kernel::Vertex(vertex.signature);
            let (mut tensors, units) = (kernel.tensor_fields(), vertex.units());
            let field = |(slot, argument): (Slot, &Argument)| match argument.clone() {
                Argument::State(value) => NodeField::State(value),
                Argument::Data(operand) => {
                    let field = tensors.next().expect("the graph matches arguments to fields");
                    let halo = if slot.halo { operand.units() - units } else { 0 };
                    NodeField::Data(Port {
                        halo,
                        ..Port::new(field, slot.split || slot.halo, operand)
                    })
                }
            };
            let fields = vertex
                .signature
                .slots()
                .zip(vertex.arguments.iter().flatten())
                .map(field)
                .collect();
            Node {
                piece,
                is_coarse: vertex.cuts == Cuts::Few,
                may_be_cut: !matches!(vertex.cuts, Cuts::Every(_)),
                ..Node::new(kernel, origin, fields, units)
            }
        };
        set.vertices.iter().map(node).collect()
    }
}
