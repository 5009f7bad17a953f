//! The clients that may hold a copy of each key, for client-side caching.
//!
//! Keys lie in a [`Dict`], and are chained by their positions in the order that they were first read.

use smallvec::SmallVec;

use crate::structures::dict::Dict;

/// In ascending order.
pub type ClientIds = SmallVec<[u64; 1]>;

/// Stands for a position at either end of the chain.
const END: u32 = u32::MAX;

#[derive(Clone)]
struct Row {
    older: u32,
    newer: u32,
    clients: ClientIds,
}

pub struct Readers {
    rows: Dict<Row>,
    oldest: u32,
    newest: u32,
    copies: usize,
}

impl Default for Readers {
    fn default() -> Self {
        Self { rows: Dict::default(), oldest: END, newest: END, copies: 0 }
    }
}

impl Readers {
    pub fn key_count(&self) -> usize {
        self.rows.len()
    }

    /// The readers of each key, summed.
    pub fn copy_count(&self) -> usize {
        self.copies
    }

    pub fn contains(&self, key: &[u8]) -> bool {
        self.rows.position(key).is_some()
    }

    pub fn oldest_key(&self) -> Option<&[u8]> {
        (self.oldest != END).then(|| self.rows.at(self.oldest as usize).0)
    }

    pub fn add(&mut self, key: &[u8], client: u64) {
        let unlinked = || Row { older: END, newer: END, clients: ClientIds::new() };
        let (position, is_new) = self.rows.find_or_add(key, unlinked);
        if is_new {
            self.link(self.newest, position as u32);
            self.link(position as u32, END);
        }
        let clients = &mut self.rows.value_mut(position).clients;
        if let Err(place) = clients.binary_search(&client) {
            clients.insert(place, client);
            self.copies += 1;
        }
    }

    /// Forget a key, and give its readers.
    pub fn take(&mut self, key: &[u8]) -> ClientIds {
        let Some(position) = self.rows.position(key) else { return ClientIds::new() };
        let &Row { older, newer, .. } = self.rows.at(position).1;
        self.link(older, newer);
        let (_, Row { clients, .. }) = self.rows.remove_at(position);
        // The last row has moved into the hole.
        if position < self.rows.len() {
            let &Row { older, newer, .. } = self.rows.at(position).1;
            self.link(older, position as u32);
            self.link(position as u32, newer);
        }
        self.copies -= clients.len();
        clients
    }

    fn link(&mut self, older: u32, newer: u32) {
        match older {
            END => self.oldest = newer,
            _ => self.rows.value_mut(older as usize).newer = newer,
        }
        match newer {
            END => self.newest = older,
            _ => self.rows.value_mut(newer as usize).older = older,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::Rng;

    #[test]
    fn behaves_as_a_list_of_keys_with_sets_of_clients() {
        let (mut readers, mut rng) = (Readers::default(), Rng::with_seed(1));
        let mut model = Vec::<([u8; 1], BTreeSet<u64>)>::new();
        for _ in 0..20_000 {
            let (key, client) = ([rng.u8(..12)], rng.u64(..4));
            let place = model.iter().position(|(other, _)| *other == key);
            assert_eq!(readers.contains(&key), place.is_some());
            if rng.bool() {
                readers.add(&key, client);
                match place {
                    Some(place) => _ = model[place].1.insert(client),
                    None => model.push((key, [client].into())),
                }
            } else {
                let clients = place.map(|place| model.remove(place).1).unwrap_or_default();
                assert_eq!(readers.take(&key).to_vec(), Vec::from_iter(clients));
            }
            assert_eq!(readers.oldest_key(), model.first().map(|(key, _)| &key[..]));
            assert_eq!(readers.key_count(), model.len());
            assert_eq!(readers.copy_count(), model.iter().map(|row| row.1.len()).sum::<usize>());
        }
    }
}
