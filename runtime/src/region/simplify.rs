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
pub(super) fn without_common_loops(sets: &[&StridedSet]) -> Option<Vec<StridedSet>> {
    let start = sets.iter().map(|set| set.start).min()?;
    let mut common = 0;
    for outer in &sets[0].loops {
        let is_common = sets.iter().all(|set| {
            set.loops.get(common) == Some(outer)
                && extent(set.run, &set.loops[common + 1..]).saturating_add(set.start - start)
                    <= outer.stride
        });
        if !is_common {
            break;
        }
        common += 1;
    }
    if common == 0 {
        return None;
    }
    let mut inner = Vec::with_capacity(sets.len());
    for &set in sets {
        inner.push(StridedSet { loops: set.loops[common..].into(), ..*set });
    }
    Some(inner)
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
    pub fn of(sets: &[&StridedSet]) -> Option<Self> {
        const MANY: usize = 16;
        if sets.len() < MANY {
            return None;
        }
        let width = sets.iter().filter_map(|set| Some(set.loops.first()?.stride)).min()?;
        let mut bounds = sets[0].bounds();
        let mut runs_by_row: usize = 0;
        let mut runs_by_column: usize = 0;
        for set in sets {
            let is_rectangle = match set.loops[..] {
                [] => true,
                [only] => only.stride.is_multiple_of(width) && set.run <= width,
                _ => false,
            };
            if !is_rectangle {
                return None;
            }
            bounds = bounds.start.min(set.start)..bounds.end.max(set.bounds().end);
            runs_by_row = runs_by_row.saturating_add(set.run_count());
            runs_by_column = runs_by_column.saturating_add(set.run.min(width));
        }
        if runs_by_column >= runs_by_row {
            return None;
        }
        let origin = bounds.start;
        let rows = bounds.len().div_ceil(width);
        isize::try_from(rows.checked_mul(width)?).ok()?;

        let mut parts = Vec::new();
        for (number, set) in sets.iter().enumerate() {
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
