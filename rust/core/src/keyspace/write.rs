//! Writing one database. Every side effect of a write happens here.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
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

/// A value that is being edited in place.
///
/// Call [`Write::changed`] after a change. When the guard drops, memory is accounted and an emptied
/// key is removed; a key that was created for it and never changed leaves no trace.
pub struct Write<'a, T: Stored> {
    db: Db<'a>,
    key: &'a [u8],
    position: usize,
    weight: Weight,
    /// Under a snapshot, the count of copied bytes when the write began.
    copied_before: Option<u64>,
    unannounced: bool,
    stored: PhantomData<T>,
}

impl Db<'_> {
    /// Edit the value at `key`, if there is one.
    #[inline]
    pub fn write<'a, T: Stored>(&'a mut self, key: &'a [u8]) -> Result<Option<Write<'a, T>>> {
        self.find(key, Intent::Write).map(|position| self.write_at(key, position)).transpose()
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
        write.unannounced = found.is_none();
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
        let weight = Weight::of(entry);
        // One command can touch every page. Near the limit, each write asks for that much again.
        if weight.bytes > LARGEST_COPIED_UNASKED && self.may_be_copied(position) {
            room::borrow(weight.bytes)?;
        }
        if T::KIND == Kind::String {
            self.table.entry_mut(position).unpack();
        }
        let copied_before = self.table.is_metered().then(copies::so_far);
        let db = Db { index: self.index, table: self.table, context: self.context };
        Ok(Write {
            db,
            key,
            position,
            weight,
            copied_before,
            unannounced: false,
            stored: PhantomData,
        })
    }

    /// Make the copy that an edit of `key` would, for a command that must not fail after it has
    /// changed another key.
    pub fn unshare<T: Stored>(&mut self, key: &[u8]) -> Result<()> {
        if let Some(position) = self.table.position(key).filter(|&at| self.may_be_copied(at)) {
            self.write_at::<T>(key, position)?.deref_mut();
        }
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
                (position, Some(self.table.replace(position, entry)))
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
                if old.value().kind() != entry.value().kind() {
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
    /// Count changes to the value and raise their event. A count of zero does nothing.
    #[inline]
    pub fn changed(&mut self, count: usize, event: &str) {
        if count > 0 {
            self.changed_unwatched(count);
            self.touched(event);
        }
    }

    /// As [`Self::changed`], for removals from a value that outlives its elements. They wake nobody.
    pub fn shrank(&mut self, count: usize, event: &str) {
        if count > 0 {
            self.changed_unwatched(count);
            self.db.context.changes.outdate(self.db.index, self.key, true);
            self.notify(event);
        }
    }

    /// Tell watchers and raise an event, without counting a change.
    #[inline]
    pub fn touched(&mut self, event: &str) {
        self.db.context.changes.touch(self.db.index, self.key, true);
        self.notify(event);
    }

    /// Count changes that must be logged, but that WATCH and client-side caches do not see.
    #[inline]
    pub fn changed_unwatched(&mut self, count: usize) {
        if count > 0 && std::mem::take(&mut self.unannounced) {
            self.db.notify(EventClass::NEW, "new", self.key);
        }
        self.db.context.changes.dirty += count as u64;
    }

    /// Announce a change that no command asked for, whose effect the caller has recorded.
    pub fn changed_unasked(&mut self, event: &str) {
        self.db.context.changes.touch(self.db.index, self.key, false);
        self.notify(event);
    }

    /// Raise an event of this type's class.
    #[inline]
    pub fn notify(&mut self, event: &str) {
        self.db.notify(T::EVENT_CLASS, event, self.key);
    }

    /// Record a change that no command asked for, even in a script whose own go unrecorded.
    pub fn record_unasked(&mut self, command: &[impl AsRef<[u8]>]) {
        self.db.context.effects.record_unasked(self.db.index, command);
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
        self.unannounced
    }
}

impl<T: Stored> Deref for Write<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.db.table.entry(self.position).stored().expect("type was checked")
    }
}

impl<T: Stored> DerefMut for Write<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        self.db.table.entry_mut(self.position).stored_mut().expect("type was checked")
    }
}

impl<T: Stored> Drop for Write<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if Entry::can_embed::<T>() {
            self.db.table.entry_mut(self.position).share_if_large();
        }
        if let Some(before) = self.copied_before {
            self.db.table.copied.fetch_add(copies::so_far() - before, Relaxed);
        }
        self.db.table.settle(self.position, self.weight);
        if self.unannounced || (!T::OUTLIVES_ITS_ELEMENTS && self.is_empty()) {
            self.db.table.remove(self.position);
            if !self.unannounced {
                self.db.notify(EventClass::GENERIC, "del", self.key);
            }
        }
    }
}
