//! The one pool of the process, and what it must do to be a good guest there.

use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::*};
use std::sync::{Condvar, Mutex};

use super::gate::lock;
use super::{Padded, Worker};
use crate::base::limits::MAX_THREADS;
use crate::exec::system;
use crate::machine::Place;

/// A worker's stack, unless `RUST_MIN_STACK` asks for more. It is what Linux gives the main thread.
const STACK_BYTES: usize = 8 << 20;

struct Pool {
    workers: Box<[Worker]>,
    /// The workers that have a thread.
    started: AtomicUsize,
    /// Those whose thread has begun to run.
    running: Mutex<usize>,
    one_more_runs: Condvar,
    /// Held while starting threads. It is true once the system has refused one.
    is_refused: Mutex<bool>,
    /// The threads that are leading a job, and those of them that are rayon's and may have help.
    leaders: Padded<[AtomicUsize; 2]>,
    cpus: usize,
}

/// Null until it is first used, and again in a forked child, where its threads are gone.
static POOL: AtomicPtr<Pool> = AtomicPtr::new(std::ptr::null_mut());

impl Pool {
    fn get() -> &'static Self {
        if POOL.load(Acquire).is_null() {
            Self::create();
        }
        // SAFETY: it is not null, and what it points to is never freed.
        unsafe { &*POOL.load(Acquire) }
    }

    #[cold]
    fn create() {
        extern "C" fn forget() {
            POOL.store(std::ptr::null_mut(), Relaxed);
        }
        system::on_fork(forget);
        let pool = Box::into_raw(Box::new(Self {
            workers: (1..MAX_THREADS).map(|_| Worker::default()).collect(),
            started: AtomicUsize::new(0),
            running: Mutex::new(0),
            one_more_runs: Condvar::new(),
            is_refused: Mutex::new(false),
            leaders: Padded::default(),
            cpus: system::hardware().cpus,
        }));
        if POOL.compare_exchange(std::ptr::null_mut(), pool, Release, Relaxed).is_err() {
            // SAFETY: another thread's pool came first, so nothing else has seen this one.
            drop(unsafe { Box::from_raw(pool) });
        }
    }

    /// Makes sure of `count` workers, or as many as the system allows.
    fn start(&'static self, count: usize) {
        if self.started.load(Relaxed) >= count {
            return;
        }
        let mut is_refused = lock(&self.is_refused);
        let asked = std::env::var("RUST_MIN_STACK").ok().and_then(|bytes| bytes.parse().ok());
        for number in self.started.load(Relaxed)..if *is_refused { 0 } else { count } {
            let builder = std::thread::Builder::new().name(format!("tilewright-{}", number + 1));
            let spawned =
                builder.stack_size(STACK_BYTES.max(asked.unwrap_or(0))).spawn(move || {
                    *lock(&self.running) += 1;
                    self.one_more_runs.notify_one();
                    self.workers[number].serve(&self.workers, || false);
                });
            if spawned.is_err() {
                *is_refused = true;
                break;
            }
            self.started.store(number + 1, Relaxed);
        }
        // Starting a thread allocates, and that must not leak into a later run.
        let started = self.started.load(Relaxed);
        drop(self.one_more_runs.wait_while(lock(&self.running), |running| *running < started));
    }
}

/// One leader's use of the pool, from its first offer to the end of its job.
pub(super) struct Visit {
    pool: &'static Pool,
    is_from_rayon: bool,
    may_have_help: bool,
}

impl Visit {
    pub fn prepare(threads: usize) {
        Pool::get().start(threads - 1);
    }

    pub fn begin() -> Self {
        let pool = Pool::get();
        let [all, from_rayon] = &pool.leaders.0;
        all.fetch_add(1, Relaxed);
        // A vertex on a worker may hand work to rayon and wait for it. Were all of rayon's threads
        // waiting for workers, nobody would do that work. So the last of them runs alone.
        let is_from_rayon = rayon_core::current_thread_index().is_some();
        let admit =
            |count: usize| (count + 1 < rayon_core::current_num_threads()).then_some(count + 1);
        let may_have_help =
            !is_from_rayon || from_rayon.fetch_update(Relaxed, Relaxed, admit).is_ok();
        Self { pool, is_from_rayon, may_have_help }
    }

    pub fn workers(&self) -> &'static [Worker] {
        &self.pool.workers
    }

    /// How many of the workers, from the first, may be asked to a round of this width. Each leader
    /// has a CPU, and workers get what is left, unless the round asks for more than the machine has.
    pub fn usable(&self, width: usize) -> usize {
        let Pool { started, leaders, cpus, .. } = self.pool;
        let leaders = leaders.0[0].load(Relaxed);
        let room = match self.may_have_help {
            true if width > *cpus => width - 1,
            true => cpus.saturating_sub(leaders).min(MAX_THREADS - 1),
            false => 0,
        };
        self.pool.start(room.min(leaders * (width - 1)));
        room.min(started.load(Relaxed))
    }

    pub fn cpus() -> usize {
        Pool::get().cpus
    }

    pub fn place() -> Place {
        system::place()
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        let [all, from_rayon] = &self.pool.leaders.0;
        all.fetch_sub(1, Relaxed);
        if self.is_from_rayon && self.may_have_help {
            from_rayon.fetch_sub(1, Relaxed);
        }
    }
}
