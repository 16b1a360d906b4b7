//! Reduces strided sets to a few runs that overlap in all the same ways.
//!
//! Fold the addresses into rows as long as the strides' common multiple. Between two rows in which
//! some set starts or ends, all rows look alike, so one of them speaks for the rest. Unroll the
//! largest strides in the rows that remain, and repeat with the smaller strides.
//!
//! Take the even addresses and the multiples of three, both below 600. Rows are 6 long, and the
//! sets start in row 0 and end in row 99. So rows 0, 1 and 99 are unrolled into runs, and 12..594
//! is skipped as 97 more copies of row 1.

use std::ops::Range;

use super::simplify::clusters;
use super::strided_set::{Loop, StridedSet, extent};
use crate::base::arithmetic::{gcd, intersection};
use crate::base::limits::{MAX_PIECES, check_room};
use crate::base::{Error, Result, sort_by_key};

/// Outside `skipped`, `runs` holds each set exactly. Every skipped address lies in just the same
/// sets as some address that was not skipped. Runs may also cover skipped addresses of their set.
pub(crate) struct Sample {
    /// Each with its set's tag.
    pub runs: Vec<(Range<usize>, usize)>,
    pub skipped: Vec<Skipped>,
}

/// A whole number of copies of the `period` addresses just before it.
pub(crate) struct Skipped {
    pub addresses: Range<usize>,
    pub period: usize,
}

/// The part of a set within `clip`, which its bounds contain.
struct Strided<'a> {
    start: usize,
    run: usize,
    loops: &'a [Loop<usize>],
    clip: Range<usize>,
    tag: usize,
}

struct Sampler<'a> {
    sample: Sample,
    strided: Vec<Strided<'a>>,
    budget: usize,
}

pub(super) const MOST_RUNS: usize = 4 * MAX_PIECES;

/// Each set comes with a tag.
pub(crate) fn sample(sets: &[(&StridedSet, usize)]) -> Result<Sample> {
    sample_within(MOST_RUNS, sets)
}

pub(super) fn sample_within(budget: usize, sets: &[(&StridedSet, usize)]) -> Result<Sample> {
    let sample = Sample { runs: Vec::new(), skipped: Vec::new() };
    let mut sampler = Sampler { sample, strided: Vec::new(), budget };
    for &(&StridedSet { start, run, ref loops, .. }, tag) in sets {
        sampler.add(Strided { start, run, loops, clip: 0..usize::MAX, tag });
    }
    while !sampler.strided.is_empty() {
        sampler.unroll_largest_strides()?;
    }
    Ok(sampler.sample)
}

impl<'a> Sampler<'a> {
    fn add(&mut self, set: Strided<'a>) {
        let clip = intersection(&set.clip, &(set.start..set.start + extent(set.run, set.loops)));
        match set.loops {
            _ if clip.is_empty() || set.run == 0 => {}
            [] => self.sample.runs.push((clip, set.tag)),
            _ => self.strided.push(Strided { clip, ..set }),
        }
    }

    fn unroll_largest_strides(&mut self) -> Result<()> {
        let mut sets = std::mem::take(&mut self.strided);
        sort_by_key(&mut sets, |set| set.clip.start);
        let mut edges = Vec::with_capacity(2 * (self.sample.runs.len() + sets.len()));
        for (run, _) in &self.sample.runs {
            edges.push(run.start);
            edges.push(run.end);
        }
        for set in &sets {
            edges.push(set.clip.start);
            edges.push(set.clip.end);
        }
        // There may be millions, and `sort_by_key` would take four times their memory.
        edges.sort_unstable();
        edges.dedup();

        for cluster in clusters(&sets, |set| set.clip.clone()) {
            let end = cluster.iter().map(|set| set.clip.end).max().unwrap_or(0);
            self.unroll_cluster(cluster, cluster[0].clip.start..end, &edges)?;
        }
        Ok(())
    }

    fn unroll_cluster(
        &mut self,
        sets: &[Strided<'a>],
        bounds: Range<usize>,
        edges: &[usize],
    ) -> Result<()> {
        let strides = || sets.iter().map(|set| set.loops[0].stride);
        let common_multiple =
            |period: usize, stride| (period / gcd(period, stride)).checked_mul(stride);
        let period = strides().try_fold(1, common_multiple).unwrap_or(usize::MAX).min(bounds.len());
        let windows = windows(&bounds, period, edges);
        let gaps = windows.windows(2).map(|pair| pair[0].end..pair[1].start);
        self.sample.skipped.extend(gaps.map(|addresses| Skipped { addresses, period }));

        let largest = strides().max().unwrap_or(0);
        let parts = || {
            sets.iter().flat_map(|set| {
                let first = windows.partition_point(|window| window.end <= set.clip.start);
                let met = windows[first..].iter().take_while(|window| window.start < set.clip.end);
                met.map(move |window| {
                    let (clip, stride) = (intersection(&set.clip, window), set.loops[0].stride);
                    let indices =
                        (clip.start - set.start) / stride..(clip.end - set.start).div_ceil(stride);
                    (set, clip, (stride > largest / 2).then_some(indices))
                })
            })
        };
        // Counting first makes a refusal quick.
        let grown = |count: usize, (_, _, indices): (_, _, Option<Range<usize>>)| {
            count
                .checked_add(indices.map_or(1, |indices| indices.len()))
                .filter(|&count| count <= self.budget)
        };
        let Some(count) = parts().try_fold(self.sample.runs.len() + self.strided.len(), grown)
        else {
            return Err(Error::resource(
                "the views of one variable interleave too irregularly to be checked\n\
         help: copy some of them into tensors of their own",
            ));
        };
        check_room(count, 3 * size_of::<Strided<'_>>(), "checking how some views overlap")?;
        if sets.iter().all(|set| set.loops.len() == 1) {
            self.sample.runs.reserve(count - self.sample.runs.len() - self.strided.len());
        }
        for (set, clip, indices) in parts() {
            let Some(indices) = indices else {
                self.add(Strided { clip, ..*set });
                continue;
            };
            for start in indices.map(|index| set.start + index * set.loops[0].stride) {
                self.add(Strided { start, loops: &set.loops[1..], clip: clip.clone(), ..*set });
            }
        }
        Ok(())
    }
}

/// Each row of `period` addresses that holds an edge, with the row after it.
fn windows(bounds: &Range<usize>, period: usize, edges: &[usize]) -> Vec<Range<usize>> {
    let mut windows: Vec<Range<usize>> = Vec::new();
    let first = edges.partition_point(|&edge| edge < bounds.start);
    for edge in edges[first..].iter().take_while(|&&edge| edge <= bounds.end) {
        let row = edge - (edge - bounds.start) % period;
        let end = row.saturating_add(period).saturating_add(period).min(bounds.end);
        match windows.last_mut() {
            Some(last) if last.end >= row => last.end = end,
            _ => windows.push(row..end),
        }
    }
    windows
}
