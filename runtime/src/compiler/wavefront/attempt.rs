//! Plans one wavefront, and judges whether it pays.

use std::sync::Arc;

use super::super::draft::{DraftGroup, DraftPhase, nodes};
use super::super::node::{Node, total_cost};
use super::chain::Chain;
use super::front::Front;
use super::sidelines::Sidelines;
use super::strips::{Assignment, cut};
use super::timing::{Tempo, Timetable};
use super::traffic::traffic;
use super::wishes::Wishes;
use super::{Former, Supplies};
use crate::base::{IdMap, PhaseId, VariableId, VariableSet};
use crate::graph::Variables;
use crate::machine::Machine;
use crate::machine::tuning::{
    MOST_WAVEFRONT_CALLS, accepts_longer_path, fusion_budget, is_border, saves_enough,
    strips_per_thread,
};
use crate::plan::{Blocking, Group, Order, Refusal, Strip};
use crate::region::{Access, StridedSet, conflicts_within};

/// Some phases that might run as one wavefront, for some turns.
pub(super) struct Candidate<'a> {
    phases: Vec<&'a DraftPhase>,
    /// Their nodes, in order.
    pub body: Vec<&'a Node>,
    pub turns: usize,
    /// The temporaries that nothing else uses, with how many of the phases do.
    pub confined: IdMap<VariableId, usize>,
    pub used_next: VariableSet,
    pub machine: &'a Machine,
}

pub(super) struct Wavefront {
    /// The scalar steps, the strips, the seams and the totals, each if there are any.
    pub phases: Vec<(Blocking, DraftGroup)>,
    pub depth: Depth,
}

/// The bytes that lie between a wavefront's first call and its last, and should stay in the cache.
#[derive(Clone, Copy)]
pub(super) struct Depth {
    for_each_turn: usize,
    for_a_tick: usize,
}

impl Depth {
    pub fn turns_within(self, bytes: usize) -> usize {
        bytes.saturating_sub(self.for_a_tick) / self.for_each_turn.max(1)
    }
}

enum Setback {
    Refused(Refusal),
    /// These variables of the body cannot go through windows after all.
    MustBeWhole(Vec<VariableId>),
}

impl From<Refusal> for Setback {
    fn from(why: Refusal) -> Self {
        Self::Refused(why)
    }
}

impl<'a> Candidate<'a> {
    /// It makes the refusals that take no time to find.
    pub fn new(
        run: &[PhaseId],
        turns: usize,
        next: Option<PhaseId>,
        former: &Former<'a>,
    ) -> Result<Self, Refusal> {
        let machine = former.machine;
        let phases: Vec<_> = run.iter().map(|&phase| &former.old[phase]).collect();
        let calls =
            |phase: &&DraftPhase| phase.groups.iter().map(|group| group.calls.len()).sum::<usize>();
        if phases.iter().map(calls).sum::<usize>() * turns > MOST_WAVEFRONT_CALLS {
            return Err(Refusal::TooManyCalls);
        }
        if phases.iter().all(|phase| phase.cost() < machine.sharing_cost()) {
            return Err(Refusal::Small);
        }
        let mut body = Vec::new();
        for phase in &phases {
            body.append(&mut nodes(phase));
        }
        // A vertex with no units is still called once, and has no band to be called for.
        if body.iter().any(|node| node.units == 0) {
            return Err(Refusal::Narrow);
        }
        let confined = former.confined_to(run);
        Ok(Self { phases, body, turns, confined, used_next: former.used_by(next), machine })
    }

