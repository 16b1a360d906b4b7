//! Fuse: steps become phases. A step joins the phase before it if that costs no parallelism worth
//! having.
//!
//! `t = f(x)` and then `y = g(t)` become one group of two calls, with a grain for each element.
//! Were it `y = g(t[1..])`, the group would be one grain. That is still right, but would leave all
//! threads but one idle, so a new phase begins instead.

use std::sync::Arc;

use index_vec::IndexVec;

use super::Mode;
use super::dependence::{Footprints, Merger, Use, Work};
use super::draft::{Draft, DraftGroup, DraftPhase, Lowered, LoweredStep, StepId};
use super::node::Node;
use crate::base::PhaseId;
use crate::graph::{Flow, Variables};
use crate::machine::Machine;
use crate::machine::tuning::MOST_STEPS;
use crate::plan::{Barrier, Group, Phase};

/// Steps that have been fused, and that more may join.
#[derive(Clone)]
struct Fused {
    groups: Vec<DraftGroup>,
    uses: Vec<Use>,
    steps: usize,
}

struct Fuser<'a> {
    variables: &'a Variables,
    mode: Mode,
    machine: &'a Machine,
    footprints: Footprints,
    phases: IndexVec<PhaseId, DraftPhase>,
}

pub(super) fn fuse(lowered: Lowered, mode: Mode, machine: &Machine) -> Draft {
    let Lowered { variables, labels, steps, programs } = lowered;
    let (footprints, phases) = Default::default();
    let mut fuser = Fuser { variables: &variables, mode, machine, footprints, phases };
    let steps = steps.into_iter().map(|step| fuser.with_its_staging(step)).collect();
    let programs = programs.iter().map(|flows| fuser.flows(flows, &steps)).collect();
    Draft { phases: fuser.phases, variables, labels, programs }
}

impl Fuser<'_> {
    fn flows(
        &mut self,
        flows: &[Flow<StepId>],
        steps: &IndexVec<StepId, Vec<Fused>>,
    ) -> Vec<Flow<PhaseId>> {
        let (mut phases, mut open, mut barrier) = (Vec::new(), None, Barrier::Control);
        for flow in flows {
            let Flow::Step(step) = flow else {
                phases.extend(self.close(open.take(), barrier));
                phases.extend(flow.with_bodies(|body| self.flows(body, steps)));
                barrier = if matches!(flow, Flow::Sync) { Barrier::Sync } else { Barrier::Control };
                continue;
            };
            for next in &steps[*step] {
                let Some(last) = &mut open else {
                    open = Some(next.clone());
                    continue;
                };
                if let Err(reason) = self.append(last, next) {
                    let before = std::mem::replace(&mut barrier, reason);
                    phases.extend(self.close(open.replace(next.clone()), before));
                }
            }
        }
        phases.extend(self.close(open, barrier));
        phases
    }

    fn close(&mut self, fused: Option<Fused>, barrier: Barrier) -> Option<Flow<PhaseId>> {
        Some(Flow::Step(self.phases.push(Phase::new(fused?.groups, barrier))))
    }

    /// A step's nodes share temporaries with their staging piece by piece, so they are fused with
    /// that before anything else.
    fn with_its_staging(&mut self, step: LoweredStep) -> Vec<Fused> {
        let mut parts: Vec<Fused> = Vec::new();
        for nodes in [step.staging_in, step.nodes, step.staging_out] {
            let Some(next) = self.independent(nodes) else { continue };
            if parts.last_mut().is_none_or(|last| self.append(last, &next).is_err()) {
                parts.push(next);
            }
        }
        self.independent(step.whole_staging).into_iter().chain(parts).collect()
    }

    fn independent(&mut self, nodes: Vec<Node>) -> Option<Fused> {
        let mut uses = Vec::new();
        for (group, node) in nodes.iter().enumerate().filter(|_| self.mode == Mode::Optimised) {
            uses.extend(
                node.ports().map(|port| self.footprints.use_of(group, port, self.variables)),
            );
        }
        let group = |node: Node| {
            // Checked mode needs all of a vertex in one task.
            let grains = if self.mode == Mode::Checked { 1 } else { node.units.max(1) };
            let (cost, multiple) = (node.cost(), node.piece.unwrap_or(1).min(grains));
            Group { multiple, ..Group::new(vec![Arc::new(node)], grains, cost) }
        };
        let groups: Vec<_> = nodes.into_iter().map(group).collect();
        (!groups.is_empty()).then_some(Fused { groups, uses, steps: 1 })
    }

    /// Appends `next` to `last`, or says why not and changes nothing.
    fn append(&self, last: &mut Fused, next: &Fused) -> Result<(), Barrier> {
        if self.mode != Mode::Optimised {
            return Err(Barrier::Unoptimised);
        } else if last.steps + next.steps > MOST_STEPS {
            return Err(Barrier::TooLong);
        }
        let mut uses = [&last.uses[..], &next.uses].concat();
        uses[last.uses.len()..].iter_mut().for_each(|used| used.group += last.groups.len());
        let work = |group: &DraftGroup| Work {
            grains: group.grains,
            multiple: group.multiple,
            cost: group.cost,
        };
        let works: Vec<Work> = last.groups.iter().chain(&next.groups).map(work).collect();
        let (before, after) = works.split_at(last.groups.len());
        let apart = [grain_and_total(before), grain_and_total(after)];

        let mut merger = Merger::new(works);
        let unlike_at = self.footprints.merge_conflicting(&uses, &mut merger);
        let unlike_at = unlike_at.map_err(|_too_irregular| Barrier::TooCoarse)?;
        let (works, numbers) = merger.finish();
        if !self.machine.accepts_fusion(grain_and_total(&works), apart) {
            let name = unlike_at.map(|element| self.variables.holding(element).name.clone());
            return Err(name.map_or(Barrier::TooCoarse, Barrier::Conflict));
        }

        let empty = |work: &Work| Group {
            multiple: work.multiple,
            ..Group::new(Vec::new(), work.grains, work.cost)
        };
        let old = std::mem::replace(&mut last.groups, works.iter().map(empty).collect());
        for (group, &number) in old.into_iter().chain(next.groups.iter().cloned()).zip(&numbers) {
            match &mut last.groups[number].calls {
                calls if calls.is_empty() => *calls = group.calls,
                calls => calls.extend(group.calls),
            }
        }
        uses.iter_mut().for_each(|used| used.group = numbers[used.group]);
        uses.sort();
        uses.dedup();
        (last.uses, last.steps) = (uses, last.steps + next.steps);
        Ok(())
    }
}

/// The cost of the costliest grain, which no number of threads can shorten, and of the whole.
fn grain_and_total(works: &[Work]) -> (usize, usize) {
    let grain = works.iter().map(Work::least_cost).fold(1, usize::max);
    (grain, works.iter().map(|work| work.cost).fold(0, usize::saturating_add))
}
