//! Follows what each rank holds of the others' elements, and so finds what must be sent, and when.
//!
//! It follows only the pairs that this rank is one of: what it holds of anybody's, and what anybody holds of
//! its own. All the sets are exact, so the other rank of each pair comes to the same answer.

use std::ops::Range;

use index_vec::IndexVec;

use super::super::draft::{Lowered, LoweredStep, StepId};
use super::super::port::Port;
use super::messages::{Post, Way};
use super::parts::{Found, Key, Parts};
use super::shares::SharedStep;
use super::widen::Stint;
use crate::base::{IdMap, Result, VariableId, VariableSet};
use crate::cluster::Ranks;
use crate::graph::Flow;
use crate::region::RangeSet;
use crate::view::Slab;

type Flows = Vec<Flow<StepId>>;

struct Router<'a> {
    ranks: Ranks,
    /// Of each variable that is not constant: the elements that this rank owns, and those that it does not.
    ours: IndexVec<VariableId, RangeSet>,
    theirs: IndexVec<VariableId, RangeSet>,
    held: Parts,
    post: Post<'a>,
    steps: IndexVec<StepId, LoweredStep>,
}

/// What must move around a stint.
#[derive(Default)]
struct Movements {
    /// What each rank reads in it and does not hold.
    lacking: Parts,
    /// What each writes of others' elements in its last step.
    strays: Parts,
}

