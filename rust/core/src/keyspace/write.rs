//! Writing one database. Every side effect of a write happens here.

use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::atomic::Ordering::Relaxed;

use super::table::Weight;
use super::{Db, Entry, EventClass, Intent};
use crate::structures::{Element, copies};
use crate::types::string::Str;
use crate::types::{Keyless, Kind, Stored, Type};
use crate::{Error, Result, room};

/// Values that allocated more than this are freed off the command path.
const LARGEST_FREED_IN_PLACE: usize = 256 << 10;
/// Memory for the copy of a larger value is asked for, and not taken for granted.
const LARGEST_COPIED_UNASKED: usize = 64 << 10;

/// What becomes of a key's deadline when its value is replaced.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Deadline {
    Keep,
    Never,
    At(i64),
}

impl From<Option<i64>> for Deadline {
    fn from(deadline: Option<i64>) -> Self {
        deadline.map_or(Self::Never, Self::At)
    }
}

/// A value that a command may edit in place.
///
/// It derefs to the value for reading. The only ways to a `&mut T` are [`Write::edit`] and its
/// variants, which mark the key as changed, so the command is then logged and replicated. A command
/// that may change nothing, or may fail, therefore looks before it edits.
///
/// ```compile_fail,E0596
/// # use russet_core::{keyspace::Write, types::hash::Hash};
/// fn remove_unmarked(hash: &mut Write<Hash>) {
///     hash.remove(b"field");
/// }
/// ```
///
/// When the guard drops, memory is accounted and an emptied key is removed. A key that was created
/// for it and never edited leaves no trace.
pub struct Write<'a, T: Stored> {
    db: Db<'a>,
    key: &'a [u8],
    position: usize,
    weight: Weight,
    /// Under a snapshot, the count of copied bytes when the write began.
    copied_before: Option<u64>,
    /// The key was created for this write, and has not been edited yet.
    is_new: bool,
    /// Once it is marked, how many changes the write counts for.
    counted: Option<usize>,
    has_raised_event: bool,
    has_expired_element: bool,
    is_mutated: bool,
    stored: PhantomData<T>,
}

/// A change that the append-only log and the replicas do without, such as one of encoding.
///
/// The trait cannot be named outside this crate, so each such change is written in its type's folder.
pub trait Maintenance<T> {
    fn is_needed(&self, value: &T) -> bool;

    fn apply(self, value: &mut T);
}

