//! Walks the programs, lowering each step and offering it to the phase before it.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use super::fuse::{Barrier, Footprints, Stage};
use super::lower::{Lowered, Lowerer};
use super::node::{Label, Node};
use crate::exec::plan::Flow;
use crate::graph::Variable;
use crate::machine::Machine;
use crate::program::Step;
use crate::{ComputeSet, Graph, Program, Result};

pub(super) struct Schedule {
    /// For each program. A [`Flow::Phase`] counts in `stages`, which are in program order.
    pub flows: Vec<Vec<Flow>>,
    pub stages: Vec<Stage>,
    pub variables: Vec<Variable>,
    pub labels: Vec<Arc<Label>>,
}

struct Scheduler<'a> {
    graph: &'a Graph,
    machine: &'a Machine,
    optimize: bool,
    lowerer: Lowerer<'a>,
    footprints: Footprints,
    lowered_sets: HashMap<ComputeSet, Rc<[Stage]>>,
    stages: Vec<Stage>,
}

/// A straight run of flows in the making.
struct Sequence {
    flows: Vec<Flow>,
    /// What keeps the next step out of the last stage, if anything does.
    barrier: Option<Barrier>,
    has_sync: bool,
}

pub(super) fn schedule(
    graph: &Graph,
    programs: &[Program],
    optimize: bool,
    machine: &Machine,
) -> Result<Schedule> {
    let mut scheduler = Scheduler {
        graph,
        machine,
        optimize,
        lowerer: Lowerer::new(graph, optimize),
        footprints: Footprints::default(),
        lowered_sets: HashMap::new(),
        stages: Vec::new(),
    };
    let flows =
        programs.iter().map(|program| scheduler.flows(&program.steps)).collect::<Result<_>>()?;
    let Scheduler { stages, lowerer: Lowerer { variables, labels, .. }, .. } = scheduler;
    Ok(Schedule { flows, stages, variables, labels })
}

impl Scheduler<'_> {
    fn flows(&mut self, steps: &[Step]) -> Result<Vec<Flow>> {
        Ok(self.sequence(steps)?.flows)
    }

    fn sequence(&mut self, steps: &[Step]) -> Result<Sequence> {
        let mut sequence =
            Sequence { flows: Vec::new(), barrier: Some(Barrier::Control), has_sync: false };
        steps.iter().try_for_each(|step| self.step(step, &mut sequence))?;
        Ok(sequence)
    }

    fn step(&mut self, step: &Step, sequence: &mut Sequence) -> Result<()> {
        let control = match step {
            Step::Execute(set) => {
                self.lowered_set(*set)?.iter().for_each(|stage| self.append(stage, sequence));
                return Ok(());
            }
            Step::Copy(transfer) => {
                let lowered = self.lowerer.transfer(transfer)?;
                self.stages_of(lowered).iter().for_each(|stage| self.append(stage, sequence));
                return Ok(());
            }
            Step::Sync => {
                (sequence.barrier, sequence.has_sync) = (Some(Barrier::Sync), true);
                return Ok(());
            }
            Step::Repeat(0, _) => return Ok(()),
            Step::Repeat(1, body) => {
                return body.iter().try_for_each(|step| self.step(step, sequence));
            }
            Step::Repeat(times, body) => {
                let body = self.sequence(body)?;
                sequence.has_sync |= body.has_sync;
                self.repeat(*times, body)
            }
            Step::While { condition, predicate, body } => Flow::While {
                condition: self.flows(condition)?,
                predicate: predicate.clone(),
                body: self.flows(body)?,
            },
            Step::Switch { selector, cases, default } => {
                let cases = cases
                    .iter()
                    .map(|(value, arm)| Ok((*value, self.flows(arm)?)))
                    .collect::<Result<_>>()?;
                let default = default.as_ref().map(|arm| self.flows(arm)).transpose()?;
                Flow::Switch { selector: selector.clone(), cases, default }
            }
        };
        sequence.flows.push(control);
        sequence.barrier = Some(Barrier::Control);
        Ok(())
    }

    /// A phase's tasks are independent of one another, so each can do all of its own iterations.
    fn repeat(&mut self, times: usize, body: Sequence) -> Flow {
        match body.flows[..] {
            [] => Flow::Repeat(0, Vec::new()),
            [Flow::Phase(only)]
                if self.optimize
                    && !body.has_sync
                    && self.stages[only].repeat.checked_mul(times).is_some() =>
            {
                self.stages[only].repeat *= times;
                Flow::Phase(only)
            }
            _ => Flow::Repeat(times, body.flows),
        }
    }

    fn append(&mut self, stage: &Stage, sequence: &mut Sequence) {
        let mut stages = std::mem::take(&mut self.stages);
        if self.push(&mut stages, stage, sequence.barrier.take()) {
            sequence.flows.push(Flow::Phase(stages.len() - 1));
            stages.iter_mut().rev().skip(1).take(1).for_each(Stage::close);
        }
        self.stages = stages;
    }

    /// Fuses `stage` into the last of `stages` if it can. Otherwise adds it, and returns true.
    fn push(&self, stages: &mut Vec<Stage>, stage: &Stage, barrier: Option<Barrier>) -> bool {
        let fused = match (barrier, stages.last_mut()) {
            (Some(barrier), _) => Err(barrier),
            (None, None) => Err(Barrier::Control),
            _ if !self.optimize => Err(Barrier::Unoptimised),
            (None, Some(last)) => {
                last.fuse(stage, &self.footprints, &self.lowerer.variables, self.machine)
            }
        };
        let Err(barrier) = fused else { return false };
        let mut stage = stage.clone();
        stage.barrier = barrier;
        stages.push(stage);
        true
    }

    fn lowered_set(&mut self, set: ComputeSet) -> Result<Rc<[Stage]>> {
        if !self.lowered_sets.contains_key(&set) {
            let lowered = self.lowerer.compute_set(self.graph.set(set)?)?;
            let stages = self.stages_of(lowered);
            self.lowered_sets.insert(set, stages.into());
        }
        Ok(self.lowered_sets[&set].clone())
    }

    fn stages_of(&mut self, Lowered { whole_staging, steps }: Lowered) -> Vec<Stage> {
        let mut stages = Vec::new();
        for stage in steps.map(|nodes| self.stage(nodes)).into_iter().flatten() {
            match stages.is_empty() {
                true => stages.push(stage),
                false => _ = self.push(&mut stages, &stage, None),
            }
        }
        self.stage(whole_staging).into_iter().chain(stages).collect()
    }

    fn stage(&mut self, nodes: Vec<Node>) -> Option<Stage> {
        let footprints = self.optimize.then_some(&mut self.footprints);
        (!nodes.is_empty()).then(|| Stage::new(nodes, &self.lowerer.variables, footprints))
    }
}
