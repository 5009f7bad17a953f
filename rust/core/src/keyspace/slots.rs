//! The keys of cluster slots: counting them, hiding them and removing them.
//!
//! A node may hold keys of slots that it does not serve, while they arrive and after they have
//! left. Those are *hidden*: they are not counted or listed, do not expire, and are not evicted.
//! A lookup by name still finds them, since routing lets through only the importer's.

use std::time::Instant;

use super::eviction::random_volatile;
use super::{Db, Keyspace};
use crate::codec::slot::{SLOTS, SlotSet, key_slot};

/// How many keys share a look at the clock and, if they are of one slot, an effect.
const TRIM_BATCH: usize = 128;
const GUESSES: usize = 32;
const LONGEST_SEARCH: usize = 4096;

impl Keyspace {
    /// Hide these slots and no others. Only where keys are indexed by slot.
    pub fn hide_slots(&mut self, slots: SlotSet) {
        self.context.hidden = (!slots.is_empty()).then(|| Box::new(slots));
    }
}

impl Db<'_> {
    #[inline]
    pub fn hides(&self, key: &[u8]) -> bool {
        self.context.hidden.as_ref().is_some_and(|slots| slots.contains(key_slot(key)))
    }

    #[inline]
    pub(super) fn is_hidden_at(&self, position: usize) -> bool {
        self.context.hidden.is_some() && self.hides(self.table.entry(position).key())
    }

    /// How many keys are not hidden.
    pub fn visible_len(&self) -> usize {
        let hidden = self.context.hidden.as_ref().filter(|_| !self.table.is_empty());
        self.table.len() - hidden.map_or(0, |slots| self.count_in_slots(slots))
    }

    /// Only where keys are indexed by slot.
    pub fn count_in_slots(&self, slots: &SlotSet) -> usize {
        slots.iter().map(|slot| self.table.index().in_slot(slot).len()).sum()
    }

    /// The slots that have keys. Only where keys are indexed by slot.
    pub fn occupied_slots(&self) -> SlotSet {
        (0..SLOTS as u16).filter(|&slot| self.table.index().in_slot(slot).len() > 0).collect()
    }

    /// The position of a key that is not hidden, drawn at random from a table that has some keys
    /// or, with `is_volatile`, some deadlines. Very rare deadlines may be missed.
    pub(super) fn random_visible(&mut self, is_volatile: bool) -> Option<usize> {
        for _ in 0..GUESSES {
            let position = match is_volatile {
                true => random_volatile(self.table, &mut self.context.rng),
                false => self.context.rng.usize(..self.table.len()),
            };
            if !self.is_hidden_at(position) {
                return Some(position);
            }
        }
        let start = self.context.rng.u16(..SLOTS as u16);
        let hidden = self.context.hidden.as_ref()?;
        (start..SLOTS as u16)
            .chain(0..start)
            .filter(|&slot| !hidden.contains(slot))
            .flat_map(|slot| self.table.index().in_slot(slot))
            .take(LONGEST_SEARCH)
            .find(|&position| !is_volatile || self.table.deadline(position).is_some())
    }

    /// Remove a key that lives on at another node, and say whether it was there. It spoils a WATCH
    /// and a client's cached copy, but raises no event.
    pub fn discard(&mut self, key: &[u8]) -> bool {
        let Some(position) = self.table.position(key) else { return false };
        let entry = self.take(position);
        self.free(entry);
        true
    }

    /// Discard the keys of some slots, and give their number. The effects are DELs, so a snapshot
    /// may fall between two calls. Without an index by slot it cannot stop early.
    pub fn trim(&mut self, slots: &SlotSet, stop_at: Option<Instant>) -> usize {
        let before = self.table.len();
        if !self.table.index().is_by_slot() {
            for position in (0..before).rev() {
                if slots.contains(key_slot(self.table.entry(position).key())) {
                    self.trim_at(&[position]);
                }
            }
            return before - self.table.len();
        }
        let mut batch = Vec::with_capacity(TRIM_BATCH);
        for slot in slots.iter() {
            while self.table.index().in_slot(slot).len() > 0 {
                if self.table.len() < before && stop_at.is_some_and(|end| Instant::now() >= end) {
                    return before - self.table.len();
                }
                let start = self.context.rng.usize(..);
                batch.clear();
                batch.extend(self.table.index().in_slot_from(slot, start).take(TRIM_BATCH));
                batch.sort_unstable();
                self.trim_at(&batch);
            }
        }
        before - self.table.len()
    }

    /// Takes ascending positions from the last, so that no removal moves one that is yet to come.
    fn trim_at(&mut self, positions: &[usize]) {
        let removed: Vec<_> = positions.iter().rev().map(|&at| self.take(at)).collect();
        let keys = removed.iter().map(|entry| entry.key());
        self.record_instead(&std::iter::once(&b"DEL"[..]).chain(keys).collect::<Vec<_>>());
        removed.into_iter().for_each(|entry| self.free(entry));
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::keyspace::{Deadline, EvictionOrder, EvictionPolicy, Room};
    use crate::structures::Element;

    /// 3,000 keys in the slot of `{a}`, which is hidden, and three elsewhere. All are due at 10.
    fn importing() -> (Keyspace, SlotSet) {
        let mut keyspace = Keyspace::new(1, 5);
        keyspace.index_by_slot();
        for n in 0..3003 {
            let key = if n % 1001 == 0 { format!("own{n}") } else { format!("{{a}}{n}") };
            keyspace.db(0).set_string(key.as_bytes(), Element::Int(n), Deadline::At(10), "set");
        }
        let slots: SlotSet = [key_slot(b"a")].into_iter().collect();
        keyspace.hide_slots(slots.clone());
        (keyspace, slots)
    }

    #[test]
    fn hidden_keys_are_not_counted_listed_or_drawn() {
        let (mut keyspace, _) = importing();
        let (mut db, mut scanned) = (keyspace.db(0), 0);
        db.scan(0, 5000, b"*", |_, _| scanned += 1);
        assert_eq!((db.visible_len(), db.keys_matching(b"*").count(), scanned), (3, 3, 3));
        assert!((0..50).all(|_| db.random_key().unwrap().starts_with(b"own")));
    }

    #[test]
    fn hidden_keys_expire_only_once_they_are_shown() {
        let (mut keyspace, _) = importing();
        keyspace.context.now = 11;
        let later = Instant::now() + Duration::from_secs(60);
        assert!(keyspace.sweep_expired(later));
        assert_eq!(keyspace.tables[0].len(), 3000);
        assert!(keyspace.db(0).random_key().is_none());
        keyspace.hide_slots(SlotSet::default());
        assert!(keyspace.sweep_expired(later));
        assert!(keyspace.tables[0].is_empty());
    }

    #[test]
    fn eviction_takes_every_key_but_the_hidden() {
        for order in [EvictionOrder::LeastRecent, EvictionOrder::Random] {
            for volatile_only in [false, true] {
                let (mut keyspace, _) = importing();
                keyspace.set_eviction_policy(Some(EvictionPolicy { volatile_only, order }));
                keyspace.set_maxmemory(1);
                assert_eq!(keyspace.evict(), Room::Exhausted);
                assert_eq!((keyspace.db(0).visible_len(), keyspace.tables[0].len()), (0, 3000));
            }
        }
    }

    #[test]
    fn trimming_goes_in_steps_and_spares_other_slots() {
        let (mut keyspace, slots) = importing();
        let mut db = keyspace.db(0);
        assert_eq!(db.trim(&slots, Some(Instant::now())), TRIM_BATCH);
        assert_eq!(db.trim(&slots, None), 3000 - TRIM_BATCH);
        assert_eq!((db.table.len(), db.occupied_slots().iter().count()), (3, 3));
        assert!(db.keys_matching(b"own*").count() == 3);
    }
}
