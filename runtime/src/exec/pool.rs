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

use std::time::{Duration, Instant};

#[cfg(all(test, loom))]
use loom::{sync, thread};
#[cfg(not(all(test, loom)))]
use std::{sync, thread};
use sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize, Ordering::*, fence};
use sync::{Arc, Condvar, Mutex, MutexGuard};

use crate::{Error, Result};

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

/// How long a waiting thread spins, and by when it has stopped yielding and gone to sleep.
const SPIN: Duration = Duration::from_micros(20);
const YIELD: Duration = Duration::from_micros(300);
/// How long a thread waits before it steals. The threads of an even round end within moments of
/// one another, and stealing then would only move data out of its core's cache.
const PATIENCE: Duration = Duration::from_nanos(1500);

/// Keeps a value off its neighbours' cache lines, and off those fetched along with them.
#[repr(align(128))]
#[derive(Debug, Default)]
pub(super) struct Padded<T>(pub T);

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
    round_over: Gate,
    /// Whether threads outnumber cores, so that spinning may delay the thread that is waited for.
    crowded: bool,
}

#[derive(Default)]
struct Round {
    number: AtomicUsize,
    /// Points to a [`Job`].
    job: AtomicPtr<()>,
    failed: AtomicBool,
    closing: AtomicBool,
}

impl Pool {
    pub fn new(threads: usize) -> Result<Self> {
        let shared = Arc::new(Shared {
            queues: (0..threads).map(|_| Padded::default()).collect(),
            round: Padded::default(),
            remaining: Padded(AtomicUsize::new(threads - 1)),
            failure: Mutex::new(None),
            next_round: Gate::default(),
            round_over: Gate::default(),
            crowded: MODELLED || threads > crate::machine::cores(),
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
        self.shared.next_round.sleepers.load(Relaxed) > 0
    }

    /// Runs `job` on each task from `first` up to the last of `ends`, and returns when no thread is
    /// in it any more. Thread `k` starts with those below `ends[k]`. After a failure, tasks that
    /// have not begun are skipped. Sleeping workers join in only if `wake` is set.
    /// `job` takes the thread's number and the task's, and must not unwind.
    pub fn run<F: Fn(usize, usize) -> Result<()> + Sync>(
        &mut self,
        first: u32,
        ends: &[u32],
        wake: bool,
        job: F,
    ) -> Result<()> {
        // SAFETY: `call` is only ever given the job that it was read from.
        let call: Call =
            |job, thread, task| unsafe { ((*job.cast::<Job<F>>()).closure)(thread, task) };
        let job = Job { call, closure: job };
        let Shared { queues, round: Padded(round), remaining, .. } = &*self.shared;
        assert!(ends.len() == queues.len() && ends.is_sorted());
        round.job.store(std::ptr::from_ref(&job).cast_mut().cast(), Relaxed);
        remaining.0.store(ends[ends.len() - 1].saturating_sub(first) as usize, Relaxed);
        let mut next = first;
        for (queue, &end) in queues.iter().zip(ends) {
            if next < end {
                queue.0.store(u64::from(end) << 32 | u64::from(next), Release);
                next = end;
            }
        }
        round.number.store(round.number.load(Relaxed).wrapping_add(1), Release);
        if wake {
            self.shared.next_round.open();
        }
        self.shared
            .work(0, || wake && self.shared.spin(PATIENCE, || remaining.0.load(Relaxed) == 0));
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
        self.shared.round.0.number.fetch_add(1, Release);
        self.shared.next_round.open();
        for worker in self.workers.drain(..) {
            let _ = worker.join();
        }
    }
}

impl Shared {
    fn serve(&self, me: usize) {
        let round = &self.round.0;
        self.finish(1);
        let mut seen = 0;
        loop {
            self.wait(&self.next_round, || round.number.load(Acquire) != seen);
            seen = round.number.load(Acquire);
            if round.closing.load(Relaxed) {
                return;
            }
            crate::simd::prefetch_line(round.job.load(Relaxed));
            self.work(me, || self.spin(PATIENCE, || round.number.load(Relaxed) != seen));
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
        self.wait(&self.round_over, || self.remaining.0.load(Acquire) == 0);
    }

    /// Spins, then yields, then sleeps at `gate`, until `ready`.
    fn wait(&self, gate: &Gate, ready: impl Fn() -> bool) {
        if ready() || self.spin(SPIN, &ready) {
            return;
        }
        let start = Instant::now();
        while !MODELLED && start.elapsed() < YIELD {
            thread::yield_now();
            if ready() {
                return;
            }
        }
        gate.sleep_until(ready);
    }

    /// Whether `ready` came true within about `limit`.
    fn spin(&self, limit: Duration, ready: impl Fn() -> bool) -> bool {
        if self.crowded {
            return ready();
        }
        let mut start = None;
        loop {
            for _ in 0..16 {
                if ready() {
                    return true;
                }
                std::hint::spin_loop();
            }
            if start.get_or_insert_with(Instant::now).elapsed() > limit {
                return ready();
            }
        }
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

/// Where threads sleep until a condition holds.
///
/// A sleeper counts itself and then checks the condition; an opener makes the condition true and
/// then checks the count. The fence in the middle of each means that one sees the other. A sleeper
/// holds the lock from before it counts itself until it waits, so no notice falls in between.
#[derive(Default)]
struct Gate {
    sleepers: AtomicUsize,
    lock: Mutex<()>,
    opened: Condvar,
}

impl Gate {
    fn sleep_until(&self, ready: impl Fn() -> bool) {
        let mut guard = lock(&self.lock);
        self.sleepers.fetch_add(1, Relaxed);
        fence(SeqCst);
        while !ready() {
            guard = self.opened.wait(guard).unwrap_or_else(|poisoned| poisoned.into_inner());
        }
        self.sleepers.fetch_sub(1, Relaxed);
    }

    /// Call after making the condition true.
    fn open(&self) {
        fence(SeqCst);
        if self.sleepers.load(Relaxed) > 0 {
            drop(lock(&self.lock));
            self.opened.notify_all();
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

#[cfg(all(test, loom))]
mod model;
