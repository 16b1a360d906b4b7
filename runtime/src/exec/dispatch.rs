//! Decides, while running, how many threads each phase gets and in how many claims.
//!
//! The plan's width goes by bytes, which say nothing of arithmetic. So phases are timed now and
//! then: on each of their first runs, and later ever more seldom. Only the time inside tasks counts,
//! so that waking threads is never taken for slow work.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::pool::{Round, Work};
use crate::base::PhaseId;
use crate::machine::Machine;
use crate::machine::tuning::{UNTIMED_TURNS, VERY_SLOW, WAKING_TIME, claims_for};
use crate::plan::{Phase, Plan};

pub(super) struct Dispatcher {
    machine: Machine,
    /// For each phase.
    rounds: Vec<Round>,
    histories: Vec<History>,
}

#[derive(Clone, Copy)]
struct History {
    /// Its time on one thread: as last measured, and as believed.
    measured: Duration,
    believed: Duration,
    most_threads: usize,
    /// For a stretch that begins here: the turns between timings, and those left until the next.
    interval: usize,
    untimed: usize,
}

impl Dispatcher {
    pub fn new(plan: &Plan, machine: &Machine) -> Self {
        let history = |phase: &Phase| {
            let believed = machine.least_time(phase.cost());
            let most_threads = machine.with(phase.hints).threads.min(phase.tasks.len());
            History { measured: believed, believed, most_threads, interval: 0, untimed: 0 }
        };
        Self {
            machine: *machine,
            rounds: plan.phases.iter().map(|phase| Round::dealt(&phase.ends)).collect(),
            histories: plan.phases.iter().map(history).collect(),
        }
    }

    /// Takes up to `turns` of the stretch that begins at `first`. If none, its next is to be timed.
    pub fn untimed_turns(&mut self, first: PhaseId, turns: usize) -> usize {
        let History { interval, untimed, .. } = &mut self.histories[first.index()];
        let taken = turns.min(*untimed);
        if taken == 0 {
            (*untimed, *interval) = (*interval, (2 * *interval + 1).min(UNTIMED_TURNS));
        }
        *untimed -= taken;
        taken
    }

    pub fn is_for_one_thread(&self, phases: &Range<PhaseId>) -> bool {
        self.rounds[indices(phases)].iter().all(|round| round.width == 1)
    }

    pub fn work(&self, phases: &Range<PhaseId>, turns: usize) -> Work<'_> {
        let (rounds, histories) = (&self.rounds[indices(phases)], &self.histories[indices(phases)]);
        let shared = rounds.iter().zip(histories).filter(|(round, _)| round.width > 1);
        let time: Duration = shared.map(|(_, history)| history.believed).sum();
        Work { rounds, turns, is_long: pays_for_waking(time.saturating_mul(turns as u32)) }
    }

    /// Learns from a timed run of `phase`, in the stretch that begins at `first`.
    pub fn took(&mut self, first: PhaseId, phase: PhaseId, time: Duration) {
        let (round, history) =
            (&mut self.rounds[phase.index()], &mut self.histories[phase.index()]);
        // One slow run may be an interrupt, unless it is very slow.
        let last = std::mem::replace(&mut history.measured, time);
        history.believed = if time > VERY_SLOW { time } else { time.min(last) };
        let width_for = |time| {
            self.machine.width_for_time(time).min(history.most_threads).max(round.dealt_width())
        };
        let (width, is_settled) = (width_for(history.believed), width_for(time) == round.width);
        (round.width, round.claims) = (width, claims_for(history.believed / width as u32));
        if !is_settled {
            let stretch = &mut self.histories[first.index()];
            (stretch.interval, stretch.untimed) = (0, 0);
        }
    }
}

fn indices(phases: &Range<PhaseId>) -> Range<usize> {
    phases.start.index()..phases.end.index()
}

/// Workers are woken once the work that this thread has done without asking for that has taken as
/// long as waking them would. So a stream of short jobs gets help, and a stray one disturbs nobody.
pub(super) fn pays_for_waking(time: Duration) -> bool {
    thread_local!(static UNHELPED: Cell<Duration> = const { Cell::new(Duration::ZERO) });
    let unhelped = UNHELPED.get().saturating_add(time);
    UNHELPED.set(if unhelped < WAKING_TIME { unhelped } else { Duration::ZERO });
    unhelped >= WAKING_TIME
}

/// Adds up the time in one round's tasks, on all its threads.
#[derive(Default)]
pub(super) struct Stopwatch {
    nanoseconds: AtomicU64,
    tasks: AtomicUsize,
}

impl Stopwatch {
    pub fn time<R>(&self, tasks: usize, run: impl FnOnce() -> R) -> R {
        let (started, result) = (Instant::now(), run());
        self.nanoseconds.fetch_add(started.elapsed().as_nanos() as u64, Relaxed);
        self.tasks.fetch_add(tasks, Relaxed);
        result
    }

    pub fn total(&self) -> Duration {
        Duration::from_nanos(self.nanoseconds.load(Relaxed))
    }

    /// The threads that the rest of `tasks` call for, if those so far have been very slow.
    pub fn width_wanted(&self, tasks: usize, machine: &Machine) -> usize {
        let (so_far, done) = (self.total(), self.tasks.load(Relaxed).max(1));
        match so_far > VERY_SLOW {
            true => machine.width_for_time(so_far.mul_f64(tasks as f64 / done as f64)).min(tasks),
            false => 1,
        }
    }
}
