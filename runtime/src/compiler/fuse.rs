//! Fuse: steps become phases. A step joins the phase before it if that costs no parallelism worth
//! having.
//!
//! `t = f(x)` and then `y = g(t)` become one group of two calls, with a grain for each element.
//! Were it `y = g(t[1..])`, the group would be one grain. That is still right, but would leave all
//! threads but one idle, so a new phase begins instead.
//!
//! The groups of a phase are independent, so a boundary need not follow program order. In `r = rate();
//! t = f(x); y = g(t, r)`, only `rate` is in the way of `g`. It runs ahead, and `f` waits for its consumer.

use std::sync::Arc;

use index_vec::IndexVec;

use super::Mode;
use super::dependence::{Footprints, Granularity, Merged, Merger, Use, drop_repeats};
use super::draft::{Draft, DraftGroup, DraftPhase, Lowered, LoweredStep, StepId, as_steps, runs};
use super::node::Node;
use crate::base::{LabelId, PhaseId};
use crate::graph::{Flow, Variables};
use crate::machine::Machine;
use crate::machine::tuning::{Costs, MOST_STEPS};
use crate::plan::{Barrier, Group, Phase};

/// Steps that have been fused, and that more may join.
#[derive(Clone)]
struct Fused {
    groups: Vec<DraftGroup>,
    uses: Vec<Use>,
    steps: usize,
    barrier: Barrier,
}

/// How a step stands to a group, from the least in its way to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Relation {
    Independent,
    CutAlike,
    CutDifferently,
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
    let mut fuser = Fuser {
        variables: &variables,
        mode,
        machine,
        footprints: Footprints::default(),
        phases: IndexVec::new(),
    };
    let mut staged_steps = IndexVec::new();
    for step in steps {
        staged_steps.push(fuser.with_its_staging(step));
    }
    let programs = programs.iter().map(|flows| fuser.flows(flows, &staged_steps)).collect();
    Draft { phases: fuser.phases, variables, labels, programs }
}

