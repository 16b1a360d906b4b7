//! Plans one wavefront, and judges whether it pays.

use std::sync::Arc;

use super::super::draft::{DraftGroup, DraftPhase, nodes};
use super::super::node::{Node, total_cost};
use super::chain::Chain;
use super::choice::Choice;
use super::front::Front;
use super::sidelines::Sidelines;
use super::strips::{Assignment, cut};
use super::tiles::Tiler;
use super::timing::{Tempo, Timetable};
use super::traffic::{read_again, traffic};
use super::wishes::Wishes;
use super::{Former, Supplies};
use crate::base::{IdMap, PhaseId, VariableId, VariableSet};
use crate::graph::Variables;
use crate::machine::tuning::{
    MOST_WAVEFRONT_CALLS, Merit, accepts_longer_path, can_run_alone, fusion_budget, is_border,
    saves_enough, strips_per_thread,
};
use crate::machine::{Knob, Machine};
use crate::plan::{Blocking, Group, Order, Refusal, Strip};
use crate::region::{Access, StridedSet, conflicts_within};

/// Some phases that might run as one wavefront, for some turns.
pub(super) struct Candidate<'a> {
    phases: Vec<&'a DraftPhase>,
    /// Their nodes, in order.
    pub body: Vec<&'a Node>,
    pub turns: usize,
    pub style: Style,
    /// The temporaries that nothing else uses, with how many of the phases do.
    pub confined: IdMap<VariableId, usize>,
    pub used_next: VariableSet,
    pub machine: Machine,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    Planes,
    /// As wide as keeps the wavefront's depth to so many bytes.
    Panels {
        budget: usize,
    },
}

pub(super) struct Wavefront {
    /// The scalar steps, the strips, the seams and the totals, each if there are any.
    pub phases: Vec<(Blocking, Vec<DraftGroup>)>,
    pub depth: Depth,
    pub merit: Merit,
}

/// The strips of a wavefront, and then one or more rounds of seams.
pub(super) struct Sweep {
    pub rounds: Vec<Round>,
    pub depth: Depth,
    /// The points of a tile in each dimension, if it has panels.
    pub tile: Vec<usize>,
    /// The shares by which panels add to its traffic, and to the time of its loops.
    pub overlap: f64,
    pub short_lines: f64,
}

#[derive(Default)]
pub(super) struct Round {
    pub groups: Vec<DraftGroup>,
    pub task_costs: Vec<usize>,
}

/// The bytes that lie between a wavefront's first call and its last, and should stay in the cache.
#[derive(Clone, Copy)]
pub(super) struct Depth {
    /// What grows with its turns, and what does not.
    pub behind: usize,
    pub for_a_tick: usize,
}

impl Depth {
    pub fn bytes(self) -> usize {
        self.behind.saturating_add(self.for_a_tick)
    }
}

pub(super) enum Setback {
    Refused(Refusal),
    /// These variables of the body cannot go through windows after all.
    MustBeWhole(Vec<VariableId>),
}

