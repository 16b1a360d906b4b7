//! The tiled machine that a graph is placed on.

use crate::base::limits::{MAX_TILES, MAX_WORKERS};
use crate::base::{Element, Result, ensure};

/// The tiles that tensors and vertices are placed on.
///
/// Tiles are units of placement and accounting. They do not decide how many threads run;
/// [`Options::threads`](crate::Options::threads) does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    tiles: usize,
    workers: usize,
    vector_bytes: usize,
    tile_bytes: Option<usize>,
}

impl Target {
    /// 64 tiles of 4 workers with no memory limit, the same on every machine.
    pub fn host() -> Self {
        Self { tiles: 64, workers: 4, vector_bytes: 64, tile_bytes: None }
    }

    /// The shape of Graphcore's Mk2 IPU: 1472 tiles of 6 workers, and 624 KiB a tile, enforced.
    pub fn ipu_mk2() -> Self {
        Self { tiles: 1472, workers: 6, vector_bytes: 8, tile_bytes: Some(624 << 10) }
    }

    /// Any number of tiles and of workers a tile, with no memory limit.
    pub fn new(tiles: usize, workers: usize) -> Result<Self> {
        ensure!(
            (1..=MAX_TILES).contains(&tiles),
            "a target has 1 to {MAX_TILES} tiles, not {tiles}"
        );
        ensure!(
            (1..=MAX_WORKERS).contains(&workers),
            "a tile has 1 to {MAX_WORKERS} workers, not {workers}"
        );
        Ok(Self { tiles, workers, ..Self::host() })
    }

    /// This target with a limit on each tile's memory, which compiling enforces.
    #[must_use]
    pub fn with_tile_bytes(self, bytes: usize) -> Self {
        Self { tile_bytes: Some(bytes), ..self }
    }

    /// The number of tiles.
    pub fn tiles(&self) -> usize {
        self.tiles
    }

    /// The number of workers on each tile.
    pub fn workers(&self) -> usize {
        self.workers
    }

    /// Each tile's memory in bytes, if it is limited.
    pub fn tile_bytes(&self) -> Option<usize> {
        self.tile_bytes
    }

    /// The elements of `T` in one of this target's vectors: ops share out work in multiples of it.
    pub fn vector_width<T: Element>(&self) -> usize {
        (self.vector_bytes / size_of::<T>().max(1)).max(1)
    }

    pub(crate) fn narrowed(&self, tiles: usize) -> Self {
        Self { tiles, ..self.clone() }
    }
}

impl Default for Target {
    fn default() -> Self {
        Self::host()
    }
}
