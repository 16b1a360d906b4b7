//! Graphs: variables, their places on tiles, the vertices that use them, and programs.
#![forbid(unsafe_code)]

mod by_name;
mod compute_set;
mod constant;
mod exchange;
mod flow;
mod grids;
mod mapping;
#[allow(missing_docs, reason = "it is public only for the macros")]
mod op;
mod program;
mod regions;
mod target;
mod variable;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

pub use by_name::VertexId;
pub use compute_set::{ComputeSet, VertexInfo};
pub(crate) use compute_set::{Cuts, Placement, SetRecord, TileRun, VertexRecord, in_whole_pieces};
pub(crate) use constant::{Constant, Formula};
pub(crate) use exchange::{Exchange, Message};
pub(crate) use flow::{Flow, Selector};
pub use op::{IntoGrids, Op, make_each, note_grids};
pub use program::Program;
pub(crate) use program::{Step, Transfer};
pub use regions::{Strided, split_regions};
pub use target::Target;
pub use variable::derived_constant;
pub(crate) use variable::{Lifetime, Variable, Variables};

use crate::base::{GraphId, Result, Tile, ensure};
use crate::view::Layout;

/// Variables and compute sets, placed on a [`Target`]'s tiles. It describes work and holds no
/// data but its constants; an [`Engine`](crate::Engine) runs it.
#[derive(Debug)]
pub struct Graph {
    pub(crate) id: GraphId,
    pub(crate) whole_target: Target,
    /// The tiles in use, which [`Self::with_tiles`] narrows.
    tiles: Range<usize>,
    /// What [`Self::with_scope`] puts before new names.
    scope: String,
    /// Every one that it has had, with its dot.
    pub(crate) scopes: BTreeSet<String>,
    /// See [`derived_constant`].
    derived: BTreeMap<String, Layout>,
    pub(crate) variables: Variables,
    pub(crate) sets: Vec<SetRecord>,
}

impl Graph {
    /// An empty graph.
    pub fn new(target: Target) -> Self {
        let (id, tiles) = (GraphId::fresh(), 0..target.tiles());
        Self {
            id,
            whole_target: target,
            tiles,
            scope: String::new(),
            scopes: BTreeSet::new(),
            derived: BTreeMap::new(),
            variables: Variables::default(),
            sets: Vec::new(),
        }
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

    /// Runs `build` with `name` and a dot before the name of each new tensor and compute set, so that
    /// plans, profiles and errors say `layer0.ffn.matmul`. Scopes nest.
    pub fn with_scope<R>(
        &mut self,
        name: impl AsRef<str>,
        build: impl FnOnce(&mut Graph) -> Result<R>,
    ) -> Result<R> {
        let (id, inner) = (self.id, self.scoped(name.as_ref()) + ".");
        self.scopes.insert(inner.clone());
        let (outer, result) = (std::mem::replace(&mut self.scope, inner), build(self));
        if self.id == id {
            self.scope = outer;
        }
        result
    }

    fn scoped(&self, name: &str) -> String {
        [&self.scope, name].concat()
    }

    /// The number, on the whole target, of a tile that the caller named.
    fn absolute_tile(&self, tile: usize) -> Result<Tile> {
        let count = self.tiles.len();
        ensure!(tile < count, "there is no tile {tile}: the target has {count} tiles");
        Ok(Tile::new(self.tiles.start + tile))
    }
}
