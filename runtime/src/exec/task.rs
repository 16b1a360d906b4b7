//! Runs some tasks on one thread.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use fearless_simd::Level;
use index_vec::IndexVec;

use super::call::{call, guarded, panic_message};
use super::transfer::{Toward, copy_run, transfer};
use super::{CancelHandle, Recorder, checked};
use crate::base::arithmetic::chunks;
use crate::base::{Error, ErrorKind, PhaseId, Result, VariableId};
use crate::plan::{Call, Group, Kernel, Prefetch, Strip, TensorField, VerifiedPlan};
use crate::simd;
use crate::vertex::{
    Base, Bases, Binding, Combine, Direction, Fields, Frame, Results, ScratchBuffer, Space,
};

/// What each thread has to itself.
#[derive(Debug, Default)]
pub(crate) struct Workspace {
    pub scratch: ScratchBuffer,
    pub recorder: Option<Recorder>,
    has_touched_padding: bool,
}

/// What all of an engine's threads share.
pub(super) struct Context {
    pub plan: VerifiedPlan,
    /// Where each variable and each thread's own memory is, with as many bytes as the plan says.
    pub variables: IndexVec<VariableId, Base>,
    pub locals: Vec<Base>,
    pub level: Level,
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
            unsafe {
                bases.address(Space::Local, self.plan.local_bytes + simd::AHEAD - 1).write(0)
            };
        }
        let started = workspace.recorder.is_some().then(Instant::now);
        let (mut streamed, scratch_before) = (false, workspace.scratch.len());
        let result = self.plan.phases[phase].parts(tasks).try_for_each(|(group, grains)| {
            let repeat = self.plan.phases[phase].repeat;
            streamed |= group.has_streaming_stores();
            if let Some(strips) = group.strips.get(grains.clone()) {
                let mut turns = strips.iter().flat_map(|strip| std::iter::repeat_n(strip, repeat));
                return turns
                    .try_for_each(|strip| self.guarded_strip(group, strip, bases, workspace));
            }
            chunks(grains, group.block)
                .try_for_each(|block| self.block(group, repeat, &block, bases, workspace))
        });
        if workspace.scratch.len() > scratch_before {
            self.scratch_grew.store(true, Relaxed);
        }
        if streamed {
            simd::stream_fence();
        }
        if let (Some(recorder), Some(started)) = (&mut workspace.recorder, started) {
            recorder.task(phase, started);
        }
        result.inspect_err(|_| self.stop.fail())
    }

    #[inline(always)]
    fn block(
        &self,
        group: &Group,
        repeat: usize,
        grains: &Range<usize>,
        bases: &Bases<'_>,
        workspace: &mut Workspace,
    ) -> Result<()> {
        for turn in 0..repeat {
            if !self.stop.may_go_on()? {
                return Ok(());
            }
            for (at, call) in group.calls.iter().enumerate() {
                if turn == 0 {
                    prefetch(&group.prefetches, bases, grains.end, at);
                }
                self.call(call, call.units(grains), bases, workspace)?;
            }
        }
        for buffer in group.streams() {
            let (from, bytes) = (bases.address(Space::Local, buffer.local), buffer.bytes(grains));
            let to = bases.address(Space::Variable(buffer.variable), bytes.start);
            // SAFETY: the verifier found both in bounds, and that nothing else in the phase touches the
            // destination. `run` fences before the task ends.
            unsafe { simd::stream(from, to, bytes.len()) }
        }
        Ok(())
    }

    /// A copy that finds a field outside its window panics, and nothing may unwind into the pool.
    fn guarded_strip(
        &self,
        group: &Group,
        strip: &Strip,
        bases: &Bases<'_>,
        workspace: &mut Workspace,
    ) -> Result<()> {
        catch_unwind(AssertUnwindSafe(|| self.strip(group, strip, bases, workspace)))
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
            let mut shares = 0..;
            for leg in &strip.legs {
                let call = &group.calls[leg.call];
                let units = leg.due(tick, call.grain_units);
                if !units.is_empty() {
                    prefetch(&strip.prefetches, bases, tick + 1, shares.next().unwrap_or(0));
                    self.call(call, units, bases, workspace)?;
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
        bases: &Bases<'_>,
        workspace: &mut Workspace,
    ) -> Result<()> {
        let started = workspace.recorder.is_some().then(Instant::now);
        let scratch = &mut workspace.scratch;
        let mut invocation =
            Invocation { context: self, call, bases, units: units.clone(), scratch };
        if self.check {
            invocation.run_checked()?
        } else {
            invocation.run()?
        }
        if let (Some(recorder), Some(started)) = (&mut workspace.recorder, started) {
            recorder.call(call, units, started);
        }
        Ok(())
    }
}

/// Asks for one share of what grain or tick `next` is the first to touch.
#[inline(always)]
fn prefetch(prefetches: &[Prefetch], bases: &Bases<'_>, next: usize, number: usize) {
    for &Prefetch { variable, start, stride, share } in prefetches {
        let offset = (next * stride + number * share).wrapping_add_signed(start);
        simd::prefetch_bytes(bases.address(Space::Variable(variable), offset), share);
    }
}

/// A call on units whose memory this thread holds. Only a running task makes one.
pub(super) struct Invocation<'a> {
    context: &'a Context,
    call: &'a Call,
    bases: &'a Bases<'a>,
    units: Range<usize>,
    scratch: &'a mut ScratchBuffer,
}

