//! The caller's part in a run: it walks the program, reads the predicates, and leads the team.
//!
//! A *stretch* is consecutive phases with no predicate between them, perhaps in a counted loop. It is
//! one job of the team, so its threads go from phase to phase with nothing dealt to them.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use super::courier::Courier;
use super::dispatch::{Dispatcher, Stopwatch};
use super::pool::{Padded, Team};
use super::task::{Context, Workspace};
use crate::base::{Error, ErrorKind, PhaseId, Result};
use crate::cluster::digest;
use crate::graph::{Flow, Selector};
use crate::machine::Machine;
use crate::machine::tuning::MOST_ROUNDS;
use crate::plan::Plan;

pub(super) struct Leader {
    pub team: Team,
    /// On a cluster.
    pub courier: Option<Courier>,
    /// One for each of the team's seats.
    workspaces: Vec<Padded<Mutex<Workspace>>>,
    dispatcher: Dispatcher,
    machine: Machine,
}

impl Leader {
    pub fn new(plan: &Plan, machine: &Machine, courier: Option<Courier>) -> Self {
        Self {
            team: Team::new(plan.threads),
            courier,
            workspaces: (0..plan.threads).map(|_| Padded::default()).collect(),
            dispatcher: Dispatcher::new(plan, machine),
            machine: *machine,
        }
    }

    pub fn workspaces(&self) -> impl Iterator<Item = MutexGuard<'_, Workspace>> {
        self.workspaces.iter().map(lock)
    }

    fn own_workspace(&mut self) -> &mut Workspace {
        self.workspaces[0].0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `flows`, `turns` times over.
    pub fn walk(&mut self, context: &Context, flows: &[Flow<PhaseId>], turns: usize) -> Result<()> {
        if let Some(phases) = leading_stretch(flows).filter(|phases| len(phases) == flows.len()) {
            return self.attempt(|this| this.stretch(context, &phases, turns));
        }
        for _ in 0..turns {
            self.attempt(|_| context.stop.may_go_on().map(drop))?;
            let mut rest = flows;
            while let Some(first) = rest.first() {
                let stretch = leading_stretch(rest);
                match &stretch {
                    Some(phases) => self.attempt(|this| this.stretch(context, phases, 1))?,
                    None => self.control(context, first)?,
                }
                rest = &rest[stretch.as_ref().map_or(1, len)..];
            }
        }
        Ok(())
    }

    /// On a cluster, an error waits for the ranks' next agreement, and no more work is begun until then.
    #[inline]
    fn attempt(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let outcome =
            if self.courier.as_ref().is_none_or(Courier::is_sound) { work(self) } else { Ok(()) };
        match &mut self.courier {
            Some(courier) => outcome.or_else(|error| {
                courier.fail(error);
                Ok(())
            }),
            None => outcome,
        }
    }

    pub fn agree(&mut self, value: i128) -> Result<()> {
        self.courier.as_mut().map_or(Ok(()), |courier| courier.agree(digest(value)))
    }

    fn agreed_value(&mut self, context: &Context, selector: &Selector) -> Result<i128> {
        let value = value(context, selector);
        self.agree(value).map(|()| value)
    }

    fn control(&mut self, context: &Context, flow: &Flow<PhaseId>) -> Result<()> {
        match flow {
            Flow::Step(_) | Flow::Sync(_) => Ok(()),
            Flow::Agree => self.agree(0),
            Flow::Exchange(exchange) => {
                // SAFETY: it is one of the plan's flows, and between phases no task is running.
                self.courier
                    .as_mut()
                    .map_or(Ok(()), |courier| unsafe { courier.exchange(context, exchange) })
            }
            Flow::Repeat(times, body) => self.walk(context, body, *times),
            Flow::While { condition, predicate, body } => loop {
                self.walk(context, condition, 1)?;
                if self.agreed_value(context, predicate)? == 0 {
                    return Ok(());
                }
                self.walk(context, body, 1)?;
            },
            Flow::Switch { selector, cases, default } => {
                let value = self.agreed_value(context, selector)?;
                let case = cases.binary_search_by_key(&value, |case| case.0).ok();
                let arm = case.map(|at| &cases[at].1).or(default.as_ref());
                self.walk(context, arm.ok_or_else(|| no_case(selector, value))?, 1)
            }
        }
    }

    fn stretch(
        &mut self,
        context: &Context,
        phases: &Range<PhaseId>,
        mut turns: usize,
    ) -> Result<()> {
        let each = || (0..len(phases)).map(|at| phases.start + at);
        while turns > 0 {
            let untimed = self.dispatcher.untimed_turns(phases.start, turns);
            turns -= untimed.max(1);
            if untimed == 0 {
                each().try_for_each(|phase| {
                    self.recorded(phase, |this| this.timed(context, phases.start, phase))
                })?;
            } else if self.own_workspace().recorder.is_some() {
                // The leader must see each phase begin and end.
                let mut all = (0..untimed).flat_map(|_| each());
                all.try_for_each(|phase| {
                    self.recorded(phase, |this| this.untimed(context, &(phase..phase + 1), 1))
                })?;
            } else {
                self.untimed(context, phases, untimed)?;
            }
        }
        Ok(())
    }

    fn recorded(
        &mut self,
        phase: PhaseId,
        run: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let started = self.own_workspace().recorder.is_some().then(Instant::now);
        let result = run(self);
        if let (Some(recorder), Some(started)) = (&mut self.own_workspace().recorder, started) {
            recorder.phase(phase, started);
        }
        result
    }

    fn untimed(&mut self, context: &Context, phases: &Range<PhaseId>, turns: usize) -> Result<()> {
        if self.dispatcher.is_for_one_thread(phases) {
            for _ in 0..turns {
                for phase in (0..len(phases)).map(|at| phases.start + at) {
                    let tasks = 0..context.plan.phases[phase].tasks.len();
                    // SAFETY: no job is open, so no other task is running.
                    unsafe { context.run(phase, tasks, 0, self.own_workspace()) }?;
                }
            }
            return Ok(());
        }
        let (first, workspaces) = (phases.start, &self.workspaces[..]);
        self.team.run(
            self.dispatcher.work(phases, turns),
            || 1,
            move |seat, round, tasks| {
                // SAFETY: the team runs each of a phase's tasks once, one phase at a time, and gives each
                // thread a seat of its own. Nothing else runs until it has returned.
                unsafe { context.run(first + round, tasks, seat, &mut lock(&workspaces[seat])) }
            },
        )
    }

    fn timed(&mut self, context: &Context, first: PhaseId, phase: PhaseId) -> Result<()> {
        let (phases, all) = (phase..phase + 1, context.plan.phases[phase].tasks.len());
        if all == 1 {
            return self.untimed(context, &phases, 1);
        }
        let (stopwatch, workspaces) = (Stopwatch::default(), &self.workspaces[..]);
        let wanted = || stopwatch.width_wanted(all, &self.machine);
        self.team.run(self.dispatcher.work(&phases, 1), wanted, |seat, _, tasks| {
            // SAFETY: as in `untimed`.
            stopwatch.time(tasks.len(), || unsafe {
                context.run(phase, tasks, seat, &mut lock(&workspaces[seat]))
            })
        })?;
        self.dispatcher.took(first, phase, stopwatch.total());
        Ok(())
    }

    /// Any thread may steal any task, so each gets room for the most that one has needed.
    pub fn level_scratch(&mut self) {
        let most = self.workspaces().map(|workspace| workspace.scratch.len()).max().unwrap_or(0);
        self.workspaces().for_each(|mut workspace| workspace.scratch.reserve(most));
    }
}

