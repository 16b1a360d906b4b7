//! Some elements of some variables, for each of some ranks.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::base::VariableId;
use crate::region::RangeSet;

/// A variable and a rank.
pub(super) type Key = (VariableId, usize);

/// Runs of offsets that are still being collected.
pub(super) type Found = BTreeMap<Key, Vec<Range<usize>>>;

/// It keeps no empty sets.
#[derive(Clone, Default)]
pub(super) struct Parts(BTreeMap<Key, RangeSet>);

impl From<Found> for Parts {
    fn from(found: Found) -> Self {
        found.into_iter().map(|(key, runs)| (key, RangeSet::from_iter(runs))).collect()
    }
}

impl FromIterator<(Key, RangeSet)> for Parts {
    fn from_iter<I: IntoIterator<Item = (Key, RangeSet)>>(sets: I) -> Self {
        Self(sets.into_iter().filter(|(_, set)| !set.is_empty()).collect())
    }
}

impl Parts {
    pub fn get(&self, key: Key) -> &RangeSet {
        self.0.get(&key).unwrap_or(RangeSet::EMPTY)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Key, &RangeSet)> {
        self.0.iter().map(|(key, set)| (*key, set))
    }

    /// Each rank that has some of a variable, with that.
    pub fn of(&self, variable: VariableId) -> impl Iterator<Item = (usize, &RangeSet)> {
        self.0.range((variable, 0)..=(variable, usize::MAX)).map(|(key, set)| (key.1, set))
    }

    pub fn add(&mut self, other: &Self) {
        for (key, set) in other.iter() {
            self.0.insert(key, self.get(key).union(set));
        }
    }

    pub fn remove(&mut self, other: &Self) {
        for (key, set) in other.iter() {
            match self.get(key).difference(set) {
                rest if rest.is_empty() => self.0.remove(&key),
                rest => self.0.insert(key, rest),
            };
        }
    }

    pub fn intersection(&self, other: &Self) -> Self {
        self.iter().map(|(key, set)| (key, set.intersection(other.get(key)))).collect()
    }

    pub fn difference(&self, other: &Self) -> Self {
        self.iter().map(|(key, set)| (key, set.difference(other.get(key)))).collect()
    }
}
