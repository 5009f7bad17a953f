//! How many keys of each type a table has in each range of sizes, kept up as they change.
//!
//! Bin 0 counts a size of zero, and bin `n` the sizes from 2^(n-1) up to 2^n. Lengths are always
//! counted. Bytes of memory, by range and by cluster slot, are counted only on request, since they
//! change with nearly every write.

use super::Entry;
use super::table::Weight;
use crate::codec::slot::{SLOTS, key_slot};
use crate::types::Kind;

const BINS: usize = usize::BITS as usize + 1;

/// A type and a range of sizes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Bin {
    pub(super) kind: Kind,
    number: u8,
}

impl Bin {
    #[inline]
    pub(super) fn of(kind: Kind, size: usize) -> Self {
        Self { kind, number: (usize::BITS - size.leading_zeros()) as u8 }
    }
}

/// One for each type. They take no memory until there is a key.
#[derive(Clone, Default)]
pub struct Histograms(Vec<[u32; BINS]>);

impl Histograms {
    /// The least size of each bin that has keys of this type, and how many it has.
    pub fn of(&self, kind: Kind) -> impl Iterator<Item = (usize, u32)> {
        let counts = self.0.get(kind as usize).into_iter().flatten().copied();
        let least_sizes = std::iter::once(0).chain((0..usize::BITS).map(|power| 1 << power));
        least_sizes.zip(counts).filter(|&(_, count)| count > 0)
    }

    #[inline]
    fn count(&mut self, bin: Bin) -> &mut u32 {
        if self.0.is_empty() {
            self.allocate();
        }
        &mut self.0[bin.kind as usize][usize::from(bin.number)]
    }

    #[cold]
    fn allocate(&mut self) {
        self.0 = vec![[0; BINS]; Kind::ALL.len()];
    }
}

#[derive(Clone, Default)]
pub struct Census {
    lengths: Histograms,
    memory: Option<Box<MemoryCensus>>,
}

/// Its sizes are those of MEMORY USAGE.
#[derive(Clone)]
pub struct MemoryCensus {
    pub sizes: Histograms,
    /// Empty unless the table is indexed by slot.
    by_slot: Vec<usize>,
}

impl Census {
    pub fn lengths(&self) -> &Histograms {
        &self.lengths
    }

    pub fn memory(&self) -> Option<&MemoryCensus> {
        self.memory.as_deref()
    }

    /// Start to count bytes, with the entries that there are.
    pub(super) fn count_memory<'a>(
        &mut self,
        is_by_slot: bool,
        entries: impl Iterator<Item = &'a Entry>,
    ) {
        let by_slot = vec![0; if is_by_slot { SLOTS } else { 0 }];
        let mut memory = MemoryCensus { sizes: Histograms::default(), by_slot };
        entries.for_each(|entry| memory.change(entry.key(), None, Some(entry.weight())));
        self.memory = Some(Box::new(memory));
    }

    pub(super) fn forget_memory(&mut self) {
        self.memory = None;
    }

    /// Count a key's change. It has no weight before it is added, and none once it is removed.
    #[inline(always)]
    pub(super) fn change<'k>(
        &mut self,
        key: impl FnOnce() -> &'k [u8],
        before: Option<Weight>,
        after: Option<Weight>,
    ) {
        let (left, entered) = (before.map(|weight| weight.bin), after.map(|weight| weight.bin));
        if left != entered {
            left.inspect(|&bin| *self.lengths.count(bin) -= 1);
            entered.inspect(|&bin| *self.lengths.count(bin) += 1);
        }
        if let Some(memory) = &mut self.memory {
            memory.change(key(), before, after);
        }
    }
}

impl MemoryCensus {
    pub fn in_slot(&self, slot: u16) -> usize {
        self.by_slot.get(usize::from(slot)).copied().unwrap_or(0)
    }

    #[cold]
    fn change(&mut self, key: &[u8], before: Option<Weight>, after: Option<Weight>) {
        let size = |weight: Weight| size_of::<Entry>() + weight.bytes;
        before.inspect(|&old| *self.sizes.count(Bin::of(old.bin.kind, size(old))) -= 1);
        after.inspect(|&new| *self.sizes.count(Bin::of(new.bin.kind, size(new))) += 1);
        if !self.by_slot.is_empty() {
            let bytes = &mut self.by_slot[usize::from(key_slot(key))];
            *bytes = *bytes + after.map_or(0, size) - before.map_or(0, size);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::Rng;
    use crate::keyspace::{Deadline, Keyspace, Table, Transfer};
    use crate::structures::Element;
    use crate::types::Limits;
    use crate::types::hash::Hash;

    fn change_at_random(keyspace: &mut Keyspace, rng: &mut Rng) {
        let (key, other, field) = ([rng.u8(..40)], [rng.u8(..40)], [rng.u8(..9)]);
        let (value, mut db) = (vec![b'7'; rng.usize(..1 << rng.clone().u8(..12))], keyspace.db(0));
        match rng.u8(..100) {
            0 => keyspace.flush(None, false),
            1..10 => _ = db.remove(&key),
            10..20 => {
                _ = keyspace.transfer((0, &key), (0, &other), Transfer::Rename { replace: true })
            }
            20..30 => db.set_string(&key, Element::parse(&value), Deadline::Never, "set"),
            step => {
                let Ok(mut hash) = db.write_or_create(&key, Hash::default) else { return };
                if step < 80 {
                    hash.edit("hset").set(&field, &value, false, &Limits::default());
                } else if hash.get(&field).is_some() {
                    hash.edit("hdel").remove(&field);
                }
            }
        }
    }

    fn recounted(table: &Table, kind: Kind, size: fn(&Entry) -> usize) -> Vec<(usize, u32)> {
        let mut counts = BTreeMap::new();
        for entry in table.entries().filter(|entry| entry.value().kind() == kind) {
            *counts.entry(size(entry).checked_ilog2().map_or(0, |log| 1 << log)).or_default() += 1;
        }
        counts.into_iter().collect()
    }

    #[test]
    fn every_count_equals_a_recount() {
        let (mut keyspace, mut rng) = (Keyspace::new(1, 0), Rng::with_seed(4));
        let usage = |entry: &Entry| size_of::<Entry>() + entry.heap_size();
        keyspace.index_by_slot();
        (0..200).for_each(|_| change_at_random(&mut keyspace, &mut rng));
        keyspace.count_memory(true);
        for _ in 0..3000 {
            change_at_random(&mut keyspace, &mut rng);
            let table = &keyspace.tables()[0];
            let memory = table.census().memory().unwrap();
            for &kind in Kind::ALL {
                let lengths = recounted(table, kind, |entry| entry.value().len());
                assert_eq!(table.census().lengths().of(kind).collect::<Vec<_>>(), lengths);
                assert_eq!(
                    memory.sizes.of(kind).collect::<Vec<_>>(),
                    recounted(table, kind, usage)
                );
            }
            for slot in (0..40).map(|key| key_slot(&[key])) {
                let held = table.index().in_slot(slot).map(|at| usage(table.entry(at)));
                assert_eq!(memory.in_slot(slot), held.sum::<usize>());
            }
        }
    }
}
