//! Steps are gathered into *stints*, each of which needs only one exchange before it.
//!
//! Say a rank owns rows 0..100, and each step makes a row from three. Its last step reads row 100. If the
//! step before also makes that row on this rank, no exchange is needed between the two, but row 101 is read.
//! So, going backward, each step is *widened* to write all that the rank owns or will read. The stint begins
//! where that would cost too much. A time loop is unrolled first, and then sends a deeper halo less often.

use std::ops::Range;

use index_vec::IndexVec;

use super::super::draft::{StepId, as_steps, runs};
use super::super::node::Node;
use super::super::port::Port;
use super::super::unroll::unroll;
use super::parts::{Found, Parts};
use super::shares::{Share, SharedStep, cut_multiple};
use super::wants::Wants;
use crate::base::arithmetic::share;
use crate::base::{IdMap, VariableId};
use crate::graph::{Flow, Selector};
use crate::machine::tuning::{STEPS_IN_A_STINT, accepts_widening};
use crate::region::RangeSet;

/// Steps in which a rank itself writes whatever it reads of the earlier ones' results.
#[derive(Default)]
pub(super) struct Stint<'a> {
    pub steps: Vec<SharedStep<'a>>,
    /// Whether the last step writes elements that their owners do not, and must send them home.
    pub sends_home: bool,
    /// The cost that widening added, over all ranks.
    pub surplus: usize,
    /// In place of steps: a selector that every rank is about to read.
    pub selector: Option<Selector>,
}

type Flows<'a> = Vec<Flow<Stint<'a>>>;

pub(super) struct Widener<'a> {
    pub steps: &'a IndexVec<StepId, SharedStep<'a>>,
    pub owners: &'a Parts,
    pub optimise: bool,
}

/// A stint that is growing at its front. Its steps are in reverse.
#[derive(Default)]
struct Growing<'a> {
    stint: Stint<'a>,
    /// At least what each rank reads in it.
    read: Parts,
    heaviest: Load,
}

/// The cost of a step: on the busiest rank, and on all.
#[derive(Clone, Copy, Default)]
struct Load {
    most: usize,
    total: usize,
}

