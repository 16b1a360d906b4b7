//! Which rank runs which units, by their tiles, and which owns which elements.
//!
//! A scalar step runs on every rank, since all are likely to want its result. No host sees a temporary, so
//! that belongs to the ranks that first write it, whatever its mapping.

use std::collections::HashSet;
use std::ops::Range;

use index_vec::IndexVec;

use super::super::draft::{Lowered, LoweredStep, StepId};
use super::super::node::{Node, Port};
use super::parts::{Found, Parts};
use crate::base::arithmetic::share;
use crate::base::{Tile, VariableId};
use crate::cluster::Ranks;
use crate::graph::{Flow, Graph, TileRun, Variables};
use crate::machine::tuning::{FEW_TILES, REPLICATED_BYTES, SCALAR_BYTES};
use crate::plan::Kernel;
use crate::region::RangeMap;
use crate::vertex::Direction;
use crate::view::Slab;

/// A step, with the units of its nodes that each rank runs.
#[derive(Clone)]
pub(super) struct Shared<'a> {
    pub nodes: &'a [Node],
    pub shares: Vec<Share>,
    pub is_everywhere: bool,
}

#[derive(Clone)]
pub(super) struct Share {
    pub node: usize,
    pub rank: usize,
    /// A node with no units counts as having one.
    pub units: Range<usize>,
}

impl<'a> Shared<'a> {
    /// Each share's ports of some direction, with its rank and the positions that it uses.
    pub fn uses(
        &self,
        wanted: fn(Direction) -> bool,
    ) -> impl Iterator<Item = (usize, &'a Port, Range<usize>)> {
        self.shares.iter().flat_map(move |Share { node, rank, units }| {
            let node = &self.nodes[*node];
            let ports = node.ports().filter(move |port| wanted(port.field.direction));
            ports.map(move |port| {
                (*rank, port, port.operand.positions(node.port_units(port, units)))
            })
        })
    }

    /// As [`Self::uses`], slab by slab.
    pub fn slabs(&self, wanted: fn(Direction) -> bool) -> impl Iterator<Item = (usize, Slab<'a>)> {
        self.uses(wanted).flat_map(|(rank, port, positions)| {
            let mut slabs = Vec::new();
            port.operand.layout.clip(&positions, &mut |slab| slabs.push((rank, slab)));
            slabs
        })
    }
}

/// A node may be parted between ranks at multiples of this many units.
pub(super) fn grain(node: &Node) -> usize {
    let is_whole = matches!(node.kernel, Kernel::Total { .. });
    if is_whole { node.units.max(1) } else { node.piece.unwrap_or(1) }
}

pub(super) fn share_out<'a>(
    steps: &'a IndexVec<StepId, LoweredStep>,
    Lowered { variables, programs, .. }: &Lowered,
    graph: &Graph,
    ranks: Ranks,
) -> (IndexVec<StepId, Shared<'a>>, Parts) {
    let shared: IndexVec<_, _> =
        steps.iter().map(|step| shared(&step.nodes, graph, ranks)).collect();
    let mut owners: IndexVec<VariableId, RangeMap<usize>> = IndexVec::new();
    for variable in variables.iter() {
        let id = owners.push(RangeMap::default());
        ranks
            .runs(variable.tile_runs())
            .into_iter()
            .for_each(|(offsets, rank)| owners[id].insert(offsets, rank));
    }
    let mut written = HashSet::new();
    for flows in programs {
        let _cannot_fail = Flow::walk(flows, &mut |flow| {
            if let Flow::Step(step) = flow {
                claim_temporaries(&shared[*step], variables, &mut written, &mut owners);
            }
            Ok(())
        });
    }
    let mut found = Found::new();
    for (variable, owners) in owners.iter_enumerated() {
        owners
            .within(0..usize::MAX)
            .for_each(|(offsets, rank)| found.entry((variable, rank)).or_default().push(offsets));
    }
    (shared, found.into())
}

fn claim_temporaries(
    step: &Shared<'_>,
    variables: &Variables,
    written: &mut HashSet<VariableId>,
    owners: &mut IndexVec<VariableId, RangeMap<usize>>,
) {
    let mut claimed = Vec::new();
    for (rank, port, positions) in step.uses(Direction::writes).filter(|_| !step.is_everywhere) {
        if let Some((variable, start)) = port.operand.layout.dense_at(&positions)
            && variables[variable].is_temporary()
            && !written.contains(&variable)
        {
            owners[variable].insert(start..start + positions.len(), rank);
            claimed.push(variable);
        }
    }
    written.extend(claimed);
}

fn shared<'a>(nodes: &'a [Node], graph: &Graph, ranks: Ranks) -> Shared<'a> {
    // Many small vertices may each be slow, and must stay apart.
    let vertices = nodes.iter().filter(|node| matches!(node.kernel, Kernel::Vertex(_))).count();
    let is_everywhere = vertices <= 1 && nodes.len() <= FEW_TILES && nodes.iter().all(is_scalar);
    let mut shares = Vec::new();
    for (at, node) in nodes.iter().enumerate() {
        let runs = match is_everywhere {
            true => (0..ranks.count).map(|rank| (0..node.units.max(1), rank)).collect(),
            false => ranks.runs(on_tiles(node, graph, ranks)),
        };
        shares.extend(runs.into_iter().map(|(units, rank)| Share { node: at, rank, units }));
    }
    Shared { nodes, shares, is_everywhere }
}

/// One that writes nothing is there for its side effects, which must happen once.
fn is_scalar(node: &Node) -> bool {
    let bytes = |wanted: fn(Direction) -> bool| {
        node.ports()
            .filter(|port| wanted(port.field.direction))
            .map(Port::bytes)
            .fold(0, usize::saturating_add)
    };
    let is_vertex = matches!(node.kernel, Kernel::Vertex(_));
    (1..=REPLICATED_BYTES).contains(&bytes(Direction::writes))
        && (!is_vertex || (node.units <= 1 && bytes(Direction::reads) <= SCALAR_BYTES))
}

/// A copy goes where its destination is or, if the compiler made that, its source; or else evenly.
fn on_tiles(
    node: &Node,
    graph: &Graph,
    ranks: Ranks,
) -> impl Iterator<Item = (Range<usize>, Tile)> {
    let runs = match &node.origin.tiles[..] {
        [] => {
            let is_mapped = |port: &&Port| {
                port.operand.layout.variables().all(|variable| variable < graph.variables.len())
            };
            match node.ports().filter(is_mapped).last() {
                Some(side) => graph.follow(Some(&side.operand), &(0..ranks.tiles)),
                None => (0..ranks.tiles)
                    .map(|tile| TileRun {
                        end: share(node.units, tile + 1, ranks.tiles),
                        tile: Tile::new(tile),
                    })
                    .collect(),
            }
        }
        runs => runs.to_vec(),
    };
    let (mut start, least) = (0, usize::from(node.units == 0));
    let runs = runs.into_iter().map(move |TileRun { end, tile }| {
        let end = end.max(least);
        (std::mem::replace(&mut start, end)..end, tile)
    });
    runs.filter(|run| !run.0.is_empty())
}
