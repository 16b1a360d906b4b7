//! One caller's seats, and how it fills them.

use std::cell::Cell;
use std::ops::Range;
// A place is only a hint, so the model of the pool leaves it out.
use std::sync::atomic::AtomicU32;

use super::gate::lock;
use super::job::{Job, Progress, Queue};
use super::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::*};
use super::{Padded, Round, Visit, Worker};
use crate::base::Result;
use crate::cpu::{self, FloatMode};
use crate::machine::Place;
use crate::machine::tuning::PROBES_PER_SEAT;

/// It holds no thread between jobs, so it costs nothing to keep, move or drop.
pub(in crate::exec) struct Team {
    seats: Box<[Seat]>,
    progress: Box<Progress>,
    /// The number that the next job's first task gets.
    next_number: u64,
}

pub(super) struct Seat {
    number: usize,
    /// The leader's [`Job`]. This and the next two are stored only when they change, so that every
    /// thread keeps the cache line.
    job: AtomicPtr<()>,
    /// The worker that was last offered it. Asking the same one again keeps data on its core.
    worker: AtomicUsize,
    place: AtomicU32,
    pub queue: Padded<Queue>,
}

/// Rounds to run in order, `turns` times over.
pub(in crate::exec) struct Work<'a> {
    pub rounds: &'a [Round],
    pub turns: usize,
    /// Whether it is long enough to pay for waking workers, and for a thorough search for them.
    pub is_long: bool,
}

impl Team {
    pub fn new(threads: usize) -> Self {
        let seat = |number: usize| Seat {
            number,
            job: AtomicPtr::default(),
            worker: AtomicUsize::new(number.saturating_sub(1)),
            place: AtomicU32::default(),
            queue: Padded::default(),
        };
        Self { seats: (0..threads).map(seat).collect(), progress: Box::default(), next_number: 0 }
    }

    /// Lends a team of at least `threads` to a caller that has no engine's.
    pub fn with_spare<R>(threads: usize, lead: impl FnOnce(&mut Self) -> R) -> R {
        thread_local!(static SPARE: Cell<Option<Team>> = const { Cell::new(None) });
        let spare = SPARE.try_with(Cell::take).ok().flatten();
        let mut team =
            spare.filter(|team| team.threads() >= threads).unwrap_or_else(|| Self::new(threads));
        let result = lead(&mut team);
        let _ = SPARE.try_with(|spare| spare.set(Some(team)));
        result
    }

    fn threads(&self) -> usize {
        self.seats.len()
    }

    /// Starts the workers that it could use, if the process has not got them yet.
    pub fn prepare(&self) {
        Visit::prepare(self.threads());
    }

    /// Calls `run(seat, round, tasks)` so as to cover each task of each turn once, and returns when
    /// no thread is in it any more. A round starts after the one before has ended, and no two threads
    /// have the same seat at once. After a failure, rounds that have not begun are skipped.
    ///
    /// `run` must not unwind. Between its tasks, the caller asks `wanted` whether a job of one
    /// round has turned out to need more threads than its width.
    pub fn run(
        &mut self,
        Work { rounds, turns, is_long }: Work<'_>,
        wanted: impl Fn() -> usize,
        run: impl Fn(usize, usize, Range<usize>) -> Result<()> + Sync,
    ) -> Result<()> {
        assert!(
            rounds
                .iter()
                .all(|round| (1..=self.threads()).contains(&round.width) && round.claims > 0)
        );
        let turn_tasks: u64 = rounds.iter().map(|round| round.tasks() as u64).sum();
        let tasks = turn_tasks.checked_mul(turns as u64).filter(|&tasks| tasks < 1 << 48);
        let numbers =
            self.next_number..self.next_number + tasks.expect("a job is of bounded length");
        self.next_number = numbers.end;
        let run = Padded(run);
        let (seats, progress, float_mode) =
            (&self.seats[..], &*self.progress, FloatMode::current());
        let job = Job { rounds, run: &run.0, seats, progress, numbers, turn_tasks, float_mode };

        let mut recruiter = Recruiter { job: &job, visit: None, offered: 1, is_long };
        job.work(0, |round| {
            let wanted = wanted().min(seats.len());
            recruiter.is_long |= wanted > round.width;
            recruiter.fill(wanted.max(round.width))
        });
        drop(recruiter);

        if progress.done.0.load(Relaxed) == self.next_number {
            return Ok(());
        }
        progress.done.0.store(self.next_number, Relaxed);
        lock(&progress.failure).take().map_or(Ok(()), |(_, error)| Err(error))
    }
}

