//! Decides, while running, which phases are worth more than one thread.
//!
//! A phase that touches much memory is always shared. One that touches little may still compute a
//! lot, which only a clock can tell, so the leader runs it alone and times it now and then.

use std::time::Duration;

use crate::exec::plan::{Phase, Plan};
use crate::exec::pool::Wake;
use crate::machine::Machine;

/// A small phase that takes this long twice running is shared until it is next timed.
const HEAVY: Duration = Duration::from_micros(20);
/// One that has taken this long is shared at once.
const VERY_HEAVY: Duration = Duration::from_micros(400);
/// Runs of a small phase between timings.
const UNTIMED_RUNS: u8 = 63;

#[derive(Clone, Copy)]
pub(crate) enum Mode {
    Alone,
    /// Alone, one task at a time, with an eye on the clock.
    Probe,
    Shared,
}

#[derive(Clone, Copy)]
enum Pace {
    OneTask,
    Large { cost: usize },
    Quick { untimed: u8 },
    SlowOnce,
    Heavy { untimed: u8 },
}

pub(crate) struct Pacer {
    paces: Vec<Pace>,
    /// The cost of the phases that have gone without sleeping workers since they were last woken.
    unhelped: usize,
    /// The cost that takes about as long as waking them.
    waking_cost: usize,
    /// If threads outnumber cores: whether each phase is over too soon to wake them all for.
    brief: Option<Vec<bool>>,
}

impl Pacer {
    pub fn new(plan: &Plan, machine: &Machine) -> Self {
        let pace = |phase: &Phase| match phase.tasks.len() {
            0 | 1 => Pace::OneTask,
            _ if machine.is_small(phase.cost) => Pace::Quick { untimed: 0 },
            _ => Pace::Large { cost: phase.cost },
        };
        Self {
            paces: plan.phases.iter().map(pace).collect(),
            unhelped: 0,
            waking_cost: 32 * machine.l1,
            brief: (machine.threads > machine.cores).then(|| vec![false; plan.phases.len()]),
        }
    }

    pub fn mode(&mut self, phase: usize) -> Mode {
        match &mut self.paces[phase] {
            Pace::OneTask => Mode::Alone,
            Pace::Large { .. } => Mode::Shared,
            Pace::SlowOnce | Pace::Quick { untimed: 0 } | Pace::Heavy { untimed: 0 } => Mode::Probe,
            Pace::Heavy { untimed } => {
                *untimed -= 1;
                Mode::Shared
            }
            Pace::Quick { untimed } => {
                *untimed -= 1;
                Mode::Alone
            }
        }
    }

    pub fn needs_help(&mut self, phase: usize, elapsed: Duration) -> bool {
        if elapsed > VERY_HEAVY {
            self.paces[phase] = Pace::Heavy { untimed: UNTIMED_RUNS };
        }
        elapsed > VERY_HEAVY
    }

    pub fn alone_took(&mut self, phase: usize, elapsed: Duration) {
        self.paces[phase] = match self.paces[phase] {
            _ if elapsed < HEAVY => Pace::Quick { untimed: UNTIMED_RUNS },
            Pace::SlowOnce | Pace::Heavy { .. } => Pace::Heavy { untimed: UNTIMED_RUNS },
            _ => Pace::SlowOnce,
        };
    }

    pub fn has_reserves(&self) -> bool {
        self.brief.is_some()
    }

    pub fn shared_took(&mut self, phase: usize, elapsed: Duration) {
        let is_light =
            !matches!(self.paces[phase], Pace::Large { cost } if cost / 4 > self.waking_cost);
        self.brief.iter_mut().for_each(|brief| brief[phase] = is_light && elapsed < VERY_HEAVY);
    }

    pub fn wake(&mut self, phase: usize, has_sleepers: bool) -> Wake {
        if self.brief.as_ref().is_some_and(|brief| !brief[phase]) {
            Wake::Everyone
        } else if !has_sleepers || self.worth_waking(phase) {
            Wake::Cores
        } else {
            Wake::Nobody
        }
    }

    /// Workers are woken once the work done without them has cost as much as waking them would.
    fn worth_waking(&mut self, phase: usize) -> bool {
        let Pace::Large { cost } = self.paces[phase] else { return true };
        self.unhelped = self.unhelped.saturating_add(cost);
        let wake = self.unhelped >= self.waking_cost;
        if wake {
            self.unhelped = 0;
        }
        wake
    }
}
