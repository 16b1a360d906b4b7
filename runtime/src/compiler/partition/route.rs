//! Follows what each rank holds of the others' elements, and so finds what must be sent, and when.
//!
//! It follows only the pairs that this rank is one of: what it holds of anybody's, and what anybody holds of
//! its own. All the sets are exact, so the other rank of each pair comes to the same answer.

use std::collections::{BTreeMap, BTreeSet};

use index_vec::IndexVec;

use super::super::draft::{LoweredStep, StepId};
use super::messages::{Post, Way};
use super::parts::{Found, Parts};
use super::shares::Shared;
use super::widen::Stint;
use crate::base::{Result, VariableId};
use crate::cluster::Ranks;
use crate::graph::{Flow, Variables};
use crate::region::RangeSet;
use crate::vertex::Direction;
use crate::view::Slab;

type Flows = Vec<Flow<StepId>>;

struct Router<'a> {
    ranks: Ranks,
    /// Of each variable that is not constant, the elements that this rank owns and those that it does not.
    sides: IndexVec<VariableId, [RangeSet; 2]>,
    held: Parts,
    post: Post<'a>,
    steps: IndexVec<StepId, LoweredStep>,
}

pub(super) fn route(
    programs: &[Vec<Flow<Stint<'_>>>],
    variables: &Variables,
    owners: &Parts,
    ranks: Ranks,
) -> Result<(Vec<Flows>, IndexVec<StepId, LoweredStep>)> {
    let sides = variables.indices().map(|variable| {
        let own = owners.get((variable, ranks.own));
        match variables[variable].is_constant() {
            true => Default::default(),
            false => [own.clone(), own.gaps(0..variables[variable].len).collect()],
        }
    });
    let post = Post::new(variables, owners, ranks.own);
    let mut router = Router {
        ranks,
        sides: sides.collect(),
        held: Parts::default(),
        post,
        steps: IndexVec::new(),
    };
    let program = |flows: &Vec<_>| {
        // The host may have written anything since the last run.
        router.held = Parts::default();
        router.flows(flows)
    };
    Ok((programs.iter().map(program).collect::<Result<_>>()?, router.steps))
}

impl Router<'_> {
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
                    let (condition, at_exit) = (self.flows(condition)?, self.held.clone());
                    routed.push(Flow::While {
                        condition,
                        predicate: predicate.clone(),
                        body: self.rest_of_turn(body, &kept)?,
                    });
                    self.held = at_exit;
                }
                Flow::Switch { .. } => {
                    let (before, mut after) = (self.held.clone(), None::<Parts>);
                    routed.extend(flow.try_with_bodies(|arm| {
                        self.held = before.clone();
                        let arm = self.flows(arm)?;
                        after = Some(self.held.intersection(after.as_ref().unwrap_or(&self.held)));
                        Ok(arm)
                    })?);
                    self.held = after.unwrap_or(before);
                }
                _ => routed.extend(flow.with_bodies(|_| Vec::new())),
            }
        }
        Ok(routed)
    }

    /// Decides what is to be held at the start of every turn, and has that sent before the first. It is what a
    /// turn leaves behind, as far as that is held already or is read before it is written.
    fn enter_loop(&mut self, flow: &Flow<Stint<'_>>, routed: &mut Flows) -> Result<Parts> {
        let (before, mut early, mut written) =
            (self.held.clone(), Parts::default(), BTreeSet::new());
        let mut stints = Vec::new();
        Flow::walk(std::slice::from_ref(flow), &mut |flow| {
            let Flow::Step(stint) = flow else { return Ok(()) };
            let (lacking, _) = self.advance(stint)?;
            early.add(
                &lacking
                    .iter()
                    .filter(|(key, _)| !written.contains(&key.0))
                    .map(|(key, set)| (key, set.clone()))
                    .collect(),
            );
            written.extend(
                stint
                    .steps
                    .iter()
                    .flat_map(|step| step.slabs(Direction::writes))
                    .map(|(_, slab)| slab.variable),
            );
            stints.push(stint);
            Ok(())
        })?;
        let early = early.intersection(&self.held);
        routed.extend(self.post.exchange(&early.difference(&before), Way::BeforeLoop, &stints));
        self.held = self.held.intersection(&before);
        self.held.add(&early);
        Ok(self.held.clone())
    }

    /// A branch in the loop may lose some of what is `kept`, which is then sent again.
    fn rest_of_turn(&mut self, body: &[Flow<Stint<'_>>], kept: &Parts) -> Result<Flows> {
        let mut flows = self.flows(body)?;
        flows.extend(self.post.exchange(&kept.difference(&self.held), Way::NextTurn, &[]));
        self.held.add(kept);
        Ok(flows)
    }

    fn stint(&mut self, stint: &Stint<'_>, routed: &mut Flows) -> Result<()> {
        let (lacking, strays) = self.advance(stint)?;
        routed.extend(self.post.exchange(&lacking, Way::Before, &[stint]));
        for Shared { nodes, shares, .. } in &stint.steps {
            let own = shares.iter().filter(|share| share.rank == self.ranks.own);
            let nodes: Vec<_> = own.map(|share| nodes[share.node].narrowed(&share.units)).collect();
            if !nodes.is_empty() {
                routed.push(Flow::Step(
                    self.steps.push(LoweredStep { nodes, ..LoweredStep::default() }),
                ));
            }
        }
        if stint.sends_home {
            routed.extend(self.post.exchange(&strays, Way::Home, &[stint]));
        }
        Ok(())
    }

    /// Moves past a stint. Returns what each rank lacked for it, and what each wrote of others' in its last step.
    fn advance(&mut self, stint: &Stint<'_>) -> Result<(Parts, Parts)> {
        let (mut lacking, mut strays) = (Parts::default(), Parts::default());
        if let Some(selector) = &stint.selector {
            let element = selector.operand.layout.element(0);
            self.obtain(
                self.of_others((0..self.ranks.count).map(|rank| (rank, element)))?,
                &mut lacking,
            );
        }
        for step in &stint.steps {
            self.obtain(self.of_others(step.slabs(Direction::reads))?, &mut lacking);
            self.forget_written(step)?;
            strays = self.of_others(step.slabs(Direction::writes))?;
            self.held.add(&strays);
        }
        Ok((lacking, strays))
    }

    fn obtain(&mut self, read: Parts, lacking: &mut Parts) {
        lacking.add(&read.difference(&self.held));
        self.held.add(&read);
    }

    /// The elements of each rank's slabs that it does not own, as far as this rank follows them.
    fn of_others<'s>(&self, slabs: impl Iterator<Item = (usize, Slab<'s>)>) -> Result<Parts> {
        let mut found = Found::new();
        for (rank, slab) in slabs {
            let side = &self.sides[slab.variable][usize::from(rank == self.ranks.own)];
            if side.within(slab.bounds()).next().is_some() {
                side.find(&slab.addresses(0, 1), found.entry((slab.variable, rank)).or_default())?;
            }
        }
        Ok(found.into())
    }

    fn forget_written(&mut self, step: &Shared<'_>) -> Result<()> {
        // For each variable, what anybody holds of it, and what is written of that.
        let mut variables = BTreeMap::<VariableId, (RangeSet, Vec<_>)>::new();
        let ports = step
            .nodes
            .iter()
            .flat_map(|node| node.ports())
            .filter(|port| port.field.direction.writes());
        for patch in ports.flat_map(|port| port.operand.layout.patches()) {
            let held = || {
                (self.held.of(patch.variable).flat_map(|(_, set)| set.runs()).collect(), Vec::new())
            };
            let (held, written) = variables.entry(patch.variable).or_insert_with(held);
            held.find(&patch.slab().addresses(0, 1), written)?;
        }
        for (variable, (_, written)) in variables {
            let written = RangeSet::from_iter(written);
            let stale = self
                .held
                .of(variable)
                .map(|(rank, set)| ((variable, rank), set.intersection(&written)))
                .collect();
            self.held.remove(&stale);
        }
        Ok(())
    }
}