impl Db<'_> {
    /// Edit the value at `key`, if there is one.
    #[inline]
    pub fn write<'a, T: Stored>(&'a mut self, key: &'a [u8]) -> Result<Option<Write<'a, T>>> {
        self.find(key, Intent::Write).map(|position| self.write_at(key, position)).transpose()
    }

    /// As [`Self::write`], but the lookup counts as a hit or a miss, as a read's does.
    #[inline]
    pub fn write_counted<'a, T: Stored>(
        &'a mut self,
        key: &'a [u8],
    ) -> Result<Option<Write<'a, T>>> {
        // An expired key that reads only pass over must still be removed by a write.
        let Some(position) = self.find(key, Intent::Inspect) else { return self.write(key) };
        let (entry, context) = (self.table.entry(position), &mut *self.context);
        entry.set_stamp(context.access.touched(entry.stamp(), context.now, &mut context.rng));
        self.write_at(key, position).map(Some)
    }

    /// Edit the value at `key`, which `make` supplies if there is none.
    #[inline]
    pub fn write_or_create<'a, T: Stored>(
        &'a mut self,
        key: &'a [u8],
        make: impl FnOnce() -> T,
    ) -> Result<Write<'a, T>> {
        let found = self.find(key, Intent::Write);
        let position = found.unwrap_or_else(|| self.add(Entry::new(key, make().into())));
        let mut write = self.write_at(key, position)?;
        write.is_new = found.is_none();
        Ok(write)
    }

    #[inline]
    pub(crate) fn write_at<'a, T: Stored>(
        &'a mut self,
        key: &'a [u8],
        position: usize,
    ) -> Result<Write<'a, T>> {
        let entry = self.table.entry(position);
        if entry.value().kind() != T::KIND {
            return Err(Error::WRONG_TYPE);
        }
        let weight = entry.weight_as::<T>();
        // One command can touch every page. Near the limit, each write asks for that much again.
        if weight.bytes > LARGEST_COPIED_UNASKED
            && !self.is_prepared
            && self.may_be_copied(position)
        {
            room::borrow(weight.bytes)?;
        }
        if T::KIND == Kind::String {
            self.table.entry_mut(position).unpack();
        }
        let copied_before = self.table.is_metered().then(copies::so_far);
        let db =
            Db { index: self.index, table: self.table, context: self.context, is_prepared: false };
        Ok(Write {
            db,
            key,
            position,
            weight,
            copied_before,
            is_new: false,
            counted: None,
            has_raised_event: false,
            has_expired_element: false,
            is_mutated: false,
            stored: PhantomData,
        })
    }

    /// Ask now for what edits of these keys may copy, for a command that must not fail after it has
    /// changed the first.
    pub fn prepare_writes(&mut self, keys: &[&[u8]]) -> Result<()> {
        let positions = keys.iter().filter_map(|key| self.table.position(key));
        let copied = positions.filter(|&at| self.may_be_copied(at));
        room::fits(copied.map(|at| self.table.entry(at).heap_size()).sum())?;
        self.is_prepared = true;
        Ok(())
    }

    /// Whether a snapshot or another key holds an entry's value too, or may hold its pages.
    #[inline]
    fn may_be_copied(&self, position: usize) -> bool {
        self.table.is_shared(position)
            || self.table.entry(position).is_shared()
            || (self.table.is_metered() && room::is_tight())
    }

    /// Edit a state that belongs to no key, which counts as a change.
    pub fn edit_keyless<S: Keyless>(&mut self) -> &mut S {
        self.context.changes.dirty += 1;
        self.context.keyless.get_mut()
    }

    /// Replace whatever `key` holds with a string.
    #[inline]
    pub fn set_string(&mut self, key: &[u8], value: Element, deadline: Deadline, event: &str) {
        let found = self.find(key, Intent::Write);
        self.put(found, Entry::string(key, value), deadline);
        self.notify(Str::EVENT_CLASS, event, key);
    }

    /// Store the result of a command such as SUNIONSTORE. An empty result removes the key.
    pub fn store<T: Stored>(&mut self, key: &[u8], value: T, event: &str) {
        let entry = Entry::new(key, value.into());
        if entry.value().is_exhausted() {
            self.remove(key);
        } else {
            let found = self.find(key, Intent::Write);
            self.put(found, entry, Deadline::Never);
            self.notify(T::EVENT_CLASS, event, key);
        }
    }

    /// Store an entry, given what [`Db::find`] has just said of its key. The event is the caller's.
    ///
    /// [`Deadline::Keep`] marks an update of the old value, such as INCR, and not an overwrite.
    #[inline]
    pub fn put(&mut self, found: Option<usize>, entry: Entry, deadline: Deadline) -> usize {
        let (position, old) = match found {
            None => (self.add(entry), None),
            Some(position) => {
                entry.set_stamp(self.table.entry(position).stamp());
                self.context.access.note_change(|| &entry, self.context.now);
                let old = self.table.replace(position, entry);
                self.table.note_stored(position, Some(&old));
                (position, Some(old))
            }
        };
        match deadline {
            Deadline::Keep => {}
            Deadline::Never => self.table.set_deadline(position, None),
            Deadline::At(time) => self.table.set_deadline(position, Some(time)),
        }
        let (entry, changes) = (self.table.entry(position), &mut self.context.changes);
        let mut notify = |class, name| changes.notify(class, name, self.index, entry.key());
        match &old {
            None => notify(EventClass::NEW, "new"),
            Some(old) => {
                if deadline != Deadline::Keep {
                    notify(EventClass::OVERWRITTEN, "overwritten");
                }
                if old.value().kind().is_other_type_than(entry.value().kind()) {
                    notify(EventClass::TYPE_CHANGED, "type_changed");
                }
            }
        }
        changes.dirty += 1;
        changes.touch(self.index, entry.key(), true);
        if let Some(old) = old {
            self.free(old);
        }
        position
    }

    /// Store an entry that was read from a snapshot, telling nobody. Refuses a second of one key.
    pub fn load(&mut self, entry: Entry, deadline: Option<i64>) -> Option<&Entry> {
        if self.table.position(entry.key()).is_some() {
            return None;
        }
        let position = self.add(entry);
        self.table.set_deadline(position, deadline);
        Some(self.table.entry(position))
    }

    /// Remove a key as DEL does, and say whether it was there.
    pub fn remove(&mut self, key: &[u8]) -> bool {
        let Some(position) = self.find(key, Intent::Write) else { return false };
        let entry = self.take(position);
        self.notify(EventClass::GENERIC, "del", key);
        self.free(entry);
        true
    }

    /// Remove an entry and give it. The event is the caller's.
    pub fn take(&mut self, position: usize) -> Entry {
        let entry = self.table.remove(position);
        self.context.changes.dirty += 1;
        self.context.changes.touch(self.index, entry.key(), true);
        entry
    }

    /// Change a key's deadline and nothing else.
    pub fn set_deadline(&mut self, position: usize, deadline: Option<i64>) {
        self.table.set_deadline(position, deadline);
        self.note_change(position);
        let (key, changes) = (self.table.entry(position).key(), &mut self.context.changes);
        changes.dirty += 1;
        changes.outdate(self.index, key, true);
        let event = if deadline.is_some() { "expire" } else { "persist" };
        changes.notify(EventClass::GENERIC, event, self.index, key);
    }

    /// Remove a key that no command asked to remove, and record that as an effect of its own.
    pub(super) fn remove_unasked(&mut self, position: usize, class: EventClass, event: &str) {
        let entry = self.table.remove(position);
        self.context.effects.record_unasked(self.index, &[b"DEL", entry.key()]);
        self.notify(class, event, entry.key());
        self.context.changes.touch(self.index, entry.key(), false);
        self.free(entry);
    }

    #[inline]
    pub(super) fn note_change(&self, position: usize) {
        self.context.access.note_change(|| self.table.entry(position), self.context.now);
    }

    #[inline]
    fn add(&mut self, entry: Entry) -> usize {
        entry.set_stamp(self.context.access.fresh(self.context.now));
        self.table.push(entry)
    }

    #[inline]
    pub(super) fn free(&mut self, entry: Entry) {
        if entry.heap_size() > LARGEST_FREED_IN_PLACE && entry.value().kind() != Kind::String {
            self.context.free_lazily(entry, 1);
        }
    }
}