    /// Plans it with every window that it could wish for, and then without those that prove impossible.
    pub fn attempt(&self, supplies: &mut Supplies<'_>) -> Result<Wavefront, Refusal> {
        refuse_intricate_views(&self.body, supplies.variables)?;
        let mut wishes = Wishes::of(self, supplies.variables);
        let sidelines = Sidelines::of(self, supplies.variables);
        loop {
            let plan = |supplies: &mut Supplies<'_>| {
                let chain = Chain::of(self, &sidelines, &wishes, supplies)
                    .map_err(|_overflow| Refusal::Deep)?;
                self.plan(&chain, supplies.variables)
            };
            match supplies.provisionally(plan, Result::is_ok) {
                Ok(wavefront) => return Ok(wavefront),
                Err(Setback::Refused(why)) => return Err(why),
                Err(Setback::MustBeWhole(variables)) => wishes.give_up(&variables),
            }
        }
    }

    fn plan(&self, chain: &Chain, variables: &Variables) -> Result<Wavefront, Setback> {
        let front = Front::of(chain).ok_or(Refusal::TooManyCalls)?;
        keep_whole(chain, &front.windows_that_cannot_be_remade())?;
        refuse_irregular_links(&front, variables)?;
        let bytes =
            traffic(chain.nodes.iter(), variables, &|variable| !chain.is_windowed(variable));
        self.refuse_if_in_cache(&front, bytes)?;

        let tempo = Tempo::of(&front, self.machine);
        let width = self.machine.width_for_cost(total_cost(&chain.nodes));
        let [strips, seams] = cut(&front, strip_count(&front, tempo, width), tempo.quantum);
        refuse_if_mostly_seams(&front, &strips, &seams, width)?;
        let strips = Timed::new(&strips, &front, tempo, variables)?;
        let seams = Timed::new(&seams, &front, tempo, variables)?;

        let band_traffic = bytes.div_ceil(front.axis);
        let depth = Depth {
            for_each_turn: (front.lag * band_traffic + strips.most_carried()) / self.turns,
            for_a_tick: (tempo.tick + 1) * band_traffic,
        };
        if depth.for_each_turn * self.turns + depth.for_a_tick > self.machine.most_wavefront_bytes()
        {
            return Err(Refusal::Deep.into());
        }
        if !saves_enough(bytes, self.traffic_as_it_is(variables)) {
            return Err(Refusal::NoSaving.into());
        }
        Ok(Wavefront { phases: self.phases(&front, tempo, strips, seams), depth })
    }

    /// Small data gain nothing from a wavefront, unless it spares them some temporaries.
    fn refuse_if_in_cache(&self, front: &Front<'_>, bytes: usize) -> Result<(), Refusal> {
        let spares_temporaries = self.turns == 1 && front.chain.has_windows();
        let gains = self.machine.outgrows_own_caches(bytes) || spares_temporaries;
        if front.axis > 0 && gains { Ok(()) } else { Err(Refusal::Small) }
    }

    /// That of all the turns, phase by phase. A temporary of one phase would shrink to a block there.
    fn traffic_as_it_is(&self, variables: &Variables) -> usize {
        let is_whole = |variable| self.confined.get(variable) != Some(&1);
        let mut bytes = 0_usize;
        for phase in &self.phases {
            bytes = bytes.saturating_add(traffic(nodes(phase).into_iter(), variables, &is_whole));
        }
        bytes.saturating_mul(self.turns)
    }

    fn phases(
        &self,
        front: &Front<'_>,
        tempo: Tempo,
        strips: Timed,
        seams: Timed,
    ) -> Vec<(Blocking, DraftGroup)> {
        let chain = front.chain;
        let mut calls = Vec::new();
        for (node, band_units) in chain.nodes.iter().zip(&front.bands.units) {
            calls
                .push(Arc::new(Node { tick_units: Some(band_units * tempo.tick), ..node.clone() }));
        }
        let mut phases = vec![
            (Blocking::Scalars, in_one_task(&chain.before)),
            (
                Blocking::Wavefront { phases: self.phases.len(), turns: self.turns },
                strips.into_group(calls.clone()),
            ),
            (Blocking::Seams, seams.into_group(calls)),
            (Blocking::Totals, in_one_task(&chain.after)),
        ];
        phases.retain(|(_, group)| group.grains > 0 && !group.calls.is_empty());
        phases
    }
}

fn in_one_task(nodes: &[Node]) -> DraftGroup {
    Group::new(nodes.iter().cloned().map(Arc::new).collect(), 1, total_cost(nodes))
}

