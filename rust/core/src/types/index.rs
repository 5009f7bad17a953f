//! A hash index from keys to positions in a dense array that someone else owns.
//!
//! It holds only 32-bit positions, five bytes a bucket. A small index is one table. A large one is
//! 256 shards that resize apart, so that no insertion rehashes more than a sliver of the keys.
//!
//! Owners keep their array dense by moving the last entry into a hole. Entries therefore only move
//! down, and a scan that walks down from the top meets every entry that stays: see [`scan_window`].

use std::hash::{BuildHasher, Hasher};
use std::ops::Range;
use std::sync::LazyLock;

use hashbrown::HashTable;

use crate::codec::slot::{SLOTS, key_slot};
use crate::memory;

const SHARDS: usize = 256;
const LARGEST_UNSHARDED: usize = 3584;
/// hashbrown reads a hash's low bits and top seven; the 16 bits from here choose the shard.
const SHARD_SHIFT: u32 = 32;

/// Keyed at random, so that a client cannot choose keys that collide.
static HASHER: LazyLock<ahash::RandomState> = LazyLock::new(ahash::RandomState::new);

#[derive(Clone)]
pub struct Index {
    shards: Box<[HashTable<u32>]>,
    table_bytes: usize,
}

impl Default for Index {
    fn default() -> Self {
        Self::with_shards(1)
    }
}

impl Index {
    /// An index with a shard for each cluster slot, which can list a slot's keys.
    pub fn by_slot() -> Self {
        Self::with_shards(SLOTS)
    }

    fn with_shards(count: usize) -> Self {
        Self { shards: vec![HashTable::new(); count].into(), table_bytes: 0 }
    }

    pub fn is_by_slot(&self) -> bool {
        self.shards.len() == SLOTS
    }

    /// The hash that the other methods take for `key`.
    #[inline]
    pub fn hash(&self, key: &[u8]) -> u64 {
        hash_key(key, self.is_by_slot())
    }

    #[inline]
    pub fn find(&self, hash: u64, mut is_match: impl FnMut(usize) -> bool) -> Option<usize> {
        let shard = &self.shards[self.shard_of(hash)];
        shard.find(hash, |&position| is_match(position as usize)).map(|&position| position as usize)
    }

    /// Add a key that is absent. `key_at` reads the owner's array, for when a table must resize.
    pub fn insert<'k>(&mut self, hash: u64, position: usize, key_at: impl Fn(usize) -> &'k [u8]) {
        let position = u32::try_from(position).expect("a table holds under 2^32 entries");
        if let [only] = &*self.shards
            && only.len() == LARGEST_UNSHARDED
        {
            let unsharded = std::mem::replace(self, Self::with_shards(SHARDS));
            for &moved in &unsharded.shards[0] {
                self.place(self.hash(key_at(moved as usize)), moved, &key_at);
            }
        }
        self.place(hash, position, &key_at);
    }

    /// Forget the key at `position`, while it and the last entry are both still in the array.
    /// The last entry, at `last`, is then found at `position`.
    pub fn swap_remove<'k>(
        &mut self,
        position: usize,
        last: usize,
        key_at: impl Fn(usize) -> &'k [u8],
    ) {
        let hash = self.hash(key_at(position));
        self.edit_shard(hash, &key_at, |shard, rehash| {
            shard.find_entry(hash, |&at| at as usize == position).expect("indexed").remove();
            if shard.len() * 4 < shard.capacity() {
                shard.shrink_to(shard.len() * 2, rehash);
            }
        });
        if position != last {
            let hash = self.hash(key_at(last));
            let shard = &mut self.shards[self.shard_of(hash)];
            *shard.find_mut(hash, |&at| at as usize == last).expect("indexed") = position as u32;
        }
    }

    /// The positions of the keys in a cluster slot. Only for an index made [`Self::by_slot`].
    pub fn in_slot(&self, slot: u16) -> impl ExactSizeIterator<Item = usize> {
        assert!(self.is_by_slot(), "the index is not sharded by slot");
        self.shards[usize::from(slot)].iter().map(|&position| position as usize)
    }

    pub fn heap_size(&self) -> usize {
        memory::allocation(size_of_val(&*self.shards)) + self.table_bytes
    }

    fn place<'k>(&mut self, hash: u64, position: u32, key_at: &impl Fn(usize) -> &'k [u8]) {
        self.edit_shard(hash, key_at, |shard, rehash| {
            shard.insert_unique(hash, position, rehash);
        });
    }

    #[inline]
    fn edit_shard<'k>(
        &mut self,
        hash: u64,
        key_at: &impl Fn(usize) -> &'k [u8],
        edit: impl FnOnce(&mut HashTable<u32>, &dyn Fn(&u32) -> u64),
    ) {
        let by_slot = self.is_by_slot();
        let shard = &mut self.shards[self.shard_of(hash)];
        let before = shard.allocation_size();
        edit(shard, &|&position| hash_key(key_at(position as usize), by_slot));
        let after = shard.allocation_size();
        if after != before {
            self.table_bytes += memory::allocation(after);
            self.table_bytes = self.table_bytes.saturating_sub(memory::allocation(before));
        }
    }

    #[inline]
    fn shard_of(&self, hash: u64) -> usize {
        let bits = u64::from((hash >> SHARD_SHIFT) as u16);
        match self.shards.len() {
            // x(4 - x)/3 gives the last shard twice the keys of the first. Shards then double one
            // after another instead of together, which evens out both latency and memory.
            SHARDS => ((bits * ((4 << 16) - bits) / 3) >> 24) as usize,
            SLOTS => bits as usize,
            _ => 0,
        }
    }
}

#[inline]
fn hash_key(key: &[u8], by_slot: bool) -> u64 {
    let mut hasher = HASHER.build_hasher();
    hasher.write(key);
    let hash = hasher.finish();
    if by_slot {
        (hash & !(0xffff << SHARD_SHIFT)) | (u64::from(key_slot(key)) << SHARD_SHIFT)
    } else {
        hash
    }
}

/// The positions that one step of a scan visits. Its start is the next cursor; 0 starts and ends.
pub fn scan_window(cursor: u64, count: usize, len: usize) -> Range<usize> {
    let end = if cursor == 0 { len } else { cursor.min(len as u64) as usize };
    end.saturating_sub(count)..end
}
