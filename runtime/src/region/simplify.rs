//! Smaller problems in which some strided sets overlap in just the same ways.

use std::ops::Range;

use super::strided_set::extent;
use super::{Loop, StridedSet};

/// Runs of `items`, which are sorted by start, whose bounds meet no other run's.
pub(super) fn clusters<T>(
    mut items: &[T],
    bounds: impl Fn(&T) -> Range<usize>,
) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let mut end = bounds(items.first()?).end;
        let joins = |item: &&T| {
            let next = bounds(item);
            let touches = next.start < end;
            end = end.max(next.end);
            touches
        };
        let cluster;
        (cluster, items) = items.split_at(1 + items[1..].iter().take_while(joins).count());
        Some(cluster)
    })
}

/// The first turn of the outer loops that all the sets share, if each turn keeps clear of the next.
pub(super) fn without_common_loops<'a>(
    sets: impl Iterator<Item = &'a StridedSet> + Clone,
) -> Option<Vec<StridedSet>> {
    let (first, start) = (sets.clone().next()?, sets.clone().map(|set| set.start).min()?);
    let is_common = |&(at, outer): &(usize, &Loop<usize>)| {
        sets.clone().all(|set| {
            set.loops.get(at) == Some(outer)
                && extent(set.run, &set.loops[at + 1..]).saturating_add(set.start - start)
                    <= outer.stride
        })
    };
    let common = first.loops.iter().enumerate().take_while(is_common).count();
    (common > 0)
        .then(|| sets.map(|set| StridedSet { loops: set.loops[common..].into(), ..*set }).collect())
}

/// The addresses as a matrix that is numbered by columns. A column of any length is then one run.
pub(super) struct Transposed {
    /// Each with the number of the set that it is part of.
    pub parts: Vec<(usize, StridedSet)>,
    origin: usize,
    rows: usize,
    width: usize,
}

impl Transposed {
    /// If there are many sets, all are rectangles of one matrix, and they are taller than they are wide.
    pub fn of<'a>(sets: impl ExactSizeIterator<Item = &'a StridedSet> + Clone) -> Option<Self> {
        const MANY: usize = 16;
        let width = sets.clone().filter_map(|set| Some(set.loops.first()?.stride)).min()?;
        let is_rectangle = |set: &StridedSet| match set.loops[..] {
            [] => true,
            [only] => only.stride.is_multiple_of(width) && set.run <= width,
            _ => false,
        };
        let total = |measure: &dyn Fn(&StridedSet) -> usize| {
            sets.clone().map(measure).fold(0, usize::saturating_add)
        };
        let pays = sets.len() >= MANY
            && sets.clone().all(is_rectangle)
            && total(&|set| set.run.min(width)) < total(&StridedSet::run_count);
        let origin = sets.clone().map(|set| set.start).min().filter(|_| pays)?;
        let rows = (sets.clone().map(|set| set.bounds().end).max()? - origin).div_ceil(width);
        isize::try_from(rows.checked_mul(width)?).ok()?;

        let mut parts = Vec::new();
        for (number, set) in sets.enumerate() {
            let Loop { count, stride } =
                set.loops.first().copied().unwrap_or(Loop { count: 1, stride: width });
            let mut rest = set.start - origin..set.start - origin + set.run;
            while !rest.is_empty() {
                let (row, column) = (rest.start / width, rest.start % width);
                let columns = rest.len().min(width - column);
                let together = if columns == width { rest.len() / width } else { 1 };
                let nest = [(together, 1), (count, stride / width), (columns, rows)];
                let part = StridedSet::new(
                    column * rows + row,
                    1,
                    nest.map(|(count, stride)| Loop { count, stride: stride as isize }),
                );
                parts.push((number, StridedSet { repeats: set.repeats, ..part }));
                rest.start += together * columns;
            }
        }
        Some(Self { parts, origin, rows, width })
    }

    /// The one address that has become this.
    pub fn original(&self, address: usize) -> Range<usize> {
        let start = self.origin + address % self.rows * self.width + address / self.rows;
        start..start + 1
    }
}