/// The strips or the seams, ready to run.
struct Timed {
    strips: Vec<Strip>,
    cost: usize,
}

impl Timed {
    fn new(
        assignments: &[Assignment],
        front: &Front<'_>,
        tempo: Tempo,
        variables: &Variables,
    ) -> Result<Self, Setback> {
        let mut timed = Self { strips: Vec::new(), cost: 0 };
        let mut overfull = Vec::new();
        for assignment in assignments {
            match Timetable::new(front, assignment, tempo).strip(variables) {
                Ok(strip) => timed.strips.push(strip),
                Err(mut windows) => overfull.append(&mut windows),
            }
            timed.cost = timed.cost.saturating_add(assignment.cost);
        }
        keep_whole(front.chain, &overfull)?;
        Ok(timed)
    }

    /// The most bytes of windows that any one strip keeps from tick to tick.
    fn most_carried(&self) -> usize {
        let carried = |strip: &Strip| {
            strip.windows.iter().filter(|window| window.carry > 0).map(|window| window.bytes).sum()
        };
        self.strips.iter().map(carried).max().unwrap_or(0)
    }

    fn into_group(self, calls: Vec<Arc<Node>>) -> DraftGroup {
        Group {
            calls,
            grains: self.strips.len(),
            multiple: 1,
            cost: self.cost,
            order: Order::Strips(self.strips),
        }
    }
}

/// Asks for a new attempt without these windows, if there are any.
fn keep_whole(chain: &Chain, windows: &[VariableId]) -> Result<(), Setback> {
    if windows.is_empty() {
        return Ok(());
    }
    Err(Setback::MustBeWhole(windows.iter().map(|&window| chain.stands_for(window)).collect()))
}

/// Even one thread gets two, so that no window need go all the way around a periodic axis.
fn strip_count(front: &Front<'_>, tempo: Tempo, width: usize) -> usize {
    let per_thread = strips_per_thread(front.axis / width, front.lag + tempo.tick);
    (width * per_thread).max(2).min(front.axis / tempo.quantum)
}

/// Refuses views of a variable that interleave so that verifying them together would cost by its size.
fn refuse_intricate_views(body: &[&Node], variables: &Variables) -> Result<(), Refusal> {
    let mut touched = IdMap::<VariableId, Vec<(StridedSet, bool)>>::default();
    for node in body {
        for port in &node.ports {
            for (variable, set) in port.layout().variables().zip(variables.elements(port.layout()))
            {
                touched.get_or_default(variable).push((set, port.writes()));
            }
        }
    }
    for (variable, sets) in touched.iter() {
        let accesses = sets.iter().map(|(set, writes)| Access { set, writes: *writes, tag: () });
        if conflicts_within(fusion_budget(sets.len()), accesses, |(), (), _| Ok(())).is_err() {
            return Err(Refusal::Irregular(variables[variable].name.clone()));
        }
    }
    Ok(())
}

fn refuse_irregular_links(front: &Front<'_>, variables: &Variables) -> Result<(), Refusal> {
    for link in &front.links.all {
        if link.distances.is_none() && !is_border(link.wider_side(), front.axis) {
            return Err(Refusal::Irregular(variables[link.variable].name.clone()));
        }
    }
    Ok(())
}

fn refuse_if_mostly_seams(
    front: &Front<'_>,
    strips: &[Assignment],
    seams: &[Assignment],
    width: usize,
) -> Result<(), Refusal> {
    let total =
        |tasks: &[Assignment]| tasks.iter().map(|task| task.cost).fold(0, usize::saturating_add);
    let critical_path = |tasks: &[Assignment]| {
        tasks.iter().map(|task| task.cost).fold(total(tasks) / width, usize::max)
    };
    let path = critical_path(strips).saturating_add(critical_path(seams));
    let even_share = total_cost(&front.chain.nodes) / width;
    if accepts_longer_path(path, even_share) && total(seams) <= total(strips) {
        Ok(())
    } else {
        Err(Refusal::Narrow)
    }
}
