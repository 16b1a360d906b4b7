//! Runs a Tilewright graph on the ranks of an MPI job. Every rank builds the same graph, and the
//! compiler derives every message.
//!
//! ```no_run
//! use tilewright::prelude::*;
//!
//! fn main() -> Result<()> {
//!     let cluster = tilewright_mpi::Cluster::init()?;
//!     let (mut graph, mut program) = (Graph::new(Target::host()), Program::default());
//!     let x = graph.constant_from_fn("x", [1 << 20], |at| at as f64)?;
//!     let total = ops::sum(&mut graph, &mut program, &x, 0)?;
//!     graph.keep(&total)?;
//!
//!     let mut engine = Engine::compile_with(&graph, &program, cluster.options())?;
//!     engine.run()?;
//!     let total = engine.read(&total)?; // every rank calls this
//!     if cluster.rank() == 0 {
//!         println!("{total:?} on {} ranks", cluster.ranks());
//!     }
//!     Ok(())
//! }
//! ```

mod leaving;
mod transport;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::num::NonZero;
use std::sync::Arc;

/// The version of the `mpi` crate whose communicators [`Cluster::from_communicator`] takes.
pub use mpi;
use mpi::Threading;
use mpi::environment::{is_finalized, threading_support};
use mpi::topology::{Color, Communicator};
use tilewright::__private::cluster_error;
use tilewright::{Options, Result};

use crate::leaving::Lease;
use crate::transport::Mpi;

/// This process's place among the ranks.
///
/// The rank leaves once this, its options and their engines have all been dropped. It waits up to a
/// second for the others to notice. If it leaves in a panic, the whole job is aborted.
#[derive(Debug)]
pub struct Cluster {
    options: Options,
    rank: usize,
    ranks: usize,
}

impl Cluster {
    /// Starts MPI, and joins all the ranks of the job. Without `mpiexec`, the process is the only rank.
    ///
    /// MPI is finalised when this thread drops the last cluster, after any engines on other threads. If
    /// the other ranks are still busy then, that waits until the process exits, so that its error is
    /// printed first. With glibc, an exit with a failure then ends the job.
    ///
    /// # Errors
    ///
    /// If MPI has been started before.
    pub fn init() -> Result<Self> {
        let (universe, _) =
            mpi::initialize_with_threading(Threading::Multiple).ok_or_else(|| {
                cluster_error(
                    "MPI can be started only once in a process\n\
                 help: keep the first `Cluster`, or use `Cluster::from_communicator`",
                )
            })?;
        Ok(Self::new(&universe.world(), Some(Lease::of(universe))))
    }

    /// Joins the ranks of an application's own communicator, all of which must call this. Messages
    /// travel on a duplicate, so they never meet the application's.
    ///
    /// Unless MPI was started with [`Threading::Multiple`], engines must compile, run and read on the
    /// calling thread. [`Threading::Single`], which `mpi::initialize` asks for, allows no other thread
    /// in the process, so [`Self::options`] then has one. Drop the engines and the cluster before
    /// finalising MPI.
    ///
    /// # Errors
    ///
    /// If MPI is not running, may not be called on this thread, or the communicator joins two groups.
    pub fn from_communicator(communicator: &impl Communicator) -> Result<Self> {
        if !mpi::environment::is_initialized() || is_finalized() {
            return Err(cluster_error(
                "MPI is not running\nhelp: keep its `Universe` alive, or use `Cluster::init`",
            ));
        } else if threading_support() <= Threading::Funneled && !is_main_thread() {
            return Err(cluster_error(
                "this MPI may be called only from the thread that started it\n\
                 help: make the cluster there, or start MPI with `Threading::Multiple`",
            ));
        } else if communicator.test_inter() {
            return Err(cluster_error(
                "an inter-communicator cannot be a cluster\nhelp: merge its groups first",
            ));
        }
        Ok(Self::new(communicator, Lease::current()))
    }

    fn new(communicator: &impl Communicator, lease: Option<Arc<Lease>>) -> Self {
        let cores = share_of_cores(communicator);
        let threads = if threading_support() == Threading::Single { 1 } else { cores };
        Self {
            options: Options::default().threads(threads).transport(Mpi::new(communicator, lease)),
            rank: communicator.rank() as usize,
            ranks: communicator.size() as usize,
        }
    }

    /// Options that make an engine one rank's part of a program. Its threads are the cores that this
    /// process may use, divided by the number of this cluster's ranks that may use the same ones.
    pub fn options(&self) -> Options {
        self.options.clone()
    }

    /// This rank's number, from zero.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// How many ranks there are.
    pub fn ranks(&self) -> usize {
        self.ranks
    }
}

#[allow(unsafe_code)]
fn is_main_thread() -> bool {
    let mut is_main = 0;
    // SAFETY: MPI is running, any thread may ask this, and it writes one `int`.
    unsafe { mpi::ffi::MPI_Is_thread_main(&mut is_main) };
    is_main != 0
}

fn share_of_cores(communicator: &impl Communicator) -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mut hasher = DefaultHasher::new();
    status.lines().find(|line| line.starts_with("Cpus_allowed:")).hash(&mut hasher);
    let same_cores = Color::with_value((hasher.finish() >> 33) as i32);
    let sharers = communicator.split_shared(0).split_by_color(same_cores);
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    (cores / sharers.map_or(1, |sharers| sharers.size() as usize)).max(1)
}

/// Makes the Rust blocks of the manual's page that need this crate doctests.
#[cfg(doctest)]
#[doc = include_str!("../../docs/clusters.md")]
struct Manual;
