//! The keys of one database: dense entries in chunks, found through an [`Index`].
//!
//! Positions run from 0 to `len() - 1`, and removal moves the last entry into the hole. A chunk is
//! shared with any snapshot that is being written, and copied by the first write to it. A chunk has
//! a column of deadlines only while one of its keys has one, and a bound on the earliest, so that
//! the expiry sweep skips whole chunks.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use triomphe::{Arc, UniqueArc};

use super::census::Bin;
use super::indexes::Indexes;
use super::{Census, Entry};
use crate::memory;
use crate::structures::copies;
use crate::structures::index::Index;
use crate::types::Kind;

/// With the reference count, 511 entries and 511 deadlines each just fill an allocator size class,
/// and one that leaves little of its pages over.
pub const CHUNK: usize = 511;
const NEVER: i64 = i64::MIN;
const COLUMN: usize = memory::of_shared::<[i64; CHUNK]>();

#[derive(Clone)]
pub struct Chunk {
    entries: Arc<[Entry; CHUNK]>,
    deadlines: Option<Arc<[i64; CHUNK]>>,
    volatile: u16,
    /// No key here, and no element of one, expires before this.
    earliest: i64,
}

impl Chunk {
    fn new() -> Self {
        let entries = entries_from(|_| Entry::default());
        Self { entries, deadlines: None, volatile: 0, earliest: i64::MAX }
    }

    #[inline]
    pub fn entry(&self, slot: usize) -> &Entry {
        &self.entries[slot]
    }

    #[inline]
    pub fn deadline(&self, slot: usize) -> Option<i64> {
        Some(self.deadlines.as_ref()?[slot]).filter(|&deadline| deadline != NEVER)
    }

    /// How many of its keys have a deadline.
    pub fn volatile(&self) -> usize {
        self.volatile.into()
    }

    pub fn earliest(&self) -> i64 {
        self.earliest
    }
}

/// What an entry adds to its table's totals. Taken before an edit and settled after it.
#[derive(Clone, Copy)]
pub(super) struct Weight {
    pub(super) bytes: usize,
    /// Of its length.
    pub(super) bin: Bin,
    pub(super) element_deadline: Option<i64>,
}

#[derive(Clone, Default)]
pub struct Table {
    chunks: Vec<Chunk>,
    index: Index,
    len: usize,
    volatile: usize,
    deadline_sum: i128,
    with_element_deadlines: usize,
    /// The same count, for each type.
    timed_by_kind: [usize; Kind::ALL.len()],
    /// What entries and deadline columns have allocated.
    bytes: usize,
    census: Census,
    /// The bytes that writes have copied under snapshots. The meter of each snapshot holds it too.
    pub(super) copied: Arc<AtomicU64>,
    pub(super) indexes: Option<Box<Indexes>>,
}

impl Table {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// How many keys have a deadline.
    pub fn volatile(&self) -> usize {
        self.volatile
    }

    pub fn mean_deadline(&self) -> Option<i64> {
        self.deadline_sum.checked_div(self.volatile as i128).map(|mean| mean as i64)
    }

    /// How many values have elements with deadlines of their own.
    pub fn with_element_deadlines(&self) -> usize {
        self.with_element_deadlines
    }

    pub fn with_element_deadlines_of(&self, kind: Kind) -> usize {
        self.timed_by_kind[kind as usize]
    }

    pub fn heap_size(&self) -> usize {
        let chunks = self.chunks.len() * memory::of_shared::<[Entry; CHUNK]>();
        let indexes = self.indexes.as_ref().map_or(0, |indexes| indexes.heap_size());
        memory::of_vec(&self.chunks) + chunks + self.index.heap_size() + indexes + self.bytes
    }

    /// The part of [`Self::heap_size`] that is the index, deadlines and unused entries.
    pub fn overhead(&self) -> usize {
        let columns = self.chunks.iter().filter(|chunk| chunk.deadlines.is_some()).count();
        self.heap_size() - self.len * size_of::<Entry>() - (self.bytes - columns * COLUMN)
    }

    pub fn chunks(&self) -> &[Chunk] {
        &self.chunks
    }

    pub fn index(&self) -> &Index {
        &self.index
    }

    pub fn census(&self) -> &Census {
        &self.census
    }

