//! How a thread waits: it spins, then yields, then sleeps.

use std::time::{Duration, Instant};

use super::sync::atomic::{AtomicUsize, Ordering::*, fence};
use super::sync::{Condvar, Mutex, MutexGuard};
use super::{MODELLED, thread};
use crate::machine::tuning::{SPIN, YIELD};

/// Where threads wait until a condition holds.
///
/// A sleeper counts itself and then checks the condition; an opener makes the condition true and
/// then checks the count. The fence in the middle of each means that one sees the other. A sleeper
/// holds the lock from before it counts itself until it waits, so no notice falls in between.
#[derive(Default)]
pub(super) struct Gate {
    sleepers: AtomicUsize,
    lock: Mutex<()>,
    opened: Condvar,
}

impl Gate {
    pub fn wait_until(&self, ready: impl Fn() -> bool) {
        if !MODELLED && spin(SPIN, &ready) {
            return;
        }
        let start = Instant::now();
        while !MODELLED && start.elapsed() < YIELD {
            thread::yield_now();
            if ready() {
                return;
            }
        }
        self.sleep_until(ready);
    }

    pub fn sleep_until(&self, ready: impl Fn() -> bool) {
        let mut guard = lock(&self.lock);
        self.sleepers.fetch_add(1, Relaxed);
        fence(SeqCst);
        while !ready() {
            guard = self.opened.wait(guard).unwrap_or_else(|poisoned| poisoned.into_inner());
        }
        self.sleepers.fetch_sub(1, Relaxed);
    }

    pub fn has_sleepers(&self) -> bool {
        self.sleepers.load(Relaxed) > 0
    }

    /// Call after making the condition true.
    pub fn open(&self) {
        fence(SeqCst);
        if self.has_sleepers() {
            drop(lock(&self.lock));
            self.opened.notify_all();
        }
    }
}

/// Whether `ready` came true within about `limit`.
pub(super) fn spin(limit: Duration, ready: impl Fn() -> bool) -> bool {
    if MODELLED {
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

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}
