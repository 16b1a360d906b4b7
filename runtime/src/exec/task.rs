//! Runs some tasks on one thread.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use crate::cpu::SimdLevel;
use index_vec::IndexVec;

use super::call::panic_message;
use super::invocation::Invocation;
use super::{CancelHandle, Recorder, checked};
use crate::base::arithmetic::chunks;
use crate::base::{Error, ErrorKind, PhaseId, Result, VariableId};
use crate::cpu;
use crate::machine::tuning::MOST_PACED_PREFETCHES;
use crate::plan::{Blocks, Call, Group, Order, Prefetch, Strip, VerifiedPlan};
use crate::vertex::{Base, Bases, ScratchBuffer, Space, Wanted};

/// What each thread has to itself.
#[derive(Debug, Default)]
pub(crate) struct Workspace {
    pub scratch: ScratchBuffer,
    pub recorder: Option<Recorder>,
    wanted: [Wanted; MOST_PACED_PREFETCHES],
    has_touched_padding: bool,
}

/// What all of an engine's threads share.
pub(super) struct Context {
    pub plan: VerifiedPlan,
    /// Where each variable and each thread's own memory is, with as many bytes as the plan says.
    pub variables: IndexVec<VariableId, Base>,
    pub locals: Vec<Base>,
    pub level: SimdLevel,
    pub check: bool,
    pub stop: CancelHandle,
    pub scratch_grew: AtomicBool,
}

impl Context {
    /// # Safety
    ///
    /// Nothing else touches the arena meanwhile but other tasks of the same phase,
    /// each once, and each under another `thread` below the plan's count.
    pub unsafe fn run(
        &self,
        phase: PhaseId,
        tasks: Range<usize>,
        thread: usize,
        workspace: &mut Workspace,
    ) -> Result<()> {
        let bases = &Bases { local: self.locals[thread], ..Bases::without_local(&self.variables) };
        if self.plan.local_bytes > 0 && !std::mem::replace(&mut workspace.has_touched_padding, true)
        {
            // SAFETY: the arena has this much padding after each thread's own memory.
            unsafe { bases.address(Space::Local, self.plan.local_bytes + cpu::AHEAD - 1).write(0) };
        }
        let started = workspace.recorder.is_some().then(Instant::now);
        let (mut streamed, scratch_before) = (false, workspace.scratch.len());
        let result = self.plan.phases[phase].parts(tasks).try_for_each(|(group, grains)| {
            let repeat = self.plan.phases[phase].repeat;
            streamed |= group.has_streaming_stores();
            match &group.order {
                Order::Blocks(blocks) => {
                    self.blocks(group, blocks, grains, repeat, bases, workspace)
                }
                Order::Strips(strips) => {
                    self.strips(group, &strips[grains], repeat, bases, workspace)
                }
            }
        });
        if workspace.scratch.len() > scratch_before {
            self.scratch_grew.store(true, Relaxed);
        }
        if streamed {
            cpu::stream_fence();
        }
        if let (Some(recorder), Some(started)) = (&mut workspace.recorder, started) {
            recorder.task(phase, started);
        }
        result.inspect_err(|_| self.stop.fail())
    }

    #[inline(always)]
    fn blocks(
        &self,
        group: &Group,
        blocks: &Blocks,
        grains: Range<usize>,
        repeat: usize,
        bases: &Bases<'_>,
        workspace: &mut Workspace,
    ) -> Result<()> {
        for block in chunks(grains, blocks.grains) {
            for _ in 0..repeat {
                if !self.stop.may_go_on()? {
                    return Ok(());
                }
                let mut ahead = Ahead::of(&blocks.prefetches, block.end);
                for call in &group.calls {
                    self.call(call, call.units(&block), &mut ahead, bases, workspace)?;
                }
            }
        }
        Ok(())
    }

    /// A copy that finds a field outside its window panics, and nothing may unwind into the pool.
    fn strips(
        &self,
        group: &Group,
        strips: &[Strip],
        repeat: usize,
        bases: &Bases<'_>,
        workspace: &mut Workspace,
    ) -> Result<()> {
        let run = || {
            for panels in strips.chunks(group.multiple) {
                for _ in 0..repeat {
                    for strip in panels {
                        self.strip(group, strip, bases, workspace)?;
                    }
                }
            }
            Ok(())
        };
        catch_unwind(AssertUnwindSafe(run))
            .unwrap_or_else(|payload| Err(Error::new(ErrorKind::Internal, panic_message(payload))))
    }

    fn strip(
        &self,
        group: &Group,
        strip: &Strip,
        bases: &Bases<'_>,
        workspace: &mut Workspace,
    ) -> Result<()> {
        for tick in 0..strip.ticks {
            if !self.stop.may_go_on()? {
                break;
            }
            for window in &strip.windows {
                let Some(carried) = window.carried(tick) else { continue };
                let start = bases.address(Space::Local, window.local);
                // SAFETY: both lie in the window, which the verifier found in this thread's memory.
                unsafe { std::ptr::copy(start.add(carried.start), start, carried.len()) }
            }
            let bases = &Bases { windows: &strip.windows, tick, ..*bases };
            let mut ahead = Ahead::of(&strip.prefetches, tick + 1);
            for leg in &strip.legs {
                let call = &group.calls[leg.call];
                let units = leg.due(tick, call.grain_units);
                if !units.is_empty() {
                    self.call(call, units, &mut ahead, bases, workspace)?;
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn call(
        &self,
        call: &Call,
        units: Range<usize>,
        ahead: &mut Ahead<'_>,
        bases: &Bases<'_>,
        workspace: &mut Workspace,
    ) -> Result<()> {
        let wanted = ahead.ask_for_a_share(call, bases, &mut workspace.wanted);
        let started = workspace.recorder.is_some().then(Instant::now);
        // SAFETY: only `run` comes here, with units of its tasks, and it fences before it returns.
        let mut invocation = unsafe {
            Invocation::new(call, units.clone(), bases, self.level, &mut workspace.scratch)
        };
        invocation.wanted = wanted;
        if self.check {
            checked::run(&mut invocation)?;
        } else {
            invocation.run()?;
        }
        if let (Some(recorder), Some(started)) = (&mut workspace.recorder, started) {
            recorder.call(call, units, started);
        }
        Ok(())
    }
}

/// What the next block or tick is the first to touch.
struct Ahead<'a> {
    prefetches: &'a [Prefetch],
    /// That block's first grain, or that tick.
    next: usize,
    shares_asked: usize,
}

impl<'a> Ahead<'a> {
    fn of(prefetches: &'a [Prefetch], next: usize) -> Self {
        Self { prefetches, next, shares_asked: 0 }
    }

    /// Returns what the call is to ask for itself.
    #[inline(always)]
    fn ask_for_a_share<'w>(
        &mut self,
        call: &Call,
        bases: &Bases<'_>,
        room: &'w mut [Wanted],
    ) -> &'w [Wanted] {
        let mut count = 0;
        for &Prefetch { variable, start, stride, share, is_paced, .. } in self.prefetches {
            let offset =
                (self.next * stride + self.shares_asked * share).wrapping_add_signed(start);
            let address = bases.address(Space::Variable(variable), offset);
            if !is_paced {
                cpu::prefetch_bytes(address, share);
            } else if call.walks_tiles() {
                room[count] = Wanted { start: address.addr(), bytes: share };
                count += 1;
            } else {
                return &[];
            }
        }
        self.shares_asked += 1;
        &room[..count]
    }
}