impl Setback {
    pub fn must_be_whole(chain: &Chain, windows: &[VariableId]) -> Self {
        Self::MustBeWhole(windows.iter().map(|&window| chain.stands_for(window)).collect())
    }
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
        Choice { style, turns }: Choice,
        next: Option<PhaseId>,
        former: &Former<'a>,
    ) -> Result<Self, Refusal> {
        let machine = former.machine;
        if machine.hints.forbids(Knob::Wavefronts) {
            return Err(Refusal::Tuned);
        }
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
        Ok(Self { phases, body, turns, style, confined, used_next: former.used_by(next), machine })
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
                self.plan(&chain, &wishes, supplies.variables)
            };
            match supplies.provisionally(plan, Result::is_ok) {
                Ok(wavefront) => return Ok(wavefront),
                Err(Setback::Refused(why)) => return Err(why),
                Err(Setback::MustBeWhole(variables)) => wishes.give_up(&variables),
            }
        }
    }

    fn plan(
        &self,
        chain: &Chain,
        wishes: &Wishes,
        variables: &mut Variables,
    ) -> Result<Wavefront, Setback> {
        let bytes =
            traffic(chain.nodes.iter(), variables, &|variable| !chain.is_windowed(variable));
        self.refuse_if_in_cache(chain, bytes, variables)?;
        self.refuse_more_memory(chain, wishes, variables)?;
        let sweep = match self.style {
            Style::Planes => self.sweep(&laid_out(chain, variables)?, bytes, variables)?,
            Style::Panels { budget } => {
                let (tiler, stand_in) = Tiler::of(chain, variables)?;
                let front = laid_out(&stand_in, variables)?;
                tiler.sweep(&front, bytes.div_ceil(front.axis), budget, &self.machine, variables)?
            }
        };
        let Balance { path, surplus } =
            Balance::of(&sweep.rounds, total_cost(&chain.nodes), &self.machine)?;
        let depth = sweep.depth;
        let touched = bytes.saturating_add(self.temporaries_at_once(variables));
        if depth.bytes() > self.machine.most_wavefront_bytes_for(touched) {
            return Err(Refusal::Deep.into());
        }
        let traffic =
            bytes as f64 * (1.0 + sweep.overlap) / self.traffic_as_it_is(variables) as f64;
        let time = path + sweep.short_lines + self.beginning_calls(&sweep.rounds[0]);
        match self.machine.wavefront_gain(touched, depth.bytes(), traffic, self.line()) {
            _ if self.machine.hints.urges(Knob::Wavefronts) => {}
            _ if !saves_enough(traffic) => return Err(Refusal::NoSaving.into()),
            gain if gain <= time - 1.0 + surplus => return Err(Refusal::Dear.into()),
            _ => {}
        }
        // An ordinary store first reads its line.
        let traffic = traffic * (1.0 + wishes.unstreamed_bytes as f64 / bytes.max(1) as f64);
        let merit = self.machine.merit(time, surplus, traffic, depth.bytes());
        Ok(Wavefront { depth, phases: self.phases(chain, sweep, surplus), merit })
    }

    /// Of whole planes, through so many `bytes`.
    fn sweep(
        &self,
        front: &Front<'_>,
        bytes: usize,
        variables: &Variables,
    ) -> Result<Sweep, Setback> {
        let tempo = Tempo::of(front, 1, &self.machine);
        let width = self.machine.width_for_cost(total_cost(&front.chain.nodes));
        let mut calls = Vec::new();
        for (node, band_units) in front.chain.nodes.iter().zip(&front.bands.units) {
            calls
                .push(Arc::new(Node { tick_units: Some(band_units * tempo.tick), ..node.clone() }));
        }
        let mut rounds = Vec::new();
        let mut carried = 0;
        for tasks in cut(front, strip_count(front, tempo, width), tempo.quantum) {
            let timed = Timed::new(&tasks, front, tempo, variables)?;
            carried = carried.max(timed.most_carried());
            let task_costs: Vec<_> = tasks.iter().map(|task| task.cost).collect();
            let mut groups = Vec::new();
            if !tasks.is_empty() {
                let order = Order::Strips(timed.strips);
                groups.push(Group {
                    order,
                    ..Group::new(calls.clone(), tasks.len(), sum(&task_costs))
                });
            }
            rounds.push(Round { groups, task_costs });
        }
        let band_traffic = bytes.div_ceil(front.axis);
        let depth = Depth {
            behind: front.lag * band_traffic + carried,
            for_a_tick: (tempo.tick + 1) * band_traffic,
        };
        Ok(Sweep { rounds, depth, tile: Vec::new(), overlap: 0.0, short_lines: 0.0 })
    }

    /// The most bytes of whole temporaries that any one of the phases uses.
    fn temporaries_at_once(&self, variables: &Variables) -> usize {
        let is_whole = |variable| self.confined.get(variable).is_some_and(|&phases| phases > 1);
        let bytes =
            self.phases.iter().map(|phase| traffic(nodes(phase).into_iter(), variables, &is_whole));
        bytes.max().unwrap_or(0)
    }

    /// The share that beginning its calls adds to the time of the vertices that walk tiles.
    fn beginning_calls(&self, strips: &Round) -> f64 {
        let (mut overhead, mut cost) = (0.0, 1.0);
        for node in strips.groups.iter().flat_map(|group| &group.calls) {
            cost += node.cost() as f64;
            if let Some(lattice) = node.lattice.as_ref().filter(|_| node.walks_tiles()) {
                let points = node.tick_units.unwrap_or(1).min(node.units) * lattice.unit_points;
                overhead += node.cost() as f64 * self.machine.call_overhead(points).min(1.0);
            }
        }
        overhead / cost
    }

    /// The points in a line of the costliest vertex that walks tiles.
    fn line(&self) -> Option<usize> {
        let costliest =
            self.body.iter().filter(|node| node.walks_tiles()).max_by_key(|node| node.cost());
        costliest?.lattice.as_ref().map(|lattice| lattice.line())
    }

    /// Small data gain nothing from a wavefront, unless it spares them enough temporaries to stay in the cache.
    fn refuse_if_in_cache(
        &self,
        chain: &Chain,
        bytes: usize,
        variables: &Variables,
    ) -> Result<(), Refusal> {
        let is_whole = |variable| self.confined.get(variable) != Some(&1);
        let spares_temporaries = self.turns == 1
            && chain.has_windows()
            && self.machine.outgrows_own_caches(traffic(
                self.body.iter().copied(),
                variables,
                &is_whole,
            ));
        let gains = self.machine.outgrows_own_caches(bytes)
            || spares_temporaries
            || self.machine.hints.urges(Knob::Wavefronts);
        if !chain.nodes.is_empty() && gains { Ok(()) } else { Err(Refusal::Small) }
    }

    /// A temporary of one phase would shrink to a block there, and each turn's totals would share their pieces.
    fn refuse_more_memory(
        &self,
        chain: &Chain,
        wishes: &Wishes,
        variables: &Variables,
    ) -> Result<(), Refusal> {
        let (mut spared, mut added, mut example) = (0, 0, None);
        for (variable, &phases) in self.confined.iter() {
            match (phases, wishes.shrunk.contains(&variable)) {
                (2.., true) => spared += variables[variable].bytes(),
                (1, false) => {
                    (added, example) = (added + variables[variable].bytes(), Some(variable))
                }
                _ => {}
            }
        }
        if let Some(example) =
            example.filter(|_| added > spared && self.machine.outgrows_own_caches(added))
        {
            return Err(Refusal::Unshrunk(variables[example].name.clone()));
        }
        let heaviest = self.body.iter().map(|node| node.cost()).max().unwrap_or(0);
        if self.machine.can_keep_results(total_cost(&chain.after), heaviest) {
            Ok(())
        } else {
            Err(Refusal::ManyResults)
        }
    }

    /// That of all the turns, phase by phase. A temporary of one phase would shrink to a block there.
    fn traffic_as_it_is(&self, variables: &Variables) -> usize {
        let is_whole = |variable| self.confined.get(variable) != Some(&1);
        let mut bytes = 0_usize;
        for phase in &self.phases {
            bytes = bytes.saturating_add(traffic(nodes(phase).into_iter(), variables, &is_whole));
            for node in nodes(phase) {
                bytes = bytes.saturating_add(read_again(node, &self.machine));
            }
        }
        bytes.saturating_mul(self.turns)
    }

    fn phases(
        &self,
        chain: &Chain,
        sweep: Sweep,
        surplus: f64,
    ) -> Vec<(Blocking, Vec<DraftGroup>)> {
        let mut phases = vec![(Blocking::Scalars, in_one_task(&chain.before))];
        let mut blocking = Blocking::Wavefront {
            phases: self.phases.len(),
            turns: self.turns,
            tile: sweep.tile,
            surplus,
        };
        for round in sweep.rounds {
            phases.push((std::mem::replace(&mut blocking, Blocking::Seams), round.groups));
        }
        let heaviest = self.body.iter().map(|node| node.cost()).max().unwrap_or(0);
        let is_light = |node: &Node| can_run_alone(node.cost(), heaviest);
        for nodes in chain.after.chunk_by(|a, b| is_light(a) && is_light(b)) {
            let mut groups = in_one_task(nodes);
            // Only a total can be heavy, and its elements are independent.
            if !is_light(&nodes[0]) {
                groups[0] = Group::new(groups[0].calls.clone(), nodes[0].units, groups[0].cost);
            }
            phases.push((Blocking::Totals, groups));
        }
        phases.retain(|(_, groups)| groups.iter().any(|group| !group.calls.is_empty()));
        phases
    }
}

