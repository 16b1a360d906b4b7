//! Some elements of some variables, for each of some ranks.

use std::ops::Range;

use crate::base::limits::MAX_TILES;
use crate::base::{IdMap, VariableId};
use crate::region::RangeSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Key {
    pub variable: VariableId,
    pub rank: usize,
}

/// There are no more ranks than tiles.
impl From<Key> for usize {
    fn from(key: Key) -> Self {
        key.variable.index() * MAX_TILES + key.rank
    }
}

impl From<usize> for Key {
    fn from(number: usize) -> Self {
        Self { variable: VariableId::new(number / MAX_TILES), rank: number % MAX_TILES }
    }
}

/// An empty set is as good as none.
#[derive(Clone, Default)]
pub(super) struct Parts(IdMap<Key, RangeSet>);

/// Runs of offsets, in any order, that are to become [`Parts`].
#[derive(Default)]
pub(super) struct Found(IdMap<Key, Vec<Range<usize>>>);

impl Found {
    pub fn runs_of(&mut self, variable: VariableId, rank: usize) -> &mut Vec<Range<usize>> {
        self.0.get_or_default(Key { variable, rank })
    }

    pub fn into_parts(self) -> Parts {
        let mut parts = Parts::default();
        for (key, runs) in self.0.iter() {
            parts.set(key, RangeSet::from_iter(runs.clone()));
        }
        parts
    }
}

impl Parts {
    pub fn get(&self, key: Key) -> &RangeSet {
        self.0.get(key).unwrap_or(RangeSet::EMPTY)
    }

    pub fn set(&mut self, key: Key, set: RangeSet) {
        if !set.is_empty() || self.0.contains(key) {
            self.0.insert(key, set);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Key, &RangeSet)> {
        self.0.iter().filter(|(_, set)| !set.is_empty())
    }

    /// Each rank that has some of a variable, with that.
    pub fn of(&self, variable: VariableId) -> impl Iterator<Item = (usize, &RangeSet)> {
        let keys = Key { variable, rank: 0 }..Key { variable, rank: MAX_TILES };
        self.0.range(keys).filter(|(_, set)| !set.is_empty()).map(|(key, set)| (key.rank, set))
    }

    pub fn add(&mut self, other: &Self) {
        for (key, set) in other.iter() {
            self.set(key, self.get(key).union(set));
        }
    }

    pub fn intersection(&self, other: &Self) -> Self {
        self.each_with(other, RangeSet::intersection)
    }

    pub fn difference(&self, other: &Self) -> Self {
        self.each_with(other, RangeSet::difference)
    }

    fn each_with(&self, other: &Self, combine: fn(&RangeSet, &RangeSet) -> RangeSet) -> Self {
        let mut result = Self::default();
        for (key, set) in self.iter() {
            result.set(key, combine(set, other.get(key)));
        }
        result
    }
}
