//! One regular set of addresses.

use std::ops::Range;

use crate::base::arithmetic::intersection;
use crate::base::{Result, sort_by_key};

/// One loop of a nest: `count` turns, each `stride` addresses after the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Loop<S = isize> {
    pub count: usize,
    pub stride: S,
}

/// How far a nest of loops, outermost first, has moved by its turn number `turn`.
#[inline(always)]
pub(crate) fn offset_of_turn(loops: impl DoubleEndedIterator<Item = Loop>, turn: usize) -> isize {
    let digit = |(offset, turn): (isize, usize), Loop { count, stride }| {
        (offset + (turn % count) as isize * stride, turn / count)
    };
    loops.rfold((0, turn), digit).0
}

/// Runs of `run` addresses, repeated by loops. A run of 2 from 10, with one loop of count 3 and
/// stride 8, is 10, 11, 18, 19, 26 and 27.
#[derive(Clone, Debug)]
pub(crate) struct StridedSet {
    pub start: usize,
    pub run: usize,
    /// Largest stride first.
    pub loops: Vec<Loop<usize>>,
    /// Whether the loop nest that this came from visits some address twice.
    pub repeats: bool,
}

impl StridedSet {
    pub fn run(range: Range<usize>) -> Self {
        Self { start: range.start, run: range.len(), loops: Vec::new(), repeats: false }
    }

    /// The addresses of a loop nest that takes `run` at a time from `origin`.
    pub fn new(origin: usize, run: usize, nest: impl IntoIterator<Item = Loop>) -> Self {
        let mut set = Self { start: origin, run, loops: Vec::new(), repeats: false };
        for next in nest {
            set.add_loop(next);
        }
        set.order_loops();
        set
    }

    fn add_loop(&mut self, Loop { count, stride }: Loop) {
        if count <= 1 {
            return;
        }
        let backwards = stride.min(0).wrapping_mul(count as isize - 1);
        self.start = self.start.wrapping_add_signed(backwards);
        match stride.unsigned_abs() {
            0 => self.repeats = true,
            stride if stride == self.run => self.run = stride.saturating_mul(count),
            stride => self.loops.push(Loop { count, stride }),
        }
    }

    /// Puts the largest stride first, and takes the loops that only continue the run into it.
    fn order_loops(&mut self) {
        sort_by_key(&mut self.loops, |next| !next.stride);
        while let Some(Loop { count, .. }) = self.loops.pop_if(|inner| inner.stride == self.run) {
            self.run = self.run.saturating_mul(count);
        }
    }

    /// From the first address to just past the last.
    pub fn bounds(&self) -> Range<usize> {
        self.start..self.start.saturating_add(extent(self.run, &self.loops))
    }

    pub fn run_count(&self) -> usize {
        self.loops.iter().map(|next| next.count).product()
    }

    pub fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        let signed =
            |&Loop { count, stride }: &Loop<usize>| Loop { count, stride: stride as isize };
        (0..self.run_count()).map(move |turn| {
            let start = self.start + offset_of_turn(self.loops.iter().map(signed), turn) as usize;
            start..start + self.run
        })
    }

    /// Visits its runs, cut to `window`, and skips the turns that lie outside that.
    pub(super) fn visit_within(
        &self,
        window: &Range<usize>,
        visit: &mut impl FnMut(Range<usize>) -> Result<()>,
    ) -> Result<()> {
        self.visit_nest(self.start, &self.loops, window, visit)
    }

    fn visit_nest(
        &self,
        start: usize,
        loops: &[Loop<usize>],
        window: &Range<usize>,
        visit: &mut impl FnMut(Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let Some((&Loop { count, stride }, inner)) = loops.split_first() else {
            return visit(intersection(&(start..start + self.run), window));
        };
        let first =
            (window.start + 1).saturating_sub(start + extent(self.run, inner)).div_ceil(stride);
        let end = window.end.saturating_sub(start).div_ceil(stride).min(count);
        (first..end)
            .try_for_each(|turn| self.visit_nest(start + turn * stride, inner, window, visit))
    }

    /// Whether each loop jumps past all that the later ones reach, as [`super::sample`] requires.
    pub fn is_nested(&self) -> bool {
        let jumps_past =
            |at: usize| self.loops[at].stride >= extent(self.run, &self.loops[at + 1..]);
        (0..self.loops.len()).all(jumps_past)
    }
}

/// The distance from the first address of a nest to just past its last.
pub(super) fn extent(run: usize, loops: &[Loop<usize>]) -> usize {
    let reach = |next: &Loop<usize>| next.stride.saturating_mul(next.count - 1);
    loops.iter().map(reach).fold(run, usize::saturating_add)
}
