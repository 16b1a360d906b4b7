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
use super::dependence::{Footprints, Merger, Relation, Use, Work};
use super::draft::{Draft, DraftGroup, DraftPhase, Lowered, LoweredStep, StepId};
use super::node::Node;
use crate::base::PhaseId;
use crate::graph::{Flow, Variables};
use crate::machine::Machine;
use crate::machine::tuning::{CALL_COST, MOST_STEPS, SCALAR_BYTES};
use crate::plan::{Barrier, Group, Kernel, Phase};

/// Steps that have been fused, and that more may join.
#[derive(Clone)]
struct Fused {
    groups: Vec<DraftGroup>,
    uses: Vec<Use>,
    steps: usize,
    barrier: Barrier,
}

impl Fused {
    /// Some of its groups.
    fn part(&self, is_kept: impl Fn(usize) -> bool) -> Self {
        let kept: Vec<_> = (0..self.groups.len()).filter(|&group| is_kept(group)).collect();
        let uses = self
            .uses
            .iter()
            .filter_map(|used| Some(used.in_group(kept.binary_search(&used.group).ok()?)));
        let groups: Vec<_> = kept.iter().map(|&group| self.groups[group].clone()).collect();
        let steps = groups.iter().map(|group| group.calls.len()).sum::<usize>().min(self.steps);
        Self { groups, uses: uses.collect(), steps, barrier: self.barrier.clone() }
    }

    fn works(&self) -> impl Iterator<Item = Work> {
        self.groups.iter().map(|group| Work {
            grains: group.grains,
            multiple: group.multiple,
            cost: group.cost,
        })
    }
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
        let (mut phases, mut barrier) = (Vec::new(), Barrier::Control);
        for run in flows.chunk_by(|a, b| matches!((a, b), (Flow::Step(_), Flow::Step(_)))) {
            let parts = run
                .iter()
                .flat_map(|flow| if let Flow::Step(step) = flow { &steps[*step][..] } else { &[] });
            let (mut parts, mut fused) = (parts.peekable(), Vec::new());
            while let Some(next) = parts.next() {
                self.place(&mut fused, next, parts.peek().copied());
            }
            fused.iter_mut().take(1).for_each(|first| first.barrier = barrier.clone());
            phases.extend(fused.into_iter().map(|fused| {
                Flow::Step(self.phases.push(Phase::new(fused.groups, fused.barrier)))
            }));
            phases.extend(run[0].with_bodies(|body| self.flows(body, steps)));
            barrier = if matches!(run[0], Flow::Sync) { Barrier::Sync } else { Barrier::Control };
        }
        phases
    }

    /// Adds `next` to the phases so far, where it saves the most traffic.
    fn place(&self, phases: &mut Vec<Fused>, next: &Fused, after: Option<&Fused>) {
        if let [.., before, last] = &mut phases[..]
            && self.should_overtake([before, last], next, after)
            && self.append(before, next).is_ok()
        {
            return;
        }
        let outcome =
            phases.last_mut().map_or(Err(Barrier::Control), |last| self.append(last, next));
        let Err(barrier) = outcome else { return };
        let Some([ahead, waiting]) = phases.last().and_then(|last| self.regrouped(last, next))
        else {
            return phases.push(Fused { barrier, ..next.clone() });
        };
        phases.pop();
        if ahead.barrier == Barrier::TooLong
            || phases.last_mut().is_none_or(|before| self.append(before, &ahead).is_err())
        {
            phases.push(ahead);
        }
        phases.push(Fused { barrier, ..waiting });
    }

    /// How `next` stands to each group of `fused`. Where that is too costly to find out, it is unlike them all.
    fn relations(&self, fused: &Fused, next: &Fused) -> Vec<Relation> {
        let relations = self.footprints.relations(&fused.uses, fused.groups.len(), &next.uses);
        relations.unwrap_or_else(|_| vec![Relation::Unlike; fused.groups.len()])
    }

    /// Whether `next` shares data with the phase before some scalar steps that it has no need of, and the
    /// step `after` it would not rather have it on its own side of them.
    fn should_overtake(
        &self,
        [before, last]: [&Fused; 2],
        next: &Fused,
        after: Option<&Fused>,
    ) -> bool {
        let relation = |fused, next| self.relations(fused, next).into_iter().max();
        let is_wanted_after = |after| {
            relation(next, after) == Some(Relation::Alike)
                && relation(last, after) > Some(Relation::Independent)
        };
        self.mode == Mode::Optimised
            && last.groups.iter().all(|group| {
                group.grains == 1 && group.cost <= self.machine.sharing_cost().max(4 * CALL_COST)
            })
            && relation(last, next) == Some(Relation::Independent)
            && relation(before, next) == Some(Relation::Alike)
            && !after.is_some_and(is_wanted_after)
    }

    /// `last` as the groups that run ahead, and as those that share data with `next`, fused with it.
    fn regrouped(&self, last: &Fused, next: &Fused) -> Option<[Fused; 2]> {
        let relations = (self.mode == Mode::Optimised && last.groups.len() > 1)
            .then(|| self.relations(last, next))?;
        (relations.contains(&Relation::Alike) && relations.contains(&Relation::Unlike))
            .then_some(())?;
        let [ahead, mut waiting] = [false, true]
            .map(|waits| last.part(|group| (relations[group] == Relation::Alike) == waits));
        let [(grain, _), (_, freed)] =
            [&ahead, &waiting].map(|part| grain_and_total(&Vec::from_iter(part.works())));
        (self.machine.accepts_running_ahead(grain, freed)
            && self.append(&mut waiting, next).is_ok())
        .then_some([ahead, waiting])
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
        (!groups.is_empty()).then_some(Fused { groups, uses, steps: 1, barrier: Barrier::Control })
    }

    /// Appends `next` to `last`, or says why not and changes nothing.
    fn append(&self, last: &mut Fused, next: &Fused) -> Result<(), Barrier> {
        if self.mode != Mode::Optimised {
            return Err(Barrier::Unoptimised);
        } else if last.steps + next.steps > MOST_STEPS {
            return Err(Barrier::TooLong);
        }
        // At the barrier a small total is free. Beside a stencil, it would keep that out of a wavefront.
        let is_small_total = |node: &Arc<Node>| {
            matches!(node.kernel, Kernel::Total { .. }) && node.split_bytes() <= SCALAR_BYTES
        };
        if next.groups.iter().flat_map(|group| &group.calls).all(is_small_total)
            && last.works().any(|work| work.cost > self.machine.sharing_cost())
        {
            return Err(Barrier::TooCoarse);
        }
        let mut uses = [&last.uses[..], &next.uses].concat();
        uses[last.uses.len()..].iter_mut().for_each(|used| used.group += last.groups.len());
        let works: Vec<Work> = last.works().chain(next.works()).collect();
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
