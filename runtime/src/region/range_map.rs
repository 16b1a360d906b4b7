//! A map from runs of addresses to values.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::ops::Range;

use crate::base::Tile;
use crate::base::arithmetic::intersection;

/// A value that is kept as a word, so that all maps share one compiled tree.
pub(crate) trait Word: Copy {
    fn to_word(self) -> usize;
    fn from_word(word: usize) -> Self;
}

impl Word for () {
    fn to_word(self) -> usize {
        0
    }

    fn from_word(_: usize) {}
}

impl Word for usize {
    fn to_word(self) -> usize {
        self
    }

    fn from_word(word: usize) -> Self {
        word
    }
}

impl Word for Tile {
    fn to_word(self) -> usize {
        self.index()
    }

    fn from_word(word: usize) -> Self {
        Self::new(word)
    }
}

/// Disjoint runs, each with a value. Equal neighbours are merged.
#[derive(Clone, Debug, Default)]
pub(crate) struct RangeMap<V> {
    /// From each run's start to its end and value.
    runs: BTreeMap<usize, (usize, usize)>,
    values: PhantomData<V>,
}

impl<V: Word> RangeMap<V> {
    /// Gives `range` a value, replacing what it had.
    pub fn insert(&mut self, mut range: Range<usize>, value: V) {
        if range.is_empty() {
            return;
        }
        let value = value.to_word();
        let mut before = range.end + 1;
        while let Some((&start, &(end, old))) = self.runs.range(..before).next_back() {
            if end < range.start {
                break;
            }
            before = start;
            self.runs.remove(&start);
            if old == value {
                range = range.start.min(start)..range.end.max(end);
                continue;
            }
            if end > range.end {
                self.runs.insert(range.end, (end, old));
            }
            if start < range.start {
                self.runs.insert(start, (range.start, old));
            }
        }
        self.runs.insert(range.start, (range.end, value));
    }

    /// The run or the gap that holds `address`, and its value.
    pub fn around(&self, address: usize) -> (Range<usize>, Option<V>) {
        let before = self.runs.range(..=address).next_back();
        if let Some((&start, &(end, value))) = before.filter(|(_, (end, _))| address < *end) {
            return (start..end, Some(V::from_word(value)));
        }
        let after = self.runs.range(address..).next().map_or(usize::MAX, |run| *run.0);
        (before.map_or(0, |(_, (end, _))| *end)..after, None)
    }

    /// The runs within `range`, in order, cut to it.
    pub fn within(&self, range: Range<usize>) -> impl Iterator<Item = (Range<usize>, V)> {
        let first = self.runs.range(..=range.start).next_back().map_or(range.start, |run| *run.0);
        let runs = self.runs.range(first..range.end.max(first));
        runs.map(move |(&start, &(end, value))| {
            (intersection(&(start..end), &range), V::from_word(value))
        })
        .filter(|run| !run.0.is_empty())
    }

    /// The parts of `range` that have no value.
    pub fn gaps(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let (mut at, end) = (range.start, range.end);
        let runs = self.within(range).map(|run| run.0).chain(std::iter::once(end..end));
        runs.map(move |run| std::mem::replace(&mut at, run.end)..run.start)
            .filter(|gap| !gap.is_empty())
    }
}