/// Drop a value on a thread that ends with it. It is dropped here if no thread can start, or if the
/// next command may need its memory.
#[cold]
pub fn free_elsewhere(garbage: impl Send + 'static) {
    if !room::is_tight() {
        drop(std::thread::Builder::new().name("russet-free".into()).spawn(move || drop(garbage)));
    }
}

impl<T: Stored> Write<'_, T> {
    /// Take the value to change it. The first call counts one change, tells WATCH, blocked clients
    /// and client-side caches, and raises `event`.
    #[inline(always)]
    pub fn edit(&mut self, event: &str) -> &mut T {
        self.mark();
        if !std::mem::replace(&mut self.has_raised_event, true) {
            self.touch(event);
        }
        self.value_mut()
    }

    /// As [`Self::edit`], for a change that is logged, but that WATCH and the others do not see.
    #[inline]
    pub fn edit_unwatched(&mut self) -> &mut T {
        self.mark();
        self.value_mut()
    }

    /// Remove an element that has expired. No command asked for that, so `effect` is recorded for
    /// it, even in a script whose own commands are not. The event is the caller's.
    pub fn expire_element(&mut self, effect: &[&[u8]], remove: impl FnOnce(&mut T)) {
        self.db.context.effects.record_unasked(self.db.index, effect);
        self.db.context.stats.expired_subkeys += 1;
        self.db.note_change(self.position);
        if !std::mem::replace(&mut self.has_expired_element, true) {
            self.db.context.changes.touch(self.db.index, self.key, false);
        }
        remove(self.value_mut());
        // Where the effect is replayed the key goes here, so its deadline ends even if it is filled.
        if self.is_empty() {
            self.db.table.set_deadline(self.position, None);
        }
    }

    #[inline(always)]
    pub fn maintain(&mut self, maintenance: impl Maintenance<T>) {
        if maintenance.is_needed(self) {
            self.carry_out(maintenance);
        }
    }

    #[cold]
    fn carry_out(&mut self, maintenance: impl Maintenance<T>) {
        maintenance.apply(self.value_mut());
    }

    /// Say how many changes an edit counts for in `rdb_changes_since_last_save`, if not one. Even
    /// with none, it is logged.
    #[inline]
    pub fn count(&mut self, count: usize) {
        if let Some(counted) = &mut self.counted {
            let changes = &mut self.db.context.changes;
            changes.dirty = changes.dirty - std::mem::replace(counted, count) as u64 + count as u64;
            changes.uncounted += u64::from(count == 0);
        }
    }

    /// Tell WATCH, blocked clients and client-side caches, and raise an event.
    #[inline]
    pub fn touch(&mut self, event: &str) {
        self.db.context.changes.touch(self.db.index, self.key, true);
        self.notify(event);
    }

    /// As [`Self::touch`], for a removal that wakes no blocked client.
    pub fn touch_without_waking(&mut self, event: &str) {
        self.outdate();
        self.notify(event);
    }

    /// Tell WATCH and client-side caches, but wake no blocked client and raise no event.
    pub fn outdate(&mut self) {
        self.db.context.changes.outdate(self.db.index, self.key, true);
    }

    /// Raise an event of this type's class.
    #[inline]
    pub fn notify(&mut self, event: &str) {
        self.db.notify(T::EVENT_CLASS, event, self.key);
    }

    /// Add elements to the event that was raised last, for those who subscribe to subkeys.
    #[inline]
    pub fn name_subkeys<'n>(&mut self, names: impl IntoIterator<Item = &'n [u8]>) {
        self.db.context.changes.name_subkeys(T::EVENT_CLASS, names);
    }

    /// See [`Effects::reserve`](super::Effects::reserve).
    pub fn reserve_effects(&mut self, bytes: usize) -> Result<()> {
        self.db.context.effects.reserve(bytes)
    }

    /// Whether anything listens to effects.
    #[inline]
    pub fn is_recorded(&self) -> bool {
        self.db.context.effects.is_enabled()
    }

    /// See [`Db::record_instead`].
    pub fn record_instead(&mut self, command: &[impl AsRef<[u8]>]) {
        self.db.record_instead(command);
    }

    /// See [`Db::record_rebuilding`].
    pub fn record_rebuilding(&mut self) {
        self.db.record_rebuilding(self.key);
    }

    /// Whether the key was created for this write and has not been changed yet.
    pub fn is_new(&self) -> bool {
        self.is_new
    }

    pub fn is_edited(&self) -> bool {
        self.counted.is_some()
    }

    #[inline]
    fn mark(&mut self) {
        if self.counted.is_none() {
            self.counted = Some(1);
            self.db.context.changes.dirty += 1;
            self.db.note_change(self.position);
            if std::mem::take(&mut self.is_new) {
                self.db.notify(EventClass::NEW, "new", self.key);
            }
        }
    }

    #[inline]
    fn value_mut(&mut self) -> &mut T {
        self.is_mutated = true;
        self.db.table.entry_mut(self.position).stored_mut().expect("type was checked")
    }
}

