//! One producer's recent requests: found by their IDs, and forgotten in the order they came.
//!
//! The records lie in a [`Dict`], and form a ring through their positions there. The newest is the
//! one before the oldest. A removal moves the last record, whose neighbours are then pointed at it.

use xxhash_rust::xxh3::Xxh3Default;

use super::StreamId;
use crate::structures::dict::Dict;

#[derive(Clone, Default)]
pub struct Requests {
    records: Dict<Record>,
    oldest: usize,
}

#[derive(Clone, Copy)]
struct Record {
    entry: StreamId,
    older: u32,
    newer: u32,
}

impl Requests {
    pub fn count(&self) -> usize {
        self.records.len()
    }

    /// Each request's ID with that of the entry that it added, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], StreamId)> {
        let mut position = self.oldest;
        (0..self.count()).map(move |_| {
            let (request, record) = self.records.at(position);
            position = record.newer as usize;
            (request, record.entry)
        })
    }

    #[inline]
    pub(super) fn get(&self, request: &[u8]) -> Option<StreamId> {
        self.records.get(request).map(|record| record.entry)
    }

    pub(super) fn oldest_entry(&self) -> Option<StreamId> {
        self.iter().next().map(|(_, entry)| entry)
    }

    /// Add the newest request, in place of any earlier one with its ID.
    #[inline]
    pub(super) fn push(&mut self, request: &[u8], entry: StreamId) {
        let vacancy = loop {
            match self.records.search(request) {
                Ok(earlier) => self.remove(earlier),
                Err(vacancy) => break vacancy,
            }
        };
        let newest = if self.count() == 0 { 0 } else { self.records.at(self.oldest).1.older };
        let record = Record { entry, older: newest, newer: self.oldest as u32 };
        let position = self.records.add(vacancy, request, record) as u32;
        self.link(newest, position);
        self.link(position, record.newer);
    }

    /// There must be one.
    #[inline]
    pub(super) fn remove_oldest(&mut self) {
        self.remove(self.oldest);
    }

    pub(super) fn heap_size(&self) -> usize {
        self.records.heap_size()
    }

    fn remove(&mut self, position: usize) {
        let Record { older, newer, .. } = *self.records.at(position).1;
        self.link(older, newer);
        if self.oldest == position {
            self.oldest = newer as usize;
        }
        let last = self.count() - 1;
        if position != last {
            let Record { older, newer, .. } = *self.records.at(last).1;
            self.records.value_mut(older as usize).newer = position as u32;
            self.records.value_mut(newer as usize).older = position as u32;
            if self.oldest == last {
                self.oldest = position;
            }
        }
        self.records.remove_at(position);
    }

    #[inline]
    fn link(&mut self, older: u32, newer: u32) {
        self.records.value_mut(older as usize).newer = newer;
        self.records.value_mut(newer as usize).older = older;
    }
}

/// The request ID that IDMPAUTO derives from names and values in turn, whatever the order of the
/// pairs. Files hold it, so it is the same as in Redis on a little-endian machine.
pub fn derived_request_id(words: &[impl AsRef<[u8]>]) -> [u8; 16] {
    let (mut sums, mut xors) = ([0u64; 2], [0u64; 2]);
    for [name, value] in words.as_chunks().0 {
        let (name, mut hasher) = (name.as_ref(), Xxh3Default::new());
        for part in [name, &(name.len() as u64).to_le_bytes(), value.as_ref()] {
            hasher.update(part);
        }
        let hash = hasher.digest128();
        let halves = [hash as u64, (hash >> 64) as u64];
        sums = [0, 1].map(|half| sums[half].wrapping_add(halves[half]));
        xors = [0, 1].map(|half| xors[half] ^ halves[half]);
    }
    let [low, high] = [0, 1].map(|half| u128::from(sums[half] ^ xors[1 - half].rotate_left(1)));
    (high << 64 | low).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rng;

    #[test]
    fn behaves_as_a_queue_with_unique_keys() {
        let (mut requests, mut rng) = (Requests::default(), Rng::with_seed(1));
        let mut model: Vec<([u8; 1], StreamId)> = Vec::new();
        for step in 0..5000u128 {
            let request = [rng.u8(..12)];
            if model.is_empty() || rng.u8(..5) < 3 {
                requests.push(&request, step.into());
                model.retain(|(other, _)| *other != request);
                model.push((request, step.into()));
            } else {
                requests.remove_oldest();
                model.remove(0);
            }
            assert!(requests.iter().eq(model.iter().map(|(request, id)| (&request[..], *id))));
            assert!(model.iter().all(|(request, id)| requests.get(request) == Some(*id)));
        }
    }

    #[test]
    fn a_derived_id_is_the_one_in_a_file_from_redis() {
        let id = derived_request_id(&["what", "knoll", "n", "1"]);
        assert_eq!(u128::from_be_bytes(id), 0x64248ba84214398d570771c88a69657f);
    }

    #[test]
    fn a_derived_id_ignores_the_order_of_pairs_but_not_where_a_name_ends() {
        let id = derived_request_id(&["ab", "c", "d", "e"]);
        assert_eq!(id, derived_request_id(&["d", "e", "ab", "c"]));
        assert_ne!(id, derived_request_id(&["a", "bc", "d", "e"]));
    }
}
