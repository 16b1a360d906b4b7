//! The elements that a tile's work touches on other tiles.

use std::collections::HashSet;
use std::ops::Range;

use super::TileExchange;
use super::points::Work;
use crate::base::{IdMap, Result, Tile, VariableId, sort_by_key};
use crate::graph::{Graph, TileRun, Transfer};
use crate::region::{StridedSet, covered};
use crate::vertex::{Direction, FieldKind};
use crate::view::Layout;

/// Some positions of a view that one tile reads or writes.
struct Touch<'a> {
    tile: Tile,
    direction: Direction,
    layout: &'a Layout,
    positions: Range<usize>,
}

pub(super) struct Meter<'a> {
    graph: &'a Graph,
    /// The runs of the variables seen so far, sorted by tile.
    tile_runs: IdMap<VariableId, Vec<(Range<usize>, Tile)>>,
}

impl<'a> Meter<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        Self { graph, tile_runs: IdMap::default() }
    }

    pub fn traffic(&mut self, work: &Work<'a>) -> Result<Vec<TileExchange>> {
        let mut touches = self.touches(work);
        sort_by_key(&mut touches, |touch| touch.tile.index());
        let mut traffic = Vec::new();
        for touches in touches.chunk_by(|a, b| a.tile == b.tile) {
            let tile = touches[0].tile;
            let mut bytes = |moves| -> Result<usize> {
                let remote = self.remote(tile, touches, moves)?;
                Ok(remote.into_iter().map(|(_, bytes)| bytes).fold(0, usize::saturating_add))
            };
            let (fetched, sent) = (bytes(Direction::reads)?, bytes(Direction::writes)?);
            if fetched > 0 || sent > 0 {
                traffic.push(TileExchange { tile: tile.index(), fetched, sent });
            }
        }
        Ok(traffic)
    }

    /// Each variable that one tile reads, with the bytes of it that come from other tiles.
    pub fn fetched(&mut self, work: &Work<'a>, tile: Tile) -> Result<Vec<(VariableId, usize)>> {
        let mut touches = self.touches(work);
        touches.retain(|touch| touch.tile == tile);
        self.remote(tile, &touches, Direction::reads)
    }

    fn touches(&self, work: &Work<'a>) -> Vec<Touch<'a>> {
        let set = match work {
            Work::Set(set) => set,
            Work::Copy(copy) => return self.copy_touches(copy),
            Work::Swap(both) => {
                let mut touches = self.copy_touches(&both[0]);
                touches.append(&mut self.copy_touches(&both[1]));
                return touches;
            }
            Work::Read(_) => return Vec::new(),
        };
        let mut touches = Vec::new();
        for vertex in &set.vertices {
            let (mut start, ports) = (0, vertex.ports());
            for TileRun { end, tile } in self.graph.unit_tiles(vertex) {
                for &(field, operand, access) in &ports {
                    let FieldKind::Data(direction, ..) = field.kind else { continue };
                    let layout = &operand.layout;
                    let positions = operand.positions(access.image(&(start..end), operand.units()));
                    touches.push(Touch { tile, direction, layout, positions });
                }
                start = end;
            }
        }
        touches
    }

    /// The destination's tiles fetch. If only the source is contiguous its tiles send instead,
    /// which moves the same bytes and is far cheaper to work out.
    fn copy_touches(&self, Transfer { from, to, .. }: &'a Transfer) -> Vec<Touch<'a>> {
        let (near, far, direction) = match from.layout.is_contiguous() {
            true if !to.layout.is_contiguous() => (from, to, Direction::Output),
            _ => (to, from, Direction::Input),
        };
        let tiles = 0..self.graph.whole_target.tiles();
        let ends = match self.graph.variables.tile_runs(&near.layout, &tiles) {
            Ok(runs) => runs
                .into_iter()
                .map(|(positions, tile)| TileRun { end: positions.end, tile })
                .collect(),
            Err(_too_many_pieces) => self.graph.follow(Some(near), &tiles),
        };
        let mut start = 0;
        let touch = |TileRun { end, tile }| {
            let positions = std::mem::replace(&mut start, end)..end;
            Touch { tile, direction, layout: &far.layout, positions }
        };
        ends.into_iter().map(touch).collect()
    }

    /// For each variable, the bytes of its distinct elements that `moves` between `tile` and others.
    fn remote(
        &mut self,
        tile: Tile,
        touches: &[Touch<'_>],
        moves: fn(Direction) -> bool,
    ) -> Result<Vec<(VariableId, usize)>> {
        let mut seen = HashSet::new();
        let mut variables: IdMap<VariableId, Vec<StridedSet>> = IdMap::default();
        for Touch { direction, layout, positions, .. } in touches {
            // Workers often share an input, and an irregular one is costly to take apart again.
            let is_irregular = layout.single().is_none();
            if moves(*direction) && (!is_irregular || seen.insert((layout, positions))) {
                layout.clip(positions, &mut |slab| {
                    variables.get_or_default(slab.variable).push(slab.addresses(0, 1));
                });
            }
        }
        let mut remote = Vec::new();
        for (variable, sets) in variables.iter() {
            let own = self.own_runs(variable, tile, sets);
            let own_len: usize = own.iter().map(|run| run.run).sum();
            let elements = covered(sets.iter().chain(&own))? - own_len;
            remote.push((variable, elements * self.graph.variables[variable].element_size));
        }
        Ok(remote)
    }

    /// The runs of a variable that are on `tile` and may meet `sets`.
    fn own_runs(
        &mut self,
        variable: VariableId,
        tile: Tile,
        sets: &[StridedSet],
    ) -> Vec<StridedSet> {
        let runs = self.tile_runs.get_or_insert_with(variable, || {
            let mut runs: Vec<_> = self.graph.variables[variable].tile_runs().collect();
            sort_by_key(&mut runs, |run| run.1.index());
            runs
        });
        let start = sets.iter().map(|set| set.start).min().unwrap_or(0);
        let end = sets.iter().map(|set| set.bounds().end).max().unwrap_or(0);
        let first = runs.partition_point(|(run, on)| (*on, run.end) <= (tile, start));
        let own = runs[first..].iter().take_while(|(run, on)| *on == tile && run.start < end);
        own.map(|(run, _)| StridedSet::run(run.clone())).collect()
    }
}
