//! What the passes work on: first steps of nodes, and once those are fused, phases of them.

use std::ops::Range;
use std::sync::Arc;

use index_vec::{IndexVec, index_vec};

use super::node::Node;
use crate::analysis::{LiveRanges, Point};
use crate::base::{LabelId, PhaseId, VariableId, VariableSet};
use crate::graph::{Flow, Variables};
use crate::plan::{Group, Label, Phase};

index_vec::define_index_type! {
    /// A compute set, however often it runs, or one copy.
    pub(super) struct StepId = usize;
}

pub(super) struct Lowered {
    /// The graph's variables, then the compiler's own temporaries.
    pub variables: Variables,
    pub labels: Labels,
    pub steps: IndexVec<StepId, LoweredStep>,
    pub programs: Vec<Vec<Flow<StepId>>>,
}

/// Four lists that run in order. The nodes within each are independent.
#[derive(Clone, Default)]
pub(super) struct LoweredStep {
    /// Copies of fields that are taken whole, which every piece of their vertex waits for.
    pub whole_staging: Vec<Node>,
    pub staging_in: Vec<Node>,
    pub nodes: Vec<Node>,
    pub staging_out: Vec<Node>,
    /// Until swaps are resolved: whether its one node stands for a copy each way.
    pub is_swap: bool,
}

impl LoweredStep {
    pub fn of(nodes: Vec<Node>) -> Self {
        Self { nodes, ..Self::default() }
    }

    pub fn lists(&self) -> [&[Node]; 4] {
        [&self.whole_staging, &self.staging_in, &self.nodes, &self.staging_out]
    }

    pub fn lists_mut(&mut self) -> [&mut [Node]; 4] {
        [&mut self.whole_staging, &mut self.staging_in, &mut self.nodes, &mut self.staging_out]
    }
}

impl Lowered {
    pub fn add_step(&mut self, nodes: Vec<Node>) -> Flow<StepId> {
        Flow::Step(self.steps.push(LoweredStep::of(nodes)))
    }
}

#[derive(Clone, Default)]
pub(super) struct Labels(pub IndexVec<LabelId, Arc<Label>>);

impl Labels {
    pub fn add(
        &mut self,
        step: &Arc<str>,
        kernel: &'static str,
        stages: Option<(&'static str, &'static str)>,
    ) -> Arc<Label> {
        let label = Arc::new(Label { id: self.0.next_idx(), step: step.clone(), kernel, stages });
        self.0.push(label.clone());
        label
    }
}

pub(super) type DraftPhase = Phase<Arc<Node>>;
pub(super) type DraftGroup = Group<Arc<Node>>;

/// A plan whose calls are still nodes, and whose variables have no homes yet.
#[derive(Clone)]
pub(super) struct Draft {
    pub variables: Variables,
    pub labels: Labels,
    /// In program order.
    pub phases: IndexVec<PhaseId, DraftPhase>,
    pub programs: Vec<Vec<Flow<PhaseId>>>,
}

impl Draft {
    /// For each variable, from the first phase or selector that uses it to just past the last.
    pub fn live_ranges(&self) -> IndexVec<VariableId, Range<usize>> {
        let mut live = LiveRanges::default();
        let mut uses = |point: Point<'_, PhaseId>| {
            let mut used = Vec::new();
            match point {
                Point::Step(&phase) => {
                    for node in nodes(&self.phases[phase]) {
                        used.append(&mut node.used());
                    }
                }
                Point::Selector(selector) => used.extend(selector.operand.layout.variables()),
                Point::Exchange(exchange) => used.extend(exchange.variables()),
            }
            used
        };
        for program in &self.programs {
            live.walk(program, &mut uses);
        }
        let mut ranges = index_vec![0..0; self.variables.len()];
        for (variable, range) in live.drain() {
            ranges[variable] = range;
        }
        ranges
    }
}

/// Group after group.
pub(super) fn nodes(phase: &DraftPhase) -> Vec<&Node> {
    let mut nodes: Vec<&Node> = Vec::new();
    for group in &phase.groups {
        for node in &group.calls {
            nodes.push(node);
        }
    }
    nodes
}

pub(super) fn used_by(phase: &DraftPhase) -> VariableSet {
    let mut used = VariableSet::new();
    for node in nodes(phase) {
        used.extend(node.used());
    }
    used
}

/// Each run of consecutive steps, and each other flow alone.
pub(super) fn runs<S>(flows: &[Flow<S>]) -> impl Iterator<Item = &[Flow<S>]> {
    flows.chunk_by(|a, b| matches!((a, b), (Flow::Step(_), Flow::Step(_))))
}

/// The flows as steps, if they are nothing else.
pub(super) fn as_steps<S: Copy>(flows: &[Flow<S>]) -> Option<Vec<S>> {
    let mut steps = Vec::new();
    for flow in flows {
        let Flow::Step(step) = flow else { return None };
        steps.push(*step);
    }
    Some(steps)
}
