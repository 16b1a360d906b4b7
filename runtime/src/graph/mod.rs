//! Graphs: variables, their places on tiles, and the vertices that use them.
#![forbid(unsafe_code)]

mod by_name;
mod compute_set;
mod mapping;
mod regions;
mod variable;

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

pub use by_name::VertexId;
pub use compute_set::{ComputeSet, VertexInfo};
pub(crate) use compute_set::{Placement, SetRecord, VertexRecord};
pub use regions::{Strided, split_regions};
pub(crate) use variable::{Lifetime, Variable};

use crate::error::ensure;
use crate::{Result, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct GraphId(u64);

impl GraphId {
    /// Of a list of no rows, which suits every graph.
    pub const ANY: Self = Self(0);

    fn fresh() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }

    /// Refuses a handle that another graph made.
    pub fn owns(self, other: Self, what: &str) -> Result<()> {
        ensure!(other == self || other == Self::ANY, "{what} belongs to another graph");
        Ok(())
    }
}

/// Variables and compute sets, placed on a [`Target`]'s tiles. It describes work and holds no
/// data but its constants; an [`Engine`](crate::Engine) runs it.
#[derive(Debug)]
pub struct Graph {
    pub(crate) id: GraphId,
    pub(crate) whole_target: Target,
    /// The tiles in use, which [`Self::with_tiles`] narrows.
    tiles: Range<usize>,
    pub(crate) variables: Vec<Variable>,
    pub(crate) sets: Vec<SetRecord>,
}

impl Graph {
    /// An empty graph.
    pub fn new(target: Target) -> Self {
        let (id, tiles) = (GraphId::fresh(), 0..target.tiles());
        Self { id, whole_target: target, tiles, variables: Vec::new(), sets: Vec::new() }
    }

    /// The target. Inside [`Self::with_tiles`] it has only those tiles.
    pub fn target(&self) -> Target {
        self.whole_target.narrowed(self.tiles.len())
    }

    /// Runs `build` on this graph as if the target had only `tiles`, numbered from zero. Any op
    /// called inside keeps its vertices and new tensors there. This is Poplar's virtual graph.
    ///
    /// A tile mapping read inside folds elements that lie elsewhere onto the tiles in range.
    pub fn with_tiles<R>(
        &mut self,
        tiles: Range<usize>,
        build: impl FnOnce(&mut Graph) -> Result<R>,
    ) -> Result<R> {
        ensure!(
            !tiles.is_empty() && tiles.end <= self.tiles.len(),
            "{tiles:?} is not a range of the target's {} tiles",
            self.tiles.len()
        );
        let (id, outer) = (self.id, self.tiles.clone());
        self.tiles = outer.start + tiles.start..outer.start + tiles.end;
        let result = build(self);
        // `build` may have swapped in another graph, whose tiles are its own business.
        if self.id == id {
            self.tiles = outer;
        }
        result
    }

    /// The number, on the whole target, of a tile that the caller named.
    fn absolute_tile(&self, tile: usize) -> Result<usize> {
        let count = self.tiles.len();
        ensure!(tile < count, "there is no tile {tile}: the target has {count} tiles");
        Ok(self.tiles.start + tile)
    }
}
