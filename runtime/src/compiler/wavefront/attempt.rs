//! Plans one wavefront, and judges whether it pays.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::super::draft::{DraftGroup, DraftPhase, Labels};
use super::super::node::{Node, Port};
use super::bands::Bands;
use super::chain::{Chain, Wishes, can_slide};
use super::links::Links;
use super::sidelines::timings;
use super::strips::{Cutter, Share};
use super::timing::Timer;
use crate::base::VariableId;
use crate::base::arithmetic::share;
use crate::graph::Variables;
use crate::machine::Machine;
use crate::machine::tuning::{MOST_WAVEFRONT_CALLS, STREAMED_RUN, TASKS_PER_THREAD, fusion_budget};
use crate::plan::{Group, Refusal, Strip};
use crate::region::{Access, StridedSet, conflicts_within};
use crate::vertex::Direction;

pub(super) struct Request<'a> {
    pub phases: Vec<&'a DraftPhase>,
    pub turns: usize,
    /// The temporaries that nothing else uses, with how many of the phases do.
    pub confined: BTreeMap<VariableId, usize>,
    pub used_next: BTreeSet<VariableId>,
    pub machine: &'a Machine,
}

pub(super) struct Wavefront {
    /// The scalar steps, the strips, the seams and the totals, each if there are any.
    pub groups: [Option<DraftGroup>; 4],
    /// The bytes between its first call and its last: those that each turn adds, and the rest.
    turn_bytes: usize,
    other_bytes: usize,
}

impl Wavefront {
    pub fn turns_within(&self, bytes: usize) -> usize {
        bytes.saturating_sub(self.other_bytes) / self.turn_bytes.max(1)
    }
}

enum Setback {
    Refused(Refusal),
    /// These temporaries cannot live in windows after all.
    Whole(Vec<VariableId>),
}

fn nodes(phase: &DraftPhase) -> impl Iterator<Item = &Node> {
    phase.groups.iter().flat_map(|group| &group.calls).map(|node| &**node)
}

/// Roughly the distinct bytes that some nodes touch of the variables that are `counted`.
fn traffic<'a>(
    nodes: impl Iterator<Item = &'a Node>,
    variables: &Variables,
    counted: impl Fn(VariableId) -> bool,
) -> usize {
    let mut touched = BTreeMap::<VariableId, usize>::new();
    for patch in nodes.flat_map(Node::ports).flat_map(|port| port.operand.layout.patches()) {
        let len = touched.entry(patch.variable).or_default();
        *len = len
            .saturating_add(patch.axes.iter().map(|axis| axis.len).product())
            .min(variables[patch.variable].len);
    }
    let bytes = touched.into_iter().filter(|&(variable, _)| counted(variable));
    bytes
        .map(|(variable, len)| len * variables[variable].element_size)
        .fold(0, usize::saturating_add)
}

/// A variable whose views interleave so that verifying them together would cost by its size.
fn too_intricate(body: &[&Node], variables: &Variables) -> Option<VariableId> {
    let mut touched = BTreeMap::<VariableId, Vec<_>>::new();
    for port in body.iter().flat_map(|node| node.ports()) {
        for (variable, set) in
            port.operand.layout.variables().zip(variables.elements(&port.operand.layout))
        {
            touched.entry(variable).or_default().push((set, port.field.direction.writes()));
        }
    }
    let is_intricate = |sets: &[(StridedSet, bool)]| {
        let accesses = sets.iter().map(|(set, writes)| Access { set, writes: *writes, tag: () });
        conflicts_within(fusion_budget(sets.len()), accesses, |(), (), _| Ok(())).is_err()
    };
    touched.into_iter().find_map(|(variable, sets)| is_intricate(&sets).then_some(variable))
}