/// Replaces the steps and the programs with this rank's.
#[inline]
pub(super) fn route(
    programs: &[Vec<Flow<Stint<'_>>>],
    lowered: &mut Lowered,
    owners: &Parts,
    ranks: Ranks,
) -> Result<()> {
    let mut router = Router {
        ranks,
        ours: IndexVec::new(),
        theirs: IndexVec::new(),
        held: Parts::default(),
        post: Post::new(&lowered.variables, owners, ranks.own),
        steps: IndexVec::new(),
    };
    for (id, variable) in lowered.variables.iter_enumerated() {
        // Every rank has all of a constant.
        let len = if variable.is_constant() { 0 } else { variable.len };
        let owned = owners.get(Key { variable: id, rank: ranks.own });
        router.ours.push(owned.within(0..len).collect());
        router.theirs.push(owned.gaps(0..len).collect());
    }
    lowered.programs.clear();
    for program in programs {
        // The host may have written anything since the last run.
        router.held = Parts::default();
        lowered.programs.push(router.flows(program)?);
    }
    lowered.steps = router.steps;
    Ok(())
}

impl Router<'_> {
    #[inline]
    fn flows(&mut self, flows: &[Flow<Stint<'_>>]) -> Result<Flows> {
        let mut routed = Vec::new();
        for flow in flows {
            match flow {
                Flow::Step(stint) => self.stint(stint, &mut routed)?,
                Flow::Repeat(times, body) => {
                    let kept = self.enter_loop(flow, &mut routed)?;
                    routed.push(Flow::Repeat(*times, self.rest_of_turn(body, &kept)?));
                }
                Flow::While { condition, predicate, body } => {
                    let kept = self.enter_loop(flow, &mut routed)?;
                    let condition = self.flows(condition)?;
                    let at_exit = self.held.clone();
                    let body = self.rest_of_turn(body, &kept)?;
                    routed.push(Flow::While { condition, predicate: predicate.clone(), body });
                    self.held = at_exit;
                }
                Flow::Switch { .. } => routed.extend(self.switch(flow)?),
                _ => routed.extend(flow.with_bodies(|_| Vec::new())),
            }
        }
        Ok(routed)
    }

    /// Afterwards the ranks hold only what they do after every arm.
    #[inline]
    fn switch(&mut self, flow: &Flow<Stint<'_>>) -> Result<Option<Flow<StepId>>> {
        let before = self.held.clone();
        let mut after: Option<Parts> = None;
        let switch = flow.try_with_bodies(|arm| {
            self.held = before.clone();
            let arm = self.flows(arm)?;
            after = Some(match &after {
                Some(after_other_arms) => after_other_arms.intersection(&self.held),
                None => self.held.clone(),
            });
            Ok(arm)
        })?;
        self.held = after.unwrap_or(before);
        Ok(switch)
    }

    /// Decides what is to be held at the start of every turn, and has that sent before the first. It is what a
    /// turn leaves behind, as far as that is held already or is read before it is written.
    #[inline]
    fn enter_loop(&mut self, flow: &Flow<Stint<'_>>, routed: &mut Flows) -> Result<Parts> {
        let before = self.held.clone();
        let (read_first, stints) = self.trial_turn(flow)?;
        let left_behind = std::mem::take(&mut self.held);
        let sent_early = read_first.intersection(&left_behind);
        routed.extend(self.post.exchange(
            &sent_early.difference(&before),
            Way::BeforeLoop,
            &stints,
        ));
        let mut kept = left_behind.intersection(&before);
        kept.add(&sent_early);
        self.held = kept.clone();
        Ok(kept)
    }

    /// Advances through one turn and sends nothing. Returns what it lacks before writing it, and its stints.
    #[inline]
    fn trial_turn<'f, 's>(
        &mut self,
        flow: &'f Flow<Stint<'s>>,
    ) -> Result<(Parts, Vec<&'f Stint<'s>>)> {
        let mut read_first = Parts::default();
        let mut written = VariableSet::new();
        let mut stints = Vec::new();
        for inner in Flow::all(std::slice::from_ref(flow)) {
            let Flow::Step(stint) = inner else { continue };
            for (key, lacking) in self.advance(stint)?.lacking.iter() {
                if !written.contains(&key.variable) {
                    read_first.set(key, read_first.get(key).union(lacking));
                }
            }
            for step in &stint.steps {
                written.extend(step.slabs(Port::writes).iter().map(|(_, slab)| slab.variable));
            }
            stints.push(stint);
        }
        Ok((read_first, stints))
    }

    /// A branch in the loop may lose some of what is `kept`, which is then sent again.
    #[inline]
    fn rest_of_turn(&mut self, body: &[Flow<Stint<'_>>], kept: &Parts) -> Result<Flows> {
        let mut flows = self.flows(body)?;
        flows.extend(self.post.exchange(&kept.difference(&self.held), Way::NextTurn, &[]));
        self.held.add(kept);
        Ok(flows)
    }

    #[inline]
    fn stint(&mut self, stint: &Stint<'_>, routed: &mut Flows) -> Result<()> {
        let Movements { lacking, strays } = self.advance(stint)?;
        routed.extend(self.post.exchange(&lacking, Way::Before, &[stint]));
        for step in &stint.steps {
            let mut nodes = Vec::new();
            for share in step.shares.iter().filter(|share| share.rank == self.ranks.own) {
                nodes.push(step.nodes[share.node].narrowed(&share.units));
            }
            if !nodes.is_empty() {
                routed.push(Flow::Step(self.steps.push(LoweredStep::of(nodes))));
            }
        }
        if stint.sends_home {
            routed.extend(self.post.exchange(&strays, Way::Home, &[stint]));
        }
        Ok(())
    }

    /// Moves `held` past a stint.
    #[inline]
    fn advance(&mut self, stint: &Stint<'_>) -> Result<Movements> {
        let mut movements = Movements::default();
        if let Some(selector) = &stint.selector {
            let element = selector.operand.layout.element(0);
            let on_every_rank: Vec<_> = (0..self.ranks.count).map(|rank| (rank, element)).collect();
            self.obtain(&on_every_rank, &mut movements.lacking)?;
        }
        for step in &stint.steps {
            self.obtain(&step.slabs(Port::reads), &mut movements.lacking)?;
            self.forget_written(step)?;
            movements.strays = self.not_owned(&step.slabs(Port::writes))?;
            self.held.add(&movements.strays);
        }
        Ok(movements)
    }

    #[inline]
    fn obtain(&mut self, read: &[(usize, Slab<'_>)], lacking: &mut Parts) -> Result<()> {
        let needed = self.not_owned(read)?;
        lacking.add(&needed.difference(&self.held));
        self.held.add(&needed);
        Ok(())
    }

    /// The elements of each rank's slabs that it does not own, as far as this rank follows them.
    #[inline]
    fn not_owned(&self, slabs: &[(usize, Slab<'_>)]) -> Result<Parts> {
        let mut found = Found::default();
        for &(rank, slab) in slabs {
            let followed = if rank == self.ranks.own { &self.theirs } else { &self.ours };
            let followed = &followed[slab.variable];
            if followed.within(slab.bounds()).next().is_some() {
                followed.find(&slab.addresses(0, 1), found.runs_of(slab.variable, rank))?;
            }
        }
        Ok(found.into_parts())
    }

    /// What any rank writes is out of date wherever it was held.
    #[inline]
    fn forget_written(&mut self, step: &SharedStep<'_>) -> Result<()> {
        struct Overwritten {
            held_by_any: RangeSet,
            stale: Vec<Range<usize>>,
        }
        let mut variables = IdMap::<VariableId, Overwritten>::default();
        for node in step.nodes {
            for patch in node
                .ports
                .iter()
                .filter(|port| port.writes())
                .flat_map(|port| port.layout().patches())
            {
                let new = || Overwritten {
                    held_by_any: self.held_by_any(patch.variable),
                    stale: Vec::new(),
                };
                let Overwritten { held_by_any, stale } =
                    variables.get_or_insert_with(patch.variable, new);
                held_by_any.find(&patch.slab().addresses(0, 1), stale)?;
            }
        }
        for (variable, overwritten) in variables.iter() {
            let stale = RangeSet::from_iter(overwritten.stale.clone());
            let holders: Vec<usize> = self.held.of(variable).map(|(rank, _)| rank).collect();
            for rank in holders {
                let key = Key { variable, rank };
                self.held.set(key, self.held.get(key).difference(&stale));
            }
        }
        Ok(())
    }

    #[inline]
    fn held_by_any(&self, variable: VariableId) -> RangeSet {
        let mut runs = Vec::new();
        for (_, set) in self.held.of(variable) {
            runs.extend(set.runs());
        }
        RangeSet::from_iter(runs)
    }
}