impl<T: Stored> Deref for Write<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.db.table.entry(self.position).stored().expect("type was checked")
    }
}

impl<T: Stored> Drop for Write<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if Entry::can_embed::<T>() && self.is_mutated {
            self.db.table.entry_mut(self.position).share_if_large();
        }
        if let Some(before) = self.copied_before {
            self.db.table.copied.fetch_add(copies::so_far() - before, Relaxed);
        }
        let weight = self.db.table.entry(self.position).weight_as::<T>();
        self.db.table.settle(self.position, self.weight, weight);
        if self.is_mutated {
            self.db.table.note_edited(self.position);
        }
        if self.is_new || (!T::OUTLIVES_ITS_ELEMENTS && self.is_empty()) {
            self.db.table.remove(self.position);
            if !self.is_new {
                self.db.notify(EventClass::GENERIC, "del", self.key);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::keyspace::Keyspace;
    use crate::types::Limits;
    use crate::types::set::{Expect, Set};

    /// Give the rise in the marks, in the count of changes and in the key's version.
    fn traces(step: impl FnOnce(&mut Write<Set>)) -> (u64, u64, u64) {
        let mut keyspace = Keyspace::new(1, 0);
        keyspace.db(0).store(
            b"key",
            Set::from_members(&["a", "b"], &Limits::default()).unwrap(),
            "sadd",
        );
        let changes = &mut keyspace.context.changes;
        let (marks, dirty, version) = (changes.marks(), changes.dirty, changes.watch(0, b"key"));
        step(&mut keyspace.db(0).write(b"key").unwrap().unwrap());
        let changes = &mut keyspace.context.changes;
        (changes.marks() - marks, changes.dirty - dirty, changes.unwatch(0, b"key") - version)
    }

    #[test]
    fn taking_a_value_mutably_marks_it_once() {
        assert_eq!(traces(|set| _ = set.edit("srem")), (1, 1, 1));
        assert_eq!(traces(|set| (0..3).for_each(|_| _ = set.edit("srem"))), (1, 1, 1));
        assert_eq!(traces(|set| _ = set.edit_unwatched()), (1, 1, 0));
    }

    #[test]
    fn a_count_of_zero_does_not_take_the_mark_back() {
        let edit = |set: &mut Write<Set>| {
            set.edit("srem").remove(Element::Bytes(b"a"));
            set.count(0);
        };
        assert_eq!(traces(edit), (1, 0, 1));
    }

    #[test]
    fn reading_and_changing_the_encoding_leave_no_mark() {
        assert_eq!(traces(|set| assert!(set.contains(Element::Bytes(b"a")))), (0, 0, 0));
        assert_eq!(traces(|set| set.maintain(Expect(1000, &Limits::default()))), (0, 0, 0));
    }
}
