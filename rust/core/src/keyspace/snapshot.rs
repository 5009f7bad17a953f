//! The keyspace at one instant, which another thread can read while writes go on.
//!
//! Taking one costs a reference count for each chunk of 511 keys. The reader lets go of each chunk
//! as it passes, so writers copy only chunks that it has yet to reach. A large value is
//! shared in its turn, and a write copies the pages of it that it touches.

use std::sync::atomic::{AtomicU64, Ordering};

use triomphe::Arc;

use super::table::{CHUNK, Chunk};
use super::{AccessPolicy, Entry, Keyspace, Usage};
use crate::types::KeylessStates;

pub struct Snapshot {
    /// The databases that hold keys, in order.
    pub tables: Vec<TableSnapshot>,
    pub keyless: KeylessStates,
    pub stamps: Stamps,
}

/// Counts the bytes that writes copy from the moment that it is made, for as long as it lives.
pub struct CopyMeter(Vec<(Arc<AtomicU64>, u64)>);

impl CopyMeter {
    pub fn bytes(&self) -> u64 {
        self.0.iter().map(|(count, start)| count.load(Ordering::Relaxed) - start).sum()
    }
}

/// What it takes to read the stamps of a snapshot's entries.
#[derive(Clone, Copy)]
pub struct Stamps {
    access: AccessPolicy,
    now: i64,
}

impl Stamps {
    /// How a key has been used, if eviction goes by that.
    #[inline]
    pub fn usage_of(&self, entry: &Entry) -> Option<Usage> {
        self.access.ranks_by_usage().then(|| self.access.usage(entry.stamp(), self.now))
    }
}

pub struct TableSnapshot {
    pub index: usize,
    pub len: usize,
    pub volatile: usize,
    pub with_element_deadlines: usize,
    chunks: Vec<Chunk>,
}

impl Keyspace {
    pub fn copy_meter(&self) -> CopyMeter {
        let counts = self.tables.iter().map(|table| &table.copied);
        CopyMeter(counts.map(|count| (Arc::clone(count), count.load(Ordering::Relaxed))).collect())
    }

    /// Take another keyspace's keys and its rules for values, in place of those here. The two share
    /// chunks and pages, as with a snapshot, but either may write.
    pub fn share_from(&mut self, original: &Self) {
        self.tables = original.tables.clone();
        self.tables.iter_mut().for_each(|table| table.copied = Arc::default());
        self.context.keyless = original.context.keyless.clone();
        self.context.limits = original.context.limits;
        self.context.access = original.context.access;
    }

    pub fn snapshot(&self) -> Snapshot {
        let occupied = self.tables.iter().enumerate().filter(|(_, table)| !table.is_empty());
        let tables = occupied.map(|(index, table)| TableSnapshot {
            index,
            len: table.len(),
            volatile: table.volatile(),
            with_element_deadlines: table.with_element_deadlines(),
            chunks: table.chunks().to_vec(),
        });
        let stamps = Stamps { access: self.context.access, now: self.context.now };
        Snapshot { tables: tables.collect(), keyless: self.context.keyless.clone(), stamps }
    }
}

impl TableSnapshot {
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        let slots = self.chunks.iter().flat_map(|chunk| (0..CHUNK).map(|slot| chunk.entry(slot)));
        slots.take(self.len)
    }

    /// Visit each entry with its deadline, letting go of each chunk that has been visited.
    pub fn try_for_each<E>(
        self,
        mut visit: impl FnMut(&Entry, Option<i64>) -> Result<(), E>,
    ) -> Result<(), E> {
        for (number, chunk) in self.chunks.into_iter().enumerate() {
            for slot in 0..self.len.saturating_sub(number * CHUNK).min(CHUNK) {
                visit(chunk.entry(slot), chunk.deadline(slot))?;
            }
        }
        Ok(())
    }
}
