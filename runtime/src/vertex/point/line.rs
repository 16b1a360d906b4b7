//! The lines of a tile, as the loop that `#[vertex(each)]` generates goes through them.

use std::cell::Cell;

use super::ahead::Lookahead;
use super::{Dims, Point};

/// Where one field is for the lines of a tile. Along a line, its elements lie end to end.
pub(super) struct Cursor {
    /// The element at the first point of the first line, which a `Near` need not reach.
    pub first: *mut u8,
    /// In bytes: from one line to the next, and for a share that is a slice, of each point's.
    pub across: isize,
    pub size: usize,
    /// In bytes for each dimension, counted from the last.
    pub strides: Dims<isize>,
}

/// The lines of a tile. Each field's elements for their points, and those within reach of them, are valid and its own to use.
pub struct Lines<'a> {
    pub(super) cursors: &'a [Cursor],
    pub(super) count: usize,
    /// The points of each.
    pub(super) len: usize,
    /// The first point to run, and the dimensions across the lines and along them.
    pub(super) corner: &'a [isize],
    pub(super) dims: [usize; 2],
    /// From one line's index to the next one's: 1 or -1.
    pub(super) way: isize,
    pub(super) ahead: &'a Lookahead<'a>,
    /// The line, and the point in it, at which the loop ended.
    pub(super) reached: Cell<[usize; 2]>,
}

/// A line, or a part of one.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    lines: &'a Lines<'a>,
    number: usize,
    start: usize,
    len: usize,
}

impl<'a> Line<'a> {
    /// One with no points, that comes before all the lines.
    #[inline(always)]
    pub fn before(lines: &'a Lines<'a>) -> Self {
        Self { lines, number: 0, start: 0, len: 0 }
    }

    /// Moves on to the next, if there is one.
    #[inline(always)]
    pub fn advance(&mut self) -> bool {
        let Lines { count, len, ahead, .. } = *self.lines;
        self.start += self.len;
        if self.start == len {
            self.start = 0;
            self.number += 1;
        }
        if self.number >= count {
            self.len = 0;
            return false;
        }
        self.len = (len - self.start).min(ahead.part);
        ahead.ask(self.len);
        ahead.ask_for_line(self.lines, self.number);
        true
    }
}

/// The loop's place in its line, which it reports if it fails or unwinds.
pub struct Progress<'a> {
    pub at: usize,
    line: Line<'a>,
}

impl Progress<'_> {
    #[inline(always)]
    pub fn finish(self) {
        std::mem::forget(self);
    }
}

impl Drop for Progress<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.line.lines.reached.set([self.line.number, self.line.start + self.at]);
    }
}

/// The points of a line.
#[derive(Clone, Copy)]
pub struct Points<const N: usize> {
    first: [isize; N],
    steps: [isize; N],
}

impl<const N: usize> Points<N> {
    #[inline(always)]
    pub fn at(self, at: usize) -> Point<N> {
        let mut indices = self.first;
        let mut dim = 0;
        while dim < N {
            indices[dim] += self.steps[dim] & at as isize;
            dim += 1;
        }
        Point::new(indices)
    }
}

impl Line<'_> {
    #[inline(always)]
    pub fn points(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn progress(&self) -> Progress<'_> {
        Progress { at: 0, line: *self }
    }

    #[inline(always)]
    pub fn places<const N: usize>(&self) -> Points<N> {
        let mut points = Points { first: [0; N], steps: [0; N] };
        let Lines { corner, dims: [across, lane], way, .. } = *self.lines;
        let mut at = 0;
        while at < N {
            let dim = corner.len() - N + at;
            points.first[at] = corner[dim]
                + if dim == across { way * self.number as isize } else { 0 }
                + if dim == lane { self.start as isize } else { 0 };
            // A mask, since few CPUs multiply vectors of 64 bits.
            points.steps[at] = if dim == lane { -1 } else { 0 };
            at += 1;
        }
        points
    }

    /// A field's element at the first point, if it has `step` of them for each.
    #[inline(always)]
    pub(super) fn first<T>(&self, field: usize, step: usize) -> *mut T {
        let cursor = &self.lines.cursors[field];
        let first = cursor.first.wrapping_offset(cursor.across.wrapping_mul(self.number as isize));
        first.cast::<T>().wrapping_add(self.start * step)
    }

    #[inline(always)]
    pub(super) fn cursor(&self, field: usize) -> &Cursor {
        &self.lines.cursors[field]
    }
}
