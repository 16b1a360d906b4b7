//! How each thread of a team goes through a job's rounds.

use std::cell::Cell;
use std::ops::Range;

use super::gate::{Gate, lock, spin};
use super::sync::Mutex;
use super::sync::atomic::{AtomicU64, Ordering::*};
use super::{MODELLED, Padded, Seat, Worker};
use crate::base::arithmetic::share;
use crate::base::{Error, Result};
use crate::cpu::FloatMode;
use crate::machine::Distance;
use crate::machine::tuning::{PATIENCE, SPIN};

/// Tasks that may all run at once, and how they are shared out.
#[derive(Debug)]
pub(in crate::exec) struct Round {
    tasks: usize,
    /// Where each seat's share ends, if there are just this many. Otherwise the shares are equal.
    ends: Box<[u32]>,
    /// The seats that have a share.
    pub width: usize,
    /// The parts that a share is claimed in, if it has that many tasks.
    pub claims: usize,
}

impl Round {
    /// It has at least one task.
    pub fn new(tasks: usize, width: usize, claims: usize) -> Self {
        assert!(tasks > 0);
        Self { tasks, ends: Box::default(), width, claims }
    }

    /// As wide as `ends` is long, with each task claimed on its own.
    pub fn dealt(ends: &[u32]) -> Self {
        assert!(ends.is_sorted());
        let tasks = ends.last().map_or(0, |&end| end as usize);
        Self { ends: ends.into(), ..Self::new(tasks, ends.len(), usize::MAX) }
    }

    pub fn tasks(&self) -> usize {
        self.tasks
    }

    pub fn dealt_width(&self) -> usize {
        self.ends.len()
    }

    fn share(&self, seat: usize) -> Range<usize> {
        let start = |seat: usize| match seat {
            0 => 0,
            _ if self.ends.len() == self.width => self.ends[seat - 1] as usize,
            _ => share(self.tasks, seat, self.width),
        };
        start(seat)..start(seat + 1)
    }
}

/// Set in [`Progress::done`] when a task has failed.
const STOPPED: u64 = 1 << 63;

#[derive(Default)]
pub(super) struct Progress {
    pub done: Padded<AtomicU64>,
    /// Where the leader waits for a round to end.
    round_over: Gate,
    /// The failed task with the lowest number.
    pub failure: Mutex<Option<(usize, Error)>>,
}

/// One seat's claims. Each count is of the team's task numbers, so a new round needs no reset.
#[derive(Default)]
pub(super) struct Queue {
    /// The start of the share, plus all that has been claimed from it.
    claimed: AtomicU64,
    /// The same, for what was claimed by thieves.
    stolen: AtomicU64,
}

/// Runs some tasks of a round, given a seat's number and the round's.
pub(super) type RunTasks<'a> = dyn Fn(usize, usize, Range<usize>) -> Result<()> + Sync + 'a;

/// It has cache lines of its own, since the leader keeps writing the rest of its stack.
#[repr(align(128))]
pub(super) struct Job<'a> {
    pub rounds: &'a [Round],
    pub run: &'a RunTasks<'a>,
    pub seats: &'a [Seat],
    pub progress: &'a Progress,
    /// The numbers of all its tasks, and how many each turn has.
    pub numbers: Range<u64>,
    pub turn_tasks: u64,
    pub float_mode: FloatMode,
}

/// A round, and the number of its first task in one turn.
#[derive(Clone, Copy)]
struct Cursor {
    index: usize,
    first: u64,
}

