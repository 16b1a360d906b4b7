//! What the passes work on: first steps of nodes, and once those are fused, phases of them.

use std::ops::Range;
use std::sync::Arc;

use index_vec::{IndexVec, index_vec};

use super::node::Node;
use crate::analysis::{LiveRanges, Point};
use crate::base::{LabelId, PhaseId, VariableId};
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
#[derive(Default)]
pub(super) struct LoweredStep {
    /// Copies of fields that are taken whole, which every piece of their vertex waits for.
    pub whole_staging: Vec<Node>,
    pub staging_in: Vec<Node>,
    pub nodes: Vec<Node>,
    pub staging_out: Vec<Node>,
    /// Until swaps are resolved: whether its one node stands for a copy each way.
    pub is_swap: bool,
}

impl Lowered {
    pub fn add_step(&mut self, nodes: Vec<Node>) -> Flow<StepId> {
        Flow::Step(self.steps.push(LoweredStep { nodes, ..LoweredStep::default() }))
    }
}

#[derive(Default)]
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
pub(super) struct Draft {
    pub variables: Variables,
    pub labels: Labels,
    /// In program order.
    pub phases: IndexVec<PhaseId, DraftPhase>,
    pub programs: Vec<Vec<Flow<PhaseId>>>,
}

impl Draft {
    pub fn groups_mut(&mut self) -> impl Iterator<Item = &mut DraftGroup> {
        self.phases.iter_mut().flat_map(|phase| &mut phase.groups)
    }

    /// For each variable, from the first phase or selector that uses it to just past the last.
    pub fn live_ranges(&self) -> IndexVec<VariableId, Range<usize>> {
        let (mut live, mut ranges) =
            (LiveRanges::default(), index_vec![0..0; self.variables.len()]);
        let mut uses = |point| -> Vec<VariableId> {
            match point {
                Point::Step(&phase) => variables(&self.phases[phase]).collect(),
                Point::Selector(selector) => selector.operand.layout.variables().collect(),
                Point::Exchange(exchange) => exchange.variables().collect(),
            }
        };
        self.programs.iter().for_each(|flows| live.walk::<PhaseId, _>(flows, &mut uses));
        live.drain().for_each(|(variable, range)| ranges[variable] = range);
        ranges
    }
}

/// The variables that a phase uses, each as often as it does.
pub(super) fn variables(phase: &DraftPhase) -> impl Iterator<Item = VariableId> {
    let nodes = phase.groups.iter().flat_map(|group| &group.calls);
    nodes.flat_map(|node| node.ports()).flat_map(|port| port.operand.layout.variables())
}
