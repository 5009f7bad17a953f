//! Removal of hash fields whose deadlines have passed: when a command names one, and by the sweep.
//!
//! Each removal is recorded as an HDEL, since a replica or a replayed append-only log expires
//! nothing itself.

use super::Hash;
use crate::Result;
use crate::keyspace::{Db, ExpiryMode, Intent, Write};
use crate::structures::SmallBytes;
use crate::types::Type;

/// The sweep removes no more from one hash at a time, so that clients do not wait long.
const SWEPT_AT_ONCE: usize = 512;

/// Which of a hash's expired fields to remove.
#[derive(Clone, Copy)]
enum Selection<'a> {
    Named(&'a [&'a [u8]]),
    Earliest(usize),
}

impl Db<'_> {
    /// The time at which the running command judges fields: see [`Field::is_live`].
    ///
    /// [`Field::is_live`]: crate::types::hash::Field::is_live
    #[inline]
    pub fn field_time(&self) -> i64 {
        if self.context.expiry_mode == ExpiryMode::Ignore { i64::MIN } else { self.context.now }
    }

    /// The hash at `key`, for a command that reads these fields. On a replica, those that have
    /// expired are still there.
    #[inline]
    pub fn read_fields(&mut self, key: &[u8], names: &[&[u8]]) -> Result<Option<&Hash>> {
        let found = self.find_hash(key, Intent::Read, Selection::Named(names));
        found.map(|position| self.table().entry(position).as_object()).transpose()
    }

    /// The hash at `key`, for a command that may read any field.
    pub fn read_any_field(&mut self, key: &[u8]) -> Result<Option<&Hash>> {
        let found = self.find_hash(key, Intent::Read, Selection::Earliest(usize::MAX));
        found.map(|position| self.table().entry(position).as_object()).transpose()
    }

    /// Edit the hash at `key`, or a new one. None of these fields is there if it has expired.
    #[inline]
    pub fn write_fields<'a>(
        &'a mut self,
        key: &'a [u8],
        names: &[&[u8]],
    ) -> Result<Write<'a, Hash>> {
        match self.find_hash(key, Intent::Write, Selection::Named(names)) {
            Some(position) => self.write_at(key, position),
            None => self.write_or_create(key, Hash::default),
        }
    }

    /// Remove a batch of the due fields of the hash at `position`, and the key if none is left.
    pub(super) fn expire_fields_at(&mut self, position: usize) {
        self.remove_expired(position, Selection::Earliest(SWEPT_AT_ONCE));
    }

    #[inline]
    fn find_hash(&mut self, key: &[u8], intent: Intent, selection: Selection) -> Option<usize> {
        let position = self.find(key, intent)?;
        let is_stale = self.table().with_element_deadlines() > 0
            && self
                .table()
                .entry(position)
                .element_deadline()
                .is_some_and(|at| self.has_passed(at));
        let may_remove = self.context.expiry_mode == ExpiryMode::Remove || intent == Intent::Write;
        (!is_stale || !may_remove || self.remove_expired(position, selection)).then_some(position)
    }

    /// Says whether the key is still there.
    #[cold]
    fn remove_expired(&mut self, position: usize, selection: Selection) -> bool {
        let (key, now) = (SmallBytes::new(self.table().entry(position).key()), self.context.now);
        let Ok(mut hash) = self.write_at::<Hash>(&key, position) else { return true };
        let len = hash.len();
        let remove = |hash: &mut Write<Hash>, name: &[u8]| {
            hash.edit_expired(&[b"HDEL", &key, name], "hexpired").remove(name);
            hash.name_subkeys([name]);
        };
        match selection {
            Selection::Named(names) => {
                for name in names {
                    if hash.get(name).is_some_and(|field| !field.is_live(now)) {
                        remove(&mut hash, name);
                    }
                }
            }
            Selection::Earliest(most) => {
                while len - hash.len() < most
                    && let Some(field) = hash.first_to_expire().filter(|field| !field.is_live(now))
                {
                    let name = SmallBytes::new(&field.name.bytes());
                    remove(&mut hash, &name);
                }
            }
        }
        let left = hash.len();

        drop(hash);
        self.context.stats.expired_subkeys += (len - left) as u64;
        left > 0
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use super::*;
    use crate::keyspace::Keyspace;
    use crate::types::Limits;

    fn fields_due_at_their_number(count: i64, now: i64, mode: ExpiryMode) -> Keyspace {
        let (mut keyspace, mut hash) = (Keyspace::new(1, 0), Hash::default());
        for n in 1..=count {
            hash.load_field(n.to_string().as_bytes(), b"value", Some(n), &Limits::default());
        }
        keyspace.db(0).store(b"key", hash, "hset");
        (keyspace.context.now, keyspace.context.expiry_mode) = (now, mode);
        keyspace
    }

    fn len_after_reading(keyspace: &mut Keyspace, name: &[u8]) -> usize {
        keyspace.db(0).read_fields(b"key", &[name]).unwrap().map_or(0, Hash::len)
    }

    #[test]
    fn the_sweep_takes_a_large_hash_in_slices_and_only_what_is_due() {
        let mut keyspace = fields_due_at_their_number(3000, 2001, ExpiryMode::Remove);
        assert!(!keyspace.sweep_expired(Instant::now()));
        assert_eq!(keyspace.context.stats.expired_subkeys, SWEPT_AT_ONCE as u64);
        assert!((0..10).any(|_| keyspace.sweep_expired(Instant::now())));
        assert_eq!(len_after_reading(&mut keyspace, b"2001"), 1000);
    }

    #[test]
    fn a_replica_keeps_an_expired_field_and_hides_it() {
        let mut keyspace = fields_due_at_their_number(2, 9, ExpiryMode::Hide);
        keyspace.sweep_expired(Instant::now() + Duration::from_secs(9));
        assert_eq!(len_after_reading(&mut keyspace, b"1"), 2);
        assert_eq!(keyspace.db(0).field_time(), 9);
        assert_eq!(keyspace.db(0).write_fields(b"key", &[b"1"]).unwrap().len(), 1);
    }

    #[test]
    fn nothing_expires_while_a_log_is_replayed() {
        let mut keyspace = fields_due_at_their_number(2, 9, ExpiryMode::Ignore);
        let (mut db, names) = (keyspace.db(0), [&b"1"[..]]);
        let now = db.field_time();
        assert!(db.write_fields(b"key", &names).unwrap().get(b"1").unwrap().is_live(now));
    }
}
