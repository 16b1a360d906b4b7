//! Leaving a cluster, and finalising MPI, without waiting for ranks that may never come.
//!
//! A rank that leaves may be on its way to print an error, while the others wait for it in the application's own
//! barrier. Or they may be leaving another cluster first. So what does not end soon is put off.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError, Weak};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use mpi::attribute::CommAttribute;
use mpi::collective::SystemOperation;
use mpi::environment::{Universe, is_finalized};
use mpi::request::{Request, StaticScope};
use mpi::topology::{AnyCommunicator, SimpleCommunicator};
use mpi::traits::*;

use crate::transport::{Duplicate, NAP};

/// How long a rank that leaves waits for the others to notice.
const PATIENCE: Duration = Duration::from_secs(1);

/// A last agreement that the other ranks have not joined yet. Its communicator lives until they do.
struct Farewell {
    request: Request<'static, [i64], StaticScope>,
    communicator: Duplicate,
}

// SAFETY: as for `Duplicate`. Its buffers are never freed.
unsafe impl Send for Farewell {}

static FAREWELLS: Mutex<Vec<Farewell>> = Mutex::new(Vec::new());
static LEASE: Mutex<Weak<Lease>> = Mutex::new(Weak::new());
static TO_FINALISE_AT_EXIT: Mutex<Option<Universe>> = Mutex::new(None);

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Brings `words` to the others' next agreement.
pub(crate) fn leave(communicator: Duplicate, words: [i64; 4]) {
    let [own, least] = Box::leak(Box::new([words; 2]));
    let request = communicator.0.immediate_all_reduce_into(
        StaticScope,
        &own[..],
        &mut least[..],
        SystemOperation::min(),
    );
    lock(&FAREWELLS).push(Farewell { request, communicator });
    let started = Instant::now();
    while !have_all_ended() && started.elapsed() < PATIENCE {
        thread::sleep(NAP);
    }
    static ASK_MPI: Once = Once::new();
    ASK_MPI.call_once(|| SimpleCommunicator::self_comm().set_attr(BeforeFinalising));
}

/// Frees the communicators of the farewells that have ended.
fn have_all_ended() -> bool {
    let mut farewells = lock(&FAREWELLS);
    for Farewell { request, communicator } in std::mem::take(&mut *farewells) {
        if let Err(request) = request.test() {
            farewells.push(Farewell { request, communicator });
        }
    }
    farewells.is_empty()
}

/// Whoever finalises MPI, it first drops the attributes of `MPI_COMM_SELF`, and still works meanwhile.
#[derive(Clone)]
struct BeforeFinalising;

impl CommAttribute for BeforeFinalising {}

impl Drop for BeforeFinalising {
    fn drop(&mut self) {
        while !have_all_ended() {
            thread::sleep(NAP);
        }
    }
}

/// Keeps an MPI that we started running. All the clusters of the process share it.
pub(crate) struct Lease {
    /// It is taken only when dropping.
    universe: Option<Universe>,
    starter: ThreadId,
}

impl Lease {
    pub fn of(universe: Universe) -> Arc<Self> {
        let lease = Arc::new(Self { universe: Some(universe), starter: thread::current().id() });
        *lock(&LEASE) = Arc::downgrade(&lease);
        lease
    }

    pub fn current() -> Option<Arc<Self>> {
        lock(&LEASE).upgrade()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.starter != thread::current().id() || !lock(&FAREWELLS).is_empty() {
            *lock(&TO_FINALISE_AT_EXIT) = self.universe.take();
            finalise_at_exit();
        }
    }
}

/// A process that fails does not finalise, and so `mpiexec` ends the job.
fn finalise_unless_failed(status: c_int) {
    if status == 0 && !is_finalized() {
        drop(lock(&TO_FINALISE_AT_EXIT).take());
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn finalise_at_exit() {
    use std::ffi::c_void;
    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    extern "C" fn handler(status: c_int, _: *mut c_void) {
        finalise_unless_failed(status);
    }
    // SAFETY: that is glibc's signature, and the handler is a safe function that ignores its argument.
    unsafe { on_exit(handler, std::ptr::null_mut()) };
}

/// Other C libraries do not tell a handler the status.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn finalise_at_exit() {
    extern "C" fn handler() {
        finalise_unless_failed(0);
    }
    // SAFETY: the handler is a safe function.
    unsafe { libc::atexit(handler) };
}
