//! Reading one database.

use super::{Context, Entry, EventClass, PREFETCH_WIDTH, Table};
use crate::codec::rdb;
use crate::types::string::StrRef;
use crate::types::{Keyless, Limits, Stored, ValueRef};
use crate::{Error, Result, Rng, room};

/// One database, borrowed for one step of a command.
pub struct Db<'a> {
    pub(super) index: usize,
    pub(super) table: &'a mut Table,
    pub context: &'a mut Context,
    /// See [`Db::prepare_writes`].
    pub(super) is_prepared: bool,
}

/// Why a key is looked up, which decides what the lookup leaves behind.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    /// Stamps the key, and counts as a hit or a miss.
    Read,
    /// Stamps the key.
    Write,
    /// Counts as a hit or a miss, like EXISTS, TYPE and TTL.
    Inspect,
    /// Leaves no trace.
    Peek,
}

impl Db<'_> {
    pub fn index(&self) -> usize {
        self.index
    }

    pub fn table(&self) -> &Table {
        self.table
    }

    pub fn now(&self) -> i64 {
        self.context.now
    }

    pub fn limits(&self) -> Limits {
        self.context.limits
    }

    /// The longest string that the running command may make. A log and a master's stream were
    /// checked against their own server's `proto-max-bulk-len`.
    #[inline]
    pub fn longest_string(&self) -> usize {
        if self.is_replaying() { Limits::LONGEST_STRING } else { self.limits().proto_max_bulk_len }
    }

    pub fn keyless<S: Keyless>(&self) -> Option<&S> {
        self.context.keyless.get()
    }

    /// A generator for one command, drawn from the store's one random source.
    pub fn rng(&mut self) -> Rng {
        self.context.rng.fork()
    }

    /// The position of a live key. It holds until the next lookup or write, which may move it.
    #[inline]
    pub fn find(&mut self, key: &[u8], intent: Intent) -> Option<usize> {
        let mut found = self.table.position(key);
        if let Some(position) = found.take_if(|position| self.is_expired_at(*position)) {
            self.expire_at(position, intent);
        }
        let Context { access, now, rng, stats, changes, .. } = &mut *self.context;
        if let (Some(position), Intent::Read | Intent::Write) = (found, intent) {
            let entry = self.table.entry(position);
            entry.set_stamp(access.touched(entry.stamp(), *now, rng));
        }
        match (found, intent) {
            (Some(_), Intent::Read | Intent::Inspect) => stats.keyspace_hits += 1,
            (None, Intent::Read | Intent::Inspect) => {
                stats.keyspace_misses += 1;
                changes.notify(EventClass::KEY_MISS, "keymiss", self.index, key);
            }
            _ => {}
        }
        found
    }

    #[inline]
    pub fn entry(&mut self, key: &[u8], intent: Intent) -> Option<&Entry> {
        self.find(key, intent).map(|position| self.table.entry(position))
    }

    /// Visit runs of `width` words, each of which starts with a key that is prefetched in good time.
    #[inline]
    pub fn each_key<W: AsRef<[u8]>>(
        &mut self,
        words: &[W],
        width: usize,
        mut visit: impl FnMut(&mut Self, &[W]),
    ) {
        for batch in words.chunks(PREFETCH_WIDTH * width) {
            if batch.len() > width {
                self.table.prefetch(batch.chunks(width).map(|run| &run[..1]));
            }
            batch.chunks_exact(width).for_each(|run| visit(self, run));
        }
    }

    /// Several entries at once.
    pub fn entries(&mut self, keys: &[impl AsRef<[u8]>], intent: Intent) -> Vec<Option<&Entry>> {
        let len = self.table.len();
        let mut found: Vec<_> = keys.iter().map(|key| self.find(key.as_ref(), intent)).collect();
        if self.table.len() != len {
            for (position, key) in found.iter_mut().zip(keys) {
                *position = position.and_then(|_| self.table.position(key.as_ref()));
            }
        }
        found.into_iter().map(|position| Some(self.table.entry(position?))).collect()
    }

    /// The object at `key`, for a command that reads it.
    #[inline]
    pub fn read<T: Stored>(&mut self, key: &[u8]) -> Result<Option<&T>> {
        self.entry(key, Intent::Read).map(Entry::as_object).transpose()
    }

    #[inline]
    pub fn string(&mut self, key: &[u8], intent: Intent) -> Result<Option<StrRef<'_>>> {
        self.entry(key, intent).map(Entry::as_string).transpose()
    }

    /// Tell WATCH and client-side caches of a key, though nothing may have changed.
    #[inline]
    pub fn outdate(&mut self, key: &[u8]) {
        self.context.changes.outdate(self.index, key, true);
    }

    /// Whether the running command is from a log, and russet wrote it there.
    pub fn is_replaying_own_log(&self) -> bool {
        self.context.replays_own_unit
    }

    /// Raise a keyspace event that goes with no write of its own.
    pub fn notify(&mut self, class: EventClass, name: &str, key: &[u8]) {
        self.context.changes.notify(class, name, self.index, key);
    }

    /// Add a command to the stream of effects, beside whatever the running command adds.
    pub fn record(&mut self, command: &[impl AsRef<[u8]>]) {
        self.context.effects.record(self.index, command);
    }

    /// Before storing a result of this size, which may have to be dumped and recorded whole.
    pub fn prepare_record(&mut self, size: usize) -> Result<()> {
        self.context.effects.reserve(size)?;
        room::fits(if self.context.effects.is_enabled() { 3 * size } else { 0 })
    }

    /// Record what the running command did, in place of the command as it was sent.
    #[inline]
    pub fn record_instead(&mut self, command: &[impl AsRef<[u8]>]) {
        self.context.effects.replaced = true;
        self.record(command);
    }

    /// Record the running command as commands that give a key its present value on any peer.
    pub fn record_rebuilding(&mut self, key: &[u8]) {
        self.record_instead(&[b"DEL", key]);
        let (table, effects) = (&*self.table, &mut self.context.effects);
        if let Some(at) = table.position(key).filter(|_| effects.is_enabled()) {
            let mut record = |words: &[&[u8]]| effects.record(self.index, words);
            rdb::rebuild(table.entry(at), table.deadline(at), true, &mut record);
        }
    }

    /// Store a result that a peer cannot work out, or might work out differently, and record that
    /// in place of the command. It takes about `size` bytes.
    pub fn record_result(
        &mut self,
        key: &[u8],
        size: usize,
        store: impl FnOnce(&mut Self),
    ) -> Result<()> {
        self.prepare_record(size)?;
        let marks = self.context.changes.marks();
        store(self);
        if self.context.changes.marks() != marks {
            self.record_rebuilding(key);
        }
        Ok(())
    }
}

impl Entry {
    #[inline]
    pub fn as_object<T: Stored>(&self) -> Result<&T> {
        self.stored().ok_or(Error::WRONG_TYPE)
    }

    #[inline]
    pub fn as_string(&self) -> Result<StrRef<'_>> {
        match self.value() {
            ValueRef::String(string) => Ok(string),
            _ => Err(Error::WRONG_TYPE),
        }
    }
}
