//! The runtime's transport on MPI. Nothing here blocks inside MPI, whose waits spin.

use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use mpi::Threading;
use mpi::collective::SystemOperation;
use mpi::environment::{Universe, is_finalized, threading_support};
use mpi::point_to_point::Status;
use mpi::request::{Request, Scope, scope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use tilewright::__private::{Transport, cluster_error};
use tilewright::Result;

/// An agreement that takes longer than this is waiting for a rank that is doing something else.
const PATIENCE: Duration = Duration::from_millis(20);
const NAP: Duration = Duration::from_micros(100);

pub(crate) struct Mpi {
    /// It is taken only when dropping.
    handles: Mutex<Option<Handles>>,
    maker: ThreadId,
    allows_any_thread: bool,
    rank: usize,
    ranks: usize,
}

/// The communicator is freed before MPI is finalised.
struct Handles {
    communicator: SimpleCommunicator,
    universe: Option<Universe>,
}

// SAFETY: MPI's handles belong to the process. `Mpi` uses and drops them only on threads that may call MPI.
#[allow(unsafe_code)]
unsafe impl Send for Handles {}

impl Mpi {
    pub fn new(communicator: &impl Communicator, universe: Option<Universe>) -> Self {
        let handles = Handles { communicator: communicator.duplicate(), universe };
        Self {
            handles: Mutex::new(Some(handles)),
            maker: thread::current().id(),
            allows_any_thread: threading_support() == Threading::Multiple,
            rank: communicator.rank() as usize,
            ranks: communicator.size() as usize,
        }
    }

    fn enter(&self) -> Result<MutexGuard<'_, Option<Handles>>> {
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
        Ok(self.handles.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn with_communicator<R>(&self, act: impl FnOnce(&SimpleCommunicator) -> R) -> Result<R> {
        Ok(act(&self.enter()?.as_ref().expect("it has not been dropped").communicator))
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
}

impl Drop for Mpi {
    fn drop(&mut self) {
        let may_call = self.enter().is_ok();
        match self.handles.get_mut().unwrap_or_else(PoisonError::into_inner).take() {
            // The others may be waiting for a message, and finalising would wait for them.
            Some(handles) if may_call && thread::panicking() => handles.communicator.abort(101),
            Some(handles) if may_call && self.maker == thread::current().id() => drop(handles),
            // Only the thread that started MPI may finalise it.
            Some(Handles { universe, .. }) if may_call => std::mem::forget(universe),
            handles => std::mem::forget(handles),
        }
    }
}

impl fmt::Debug for Mpi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MPI rank {} of {}", self.rank, self.ranks)
    }
}
