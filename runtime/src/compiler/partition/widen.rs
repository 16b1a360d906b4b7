//! Steps are gathered into *stints*, each of which needs only one exchange before it.
//!
//! Say a rank owns rows 0..100, and each step makes a row from three. Its last step reads row 100. If the
//! step before also makes that row on this rank, no exchange is needed between the two, but row 101 is read.
//! So, going backward, each step is *widened* to write all that the rank owns or will read. The stint begins
//! where that would cost too much. A time loop is unrolled first, and then sends a deeper halo less often.

use std::collections::BTreeMap;
use std::ops::Range;

use index_vec::IndexVec;

use super::super::draft::StepId;
use super::super::node::Node;
use super::parts::{Found, Parts};
use super::shares::{Share, Shared, grain};
use crate::base::VariableId;
use crate::base::arithmetic::share;
use crate::graph::{Flow, Selector};
use crate::machine::tuning::{STEPS_IN_A_STINT, accepts_widening};
use crate::region::RangeSet;
use crate::vertex::Direction;

/// Steps in which a rank itself writes whatever it reads of the earlier ones' results.
#[derive(Default)]
pub(super) struct Stint<'a> {
    pub steps: Vec<Shared<'a>>,
    /// Whether the last step writes elements that their owners do not, and must send them home.
    pub sends_home: bool,
    /// The cost that widening added, over all ranks.
    pub surplus: usize,
    /// In place of steps: a selector that every rank is about to read.
    pub selector: Option<Selector>,
}

pub(super) struct Widener<'a> {
    pub shared: &'a IndexVec<StepId, Shared<'a>>,
    pub owners: &'a Parts,
    pub optimise: bool,
}

/// A stint that is growing at its front. Its steps are in reverse.
#[derive(Default)]
struct Growing<'a> {
    stint: Stint<'a>,
    /// At least what each rank reads in it.
    read: Parts,
    heaviest: Cost,
}

/// Of a step: on the busiest rank, and on all.
#[derive(Clone, Copy, Default)]
struct Cost {
    most: usize,
    total: usize,
}

impl<'a> Widener<'a> {
    pub fn flows(&self, flows: &[Flow<StepId>]) -> Vec<Flow<Stint<'a>>> {
        let mut widened = Vec::new();
        for run in flows.chunk_by(|a, b| matches!((a, b), (Flow::Step(_), Flow::Step(_)))) {
            if let Some(steps) = plain(run) {
                widened.extend(self.stints(&steps).into_iter().map(Flow::Step));
            } else if let Some(unrolled) = self.unrolled(&run[0]) {
                widened.extend(unrolled);
            } else if let Some(mut flow) = run[0].with_bodies(|body| self.flows(body)) {
                let reading = flow.selector().cloned().map(|selector| {
                    Flow::Step(Stint { selector: Some(selector), ..Stint::default() })
                });
                match &mut flow {
                    Flow::While { condition, .. } => condition.extend(reading),
                    _ => widened.extend(reading),
                }
                widened.push(flow);
            }
        }
        widened
    }

    /// A loop with several turns in its body, if stints that cross from turn to turn are deeper and fewer.
    fn unrolled(&self, flow: &Flow<StepId>) -> Option<Vec<Flow<Stint<'a>>>> {
        let Flow::Repeat(times, body) = flow else { return None };
        let body = plain(body).filter(|body| self.optimise && !body.is_empty())?;
        let work = body.iter().filter(|&&step| !self.shared[step].is_everywhere).count();
        let turns = STEPS_IN_A_STINT.div_ceil(work.max(1)).min(*times);
        let (once, many) = (self.stints(&body), self.stints(&body.repeat(turns)));
        let surplus =
            |stints: &[Stint<'_>]| stints.iter().map(|stint| stint.surplus as u128).sum::<u128>();
        (many.len() < turns * once.len() && surplus(&many) > turns as u128 * surplus(&once)).then(
            || {
                let mut flows =
                    Flow::repeated(times / turns, many.into_iter().map(Flow::Step).collect());
                flows.extend(self.stints(&body.repeat(times % turns)).into_iter().map(Flow::Step));
                flows
            },
        )
    }

    fn stints(&self, steps: &[StepId]) -> Vec<Stint<'a>> {
        let mut stints: Vec<Growing<'a>> = Vec::new();
        for step in steps.iter().rev().map(|&step| &self.shared[step]) {
            if !stints.last_mut().is_some_and(|stint| self.prepend(stint, step)) {
                let mut stint = Growing::default();
                if !self.prepend(&mut stint, step) {
                    stint.stint.sends_home = !step.is_everywhere;
                    stint.push(step.clone(), cost(step));
                }
                stints.last_mut().into_iter().for_each(|done| done.read = Parts::default());
                stints.push(stint);
            }
        }
        stints.iter_mut().for_each(|growing| growing.stint.steps.reverse());
        stints.into_iter().rev().map(|growing| growing.stint).collect()
    }

    /// Puts `step` at the front, widened, unless that costs too much.
    fn prepend(&self, growing: &mut Growing<'a>, step: &Shared<'a>) -> bool {
        if !self.optimise {
            return false;
        } else if step.is_everywhere {
            growing.push(step.clone(), Cost::default());
            return true;
        }
        let wider = Shared { shares: self.widened(step, &growing.read), ..*step };
        let (before, after) = (cost(step), cost(&wider));
        // A vertex may be slow for its size, so only a copy can be excused by a heavier step.
        let most = before.most.max(if step.nodes.iter().all(Node::is_copy) {
            growing.heaviest.most
        } else {
            0
        });
        let surplus = after.total.saturating_sub(before.total);
        let is_accepted = accepts_widening(after.most.saturating_sub(before.most), most)
            && accepts_widening(surplus, before.total.max(growing.heaviest.total));
        if is_accepted {
            growing.stint.surplus = growing.stint.surplus.saturating_add(surplus);
            growing.push(wider, before);
        }
        is_accepted
    }

    /// Each rank's own shares, and those units that write what it owns or has `read`.
    fn widened(&self, step: &Shared<'a>, read: &Parts) -> Vec<Share> {
        let mut units = BTreeMap::<(usize, usize), Vec<Range<usize>>>::new();
        step.shares
            .iter()
            .for_each(|own| units.entry((own.node, own.rank)).or_default().push(own.units.clone()));
        let mut wishes = BTreeMap::new();
        for (at, node) in step.nodes.iter().enumerate() {
            let (all, grain) = (node.units.max(1), grain(node));
            for port in node.ports().filter(|port| {
                port.field.direction.writes() && port.operand.unit_width() != Some(0)
            }) {
                for patch in port.operand.layout.patches() {
                    let wishes = wishes
                        .entry(patch.variable)
                        .or_insert_with(|| Wishes::new(patch.variable, self.owners, read));
                    for Wish { offsets, rank, .. } in wishes.near(patch.slab().bounds()) {
                        let Some(positions) = patch.positions_at(offsets) else { continue };
                        let (Range { start, end }, each) =
                            (port.operand.units_at(positions), port.results_of.unwrap_or(1));
                        let writing = start * each / grain * grain
                            ..(end * each).next_multiple_of(grain).min(all);
                        units.entry((at, *rank)).or_default().push(if port.split {
                            writing
                        } else {
                            0..all
                        });
                    }
                }
            }
        }
        let mut shares = Vec::new();
        for ((node, rank), units) in units {
            shares.extend(RangeSet::from_iter(units).runs().map(|units| Share {
                node,
                rank,
                units,
            }));
        }
        shares
    }
}