fn lock(workspace: &Padded<Mutex<Workspace>>) -> MutexGuard<'_, Workspace> {
    workspace.0.lock().unwrap_or_else(PoisonError::into_inner)
}

fn leading_stretch(flows: &[Flow<PhaseId>]) -> Option<Range<PhaseId>> {
    let &Flow::Step(first) = flows.first()? else { return None };
    let continues = |(at, flow): &(usize, &Flow<PhaseId>)| matches!(flow, Flow::Step(phase) if *phase == first + *at);
    Some(first..first + flows.iter().take(MOST_ROUNDS).enumerate().take_while(continues).count())
}

fn len(phases: &Range<PhaseId>) -> usize {
    phases.end.index() - phases.start.index()
}

fn value(context: &Context, selector: &Selector) -> i128 {
    let (variable, offset) =
        selector.operand.layout.as_dense().expect("a selector has one element");
    let start = context.variables[variable].0.wrapping_add(offset * selector.element.size);
    // SAFETY: the verifier found it in bounds, and between phases no task is running.
    (selector.decode)(unsafe { std::slice::from_raw_parts(start, selector.element.size) })
}

fn no_case(selector: &Selector, value: i128) -> Error {
    let location = selector.location;
    Error::new(
        ErrorKind::Run,
        format!(
            "a switch has no case for {value}\n  added at {location}\nhelp: add that case, or a default"
        ),
    )
}
