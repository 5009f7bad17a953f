//! Secondary indexes, which find a table's keys by what their values hold.
//!
//! A table owns its indexes, so they go wherever it goes: SWAPDB takes them along, and a table that
//! is flushed or loaded starts with none. An index is built from the table when it is first asked
//! for. Until then a write pays for one test of a null pointer.
//!
//! From then on, a key that an index covers becomes *dirty* in the four places through which every
//! change passes: `Table::push`, `Table::remove`, `Db::put` and the end of a `Write`. The indexes
//! catch up with the dirty keys before a query, and whenever [`MOST_DIRTY`] have gathered. An index
//! knows a value by its key, since positions move.

use std::any::Any;

use ahash::HashSet;

use super::{Db, Entry, Table};
use crate::Result;
use crate::structures::SmallBytes;

/// This bounds the work that one write or query does for others, and the memory that is held for
/// keys which are gone.
const MOST_DIRTY: usize = 64;

pub trait SecondaryIndex: Any + Send + Sync {
    /// Whether it would hold this entry. It is asked at every write, so it must be quick.
    fn covers(&self, entry: &Entry) -> bool;

    /// Whether an edit that has left the entry like this may concern the index.
    fn is_outdated_by_edit(&self, entry: &Entry) -> bool {
        self.covers(entry)
    }

    /// Forget what a key held, and take in the entry that it has now, if that is covered.
    fn update(&mut self, key: &[u8], entry: Option<&Entry>);

    /// The bytes that it has allocated, in constant time.
    fn heap_size(&self) -> usize;
}

#[derive(Default)]
pub(super) struct Indexes {
    all: Vec<Box<dyn SecondaryIndex>>,
    dirty: HashSet<SmallBytes>,
}

/// The clone of a table builds its own indexes, if it is ever asked for them.
impl Clone for Indexes {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl Indexes {
    pub(super) fn heap_size(&self) -> usize {
        self.all.iter().map(|index| index.heap_size()).sum()
    }

    /// An entry has come into the table or has left it.
    #[inline(never)]
    fn note(&mut self, entry: &Entry) {
        if self.all.iter().any(|index| index.covers(entry)) {
            self.dirty.insert(SmallBytes::new(entry.key()));
        }
    }

    fn get<I: SecondaryIndex>(&self) -> Option<&I> {
        self.all.iter().find_map(|index| (&**index as &dyn Any).downcast_ref())
    }

    fn catch_up(&mut self, table: &Table) {
        for key in self.dirty.drain() {
            let entry = table.position(&key).map(|position| table.entry(position));
            for index in &mut self.all {
                index.update(&key, entry.filter(|entry| index.covers(entry)));
            }
        }
    }
}

impl Table {
    /// Tell the indexes of an entry that has been stored, and of the one that it has replaced.
    #[inline(always)]
    pub(super) fn note_stored(&mut self, position: usize, old: Option<&Entry>) {
        if self.indexes.is_some() {
            self.tell_indexes(|indexes, table| {
                old.into_iter().chain([table.entry(position)]).for_each(|it| indexes.note(it));
            });
        }
    }

    #[inline(always)]
    pub(super) fn note_removed(&mut self, entry: &Entry) {
        if self.indexes.is_some() {
            self.tell_indexes(|indexes, _| indexes.note(entry));
        }
    }

    #[inline(always)]
    pub(super) fn note_edited(&mut self, position: usize) {
        if self.indexes.is_some() {
            self.tell_indexes(|indexes, table| {
                let entry = table.entry(position);
                if indexes.all.iter().any(|index| index.is_outdated_by_edit(entry)) {
                    indexes.dirty.insert(SmallBytes::new(entry.key()));
                }
            });
        }
    }

    /// If an index panics, all of them are dropped, and the next query builds its own again.
    #[inline(never)]
    fn tell_indexes(&mut self, tell: impl FnOnce(&mut Indexes, &Self)) {
        let mut indexes = self.indexes.take().unwrap_or_default();
        tell(&mut indexes, self);
        if indexes.dirty.len() >= MOST_DIRTY {
            indexes.catch_up(self);
        }
        self.indexes = Some(indexes);
    }
}

impl Db<'_> {
    /// This database's index of type `I`, up to date. If there is none yet, `make` gives an empty
    /// one, which is filled from the table. It may hold keys that have expired.
    pub fn secondary_index<I: SecondaryIndex>(
        &mut self,
        make: impl FnOnce(&Table) -> Result<I>,
    ) -> Result<&I> {
        let table = &mut *self.table;
        let mut made = None;
        if table.indexes.as_ref().is_none_or(|indexes| indexes.get::<I>().is_none()) {
            let index = made.insert(make(table)?);
            for entry in table.entries() {
                if index.covers(entry) {
                    index.update(entry.key(), Some(entry));
                }
            }
        }
        table.tell_indexes(|indexes, table| {
            indexes.catch_up(table);
            indexes.all.extend(made.map(|index| Box::new(index) as Box<dyn SecondaryIndex>));
        });
        Ok(table.indexes.as_ref().and_then(|indexes| indexes.get()).expect("it was just made"))
    }
}
