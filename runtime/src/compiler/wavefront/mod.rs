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
//! | this one | which phases go together |
//! | `choice` | for how many turns, and whether in panels |
//! | `attempt` | whether one such choice can be planned, and pays. It calls on all the rest |
//! | `wishes` | which variables should go through windows |
//! | `sidelines` | which small nodes run before or after the wavefront instead |
//! | `chain` | the nodes in a row, with loops unrolled and temporaries renamed |
//! | `pace` | how far each node moves when the front does: its *band* |
//! | `bands` | what each band touches |
//! | `links` | which bands depend on which |
//! | `front` | where the nodes lie on one axis, and how far each lags |
//! | `strips` | which bands each task runs |
//! | `timing` | when it runs them |
//! | `windows` | what its windows then hold |
//! | `traffic` | the bytes that nodes move |
//!
//! Where planes are too large for the cache, or too few for the threads, a second dimension is cut into *panels*.
//!
//! | file | decides |
//! | --- | --- |
//! | `tiles` | how wide they are, and which each task sweeps. It calls on the rest |
//! | `across` | the nodes' shadows in that dimension, for `front` and `strips` to plan on |
//! | `panels` | what each node and each strip comes to in one panel |
//! | `compact` | where its temporaries lie |
//! | `planes` | how a grid's view is narrowed and moved |

mod across;
mod attempt;
mod bands;
mod chain;
mod choice;
mod compact;
mod front;
mod links;
mod pace;
mod panels;
mod planes;
mod sidelines;
mod strips;
#[cfg(test)]
mod tests;
mod tiles;
mod timing;
mod traffic;
mod windows;
mod wishes;

use index_vec::{IndexVec, index_vec};

use self::attempt::{Candidate, Wavefront};
use self::choice::Choice;
use super::draft::{Draft, DraftPhase, Labels, as_steps, runs, used_by};
use super::unroll::unroll;
use crate::base::{IdMap, LabelId, PhaseId, VariableId, VariableSet, sort_by_key};
use crate::graph::{Flow, Variables};
use crate::machine::tuning::MOST_WAVEFRONT_PHASES;
use crate::machine::{Hints, Machine};
use crate::plan::{Barrier, Blocking, Refusal, Unblocked};

type Flows = Vec<Flow<PhaseId>>;

/// Where a wavefront's new temporaries and labels go.
struct Supplies<'a> {
    variables: &'a mut Variables,
    labels: &'a mut Labels,
}

impl Supplies<'_> {
    /// Runs `plan`, and gives back what that took unless its result `is_kept`.
    fn provisionally<T>(
        &mut self,
        plan: impl FnOnce(&mut Self) -> T,
        is_kept: impl FnOnce(&T) -> bool,
    ) -> T {
        let variables = self.variables.len();
        let labels = self.labels.0.len();
        let result = plan(self);
        if !is_kept(&result) {
            self.variables.truncate(variables);
            self.labels.0.truncate(labels);
        }
        result
    }
}

struct Former<'a> {
    old: &'a IndexVec<PhaseId, DraftPhase>,
    phases: IndexVec<PhaseId, DraftPhase>,
    supplies: Supplies<'a>,
    /// For each of the old variables, the phases, selectors and exchanges that use it.
    users: IndexVec<VariableId, usize>,
    /// With the hints of the program that is being formed.
    machine: Machine,
}

pub(super) fn form_wavefronts(
    draft: &mut Draft,
    machine: &Machine,
    hints: &dyn Fn(usize) -> Hints,
) {
    if draft.phases.len() < 2 {
        return;
    }
    let users = count_users(draft);
    let supplies = Supplies { variables: &mut draft.variables, labels: &mut draft.labels };
    let mut former =
        Former { old: &draft.phases, phases: IndexVec::new(), supplies, users, machine: *machine };
    for (number, program) in draft.programs.iter_mut().enumerate() {
        former.machine = machine.with(hints(number));
        *program = former.flows(program);
    }
    draft.phases = former.phases;
}

fn count_users(draft: &Draft) -> IndexVec<VariableId, usize> {
    let mut used = Vec::new();
    for phase in &draft.phases {
        used.extend(used_by(phase));
    }
    for program in &draft.programs {
        for flow in Flow::all(program) {
            if let Flow::Exchange(exchange) = flow {
                used.extend(exchange.variables());
            } else if let Some(selector) = flow.selector() {
                used.extend(selector.operand.layout.variables());
            }
        }
    }
    let mut users = index_vec![0; draft.variables.len()];
    for variable in used {
        users[variable] += 1;
    }
    users
}

/// A loop's body as phases, if it has nothing but those and short loops of them.
fn flattened(flows: &[Flow<PhaseId>]) -> Result<Vec<PhaseId>, Refusal> {
    const MOST_INNER_PHASES: usize = MOST_WAVEFRONT_PHASES / 4;
    let mut phases = Vec::new();
    for flow in flows {
        match flow {
            Flow::Step(phase) => phases.push(*phase),
            Flow::Repeat(times, body) => {
                let body = flattened(body)?;
                if body.len().saturating_mul(*times) > MOST_INNER_PHASES {
                    return Err(Refusal::LongLoop);
                }
                phases.extend(body.repeat(*times));
            }
            Flow::Sync(op) => return Err(Refusal::Sync(op.clone())),
            Flow::Agree | Flow::Exchange(_) => return Err(Refusal::Sync(None)),
            Flow::While { .. } | Flow::Switch { .. } => return Err(Refusal::Branch),
        }
    }
    Ok(phases)
}

