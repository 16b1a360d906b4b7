//! The pool under `loom`, which tries every interleaving and memory order. Run `scripts/loom`.
//! Polling is left out under `loom`, so every wait that is not over at once goes to sleep.

use loom::cell::UnsafeCell;

use super::{Pool, Wake};
use crate::base::Error;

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

fn model(preemptions: usize, test: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.check(test);
}

fn run_adding(
    pool: &mut Pool,
    ends: &[u32],
    wake: Wake,
    cells: &Cells,
    cell_of: fn(usize) -> usize,
    amount: usize,
) {
    let job = |_, task| {
        cells.add(cell_of(task), amount);
        Ok(())
    };
    pool.run(0, ends, wake, job).unwrap();
}

#[test]
fn a_round_sees_all_of_the_one_before_and_none_of_its_job() {
    model(3, || {
        let (mut pool, cells) = (Pool::new(2, 2).unwrap(), Cells::new(2));
        run_adding(&mut pool, &[1, 2], Wake::Cores, &cells, |task| task, 1);
        run_adding(&mut pool, &[1, 2], Wake::Cores, &cells, |task| 1 - task, 10);
        assert_eq!(cells.values(), [11, 11]);
    });
}

#[test]
fn thieves_and_the_owner_take_each_task_once() {
    model(2, || {
        let (mut pool, cells) = (Pool::new(3, 3).unwrap(), Cells::new(3));
        run_adding(&mut pool, &[0, 3, 3], Wake::Cores, &cells, |task| task, 1);
        assert_eq!(cells.values(), [1, 1, 1]);
    });
}

#[test]
fn a_round_ends_though_nobody_is_woken() {
    model(3, || {
        let (mut pool, cells) = (Pool::new(2, 2).unwrap(), Cells::new(2));
        run_adding(&mut pool, &[1, 2], Wake::Nobody, &cells, |task| task, 1);
        assert_eq!(cells.values(), [1, 1]);
    });
}

#[test]
fn a_sleeping_worker_and_a_reserve_are_woken() {
    is_woken(2, Wake::Cores);
    is_woken(1, Wake::Everyone);
}

#[test]
fn a_late_reserve_may_join_a_round_that_did_not_ask_for_it() {
    model(3, || {
        let (mut pool, cells) = (Pool::new(2, 1).unwrap(), Cells::new(2));
        run_adding(&mut pool, &[1, 2], Wake::Everyone, &cells, |task| task, 1);
        run_adding(&mut pool, &[1, 2], Wake::Cores, &cells, |task| 1 - task, 10);
        assert_eq!(cells.values(), [11, 11]);
    });
}

fn is_woken(cores: usize, wake: Wake) {
    model(3, move || {
        let mut pool = Pool::new(2, cores).unwrap();
        let (arrived, changed) = (loom::sync::Mutex::new(0), loom::sync::Condvar::new());
        // Neither task ends until both have begun, so a lost wake-up is a deadlock.
        let meet = |_, _| {
            let mut count = arrived.lock().unwrap();
            *count += 1;
            changed.notify_all();
            while *count < 2 {
                count = changed.wait(count).unwrap();
            }
            Ok(())
        };
        pool.run(0, &[1, 2], wake, meet).unwrap();
        assert_eq!(*arrived.lock().unwrap(), 2);
    });
}

#[test]
fn a_failure_reaches_the_leader_and_not_the_next_round() {
    model(3, || {
        let (mut pool, cells) = (Pool::new(2, 2).unwrap(), Cells::new(2));
        let second_fails = |_, task| {
            cells.add(task, 0);
            if task == 1 { Err(Error::invalid("planted")) } else { Ok(()) }
        };
        assert_eq!(
            pool.run(0, &[1, 2], Wake::Cores, second_fails).unwrap_err().to_string(),
            "planted"
        );
        run_adding(&mut pool, &[1, 2], Wake::Cores, &cells, |task| 1 - task, 1);
        assert_eq!(cells.values(), [1, 1]);
    });
}
