//! The CPU that a plan is made for, and every figure that is tuned to it.
#![forbid(unsafe_code)]

mod hardware;
mod hints;
mod topology;
pub(crate) mod tuning;

pub use hardware::Hardware;
pub(crate) use hints::{Hints, Knob};
pub(crate) use topology::{Distance, Place, Topology};

use crate::base::limits::MAX_THREADS;
use crate::base::{Result, ensure};

/// The part of some [`Hardware`] that one engine uses. Cache sizes are in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Machine {
    pub threads: usize,
    /// How many of the threads can run at once, and how many can have a core to themselves.
    pub cpus: usize,
    pub cores: usize,
    pub l1: usize,
    pub l2: usize,
    /// Of all the caches that those cores have between them.
    pub last_level: usize,
    /// The cores that share one of those caches.
    pub sharers: usize,
    pub hints: Hints,
}

impl Machine {
    pub fn new(hardware: Hardware, threads: Option<usize>) -> Result<Self> {
        let threads = threads.unwrap_or(hardware.cpus.min(MAX_THREADS));
        ensure!(
            (1..=MAX_THREADS).contains(&threads),
            "an engine has 1 to {MAX_THREADS} threads, not {threads}"
        );
        let ([l1, l2, last_level], cpus) = (hardware.caches, hardware.cpus.min(threads));
        let cores = hardware.cpus.div_ceil(hardware.cpus_per_core).min(threads);
        let last_levels = cpus.div_ceil(hardware.cpus_per_last_level);
        let (last_level, sharers) = (last_level * last_levels, cores.div_ceil(last_levels));
        Ok(Self { threads, cpus, cores, l1, l2, last_level, sharers, hints: Hints::default() })
    }

    /// For the phases that have these hints.
    pub fn with(&self, hints: Hints) -> Self {
        let threads = hints.scaled(Knob::Threads, self.threads);
        Self {
            threads,
            cpus: self.cpus.min(threads),
            cores: self.cores.min(threads),
            hints,
            ..*self
        }
    }
}
