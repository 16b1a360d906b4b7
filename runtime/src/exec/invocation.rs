//! Runs one call on some units.

use std::ops::Range;

use crate::cpu::SimdLevel;

use super::call::{call, guarded};
use super::transfer::{Toward, transfer};
use crate::base::arithmetic::chunks;
use crate::base::{ElementType, Error, Result};
use crate::cpu;
use crate::plan::{Call, Kernel, TensorField};
use crate::region::offset_of_turn;
use crate::vertex::{
    Bases, Binding, Combine, Direction, Fields, Frame, Results, ScratchBuffer, Wanted,
};

/// A call on units whose memory this thread holds.
pub(super) struct Invocation<'a> {
    level: SimdLevel,
    call: &'a Call,
    bases: &'a Bases<'a>,
    units: Range<usize>,
    scratch: &'a mut ScratchBuffer,
    pub wanted: &'a [Wanted],
    pub is_checked: bool,
}

impl<'a> Invocation<'a> {
    /// # Safety
    ///
    /// The call is part of a verified plan, whose memory is at `bases`. The units are those of a task that
    /// this thread is running, which fences its streaming stores before it ends.
    #[inline(always)]
    pub unsafe fn new(
        call: &'a Call,
        units: Range<usize>,
        bases: &'a Bases<'a>,
        level: SimdLevel,
        scratch: &'a mut ScratchBuffer,
    ) -> Self {
        Self { level, call, bases, units, scratch, wanted: &[], is_checked: false }
    }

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
            level: self.level,
            lattice: self.call.lattice.as_deref(),
            wanted: self.wanted,
            is_checked: self.is_checked,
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
        self.wanted = &[];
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
                self.total(&frame, combine, element, direction)
            }
        }
    }

    #[inline(never)]
    fn total(
        &mut self,
        frame: &Frame<'_>,
        combine: Combine,
        element: ElementType,
        direction: Direction,
    ) -> Result<()> {
        let size = element.size;
        let (from, to) = (frame.rows(0), frame.rows(1));
        // SAFETY: the verifier found both to be slices, in bounds and apart, and the units are ours.
        let (all, out) = unsafe {
            (
                std::slice::from_raw_parts(from.start(), from.len * size),
                std::slice::from_raw_parts_mut(to.start(), to.len * size),
            )
        };
        let results = Results { all, bytes: self.call.all_units * size, element, combine };
        guarded(|| results.total(frame.units.start * size, out, direction.reads(), self.scratch))
            .map_err(|failure| self.call.origin.failure(&frame.units, &failure))
    }

    fn copy(&self, frame: &Frame<'_>, size: usize) {
        let (bases, units, streams) = (self.bases, &frame.units, self.call.streams);
        let dense = |field| frame.rows(field).start();
        // SAFETY: the verifier found both sides in bounds and apart, any span dense, and at most
        // one side scattered. The units are ours, and the task fences before it ends.
        unsafe {
            match &self.call.bindings[..] {
                [Binding::Scattered(from), _] => {
                    transfer(from, units, bases, size, dense(1), Toward::Dense, streams)
                }
                [_, Binding::Scattered(to)] => {
                    transfer(to, units, bases, size, dense(0), Toward::Scattered, streams)
                }
                _ if streams => cpu::stream(dense(0), dense(1), units.len() * size),
                _ => cpu::copy(dense(0), dense(1), units.len() * size),
            }
        }
    }

    /// Visits the bytes of a vertex's writable field, in order. Panics on any other field.
    pub fn visit_written(&mut self, field: usize, visit: &mut dyn FnMut(&mut [u8])) {
        let writable =
            self.call.kernel.tensor_field(field).filter(|field| field.direction.writes());
        let TensorField { element, .. } = writable.expect("the field is writable");
        let frame = self.frame(self.units());
        if matches!(&self.call.bindings[field], Binding::Span(span) if !span.plane.is_empty()) {
            let (count, loops) = frame.plane_shape(field);
            for plane in 0..count {
                let first = frame.planes(field, plane).first;
                for element_at in 0..loops.iter().map(|next| next.count).product() {
                    let start =
                        first.wrapping_offset(offset_of_turn(loops.iter().copied(), element_at));
                    // SAFETY: it is an element of the plane, and a writable field is this call's alone.
                    visit(unsafe { std::slice::from_raw_parts_mut(start, element.size) });
                }
            }
            return;
        }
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