impl Fuser<'_> {
    /// A step's nodes share temporaries with their staging piece by piece, so they are fused with
    /// that before anything else.
    fn with_its_staging(&mut self, step: LoweredStep) -> Vec<Fused> {
        let mut parts: Vec<Fused> = Vec::new();
        for nodes in [step.staging_in, step.nodes, step.staging_out] {
            if nodes.is_empty() {
                continue;
            }
            let next = self.independent(nodes);
            if parts.last_mut().is_none_or(|last| self.append(last, &next).is_err()) {
                parts.push(next);
            }
        }
        if !step.whole_staging.is_empty() {
            parts.insert(0, self.independent(step.whole_staging));
        }
        parts
    }

    /// A group for each node.
    fn independent(&mut self, nodes: Vec<Node>) -> Fused {
        let mut fused =
            Fused { groups: Vec::new(), uses: Vec::new(), steps: 1, barrier: Barrier::Control };
        for node in nodes {
            if self.mode == Mode::Optimised {
                for port in &node.ports {
                    fused.uses.push(self.footprints.use_of(
                        fused.groups.len(),
                        port,
                        self.variables,
                    ));
                }
            }
            // Checked mode needs all of a vertex in one task.
            let grains = if self.mode == Mode::Checked { 1 } else { node.units.max(1) };
            let multiple = node.piece.unwrap_or(1).min(grains);
            let cost = node.cost();
            fused.groups.push(Group { multiple, ..Group::new(vec![Arc::new(node)], grains, cost) });
        }
        fused
    }

    fn flows(
        &mut self,
        flows: &[Flow<StepId>],
        steps: &IndexVec<StepId, Vec<Fused>>,
    ) -> Vec<Flow<PhaseId>> {
        let mut formed = Vec::new();
        let mut barrier = Barrier::Control;
        for run in runs(flows) {
            let Some(run) = as_steps(run) else {
                formed.extend(run[0].with_bodies(|body| self.flows(body, steps)));
                barrier = if let Flow::Sync(op) = &run[0] {
                    Barrier::Sync(op.clone())
                } else {
                    Barrier::Control
                };
                continue;
            };
            let mut phases = Vec::new();
            let parts: Vec<&Fused> = run.iter().flat_map(|&step| &steps[step]).collect();
            for parts in
                parts.chunk_by(|a, b| a.only_copy().is_some_and(|it| Some(it) == b.only_copy()))
            {
                match self.as_one(parts) {
                    Some(all) => self.place(&mut phases, &all),
                    None => parts.iter().for_each(|part| self.place(&mut phases, part)),
                }
            }
            if let Some(first) = phases.first_mut() {
                first.barrier = barrier.clone();
            }
            for Fused { groups, barrier, .. } in phases {
                formed.push(Flow::Step(self.phases.push(Phase::new(groups, barrier))));
            }
        }
        formed
    }

    /// The copies of a swap stay together, so that their temporary shrinks.
    fn as_one(&self, copies: &[&Fused]) -> Option<Fused> {
        let [first, rest @ ..] = copies else { return None };
        let mut all = (!rest.is_empty()).then(|| Fused::clone(first))?;
        rest.iter().all(|next| self.append(&mut all, next).is_ok()).then_some(all)
    }

    /// Adds `next` to the last phase, or to the part of that which it needs, or else as a new phase.
    fn place(&self, phases: &mut Vec<Fused>, next: &Fused) {
        let Some(last) = phases.last_mut() else { return phases.push(next.clone()) };
        let Err(barrier) = self.append(last, next) else { return };
        let Some(Regrouped { ahead, with_next }) = self.regroup(last, next) else {
            return phases.push(Fused { barrier, ..next.clone() });
        };
        phases.pop();
        // What was parted only by a phase's length is not tried again.
        let has_joined_earlier = ahead.barrier != Barrier::TooLong
            && phases.last_mut().is_some_and(|before| self.append(before, &ahead).is_ok());
        if !has_joined_earlier {
            phases.push(ahead);
        }
        phases.push(Fused { barrier, ..with_next });
    }

    /// Parts `last`, if some of its groups could fuse with `next` and others are in the way.
    fn regroup(&self, last: &Fused, next: &Fused) -> Option<Regrouped> {
        if self.mode != Mode::Optimised || last.groups.len() < 2 {
            return None;
        }
        let relations = self.relations(last, next)?;
        if !relations.contains(&Relation::CutAlike)
            || !relations.contains(&Relation::CutDifferently)
        {
            return None;
        }
        let ahead = last.part(&|group| relations[group] != Relation::CutAlike);
        let mut with_next = last.part(&|group| relations[group] == Relation::CutAlike);
        if !self.machine.accepts_running_ahead(ahead.costs().grain, with_next.costs().total) {
            return None;
        }
        self.append(&mut with_next, next).ok()?;
        Some(Regrouped { ahead, with_next })
    }

    /// How `next` stands to each group of `last`, unless that is too costly to find out.
    fn relations(&self, last: &Fused, next: &Fused) -> Option<Vec<Relation>> {
        let newcomer = last.groups.len();
        let mut uses = last.uses.clone();
        uses.extend(next.uses.iter().map(|used| used.in_group(newcomer)));
        let mut relations = vec![Relation::Independent; newcomer];
        let outcome = self.footprints.conflicts(&uses, &mut |conflict| {
            let [a, b] = conflict.groups;
            if a.min(b) < newcomer && a.max(b) == newcomer {
                let found = if conflict.is_cut_alike {
                    Relation::CutAlike
                } else {
                    Relation::CutDifferently
                };
                relations[a.min(b)] = relations[a.min(b)].max(found);
            }
        });
        outcome.is_ok().then_some(relations)
    }

    /// Appends `next` to `last`, or says why not and changes nothing.
    fn append(&self, last: &mut Fused, next: &Fused) -> Result<(), Barrier> {
        if self.mode != Mode::Optimised {
            return Err(Barrier::Unoptimised);
        }
        if last.steps + next.steps > MOST_STEPS {
            return Err(Barrier::TooLong);
        }
        // At the barrier a small total is free. Beside a stencil, it would keep that out of a wavefront.
        if next.has_only_scalar_totals()
            && last.groups.iter().any(|group| group.cost > self.machine.sharing_cost())
        {
            return Err(Barrier::Total);
        }
        let mut uses = last.uses.clone();
        uses.extend(next.uses.iter().map(|used| used.in_group(last.groups.len() + used.group)));
        let merged = self.merge_conflicting(last, next, &uses)?;

        let mut groups: Vec<DraftGroup> = Vec::new();
        for &Granularity { grains, multiple, cost } in &merged.groups {
            groups.push(Group { multiple, ..Group::new(Vec::new(), grains, cost) });
        }
        let (old_numbers, new_numbers) = merged.numbers.split_at(last.groups.len());
        for (group, &number) in last.groups.iter_mut().zip(old_numbers) {
            groups[number].calls.append(&mut group.calls);
        }
        for (group, &number) in next.groups.iter().zip(new_numbers) {
            groups[number].calls.extend_from_slice(&group.calls);
        }
        for used in &mut uses {
            used.group = merged.numbers[used.group];
        }
        drop_repeats(&mut uses);
        last.groups = groups;
        last.uses = uses;
        last.steps += next.steps;
        Ok(())
    }

    /// The groups of both, with those whose `uses` conflict made one, if that leaves enough to share out.
    fn merge_conflicting(
        &self,
        last: &Fused,
        next: &Fused,
        uses: &[Use],
    ) -> Result<Merged, Barrier> {
        let mut granularities = last.granularities();
        granularities.append(&mut next.granularities());
        let mut merger = Merger::new(granularities);
        let mut first_misfit = None;
        let outcome = self.footprints.conflicts(uses, &mut |conflict| {
            if !conflict.is_cut_alike && conflict.groups[0] != conflict.groups[1] {
                first_misfit.get_or_insert(conflict.element);
            }
            merger.merge(conflict.groups, conflict.is_cut_alike);
        });
        outcome.map_err(|_| Barrier::TooIrregular)?;
        let merged = merger.finish();
        if self.machine.accepts_fusion(costs(&merged.groups), [last.costs(), next.costs()]) {
            return Ok(merged);
        }
        Err(match first_misfit {
            Some(element) => Barrier::Conflict(self.variables.holding(element).name.clone()),
            None => Barrier::TooCoarse,
        })
    }
}

