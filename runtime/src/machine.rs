//! What the compiler knows about the CPU that it plans for.

use std::num::NonZero;
use std::sync::LazyLock;

use crate::error::ensure;
use crate::limits::MAX_THREADS;
use crate::{Options, Result};

/// A thread count and cache sizes in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Machine {
    pub threads: usize,
    pub l1: usize,
    pub l2: usize,
    pub last_level: usize,
}

impl Machine {
    pub fn new(options: &Options) -> Result<Self> {
        static CACHES: LazyLock<Option<[usize; 3]>> = LazyLock::new(cache_sizes);
        let threads = options.threads.unwrap_or_else(|| cores().min(MAX_THREADS));
        ensure!(
            (1..=MAX_THREADS).contains(&threads),
            "an engine has 1 to {MAX_THREADS} threads, not {threads}"
        );
        let in_proportion = |l1: usize| [1, 16, 256].map(|ratio| l1.clamp(1, 1 << 22) * ratio);
        let [l1, l2, last_level] =
            options.cache_bytes.map(in_proportion).or(*CACHES).unwrap_or(in_proportion(32 << 10));
        Ok(Self { threads, l1, l2, last_level })
    }

    /// Whether this many bytes would be out of the cache before anything read them again.
    pub fn is_huge(&self, bytes: usize) -> bool {
        bytes >= 2 * self.last_level
    }

    /// Whether touching this many bytes takes too little time to be worth sharing out.
    pub fn is_small(&self, cost: usize) -> bool {
        cost < 4 * self.l1
    }
}

/// The cores that this process may use.
pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

/// The first, second and last level of data cache, where the system publishes them as Linux does.
fn cache_sizes() -> Option<[usize; 3]> {
    let read = |index: usize, file: &str| {
        std::fs::read_to_string(format!("/sys/devices/system/cpu/cpu0/cache/index{index}/{file}"))
    };
    let sizes: Vec<usize> = (0..8)
        .filter(|&index| read(index, "type").is_ok_and(|kind| kind.trim() != "Instruction"))
        .filter_map(|index| read(index, "size").ok()?.trim().strip_suffix('K')?.parse().ok())
        .filter(|&kib| kib > 0)
        .collect();
    Some([sizes.first()?, sizes.get(1)?, sizes.last()?].map(|kib| kib << 10))
}
