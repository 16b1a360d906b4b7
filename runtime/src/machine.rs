//! What the compiler knows about the CPU that it plans for.

use std::num::NonZero;
use std::sync::LazyLock;

use crate::error::ensure;
use crate::limits::MAX_THREADS;
use crate::{Options, Result};

/// A CPU: this one, or one that a test has made up.
#[derive(Clone, Copy, Debug)]
pub struct Hardware {
    /// The hardware threads that the process may use.
    pub cpus: usize,
    /// Hardware threads that share one core, and so its first two caches.
    pub cpus_per_core: usize,
    /// Hardware threads that share one cache of the last level.
    pub cpus_per_last_level: usize,
    /// The bytes of one data cache of the first, the second and the last level.
    pub caches: [usize; 3],
}

impl Hardware {
    pub(crate) fn host() -> Self {
        static CACHES: LazyLock<Option<Caches>> = LazyLock::new(Caches::read);
        let cpus = std::thread::available_parallelism().map_or(1, NonZero::get);
        let Caches { sizes, sharers } = CACHES.unwrap_or(Caches::in_proportion(32 << 10));
        Self { cpus, cpus_per_core: 1, cpus_per_last_level: sharers, caches: sizes }
    }
}

/// A thread count and cache sizes in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Machine {
    pub threads: usize,
    /// How many of the threads can run at once.
    pub cores: usize,
    pub l1: usize,
    pub l2: usize,
    /// Of all the caches that those cores have between them.
    pub last_level: usize,
}

impl Machine {
    pub fn new(hardware: Hardware, options: &Options) -> Result<Self> {
        let cores = hardware.cpus;
        let threads = options.threads.unwrap_or(cores.min(MAX_THREADS));
        ensure!(
            (1..=MAX_THREADS).contains(&threads),
            "an engine has 1 to {MAX_THREADS} threads, not {threads}"
        );
        let Caches { sizes: [l1, l2, last_level], sharers } = (options.cache_bytes)
            .map(Caches::in_proportion)
            .unwrap_or(Caches { sizes: hardware.caches, sharers: hardware.cpus_per_last_level });
        let cores = cores.min(threads);
        Ok(Self { threads, cores, l1, l2, last_level: last_level * cores.div_ceil(sharers) })
    }

    /// Whether this many bytes would be out of the cache before anything read them again.
    pub fn is_huge(&self, bytes: usize) -> bool {
        bytes >= 2 * self.last_level
    }

    /// Whether this many bytes take enough of the cache to push other data out.
    pub fn is_large(&self, bytes: usize) -> bool {
        bytes >= self.last_level / 4
    }

    /// Whether a phase that touches this many bytes loses its first ones from the cache.
    pub fn overflows(&self, touched: usize) -> bool {
        touched >= self.last_level / 4 * 5
    }

    /// Whether touching this many bytes takes too little time to be worth sharing out.
    pub fn is_small(&self, cost: usize) -> bool {
        cost < 4 * self.l1
    }
}

#[derive(Clone, Copy)]
struct Caches {
    /// Of the first, second and last level of data cache.
    sizes: [usize; 3],
    /// The cores that share one cache of the last level.
    sharers: usize,
}

impl Caches {
    fn in_proportion(l1: usize) -> Self {
        Self { sizes: [1, 16, 256].map(|ratio| l1.clamp(1, 1 << 22) * ratio), sharers: usize::MAX }
    }

    /// Where the system publishes them as Linux does.
    fn read() -> Option<Self> {
        let read = |index: usize, file: &str| {
            let path = format!("/sys/devices/system/cpu/cpu0/cache/index{index}/{file}");
            std::fs::read_to_string(path).ok()
        };
        let size = |index| {
            let kib: NonZero<usize> =
                read(index, "size")?.trim().strip_suffix('K')?.parse().ok()?;
            (read(index, "type")?.trim() != "Instruction").then_some((index, kib.get() << 10))
        };
        let levels: Vec<_> = (0..8).filter_map(size).collect();
        let (first, second, last) = (levels.first()?, levels.get(1)?, levels.last()?);
        let mask = read(last.0, "shared_cpu_map")?;
        let sharers: u32 = mask.chars().filter_map(|c| c.to_digit(16)).map(u32::count_ones).sum();
        Some(Self { sizes: [first.1, second.1, last.1], sharers: sharers.max(1) as usize })
    }
}
