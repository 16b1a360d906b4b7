//! Some elements of some variables, for each of some ranks.

use std::ops::Range;

use crate::base::{IdMap, VariableId};
use crate::region::RangeSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Key {
    pub variable: VariableId,
    pub rank: usize,
}

/// More than a cluster can have.
const RANKS: usize = 1 << (usize::BITS / 2);

impl From<Key> for usize {
    #[inline]
    fn from(key: Key) -> Self {
        key.variable.index() * RANKS + key.rank
    }
}

impl From<usize> for Key {
    #[inline]
    fn from(number: usize) -> Self {
        Self { variable: VariableId::new(number / RANKS), rank: number % RANKS }
    }
}

/// An empty set is as good as none.
#[derive(Clone, Default)]
pub(super) struct Parts(IdMap<Key, RangeSet>);

/// Runs of offsets, in any order, that are to become [`Parts`].
#[derive(Default)]
pub(super) struct Found(IdMap<Key, Vec<Range<usize>>>);

impl Found {
    #[inline]
    pub fn runs_of(&mut self, variable: VariableId, rank: usize) -> &mut Vec<Range<usize>> {
        self.0.get_or_default(Key { variable, rank })
    }

    #[inline]
    pub fn into_parts(self) -> Parts {
        let mut parts = Parts::default();
        for (key, runs) in self.0.iter() {
            parts.set(key, RangeSet::from_iter(runs.clone()));
        }
        parts
    }
}

impl Parts {
    #[inline]
    pub fn get(&self, key: Key) -> &RangeSet {
        self.0.get(key).unwrap_or(RangeSet::EMPTY)
    }

    #[inline]
    pub fn set(&mut self, key: Key, set: RangeSet) {
        if !set.is_empty() || self.0.contains(key) {
            self.0.insert(key, set);
        }
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (Key, &RangeSet)> {
        self.0.iter().filter(|(_, set)| !set.is_empty())
    }

    /// Each rank that has some of a variable, with that.
    #[inline]
    pub fn of(&self, variable: VariableId) -> impl Iterator<Item = (usize, &RangeSet)> {
        let keys = Key { variable, rank: 0 }..Key { variable, rank: RANKS };
        self.0.range(keys).filter(|(_, set)| !set.is_empty()).map(|(key, set)| (key.rank, set))
    }

    #[inline]
    pub fn add(&mut self, other: &Self) {
        for (key, set) in other.iter() {
            self.set(key, self.get(key).union(set));
        }
    }

    #[inline]
    pub fn intersection(&self, other: &Self) -> Self {
        self.each_with(other, RangeSet::intersection)
    }

    #[inline]
    pub fn difference(&self, other: &Self) -> Self {
        self.each_with(other, RangeSet::difference)
    }

    #[inline]
    fn each_with(&self, other: &Self, combine: fn(&RangeSet, &RangeSet) -> RangeSet) -> Self {
        let mut result = Self::default();
        for (key, set) in self.iter() {
            result.set(key, combine(set, other.get(key)));
        }
        result
    }
}
