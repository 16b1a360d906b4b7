//! The size of a union of strided sets, by their structure.
//!
//! Fold the addresses into rows as long as the strides' common multiple. Between two rows in which
//! some set starts or ends all rows look alike, so one is counted for them all. Within a row the
//! largest strides are unrolled, and the same is done for the smaller ones.

use std::ops::Range;

use crate::Result;
use crate::arithmetic::{gcd, intersection};
use crate::limits::check_pieces;
use crate::region::Lattice;

/// The addresses of a nested lattice that lie within `clip`.
#[derive(Clone)]
struct Part<'a> {
    start: usize,
    run: usize,
    axes: &'a [(usize, usize)],
    clip: Range<usize>,
}

impl Part<'_> {
    fn bounds(&self) -> Range<usize> {
        let reach: usize = self.axes.iter().map(|(count, stride)| (count - 1) * stride).sum();
        self.start..self.start + reach + self.run
    }

    fn within(self, window: &Range<usize>) -> Option<Self> {
        let clip = intersection(&intersection(&self.clip, window), &self.bounds());
        (!clip.is_empty()).then_some(Self { clip, ..self })
    }

    fn stride(&self) -> usize {
        self.axes.first().map_or(1, |axis| axis.1)
    }
}

/// The number of addresses that lie in at least one of `sets`, each of which must be nested.
pub(super) fn covered<'a>(sets: impl IntoIterator<Item = &'a Lattice>) -> Result<usize> {
    let whole = |set: &'a Lattice| Part {
        start: set.start,
        run: set.run,
        axes: &set.axes,
        clip: set.bounds(),
    };
    union(sets.into_iter().map(whole).collect())
}

fn union(mut parts: Vec<Part<'_>>) -> Result<usize> {
    parts.sort_unstable_by_key(|part| part.clip.start);
    // A plain run swallows what lies inside it, and the plain runs that it reaches.
    parts.dedup_by(|next, part| {
        let continues = next.axes.is_empty() && next.clip.start <= part.clip.end;
        let swallowed = part.axes.is_empty() && (continues || next.clip.end <= part.clip.end);
        if swallowed {
            part.clip.end = part.clip.end.max(next.clip.end);
            part.run = part.clip.end - part.start;
        }
        swallowed
    });
    let (mut total, mut rest) = (0, &parts[..]);
    while let Some(first) = rest.first() {
        let mut bounds = first.clip.clone();
        let overlaps = |part: &&Part<'_>| {
            let overlaps = part.clip.start < bounds.end;
            bounds.end = bounds.end.max(if overlaps { part.clip.end } else { 0 });
            overlaps
        };
        let cluster;
        (cluster, rest) = rest.split_at(rest.iter().take_while(overlaps).count());
        total += match cluster {
            _ if cluster.iter().all(|part| part.axes.is_empty()) => bounds.len(),
            [only] if only.clip == only.bounds() => {
                only.axes.iter().map(|axis| axis.0).product::<usize>() * only.run
            }
            _ => by_rows(cluster, bounds)?,
        };
    }
    Ok(total)
}

/// `parts` are in order of their starts, and some part is strided.
fn by_rows(parts: &[Part<'_>], bounds: Range<usize>) -> Result<usize> {
    let common_multiple =
        |period: usize, stride| (period / gcd(period, stride)).checked_mul(stride);
    let strides = || parts.iter().map(Part::stride);
    let period = strides().try_fold(1, common_multiple).unwrap_or(usize::MAX).min(bounds.len());
    let largest = strides().max().unwrap_or(1);

    let edges = parts.iter().flat_map(|part| [part.clip.start, part.clip.end - 1]);
    let rows = edges.map(|edge| (edge - bounds.start) / period);
    let mut changes: Vec<usize> = rows.flat_map(|row| [row, row + 1]).collect();
    changes.sort_unstable();
    changes.dedup();

    let (mut total, mut waiting, mut present) = (0, parts.iter().peekable(), Vec::new());
    for alike in changes.windows(2) {
        let start = bounds.start + alike[0] * period;
        let row = start..start + period;
        present.extend(std::iter::from_fn(|| waiting.next_if(|part| part.clip.start < row.end)));
        present.retain(|part| part.clip.end > row.start);
        let mut unrolled = Vec::new();
        for part in present.iter().filter_map(|&part| part.clone().within(&row)) {
            let Some((&(_, stride), axes)) =
                part.axes.split_first().filter(|_| part.stride() > largest / 2)
            else {
                unrolled.push(part);
                continue;
            };
            let Range { start, end } = part.clip;
            let indices = (start - part.start) / stride..(end - part.start).div_ceil(stride);
            check_pieces(unrolled.len() + indices.len())?;
            let at = |index| Part { start: part.start + index * stride, axes, ..part.clone() };
            unrolled.extend(indices.filter_map(|index| at(index).within(&row)));
        }
        total += union(unrolled)? * (alike[1] - alike[0]);
    }
    Ok(total)
}
