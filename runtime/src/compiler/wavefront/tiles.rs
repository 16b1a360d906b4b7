//! A wavefront in panels: its tasks are *tiles*, each a strip of some panels that it sweeps one after another.
//!
//! The second dimension is planned like the first, on the nodes' shadows. There too it has strips, here called
//! *columns*, with seams between them. A column is cut into panels, and each leans on the one before, so those need
//! no seams. The two plans are then multiplied: a node's point runs in the panel that has its line, when the strip
//! that has its plane comes to it. So there are four rounds: columns and then their seams, each by strips and then theirs.

use std::sync::Arc;

use super::super::draft::DraftGroup;
use super::super::node::{Node, total_cost};
use super::across::{Across, Division};
use super::attempt::{Depth, Round, Setback, Sweep, Timed, keep_whole, refuse_irregular_links};
use super::chain::Chain;
use super::compact::Compactor;
use super::front::Front;
use super::panels::Panel;
use super::planes::with_planes;
use super::strips::{Assignment, cut, in_panels};
use super::timing::Tempo;
use crate::base::arithmetic::share;
use crate::graph::Variables;
use crate::machine::Machine;
use crate::machine::tuning::{
    Axis, MOST_PANEL_CALLS, accepts_line_overhead, is_wide_enough, tile_counts,
};
use crate::plan::{Group, Order, Refusal, Strip};

pub(super) struct Tiler {
    /// With planes for the units of every vertex at a point.
    chain: Chain,
    across: Across,
    compactor: Compactor,
}

/// How the second dimension is cut: a panel has up to `width` of its bands.
#[derive(Clone, Copy)]
struct Shape {
    width: usize,
    tempo: Tempo,
    depth: Depth,
}

impl Tiler {
    /// It comes with the chain on which to plan strips.
    pub fn of(chain: &Chain, variables: &mut Variables) -> Result<(Self, Chain), Setback> {
        let in_planes = |node: &Node| with_planes(node).unwrap_or_else(|| node.clone());
        let chain = chain.with_nodes(chain.nodes.iter().map(in_planes).collect());
        let mut compactor =
            Compactor::of(&chain).map_err(|odd| Setback::must_be_whole(&chain, &odd))?;
        let stand_in = compactor.stand_in(&chain, variables).map_err(|_overflow| Refusal::Deep)?;
        Ok((Self { across: Across::of(&chain), chain, compactor }, stand_in))
    }

