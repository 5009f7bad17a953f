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
    /// The field of a command that takes only one. If it is the hash's last, Redis raises no
    /// `hexpired` for it.
    One(&'a [u8]),
    Named(&'a [&'a [u8]]),
    Earliest(usize),
}

impl Db<'_> {
    /// The time at which the running command judges fields: see [`Field::is_live`].
    ///
    /// [`Field::is_live`]: crate::types::hash::Field::is_live
    #[inline]
    pub fn field_time(&self) -> i64 {
        if self.ignores_deadlines() { i64::MIN } else { self.context.now }
    }

    /// The hash at `key`, for a command that reads one field. On a replica, that is still there
    /// if it has expired.
    #[inline]
    pub fn read_field(&mut self, key: &[u8], name: &[u8]) -> Result<Option<&Hash>> {
        self.read_hash(key, Selection::One(name))
    }

    /// The same for a command that takes any number of fields.
    #[inline]
    pub fn read_fields(&mut self, key: &[u8], names: &[&[u8]]) -> Result<Option<&Hash>> {
        self.read_hash(key, Selection::Named(names))
    }

    /// The same for a command that may read any field.
    pub fn read_any_field(&mut self, key: &[u8]) -> Result<Option<&Hash>> {
        self.read_hash(key, Selection::Earliest(usize::MAX))
    }

    /// Edit the hash at `key`, or a new one. The field is not there if it has expired.
    #[inline]
    pub fn write_field<'a>(&'a mut self, key: &'a [u8], name: &[u8]) -> Result<Write<'a, Hash>> {
        self.write_hash(key, Selection::One(name))
    }

    /// The same for a command that takes any number of fields.
    #[inline]
    pub fn write_fields<'a>(
        &'a mut self,
        key: &'a [u8],
        names: &[&[u8]],
    ) -> Result<Write<'a, Hash>> {
        self.write_hash(key, Selection::Named(names))
    }

    /// As [`Self::write_field`], but to subscribers a hash that loses its last field is deleted,
    /// and then new.
    #[inline]
    pub fn write_field_anew<'a>(
        &'a mut self,
        key: &'a [u8],
        name: &[u8],
    ) -> Result<Write<'a, Hash>> {
        if self.table().with_element_deadlines() > 0 {
            drop(self.write_field(key, name)?);
        }
        self.write_or_create(key, Hash::default)
    }

    /// Remove a batch of the due fields of the hash at `position`, and the key if none is left.
    pub(super) fn expire_fields_at(&mut self, position: usize) {
        self.expire_selection(position, Selection::Earliest(SWEPT_AT_ONCE));
    }

    #[inline]
    fn read_hash(&mut self, key: &[u8], selection: Selection) -> Result<Option<&Hash>> {
        let Some(position) = self.find(key, Intent::Read) else { return Ok(None) };
        let is_stale = self.table().with_element_deadlines() > 0
            && self.context.expiry_mode == ExpiryMode::Remove
            && self
                .table()
                .entry(position)
                .element_deadline()
                .is_some_and(|at| self.has_passed(at));
        if is_stale && !self.expire_selection(position, selection) {
            return Ok(None);
        }
        self.table().entry(position).as_object().map(Some)
    }

    #[inline]
    fn write_hash<'a>(&'a mut self, key: &'a [u8], fields: Selection) -> Result<Write<'a, Hash>> {
        let (now, has_deadlines) = (self.field_time(), self.table().with_element_deadlines() > 0);
        let mut hash = self.write_or_create(key, Hash::default)?;
        if has_deadlines && hash.element_deadline().is_some_and(|at| at < now) {
            remove_expired(&mut hash, key, fields, now);
        }
        Ok(hash)
    }

    /// Says whether the key is still there.
    #[cold]
    fn expire_selection(&mut self, position: usize, selection: Selection) -> bool {
        let (key, now) = (SmallBytes::new(self.table().entry(position).key()), self.context.now);
        let Ok(mut hash) = self.write_at::<Hash>(&key, position) else { return true };
        remove_expired(&mut hash, &key, selection, now);
        !hash.is_empty()
    }
}

#[cold]
fn remove_expired(hash: &mut Write<Hash>, key: &[u8], selection: Selection, now: i64) {
    let len = hash.len();
    let has_expired = |hash: &Hash, name: &[u8]| hash.get(name).is_some_and(|f| !f.is_live(now));
    let remove = |hash: &mut Write<Hash>, name: &[u8]| {
        let is_announced = len > 1 || !matches!(selection, Selection::One(_));
        if is_announced && hash.len() == len {
            hash.notify("hexpired");
        }
        hash.name_subkeys(is_announced.then_some(name));
        hash.expire_element(&[b"HDEL", key, name], |hash| _ = hash.remove(name));
    };
    match selection {
        Selection::One(name) if has_expired(hash, name) => remove(hash, name),
        Selection::One(_) => {}
        Selection::Named(names) => {
            for name in names {
                if has_expired(hash, name) {
                    remove(hash, name);
                }
            }
        }
        Selection::Earliest(most) => {
            while len - hash.len() < most
                && let Some(field) = hash.first_to_expire().filter(|field| !field.is_live(now))
            {
                let name = SmallBytes::new(&field.name.bytes());
                remove(hash, &name);
            }
        }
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
    fn a_hash_that_is_written_as_its_last_field_expires_loses_its_deadline() {
        let mut keyspace = fields_due_at_their_number(1, 9, ExpiryMode::Remove);
        let mut db = keyspace.db(0);
        db.set_deadline(0, Some(99));
        db.write_field(b"key", b"1").unwrap().edit("hset").set(b"1", b"", true, &Limits::default());
        assert_eq!((db.table().len(), db.table().deadline(0)), (1, None));
    }

    #[test]
    fn nothing_expires_while_a_log_is_replayed() {
        let mut keyspace = fields_due_at_their_number(2, 9, ExpiryMode::Ignore);
        let (mut db, names) = (keyspace.db(0), [&b"1"[..]]);
        let now = db.field_time();
        assert!(db.write_fields(b"key", &names).unwrap().get(b"1").unwrap().is_live(now));
    }
}
