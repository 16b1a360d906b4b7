//! Wavefronts: steps that use one another's results at a constant distance run in one trip through
//! memory, and so do several turns of a loop around them.
//!
//! Take `b = blur(a)` and then `c = blur(b)`, each row from three. Row 9 of `c` can be made as soon as
//! row 10 of `b` is, so the second call follows the first a row behind, and finds its input in the
//! cache. The rows are cut into *strips*, one for each task. If `b` is a temporary, each strip makes the
//! rows of it that it needs, in a *window*. If not, a strip leaves out the rows of `c` that need another's
//! rows of `b`, and a second phase fills those *seams*.
//!
//! | file | decides |
//! | --- | --- |
//! | this one | which phases go together, and for how many turns |
//! | `sidelines` | which small nodes run before or after it instead |
//! | `chain` | the nodes in a row, with loops unrolled and temporaries renamed |
//! | `bands` | how far each node moves when the front does, and what it touches then |
//! | `links` | which bands depend on which |
//! | `strips` | which bands each task runs |
//! | `timing` | when it runs them, and what its windows hold |
//! | `attempt` | whether the result pays |

mod attempt;
mod bands;
mod chain;
mod links;
mod sidelines;
mod strips;
mod timing;

use std::collections::{BTreeMap, BTreeSet};

use index_vec::{IndexVec, index_vec};

use self::attempt::{Request, Wavefront};
use super::draft::{Draft, DraftPhase, Labels, variables};
use crate::base::{PhaseId, VariableId};
use crate::graph::{Flow, Variables};
use crate::machine::Machine;
use crate::machine::tuning::MOST_WAVEFRONT_PHASES;
use crate::plan::{Barrier, Blocking, Refusal};

struct Former<'a> {
    old: &'a IndexVec<PhaseId, DraftPhase>,
    phases: IndexVec<PhaseId, DraftPhase>,
    variables: &'a mut Variables,
    labels: &'a mut Labels,
    /// For each of the old variables, the phases, selectors and exchanges that use it.
    users: IndexVec<VariableId, usize>,
    machine: &'a Machine,
}

pub(super) fn form_wavefronts(draft: &mut Draft, machine: &Machine) {
    if draft.phases.len() < 2 {
        return;
    }
    let mut users = index_vec![0; draft.variables.len()];
    draft
        .phases
        .iter()
        .flat_map(|phase| variables(phase).collect::<BTreeSet<_>>())
        .for_each(|variable| users[variable] += 1);
    for flows in &draft.programs {
        let _cannot_fail = Flow::walk(flows, &mut |flow| {
            let steering = flow
                .selector()
                .into_iter()
                .flat_map(|selector| selector.operand.layout.variables());
            steering.for_each(|variable| users[variable] += 1);
            if let Flow::Exchange(exchange) = flow {
                exchange.variables().for_each(|variable| users[variable] += 1);
            }
            Ok(())
        });
    }
    let Draft { variables, labels, phases: old, programs } = draft;
    let mut former = Former { old, phases: IndexVec::new(), variables, labels, users, machine };
    *programs = programs.iter().map(|flows| former.flows(flows)).collect();
    draft.phases = former.phases;
}

/// A loop's body as phases, if it has nothing but those and short loops of them.
fn flattened(flows: &[Flow<PhaseId>]) -> Option<Vec<PhaseId>> {
    let mut phases = Vec::new();
    for flow in flows {
        match flow {
            Flow::Step(phase) => phases.push(*phase),
            Flow::Repeat(times, body) => {
                let body = flattened(body).filter(|body| {
                    body.len().saturating_mul(*times) <= MOST_WAVEFRONT_PHASES / 4
                })?;
                phases.extend(body.repeat(*times));
            }
            _ => return None,
        }
    }
    Some(phases)
}

/// Such a loop has already been unrolled as far as its halos allow.
fn meets_other_ranks(flows: &[Flow<PhaseId>]) -> bool {
    flows.iter().any(|flow| matches!(flow, Flow::Agree | Flow::Exchange(_)))
}

