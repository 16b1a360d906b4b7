//! An ordered map from ids. `BTreeMap` is compiled anew for each type of value, at about half a
//! second each; here all maps share one tree.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::ops::Index;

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

impl<K: Id, V> IdMap<K, V> {
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn contains(&self, id: K) -> bool {
        self.places.contains_key(&id.into())
    }

    pub fn get(&self, id: K) -> Option<&V> {
        self.places.get(&id.into()).map(|&place| &self.values[place])
    }

    pub fn get_mut(&mut self, id: K) -> Option<&mut V> {
        self.places.get(&id.into()).map(|&place| &mut self.values[place])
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

    /// In no particular order.
    pub fn values_mut(&mut self) -> &mut [V] {
        &mut self.values
    }
}

impl<K: Id, V> Index<K> for IdMap<K, V> {
    type Output = V;

    fn index(&self, id: K) -> &V {
        &self.values[self.places[&id.into()]]
    }
}
