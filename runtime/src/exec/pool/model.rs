//! The pool under `loom`, which tries every interleaving and memory order. Run `scripts/loom`.
//! Polling is left out under `loom`, so every wait that is not over at once sleeps or leaves.

use std::cell::Cell;
use std::ops::Range;

use loom::cell::UnsafeCell;
use loom::sync::atomic::{AtomicBool, Ordering::*};
use loom::sync::{Condvar, Mutex};

use super::{Round, Team, Work, Worker};
use crate::base::{Error, Result};
use crate::machine::Place;

// All of a model's threads run on one of the system's.
std::thread_local!(static WORKERS: Cell<&'static [Worker]> = const { Cell::new(&[]) });

/// Stands in for the process's pool, with the model's workers.
pub(super) struct Visit;

impl Visit {
    pub fn prepare(_: usize) {}

    pub fn begin() -> Self {
        Self
    }

    pub fn workers(&self) -> &'static [Worker] {
        WORKERS.get()
    }

    pub fn usable(&self, _: usize) -> usize {
        WORKERS.get().len()
    }

    pub fn cpus() -> usize {
        2
    }

    pub fn place() -> Place {
        Place::default()
    }
}

/// Plain memory: `loom` fails the test if two threads touch a cell without an order between them.
struct Cells(Vec<UnsafeCell<usize>>);

// SAFETY: `loom` checks each access.
unsafe impl Sync for Cells {}

impl Cells {
    fn new(count: usize) -> Self {
        Self((0..count).map(|_| UnsafeCell::new(0)).collect())
    }

    fn add(&self, at: usize, amount: usize) {
        // SAFETY: `loom` checks each access.
        self.0[at].with_mut(|cell| unsafe { *cell += amount });
    }

    fn values(&self) -> Vec<usize> {
        // SAFETY: `loom` checks each access.
        self.0.iter().map(|cell| cell.with(|cell| unsafe { *cell })).collect()
    }
}

/// `LOOM_MAX_PREEMPTIONS` overrides the bound, for a longer search.
fn model(workers: usize, preemptions: usize, test: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = builder.preemption_bound.or(Some(preemptions));
    builder.check(move || {
        let all: &'static [Worker] = Vec::from_iter((0..workers).map(|_| Worker::default())).leak();
        let is_over: &'static AtomicBool = Box::leak(Box::default());
        WORKERS.set(all);
        let serve = |worker: &'static Worker| {
            loom::thread::spawn(move || worker.serve(all, || is_over.load(Relaxed)))
        };
        let threads: Vec<_> = all.iter().map(serve).collect();
        test();
        is_over.store(true, Relaxed);
        all.iter().for_each(|worker| worker.offered.open());
        threads.into_iter().for_each(|thread| thread.join().unwrap());
    });
}

/// It is leaked, since `loom` does not know that reusing an address orders its two uses.
fn team(threads: usize) -> &'static mut Team {
    Box::leak(Box::new(Team::new(threads)))
}

fn run(
    team: &mut Team,
    rounds: &[&[u32]],
    turns: usize,
    task: impl Fn(usize, usize) -> Result<()> + Sync,
) -> Result<()> {
    let rounds: Vec<_> = rounds.iter().map(|ends| Round::dealt(ends)).collect();
    let each = |_, round, mut tasks: Range<usize>| tasks.try_for_each(|number| task(round, number));
    team.run(Work { rounds: &rounds, turns, is_long: true }, || 1, each)
}

/// One job of two tasks, which adds one to two cells of its own.
fn small_job() {
    let cells = Cells::new(2);
    run(team(2), &[&[1, 2]], 1, |_, task| Ok(cells.add(task, 1))).unwrap();
    assert_eq!(cells.values(), [1, 1]);
}

#[test]
fn each_round_sees_all_of_the_one_before() {
    model(1, 2, || {
        let cells = Cells::new(2);
        let crosswise = |round, task| Ok(cells.add(round ^ task, 1));
        run(team(2), &[&[1, 2], &[1, 2]], 1, crosswise).unwrap();
        assert_eq!(cells.values(), [2, 2]);
    });
}