    /// In the order of their positions.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        (0..self.len).map(|position| self.entry(position))
    }

    /// Where a key is, whether or not its deadline has passed.
    #[inline]
    pub fn position(&self, key: &[u8]) -> Option<usize> {
        self.index.find(
            self.index.hash(key),
            #[inline(always)]
            |at| self.entry(at).key() == key,
        )
    }

    #[inline]
    pub fn entry(&self, position: usize) -> &Entry {
        entry_in(&self.chunks, position)
    }

    #[inline]
    pub fn deadline(&self, position: usize) -> Option<i64> {
        self.chunks[position / CHUNK].deadline(position % CHUNK)
    }

    /// Start to load an entry, which may lie in two cache lines, and its deadline.
    #[inline]
    pub(super) fn prefetch_at(&self, position: usize) -> &Entry {
        let (chunk, slot) = (&self.chunks[position / CHUNK], position % CHUNK);
        let entry = chunk.entry(slot);
        memory::prefetch(entry);
        memory::prefetch(std::ptr::from_ref(entry).wrapping_byte_add(size_of::<Entry>() - 1));
        if let Some(deadlines) = &chunk.deadlines {
            memory::prefetch(&deadlines[slot]);
        }
        entry
    }

    /// Whether a snapshot still holds the entry's chunk.
    pub(super) fn is_shared(&self, position: usize) -> bool {
        !self.chunks[position / CHUNK].entries.is_unique()
    }

    /// Whether a snapshot is counting what writes copy.
    #[inline]
    pub(super) fn is_metered(&self) -> bool {
        !self.copied.is_unique()
    }

    /// Add an entry whose key is absent.
    pub(super) fn push(&mut self, entry: Entry) -> usize {
        let position = self.len;
        if position == self.chunks.len() * CHUNK {
            self.chunks.push(Chunk::new());
        }
        let hash = self.index.hash(entry.key());
        self.len += 1;
        let weight = entry.weight();
        self.census.change(|| entry.key(), None, Some(weight));
        *self.entry_mut(position) = entry;
        self.add_weight(position, weight);
        self.index.insert(hash, position, |at| entry_in(&self.chunks, at).key());
        self.note_stored(position, None);
        position
    }

    /// Swap in an entry with the same key, keeping the deadline.
    #[inline]
    pub(super) fn replace(&mut self, position: usize, entry: Entry) -> Entry {
        let old = std::mem::replace(self.entry_mut(position), entry);
        self.settle(position, old.weight(), self.entry(position).weight());
        old
    }

    pub(super) fn remove(&mut self, position: usize) -> Entry {
        let last = self.len - 1;
        self.index.swap_remove(position, last, |at| entry_in(&self.chunks, at).key());
        let deadline = self.deadline(last);
        self.set_deadline(last, None);
        let mut removed = std::mem::take(self.entry_mut(last));
        if position != last {
            self.expect_deadline(position, removed.element_deadline());
            std::mem::swap(self.entry_mut(position), &mut removed);
            self.set_deadline(position, deadline);
        }
        let weight = removed.weight();
        self.census.change(|| removed.key(), Some(weight), None);
        self.subtract_weight(weight);
        self.len = last;
        // One spare chunk stays, so that a size that hovers at a boundary does not churn.
        self.chunks.truncate(last / CHUNK + 2);
        self.note_removed(&removed);
        removed
    }

    /// An empty table that is indexed and counted in the same way.
    pub(super) fn emptied(&self) -> Self {
        self.emptied_as(self.index.is_by_slot())
    }

    pub(super) fn emptied_as(&self, is_by_slot: bool) -> Self {
        let index = if is_by_slot { Index::by_slot() } else { Index::default() };
        let mut table = Self { index, ..Self::default() };
        table.count_memory(self.census.memory().is_some());
        table
    }

    pub(super) fn count_memory(&mut self, is_counted: bool) {
        if !is_counted {
            self.census.forget_memory();
        } else if self.census.memory().is_none() {
            let entries = (0..self.len).map(|position| entry_in(&self.chunks, position));
            self.census.count_memory(self.index.is_by_slot(), entries);
        }
    }

    #[inline]
    pub(super) fn set_deadline(&mut self, position: usize, deadline: Option<i64>) {
        let (chunk, slot) = (&mut self.chunks[position / CHUNK], position % CHUNK);
        let (old, new) = (chunk.deadline(slot), deadline.map(|deadline| deadline.max(NEVER + 1)));
        if old == new {
            return;
        }
        let column = chunk.deadlines.get_or_insert_with(|| {
            self.bytes += COLUMN;
            Arc::new([NEVER; CHUNK])
        });
        if !column.is_unique() {
            self.copied.fetch_add(COLUMN as u64, Relaxed);
        }
        Arc::make_mut(column)[slot] = new.unwrap_or(NEVER);
        chunk.earliest = chunk.earliest.min(new.unwrap_or(i64::MAX));
        chunk.volatile = chunk.volatile - u16::from(old.is_some()) + u16::from(new.is_some());
        self.volatile = self.volatile - usize::from(old.is_some()) + usize::from(new.is_some());
        self.deadline_sum += i128::from(new.unwrap_or(0)) - i128::from(old.unwrap_or(0));
        if chunk.volatile == 0 {
            chunk.deadlines = None;
            self.bytes -= COLUMN;
        }
    }

    /// Mutable access. [`Self::settle`] must follow, with the weights before and after the edit.
    #[inline]
    pub(super) fn entry_mut(&mut self, position: usize) -> &mut Entry {
        let entries = &mut self.chunks[position / CHUNK].entries;
        if !entries.is_unique() {
            self.copied.fetch_add(unshare(entries), Relaxed);
        }
        &mut Arc::get_mut(entries).expect("only its table shares a chunk")[position % CHUNK]
    }

    #[inline(always)]
    pub(super) fn settle(&mut self, position: usize, before: Weight, after: Weight) {
        self.census.change(|| entry_in(&self.chunks, position).key(), Some(before), Some(after));
        self.subtract_weight(before);
        self.add_weight(position, after);
    }

    #[inline]
    fn add_weight(&mut self, position: usize, weight: Weight) {
        self.bytes += weight.bytes;
        if weight.element_deadline.is_some() {
            self.with_element_deadlines += 1;
            self.timed_by_kind[weight.bin.kind as usize] += 1;
        }
        self.expect_deadline(position, weight.element_deadline);
    }

    #[inline]
    fn subtract_weight(&mut self, weight: Weight) {
        self.bytes -= weight.bytes;
        if weight.element_deadline.is_some() {
            self.with_element_deadlines -= 1;
            self.timed_by_kind[weight.bin.kind as usize] -= 1;
        }
    }

    /// Have the sweep come to an entry's chunk in time for one of its elements.
    #[inline]
    fn expect_deadline(&mut self, position: usize, deadline: Option<i64>) {
        if let Some(deadline) = deadline {
            let chunk = &mut self.chunks[position / CHUNK];
            chunk.earliest = chunk.earliest.min(deadline);
        }
    }

    /// Make a chunk's bound on its earliest deadline exact.
    pub(super) fn tighten(&mut self, number: usize) {
        let with_elements = self.with_element_deadlines > 0;
        let Some(chunk) = self.chunks.get_mut(number) else { return };
        let of_keys = (0..CHUNK).filter_map(|slot| chunk.deadline(slot));
        let entries = if with_elements { &chunk.entries[..] } else { &[] };
        let of_elements = entries.iter().filter_map(Entry::element_deadline);
        chunk.earliest = of_keys.chain(of_elements).min().unwrap_or(i64::MAX);
    }
}

