//! Whether a wavefront keeps whole planes or goes by panels, and how many turns it takes at once.
//!
//! Each kind takes as many turns as its cache holds, and the one that should take the least time wins.

use super::Former;
use super::attempt::Style;
use crate::base::PhaseId;
use crate::machine::Knob;
use crate::machine::tuning::{ENOUGH_WAVEFRONT_PHASES, MOST_WAVEFRONT_PHASES, Merit};
use crate::plan::Refusal;

#[derive(Clone, Copy)]
pub(super) struct Choice {
    pub style: Style,
    pub turns: usize,
}

/// A choice that can be planned, and what it comes to.
#[derive(Clone, Copy)]
struct Trial {
    choice: Choice,
    merit: Merit,
}

impl Former<'_> {
    /// For phases that run so many `times`. If that is more than once, it takes at least two turns.
    pub fn choose(&mut self, run: &[PhaseId], times: usize) -> Result<Choice, Refusal> {
        let fewest = times.min(2);
        let most = (MOST_WAVEFRONT_PHASES / run.len()).clamp(fewest, times);
        let fitting = if times > 1 { self.fitting_turns(run) } else { Ok(1) };
        let mut best = fitting.and_then(|turns| {
            self.deepest(run, times, Style::Planes, [fewest, turns.clamp(fewest, most)])
        });
        let urges_panels = self.machine.hints.urges(Knob::Panels);
        for budget in [self.machine.best_wavefront_bytes(), self.machine.most_wavefront_bytes()] {
            let is_settled = match &best {
                Ok(trial) if urges_panels => trial.choice.style != Style::Planes,
                Ok(trial) => trial.merit.leaves_little_to_gain(trial.choice.turns == times),
                Err(why) => {
                    matches!(
                        why,
                        Refusal::Small | Refusal::NoSaving | Refusal::TooManyCalls | Refusal::Tuned
                    )
                }
            };
            if is_settled || !self.has_points(run) || self.machine.hints.forbids(Knob::Panels) {
                break;
            }
            if let Ok(trial) = self.deepest(run, times, Style::Panels { budget }, [fewest, most])
                && best
                    .as_ref()
                    .ok()
                    .is_none_or(|best| urges_panels || trial.merit.beats(best.merit))
            {
                best = Ok(trial);
            }
        }
        best.map(|trial| trial.choice)
    }

    /// How many turns the caches would hold of whole planes, to judge by two.
    fn fitting_turns(&mut self, body: &[PhaseId]) -> Result<usize, Refusal> {
        let depth = self.try_out(body, Choice { style: Style::Planes, turns: 2 })?.depth;
        let within =
            |bytes: usize| bytes.saturating_sub(depth.for_a_tick) / (depth.behind / 2).max(1);
        let turns = within(self.machine.best_wavefront_bytes());
        let is_enough = turns.saturating_mul(body.len()) >= ENOUGH_WAVEFRONT_PHASES;
        Ok(if is_enough { turns } else { within(self.machine.most_wavefront_bytes()) })
    }

    /// With as many turns as it can. Panels, which narrow as they deepen, go on to fewer while that gains.
    fn deepest(
        &mut self,
        run: &[PhaseId],
        times: usize,
        style: Style,
        [fewest, mut most]: [usize; 2],
    ) -> Result<Trial, Refusal> {
        let mut best: Option<Trial> = None;
        loop {
            // The turns are shared evenly between the fewest wavefronts.
            let turns = times.div_ceil(times.div_ceil(most)).max(fewest);
            let choice = Choice { style, turns };
            let mut why = Refusal::Narrow;
            match self.try_out(run, choice).map(|it| Trial { choice, merit: it.merit }) {
                Ok(trial) if style == Style::Planes => return Ok(trial),
                Ok(trial) if !trial.merit.has_little_surplus() => {}
                Ok(trial) => match best {
                    Some(best) if !trial.merit.beats(best.merit) => return Ok(best),
                    _ => best = Some(trial),
                },
                Err(refusal) => why = refusal,
            }
            if turns == fewest {
                return best.ok_or(why);
            }
            most = (turns * 2 / 3).max(fewest);
        }
    }

    /// Only a vertex at a point can be cut into panels.
    fn has_points(&self, run: &[PhaseId]) -> bool {
        run.iter().any(|&phase| self.old[phase].calls().any(|node| node.walks_tiles()))
    }
}
