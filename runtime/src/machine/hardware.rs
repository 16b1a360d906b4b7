//! A CPU's caches and topology.

use std::num::NonZero;
use std::sync::LazyLock;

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
    /// What is assumed where the system says nothing.
    const TYPICAL: Self = Self {
        cpus: 1,
        cpus_per_core: 1,
        cpus_per_last_level: usize::MAX,
        caches: [32 << 10, 512 << 10, 8 << 20],
    };

    pub(crate) fn host() -> Self {
        static PUBLISHED: LazyLock<Option<Hardware>> = LazyLock::new(Hardware::read);
        let cpus = std::thread::available_parallelism().map_or(1, NonZero::get);
        Self { cpus, ..PUBLISHED.unwrap_or(Self::TYPICAL) }
    }

    /// With this first-level cache, and the others in their typical proportions to it.
    pub(crate) fn with_first_cache(self, bytes: usize) -> Self {
        let Self { caches: typical, cpus_per_last_level, .. } = Self::TYPICAL;
        let caches = typical.map(|size| size / typical[0] * bytes.clamp(1, 1 << 22));
        Self { caches, cpus_per_last_level, ..self }
    }

    /// Where the system publishes its caches as Linux does.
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
        let (caches, cpus_per_last_level) = ([first.1, second.1, last.1], sharers.max(1) as usize);
        Some(Self { caches, cpus_per_last_level, ..Self::TYPICAL })
    }
}
