//! The plan, as text for its author.

use std::collections::{BTreeMap, BTreeSet};

use super::{Barrier, Label, Memory, Phase, Plan};
use crate::base::text::{count, size};
use crate::base::{PhaseId, VariableId};
use crate::graph::{Flow, Selector};
use crate::machine::tuning::MOST_STEPS;

struct Explainer<'a> {
    plan: &'a Plan,
    text: String,
}

pub(crate) fn explain(plan: &Plan) -> String {
    let mut explainer = Explainer { plan, text: String::new() };
    let (phases, threads) = (count(plan.phases.len(), "phase"), count(plan.threads, "thread"));
    let constants = plan
        .homes
        .iter()
        .filter(|home| matches!(home.memory, Memory::Constant(_)))
        .map(|home| home.bytes);
    let (shared, local) =
        (size(constants.fold(plan.shared_bytes, usize::saturating_add)), size(plan.local_bytes));
    explainer.line(
        0,
        &format!("{phases} on {threads}; {shared} of tensors, and {local} of blocks a thread"),
    );
    for (number, flows) in plan.programs.iter().enumerate() {
        explainer.block(0, &format!("program {number}"), flows);
    }
    explainer.text
}

impl Explainer<'_> {
    fn line(&mut self, depth: usize, line: &str) {
        self.text += &format!("{}{line}\n", "  ".repeat(depth));
    }

    fn selector(&self, selector: &Selector) -> String {
        selector
            .operand
            .layout
            .patches()
            .map(|patch| format!("`{}`", self.plan.homes[patch.variable].name))
            .collect()
    }

    fn block(&mut self, depth: usize, heading: &str, flows: &[Flow<PhaseId>]) {
        self.line(depth, &format!("{heading}:"));
        let depth = depth + 1;
        for flow in flows {
            match flow {
                Flow::Sync => {}
                Flow::Step(number) => self.phase(depth, *number, &self.plan.phases[*number]),
                Flow::Repeat(times, body) => {
                    self.block(depth, &format!("repeat {}", count(*times, "time")), body)
                }
                Flow::While { condition, predicate, body } => {
                    self.block(depth, "loop", condition);
                    self.block(
                        depth,
                        &format!("and while {} is not zero", self.selector(predicate)),
                        body,
                    );
                }
                Flow::Switch { selector, cases, default } => {
                    for (value, arm) in cases {
                        self.block(
                            depth,
                            &format!("if {} is {value}", self.selector(selector)),
                            arm,
                        );
                    }
                    default.iter().for_each(|arm| self.block(depth, "otherwise", arm));
                }
            }
        }
    }

    fn phase(&mut self, depth: usize, number: PhaseId, phase: &Phase) {
        if let Some(reason) = reason(&phase.barrier) {
            self.line(depth, &format!("barrier: {reason}"));
        }
        let threads = match (phase.tasks.len(), phase.ends.len()) {
            (1, _) => "one thread".into(),
            (_, 1) => "small, so one thread unless it proves slow".into(),
            (tasks, width) if width == self.plan.threads => count(tasks, "task"),
            (tasks, width) => format!("{tasks} tasks, on {width} threads unless it proves slow"),
        };
        let fused =
            phase.groups.iter().map(|group| group.calls.len()).max().filter(|&calls| calls > 1);
        let fused = fused.map_or(String::new(), |calls| format!(", {calls} calls fused"));
        let repeat = if phase.repeat > 1 {
            format!(", repeated {} times inside its tasks", phase.repeat)
        } else {
            String::new()
        };
        self.line(depth, &format!("phase {number}: {threads}{fused}{repeat}"));

        let mut labels: Vec<(&Label, usize, usize)> = Vec::new();
        let mut places = BTreeMap::new();
        for call in phase.calls() {
            let label = &*call.origin.label;
            let place = *places.entry(label.id).or_insert(labels.len());
            if place == labels.len() {
                labels.push((label, 0, 0));
            }
            labels[place].1 += 1;
            labels[place].2 = labels[place].2.saturating_add(call.split_bytes() / 2);
        }
        for (label, nodes, bytes) in labels {
            let Label { step, kernel, stages, .. } = label;
            let line = match stages {
                Some((field, vertex)) => format!(
                    "`{step}`: field `{field}` of {vertex} is not contiguous, so {} is staged",
                    size(bytes)
                ),
                None if nodes > 1 => format!("`{step}`: {nodes} x {kernel}"),
                None => format!("`{step}`: {kernel}"),
            };
            self.line(depth + 1, &line);
        }
        for (streamed, heading) in [(false, "shrunk to a block"), (true, "streamed past the cache")]
        {
            let buffers = phase.groups.iter().flat_map(|group| &group.buffers);
            let buffers = buffers.filter(|buffer| buffer.is_streamed == streamed);
            let variables: BTreeSet<VariableId> = buffers.map(|buffer| buffer.variable).collect();
            let mut seen = BTreeSet::new();
            let names = variables.into_iter().map(|variable| &self.plan.homes[variable].name);
            let names = names.filter(|name| seen.insert(*name));
            let names: Vec<_> = names.map(|name| format!("`{name}`")).collect();
            if !names.is_empty() {
                self.line(depth + 1, &format!("{heading}: {}", names.join(", ")));
            }
        }
    }
}

fn reason(barrier: &Barrier) -> Option<String> {
    Some(match barrier {
        Barrier::Control => return None,
        Barrier::Sync => "the program has a `sync` here".into(),
        Barrier::Unoptimised => "optimisation is off".into(),
        Barrier::TooLong => format!("a phase holds at most {MOST_STEPS} steps"),
        Barrier::Conflict(name) => {
            format!("the two sides divide the tensor `{name}` differently, and one writes it")
        }
        Barrier::TooCoarse => "the two sides can be cut alike only into too few parts".into(),
    })
}