fn in_one_task(nodes: &[Node]) -> Vec<DraftGroup> {
    vec![Group::new(nodes.iter().cloned().map(Arc::new).collect(), 1, total_cost(nodes))]
}

fn laid_out<'a>(chain: &'a Chain, variables: &Variables) -> Result<Front<'a>, Setback> {
    let front = Front::of(chain).ok_or(Refusal::TooManyCalls)?;
    keep_whole(chain, &front.windows_that_cannot_be_remade())?;
    refuse_irregular_links(&front, variables)?;
    Ok(front)
}

/// The strips or the seams, ready to run.
pub(super) struct Timed {
    pub strips: Vec<Strip>,
}

impl Timed {
    pub fn new(
        assignments: &[Assignment],
        front: &Front<'_>,
        tempo: Tempo,
        variables: &Variables,
    ) -> Result<Self, Setback> {
        let mut timed = Self { strips: Vec::new() };
        let mut overfull = Vec::new();
        for assignment in assignments {
            match Timetable::new(front, assignment, tempo).strip(variables) {
                Ok(strip) => timed.strips.push(strip),
                Err(mut windows) => overfull.append(&mut windows),
            }
        }
        keep_whole(front.chain, &overfull)?;
        Ok(timed)
    }

    /// The most bytes of windows that any one strip keeps from tick to tick.
    pub fn most_carried(&self) -> usize {
        let carried = |strip: &Strip| {
            strip.windows.iter().filter(|window| window.carry > 0).map(|window| window.bytes).sum()
        };
        self.strips.iter().map(carried).max().unwrap_or(0)
    }
}