/// A phase in two: the groups that run ahead, and those that wait and have been fused with the next step.
struct Regrouped {
    ahead: Fused,
    with_next: Fused,
}

impl Fused {
    /// Some of its groups.
    fn part(&self, is_kept: &dyn Fn(usize) -> bool) -> Self {
        let mut part =
            Self { groups: Vec::new(), uses: Vec::new(), steps: 0, barrier: self.barrier.clone() };
        let mut numbers = vec![None; self.groups.len()];
        for (at, group) in self.groups.iter().enumerate().filter(|&(at, _)| is_kept(at)) {
            numbers[at] = Some(part.groups.len());
            part.groups.push(group.clone());
            // Groups do not record their steps, of which there are no more than calls.
            part.steps = self.steps.min(part.steps + group.calls.len());
        }
        for used in &self.uses {
            if let Some(number) = numbers[used.group] {
                part.uses.push(used.in_group(number));
            }
        }
        part
    }

    /// The label of its copies, if it has nothing else.
    fn only_copy(&self) -> Option<LabelId> {
        let mut nodes = self.groups.iter().flat_map(|group| &group.calls);
        let label = nodes.clone().next()?.origin.label.id;
        nodes.all(|node| node.is_copy() && node.origin.label.id == label).then_some(label)
    }

    fn has_only_scalar_totals(&self) -> bool {
        self.groups
            .iter()
            .all(|group| group.calls.iter().all(|node| node.is_total() && node.is_scalar()))
    }

    fn granularities(&self) -> Vec<Granularity> {
        let of = |&Group { grains, multiple, cost, .. }: &DraftGroup| Granularity {
            grains,
            multiple,
            cost,
        };
        self.groups.iter().map(of).collect()
    }

    fn costs(&self) -> Costs {
        costs(&self.granularities())
    }
}

fn costs(groups: &[Granularity]) -> Costs {
    let mut costs = Costs { grain: 1, total: 0 };
    for group in groups {
        costs.grain = costs.grain.max(group.least_cost());
        costs.total = costs.total.saturating_add(group.cost);
    }
    costs
}
