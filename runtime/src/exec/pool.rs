//! The threads of one engine.
//!
//! # Protocol
//!
//! The caller of [`Pool::run`] is thread 0, the leader. It alone walks the program, so it alone
//! reads predicates. For each round it
//!
//! 1. publishes the job and the number of tasks that remain,
//! 2. fills each thread's queue with a run of task numbers,
//! 3. bumps `round`, which idle workers watch,
//! 4. works like any other thread, and then waits until no task remains.
//!
//! A thread takes tasks from the front of its own queue, and then from the back of the others'.
//! The barrier waits for tasks, not for threads: a worker that is asleep or descheduled holds
//! nothing up, because its tasks are stolen.
//!
//! A worker may look at the job only while it owes tasks, that is, between claiming one and
//! subtracting it from `remaining`. The round cannot end in between, so the job is alive and is
//! the one that the task belongs to, however late the worker came.
//!
//! Workers beyond the number of cores are *reserves*. They would only take turns on a core, so they
//! never poll, and they sleep through every round that does not ask for [`Wake::Everyone`].

mod gate;

#[cfg(all(test, loom))]
use loom::{sync, thread};
#[cfg(not(all(test, loom)))]
use std::{sync, thread};
use sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize, Ordering::*};
use sync::{Arc, Mutex};

use self::gate::{Gate, lock, spin};
use crate::base::{Error, Result};
use crate::machine::tuning::PATIENCE;

/// A round's closure, behind the function that knows its type. It has cache lines of its own,
/// since the leader keeps writing the rest of its stack.
#[repr(C, align(128))]
struct Job<F> {
    call: Call,
    closure: F,
}

/// Runs a task, given the job, the thread's number and the task's.
type Call = unsafe fn(*const (), usize, usize) -> Result<()>;

/// Under `loom`, polling would only multiply the interleavings.
const MODELLED: bool = cfg!(all(test, loom));

/// Keeps a value off its neighbours' cache lines, and off those fetched along with them.
#[repr(align(128))]
#[derive(Debug, Default)]
pub(super) struct Padded<T>(pub T);

/// Which sleeping workers a round wakes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Wake {
    Nobody,
    /// All but the reserves.
    Cores,
    Everyone,
}

pub(super) struct Pool {
    shared: Arc<Shared>,
    workers: Vec<thread::JoinHandle<()>>,
}

struct Shared {
    /// For each thread, the first of its unclaimed tasks in the low half, and their end in the high.
    queues: Box<[Padded<AtomicU64>]>,
    round: Padded<Round>,
    remaining: Padded<AtomicUsize>,
    /// The failed task with the lowest number.
    failure: Mutex<Option<(usize, Error)>>,
    next_round: Gate,
    reserves: Gate,
    round_over: Gate,
    /// The threads that are not reserves.
    cores: usize,
}

#[derive(Default)]
struct Round {
    number: AtomicUsize,
    /// The number of the last round that woke everyone.
    full_number: AtomicUsize,
    /// Points to a [`Job`].
    job: AtomicPtr<()>,
    failed: AtomicBool,
    closing: AtomicBool,
}

impl Pool {
    pub fn new(threads: usize, cores: usize) -> Result<Self> {
        let shared = Arc::new(Shared {
            queues: (0..threads).map(|_| Padded::default()).collect(),
            round: Padded::default(),
            remaining: Padded(AtomicUsize::new(threads - 1)),
            failure: Mutex::new(None),
            next_round: Gate::default(),
            round_over: Gate::default(),
            reserves: Gate::default(),
            cores,
        });
        let mut pool = Self { shared, workers: Vec::new() };
        for me in 1..threads {
            let shared = pool.shared.clone();
            let builder = thread::Builder::new().name(format!("tilewright-{me}"));
            #[cfg(not(all(test, loom)))]
            let builder = builder.stack_size(8 << 20);
            let worker = builder.spawn(move || shared.serve(me));
            pool.workers.push(worker.map_err(|error| {
                Error::resource(format!("cannot start thread {} of {threads}: {error}", me + 1))
            })?);
        }
        // Starting a thread allocates, and that must not leak into a run.
        pool.shared.await_tasks();
        Ok(pool)
    }

    pub fn has_sleepers(&self) -> bool {
        self.shared.next_round.has_sleepers()
    }