impl Former<'_> {
    fn flows(&mut self, flows: &[Flow<PhaseId>]) -> Vec<Flow<PhaseId>> {
        let mut formed = Vec::new();
        for run in flows.chunk_by(|a, b| matches!((a, b), (Flow::Step(_), Flow::Step(_)))) {
            match &run[0] {
                Flow::Step(_) => formed.extend(self.straight(&flattened(run).unwrap_or_default())),
                Flow::Repeat(times, body)
                    if !matches!(body[..], [] | [Flow::Step(_)]) && !meets_other_ranks(body) =>
                {
                    formed.extend(self.looped(*times, body))
                }
                other => formed.extend(other.with_bodies(|body| self.flows(body))),
            }
        }
        formed
    }

    /// Takes the longest run that can be a wavefront, again and again.
    fn straight(&mut self, mut rest: &[PhaseId]) -> Vec<Flow<PhaseId>> {
        let (mut formed, mut refusal) = (Vec::new(), None);
        while !rest.is_empty() {
            let (len, next_refusal) = self.longest_run(rest);
            let (run, first) = (&rest[..len], self.phases.next_idx());
            let outcome = if len > 1 {
                self.attempt(run, 1, rest.get(len), true)
            } else {
                Err(Refusal::Small)
            };
            match outcome {
                Ok(wavefront) => formed.extend(self.add(wavefront, run, 1)),
                Err(why) => {
                    formed.extend(
                        run.iter()
                            .map(|&phase| Flow::Step(self.phases.push(self.old[phase].clone()))),
                    );
                    (1..len).for_each(|at| self.note_apart(first + at, Some(why.clone())));
                }
            }
            self.note_apart(first, std::mem::replace(&mut refusal, next_refusal));
            rest = &rest[len..];
        }
        formed
    }

    fn note_apart(&mut self, phase: PhaseId, why: Option<Refusal>) {
        let phase = &mut self.phases[phase];
        if phase.blocking.is_none() && matches!(phase.barrier, Barrier::Conflict(_)) {
            phase.blocking = why.map(Blocking::Apart);
        }
    }

    /// How many of the first phases can go together, and why one more cannot.
    fn longest_run(&mut self, phases: &[PhaseId]) -> (usize, Option<Refusal>) {
        let (mut good, mut bad, mut refusal) =
            (1, phases.len().min(MOST_WAVEFRONT_PHASES) + 1, None);
        while good + 1 < bad {
            let len = if refusal.is_none() { (2 * good).min(bad - 1) } else { good.midpoint(bad) };
            match self.attempt(&phases[..len], 1, None, false) {
                Ok(_) | Err(Refusal::NoSaving) => good = len,
                Err(why) => (bad, refusal) = (len, Some(why)),
            }
        }
        (good, refusal)
    }

    fn looped(&mut self, times: usize, flows: &[Flow<PhaseId>]) -> Vec<Flow<PhaseId>> {
        let body = flattened(flows).ok_or(Refusal::Control);
        let blocked = body.and_then(|body| Ok((self.deepest(&body, times)?, body)));
        let ((wavefront, turns), body) = match blocked {
            Ok(blocked) => blocked,
            Err(why) => {
                let formed = self.flows(flows);
                if let Some(&Flow::Step(first)) = formed.first() {
                    self.phases[first].unblocked = Some(why);
                }
                return vec![Flow::Repeat(times, formed)];
            }
        };
        let mut formed = Flow::repeated(times / turns, self.add(wavefront, &body, turns));
        let rest = times % turns;
        if rest > 0 {
            formed.extend(match self.attempt(&body, rest, None, true) {
                Ok(wavefront) => self.add(wavefront, &body, rest),
                Err(_) => Flow::repeated(rest, self.flows(flows)),
            });
        }
        formed
    }

    /// A wavefront over as many turns as suit the cache, and their number.
    fn deepest(&mut self, body: &[PhaseId], times: usize) -> Result<(Wavefront, usize), Refusal> {
        /// With fewer phases in the second cache than this, more in the last level are better.
        const ENOUGH_PHASES: usize = 6;
        let two = self.attempt(body, 2, None, false)?;
        let [best, most] = self.machine.wavefront_bytes().map(|bytes| two.turns_within(bytes));
        let fitting = if best * body.len() >= ENOUGH_PHASES { best } else { most };
        let mut deepest = fitting.min(MOST_WAVEFRONT_PHASES / body.len()).clamp(2, times);
        loop {
            let turns = times.div_ceil(times.div_ceil(deepest)).max(2);
            match self.attempt(body, turns, None, true) {
                Err(_) if turns > 2 => deepest = (turns * 2 / 3).max(2),
                outcome => return outcome.map(|wavefront| (wavefront, turns)),
            }
        }
    }

    /// Unless the result is good and is to be kept, the variables and labels that it took are given back.
    fn attempt(
        &mut self,
        run: &[PhaseId],
        turns: usize,
        next: Option<&PhaseId>,
        keep: bool,
    ) -> Result<Wavefront, Refusal> {
        let phases: Vec<_> = run.iter().map(|&phase| &self.old[phase]).collect();
        Request::check_size(&phases, turns, self.machine)?;
        let mut uses = BTreeMap::<VariableId, usize>::new();
        for &phase in &run.iter().collect::<BTreeSet<_>>() {
            variables(&self.old[*phase])
                .collect::<BTreeSet<_>>()
                .into_iter()
                .for_each(|variable| *uses.entry(variable).or_default() += 1);
        }
        uses.retain(|&variable, uses| {
            self.variables[variable].is_temporary() && *uses == self.users[variable]
        });
        let used_next = next.into_iter().flat_map(|&next| variables(&self.old[next])).collect();
        let request = Request { phases, turns, confined: uses, used_next, machine: self.machine };
        let marks = (self.variables.len(), self.labels.0.len());
        let outcome = request.attempt(self.variables, self.labels);
        if outcome.is_err() || !keep {
            self.variables.truncate(marks.0);
            self.labels.0.truncate(marks.1);
        }
        outcome
    }

    fn add(&mut self, wavefront: Wavefront, run: &[PhaseId], turns: usize) -> Vec<Flow<PhaseId>> {
        let mut barrier = self.old[run[0]].barrier.clone();
        let blockings = [
            Blocking::Scalars,
            Blocking::Wavefront { phases: run.len(), turns },
            Blocking::Seams,
            Blocking::Totals,
        ];
        let phase = |(group, blocking): (Option<_>, _)| {
            let phase =
                DraftPhase::new(vec![group?], std::mem::replace(&mut barrier, Barrier::Control));
            Some(Flow::Step(self.phases.push(DraftPhase { blocking: Some(blocking), ..phase })))
        };
        wavefront.groups.into_iter().zip(blockings).filter_map(phase).collect()
    }
}
