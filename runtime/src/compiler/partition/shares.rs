//! Which rank runs which units, by their tiles, and which owns which elements.
//!
//! A scalar step runs on every rank, since all are likely to want its result. No host sees a temporary, so
//! that belongs to the ranks that first write it, whatever its mapping.

use std::ops::Range;

use index_vec::IndexVec;

use super::super::draft::{Lowered, LoweredStep, StepId};
use super::super::node::Node;
use super::super::port::Port;
use super::super::scalars::is_scalar_step;
use super::parts::{Found, Parts};
use crate::base::arithmetic::share;
use crate::base::{Tile, VariableId, VariableSet};
use crate::cluster::Ranks;
use crate::graph::{Flow, Graph, TileRun, Variables};
use crate::machine::tuning::{FEW_TILES, REPLICATED_BYTES, SCALAR_BYTES};
use crate::region::RangeMap;
use crate::view::Slab;

/// A step, with the units of its nodes that each rank runs.
#[derive(Clone)]
pub(super) struct SharedStep<'a> {
    pub nodes: &'a [Node],
    /// In order of node.
    pub shares: Vec<Share>,
    pub is_everywhere: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Share {
    pub node: usize,
    pub rank: usize,
    /// A node with no units counts as having one.
    pub units: Range<usize>,
}

/// The positions of a port that one share touches.
struct PortShare<'a> {
    rank: usize,
    port: &'a Port,
    positions: Range<usize>,
}

impl<'a> SharedStep<'a> {
    #[inline]
    pub fn new(step: &'a LoweredStep, graph: &Graph, ranks: Ranks) -> Self {
        let is_everywhere = is_scalar_step(step)
            && step.nodes.len() <= FEW_TILES
            && step.nodes.iter().all(is_quicker_than_a_message);
        let mut shares = Vec::new();
        for (at, node) in step.nodes.iter().enumerate() {
            if is_everywhere {
                shares.extend((0..ranks.count).map(|rank| Share {
                    node: at,
                    rank,
                    units: 0..node.units.max(1),
                }));
                continue;
            }
            for (units, rank) in ranks.runs(on_tiles(node, graph, ranks)) {
                shares.push(Share { node: at, rank, units });
            }
        }
        Self { nodes: &step.nodes, shares, is_everywhere }
    }

    #[inline]
    fn port_shares(&self, is_wanted: fn(&Port) -> bool) -> Vec<PortShare<'a>> {
        let mut all = Vec::new();
        for Share { node, rank, units } in &self.shares {
            let node = &self.nodes[*node];
            for port in node.ports.iter().filter(|port| is_wanted(port)) {
                let positions = port.operand().positions(node.image(port, units));
                all.push(PortShare { rank: *rank, port, positions });
            }
        }
        all
    }

    /// All that the shares touch through some ports, each slab with its rank.
    #[inline]
    pub fn slabs(&self, is_wanted: fn(&Port) -> bool) -> Vec<(usize, Slab<'a>)> {
        let mut slabs = Vec::new();
        for PortShare { rank, port, positions } in self.port_shares(is_wanted) {
            port.layout().clip(&positions, &mut |slab| slabs.push((rank, slab)));
        }
        slabs
    }
}

/// Whether a scalar node is worth running on every rank. One that writes nothing is there for its side
/// effects, which must happen once; and a vertex that reads much would have all that sent to every rank.
#[inline]
fn is_quicker_than_a_message(node: &Node) -> bool {
    let reads_little = node.units <= 1 && node.bytes_of(Port::reads) <= SCALAR_BYTES;
    (1..=REPLICATED_BYTES).contains(&node.bytes_of(Port::writes))
        && (reads_little || !node.is_vertex())
}

/// A node may be parted between ranks at multiples of this many units.
#[inline]
pub(super) fn cut_multiple(node: &Node) -> usize {
    if node.is_total() { node.units.max(1) } else { node.piece.unwrap_or(1) }
}

/// A node's units, as runs on one tile each.
#[inline]
fn on_tiles(node: &Node, graph: &Graph, ranks: Ranks) -> Vec<(Range<usize>, Tile)> {
    let tiles =
        if node.is_copy() { tiles_of_copy(node, graph, ranks) } else { node.origin.tiles.clone() };
    let mut runs = Vec::new();
    let mut start = 0;
    for TileRun { end, tile } in tiles {
        let end = if node.units == 0 { 1 } else { end };
        if start < end {
            runs.push((start..end, tile));
        }
        start = end;
    }
    runs
}

/// A copy goes where its destination is or, if the compiler made that, its source; or else evenly.
#[inline]
fn tiles_of_copy(copy: &Node, graph: &Graph, ranks: Ranks) -> Vec<TileRun> {
    for side in copy.ports.iter().rev() {
        if side.layout().variables().all(|variable| variable < graph.variables.len()) {
            return graph.follow(Some(side.operand()), &(0..ranks.tiles));
        }
    }
    let run =
        |tile| TileRun { end: share(copy.units, tile + 1, ranks.tiles), tile: Tile::new(tile) };
    (0..ranks.tiles).map(run).collect()
}

/// The elements that each rank owns.
#[inline]
pub(super) fn owners(
    steps: &IndexVec<StepId, SharedStep<'_>>,
    lowered: &Lowered,
    ranks: Ranks,
) -> Parts {
    let mut owners: IndexVec<VariableId, RangeMap<usize>> = IndexVec::new();
    for variable in lowered.variables.iter() {
        let id = owners.push(RangeMap::default());
        for (offsets, rank) in ranks.runs(variable.tile_runs()) {
            owners[id].insert(offsets, rank);
        }
    }
    let mut claimed = VariableSet::new();
    for program in &lowered.programs {
        for flow in Flow::all(program) {
            if let Flow::Step(step) = flow
                && !steps[*step].is_everywhere
            {
                claim_temporaries(&steps[*step], &lowered.variables, &mut claimed, &mut owners);
            }
        }
    }
    let mut found = Found::default();
    for (variable, owners) in owners.iter_enumerated() {
        for (offsets, rank) in owners.within(0..usize::MAX) {
            found.runs_of(variable, rank).push(offsets);
        }
    }
    found.into_parts()
}

/// Gives each rank what it writes of the temporaries that no earlier step has `claimed`.
#[inline]
fn claim_temporaries(
    step: &SharedStep<'_>,
    variables: &Variables,
    claimed: &mut VariableSet,
    owners: &mut IndexVec<VariableId, RangeMap<usize>>,
) {
    let mut newly_claimed = Vec::new();
    for PortShare { rank, port, positions } in step.port_shares(Port::writes) {
        if let Some((variable, start)) = port.layout().dense_at(&positions)
            && variables[variable].is_temporary()
            && !claimed.contains(&variable)
        {
            owners[variable].insert(start..start + positions.len(), rank);
            newly_claimed.push(variable);
        }
    }
    claimed.extend(newly_claimed);
}
