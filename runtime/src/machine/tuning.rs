//! Every tuned figure of the compiler and the executor, with its reason. None affects a result.
//!
//! They were measured on two cores. A *cost* is roughly the bytes that some work touches.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::Machine;

/// What beginning a call costs, whatever its fields hold.
pub(crate) const CALL_COST: usize = 256;
/// Steps in a phase. It bounds the work of adding one more, which keeps compiling linear.
pub(crate) const MOST_STEPS: usize = 64;
/// Enough tasks to even out uneven work by stealing, and few enough to cost nothing.
pub(crate) const TASKS_PER_THREAD: RangeInclusive<usize> = 4..=64;
/// Up to this many tiles, a call for each costs too little to matter.
pub(crate) const FEW_TILES: usize = 16;
/// The cache lines of each source row that a transposing copy takes together, so that the
/// hardware prefetcher has a run to follow.
pub(crate) const TRANSPOSED_LINES: usize = 4;
/// Allocations of a page or more are followed by a gap of an odd number of cache lines. A power of
/// two apart, they would fight over the same cache sets.
pub(crate) const STAGGERED_FROM: usize = 4096;
pub(crate) const STAGGER: usize = 17 * 64;

/// How long a waiting thread spins, which covers the gap between two phases.
pub(crate) const SPIN: Duration = Duration::from_micros(20);
/// By when it has stopped yielding and gone to sleep: several times what waking it costs.
pub(crate) const YIELD: Duration = Duration::from_micros(300);
/// How long a thread waits before it steals. The threads of an even round end within moments of
/// one another, and stealing then would only move data out of its core's cache.
pub(crate) const PATIENCE: Duration = Duration::from_nanos(1500);
/// A small phase that takes this long twice running is worth sharing. Once may be an interrupt.
pub(crate) const SLOW: Duration = Duration::from_micros(20);
/// One that has taken this long is shared at once, since waking threads costs far less.
pub(crate) const VERY_SLOW: Duration = Duration::from_micros(400);
/// A phase that costs this many wakings pays for waking even the threads that have no core.
pub(crate) const WAKINGS_WORTH_EVERYONE: usize = 4;
/// Runs of a small phase between timings, which makes the clock's cost negligible.
pub(crate) const UNTIMED_RUNS: u8 = 63;

impl Machine {
    /// The cost that takes about as long as handing work to a thread that is awake.
    pub fn sharing_cost(&self) -> usize {
        4 * self.l1
    }

    /// The cost that takes about as long as waking a thread.
    pub fn waking_cost(&self) -> usize {
        32 * self.l1
    }

    /// Whether this cost is too little to be worth sharing out.
    pub fn is_small(&self, cost: usize) -> bool {
        cost < self.sharing_cost()
    }

    /// Whether a fusion is worth having that makes the costliest grain of a phase `fused`, where
    /// the two sides' had come to `apart`, and the whole costs `total`. Every thread must still get
    /// several tasks, and a grain that outgrows the cache must not have grown much.
    pub fn accepts_grain(&self, fused: usize, apart: usize, total: usize) -> bool {
        const GROWTH: usize = 4;
        let is_shared_out = fused <= total / (TASKS_PER_THREAD.start() * self.threads);
        fused <= apart || (is_shared_out && fused <= self.l2.max(apart.saturating_mul(GROWTH)))
    }

    /// The bytes of a block, for calls that each take up to `whole` bytes of unsplit fields.
    ///
    /// A quarter of the first cache leaves room for the fields of the calls before and after. A
    /// vertex may go through a whole field on every call, though, which only a larger block pays for.
    pub fn block_bytes(&self, whole: usize) -> usize {
        (self.l1 / 4).max(whole.min(self.l2 / 4))
    }

    /// A cache line, or less if the caches are made-up ones that are smaller still.
    pub fn line_bytes(&self) -> usize {
        self.l1.min(64)
    }

    /// Whether cuts between units of this size should fall on cache lines. Lining long rows up
    /// would outgrow a block, and gain little.
    pub fn aligns_cuts(&self, unit_bytes: usize) -> bool {
        unit_bytes <= self.l1 / 128
    }

    /// Whether a temporary should shrink to a buffer of this size on each thread: if that stays in
    /// cache, or at least takes no more memory.
    pub fn shrinks(&self, variable_bytes: usize, buffer_bytes: usize) -> bool {
        buffer_bytes <= self.l2.max(variable_bytes / self.threads)
    }

    /// Whether a buffer of this size is still in cache, beside the inputs, when it is streamed.
    pub fn can_stream_from(&self, buffer_bytes: usize) -> bool {
        buffer_bytes <= self.l2 / 2
    }

    /// Whether this many bytes would be out of the cache before anything read them again.
    pub fn is_huge(&self, bytes: usize) -> bool {
        bytes >= 2 * self.last_level
    }

    /// Whether this many bytes take enough of the cache to push other data out.
    pub fn is_large(&self, bytes: usize) -> bool {
        bytes >= self.last_level / 4
    }

    /// Whether a phase that touches this many bytes loses its first ones from the cache. The
    /// smaller caches hold about a quarter as much again.
    pub fn overflows(&self, touched: usize) -> bool {
        touched >= self.last_level / 4 * 5
    }
}