    /// With panels that keep to a `budget` of bytes. Each band of the `front` brings in `band_traffic`.
    pub fn sweep(
        mut self,
        front: &Front<'_>,
        band_traffic: usize,
        budget: usize,
        machine: &Machine,
        variables: &mut Variables,
    ) -> Result<Sweep, Setback> {
        let shadows = Front::of(&self.across.shadows).ok_or(Refusal::TooManyCalls)?;
        let can_cut = refuse_irregular_links(&shadows, variables).is_ok();
        let shape = Shape::fitting(front, &shadows, band_traffic, budget, machine, variables)?;
        if shape.width < shadows.axis && !can_cut {
            return Err(Refusal::Deep.into());
        }
        let reduces =
            self.chain.nodes.iter().any(|node| node.ports.iter().any(|it| it.holds_results));
        let threads = machine.width_for_cost(total_cost(&self.chain.nodes));
        let along =
            Axis { len: front.axis / shape.tempo.quantum, lag: front.lag / shape.tempo.quantum };
        let across =
            Axis { len: if can_cut && !reduces { shadows.axis } else { 1 }, lag: shadows.lag };
        let [strip_count, column_count] =
            tile_counts([along, across], front.is_periodic(), threads);

        let [strips, seams] = cut(front, strip_count, shape.tempo.quantum);
        let strips = Timed::new(&strips, front, shape.tempo, variables)?.strips;
        let seams = Timed::new(&seams, front, shape.tempo, variables)?.strips;
        let [columns, column_seams] = cut(&shadows, column_count, 1);
        let mut columns: Vec<_> =
            columns.iter().map(|it| in_panels(&shadows, it, shape.width, machine)).collect();
        let column_count = columns.len();
        columns.extend(column_seams.into_iter().map(|seam| vec![seam]));
        self.refuse_if_unfit(&columns, &shadows)?;

        let panel = |it| Panel::of(it, &shadows, &self.chain.nodes, &self.across.divisions);
        let mut columns: Vec<Vec<Panel>> =
            columns.iter().map(|column| column.iter().map(panel).collect()).collect();
        let mut nodes: Vec<_> =
            columns.iter_mut().flatten().map(|panel| &mut panel.nodes).collect();
        let widest = 2 * (shape.width + 2 * shadows.lag + shadows.reach());
        let too_wide = self
            .compactor
            .compact(&mut nodes, widest as f64 / shadows.axis as f64, variables)
            .map_err(|_overflow| Refusal::Deep)?;
        keep_whole(&self.chain, &too_wide)?;
        for node in nodes.into_iter().flatten().filter(|node| node.is_vertex()) {
            if node.ports.iter().any(|port| port.is_scattered()) {
                return Err(Refusal::Deep.into());
            }
        }

        let mut rounds = Vec::new();
        for columns in [&columns[..column_count], &columns[column_count..]] {
            let mut pair = [Round::default(), Round::default()];
            for column in columns {
                let calls = calls(column, front, shape.tempo);
                for (round, strips) in pair.iter_mut().zip([&strips, &seams]) {
                    self.add_group(column, &calls, strips, round);
                }
            }
            rounds.extend(pair);
        }
        let (tile, short_lines) = self.tile(&columns, &strips, machine);
        if !accepts_line_overhead(short_lines) {
            return Err(Refusal::Deep.into());
        }
        let cuts = columns[..column_count].iter().map(Vec::len).sum::<usize>() - 1;
        let overlap = (cuts * (shadows.lag + shadows.reach() / 2)) as f64 / shadows.axis as f64;
        Ok(Sweep { rounds, depth: shape.depth, tile, overlap, short_lines })
    }

    /// A reduction must meet its panels in order, or it would round differently.
    fn refuse_if_unfit(
        &self,
        columns: &[Vec<Assignment>],
        shadows: &Front<'_>,
    ) -> Result<(), Refusal> {
        let mut ends = vec![0; shadows.positions.len()];
        let mut calls = 0;
        for leg in columns.iter().flatten().flat_map(|panel| &panel.legs) {
            let end = std::mem::replace(&mut ends[leg.node], leg.bands.end);
            let is_narrowed = matches!(self.across.divisions[leg.node], Division::Loop(_));
            if is_narrowed && self.chain.nodes[leg.node].piece.is_some() && leg.bands.start != end {
                return Err(Refusal::Deep);
            }
            calls += 1;
        }
        if calls > MOST_PANEL_CALLS { Err(Refusal::TooManyCalls) } else { Ok(()) }
    }

    /// A group whose pieces are tiles: one of the `strips`, through each panel of the column in turn.
    fn add_group(
        &self,
        column: &[Panel],
        calls: &[Arc<Node>],
        strips: &[Strip],
        round: &mut Round,
    ) {
        let stretches: Vec<_> = column.iter().map(Panel::stretches).collect();
        let mut all = Vec::new();
        let mut cost = 0_usize;
        for whole in strips {
            let mut first_call = 0;
            let mut tile_cost = 0_usize;
            for (panel, stretches) in column.iter().zip(&stretches) {
                let strip = panel.strip(whole, first_call, stretches, &self.compactor);
                for leg in &strip.legs {
                    let node = &calls[leg.call];
                    tile_cost = tile_cost.saturating_add(self.cost(
                        node,
                        leg.units.len(),
                        panel.parts[leg.call - first_call].of,
                    ));
                }
                first_call += panel.nodes.len();
                all.push(strip);
            }
            round.task_costs.push(tile_cost);
            cost = cost.saturating_add(tile_cost);
        }
        if all.iter().any(|strip| strip.ticks > 0) {
            let (grains, multiple) = (all.len(), column.len());
            let group: DraftGroup =
                Group { calls: calls.to_vec(), grains, multiple, cost, order: Order::Strips(all) };
            round.groups.push(group);
        }
    }