/// Give the bytes that were copied.
#[cold]
fn unshare(shared: &mut Arc<[Entry; CHUNK]>) -> u64 {
    let of_entries = copies::measure(|| *shared = entries_from(|slot| shared[slot].clone()));
    of_entries + memory::of_shared::<[Entry; CHUNK]>() as u64
}

/// Fill a chunk where it will lie. Making it first would take 40 KB of the caller's stack.
fn entries_from(entry: impl Fn(usize) -> Entry) -> Arc<[Entry; CHUNK]> {
    let mut entries = UniqueArc::<[Entry; CHUNK]>::new_uninit();
    let first = entries.as_mut_ptr().cast::<Entry>();
    // SAFETY: each slot is within the array, and all are written before it counts as made.
    unsafe {
        (0..CHUNK).for_each(|slot| first.add(slot).write(entry(slot)));
        UniqueArc::assume_init(entries).shareable()
    }
}

#[inline]
fn entry_in(chunks: &[Chunk], position: usize) -> &Entry {
    chunks[position / CHUNK].entry(position % CHUNK)
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;
    use crate::Rng;
    use crate::structures::Element;
    use crate::types::ValueRef;

    #[test]
    fn behaves_as_a_map_with_deadlines() {
        let (mut table, mut model, mut rng) = (Table::default(), HashMap::new(), Rng::with_seed(3));
        for step in 0..60_000 {
            let key = rng.u32(..4000).to_string().repeat(rng.usize(4..7)).into_bytes();
            let position = table.position(&key);
            assert_eq!(position.is_some(), model.contains_key(&key));
            if rng.i64(0..80_000) > step {
                let value = step.to_string().repeat(rng.usize(..6)).into_bytes();
                let entry = Entry::string(&key, Element::parse(&value));
                let position = position.unwrap_or_else(|| table.push(entry.clone()));
                let deadline = rng.bool().then_some(step);
                table.replace(position, entry);
                table.set_deadline(position, deadline);
                model.insert(key, (value, deadline));
            } else if let Some(position) = position {
                assert_eq!(table.remove(position).key(), key);
                model.remove(&key);
            }
        }
        assert_eq!(table.volatile(), model.values().filter(|held| held.1.is_some()).count());
        for (key, (value, deadline)) in model {
            let position = table.position(&key).unwrap();
            assert_eq!(table.deadline(position), deadline);
            let entry = table.remove(position);
            assert!(matches!(entry.value(), ValueRef::String(held) if held.bytes() == *value));
        }
        assert_eq!((table.len(), table.bytes, table.deadline_sum), (0, 0, 0));
    }
}
