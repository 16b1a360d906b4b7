//! Walks a verified plan, and gives the host its view of memory between runs.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use fearless_simd::Level;

use super::memory::Arena;
use super::plan::{Flow, Plan, Task};
use super::pool::{Padded, Pool};
use super::task::{Context, Worker};
use super::transfer::{Toward, transfer};
use super::verify::verify;
use crate::machine::Machine;
use crate::pace::{Mode, Pacer};
use crate::program::Selector;
use crate::region::Lattice;
use crate::simd::AHEAD;
use crate::view::Layout;
use crate::{Error, ErrorKind, Result};

pub(crate) struct Executor {
    /// First, so that the threads end before the memory goes.
    leader: Leader,
    context: Context,
}

struct Leader {
    pool: Pool,
    workers: Vec<Padded<Mutex<Worker>>>,
    pacer: Pacer,
}

impl Executor {
    pub fn new(plan: Plan, machine: &Machine, level: Level, check: bool) -> Result<Self> {
        let mut arena = Arena::new(plan.local_start(plan.threads))?;
        for padding_end in (0..=plan.threads).map(|thread| plan.local_start(thread)) {
            arena.bytes_mut()[padding_end - AHEAD..padding_end].fill(0);
        }
        verify(&plan)?;
        let workers = (0..plan.threads).map(|_| Padded::default()).collect();
        let (pool, pacer) = (Pool::new(plan.threads, machine.cores)?, Pacer::new(&plan, machine));
        let (failed, scratch_grew) = (AtomicBool::new(false), AtomicBool::new(false));
        let context = Context { plan, arena, level, check, failed, scratch_grew };
        Ok(Self { leader: Leader { pool, workers, pacer }, context })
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

    /// All the variables' memory. Tasks run only inside `run`, which takes `&mut self`.
    pub fn memory(&self) -> &[u8] {
        // SAFETY: the arena is at least this long, and nothing writes it while `self` is shared.
        unsafe {
            std::slice::from_raw_parts(self.context.arena.base(), self.context.plan.shared_bytes)
        }
    }

    pub fn memory_mut(&mut self) -> &mut [u8] {
        &mut self.context.arena.bytes_mut()[..self.context.plan.shared_bytes]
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
        let Plan { homes, shared_bytes, .. } = &self.context.plan;
        let end = |patch: &crate::view::Patch| {
            Lattice::of(patch.slab(), homes[patch.variable], size).bounds().end
        };
        assert!(
            values.len() == layout.len() * size
                && layout.patches().all(|patch| end(patch) <= *shared_bytes)
        );
        let arena = (self.context.arena.base(), &homes[..]);
        // SAFETY: both sides were just found in bounds, and the caller vouches for access.
        unsafe { transfer(layout, &(0..layout.len()), arena, size, values.cast(), toward, false) }
    }
}

fn lock(worker: &Padded<Mutex<Worker>>) -> MutexGuard<'_, Worker> {
    worker.0.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Leader {
    fn own_worker(&mut self) -> &mut Worker {
        self.workers[0].0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    fn walk(&mut self, context: &Context, flows: &[Flow]) -> Result<()> {
        flows.iter().try_for_each(|flow| match flow {
            Flow::Phase(phase) => {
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

    fn phase(&mut self, context: &Context, index: usize) -> Result<()> {
        let phase = &context.plan.phases[index];
        let run_alone = |leader: &mut Self, task: &Task| {
            // SAFETY: no round is open, so no other task is running.
            unsafe { context.run(index, task, 0, leader.own_worker()) }
        };
        match self.pacer.mode(index) {
            Mode::Alone => run_alone(self, &Task::Whole { groups: 0..phase.groups.len() }),
            Mode::Shared => self.share(context, index, 0),
            Mode::Probe => {
                let started = Instant::now();
                for (done, task) in (1..).zip(&phase.tasks) {
                    run_alone(self, task)?;
                    if self.pacer.needs_help(index, started.elapsed()) {
                        return self.share(context, index, done);
                    }
                }
                self.pacer.alone_took(index, started.elapsed());
                Ok(())
            }
        }
    }

    fn share(&mut self, context: &Context, index: usize, first: u32) -> Result<()> {
        let (phase, workers) = (&context.plan.phases[index], &self.workers[..]);
        let wake = self.pacer.wake(index, self.pool.has_sleepers());
        let started = self.pacer.has_reserves().then(Instant::now);
        self.pool.run(first, &phase.ends, wake, move |thread, task| {
            // SAFETY: the pool runs each of this phase's tasks once, on the thread that it names,
            // and nothing else runs until it has returned.
            unsafe { context.run(index, &phase.tasks[task], thread, &mut lock(&workers[thread])) }
        })?;
        if let Some(started) = started {
            self.pacer.shared_took(index, started.elapsed());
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
    let start = context.plan.homes[variable] + offset * selector.size;
    assert!(start + selector.size <= context.arena.len());
    // SAFETY: in bounds, and between phases no task is running.
    (selector.decode)(unsafe {
        std::slice::from_raw_parts(context.arena.base().add(start), selector.size)
    })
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
