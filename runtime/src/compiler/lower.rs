//! Lower: each vertex and copy becomes a node, and loops that run once or never are dropped.
//!
//! A vertex that was spread over 64 tiles is one node, which remembers which units are on which.

use std::any::TypeId;
use std::collections::HashMap;
use std::sync::Arc;

use index_vec::IndexVec;

use super::draft::{Labels, Lowered, LoweredStep, StepId};
use super::node::{Node, NodeField, Port};
use crate::graph::{ComputeSet, Flow, Graph, Program, SetRecord, Step, VertexRecord};
use crate::plan::{Kernel, Label, Origin};
use crate::vertex::Argument;

struct Lowerer<'a> {
    graph: &'a Graph,
    labels: Labels,
    steps: IndexVec<StepId, LoweredStep>,
    lowered_sets: HashMap<ComputeSet, StepId>,
}

pub(super) fn lower(graph: &Graph, programs: &[Program]) -> Lowered {
    let (labels, steps, lowered_sets) = Default::default();
    let mut lowerer = Lowerer { graph, labels, steps, lowered_sets };
    let programs = programs.iter().map(|program| lowerer.flows(&program.flows)).collect();
    Lowered {
        variables: graph.variables.clone(),
        labels: lowerer.labels,
        steps: lowerer.steps,
        programs,
    }
}

impl Lowerer<'_> {
    fn flows(&mut self, flows: &[Flow<Step>]) -> Vec<Flow<StepId>> {
        let mut lowered = Vec::new();
        for flow in flows {
            match flow {
                Flow::Step(step) => lowered.push(Flow::Step(self.step(step))),
                Flow::Repeat(0, _) => {}
                Flow::Repeat(1, body) => lowered.extend(self.flows(body)),
                _ => lowered.extend(flow.with_bodies(|body| self.flows(body))),
            }
        }
        lowered
    }

    fn step(&mut self, step: &Step) -> StepId {
        let nodes = match step {
            Step::Execute(set) => {
                let id = *self.lowered_sets.entry(*set).or_insert(self.steps.next_idx());
                if id < self.steps.next_idx() {
                    return id;
                }
                self.compute_set(&self.graph.sets[set.index])
            }
            Step::Copy(copy) => {
                let label = self.labels.add(&copy.name(&self.graph.variables).into(), "copy", None);
                vec![Node::copy([&copy.from, &copy.to], copy.element, &label, copy.location)]
            }
        };
        self.steps.push(LoweredStep { nodes, ..LoweredStep::default() })
    }

    fn compute_set(&mut self, set: &SetRecord) -> Vec<Node> {
        let mut labels: HashMap<TypeId, Arc<Label>> = HashMap::new();
        let node = |vertex: &VertexRecord| {
            let new_label = || self.labels.add(&set.name, vertex.signature.display_name(), None);
            let label = labels.entry((vertex.signature.id)()).or_insert_with(new_label).clone();
            let origin =
                Origin { label, tiles: self.graph.unit_tiles(vertex), location: vertex.location };
            let kernel = Kernel::Vertex(vertex.signature);
            let field = |(at, argument): (usize, &Argument)| match argument.clone() {
                Argument::State(value) => NodeField::State(value),
                Argument::Data(operand) => {
                    let field =
                        kernel.tensor_field(at).expect("the graph matches arguments to fields");
                    NodeField::Data(Port {
                        field,
                        split: vertex.signature.fields[at].split,
                        operand,
                    })
                }
            };
            let fields = vertex.arguments.iter().flatten().enumerate().map(field).collect();
            Node { kernel, origin: Arc::new(origin), fields, units: vertex.units(), streams: false }
        };
        set.vertices.iter().map(node).collect()
    }
}