/// Seats workers for one job, and sees them all off when it is dropped.
struct Recruiter<'a> {
    job: &'a Job<'a>,
    visit: Option<Visit>,
    /// No seat from this one on has been offered.
    offered: usize,
    is_long: bool,
}

impl Recruiter<'_> {
    /// Offers the empty seats below `width` to idle workers. Returns whether any is now taken.
    fn fill(&mut self, width: usize) -> bool {
        if width == 1 {
            return false;
        }
        let seats = self.job.seats;
        let visit = self.visit.get_or_insert_with(|| {
            seats[0].publish_place();
            Visit::begin()
        });
        let (workers, usable) = (visit.workers(), visit.usable(width));
        let seats = &seats[1..width.min(usable + 1)];
        self.offered = self.offered.max(seats.len() + 1);
        let probes = if self.is_long { usable } else { usable.min(PROBES_PER_SEAT * seats.len()) };
        let mut others =
            (0..usable).cycle().skip(seats.first().map_or(0, Seat::worker)).take(probes);

        // From the last, so that a worker that wakes its children finds their offers made.
        let (mut taken, mut has_news) = (false, false);
        for seat in seats.iter().rev() {
            if seat.holder(workers).is_some() {
                taken = true;
                continue;
            }
            let job = std::ptr::from_ref(self.job).cast_mut().cast();
            if seat.job.load(Relaxed) != job {
                seat.job.store(job, Relaxed);
            }
            let usual = Some(seat.worker()).filter(|&worker| worker < usable);
            let is_awake =
                |&worker: &usize| self.is_long || !workers[worker].offered.has_sleepers();
            let mut candidates = usual.into_iter().chain(&mut others).filter(is_awake);
            if let Some(worker) = candidates.find(|&worker| workers[worker].offer(seat)) {
                if usual != Some(worker) {
                    seat.worker.store(worker, Relaxed);
                }
                has_news = true;
            }
        }
        for seat in seats.iter().filter(|_| has_news) {
            let parent = (seat.number - 1) / 2;
            if parent == 0 || self.job.seats[parent].holder(workers) != Some(false) {
                seat.wake(workers);
            }
        }
        taken || has_news
    }
}

impl Drop for Recruiter<'_> {
    fn drop(&mut self) {
        let Some(workers) = self.visit.as_ref().map(Visit::workers) else { return };
        for seat in &self.job.seats[1..self.offered] {
            workers.get(seat.worker()).into_iter().for_each(|worker| worker.unseat(seat));
        }
    }
}

impl Seat {
    /// Takes a worker's part in the seat's job. Returns whether the machine has a CPU for the seat.
    ///
    /// # Safety
    ///
    /// The calling worker has accepted the offer of `seat`, and has not emptied its mailbox.
    pub unsafe fn attend(seat: *const Self, workers: &[Worker]) -> bool {
        // SAFETY: the leader stored its job before the offer, and waits for this worker to leave.
        let (seat, job) = unsafe { (&*seat, &*(*seat).job.load(Relaxed).cast::<Job<'_>>()) };
        cpu::prefetch_line(std::ptr::from_ref(job.run).cast::<u8>());
        job.wake_children(seat.number, workers);
        job.float_mode.adopt();
        seat.publish_place();
        job.work(seat.number, |_| true);
        seat.number < Visit::cpus()
    }

    fn worker(&self) -> usize {
        self.worker.load(Relaxed)
    }

    /// Whether its worker has accepted it, if that holds it at all.
    fn holder(&self, workers: &[Worker]) -> Option<bool> {
        workers.get(self.worker())?.holds(self)
    }

    pub fn wake(&self, workers: &[Worker]) {
        if self.holder(workers) == Some(false) {
            workers[self.worker()].offered.open();
        }
    }

    /// Where its thread last began a job.
    pub fn place(&self) -> Place {
        Place(self.place.load(Relaxed))
    }

    fn publish_place(&self) {
        let here = Visit::place();
        if here != self.place() {
            self.place.store(here.0, Relaxed);
        }
    }
}
