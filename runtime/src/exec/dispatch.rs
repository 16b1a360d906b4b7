//! Decides, while running, which phases are worth more than one thread.
//!
//! A phase that touches much memory is always shared. One that touches little may still compute a
//! lot, which only a clock can tell, so the leader runs it alone and times it now and then.

use std::time::Duration;

use index_vec::IndexVec;

use super::pool::Wake;
use crate::base::PhaseId;
use crate::machine::Machine;
use crate::machine::tuning::{SLOW, UNTIMED_RUNS, VERY_SLOW, WAKINGS_WORTH_EVERYONE};
use crate::plan::{Phase, Plan};

#[derive(Clone, Copy)]
pub(crate) enum Way {
    Alone,
    /// Alone, one task at a time, with an eye on the clock.
    Probe,
    Shared,
}

#[derive(Clone, Copy)]
enum History {
    OneTask,
    Large { cost: usize },
    Quick { untimed: u8 },
    SlowOnce,
    Slow { untimed: u8 },
}

pub(crate) struct Dispatcher {
    histories: IndexVec<PhaseId, History>,
    /// The cost of the phases that have gone without sleeping workers since they were last woken.
    unhelped: usize,
    /// The cost that takes about as long as waking them.
    waking_cost: usize,
    /// If threads outnumber cores: whether each phase is over too soon to wake them all for.
    brief: Option<IndexVec<PhaseId, bool>>,
}

impl Dispatcher {
    pub fn new(plan: &Plan, machine: &Machine) -> Self {
        let history = |phase: &Phase| match phase.tasks.len() {
            0 | 1 => History::OneTask,
            _ if machine.is_small(phase.cost()) => History::Quick { untimed: 0 },
            _ => History::Large { cost: phase.cost() },
        };
        Self {
            histories: plan.phases.iter().map(history).collect(),
            unhelped: 0,
            waking_cost: machine.waking_cost(),
            brief: (machine.threads > machine.cores)
                .then(|| index_vec::index_vec![false; plan.phases.len()]),
        }
    }

    pub fn way(&mut self, phase: PhaseId) -> Way {
        match &mut self.histories[phase] {
            History::OneTask => Way::Alone,
            History::Large { .. } => Way::Shared,
            History::SlowOnce | History::Quick { untimed: 0 } | History::Slow { untimed: 0 } => {
                Way::Probe
            }
            History::Slow { untimed } => {
                *untimed -= 1;
                Way::Shared
            }
            History::Quick { untimed } => {
                *untimed -= 1;
                Way::Alone
            }
        }
    }

    pub fn needs_help(&mut self, phase: PhaseId, elapsed: Duration) -> bool {
        if elapsed > VERY_SLOW {
            self.histories[phase] = History::Slow { untimed: UNTIMED_RUNS };
        }
        elapsed > VERY_SLOW
    }

    pub fn alone_took(&mut self, phase: PhaseId, elapsed: Duration) {
        self.histories[phase] = match self.histories[phase] {
            _ if elapsed < SLOW => History::Quick { untimed: UNTIMED_RUNS },
            History::SlowOnce | History::Slow { .. } => History::Slow { untimed: UNTIMED_RUNS },
            _ => History::SlowOnce,
        };
    }

    pub fn has_reserves(&self) -> bool {
        self.brief.is_some()
    }

    pub fn shared_took(&mut self, phase: PhaseId, elapsed: Duration) {
        let is_light = !matches!(self.histories[phase], History::Large { cost } if cost / WAKINGS_WORTH_EVERYONE > self.waking_cost);
        self.brief.iter_mut().for_each(|brief| brief[phase] = is_light && elapsed < VERY_SLOW);
    }

    pub fn wake(&mut self, phase: PhaseId, has_sleepers: bool) -> Wake {
        if self.brief.as_ref().is_some_and(|brief| !brief[phase]) {
            Wake::Everyone
        } else if !has_sleepers || self.worth_waking(phase) {
            Wake::Cores
        } else {
            Wake::Nobody
        }
    }

    /// Workers are woken once the work done without them has cost as much as waking them would.
    fn worth_waking(&mut self, phase: PhaseId) -> bool {
        let History::Large { cost } = self.histories[phase] else { return true };
        self.unhelped = self.unhelped.saturating_add(cost);
        let wake = self.unhelped >= self.waking_cost;
        if wake {
            self.unhelped = 0;
        }
        wake
    }
}