impl<'a> Widener<'a> {
    #[inline]
    pub fn flows(&self, flows: &[Flow<StepId>]) -> Flows<'a> {
        let mut widened = Vec::new();
        for run in runs(flows) {
            if let Some(steps) = as_steps(run) {
                widened.append(&mut as_flows(self.stints(&steps)));
            } else if let Some(mut unrolled) = self.unrolled(&run[0]) {
                widened.append(&mut unrolled);
            } else if let Some(mut flow) = run[0].with_bodies(|body| self.flows(body)) {
                let reading = |selector: &Selector| {
                    Flow::Step(Stint { selector: Some(selector.clone()), ..Stint::default() })
                };
                match &mut flow {
                    Flow::While { condition, predicate, .. } => condition.push(reading(predicate)),
                    Flow::Switch { selector, .. } => widened.push(reading(selector)),
                    _ => {}
                }
                widened.push(flow);
            }
        }
        widened
    }

    /// A loop with several turns in its body, if stints that cross from turn to turn are deeper and fewer.
    #[inline]
    fn unrolled(&self, flow: &Flow<StepId>) -> Option<Flows<'a>> {
        let Flow::Repeat(times, body) = flow else { return None };
        let body = as_steps(body)?;
        if !self.optimise || body.is_empty() {
            return None;
        }
        let shared_steps = body.iter().filter(|&&step| !self.steps[step].is_everywhere).count();
        let turns = STEPS_IN_A_STINT.div_ceil(shared_steps.max(1)).min(*times);
        let one_turn = self.stints(&body);
        let cycle = self.stints(&body.repeat(turns));
        let surplus =
            |stints: &[Stint<'_>]| stints.iter().map(|stint| stint.surplus as u128).sum::<u128>();
        let are_fewer = cycle.len() < turns * one_turn.len();
        // Without a halo to deepen, only the plan would grow.
        let are_deeper = surplus(&cycle) > turns as u128 * surplus(&one_turn);
        let rest = |turns| as_flows(self.stints(&body.repeat(turns)));
        (are_fewer && are_deeper).then(|| unroll(*times, turns, as_flows(cycle), rest))
    }

    /// From the last step to the first, each joins the stint after it, or else ends a new one.
    #[inline]
    fn stints(&self, steps: &[StepId]) -> Vec<Stint<'a>> {
        let mut stints = Vec::new();
        let mut growing: Option<Growing<'a>> = None;
        for &step in steps.iter().rev() {
            let step = &self.steps[step];
            if !growing.as_mut().is_some_and(|growing| self.prepend(growing, step)) {
                stints.extend(growing.replace(self.ending_with(step)).map(Growing::finish));
            }
        }
        stints.extend(growing.map(Growing::finish));
        stints.reverse();
        stints
    }

    /// The step is widened to write all that each rank owns or, if that costs too much, sends its results home.
    #[inline]
    fn ending_with(&self, step: &SharedStep<'a>) -> Growing<'a> {
        let mut growing = Growing::default();
        if !self.prepend(&mut growing, step) {
            growing.stint.sends_home = !step.is_everywhere;
            growing.push(step.clone(), Load::of(step));
        }
        growing
    }

    /// Puts `step` at the front, widened, unless that costs too much.
    #[inline]
    fn prepend(&self, growing: &mut Growing<'a>, step: &SharedStep<'a>) -> bool {
        if !self.optimise {
            return false;
        }
        if step.is_everywhere {
            growing.push(step.clone(), Load::default());
            return true;
        }
        let wider = SharedStep { shares: self.widened(step, &growing.read), ..*step };
        let own_load = Load::of(step);
        let widened_load = Load::of(&wider);
        // A vertex may be slow for its size, so only a copy can be excused by a heavier step.
        let is_copying = step.nodes.iter().all(Node::is_copy);
        let busiest =
            if is_copying { own_load.most.max(growing.heaviest.most) } else { own_load.most };
        let surplus = widened_load.total.saturating_sub(own_load.total);
        let suits_busiest_rank =
            accepts_widening(widened_load.most.saturating_sub(own_load.most), busiest);
        let suits_all_ranks = accepts_widening(surplus, own_load.total.max(growing.heaviest.total));
        let is_accepted = suits_busiest_rank && suits_all_ranks;
        if is_accepted {
            growing.stint.surplus = growing.stint.surplus.saturating_add(surplus);
            growing.push(wider, own_load);
        }
        is_accepted
    }

    /// Each rank's own shares, and those units that write what it owns or has `read`.
    #[inline]
    fn widened(&self, step: &SharedStep<'a>, read: &Parts) -> Vec<Share> {
        let mut wants = IdMap::<VariableId, Wants>::default();
        let mut shares = Vec::new();
        for own_shares in step.shares.chunk_by(|a, b| a.node == b.node) {
            let at = own_shares[0].node;
            let mut by_rank = IdMap::<usize, Vec<Range<usize>>>::default();
            for Share { rank, units, .. } in own_shares {
                by_rank.get_or_default(*rank).push(units.clone());
            }
            let node = &step.nodes[at];
            for port in node
                .ports
                .iter()
                .filter(|port| port.writes() && port.operand().unit_width() != Some(0))
            {
                for patch in port.layout().patches() {
                    let wants = wants.get_or_insert_with(patch.variable, || {
                        Wants::of(patch.variable, self.owners, read)
                    });
                    for (rank, positions) in wants.in_patch(patch) {
                        by_rank.get_or_default(rank).push(units_writing(node, port, positions));
                    }
                }
            }
            for (rank, units) in by_rank.iter() {
                shares.extend(RangeSet::from_iter(units.clone()).runs().map(|units| Share {
                    node: at,
                    rank,
                    units,
                }));
            }
        }
        shares
    }
}

/// The whole grains of a node that write some positions of one of its ports.
#[inline]
fn units_writing(node: &Node, port: &Port, positions: Range<usize>) -> Range<usize> {
    let all = node.units.max(1);
    let multiple = cut_multiple(node);
    let units = port.preimage(positions, all);
    units.start / multiple * multiple..units.end.next_multiple_of(multiple).min(all)
}

#[inline]
fn as_flows(stints: Vec<Stint<'_>>) -> Flows<'_> {
    stints.into_iter().map(Flow::Step).collect()
}

impl<'a> Growing<'a> {
    #[inline]
    fn push(&mut self, step: SharedStep<'a>, load: Load) {
        let mut read = Found::default();
        for (rank, slab) in step.slabs(Port::reads) {
            read.runs_of(slab.variable, rank).push(slab.bounds());
        }
        self.read.add(&read.into_parts());
        self.heaviest.most = self.heaviest.most.max(load.most);
        self.heaviest.total = self.heaviest.total.max(load.total);
        self.stint.steps.push(step);
    }

    #[inline]
    fn finish(mut self) -> Stint<'a> {
        self.stint.steps.reverse();
        self.stint
    }
}

impl Load {
    #[inline]
    fn of(step: &SharedStep<'_>) -> Self {
        let costs: Vec<usize> = step.nodes.iter().map(Node::cost).collect();
        let mut by_rank = IdMap::<usize, usize>::default();
        let mut load = Self::default();
        for Share { node, rank, units } in &step.shares {
            let cost = share(costs[*node], units.len(), step.nodes[*node].units.max(1));
            let on_rank = by_rank.get_or_default(*rank);
            *on_rank = on_rank.saturating_add(cost);
            load.most = load.most.max(*on_rank);
            load.total = load.total.saturating_add(cost);
        }
        load
    }
}