impl<'a> Growing<'a> {
    fn push(&mut self, step: Shared<'a>, cost: Cost) {
        let mut read = Found::new();
        for (rank, slab) in step.slabs(Direction::reads) {
            read.entry((slab.variable, rank)).or_default().push(slab.bounds());
        }
        self.read.add(&read.into());
        self.heaviest = Cost {
            most: self.heaviest.most.max(cost.most),
            total: self.heaviest.total.max(cost.total),
        };
        self.stint.steps.push(step);
    }
}

fn plain(flows: &[Flow<StepId>]) -> Option<Vec<StepId>> {
    flows.iter().map(|flow| if let Flow::Step(step) = flow { Some(*step) } else { None }).collect()
}

fn cost(step: &Shared<'_>) -> Cost {
    let (costs, mut ranks) =
        (Vec::from_iter(step.nodes.iter().map(Node::cost)), BTreeMap::<usize, usize>::new());
    for Share { node, rank, units } in &step.shares {
        let cost = ranks.entry(*rank).or_default();
        *cost =
            cost.saturating_add(share(costs[*node], units.len(), step.nodes[*node].units.max(1)));
    }
    Cost {
        most: ranks.values().copied().max().unwrap_or(0),
        total: ranks.into_values().fold(0, usize::saturating_add),
    }
}

/// The runs of one variable that each rank wants to write for itself, sorted by start.
struct Wishes(Vec<Wish>);

struct Wish {
    offsets: Range<usize>,
    rank: usize,
    /// The last end of this and the earlier ones, for searching.
    reach: usize,
}

impl Wishes {
    fn new(variable: VariableId, owners: &Parts, read: &Parts) -> Self {
        let mut sets =
            BTreeMap::from_iter(owners.of(variable).map(|(rank, set)| (rank, set.clone())));
        read.of(variable)
            .for_each(|(rank, set)| _ = sets.insert(rank, set.union(owners.get((variable, rank)))));
        let mut all: Vec<_> = sets
            .iter()
            .flat_map(|(&rank, set)| {
                set.runs().map(move |offsets| Wish { offsets, rank, reach: 0 })
            })
            .collect();
        all.sort_by_key(|wish| wish.offsets.start);
        let mut reach = 0;
        for wish in &mut all {
            reach = wish.offsets.end.max(reach);
            wish.reach = reach;
        }
        Self(all)
    }

    /// Those that overlap `bounds`, and perhaps others.
    fn near(&self, bounds: Range<usize>) -> impl Iterator<Item = &Wish> {
        let first = self.0.partition_point(|wish| wish.reach <= bounds.start);
        self.0[first..].iter().take_while(move |wish| wish.offsets.start < bounds.end)
    }
}
