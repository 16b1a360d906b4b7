//! A layout: the elements of a view in row-major order, without its shape.

use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use super::{Axis, Patch, Slab};
use crate::base::limits::{MAX_PIECES, check_growth, too_many_pieces};
use crate::base::{Result, VariableId, sort_by_key};

/// Patches that together hold each position below `len` once.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layout {
    len: usize,
    /// Sorted by first position, each with the last position of any patch so far, for searching.
    patches: Arc<[(Patch, usize)]>,
}

impl PartialEq for Layout {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.patches, &other.patches) || self.patches == other.patches
    }
}

impl Eq for Layout {}

impl Hash for Layout {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // A few patches tell layouts apart well enough, and keep hashing cheap for huge ones.
        self.len.hash(state);
        self.patches().step_by(self.patches.len() / 16 + 1).for_each(|patch| patch.hash(state));
    }
}

impl Layout {
    pub fn new(len: usize, mut patches: Vec<Patch>) -> Self {
        patches.iter_mut().for_each(Patch::simplify);
        sort_by_key(&mut patches, |patch| patch.position);
        patches.dedup_by(|next, patch| patch.merged(next).map(|both| *patch = both).is_some());
        let mut last = 0;
        let with_last = |patch: Patch| {
            last = patch.last_position().max(last);
            (patch, last)
        };
        Self { len, patches: patches.into_iter().map(with_last).collect() }
    }

    /// A run of one variable's elements.
    pub fn dense(variable: VariableId, offsets: Range<usize>) -> Self {
        let (offset, len) = (offsets.start, offsets.len());
        let patch = || Patch { variable, offset, position: 0, axes: vec![Axis::dense(len)] };
        Self::new(len, (len > 0).then(patch).into_iter().collect())
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn patches(&self) -> impl ExactSizeIterator<Item = &Patch> + Clone {
        self.patches.iter().map(|entry| &entry.0)
    }

    /// The number of runs along the patches' innermost axes.
    pub fn line_count(&self) -> usize {
        let lines =
            |patch: &Patch| patch.axes.iter().rev().skip(1).map(|axis| axis.len).product::<usize>();
        self.patches().map(lines).sum()
    }

    /// Each patch's variable.
    pub fn variables(&self) -> impl Iterator<Item = VariableId> {
        self.patches().map(|patch| patch.variable)
    }

    pub fn single(&self) -> Option<&Patch> {
        (self.patches.len() == 1).then(|| &self.patches[0].0)
    }

    /// The variable and offset at which all the elements lie, in order and without gaps.
    pub fn as_dense(&self) -> Option<(VariableId, usize)> {
        self.dense_at(&(0..self.len))
    }

    /// As [`Self::as_dense`], for some of the positions. An empty range lies nowhere.
    pub fn dense_at(&self, range: &Range<usize>) -> Option<(VariableId, usize)> {
        let (mut origin, mut dense) = (None, true);
        self.clip(range, &mut |slab| {
            let here = (slab.variable, slab.offset.wrapping_sub(slab.position - range.start));
            dense &= slab.axes().all(|axis| axis.stride == axis.step as isize)
                && *origin.get_or_insert(here) == here;
        });
        origin.filter(|_| dense)
    }

    /// Panics past the end.
    #[inline]
    pub fn element(&self, position: usize) -> Slab<'_> {
        let first = self.patches.partition_point(|entry| entry.1 < position);
        let found =
            self.patches[first..].iter().find_map(|(patch, _)| patch.slab().element(position));
        found.expect("a layout has each of its positions")
    }

