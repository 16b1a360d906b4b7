//! Some elements of some variables, for each of some ranks.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use crate::base::VariableId;
use crate::region::RangeSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Key {
    pub variable: VariableId,
    pub rank: usize,
}

/// It keeps no empty sets.
#[derive(Clone, Default)]
pub(super) struct Parts(BTreeMap<Key, RangeSet>);

/// Runs of offsets, in any order, that are to become [`Parts`].
#[derive(Default)]
pub(super) struct Found {
    keys: Vec<Key>,
    runs: Vec<Vec<Range<usize>>>,
    places: HashMap<Key, usize>,
}

impl Found {
    pub fn runs_of(&mut self, variable: VariableId, rank: usize) -> &mut Vec<Range<usize>> {
        let place = *self.places.entry(Key { variable, rank }).or_insert(self.keys.len());
        if place == self.keys.len() {
            self.keys.push(Key { variable, rank });
            self.runs.push(Vec::new());
        }
        &mut self.runs[place]
    }

    pub fn into_parts(self) -> Parts {
        let mut parts = Parts::default();
        for (key, runs) in self.keys.into_iter().zip(self.runs) {
            parts.set(key, RangeSet::from_iter(runs));
        }
        parts
    }
}

impl Parts {
    pub fn get(&self, key: Key) -> &RangeSet {
        self.0.get(&key).unwrap_or(RangeSet::EMPTY)
    }

    pub fn set(&mut self, key: Key, set: RangeSet) {
        if set.is_empty() {
            self.0.remove(&key);
        } else {
            self.0.insert(key, set);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Key, &RangeSet)> {
        self.0.iter().map(|(key, set)| (*key, set))
    }

    /// Each rank that has some of a variable, with that.
    pub fn of(&self, variable: VariableId) -> impl Iterator<Item = (usize, &RangeSet)> {
        let keys = Key { variable, rank: 0 }..=Key { variable, rank: usize::MAX };
        self.0.range(keys).map(|(key, set)| (key.rank, set))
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
