//! A CPU's caches and topology.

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
    pub(crate) const TYPICAL: Self = Self {
        cpus: 1,
        cpus_per_core: 1,
        cpus_per_last_level: usize::MAX,
        caches: [32 << 10, 512 << 10, 8 << 20],
    };

    /// With this first-level cache, and the others in their typical proportions to it.
    pub(crate) fn with_first_cache(self, bytes: usize) -> Self {
        let Self { caches: typical, cpus_per_last_level, .. } = Self::TYPICAL;
        let caches = typical.map(|size| size / typical[0] * bytes.clamp(1, 1 << 22));
        Self { caches, cpus_per_last_level, ..self }
    }
}
