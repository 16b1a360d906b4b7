//! One regular set of addresses.

use std::cmp::Reverse;
use std::ops::Range;

use crate::view::Slab;

/// Runs of `run` addresses, repeated along axes.
#[derive(Clone, Debug)]
pub(crate) struct Lattice {
    pub start: usize,
    pub run: usize,
    /// A count and a stride each, largest stride first.
    pub axes: Vec<(usize, usize)>,
    /// Whether the loop nest that this came from visits some address twice.
    pub repeats: bool,
}

impl Lattice {
    pub fn run(range: Range<usize>) -> Self {
        Self { start: range.start, run: range.len(), axes: Vec::new(), repeats: false }
    }

    /// The addresses of a loop nest of counts and strides that takes `run` at a time from `origin`.
    pub fn new(origin: usize, run: usize, nest: impl IntoIterator<Item = (usize, isize)>) -> Self {
        let mut lattice = Self { start: origin, run, axes: Vec::new(), repeats: false };
        for (count, stride) in nest.into_iter().filter(|axis| axis.0 > 1) {
            lattice.start =
                lattice.start.wrapping_add_signed(stride.min(0).wrapping_mul(count as isize - 1));
            match stride.unsigned_abs() {
                0 => lattice.repeats = true,
                stride => lattice.axes.push((count, stride)),
            }
        }
        lattice.axes.sort_unstable_by_key(|axis| Reverse(axis.1));
        while let Some((count, _)) = lattice.axes.pop_if(|axis| axis.1 == lattice.run) {
            lattice.run = lattice.run.saturating_mul(count);
        }
        lattice
    }

    /// A slab's addresses, if its variable starts at `base` and each element takes `size`.
    pub fn of(slab: Slab<'_>, base: usize, size: usize) -> Self {
        let nest = slab.axes().map(|axis| (axis.len, axis.stride * size as isize));
        Self::new(base + slab.offset * size, size, nest)
    }

    /// From the first address to just past the last.
    pub fn bounds(&self) -> Range<usize> {
        self.start..self.start.saturating_add(span(self.run, &self.axes))
    }

    pub fn run_count(&self) -> usize {
        self.axes.iter().map(|axis| axis.0).product()
    }

    pub fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        (0..self.run_count()).map(|index| {
            let digit = |(start, index), &(count, stride): &(usize, usize)| {
                (start + index % count * stride, index / count)
            };
            let (start, _) = self.axes.iter().rfold((self.start, index), digit);
            start..start + self.run
        })
    }

    /// Whether each axis jumps past all that the later ones reach, as [`super::sample`] requires.
    pub fn is_nested(&self) -> bool {
        (0..self.axes.len()).all(|at| self.axes[at].1 >= span(self.run, &self.axes[at + 1..]))
    }
}

pub(super) fn span(run: usize, axes: &[(usize, usize)]) -> usize {
    axes.iter()
        .fold(run, |span, (count, stride)| span.saturating_add(stride.saturating_mul(count - 1)))
}
