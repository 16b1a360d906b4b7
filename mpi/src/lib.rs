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

mod transport;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::num::NonZero;

/// The version of the `mpi` crate whose communicators [`Cluster::from_communicator`] takes.
pub use mpi;
use mpi::Threading;
use mpi::environment::{Universe, is_finalized};
use mpi::topology::{Color, Communicator};
use tilewright::__private::cluster_error;
use tilewright::{Options, Result};

use crate::transport::Mpi;

/// This process's place among the ranks.
///
/// The rank leaves once this, its options and their engines have all been dropped, and waits for the
/// others to notice. If that happens in a panic, the whole job is aborted.
#[derive(Debug)]
pub struct Cluster {
    options: Options,
    rank: usize,
    ranks: usize,
}

impl Cluster {
    /// Starts MPI, and joins all the ranks of the job. MPI is finalised when the rank leaves, which
    /// only this thread can do: so drop the cluster here, after any engines on other threads. Without
    /// `mpiexec`, the process is the only rank.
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
        Ok(Self::new(&universe.world(), Some(universe)))
    }

    /// Joins the ranks of an application's own communicator, all of which must call this. Messages
    /// travel on a duplicate, so they never meet the application's.
    ///
    /// Unless MPI was started with [`Threading::Multiple`], engines must compile, run and read on the
    /// calling thread. Drop them, and the cluster, before finalising MPI.
    ///
    /// # Errors
    ///
    /// If MPI is not running, or the communicator joins two groups.
    pub fn from_communicator(communicator: &impl Communicator) -> Result<Self> {
        if !mpi::environment::is_initialized() || is_finalized() {
            return Err(cluster_error(
                "MPI is not running\nhelp: keep its `Universe` alive, or use `Cluster::init`",
            ));
        } else if communicator.test_inter() {
            return Err(cluster_error(
                "an inter-communicator cannot be a cluster\nhelp: merge its groups first",
            ));
        }
        Ok(Self::new(communicator, None))
    }

    fn new(communicator: &impl Communicator, universe: Option<Universe>) -> Self {
        let options = Options::default().threads(share_of_cores(communicator));
        Self {
            options: options.transport(Mpi::new(communicator, universe)),
            rank: communicator.rank() as usize,
            ranks: communicator.size() as usize,
        }
    }

    /// Options that make an engine one rank's part of a program. Its threads are the cores that this
    /// process may use, divided by the number of ranks that may use the same ones.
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