impl Request<'_> {
    /// The refusals that take no time to find.
    pub fn check_size(
        phases: &[&DraftPhase],
        turns: usize,
        machine: &Machine,
    ) -> Result<(), Refusal> {
        let calls: usize =
            phases.iter().flat_map(|phase| &phase.groups).map(|group| group.calls.len()).sum();
        match phases.iter().map(|phase| phase.cost()).max() {
            _ if calls * turns > MOST_WAVEFRONT_CALLS => Err(Refusal::TooManyCalls),
            cost if cost < Some(machine.sharing_cost()) => Err(Refusal::Small),
            _ => Ok(()),
        }
    }

    pub fn attempt(
        &self,
        variables: &mut Variables,
        labels: &mut Labels,
    ) -> Result<Wavefront, Refusal> {
        let body: Vec<&Node> = self
            .phases
            .iter()
            .flat_map(|phase| nodes(phase))
            .filter(|node| node.units > 0)
            .collect();
        if body.len() < self.phases.iter().map(|phase| nodes(phase).count()).sum::<usize>() {
            // A vertex with no units is still called once, and has no band to be called for.
            return Err(Refusal::Narrow);
        }
        if let Some(variable) = too_intricate(&body, variables) {
            return Err(Refusal::Irregular(variables[variable].name.clone()));
        }
        let mut wishes = Wishes {
            shrunk: self.confined.keys().copied().collect(),
            streamed: self.streamed(&body, variables),
        };
        let fixed = body
            .iter()
            .flat_map(|node| node.ports())
            .filter(|port| !port.split || !can_slide(port));
        fixed
            .flat_map(|port| port.operand.layout.variables())
            .for_each(|variable| _ = wishes.shrunk.remove(&variable));
        let whens = timings(&body, self.turns, |it| self.confined.contains_key(&it), variables);
        let marks = (variables.len(), labels.0.len());
        loop {
            let chain = Chain::of((&body, &whens), self.turns, &wishes, variables, labels)
                .map_err(|_overflow| Refusal::Deep)?;
            match self.plan(&chain, variables) {
                Ok(wavefront) => return Ok(wavefront),
                Err(Setback::Refused(why)) => return Err(why),
                Err(Setback::Whole(renamed)) => {
                    for variable in renamed.iter().map(|renamed| &chain.windowed[renamed]) {
                        wishes.shrunk.remove(variable);
                        wishes.streamed.remove(variable);
                    }
                }
            }
            variables.truncate(marks.0);
            labels.0.truncate(marks.1);
        }
    }

    /// The outputs in long runs that nothing else here uses, and that would leave the cache unread.
    fn streamed(&self, body: &[&Node], variables: &Variables) -> BTreeSet<VariableId> {
        let machine = self.machine;
        let overflows = machine.overflows(traffic(body.iter().copied(), variables, |variable| {
            !self.confined.contains_key(&variable)
        }));
        let ports = || body.iter().flat_map(|node| node.ports());
        let suits = |port: &Port| {
            let patch = port.operand.layout.single().filter(|_| {
                self.turns == 1
                    && port.split
                    && can_slide(port)
                    && port.field.direction == Direction::Output
            })?;
            let run =
                patch.axes.last().filter(|axis| axis.is_dense())?.len * port.field.element.size;
            let leaves_cache = machine.is_huge(port.bytes())
                || (overflows
                    && machine.is_large(port.bytes())
                    && !self.used_next.contains(&patch.variable));
            let is_alone = || {
                ports()
                    .filter(|port| {
                        port.operand.layout.variables().any(|variable| variable == patch.variable)
                    })
                    .count()
                    == 1
            };
            (leaves_cache
                && run >= STREAMED_RUN.min(machine.l1)
                && !self.confined.contains_key(&patch.variable)
                && is_alone())
            .then_some(patch.variable)
        };
        ports().filter_map(suits).collect()
    }

    fn plan(&self, chain: &Chain, variables: &Variables) -> Result<Wavefront, Setback> {
        let refuse = |why| Err(Setback::Refused(why));
        let (machine, bands) = (self.machine, Bands::of(&chain.nodes));
        let links =
            Links::of(&bands, chain.period).ok_or(Setback::Refused(Refusal::TooManyCalls))?;
        let private: Vec<_> = (0..chain.nodes.len()).map(|node| chain.is_private(node)).collect();
        let whole = not_recomputable(chain, &links, &private);
        if !whole.is_empty() {
            return Err(Setback::Whole(whole));
        }
        let positions = links.positions(&bands.counts);
        let axis = positions
            .iter()
            .zip(&bands.counts)
            .map(|(position, count)| position + count)
            .max()
            .unwrap_or(0);
        if let Some(link) =
            links.all.iter().find(|link| link.distances.is_none() && link.widths()[0] > axis / 4)
        {
            return refuse(Refusal::Irregular(variables[link.variable].name.clone()));
        }
        let bytes = traffic(chain.nodes.iter(), variables, |variable| {
            !chain.windowed.contains_key(&variable)
        });
        if axis == 0
            || !(machine.outgrows_own_caches(bytes)
                || (self.turns == 1 && !chain.windowed.is_empty()))
        {
            return refuse(Refusal::Small);
        }

        let band_bytes = chain
            .nodes
            .iter()
            .zip(&bands.counts)
            .map(|(node, count)| node.split_bytes().div_ceil(*count))
            .max()
            .unwrap_or(1);
        let whole_bytes = chain.nodes.iter().map(Node::whole_bytes).max().unwrap_or(0);
        let block = (machine.tick_bytes().max(machine.block_bytes(whole_bytes))
            / band_bytes.max(1))
        .clamp(1, axis.div_ceil(8));
        // Short bands are cut at whole vectors and cache lines.
        let quantum = if block >= 4 * machine.line_bytes() { machine.line_bytes() } else { 1 };
        let block = block / quantum * quantum;
        let lags = links.lags(&positions, axis);
        let lag = lags.iter().copied().max().unwrap_or(0);
        let cost = chain.nodes.iter().map(Node::cost).fold(0, usize::saturating_add);
        let width = machine.width_for_cost(cost);
        let per_thread = (axis / (width * 16 * (lag + block))).clamp(1, *TASKS_PER_THREAD.start());
        let cutter = Cutter {
            chain,
            bands: &bands,
            links: &links,
            private: &private,
            positions: &positions,
            axis,
        };
        let shares = cutter.cut((width * per_thread).max(2).min(axis / quantum), quantum);

        let costs = shares.each_ref().map(|shares| {
            shares.iter().map(|share| share_cost(share, &cutter)).collect::<Vec<_>>()
        });
        let sum = |costs: &[usize]| costs.iter().copied().fold(0, usize::saturating_add);
        let path =
            |costs: &[usize]| costs.iter().copied().fold(sum(costs) / width, usize::max) as f64;
        if path(&costs[0]) + path(&costs[1]) > 1.4 * (cost / width) as f64
            || sum(&costs[1]) > sum(&costs[0])
        {
            return refuse(Refusal::Narrow);
        }
        let timer = Timer { cutter: &cutter, variables, machine, block, quantum };
        let strips =
            shares.map(|shares| shares.iter().map(|share| timer.strip(share)).collect::<Vec<_>>());
        let windows = || strips.iter().flatten().flat_map(|strip| &strip.windows);
        let whole: Vec<_> = windows()
            .filter(|window| window.bytes > window.period)
            .map(|window| window.variable)
            .collect();
        if !whole.is_empty() {
            return Err(Setback::Whole(whole));
        }
        let carried = |strip: &Strip| {
            strip
                .windows
                .iter()
                .filter(|window| window.carry > 0)
                .map(|window| window.bytes)
                .sum::<usize>()
        };
        let (carried, band_bytes) =
            (strips[0].iter().map(carried).max().unwrap_or(0), bytes.div_ceil(axis));
        let (turn_bytes, other_bytes) =
            ((lag * band_bytes + carried) / self.turns, (block + 1) * band_bytes);
        if turn_bytes * self.turns + other_bytes > machine.wavefront_bytes()[1] {
            return refuse(Refusal::Deep);
        }
        let before = self.phases.iter().map(|phase| {
            traffic(nodes(phase), variables, |variable| self.confined.get(&variable) != Some(&1))
        });
        if bytes as f64 > 0.8 * self.turns as f64 * before.map(|bytes| bytes as f64).sum::<f64>() {
            return refuse(Refusal::NoSaving);
        }

        let timed = |(node, units): (&Node, &usize)| {
            Arc::new(Node { tick_units: Some(units * block), ..node.clone() })
        };
        let calls: Vec<_> = chain.nodes.iter().zip(&bands.units).map(timed).collect();
        let group = |strips: Vec<Strip>, costs: &[usize]| {
            let group = (!strips.is_empty())
                .then(|| Group::new(calls.clone(), strips.len(), sum(costs)))?;
            Some(Group { strips, ..group })
        };
        let in_one_task = |nodes: &[Node]| {
            let cost = nodes.iter().map(Node::cost).fold(0, usize::saturating_add);
            (!nodes.is_empty())
                .then(|| Group::new(nodes.iter().cloned().map(Arc::new).collect(), 1, cost))
        };
        let [strips, seams] = strips;
        let groups = [
            in_one_task(&chain.scalars),
            group(strips, &costs[0]),
            group(seams, &costs[1]),
            in_one_task(&chain.totals),
        ];
        Ok(Wavefront { groups, turn_bytes, other_bytes })
    }
}

fn share_cost(Share { legs, .. }: &Share, Cutter { chain, bands, .. }: &Cutter<'_>) -> usize {
    let costs = legs
        .iter()
        .map(|(node, own)| share(chain.nodes[*node].cost(), own.len(), bands.counts[*node]));
    costs.fold(0, usize::saturating_add)
}

/// The windowed variables that a strip could not make again: their writer also writes something else,
/// or its inputs are overwritten before its results have all been used.
fn not_recomputable(chain: &Chain, links: &Links, private: &[bool]) -> Vec<VariableId> {
    let is_windowed = |variable: &VariableId| chain.windowed.contains_key(variable);
    let (mut last_uses, mut whole) = (Vec::from_iter(0..private.len()), Vec::new());
    for node in (0..private.len()).rev() {
        let fed = links.from(node).filter(|link| link.feeds && is_windowed(&link.variable));
        last_uses[node] = fed.map(|link| last_uses[link.later]).fold(node, usize::max);
        let is_overtaken = links
            .from(node)
            .any(|link| !is_windowed(&link.variable) && link.later <= last_uses[node]);
        if !private[node] || is_overtaken {
            whole.extend(chain.nodes[node].written().filter(is_windowed));
        }
    }
    whole
}