    /// Runs `job` on each task from `first` up to the last of `ends`, and returns when no thread is
    /// in it any more. Thread `k` starts with those below `ends[k]`. After a failure, tasks that
    /// have not begun are skipped. Reserves that are not woken leave theirs to the others.
    /// `job` takes the thread's number and the task's, and must not unwind.
    pub fn run<F: Fn(usize, usize) -> Result<()> + Sync>(
        &mut self,
        first: u32,
        ends: &[u32],
        wake: Wake,
        job: F,
    ) -> Result<()> {
        // SAFETY: `call` is only ever given the job that it was read from.
        let call: Call =
            |job, thread, task| unsafe { ((*job.cast::<Job<F>>()).closure)(thread, task) };
        let job = Job { call, closure: job };
        let Shared { queues, round: Padded(round), remaining, cores, .. } = &*self.shared;
        assert!(ends.len() == queues.len() && ends.is_sorted());
        round.job.store(std::ptr::from_ref(&job).cast_mut().cast(), Relaxed);
        remaining.0.store(ends[ends.len() - 1].saturating_sub(first) as usize, Relaxed);
        let dealt = if wake == Wake::Everyone { ends.len() } else { *cores };
        let mut next = first;
        for (hands, queue) in (1..=dealt).zip(queues) {
            let end = ends[hands * ends.len() / dealt - 1];
            if next < end {
                queue.0.store(u64::from(end) << 32 | u64::from(next), Release);
                next = end;
            }
        }
        self.shared.announce(wake);
        let ends_soon = || spin(PATIENCE, || remaining.0.load(Relaxed) == 0);
        self.shared.work(0, || wake != Wake::Nobody && ends_soon());
        self.shared.await_tasks();

        if !round.failed.load(Relaxed) {
            return Ok(());
        }
        round.failed.store(false, Relaxed);
        lock(&self.shared.failure).take().map_or(Ok(()), |(_, error)| Err(error))
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.shared.round.0.closing.store(true, Relaxed);
        self.shared.announce(Wake::Everyone);
        for worker in self.workers.drain(..) {
            let _ = worker.join();
        }
    }
}

impl Shared {
    /// Only the leader calls this.
    fn announce(&self, wake: Wake) {
        let round = &self.round.0;
        let number = round.number.load(Relaxed).wrapping_add(1);
        round.number.store(number, Release);
        if wake != Wake::Nobody {
            self.next_round.open();
        }
        if wake == Wake::Everyone && self.cores < self.queues.len() {
            round.full_number.store(number, Release);
            self.reserves.open();
        }
    }

    fn serve(&self, me: usize) {
        let (round, is_reserve) = (&self.round.0, me >= self.cores);
        let number = if is_reserve { &round.full_number } else { &round.number };
        self.finish(1);
        let mut seen = 0;
        loop {
            let has_begun = || number.load(Acquire) != seen;
            match is_reserve {
                true => self.reserves.sleep_until(has_begun),
                false => self.next_round.wait_until(has_begun),
            }
            seen = number.load(Acquire);
            if round.closing.load(Relaxed) {
                return;
            }
            crate::simd::prefetch_line(round.job.load(Relaxed));
            self.work(me, || spin(PATIENCE, || round.number.load(Relaxed) != seen));
        }
    }

    /// Runs this thread's own tasks and then, unless the round `ends_soon`, the others'.
    fn work(&self, me: usize, ends_soon: impl FnOnce() -> bool) {
        self.take_from([me], me);
        if !ends_soon() {
            self.take_from((me + 1..self.queues.len()).chain(0..me), me);
        }
    }

    fn take_from(&self, owners: impl IntoIterator<Item = usize>, me: usize) {
        let (round, mut owed) = (&self.round.0, 0);
        let abort_on_unwind = AbortOnDrop;
        for owner in owners {
            while let Some(task) = self.claim(owner, owner == me) {
                owed += 1;
                if round.failed.load(Relaxed) {
                    continue;
                }
                // SAFETY: the claim acquired the leader's store to the queue, so this is the job
                // of the task's round, and `run` keeps it alive until the task is subtracted.
                let result = unsafe {
                    let job = round.job.load(Relaxed);
                    job.cast::<Call>().read()(job, me, task)
                };
                if let Err(error) = result {
                    self.fail(task, error);
                }
            }
        }
        std::mem::forget(abort_on_unwind);
        if owed > 0 {
            self.finish(owed);
        }
    }

    fn claim(&self, owner: usize, from_front: bool) -> Option<usize> {
        let halves = |queue: u64| (queue as u32, (queue >> 32) as u32);
        let take = |queue: u64| {
            let (next, end) = halves(queue);
            (next < end).then(|| if from_front { queue + 1 } else { queue - (1 << 32) })
        };
        let (next, end) = halves(self.queues[owner].0.fetch_update(Acquire, Relaxed, take).ok()?);
        Some(if from_front { next } else { end - 1 } as usize)
    }

    fn fail(&self, task: usize, error: Error) {
        self.round.0.failed.store(true, Relaxed);
        let mut failure = lock(&self.failure);
        if failure.as_ref().is_none_or(|(earliest, _)| task < *earliest) {
            *failure = Some((task, error));
        }
    }

    fn finish(&self, tasks: usize) {
        if self.remaining.0.fetch_sub(tasks, Release) == tasks {
            self.round_over.open();
        }
    }

    fn await_tasks(&self) {
        self.round_over.wait_until(|| self.remaining.0.load(Acquire) == 0);
    }
}

/// Unwinding out of a round would free the job under the other threads.
struct AbortOnDrop;

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        if !MODELLED {
            std::process::abort();
        }
    }
}

#[cfg(all(test, loom))]
mod model;
