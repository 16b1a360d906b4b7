//! An ordered map from ids, and a set of them. `BTreeMap` is compiled anew for each type of value, at about half a
//! second each; here all maps share one tree.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::ops::{Index, Range};

use super::VariableId;

/// A number, or an id that wraps one.
pub(crate) trait Id: Copy + From<usize> + Into<usize> {}

impl<K: Copy + From<usize> + Into<usize>> Id for K {}

#[derive(Clone)]
pub(crate) struct IdMap<K, V> {
    /// Where in `values` each id's is.
    places: BTreeMap<usize, usize>,
    values: Vec<V>,
    ids: PhantomData<K>,
}

impl<K, V> Default for IdMap<K, V> {
    fn default() -> Self {
        Self { places: BTreeMap::new(), values: Vec::new(), ids: PhantomData }
    }
}

/// Not generic, and so compiled once.
#[inline(never)]
fn place_of(places: &mut BTreeMap<usize, usize>, id: usize) -> usize {
    let next = places.len();
    *places.entry(id).or_insert(next)
}

#[inline(never)]
fn find(places: &BTreeMap<usize, usize>, id: usize) -> Option<usize> {
    places.get(&id).copied()
}

impl<K: Id, V> IdMap<K, V> {
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn contains(&self, id: K) -> bool {
        find(&self.places, id.into()).is_some()
    }

    pub fn get(&self, id: K) -> Option<&V> {
        find(&self.places, id.into()).map(|place| &self.values[place])
    }

    pub fn get_mut(&mut self, id: K) -> Option<&mut V> {
        find(&self.places, id.into()).map(|place| &mut self.values[place])
    }

    pub fn insert(&mut self, id: K, value: V) {
        let place = place_of(&mut self.places, id.into());
        match self.values.get_mut(place) {
            Some(old) => *old = value,
            None => self.values.push(value),
        }
    }

    pub fn get_or_insert_with(&mut self, id: K, new: impl FnOnce() -> V) -> &mut V {
        let place = place_of(&mut self.places, id.into());
        if place == self.values.len() {
            self.values.push(new());
        }
        &mut self.values[place]
    }

    pub fn get_or_default(&mut self, id: K) -> &mut V
    where
        V: Default,
    {
        self.get_or_insert_with(id, V::default)
    }

    /// In order of id.
    pub fn iter(&self) -> impl Iterator<Item = (K, &V)> {
        self.places.iter().map(|(&id, &place)| (K::from(id), &self.values[place]))
    }

    /// Those within some ids, in order.
    pub fn range(&self, ids: Range<K>) -> impl Iterator<Item = (K, &V)> {
        self.places
            .range(ids.start.into()..ids.end.into())
            .map(|(&id, &place)| (K::from(id), &self.values[place]))
    }

    /// In no particular order.
    pub fn values_mut(&mut self) -> &mut [V] {
        &mut self.values
    }
}

impl<K: Id, V> Index<K> for IdMap<K, V> {
    type Output = V;

    fn index(&self, id: K) -> &V {
        self.get(id).expect("the id is in the map")
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct VariableSet(BTreeMap<usize, usize>);

impl VariableSet {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, variable: &VariableId) -> bool {
        find(&self.0, variable.index()).is_some()
    }

    /// Returns whether it is new.
    #[inline(never)]
    pub fn insert(&mut self, variable: VariableId) -> bool {
        self.0.insert(variable.index(), 0).is_none()
    }

    /// Returns whether it was there.
    #[inline(never)]
    pub fn remove(&mut self, variable: &VariableId) -> bool {
        self.0.remove(&variable.index()).is_some()
    }

    pub fn extend(&mut self, variables: impl IntoIterator<Item = VariableId>) {
        for variable in variables {
            self.insert(variable);
        }
    }

    pub fn retain(&mut self, keep: impl Fn(&VariableId) -> bool) {
        for variable in self.iter().filter(|variable| !keep(variable)) {
            self.remove(&variable);
        }
    }

    /// In order. It is a copy, so that the tree's iterator is compiled once.
    #[inline(never)]
    pub fn iter(&self) -> std::vec::IntoIter<VariableId> {
        Vec::from_iter(self.0.keys().map(|&index| VariableId::new(index))).into_iter()
    }
}

impl IntoIterator for VariableSet {
    type Item = VariableId;
    type IntoIter = std::vec::IntoIter<VariableId>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
