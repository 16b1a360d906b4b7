//! Finding a faster plan by running some.
//!
//! It turns one knob at a time, and goes on in a direction for as long as that gains. Each *challenger* takes turns with the
//! best plan so far, so that both meet the same noise, and must win most of those rounds by a margin.

use std::time::{Duration, Instant};

use super::Tuning;
use crate::base::{ErrorKind, Result};
use crate::compiler::Recipe;
use crate::exec::{Rehearsal, Standby};
use crate::machine::tuning::{TRIAL_TIME, Verdict, verdict};
use crate::machine::{Hints, Knob};
use crate::plan::verify;

/// What an engine needs to plan again.
pub(super) struct Planner {
    pub recipe: Recipe,
    pub tuning: Tuning,
}

struct Candidate {
    hints: Hints,
    plan: Standby,
}

struct Search<'a, 'r> {
    planner: &'a Planner,
    rehearsal: &'a mut Rehearsal<'r>,
    program: usize,
    deadline: Instant,
    /// The longest that making a plan has taken.
    planning: Duration,
    /// The outlines of the plans that have run. Most knobs change nothing in most programs.
    tried: Vec<u64>,
}

/// Why a search ends early.
enum Halt {
    OutOfTime,
    Failed(crate::base::Error),
}

type Searched<T> = std::result::Result<T, Halt>;

impl Planner {
    /// Returns whether the executor has a new plan.
    pub fn tune(
        &mut self,
        rehearsal: &mut Rehearsal<'_>,
        program: usize,
        deadline: Instant,
    ) -> Result<bool> {
        self.tuning.fingerprint = self.recipe.fingerprint();
        let best = rehearsal.until(deadline, |rehearsal| {
            let (planning, tried) = (Duration::ZERO, Vec::new());
            let mut search =
                Search { planner: self, rehearsal, program, deadline, planning, tried };
            let mut best = None;
            match search.run(&mut best) {
                Ok(()) | Err(Halt::OutOfTime) => Ok(best),
                Err(Halt::Failed(error)) => Err(error),
            }
        });
        let executor = rehearsal.executor();
        let outcome = best.flatten().and_then(|best| {
            let Some(mut best) = best.filter(|best| best.hints != self.tuning.hints(program))
            else {
                return Ok(false);
            };
            executor.change_places(&mut best.plan)?;
            self.tuning = self.tuning.with(program, best.hints);
            Ok(true)
        });
        executor.give_back_room();
        outcome
    }
}

impl Search<'_, '_> {
    /// Keeps the fastest so far in `best`.
    fn run(&mut self, best: &mut Option<Candidate>) -> Searched<()> {
        let Some(first) = self.candidate(self.planner.tuning.hints(self.program))? else {
            return Ok(());
        };
        let best = best.insert(first);
        self.time(best)?;
        loop {
            let before = best.hints;
            for knob in Knob::ALL {
                if !self.follow(best, knob, 1)? {
                    self.follow(best, knob, -1)?;
                }
            }
            if best.hints == before {
                return Ok(());
            }
        }
    }

    /// Turns a knob one way for as long as that gains, or changes nothing. Returns whether it gained.
    fn follow(&mut self, best: &mut Candidate, knob: Knob, direction: i8) -> Searched<bool> {
        let before = best.hints;
        let mut step = before.step(knob) + direction;
        while let Some(hints) = before.with(knob, step) {
            step += direction;
            let Some(mut challenger) = self.candidate(hints)? else { continue };
            if !self.wins(&mut challenger, best)? {
                break;
            }
            *best = challenger;
        }
        Ok(best.hints != before)
    }

    /// Nothing, if it is a plan that has run before, or there is no memory for it.
    fn candidate(&mut self, hints: Hints) -> Searched<Option<Candidate>> {
        let started = Instant::now();
        if self.deadline.saturating_duration_since(started) <= self.planning {
            return Err(Halt::OutOfTime);
        }
        let tuning = self.planner.tuning.with(self.program, hints);
        let plan = self.planner.recipe.plan(&|program| tuning.hints(program), &mut |_, _| {});
        let plan = plan.and_then(|plan| {
            if self.tried.contains(&plan.outline()) {
                return Ok(None);
            }
            self.tried.push(plan.outline());
            self.rehearsal.executor().standby(verify(plan)?).map(Some)
        });
        self.planning = self.planning.max(started.elapsed());
        match plan {
            Ok(plan) => Ok(plan.map(|plan| Candidate { hints, plan })),
            Err(error) if error.kind() == ErrorKind::Resource => Ok(None),
            Err(error) => Err(Halt::Failed(error)),
        }
    }

    fn wins(&mut self, challenger: &mut Candidate, best: &mut Candidate) -> Searched<bool> {
        let mut ratios = Vec::new();
        loop {
            ratios.push(self.time(challenger)?.div_duration_f64(self.time(best)?));
            match verdict(&ratios) {
                Verdict::Wins => return Ok(true),
                Verdict::Loses => return Ok(false),
                Verdict::Open => {}
            }
        }
    }

    /// The median of enough runs to outweigh the clock. A plan's very first run pays for its pages, and does not count.
    fn time(&mut self, candidate: &mut Candidate) -> Searched<Duration> {
        let mut times = Vec::new();
        let started = Instant::now();
        while times.is_empty() || started.elapsed() < TRIAL_TIME {
            if Instant::now() >= self.deadline {
                return Err(Halt::OutOfTime);
            }
            let is_warm = candidate.plan.has_run();
            let time = self.rehearsal.time(&mut candidate.plan).map_err(Halt::Failed)?;
            times.extend(is_warm.then_some(time.ok_or(Halt::OutOfTime)?));
        }
        times.sort_unstable();
        Ok(times[(times.len() - 1) / 2].max(Duration::from_nanos(1)))
    }
}
