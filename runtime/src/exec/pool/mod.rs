//! The process's worker threads, and how callers borrow them.
//!
//! # Protocol
//!
//! A caller has a [`Team`]: a row of *seats*, of which it takes the first itself, as the leader. It
//! runs a *job*: some [`Round`]s of tasks in order, some number of *turns* over.
//!
//! **Seating.** Each worker has a mailbox, which is empty, or holds a seat that was offered, or one
//! that it has accepted. A leader offers a seat by swapping it into an empty mailbox, so it never
//! waits for a worker that is busy. A worker may look at the team and the job only between
//! accepting and emptying its mailbox. Before the job returns, the leader takes back each offer
//! that was not accepted, and waits for the other workers to leave. So a worker that is asleep or
//! descheduled holds nothing up. One that has waited long for a round leaves, and the leader seats
//! it, or another, when a round next has use for it.
//!
//! **Rounds.** Nothing is dealt. A team numbers all the tasks that it ever runs, and counts those
//! that are `done`. A round is open once the count reaches its first number, so each thread walks
//! the rounds for itself and waits on that one counter. A seat's share of a round follows from the
//! round alone. Its thread claims from the front of that share, and others then steal from the back,
//! nearest first. The count of claims only grows, so a thread that comes late finds nothing to take.
//!
//! **Failure.** A task that fails is never counted, so no later round opens. It sets a bit in the
//! counter instead, on which everyone leaves.

mod gate;
#[cfg(not(all(test, loom)))]
mod host;
mod job;
#[cfg(all(test, loom))]
mod model;
mod team;

#[cfg(all(test, loom))]
use loom::{sync, thread};
#[cfg(not(all(test, loom)))]
use std::{sync, thread};

use sync::atomic::{AtomicPtr, Ordering::*};

use self::gate::Gate;
#[cfg(not(all(test, loom)))]
use self::host::Visit;
pub(super) use self::job::Round;
#[cfg(all(test, loom))]
use self::model::Visit;
use self::team::Seat;
pub(super) use self::team::{Team, Work};

/// Under `loom`, polling would only multiply the interleavings.
const MODELLED: bool = cfg!(all(test, loom));

/// Keeps a value off its neighbours' cache lines, and off those fetched along with them.
#[repr(align(128))]
#[derive(Debug, Default)]
pub(super) struct Padded<T>(pub T);

/// What leaders know of one worker thread.
#[repr(align(128))]
#[derive(Default)]
struct Worker {
    /// Null, or a seat, with [`ACCEPTED`] added once the worker has taken it.
    mailbox: AtomicPtr<Seat>,
    /// Where the worker waits for an offer, and where a leader waits for it to leave.
    offered: Gate,
    left: Gate,
}

const ACCEPTED: usize = 1;

impl Worker {
    /// Takes one offer after another until `is_dismissed`, which only a model of the pool ever is.
    fn serve(&self, workers: &[Self], is_dismissed: impl Fn() -> bool) {
        let mut has_a_cpu = true;
        while !is_dismissed() {
            let has_mail = || !self.mailbox.load(Relaxed).is_null() || is_dismissed();
            // Without a CPU of its own, polling would only take one from a thread that has work.
            if has_a_cpu {
                self.offered.wait_until(has_mail)
            } else {
                self.offered.sleep_until(has_mail)
            }
            let seat = self.mailbox.load(Relaxed);
            let accepted = seat.map_addr(|address| address | ACCEPTED);
            if seat.is_null()
                || self.mailbox.compare_exchange(seat, accepted, Acquire, Relaxed).is_err()
            {
                continue;
            }
            // SAFETY: the offer was accepted, so its leader keeps the seat and the job alive until
            // the mailbox is emptied.
            has_a_cpu = unsafe { Seat::attend(seat, workers) };
            self.mailbox.store(std::ptr::null_mut(), Release);
            self.left.open();
        }
    }

    /// Whether it was idle, and now has the offer.
    fn offer(&self, seat: &Seat) -> bool {
        let (empty, seat) = (std::ptr::null_mut(), std::ptr::from_ref(seat).cast_mut());
        self.mailbox.compare_exchange(empty, seat, Release, Relaxed).is_ok()
    }

    /// Whether it has accepted `seat`, if it holds that at all.
    fn holds(&self, seat: &Seat) -> Option<bool> {
        let mail = self.mailbox.load(Acquire).addr();
        (mail & !ACCEPTED == std::ptr::from_ref(seat).addr()).then_some(mail & ACCEPTED != 0)
    }

    /// Returns once it neither holds `seat` nor can come to.
    fn unseat(&self, seat: &Seat) {
        let (offer, empty) = (std::ptr::from_ref(seat).cast_mut(), std::ptr::null_mut());
        let withdraw = || self.mailbox.compare_exchange(offer, empty, Relaxed, Relaxed).is_ok();
        if self.holds(seat) != Some(false) || !withdraw() {
            self.left.wait_until(|| self.holds(seat).is_none());
        }
    }
}
