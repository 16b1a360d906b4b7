//! The runtime's transport on MPI. Nothing here blocks inside MPI, whose waits spin.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use mpi::Threading;
use mpi::collective::SystemOperation;
use mpi::environment::{is_finalized, threading_support};
use mpi::point_to_point::Status;
use mpi::request::{Request, Scope, scope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use tilewright::__private::{Transport, cluster_error};
use tilewright::Result;

use crate::leaving::{self, Lease, lock};

/// An agreement that takes longer than this is waiting for a rank that is doing something else.
const PATIENCE: Duration = Duration::from_millis(20);
pub(crate) const NAP: Duration = Duration::from_micros(100);

pub(crate) struct Mpi {
    /// It is taken only when leaving.
    communicator: Mutex<Option<Duplicate>>,
    /// It is dropped after the communicator has left, which needs MPI.
    _lease: Option<Arc<Lease>>,
    maker: ThreadId,
    allows_any_thread: bool,
    rank: usize,
    ranks: usize,
}

pub(crate) struct Duplicate(pub SimpleCommunicator);

// SAFETY: MPI's handles belong to the process. This is used and dropped only on threads that may call MPI.
#[allow(unsafe_code)]
unsafe impl Send for Duplicate {}

impl Mpi {
    pub fn new(communicator: &impl Communicator, lease: Option<Arc<Lease>>) -> Self {
        Self {
            communicator: Mutex::new(Some(Duplicate(communicator.duplicate()))),
            _lease: lease,
            maker: thread::current().id(),
            allows_any_thread: threading_support() == Threading::Multiple,
            rank: communicator.rank() as usize,
            ranks: communicator.size() as usize,
        }
    }

    fn enter(&self) -> Result<MutexGuard<'_, Option<Duplicate>>> {
        if !self.allows_any_thread && self.maker != thread::current().id() {
            return Err(cluster_error(
                "this MPI may be called only from the thread that made the cluster\n\
                 help: start it with `Threading::Multiple`",
            ));
        } else if is_finalized() {
            return Err(cluster_error(
                "MPI has been finalised\nhelp: keep its `Universe` for longer than the engines",
            ));
        }
        Ok(lock(&self.communicator))
    }

    fn with_communicator<R>(&self, act: impl FnOnce(&SimpleCommunicator) -> R) -> Result<R> {
        Ok(act(&self.enter()?.as_ref().expect("it has not left").0))
    }
}

/// Large messages move only while both ends poll, so only an agreement `may_sleep`.
fn finish<'a, D: ?Sized>(mut request: Request<'a, D, impl Scope<'a>>, may_sleep: bool) -> Status {
    let started = Instant::now();
    loop {
        match request.test() {
            Ok(status) => return status,
            Err(unfinished) => request = unfinished,
        }
        if may_sleep && started.elapsed() > PATIENCE {
            thread::sleep(NAP)
        } else {
            thread::yield_now()
        }
    }
}

impl Transport for Mpi {
    fn rank(&self) -> usize {
        self.rank
    }

    fn ranks(&self) -> usize {
        self.ranks
    }

    fn exchange(
        &self,
        sends: &[(usize, &[u8])],
        receives: &mut [(usize, &mut [u8])],
    ) -> Result<bool> {
        self.with_communicator(|communicator| {
            let process = |rank: usize| communicator.process_at_rank(rank as i32);
            scope(|scope| {
                let receives = Vec::from_iter(receives.iter_mut().map(|(rank, room)| {
                    (room.len(), process(*rank).immediate_receive_into(scope, &mut **room))
                }));
                let sends = Vec::from_iter(
                    sends.iter().map(|&(rank, bytes)| process(rank).immediate_send(scope, bytes)),
                );
                let mut are_full = true;
                for (room, receive) in receives {
                    are_full &=
                        finish(receive, false).count(u8::equivalent_datatype()) as usize == room;
                }
                sends.into_iter().for_each(|send| _ = finish(send, false));
                are_full
            })
        })
    }

    fn minimum(&self, words: &mut [i64]) -> Result<()> {
        let own = words.to_vec();
        self.with_communicator(|communicator| {
            scope(|scope| {
                finish(
                    communicator.immediate_all_reduce_into(
                        scope,
                        &own[..],
                        words,
                        SystemOperation::min(),
                    ),
                    true,
                );
            });
        })
    }

    fn leave(&self, words: [i64; 4]) {
        if let Ok(Some(communicator)) = self.enter().map(|mut kept| kept.take()) {
            leaving::leave(communicator, words);
        }
    }
}

impl Drop for Mpi {
    fn drop(&mut self) {
        let may_call = self.enter().is_ok();
        let communicator =
            self.communicator.get_mut().unwrap_or_else(PoisonError::into_inner).take();
        if !may_call {
            std::mem::forget(communicator);
        } else if thread::panicking() {
            // The others may be waiting for a message. An abort of a duplicate need not reach them.
            SimpleCommunicator::world().abort(101);
        }
    }
}

impl fmt::Debug for Mpi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MPI rank {} of {}", self.rank, self.ranks)
    }
}
