//! A patch: one regular part of a view.
//!
//! A *position* is an index into the view in row-major order; an *offset* is an index into a
//! variable. A patch is a loop nest that advances both. Its axes are nested in both senses: ordered
//! by step, or by the size of their stride, each one jumps past all that the smaller ones reach.
//! Only a stride of zero repeats an element.

use std::ops::Range;

use crate::base::arithmetic::{gcd, intersection};
use crate::base::limits::check_growth;
use crate::base::{Result, VariableId, sort_by_key};
use crate::region::{Loop, StridedSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Axis {
    pub len: usize,
    /// Positions from one index to the next.
    pub step: usize,
    /// Offsets from one index to the next.
    pub stride: isize,
}

impl Axis {
    pub const UNIT: Self = Self::dense(1);

    pub const fn dense(len: usize) -> Self {
        Self { len, step: 1, stride: 1 }
    }

    /// Whether consecutive positions are consecutive in memory.
    pub fn is_dense(&self) -> bool {
        self.len == 1 || (self.step == 1 && self.stride == 1)
    }

    /// The offset `index` strides after `offset`.
    pub fn advance(&self, offset: usize, index: usize) -> usize {
        offset.wrapping_add_signed(self.stride.wrapping_mul(index as isize))
    }
}

/// The distance from the first position of these axes to the last.
fn reach(axes: &[Axis]) -> usize {
    axes.iter().map(|axis| (axis.len - 1) * axis.step).sum()
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Patch {
    pub variable: VariableId,
    pub offset: usize,
    pub position: usize,
    /// Largest step first. Each is longer than one.
    pub axes: Vec<Axis>,
}

/// Part of a patch, borrowed so that a run can walk views without allocating.
#[derive(Clone, Copy)]
pub(crate) struct Slab<'a> {
    pub variable: VariableId,
    pub offset: usize,
    pub position: usize,
    pub outer: Axis,
    pub inner: &'a [Axis],
}

impl<'a> Slab<'a> {
    fn new(variable: VariableId, offset: usize, position: usize, axes: &'a [Axis]) -> Self {
        let (outer, inner) = axes.split_first().unwrap_or((&Axis::UNIT, &[]));
        Self { variable, offset, position, outer: *outer, inner }
    }

    /// The slab at one index of the outer axis.
    pub fn at(&self, index: usize) -> Self {
        let offset = self.outer.advance(self.offset, index);
        Self::new(self.variable, offset, self.position + index * self.outer.step, self.inner)
    }

    /// Visits, in order, slabs that hold exactly this one's positions in `range`.
    ///
    /// The indices of the outer axis that lie wholly inside make one slab, and the index at each
    /// end that lies partly inside is clipped in turn. So 3..13 of four rows of 4 gives the last
    /// element of row 0, rows 1 and 2 together, and the first element of row 3.
    pub fn clip(self, range: &Range<usize>, visit: &mut impl FnMut(Slab<'a>)) {
        let Axis { len, step, .. } = self.outer;
        let first = range.start.saturating_sub(self.position).div_ceil(step).min(len);
        let last_start = self.position + reach(self.inner);
        let end = range.end.saturating_sub(last_start).div_ceil(step).clamp(first, len);
        let has_partial_ends = !self.inner.is_empty();
        if has_partial_ends && first > 0 {
            self.at(first - 1).clip(range, visit);
        }
        if end - first == 1 {
            visit(self.at(first));
        } else if first < end {
            let outer = Axis { len: end - first, ..self.outer };
            visit(Slab { outer, inner: self.inner, ..self.at(first) });
        }
        if has_partial_ends && end < len {
            self.at(end).clip(range, visit);
        }
    }

    /// Visits each run along the innermost axis.
    pub fn lines(self, visit: &mut impl FnMut(Slab<'a>) -> Result<()>) -> Result<()> {
        if self.inner.is_empty() {
            return visit(self);
        }
        (0..self.outer.len).try_for_each(|index| self.at(index).lines(visit))
    }

    pub fn axes(&self) -> impl Iterator<Item = Axis> + use<'a> {
        std::iter::once(self.outer).chain(self.inner.iter().copied()).filter(|axis| axis.len > 1)
    }

    /// From its lowest offset to just past its highest.
    pub fn bounds(&self) -> Range<usize> {
        self.axes().fold(self.offset..self.offset + 1, |Range { start, end }, axis| {
            match axis.stride < 0 {
                true => axis.advance(start, axis.len - 1)..end,
                false => start..axis.advance(end, axis.len - 1),
            }
        })
    }

    /// Its element at a position, if it has one there.
    #[inline]
    pub fn element(mut self, position: usize) -> Option<Self> {
        while self.position != position {
            let ahead = position.checked_sub(self.position)?;
            let index = if self.outer.step == 1 { ahead } else { ahead / self.outer.step };
            if index >= self.outer.len || (index == 0 && self.inner.is_empty()) {
                return None;
            }
            self = self.at(index);
        }
        Some(Self::new(self.variable, self.offset, position, &[]))
    }

    /// Its addresses, if its variable starts at `base` and each element takes `size`.
    pub fn addresses(&self, base: usize, size: usize) -> StridedSet {
        let as_loop = |axis: Axis| Loop { count: axis.len, stride: axis.stride * size as isize };
        StridedSet::new(base + self.offset * size, size, self.axes().map(as_loop))
    }

    pub fn to_patch(self) -> Patch {
        let Self { variable, offset, position, .. } = self;
        Patch { variable, offset, position, axes: self.axes().collect() }
    }
}

impl Patch {
    pub fn slab(&self) -> Slab<'_> {
        Slab::new(self.variable, self.offset, self.position, &self.axes)
    }

    pub fn last_position(&self) -> usize {
        self.position + reach(&self.axes)
    }

    pub fn is_dense(&self) -> bool {
        self.axes.iter().all(Axis::is_dense)
    }

    /// Restores the order of the axes, and merges those that continue one another.
    pub fn simplify(&mut self) {
        self.axes.retain(|axis| axis.len > 1);
        sort_by_key(&mut self.axes, |axis| !axis.step);
        self.axes.dedup_by(|inner, outer| {
            let continues = inner.len.checked_mul(inner.step) == Some(outer.step)
                && inner.stride.checked_mul(inner.len as isize) == Some(outer.stride);
            if continues {
                *outer = Axis { len: outer.len * inner.len, ..*inner };
            }
            continues
        });
    }

    /// Applies a map of positions that is additive on this patch.
    pub fn renumber(&mut self, map: impl Fn(usize) -> usize) {
        self.position = map(self.position);
        self.axes.iter_mut().for_each(|axis| axis.step = map(axis.step));
    }

    fn narrow(&self, at: usize, indices: Range<usize>) -> Self {
        let (mut part, axis) = (self.clone(), self.axes[at]);
        part.offset = axis.advance(self.offset, indices.start);
        part.position += indices.start * axis.step;
        part.axes[at].len = indices.len();
        part.axes.retain(|axis| axis.len > 1);
        part
    }

    /// From the first of its positions that lies at one of `offsets` to just past the last.
    pub fn positions_at(&self, offsets: &Range<usize>) -> Option<Range<usize>> {
        let bounds = self.slab().bounds();
        match intersection(&bounds, offsets) {
            common if common.is_empty() => return None,
            common if common == bounds => return Some(self.position..self.last_position() + 1),
            _ => {}
        }
        // The halves of its widest axis lie apart, so each end of `offsets` cuts only one.
        let (at, &Axis { len, .. }) =
            self.axes.iter().enumerate().max_by_key(|(_, axis)| axis.stride.unsigned_abs())?;
        let halves = [0..len / 2, len / 2..len]
            .into_iter()
            .filter_map(|half| self.narrow(at, half).positions_at(offsets));
        halves.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
    }

    /// Splits into patches whose every axis either moves by whole periods or stays inside one.
    ///
    /// It gives up once there would be more than `most`.
    ///
    /// An axis that crosses periods is first folded into cycles that end on a boundary, and what
    /// still crosses is cut there. For a period of 4, the 10 positions from 0 become 2 x 4 and
    /// then 8..10. The 8 from 1 become 2 x 4 too, which is cut into 2 x 3 from 1 and 2 x 1 from 4.
    pub fn align(self, period: usize, aligned: &mut Vec<Patch>, most: usize) -> Option<()> {
        let mut pending = vec![self];
        while let Some(mut patch) = pending.pop() {
            let room = period - patch.position % period;
            let at = patch.axes.iter().take_while(|axis| axis.step % period == 0).count();
            if reach(&patch.axes[at..]) < room {
                aligned.push(patch);
                (aligned.len() <= most).then_some(())?;
                check_growth(aligned.len() - 1, aligned.len()).ok()?;
                continue;
            }
            let Axis { len, step, stride } = patch.axes[at];
            let cycle = period / gcd(period, step);
            let cycles = len / cycle;
            if cycles >= 2 {
                if cycles * cycle < len {
                    pending.push(patch.narrow(at, cycles * cycle..len));
                }
                patch.axes[at].len = cycle;
                let outer =
                    Axis { len: cycles, step: step * cycle, stride: stride * cycle as isize };
                patch.axes.insert(at, outer);
                pending.push(patch);
            } else {
                // Every cycle crosses this many periods, and each crossing makes a piece.
                (len.min(len * step / period) <= most).then_some(())?;
                let fitting =
                    room.saturating_sub(reach(&patch.axes[at + 1..])).div_ceil(step).max(1);
                pending.push(patch.narrow(at, fitting..len));
                pending.push(patch.narrow(at, 0..fitting));
            }
        }
        Some(())
    }

    /// One patch for both, if `next` continues this one along some axis.
    pub fn merged(&self, next: &Patch) -> Option<Patch> {
        if self.variable != next.variable {
            return None;
        }
        let step = next.position.checked_sub(self.position)?;
        let stride = next.offset as isize - self.offset as isize;
        let leads_there = |axis: &&Axis| {
            axis.len.checked_mul(axis.step) == Some(step)
                && axis.stride.checked_mul(axis.len as isize) == Some(stride)
        };
        let along =
            self.axes.iter().find(leads_there).copied().unwrap_or(Axis { len: 1, step, stride });
        let is_along = |axis: &&Axis| (axis.step, axis.stride) == (along.step, along.stride);
        let added = next.axes.iter().find(is_along).map_or(1, |axis| axis.len);
        let across = self.axes.iter().filter(|&&axis| axis != along);
        if !across.clone().eq(next.axes.iter().filter(|axis| !is_along(axis))) {
            return None;
        }
        let axes = across.copied().chain([Axis { len: along.len + added, ..along }]).collect();
        let mut merged = Patch { axes, ..*self };
        merged.simplify();
        let nested = merged.is_nested(|axis| axis.step)
            && merged.is_nested(|axis| axis.stride.unsigned_abs());
        nested.then_some(merged)
    }

    fn is_nested(&self, jump: impl Fn(&Axis) -> usize) -> bool {
        let moving = || self.axes.iter().enumerate().filter(|(_, axis)| jump(axis) > 0);
        moving().all(|(at, outer)| {
            let smaller =
                moving().filter(|&(other, axis)| other != at && jump(axis) <= jump(outer));
            smaller.map(|(_, axis)| (axis.len - 1) * jump(axis)).sum::<usize>() < jump(outer)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each axis is a length and a step, and moves as far in the variable.
    fn patch(position: usize, axes: &[(usize, usize)]) -> Patch {
        let axes = axes.iter().map(|&(len, step)| Axis { len, step, stride: step as isize });
        Patch { variable: VariableId::new(0), offset: position, position, axes: axes.collect() }
    }

    #[test]
    fn clipping_gives_the_whole_rows_and_the_two_ends() {
        let (rows, mut parts) = (patch(0, &[(4, 4), (4, 1)]), Vec::new());
        rows.slab().clip(&(3..13), &mut |slab| parts.push(slab.to_patch()));
        assert_eq!(parts, [patch(3, &[]), patch(4, &[(2, 4), (4, 1)]), patch(12, &[])]);
    }

    #[test]
    fn aligning_folds_whole_cycles_and_cuts_what_still_crosses() {
        let aligned = |patch: Patch| {
            let mut parts = Vec::new();
            patch.align(4, &mut parts, 2).map(|()| parts).unwrap()
        };
        assert_eq!(
            aligned(patch(0, &[(10, 1)])),
            [patch(0, &[(2, 4), (4, 1)]), patch(8, &[(2, 1)])]
        );
        assert_eq!(
            aligned(patch(1, &[(8, 1)])),
            [patch(1, &[(2, 4), (3, 1)]), patch(4, &[(2, 4)])]
        );
    }

    #[test]
    fn only_a_patch_that_continues_another_merges_with_it() {
        let row = |position| patch(position, &[(3, 1)]);
        assert_eq!(row(0).merged(&row(3)), Some(patch(0, &[(6, 1)])));
        assert_eq!(row(0).merged(&row(5)), Some(patch(0, &[(2, 5), (3, 1)])));
        assert_eq!(row(0).merged(&patch(5, &[(2, 1)])), None);
    }
}