    /// Of so many units of a part of a node, by its share of the points. What neighbouring parts both read is no more work.
    fn cost(&self, part: &Node, units: usize, of: usize) -> usize {
        let whole = &self.chain.nodes[of];
        let points = |node: &Node| node.lattice.as_ref().map_or(1, |lattice| lattice.unit_points);
        share(share(whole.cost(), points(part), points(whole)), units, whole.units).max(1)
    }

    /// The most points that a strip of one panel has of the costliest node, in each dimension, and the share that
    /// its shorter lines add to that node's time.
    fn tile(
        &self,
        columns: &[Vec<Panel>],
        strips: &[Strip],
        machine: &Machine,
    ) -> (Vec<usize>, f64) {
        let nodes = &self.chain.nodes;
        let costliest = (0..nodes.len()).rev().max_by_key(|&at| nodes[at].cost()).unwrap_or(0);
        let legs = strips.iter().flat_map(|strip| &strip.legs).filter(|leg| leg.call == costliest);
        let units = legs.map(|leg| leg.units.len()).max().unwrap_or(0);
        let parts = columns.iter().flatten().flat_map(|panel| panel.nodes.iter().zip(&panel.parts));
        let lattices = parts
            .filter(|(_, part)| part.of == costliest)
            .filter_map(|(it, _)| it.lattice.as_ref());
        let Some(widest) = lattices.max_by_key(|lattice| lattice.unit_points) else {
            return (Vec::new(), 0.0);
        };
        (
            widest.sides(units),
            machine.line_overhead(widest.line()) - machine.line_overhead(widest.whole().line()),
        )
    }
}

fn calls(column: &[Panel], front: &Front<'_>, tempo: Tempo) -> Vec<Arc<Node>> {
    let mut calls = Vec::new();
    for panel in column {
        for (node, part) in panel.nodes.iter().zip(&panel.parts) {
            let tick_units = Some(front.bands.units[part.of] * tempo.tick);
            calls.push(Arc::new(Node { tick_units, ..node.clone() }));
        }
    }
    calls
}

impl Shape {
    /// The widest panels that keep to the budget.
    fn fitting(
        front: &Front<'_>,
        shadows: &Front<'_>,
        band_traffic: usize,
        budget: usize,
        machine: &Machine,
        variables: &Variables,
    ) -> Result<Self, Setback> {
        let finest = Tempo { tick: 1, quantum: 1 };
        let [strips, _] = cut(front, front.axis.min(2), 1);
        let carried = Timed::new(&strips, front, finest, variables)?.most_carried();
        let mut width = shadows.axis;
        loop {
            let part = move |bytes, more: usize| {
                share(bytes, (width + more).min(shadows.axis), shadows.axis)
            };
            let narrowed = move |bytes| part(bytes, shadows.reach() / 2);
            let mut tempo = Tempo::of(front, shadows.axis.div_ceil(width), machine);
            // A call then finds most of the planes within its reach in the cache.
            tempo.tick = tempo.tick.max(front.reach() / 2).next_multiple_of(tempo.quantum);
            let depth = Depth {
                // A panel makes for itself what it needs of its neighbours' temporaries.
                behind: narrowed(front.lag * band_traffic) + part(carried, 2 * shadows.lag),
                for_a_tick: narrowed(tempo.tick * band_traffic + front.reach_bytes()),
            };
            // What one plane reads is mostly what the one before it did, and should be near at hand.
            let for_a_plane = narrowed(band_traffic + front.reach_bytes());
            if depth.bytes() <= budget && for_a_plane <= machine.best_wavefront_bytes() {
                return Ok(Self { width, tempo, depth });
            }
            width = width * 7 / 8;
            if !is_wide_enough(width, shadows.lag)
                || narrowed(band_traffic) < machine.least_panel_bytes()
            {
                return Err(Refusal::Deep.into());
            }
        }
    }
}
