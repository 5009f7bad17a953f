//! The hash table behind large hashes and sets.
//!
//! Entries lie densely in a [`PagedVec`], found through an [`Index`]. Positions run from 0 to
//! `len() - 1`, so drawing a random entry takes constant time. Removal moves the last entry.

use super::index::Index;
use super::{PagedVec, SmallBytes};

#[derive(Clone)]
pub struct Dict<V> {
    entries: PagedVec<(SmallBytes, V)>,
    index: Index,
    key_bytes: usize,
}

/// The hash of a key that a [`Dict`] lacks.
pub struct Vacancy(u64);

impl<V> Default for Dict<V> {
    fn default() -> Self {
        Self { entries: PagedVec::default(), index: Index::default(), key_bytes: 0 }
    }
}

impl<V: Clone> Dict<V> {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    #[inline]
    pub fn position(&self, key: &[u8]) -> Option<usize> {
        self.search(key).ok()
    }

    /// The position of `key`, or else what [`Self::add`] needs to add it with no second search.
    #[inline]
    pub fn search(&self, key: &[u8]) -> Result<usize, Vacancy> {
        let hash = self.index.hash(key);
        self.index
            .find(
                hash,
                #[inline(always)]
                |at| *self.entries[at].0 == *key,
            )
            .ok_or(Vacancy(hash))
    }

    #[inline]
    pub fn get(&self, key: &[u8]) -> Option<&V> {
        self.position(key).map(|at| &self.entries[at].1)
    }

    #[inline]
    pub fn at(&self, position: usize) -> (&[u8], &V) {
        let (key, value) = &self.entries[position];
        (key, value)
    }

    /// Start to load an entry. The position need not be in range.
    #[inline]
    pub fn prefetch(&self, position: usize) {
        self.entries.prefetch(position);
    }

    /// Start to load the part of the index that leads to an entry.
    #[inline]
    pub fn prefetch_bucket(&self, position: usize) {
        self.index.prefetch(&self.entries[position].0);
    }

    #[inline]
    pub fn value_mut(&mut self, position: usize) -> &mut V {
        &mut self.entries[position].1
    }

    /// The position of `key`, and whether it had to be added with the value from `make`.
    #[inline]
    pub fn find_or_add(&mut self, key: &[u8], make: impl FnOnce() -> V) -> (usize, bool) {
        match self.search(key) {
            Ok(position) => (position, false),
            Err(vacancy) => (self.add(vacancy, key, make()), true),
        }
    }

    /// Add the key that [`Self::search`] has just missed, and give its position.
    #[inline]
    pub fn add(&mut self, Vacancy(hash): Vacancy, key: &[u8], value: V) -> usize {
        let (position, key) = (self.len(), SmallBytes::new(key));
        self.key_bytes += key.heap_size();
        self.entries.push((key, value));
        self.index.insert(hash, position, |at| &self.entries[at].0);
        position
    }

    pub fn remove(&mut self, key: &[u8]) -> Option<V> {
        self.position(key).map(|position| self.remove_at(position).1)
    }

    pub fn remove_at(&mut self, position: usize) -> (SmallBytes, V) {
        self.index.swap_remove(position, self.len() - 1, |at| &self.entries[at].0);
        let entry = self.entries.swap_remove(position);
        self.key_bytes -= entry.0.heap_size();
        entry
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &V)> + Clone {
        self.entries.iter().map(|(key, value)| (&**key, value))
    }

    /// Copy every page that has another holder.
    pub fn unshare(&mut self) {
        self.entries.unshare();
        self.index.unshare();
    }

    /// The bytes allocated, apart from any that the values own.
    pub fn heap_size(&self) -> usize {
        self.entries.heap_size() + self.index.heap_size() + self.key_bytes
    }
}

/// The keys of a [`Dict`], whatever its values are.
pub trait Keyed {
    fn index(&self) -> &Index;

    fn key(&self, position: usize) -> &SmallBytes;
}

impl<V> Keyed for Dict<V> {
    fn index(&self) -> &Index {
        &self.index
    }

    fn key(&self, position: usize) -> &SmallBytes {
        &self.entries[position].0
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{HashMap, HashSet};

    use super::*;
    use crate::Rng;
    use crate::structures::index::scan_window;

    #[test]
    fn behaves_as_a_map_while_it_shards_and_shrinks() {
        let (mut dict, mut model, mut rng) = (Dict::default(), HashMap::new(), Rng::with_seed(1));
        for step in 0..80_000 {
            let key = rng.u32(..9000).to_string().repeat(rng.usize(3..5)).into_bytes();
            if rng.u32(..80_000) > step {
                let (_, added) = dict.find_or_add(&key, || step);
                assert_eq!(added, !model.contains_key(&key));
                model.entry(key).or_insert(step);
            } else {
                assert_eq!(dict.remove(&key), model.remove(&key));
            }
        }
        assert_eq!(dict.iter().map(|(k, v)| (k.to_vec(), *v)).collect::<HashMap<_, _>>(), model);
    }

    #[test]
    fn a_scan_meets_every_key_that_stays() {
        let (mut dict, mut rng) = (Dict::default(), Rng::with_seed(2));
        for n in 0..6000u32 {
            dict.find_or_add(&n.to_be_bytes(), || n);
        }
        let (mut seen, mut cursor) = (HashSet::new(), 0);
        loop {
            let window = scan_window(cursor, 10, dict.len());
            cursor = window.start as u64;
            seen.extend(window.map(|at| *dict.at(at).1));
            if cursor == 0 {
                break;
            }
            for _ in 0..30 {
                dict.remove(&(rng.u32(..6000) | 1).to_be_bytes());
            }
        }
        assert!((0..6000).step_by(2).all(|n| seen.contains(&n)));
    }
}