#[test]
fn a_late_worker_finds_its_round_in_a_loop_with_a_narrow_one() {
    model(1, 2, || {
        let cells = Cells::new(2);
        run(team(2), &[&[1], &[1, 2]], 2, |round, task| Ok(cells.add(round ^ task ^ 1, 1)))
            .unwrap();
        assert_eq!(cells.values(), [2, 4]);
    });
}

#[test]
fn a_worker_that_is_late_for_one_job_may_join_the_next() {
    model(1, 2, || {
        let (team, cells) = (team(2), Cells::new(2));
        run(team, &[&[1, 2]], 1, |_, task| Ok(cells.add(task, 1))).unwrap();
        run(team, &[&[1, 2]], 1, |_, task| Ok(cells.add(1 - task, 10))).unwrap();
        assert_eq!(cells.values(), [11, 11]);
    });
}

#[test]
fn thieves_and_the_owner_take_each_task_once() {
    model(2, 2, || {
        let cells = Cells::new(3);
        run(team(3), &[&[0, 3, 3]], 1, |_, task| Ok(cells.add(task, 1))).unwrap();
        assert_eq!(cells.values(), [1, 1, 1]);
    });
}

#[test]
fn two_callers_share_one_worker() {
    model(1, 1, || {
        let other = loom::thread::spawn(small_job);
        small_job();
        other.join().unwrap();
    });
}

#[test]
fn a_task_may_run_a_job() {
    model(2, 1, || run(team(2), &[&[1, 2]], 1, |_, _| Ok(small_job())).unwrap());
    model(1, 2, || run(team(2), &[&[1, 2]], 1, |_, _| Ok(small_job())).unwrap());
}

/// No task ends until all have begun, so a lost wake-up is a deadlock.
fn all_meet(threads: usize) {
    let (arrived, changed) = (Mutex::new(0), Condvar::new());
    let meet = |_, _| {
        let mut count = arrived.lock().unwrap();
        *count += 1;
        changed.notify_all();
        while *count < threads {
            count = changed.wait(count).unwrap();
        }
        Ok(())
    };
    run(team(threads), &[&Vec::from_iter(1..=threads as u32)], 1, meet).unwrap();
    assert_eq!(*arrived.lock().unwrap(), threads);
}

#[test]
fn sleeping_workers_are_woken_by_the_leader_and_by_one_another() {
    model(1, 2, || all_meet(2));
    model(3, 0, || all_meet(4));
}

#[test]
fn a_failure_ends_the_job_before_its_next_round_and_not_the_next_job() {
    model(1, 2, || {
        let (team, cells) = (team(2), Cells::new(2));
        let second_fails = |round, task| {
            cells.add(task, 100 * round);
            if task == 1 { Err(Error::invalid("planted")) } else { Ok(()) }
        };
        assert_eq!(
            run(team, &[&[1, 2], &[1, 2]], 9, second_fails).unwrap_err().to_string(),
            "planted"
        );
        run(team, &[&[1, 2]], 1, |_, task| Ok(cells.add(1 - task, 1))).unwrap();
        assert_eq!(cells.values(), [1, 1]);
    });
}

#[test]
fn a_cancellation_from_outside_ends_the_job_whenever_it_comes() {
    model(1, 1, || {
        let is_cancelled: &'static AtomicBool = Box::leak(Box::default());
        let canceller = loom::thread::spawn(|| is_cancelled.store(true, Relaxed));
        let (team, cells) = (team(2), Cells::new(2));
        let task = |_, task| match is_cancelled.load(Relaxed) {
            true => Err(Error::invalid("cancelled")),
            false => Ok(cells.add(task, 1)),
        };
        let (outcome, values) = (run(team, &[&[1, 2]], 2, task), cells.values());
        assert!(outcome.is_ok() == (values == [2, 2]) && values[0].abs_diff(values[1]) <= 1);
        canceller.join().unwrap();
        assert!(run(team, &[&[1, 2]], 1 << 40, task).is_err());
    });
}
