//! Which tile each element of a variable lives on.

use std::ops::Range;

use super::{Graph, Variable, Variables};
use crate::base::arithmetic::intersection;
use crate::base::limits::{check_growth, check_pieces};
use crate::base::{Element, Result, Tile, sort_by_key};
use crate::region::{RangeMap, StridedSet};
use crate::view::{Axis, Layout, Slab, Tensor};

/// Explicit assignments over a linear spread.
#[derive(Clone, Debug)]
pub(crate) struct Mapping {
    first_tile: Tile,
    per_tile: usize,
    assigned: RangeMap<Tile>,
}

impl Default for Mapping {
    /// All on tile zero.
    fn default() -> Self {
        Self::linear(isize::MAX as usize, &(0..1), 1)
    }
}

impl Mapping {
    pub fn linear(len: usize, tiles: &Range<usize>, vector: usize) -> Self {
        let per_tile = len.div_ceil(tiles.len()).max(1).next_multiple_of(vector);
        Self { first_tile: Tile::new(tiles.start), per_tile, assigned: RangeMap::default() }
    }

    pub fn assign(&mut self, offsets: Range<usize>, tile: Tile) {
        self.assigned.insert(offsets, tile);
    }

    /// The tile of an element, and a run around it that is on the same tile.
    fn locate(&self, offset: usize) -> (Range<usize>, Tile) {
        let (around, tile) = self.assigned.around(offset);
        let share = offset / self.per_tile;
        let linear = share * self.per_tile..(share + 1) * self.per_tile;
        match tile {
            Some(tile) => (around, tile),
            None => (intersection(&around, &linear), self.first_tile + share),
        }
    }

    /// Divides a line's indices into runs on one tile each.
    pub fn runs(&self, offset: usize, axis: Axis) -> impl Iterator<Item = (Range<usize>, Tile)> {
        let mut index = 0;
        std::iter::from_fn(move || {
            let here = (index < axis.len).then(|| axis.advance(offset, index))?;
            let (run, tile) = self.locate(here);
            let room = if axis.stride < 0 { here - run.start } else { run.end - 1 - here };
            let further = room.checked_div(axis.stride.unsigned_abs()).unwrap_or(axis.len);
            let end = axis.len.min(index + 1 + further);
            Some((std::mem::replace(&mut index, end)..end, tile))
        })
    }
}

impl Graph {
    /// Puts the elements of `view` on `tile`. Whatever is never mapped is spread linearly.
    ///
    /// This costs by the number of contiguous runs in the view.
    pub fn set_tile_mapping<T: Element>(&mut self, view: &Tensor<T>, tile: usize) -> Result<()> {
        self.id.owns(view.graph, "the tensor")?;
        let tile = self.absolute_tile(tile)?;
        let sets: Vec<_> =
            view.layout.patches().map(|patch| patch.slab().addresses(0, 1)).collect();
        check_growth(0, sets.iter().map(StridedSet::run_count).sum())?;
        for (patch, set) in view.layout.patches().zip(sets) {
            let mapping = &mut self.variables[patch.variable].mapping;
            set.runs().for_each(|offsets| mapping.assign(offsets, tile));
        }
        Ok(())
    }

    /// For each tile, the ranges of `tensor.flatten()` that live on it, in order.
    pub fn tile_mapping<T: Element>(&self, tensor: &Tensor<T>) -> Result<Vec<Vec<Range<usize>>>> {
        self.id.owns(tensor.graph, "the tensor")?;
        let mut tiles = vec![Vec::new(); self.tiles.len()];
        for (positions, tile) in self.variables.tile_runs(&tensor.layout, &self.tiles)? {
            tiles[tile.index() - self.tiles.start].push(positions);
        }
        Ok(tiles)
    }
}

impl Variable {
    /// Its offsets, in order, as runs on one tile each.
    pub fn tile_runs(&self) -> impl Iterator<Item = (Range<usize>, Tile)> {
        self.mapping.runs(0, Axis::dense(self.len))
    }
}

impl Variables {
    /// A layout's positions, in order, as the longest runs that are on one tile each. Tiles that
    /// are not in `tiles` are folded onto those that are.
    pub(crate) fn tile_runs(
        &self,
        layout: &Layout,
        tiles: &Range<usize>,
    ) -> Result<Vec<(Range<usize>, Tile)>> {
        check_pieces(layout.line_count())?;
        let mut runs = Vec::new();
        let mut add_line = |line: Slab<'_>| {
            let mapping = &self[line.variable].mapping;
            for (indices, tile) in mapping.runs(line.offset, line.outer) {
                let tile = if tiles.contains(&tile.index()) {
                    tile
                } else {
                    tile % tiles.len() + tiles.start
                };
                let together = if line.outer.step == 1 { indices.len() } else { 1 };
                check_growth(runs.len(), runs.len() + indices.len() / together)?;
                let starts =
                    indices.step_by(together).map(|index| line.position + index * line.outer.step);
                runs.extend(starts.map(|start| (start..start + together, tile)));
            }
            Ok(())
        };
        layout.patches().try_for_each(|patch| patch.slab().lines(&mut add_line))?;
        sort_by_key(&mut runs, |run| run.0.start);
        runs.dedup_by(|next, run| {
            let same_tile = next.1 == run.1;
            if same_tile {
                run.0.end = next.0.end;
            }
            same_tile
        });
        Ok(runs)
    }
}