impl<'a> Invocation<'a> {
    pub fn call(&self) -> &'a Call {
        self.call
    }

    pub fn units(&self) -> Range<usize> {
        self.units.clone()
    }

    /// Runs all the units.
    #[inline(always)]
    pub fn run(&mut self) -> Result<()> {
        if self.call.by_tile {
            return self.run_by_tile();
        }
        self.call_on(self.units()).map_err(|error| self.narrow_to_tile(error))
    }

    /// Comparing elements is the user's code too, and may panic.
    #[cold]
    fn run_checked(&mut self) -> Result<()> {
        catch_unwind(AssertUnwindSafe(|| checked::run(self))).unwrap_or_else(|payload| {
            Err(self
                .call
                .origin
                .failure(&self.units, &format!("could not be checked: {}", panic_message(payload))))
        })
    }

    fn run_by_tile(&mut self) -> Result<()> {
        let (tiles, Range { mut start, end }) = (&self.call.origin.tiles, self.units());
        for tile_end in
            tiles[tiles.partition_point(|run| run.end <= start)..].iter().map(|run| run.end)
        {
            self.call_on(start..tile_end.min(end))?;
            start = tile_end;
            if start >= end {
                break;
            }
        }
        Ok(())
    }

    /// A call that changed none of its inputs fails again in the same place, so repeating it one
    /// tile at a time finds the tile.
    #[cold]
    fn narrow_to_tile(&mut self, error: Error) -> Error {
        let (low, high) = self.call.origin.tile_bounds(&self.units);
        let can_repeat = low < high && !self.call.kernel.updates_in_place();
        if can_repeat { self.run_by_tile().err().unwrap_or(error) } else { error }
    }

    #[inline(always)]
    fn frame(&self, units: Range<usize>) -> Frame<'a> {
        assert!(
            self.units.start <= units.start
                && units.start <= units.end
                && units.end <= self.units.end
        );
        let (bindings, block_start) = (&self.call.bindings[..], self.units.start);
        Frame {
            fields: Fields::Bound { bindings, bases: self.bases, block_start },
            units,
            first_unit: self.call.first_unit,
            level: self.context.level,
        }
    }

    /// Makes one call on some of the units, or one for each fixed piece of them.
    #[inline(always)]
    pub fn call_on(&mut self, units: Range<usize>) -> Result<()> {
        match self.call.piece {
            Some(piece) if units.len() > piece => self.call_in_pieces(units, piece),
            _ => self.call_once(units),
        }
    }

    #[inline(never)]
    fn call_in_pieces(&mut self, units: Range<usize>, piece: usize) -> Result<()> {
        chunks(units, piece.max(1)).try_for_each(|units| self.call_once(units))
    }

    #[inline(always)]
    pub fn call_once(&mut self, units: Range<usize>) -> Result<()> {
        let frame = self.frame(units);
        match self.call.kernel {
            // SAFETY: the bindings were verified against this signature, and the units are ours.
            Kernel::Vertex(signature) => unsafe { call(signature, &frame, self.scratch) }
                .map_err(|failure| self.call.origin.failure(&frame.units, &failure)),
            Kernel::Copy(element) => {
                self.copy(&frame, element.size);
                Ok(())
            }
            Kernel::Total { combine, element, direction } => {
                self.total(&frame, combine, element.size, direction)
            }
        }
    }

    #[inline(never)]
    fn total(
        &mut self,
        frame: &Frame<'_>,
        combine: Combine,
        size: usize,
        direction: Direction,
    ) -> Result<()> {
        let (from, to) = (frame.rows(0), frame.rows(1));
        // SAFETY: the verifier found both to be slices, in bounds and apart, and the units are ours.
        let (all, out) = unsafe {
            (
                std::slice::from_raw_parts(from.base, from.len * size),
                std::slice::from_raw_parts_mut(to.base, to.len * size),
            )
        };
        let results =
            Results { all, bytes: self.call.all_units * size, element_size: size, combine };
        guarded(|| results.total(frame.units.start * size, out, direction.reads(), self.scratch))
            .map_err(|failure| self.call.origin.failure(&frame.units, &failure))
    }

    fn copy(&self, frame: &Frame<'_>, size: usize) {
        let (bases, units, streams) = (self.bases, &frame.units, self.call.streams);
        let dense = |field| frame.rows(field).base;
        // SAFETY: the verifier found both sides in bounds and apart, any span dense, and at most
        // one side scattered. The units are ours, and `run` fences before the task ends.
        unsafe {
            match &self.call.bindings[..] {
                [Binding::Scattered(from), _] => {
                    transfer(from, units, bases, size, dense(1), Toward::Dense, streams)
                }
                [_, Binding::Scattered(to)] => {
                    transfer(to, units, bases, size, dense(0), Toward::Scattered, streams)
                }
                _ => copy_run(dense(0), dense(1), units.len() * size, streams),
            }
        }
    }

    /// Visits the bytes of a vertex's writable field, in order. Panics on any other field.
    pub fn visit_written(&mut self, field: usize, mut visit: impl FnMut(&mut [u8])) {
        let writable =
            self.call.kernel.tensor_field(field).filter(|field| field.direction.writes());
        let TensorField { element, .. } = writable.expect("the field is writable");
        let Range { start, end } = self.units;
        let step = if let Binding::Partials(partials) = &self.call.bindings[field] {
            partials.piece
        } else {
            usize::MAX
        };
        for start in (start..end.max(start + 1)).step_by(step) {
            let rows = self.frame(start..end).rows(field);
            // SAFETY: each row is in range, and a writable field is this call's alone.
            (0..rows.len)
                .for_each(|index| visit(unsafe { &mut *rows.row_bytes(index, element.size) }));
        }
    }
}
