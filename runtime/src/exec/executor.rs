//! Walks a verified plan, and gives the host its view of memory between runs.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use fearless_simd::Level;
use index_vec::IndexVec;

use super::arena::Arena;
use super::dispatch::{Dispatcher, Way};
use super::pool::{Padded, Pool};
use super::task::{Context, Worker};
use super::transfer::{Toward, transfer};
use crate::base::{Error, ErrorKind, PhaseId, Result, VariableId};
use crate::graph::{Flow, Selector};
use crate::machine::Machine;
use crate::plan::{Plan, Task, VerifiedPlan};
use crate::simd::AHEAD;
use crate::vertex::Base;
use crate::view::{Layout, Patch};

pub(crate) struct Executor {
    /// First, so that the threads end before the memory goes.
    leader: Leader,
    context: Context,
    _arena: Arena,
}

struct Leader {
    pool: Pool,
    workers: Vec<Padded<Mutex<Worker>>>,
    dispatcher: Dispatcher,
}

impl Executor {
    pub fn new(plan: VerifiedPlan, machine: &Machine, level: Level, check: bool) -> Result<Self> {
        // Each thread's own memory comes after padding for prefetches to run into.
        let local_start = |thread: usize| {
            let earlier = plan.local_bytes.saturating_add(AHEAD).saturating_mul(thread);
            plan.shared_bytes.saturating_add(AHEAD).saturating_add(earlier)
        };
        let mut arena = Arena::new(local_start(plan.threads))?;
        for padding_end in (0..=plan.threads).map(local_start) {
            arena.bytes_mut()[padding_end - AHEAD..padding_end].fill(0);
        }
        let base = |start| Base(arena.base().wrapping_add(start));
        let variables: IndexVec<_, _> = plan.homes.iter().map(|home| base(home.start)).collect();
        let locals = (0..plan.threads).map(local_start).map(base).collect();
        let workers = (0..plan.threads).map(|_| Padded::default()).collect();
        let (pool, dispatcher) =
            (Pool::new(plan.threads, machine.cores)?, Dispatcher::new(&plan, machine));
        let (failed, scratch_grew) = (AtomicBool::new(false), AtomicBool::new(false));
        let context = Context { plan, variables, locals, level, check, failed, scratch_grew };
        Ok(Self { leader: Leader { pool, workers, dispatcher }, context, _arena: arena })
    }

    pub fn plan(&self) -> &Plan {
        &self.context.plan
    }

    pub fn workers(&self) -> impl Iterator<Item = MutexGuard<'_, Worker>> {
        self.leader.workers.iter().map(lock)
    }

    pub fn run(&mut self, program: usize) -> Result<()> {
        let result = self.leader.walk(&self.context, &self.context.plan.programs[program]);
        // Stored only when set, because every thread keeps this cache line.
        if result.is_err() {
            self.context.failed.store(false, Relaxed);
        }
        if self.context.scratch_grew.load(Relaxed) {
            self.context.scratch_grew.store(false, Relaxed);
            self.leader.level_scratch();
        }
        result
    }

    fn raw_bytes(&self, variable: VariableId) -> *mut [u8] {
        let bytes = self.context.plan.homes[variable].bytes;
        std::ptr::slice_from_raw_parts_mut(self.context.variables[variable].0, bytes)
    }

    /// A variable's memory. Tasks run only inside `run`, which takes `&mut self`.
    pub fn bytes(&self, variable: VariableId) -> &[u8] {
        // SAFETY: its home is within the arena, and nothing writes that while `self` is shared.
        unsafe { &*self.raw_bytes(variable) }
    }

    pub fn bytes_mut(&mut self, variable: VariableId) -> &mut [u8] {
        // SAFETY: its home is within the arena, and `&mut self` is the only way there.
        unsafe { &mut *self.raw_bytes(variable) }
    }

    /// Copies a view's elements, of `size` bytes each, into `values`.
    pub fn read(&self, layout: &Layout, size: usize, values: &mut [u8]) {
        // SAFETY: the arena is only read, and nothing writes it while `self` is shared.
        unsafe { self.move_view(layout, size, std::ptr::from_mut(values), Toward::Dense) }
    }

    /// Copies `values` into a view.
    pub fn write(&mut self, layout: &Layout, size: usize, values: &[u8]) {
        // SAFETY: `values` is only read, and `&mut self` is the only way to the arena.
        unsafe {
            self.move_view(layout, size, std::ptr::from_ref(values).cast_mut(), Toward::Scattered)
        }
    }

    /// # Safety
    ///
    /// The caller may write the side that this is `toward`, and read the other.
    unsafe fn move_view(&self, layout: &Layout, size: usize, values: *mut [u8], toward: Toward) {
        let Context { plan, variables, .. } = &self.context;
        let fits = |patch: &Patch| {
            patch.slab().addresses(0, size).bounds().end <= plan.homes[patch.variable].bytes
        };
        assert!(values.len() == layout.len() * size && layout.patches().all(fits));
        // SAFETY: both sides were just found in bounds, and the caller vouches for access.
        unsafe {
            transfer(layout, &(0..layout.len()), variables, size, values.cast(), toward, false)
        }
    }
}

