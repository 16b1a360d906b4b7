//! A set of addresses, as its runs.

use std::ops::Range;

use super::StridedSet;
use crate::base::arithmetic::intersection;
use crate::base::limits::check_growth;
use crate::base::{Result, sort_by_key};

/// Runs in order, none of them empty and no two touching. So equal sets have equal runs.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub(crate) struct RangeSet(Vec<Range<usize>>);

impl FromIterator<Range<usize>> for RangeSet {
    fn from_iter<I: IntoIterator<Item = Range<usize>>>(runs: I) -> Self {
        let mut all = Vec::new();
        for run in runs {
            all.push(run);
        }
        Self::from_runs(all)
    }
}

impl RangeSet {
    pub const EMPTY: &Self = &Self(Vec::new());

    fn from_runs(mut runs: Vec<Range<usize>>) -> Self {
        runs.retain(|run| !run.is_empty());
        sort_by_key(&mut runs, |run| run.start);
        runs.dedup_by(|next, run| {
            let touches = next.start <= run.end;
            if touches {
                run.end = run.end.max(next.end);
            }
            touches
        });
        Self(runs)
    }

    pub fn insert(&mut self, mut range: Range<usize>) {
        if range.is_empty() {
            return;
        }
        let first = self.0.partition_point(|run| run.end < range.start);
        let last = self.0.partition_point(|run| run.start <= range.end);
        if first < last {
            range = range.start.min(self.0[first].start)..range.end.max(self.0[last - 1].end);
        }
        self.0.drain(first..last);
        self.0.insert(first, range);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        self.0.iter().cloned()
    }

    /// Its runs, cut to `range`.
    pub fn within(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let first = self.0.partition_point(|run| run.end <= range.start);
        self.0[first..]
            .iter()
            .map(move |run| intersection(run, &range))
            .take_while(|run| !run.is_empty())
    }

    /// The parts of `range` that it lacks.
    pub fn gaps(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let (mut at, end) = (range.start, range.end);
        let runs = self.within(range).chain(std::iter::once(end..end));
        runs.map(move |run| std::mem::replace(&mut at, run.end)..run.start)
            .filter(|gap| !gap.is_empty())
    }

    pub fn union(&self, other: &Self) -> Self {
        let mut runs = self.0.clone();
        runs.extend_from_slice(&other.0);
        Self::from_runs(runs)
    }

    pub fn intersection(&self, other: &Self) -> Self {
        let mut parts = Vec::new();
        for run in self.runs() {
            for part in other.within(run) {
                parts.push(part);
            }
        }
        Self(parts)
    }

    pub fn difference(&self, other: &Self) -> Self {
        let mut parts = Vec::new();
        for run in self.runs() {
            for part in other.gaps(run) {
                parts.push(part);
            }
        }
        Self(parts)
    }

    /// Appends what it shares with a nested set. That costs by the runs found, not by the size of either.
    pub fn find(&self, set: &StridedSet, found: &mut Vec<Range<usize>>) -> Result<()> {
        self.within(set.bounds()).try_for_each(|window| {
            set.visit_within(&window, &mut |run| {
                found.push(run);
                check_growth(found.len() - 1, found.len())
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::Loop;
    use super::*;

    fn from_bits(bits: u16) -> RangeSet {
        (0..16).filter(|at| bits >> at & 1 == 1).map(|at| at..at + 1).collect()
    }

    #[test]
    fn sets_combine_as_bits_do() {
        // 1, 2, 4, 5 and then 9, 10, 12, 13.
        let nest =
            StridedSet::new(1, 2, [Loop { count: 2, stride: 8 }, Loop { count: 2, stride: 3 }]);
        for (a, b) in (0..=u16::MAX).step_by(7).map(|a| (a, a.wrapping_mul(40503))) {
            let (left, right, mut found) = (from_bits(a), from_bits(b), Vec::new());
            assert_eq!(left.union(&right), from_bits(a | b));
            assert_eq!(left.intersection(&right), from_bits(a & b));
            assert_eq!(left.difference(&right), from_bits(a & !b));
            let mut grown = left.clone();
            right.runs().for_each(|run| grown.insert(run));
            assert_eq!(grown, from_bits(a | b));
            left.find(&nest, &mut found).unwrap();
            assert_eq!(RangeSet::from_iter(found), from_bits(a & 0b11_0110_0011_0110));
        }
    }
}