impl Job<'_> {
    /// Works until the job is over or, unless this is the leader, until waiting would be a waste.
    /// The leader's `recruit` fills the seats that a round has use for, and says if it has company.
    pub fn work(&self, seat: usize, mut recruit: impl FnMut(&Round) -> bool) {
        // The seat of a thread that failed may be filled again, and its share must not begin anew.
        if seat > 0 && self.progress.done.0.load(Acquire) >= STOPPED {
            return;
        }
        let abort_on_unwind = AbortOnDrop;
        let mut at = Cursor { index: 0, first: self.numbers.start };
        while at.first < self.numbers.end {
            let round = &self.rounds[at.index];
            let end = at.first + round.tasks as u64;
            let done = Cell::new(0);
            let is_over = || {
                done.get() >= end || {
                    done.set(self.progress.done.0.load(Acquire));
                    done.get() >= end
                }
            };
            // A job of one round may take on more threads than it has shares.
            if seat < round.width || self.rounds.len() == 1 {
                let has_company = self.take_own(seat, at, &mut recruit);
                if round.width > 1 || seat > 0 {
                    let ends_soon = has_company && !MODELLED && spin(PATIENCE, is_over);
                    if !ends_soon {
                        self.steal(seat, at);
                    }
                }
            }
            if seat == 0 {
                self.progress.round_over.wait_until(is_over);
            } else if end == self.numbers.end || !spin(SPIN, is_over) {
                break;
            }
            at = self.locate(at, done.get());
        }
        std::mem::forget(abort_on_unwind);
    }

    /// The round that is open when this many tasks are `done`, looking from an earlier one.
    fn locate(&self, Cursor { mut index, mut first }: Cursor, done: u64) -> Cursor {
        if done >= self.numbers.end {
            return Cursor { index, first: self.numbers.end };
        } else if done - first >= self.turn_tasks {
            first += (done - first) / self.turn_tasks * self.turn_tasks;
        }
        while first + self.rounds[index].tasks as u64 <= done {
            first += self.rounds[index].tasks as u64;
            index = if index + 1 == self.rounds.len() { 0 } else { index + 1 };
        }
        Cursor { index, first }
    }

    /// Returns whether other threads are seated.
    fn take_own(&self, seat: usize, at: Cursor, recruit: &mut impl FnMut(&Round) -> bool) -> bool {
        let round = &self.rounds[at.index];
        let mut has_company = recruit(round);
        if seat >= round.width {
            return false;
        }
        let share = round.share(seat);
        let mut next = share.start;
        while let Some(count) = self.claim(seat, at, &share) {
            if next > share.start {
                has_company = recruit(round);
            }
            if !self.run(seat, at, next..next + count) {
                return true;
            }
            next += count;
        }
        self.finish(at, next - share.start);
        has_company
    }

    fn steal(&self, thief: usize, at: Cursor) {
        let round = &self.rounds[at.index];
        let (place, mut stolen) = (self.seats[thief].place(), 0);
        for distance in Distance::NEAREST_FIRST {
            let others = (thief + 1..round.width).chain(0..thief.min(round.width));
            for owner in
                others.filter(|&owner| place.distance(self.seats[owner].place()) <= distance)
            {
                let share = round.share(owner);
                while let Some(count) = self.claim(owner, at, &share) {
                    let (origin, queue) =
                        (at.first + share.start as u64, &self.seats[owner].queue.0);
                    let add = |old: u64| Some(old.max(origin) + count as u64);
                    let before = advance(&queue.stolen, add).unwrap_or(origin);
                    let end = share.end - before.saturating_sub(origin) as usize;
                    if !self.run(thief, at, end - count..end) {
                        return;
                    }
                    stolen += count;
                }
            }
        }
        self.finish(at, stolen);
    }

    /// Takes the right to some more of a share's tasks, and returns how many.
    fn claim(&self, owner: usize, at: Cursor, share: &Range<usize>) -> Option<usize> {
        let bite = share.len().div_ceil(self.rounds[at.index].claims) as u64;
        let (origin, end) = (at.first + share.start as u64, at.first + share.end as u64);
        let after = |old: u64| end.min(old.max(origin) + bite);
        let take = |old: u64| (old.max(origin) < end).then(|| after(old));
        let old = advance(&self.seats[owner].queue.0.claimed, take)?;
        Some((after(old) - old.max(origin)) as usize)
    }

    /// Returns whether the tasks succeeded.
    fn run(&self, seat: usize, at: Cursor, tasks: Range<usize>) -> bool {
        let first = tasks.start;
        let Err(error) = (self.run)(seat, at.index, tasks) else { return true };
        let mut failure = lock(&self.progress.failure);
        if failure.as_ref().is_none_or(|(earliest, _)| first < *earliest) {
            *failure = Some((first, error));
        }
        drop(failure);
        self.progress.done.0.fetch_or(STOPPED, Release);
        self.progress.round_over.open();
        false
    }

    fn finish(&self, at: Cursor, tasks: usize) {
        let end = at.first + self.rounds[at.index].tasks as u64;
        if tasks > 0 && self.progress.done.0.fetch_add(tasks as u64, Release) + tasks as u64 == end
        {
            self.progress.round_over.open();
        }
    }

    /// Wakes the workers of the two seats below `seat`, so that waking spreads as a tree.
    pub fn wake_children(&self, seat: usize, workers: &[Worker]) {
        let children = self.seats.iter().skip(2 * seat + 1).take(2);
        children.for_each(|child| child.wake(workers));
    }
}

/// Raises a count unless `next` declines, and returns what it was.
fn advance(count: &AtomicU64, next: impl Fn(u64) -> Option<u64>) -> Option<u64> {
    // A stale first look only costs a retry, and trying each would multiply the model's cases.
    let mut old = if MODELLED { count.fetch_add(0, Relaxed) } else { count.load(Relaxed) };
    while let Err(now) = count.compare_exchange(old, next(old)?, Relaxed, Relaxed) {
        old = now;
    }
    Some(old)
}

/// Unwinding out of a job would free it under the other threads.
struct AbortOnDrop;

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        if !MODELLED {
            std::process::abort();
        }
    }
}