/// Asks for a new attempt without these windows, if there are any.
pub(super) fn keep_whole(chain: &Chain, windows: &[VariableId]) -> Result<(), Setback> {
    if windows.is_empty() { Ok(()) } else { Err(Setback::must_be_whole(chain, windows)) }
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

pub(super) fn refuse_irregular_links(
    front: &Front<'_>,
    variables: &Variables,
) -> Result<(), Refusal> {
    for link in &front.links.all {
        if link.distances.is_none() && !is_border(link.wider_side(), front.axis) {
            return Err(Refusal::Irregular(variables[link.variable].name.clone()));
        }
    }
    Ok(())
}

fn sum(costs: &[usize]) -> usize {
    costs.iter().fold(0, |sum, &cost| sum.saturating_add(cost))
}

struct Balance {
    /// The critical path, over an even share of the nodes' work.
    path: f64,
    /// The share of all the work that is in seams, or is done more than once.
    surplus: f64,
}

impl Balance {
    /// For nodes that cost so much `work`. It refuses what is mostly seams.
    fn of(rounds: &[Round], work: usize, machine: &Machine) -> Result<Self, Refusal> {
        let width = machine.width_for_cost(work);
        let mut total = 0_usize;
        let mut path = 0_usize;
        for Round { task_costs, .. } in rounds {
            let even = sum(task_costs) / width;
            path = path.saturating_add(task_costs.iter().fold(even, |path, &cost| path.max(cost)));
            total = total.saturating_add(sum(task_costs));
        }
        let path = path as f64 / (work / width) as f64;
        let seams = total - sum(&rounds[0].task_costs);
        if !accepts_longer_path(path) || seams > total / 2 {
            return Err(Refusal::Narrow);
        }
        let surplus = seams.saturating_add(total.saturating_sub(work)) as f64 / total as f64;
        Ok(Self { path, surplus })
    }
}