/// A loop around one phase will sink into it. One that meets other ranks is already unrolled as far as its halos allow.
fn may_be_blocked(body: &[Flow<PhaseId>]) -> bool {
    let meets_other_ranks = body.iter().any(|flow| matches!(flow, Flow::Agree | Flow::Exchange(_)));
    !matches!(body, [] | [Flow::Step(_)]) && !meets_other_ranks
}

/// The first phases of a sequence that can go together.
struct Prefix {
    len: usize,
    choice: Result<Choice, Refusal>,
    why_no_longer: Option<Refusal>,
}

impl Former<'_> {
    fn flows(&mut self, flows: &[Flow<PhaseId>]) -> Flows {
        let mut formed = Vec::new();
        let mut runs = runs(flows).peekable();
        // The phases after a loop that its last wavefront has taken.
        let mut taken = 0;
        while let Some(run) = runs.next() {
            if let Some(phases) = as_steps(run) {
                formed.append(&mut self.straight(&phases[std::mem::take(&mut taken)..]));
            } else if let Flow::Repeat(times, body) = &run[0]
                && may_be_blocked(body)
            {
                let after = runs.peek().and_then(|run| as_steps(run)).unwrap_or_default();
                let blocked = self.blocked_in_time(*times, body, &after, &mut taken);
                formed.append(&mut blocked.unwrap_or_else(|why| self.unblocked(*times, body, why)));
            } else {
                formed.extend(run[0].with_bodies(|body| self.flows(body)));
            }
        }
        formed
    }

    /// Takes the longest prefix that can be a wavefront, again and again.
    fn straight(&mut self, mut rest: &[PhaseId]) -> Flows {
        let mut formed = Vec::new();
        let mut why_previous_ended = None;
        while !rest.is_empty() {
            let prefix = self.longest_prefix(rest);
            let (run, after) = rest.split_at(prefix.len);
            let first = self.phases.next_idx();
            if let [alone] = *run {
                formed.push(Flow::Step(self.phases.push(self.old[alone].clone())));
            } else {
                let next = after.first().copied();
                let wavefront = prefix.choice.and_then(|choice| self.form(run, choice, next));
                formed.append(&mut wavefront.unwrap_or_else(|why| self.unchanged(run, &why)));
            }
            if let Some(why) = &why_previous_ended {
                self.note_apart(first, why);
            }
            why_previous_ended = prefix.why_no_longer;
            rest = after;
        }
        formed
    }

    /// The phases as they were, with `why` they are no wavefront.
    fn unchanged(&mut self, run: &[PhaseId], why: &Refusal) -> Flows {
        let mut flows = Vec::new();
        for &old in run {
            let new = self.phases.push(self.old[old].clone());
            if !flows.is_empty() {
                self.note_apart(new, why);
            }
            flows.push(Flow::Step(new));
        }
        flows
    }

    /// Only a barrier between steps that share data needs explaining.
    fn note_apart(&mut self, phase: PhaseId, why: &Refusal) {
        let phase = &mut self.phases[phase];
        if phase.blocking.is_none() && matches!(phase.barrier, Barrier::Conflict(_)) {
            phase.blocking = Some(Blocking::Apart(why.clone()));
        }
    }

    /// Doubles the length until one is refused, and then bisects.
    fn longest_prefix(&mut self, phases: &[PhaseId]) -> Prefix {
        let mut prefix = Prefix { len: 1, choice: Err(Refusal::NoSaving), why_no_longer: None };
        let mut too_long = phases.len() + 1;
        while prefix.len + 1 < too_long {
            let len = match prefix.why_no_longer {
                None => (2 * prefix.len).min(too_long - 1),
                Some(_) => prefix.len.midpoint(too_long),
            };
            match self.choose(&phases[..len], 1) {
                // With more phases it may yet save enough.
                choice @ (Ok(_) | Err(Refusal::NoSaving | Refusal::Small)) => {
                    prefix = Prefix { len, choice, ..prefix }
                }
                Err(Refusal::Dear) if prefix.choice.is_err() => {
                    prefix = Prefix { len, choice: Err(Refusal::Dear), ..prefix }
                }
                Err(why) => {
                    too_long = len;
                    prefix.why_no_longer = Some(why);
                }
            }
        }
        prefix
    }

    /// A loop as wavefronts over as many turns as suit the cache. If the phases `after` it begin another
    /// turn, as an odd count of swaps leaves them, the last wavefront may take those too.
    fn blocked_in_time(
        &mut self,
        mut times: usize,
        flows: &[Flow<PhaseId>],
        after: &[PhaseId],
        taken: &mut usize,
    ) -> Result<Flows, Refusal> {
        let body = flattened(flows)?;
        if body.is_empty() {
            return Err(Refusal::Small);
        }
        let choice = self.choose(&body, times)?;
        let part_of_a_turn = &after[..self.alike(&body[..body.len() - 1], after)];
        let last_turns = (times - 1) % choice.turns + 1;
        let last_run = [&body.repeat(last_turns), part_of_a_turn].concat();
        let at_once = Choice { turns: 1, ..choice };
        let has_longer_end = !part_of_a_turn.is_empty() && self.try_out(&last_run, at_once).is_ok();
        if has_longer_end {
            times -= last_turns;
        }
        let cycle = if times > 0 { self.form(&body, choice, None)? } else { Vec::new() };
        let rest = |turns| {
            self.form(&body, Choice { turns, ..choice }, None)
                .unwrap_or_else(|_| Flow::repeated(turns, self.flows(flows)))
        };
        let mut formed = unroll(times, choice.turns, cycle, rest);
        if has_longer_end {
            let first = self.phases.next_idx();
            formed.append(&mut self.form(&last_run, at_once, None)?);
            for phase in &mut self.phases[first..] {
                if let Some(Blocking::Wavefront { phases, turns, .. }) = &mut phase.blocking
                    && last_turns > 1
                {
                    (*phases, *turns) = (body.len(), last_turns);
                }
            }
            *taken = part_of_a_turn.len();
        }
        Ok(formed)
    }

    /// How many phases at the start of both run the same steps.
    fn alike(&self, first: &[PhaseId], second: &[PhaseId]) -> usize {
        let labels = |phase: PhaseId| self.old[phase].calls().map(|node| node.origin.label.id);
        first.iter().zip(second).take_while(|(a, b)| labels(**a).eq(labels(**b))).count()
    }

    fn unblocked(&mut self, times: usize, body: &[Flow<PhaseId>], why: Refusal) -> Flows {
        // Where the data fit in the cache, a wavefront only spares some temporaries.
        let renamed =
            flattened(body).ok().filter(|it| why != Refusal::Small && self.repeats_a_step(it));
        let start = self.phases.next_idx();
        let body = self.flows(body);
        let is_blocked_within = self.phases[start..].iter().any(|phase| match phase.blocking {
            Some(Blocking::Wavefront { phases, turns, .. }) => {
                turns > 1 || renamed.as_ref().is_some_and(|all| 2 * phases > all.len())
            }
            _ => false,
        });
        if let Some(&Flow::Step(first)) = body.first() {
            self.phases[first].unblocked = Some(Unblocked { why, is_blocked_within });
        }
        vec![Flow::Repeat(times, body)]
    }

    /// As the body of a loop with a swap does, once for each naming.
    fn repeats_a_step(&self, run: &[PhaseId]) -> bool {
        let mut first_phases = IdMap::<LabelId, usize>::default();
        run.iter().enumerate().any(|(at, &phase)| {
            let mut labels = self.old[phase].calls().map(|node| node.origin.label.id);
            labels.any(|label| *first_phases.get_or_insert_with(label, || at) != at)
        })
    }

    /// Plans a wavefront only to learn about it: its temporaries are given back.
    fn try_out(&mut self, run: &[PhaseId], choice: Choice) -> Result<Wavefront, Refusal> {
        let candidate = Candidate::new(run, choice, None, self)?;
        self.supplies.provisionally(|supplies| candidate.attempt(supplies), |_| false)
    }

    /// Adds the phases of a wavefront over some old ones, which `next` follows.
    fn form(
        &mut self,
        run: &[PhaseId],
        choice: Choice,
        next: Option<PhaseId>,
    ) -> Result<Flows, Refusal> {
        let candidate = Candidate::new(run, choice, next, self)?;
        let wavefront =
            self.supplies.provisionally(|supplies| candidate.attempt(supplies), Result::is_ok)?;
        let mut flows = Vec::new();
        let mut barrier = self.old[run[0]].barrier.clone();
        for (blocking, groups) in wavefront.phases {
            let phase = DraftPhase {
                blocking: Some(blocking),
                hints: self.machine.hints,
                ..DraftPhase::new(groups, barrier)
            };
            flows.push(Flow::Step(self.phases.push(phase)));
            barrier = Barrier::Control;
        }
        Ok(flows)
    }

    /// The temporaries that nothing but some phases use, with how many of those do.
    fn confined_to(&self, run: &[PhaseId]) -> IdMap<VariableId, usize> {
        let mut distinct = run.to_vec();
        sort_by_key(&mut distinct, |phase| phase.index());
        distinct.dedup();
        let mut uses = IdMap::<VariableId, usize>::default();
        for phase in distinct {
            for variable in used_by(&self.old[phase]) {
                *uses.get_or_default(variable) += 1;
            }
        }
        let mut confined = IdMap::default();
        for (variable, &uses) in uses.iter() {
            if self.supplies.variables[variable].is_temporary() && uses == self.users[variable] {
                confined.insert(variable, uses);
            }
        }
        confined
    }

    fn used_by(&self, phase: Option<PhaseId>) -> VariableSet {
        phase.map_or(VariableSet::new(), |phase| used_by(&self.old[phase]))
    }
}