    /// The one slab that holds some positions, if they are evenly spaced.
    pub fn line_at(&self, range: &Range<usize>) -> Option<Slab<'_>> {
        let mut line = None;
        self.clip(range, &mut |slab| {
            if slab.inner.is_empty() && slab.outer.len == range.len() {
                line = Some(slab);
            }
        });
        line
    }

    /// As many of some positions as lie in one line, from the first. There is at least one.
    pub fn line_from(&self, range: &Range<usize>) -> Slab<'_> {
        let (patch, _) = &self.patches[self.patches.partition_point(|entry| entry.1 < range.start)];
        // Most calls lie within one plain part, and are spared the divisions.
        if let [axis @ Axis { step: 1, .. }] = patch.axes[..]
            && (patch.position..patch.position + axis.len).contains(&range.start)
        {
            let skipped = range.start - patch.position;
            let outer = Axis { len: range.len().min(axis.len - skipped), ..axis };
            return Slab {
                offset: axis.advance(patch.offset, skipped),
                position: range.start,
                outer,
                ..patch.slab()
            };
        }
        let mut line = None;
        self.clip(range, &mut |slab| {
            if slab.position == range.start {
                line = Some(slab);
            }
        });
        let mut line = line.expect("a layout has each of its positions");
        while !line.inner.is_empty() || line.outer.step != 1 {
            line = line.at(0);
        }
        line
    }

    /// With each patch at the variable and offset that `place` gives it.
    pub fn moved(&self, place: impl Fn(&Patch) -> (VariableId, usize)) -> Self {
        let moved = |patch: &Patch| {
            let (variable, offset) = place(patch);
            Patch { variable, offset, ..patch.clone() }
        };
        Self::new(self.len, self.patches().map(moved).collect())
    }

    pub fn is_contiguous(&self) -> bool {
        self.len == 0 || self.as_dense().is_some()
    }

    /// Visits slabs that hold exactly the positions in `range`.
    pub fn clip<'a>(&'a self, range: &Range<usize>, visit: &mut impl FnMut(Slab<'a>)) {
        if range.is_empty() {
            return;
        }
        let first = self.patches.partition_point(|entry| entry.1 < range.start);
        for (patch, _) in
            self.patches[first..].iter().take_while(|entry| entry.0.position < range.end)
        {
            patch.slab().clip(range, visit);
        }
    }

    /// The patches, split so that none carries from one side of any period to the other.
    /// Each period must divide the one before it.
    pub fn aligned(&self, periods: impl IntoIterator<Item = usize>) -> Result<Vec<Patch>> {
        self.aligned_within(periods, MAX_PIECES).ok_or_else(too_many_pieces)
    }

    /// As [`Self::aligned`], but it gives up as soon as there would be more than `most`.
    pub fn aligned_within(
        &self,
        periods: impl IntoIterator<Item = usize>,
        most: usize,
    ) -> Option<Vec<Patch>> {
        let mut patches: Vec<Patch> = self.patches().cloned().collect();
        for period in periods {
            for patch in std::mem::take(&mut patches) {
                patch.align(period, &mut patches, most)?;
            }
        }
        Some(patches)
    }

    pub fn part(&self, positions: Range<usize>) -> Self {
        let mut kept = Vec::new();
        self.clip(&positions, &mut |slab| {
            kept.push(Patch { position: slab.position - positions.start, ..slab.to_patch() })
        });
        Self::new(positions.len(), kept)
    }

    /// Keeps the positions whose remainder by `period` is in `keep`; there are `len` of them.
    pub fn select(&self, period: usize, keep: Range<usize>, len: usize) -> Result<Self> {
        if len == 0 {
            return Ok(Self::default());
        }
        if period >= self.len {
            return Ok(self.part(keep.start..keep.end.min(self.len)));
        }
        let mut kept = Vec::new();
        for mut patch in self.aligned([period])? {
            let periods_before = patch.position / period;
            let outer = patch.axes.iter().take_while(|axis| axis.step % period == 0).count();
            let shrink = |axis: Axis| Axis { step: axis.step / period * keep.len(), ..axis };
            let outer: Vec<Axis> = patch.axes.drain(..outer).map(shrink).collect();
            patch.position %= period;
            patch.slab().clip(&keep, &mut |slab| {
                let position = periods_before * keep.len() + slab.position - keep.start;
                let axes = outer.iter().copied().chain(slab.axes()).collect();
                kept.push(Patch { variable: slab.variable, offset: slab.offset, position, axes });
            });
        }
        Ok(Self::new(len, kept))
    }

    /// The patches with each run of `period` positions moved to `at` within a run of `wider`.
    pub fn embed(&self, period: usize, wider: usize, at: usize) -> Result<Vec<Patch>> {
        let mut patches = self.aligned((period < self.len).then_some(period))?;
        for patch in &mut patches {
            patch.renumber(|position| position / period * wider + position % period);
            patch.position += at;
        }
        Ok(patches)
    }

    /// Takes `runs` equal runs from each part in turn. The total length must not overflow.
    pub fn interleave<'a>(
        parts: impl Iterator<Item = &'a Layout> + Clone,
        runs: usize,
    ) -> Result<Self> {
        let len = parts.clone().map(Layout::len).sum();
        let (mut patches, mut at) = (Vec::new(), 0);
        for part in parts.filter(|part| part.len > 0) {
            let more = part.embed(part.len / runs, len / runs, at)?;
            check_growth(patches.len(), patches.len() + more.len())?;
            patches.extend(more);
            at += part.len / runs;
        }
        Ok(Self::new(len, patches))
    }
}
