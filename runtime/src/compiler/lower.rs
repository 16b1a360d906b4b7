//! Lower: each vertex and copy becomes a node, and loops that run once or never are dropped.
//!
//! A vertex that was spread over 64 tiles is one node, which remembers which units are on which.

use std::any::TypeId;
use std::collections::HashMap;
use std::sync::Arc;

use index_vec::IndexVec;

use super::draft::{Labels, Lowered, LoweredStep, StepId};
use super::node::Node;
use crate::base::{IdMap, Result, Tile};
use crate::graph::{
    ComputeSet, Constant, Cuts, Flow, Graph, Lifetime, Program, Selector, Step, TileRun, Transfer,
    VertexRecord,
};
use crate::plan::{Kernel, Label, Origin};
use crate::vertex::{AccessMap, Argument, built_in};
use crate::view::Operand;

struct Lowerer<'a> {
    graph: &'a Graph,
    lowered: Lowered,
    /// By the compute set's number.
    lowered_sets: IdMap<usize, StepId>,
}

pub(super) fn lower(graph: &Graph, programs: &[Program]) -> Result<Lowered> {
    let lowered = Lowered {
        variables: graph.variables.clone(),
        labels: Labels::default(),
        steps: IndexVec::new(),
        programs: Vec::new(),
    };
    let mut lowerer = Lowerer { graph, lowered, lowered_sets: IdMap::default() };
    for program in programs {
        let flows = lowerer.flows(&program.flows)?;
        lowerer.lowered.programs.push(flows);
    }
    Ok(lowerer.lowered)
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
                    turn.append(&mut self.flows(body)?);
                    lowered.append(&mut Flow::repeated(*times, turn));
                }
                _ => lowered.extend(flow.try_with_bodies(|body| self.flows(body))?),
            }
        }
        Ok(lowered)
    }

    /// A step for before a counted loop, and one for each turn. The count is kept apart from the
    /// counter, which the body may overwrite.
    fn counter(&mut self, counter: &Selector) -> Result<[Flow<StepId>; 2]> {
        let Lowered { variables, labels, .. } = &mut self.lowered;
        let name: Arc<str> =
            format!("counting {}", variables.name_of(&counter.operand.layout)).into();
        let mut new_scalar = |lifetime| -> Result<Operand> {
            let layout = variables.add(&name, 1, counter.element.size, lifetime)?;
            Ok(Operand { layout, ..counter.operand.clone() })
        };
        let zero =
            new_scalar(Lifetime::Constant(Constant::new("zero", &[0; size_of::<u32>()])?.into()))?;
        let next = new_scalar(Lifetime::Temporary)?;
        let start = Node::copy(
            [&zero, &next],
            counter.element,
            &labels.add(&name, "copy", None),
            counter.location,
        );

        let origin = Origin {
            label: labels.add(&name, built_in::COUNT.name, None),
            tiles: vec![TileRun { end: 1, tile: Tile::default() }],
            location: counter.location,
        };
        let operands = vec![(AccessMap::Whole, next), (AccessMap::Whole, counter.operand.clone())];
        let count = Node::new(Kernel::Vertex(built_in::COUNT), origin, operands, 1);
        Ok([start, count].map(|node| self.lowered.add_step(vec![node])))
    }

    /// A loop's count gives nothing, since the loop has seen to it.
    fn step(&mut self, step: &Step) -> Option<StepId> {
        let variables = &self.graph.variables;
        match step {
            Step::Execute(set) => Some(self.compute_set(*set)),
            Step::Copy(transfer) => Some(self.copy(transfer, transfer.name(variables), false)),
            Step::Swap(both) => Some(self.copy(&both[0], both[0].swap_name(variables), true)),
            Step::Count(_) => None,
        }
    }

    fn copy(&mut self, transfer: &Transfer, name: String, is_swap: bool) -> StepId {
        let label = self.lowered.labels.add(&name.into(), "copy", None);
        let node =
            Node::copy([&transfer.from, &transfer.to], transfer.element, &label, transfer.location);
        self.lowered.steps.push(LoweredStep { is_swap, ..LoweredStep::of(vec![node]) })
    }

    fn compute_set(&mut self, set: ComputeSet) -> StepId {
        if let Some(&step) = self.lowered_sets.get(set.index) {
            return step;
        }
        let record = &self.graph.sets[set.index];
        let mut labels: HashMap<TypeId, Arc<Label>> = HashMap::new();
        let mut nodes = Vec::new();
        for vertex in &record.vertices {
            let new_label =
                || self.lowered.labels.add(&record.name, vertex.signature.display_name(), None);
            let label = labels.entry((vertex.signature.id)()).or_insert_with(new_label).clone();
            nodes.push(self.vertex(vertex, label));
        }
        let step = self.lowered.steps.push(LoweredStep::of(nodes));
        self.lowered_sets.insert(set.index, step);
        step
    }

    fn vertex(&self, vertex: &VertexRecord, label: Arc<Label>) -> Node {
        let units = vertex.units();
        let mut operands = Vec::new();
        for (_, operand, access) in vertex.ports() {
            operands.push((access, operand.clone()));
        }
        let mut states = Vec::new();
        for argument in &vertex.arguments {
            if let Some(Argument::State(value)) = argument {
                states.push(value.clone());
            }
        }
        let origin =
            Origin { label, tiles: self.graph.unit_tiles(vertex), location: vertex.location };
        let mut node = Node {
            states,
            lattice: vertex.lattice.clone(),
            piece: vertex.piece(),
            is_coarse: vertex.cuts == Cuts::Few,
            may_be_cut: !matches!(vertex.cuts, Cuts::Every(_)),
            ..Node::new(Kernel::Vertex(vertex.signature), origin, operands, units)
        };
        if let Some(lattice) = vertex.lattice.as_ref().filter(|lattice| !lattice.is_flat) {
            for port in &mut node.ports {
                port.plane = lattice
                    .field(port.field.index)
                    .map(|field| field.shape(&lattice.order)[1..].into());
            }
        }
        node
    }
}
