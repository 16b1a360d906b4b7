//! How an engine is compiled and run.

use std::sync::Arc;

use super::Tuning;
use crate::base::Result;
use crate::cluster::{Link, Transport, on_threads};
use crate::compiler::{Mode, Partitioner};
use crate::cpu::SimdLevel;
use crate::exec::{hardware, with_par_settings};
use crate::machine::{Hardware, Machine};

/// Settings for [`Engine::compile_with`](crate::Engine::compile_with).
///
/// Only the SIMD level can change a result, and only of a vertex that rounds differently at each.
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    pub(crate) threads: Option<usize>,
    pub(crate) optimize: bool,
    pub(crate) simd: Option<SimdLevel>,
    pub(crate) check: bool,
    pub(crate) profile: bool,
    pub(crate) huge_pages: bool,
    pub(crate) cache_bytes: Option<usize>,
    pub(super) tuning: Option<Tuning>,
    link: Option<Arc<Link>>,
    pub(super) partitioner: Option<Partitioner>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            threads: None,
            optimize: true,
            simd: None,
            check: false,
            profile: false,
            huge_pages: true,
            cache_bytes: None,
            tuning: None,
            link: None,
            partitioner: None,
        }
    }
}

impl Options {
    /// Has the `par_` functions that `run` calls on this thread use these threads, level and caches.
    #[doc(hidden)]
    pub fn for_par<R>(&self, run: impl FnOnce() -> R) -> Result<R> {
        Ok(with_par_settings(self.machine(hardware())?, self.level().checked()?, run))
    }

    /// Makes engines one rank of a cluster. The rank leaves when these options, their clones and their engines are gone.
    #[doc(hidden)]
    pub fn transport(self, transport: impl Transport + 'static) -> Self {
        self.linked(Link::new(Box::new(transport)))
    }

    /// Calls `run` on a thread for each of some ranks, with its number and these options made that rank's.
    #[doc(hidden)]
    pub fn on_ranks<R: Send>(&self, ranks: usize, run: impl Fn(usize, Self) -> R + Sync) -> Vec<R> {
        on_threads(ranks, |link| run(link.rank(), self.clone().linked(link)))
    }

    #[inline]
    fn linked(self, link: Link) -> Self {
        Self { link: Some(Arc::new(link)), partitioner: Some(Partitioner::new()), ..self }
    }

    /// A cluster of one rank is just a process.
    pub(super) fn link(&self) -> Option<&Arc<Link>> {
        self.link.as_ref().filter(|link| link.ranks() > 1)
    }

    pub(super) fn machine(&self, hardware: Hardware) -> Result<Machine> {
        Machine::new(
            self.cache_bytes.map_or(hardware, |bytes| hardware.with_first_cache(bytes)),
            self.threads,
        )
    }

    pub(super) fn level(&self) -> SimdLevel {
        self.simd.unwrap_or_else(SimdLevel::best).in_this_build()
    }

    pub(super) fn mode(&self) -> Mode {
        match (self.check, self.optimize) {
            (true, _) => Mode::Checked,
            (false, true) => Mode::Optimised,
            (false, false) => Mode::Plain,
        }
    }

    /// The most threads that a run uses, the caller's included. The default is the number of cores that the
    /// process may use, given its CPU affinity and cgroup quota.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// Whether to join vertices, fuse steps and shrink temporaries. On by default.
    pub fn optimize(self, optimize: bool) -> Self {
        Self { optimize, ..self }
    }

    /// Runs at this SIMD level instead of the machine's best. Compiling fails if the CPU lacks it.
    pub fn simd(self, level: SimdLevel) -> Self {
        Self { simd: Some(level), ..self }
    }

    /// Checked mode: a run fails on an `Output` that is not fully written or is read first, and on
    /// a false `split` promise. Every vertex runs several times, and nothing is optimised.
    pub fn check(self, check: bool) -> Self {
        Self { check, ..self }
    }

    /// Whether runs record a profile. Off by default.
    pub fn profile(self, profile: bool) -> Self {
        Self { profile, ..self }
    }

    /// Whether large variables ask for huge pages, which is the default. Those are faster, but touching one
    /// byte takes 2 MiB: turn them off for a large table of which few rows are ever used.
    pub fn huge_pages(self, huge_pages: bool) -> Self {
        Self { huge_pages, ..self }
    }

    /// Plans as [`Engine::tune`](crate::Engine::tune) once chose. It is ignored if that was for other
    /// programs, sizes, threads or caches.
    pub fn tuning(self, tuning: Tuning) -> Self {
        Self { tuning: Some(tuning), ..self }
    }

    /// Plans as if the first-level data cache had this size, and the others were in proportion.
    /// A tiny value forces many cuts and threads on small data, which is useful in tests.
    pub fn cache_bytes(self, bytes: usize) -> Self {
        Self { cache_bytes: Some(bytes), ..self }
    }
}