fn lock(worker: &Padded<Mutex<Worker>>) -> MutexGuard<'_, Worker> {
    worker.0.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Leader {
    fn own_worker(&mut self) -> &mut Worker {
        self.workers[0].0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    fn walk(&mut self, context: &Context, flows: &[Flow<PhaseId>]) -> Result<()> {
        flows.iter().try_for_each(|flow| match flow {
            Flow::Sync => Ok(()),
            Flow::Step(phase) => {
                let started = self.own_worker().recorder.is_some().then(Instant::now);
                let result = self.phase(context, *phase);
                if let (Some(recorder), Some(started)) = (&mut self.own_worker().recorder, started)
                {
                    recorder.phase(*phase, started);
                }
                result
            }
            Flow::Repeat(times, body) => (0..*times).try_for_each(|_| self.walk(context, body)),
            Flow::While { condition, predicate, body } => loop {
                self.walk(context, condition)?;
                if value(context, predicate) == 0 {
                    return Ok(());
                }
                self.walk(context, body)?;
            },
            Flow::Switch { selector, cases, default } => {
                let value = value(context, selector);
                let case = cases.binary_search_by_key(&value, |case| case.0).ok();
                let arm = case.map(|at| &cases[at].1).or(default.as_ref());
                self.walk(context, arm.ok_or_else(|| no_case(selector, value))?)
            }
        })
    }

    fn phase(&mut self, context: &Context, index: PhaseId) -> Result<()> {
        let phase = &context.plan.phases[index];
        let run_alone = |leader: &mut Self, task: &Task| {
            // SAFETY: no round is open, so no other task is running.
            unsafe { context.run(index, task, 0, leader.own_worker()) }
        };
        match self.dispatcher.way(index) {
            Way::Alone => run_alone(self, &Task::Whole { groups: 0..phase.groups.len() }),
            Way::Shared => self.share(context, index, 0),
            Way::Probe => {
                let started = Instant::now();
                for (done, task) in (1..).zip(&phase.tasks) {
                    run_alone(self, task)?;
                    if self.dispatcher.needs_help(index, started.elapsed()) {
                        return self.share(context, index, done);
                    }
                }
                self.dispatcher.alone_took(index, started.elapsed());
                Ok(())
            }
        }
    }

    fn share(&mut self, context: &Context, index: PhaseId, first: u32) -> Result<()> {
        let (phase, workers) = (&context.plan.phases[index], &self.workers[..]);
        let wake = self.dispatcher.wake(index, self.pool.has_sleepers());
        let started = self.dispatcher.has_reserves().then(Instant::now);
        self.pool.run(first, &phase.ends, wake, move |thread, task| {
            // SAFETY: the pool runs each of this phase's tasks once, on the thread that it names,
            // and nothing else runs until it has returned.
            unsafe { context.run(index, &phase.tasks[task], thread, &mut lock(&workers[thread])) }
        })?;
        if let Some(started) = started {
            self.dispatcher.shared_took(index, started.elapsed());
        }
        Ok(())
    }

    /// Any thread may steal any task, so each gets room for the most that one has needed.
    fn level_scratch(&mut self) {
        let most = self.workers.iter().map(|worker| lock(worker).scratch.len()).max().unwrap_or(0);
        self.workers.iter().for_each(|worker| lock(worker).scratch.reserve(most));
    }
}

fn value(context: &Context, selector: &Selector) -> i128 {
    let (variable, offset) =
        selector.operand.layout.as_dense().expect("a selector has one element");
    let start = context.variables[variable].0.wrapping_add(offset * selector.size);
    // SAFETY: the verifier found it in bounds, and between phases no task is running.
    (selector.decode)(unsafe { std::slice::from_raw_parts(start, selector.size) })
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
