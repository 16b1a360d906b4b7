//! The ranks of a cluster: which tiles each has, and how they reach one another.
#![forbid(unsafe_code)]

mod in_process;
mod link;

use std::fmt::Debug;
use std::ops::Range;
use std::panic::RefUnwindSafe;

pub(crate) use in_process::on_threads;
pub(crate) use link::{Link, digest};

use crate::base::{Result, Tile};

/// Carries bytes between ranks. Every wait must yield the core.
pub trait Transport: Debug + Send + Sync + RefUnwindSafe {
    /// This rank's number, from zero.
    fn rank(&self) -> usize;

    /// How many there are.
    fn ranks(&self) -> usize;

    /// Sends and receives all at once, each with the rank beside it. The messages of one pair keep their order.
    /// Returns whether each one that came filled its room.
    fn exchange(
        &self,
        sends: &[(usize, &[u8])],
        receives: &mut [(usize, &mut [u8])],
    ) -> Result<bool>;

    /// Gives each word the least value that it has on any rank.
    fn minimum(&self, words: &mut [i64]) -> Result<()>;

    /// This rank's last [`Self::minimum`], whose result it does not need, and so need not wait for.
    fn leave(&self, mut words: [i64; 4]) {
        let _nobody_to_tell = self.minimum(&mut words);
    }
}

/// One rank's view of how a target's tiles are shared out: in order, and evenly.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ranks {
    pub own: usize,
    pub count: usize,
    pub tiles: usize,
}

impl Ranks {
    pub fn of(&self, tile: Tile) -> usize {
        tile.index() * self.count / self.tiles
    }

    pub fn own_tiles(&self) -> Range<usize> {
        let first = |rank: usize| (rank * self.tiles).div_ceil(self.count);
        first(self.own)..first(self.own + 1)
    }

    /// Consecutive runs on tiles, as the longest runs on one rank each.
    pub fn runs(
        &self,
        on_tiles: impl IntoIterator<Item = (Range<usize>, Tile)>,
    ) -> Vec<(Range<usize>, usize)> {
        let mut runs: Vec<(Range<usize>, usize)> = Vec::new();
        for (run, tile) in on_tiles {
            match runs.last_mut() {
                Some((last, rank)) if *rank == self.of(tile) => last.end = run.end,
                _ => runs.push((run, self.of(tile))),
            }
        }
        runs
    }
}
