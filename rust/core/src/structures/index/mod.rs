//! A hash index from keys to positions in a dense array, which its owner keeps.
//!
//! It holds only 32-bit positions, in 6 to 13 bytes a key. A small index is one [`Shard`]. A large
//! one is 256 that resize apart, so that no insertion rehashes more than 1% of the keys.
//!
//! Owners keep their array dense by moving the last entry into a hole. Entries therefore only move
//! down, and a scan that walks down from the top meets every entry that stays: see [`scan_window`].

mod shard;

use std::hash::{BuildHasher, Hasher};
use std::ops::Range;
use std::sync::LazyLock;

use smallvec::SmallVec;

use self::shard::Shard;
use super::copies;
use crate::codec::slot::{SLOTS, key_slot};
use crate::memory;

const SHARDS: usize = 256;
const LARGEST_UNSHARDED: usize = 256 * shard::FULL;
/// The 16 bits of a hash from here choose the shard, which reads only others.
const SHARD_SHIFT: u32 = 32;

/// Keyed at random, so that a client cannot choose keys that collide.
static HASHER: LazyLock<ahash::RandomState> = LazyLock::new(ahash::RandomState::new);

pub struct Index {
    shards: Box<[Shard]>,
    table_bytes: usize,
}

impl Clone for Index {
    fn clone(&self) -> Self {
        copies::note(memory::allocation(size_of_val(&*self.shards)));
        Self { shards: self.shards.clone(), table_bytes: self.table_bytes }
    }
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
        Self { shards: vec![Shard::default(); count].into(), table_bytes: 0 }
    }

    pub fn is_by_slot(&self) -> bool {
        self.shards.len() == SLOTS
    }

    /// The hash that the other methods take for `key`.
    #[inline]
    pub fn hash(&self, key: &[u8]) -> u64 {
        let mut hasher = HASHER.build_hasher();
        hasher.write(key);
        let hash = hasher.finish();
        if self.is_by_slot() {
            (hash & !(0xffff << SHARD_SHIFT)) | (u64::from(key_slot(key)) << SHARD_SHIFT)
        } else {
            hash
        }
    }

    #[inline(always)]
    pub fn find(&self, hash: u64, mut is_match: impl FnMut(usize) -> bool) -> Option<usize> {
        let found = self.shards[self.shard_of(hash)].find(
            hash,
            #[inline(always)]
            |at| is_match(at as usize),
        );
        found.map(|position| position as usize)
    }

    /// Start to load a key's bucket, and give its hash.
    #[inline]
    pub fn prefetch(&self, key: &[u8]) -> u64 {
        let hash = self.hash(key);
        self.prefetch_bucket(hash);
        hash
    }

    /// Start to load the link before that, which is a miss too when there is a shard for each slot.
    #[inline]
    pub fn prefetch_shard(&self, key: &[u8]) -> u64 {
        let hash = self.hash(key);
        memory::prefetch(&self.shards[self.shard_of(hash)]);
        hash
    }

    #[inline]
    pub fn prefetch_bucket(&self, hash: u64) {
        self.shards[self.shard_of(hash)].prefetch(hash);
    }

    /// Where a key most likely is, told without reading any key.
    #[inline]
    pub fn guess(&self, hash: u64) -> Option<usize> {
        self.find(hash, |_| true)
    }

    /// Add a key that is absent. `key_at` reads the owner's array, for when a table must resize.
    #[inline]
    pub fn insert<'k>(&mut self, hash: u64, position: usize, key_at: impl Fn(usize) -> &'k [u8]) {
        let position = u32::try_from(position).expect("a table holds under 2^32 entries");
        let shard = &self.shards[self.shard_of(hash)];
        if shard.len() == shard.capacity() {
            self.make_room(hash, &key_at);
        }
        self.shards[self.shard_of(hash)].insert(hash, position);
    }

    /// Forget the key at `position`, while it and the last entry are both still in the array.
    /// The last entry, at `last`, is then found at `position`.
    pub fn swap_remove<'k>(
        &mut self,
        position: usize,
        last: usize,
        key_at: impl Fn(usize) -> &'k [u8],
    ) {
        let (hash, last_hash) = (self.prefetch(key_at(position)), self.prefetch(key_at(last)));
        let number = self.shard_of(hash);
        let shard = &mut self.shards[number];
        shard.remove(hash, position as u32);
        if shard.len() * 4 < shard.capacity()
            && (shard.capacity() > shard::FULL || shard.len() == 0)
        {
            let capacity = shard.len() * 2;
            self.resize(number, capacity, &key_at);
        }
        if position != last {
            self.shards[self.shard_of(last_hash)].repoint(last_hash, last as u32, position as u32);
        }
        // Removals come in runs, and the next will move this key.
        if let Some(next) = last.checked_sub(1) {
            self.prefetch(key_at(next));
        }
    }

    /// The positions of the keys in a cluster slot. Only for an index made [`Self::by_slot`].
    pub fn in_slot(&self, slot: u16) -> impl ExactSizeIterator<Item = usize> {
        assert!(self.is_by_slot(), "the index is not sharded by slot");
        let shard = &self.shards[usize::from(slot)];
        let mut positions = shard.iter();
        (0..shard.len()).map(move |_| positions.next().expect("it counts them") as usize)
    }

    /// As [`Self::in_slot`], from a place that any number picks. A caller that removes what it
    /// finds would otherwise pass ever more empty buckets.
    pub fn in_slot_from(&self, slot: u16, start: usize) -> impl Iterator<Item = usize> {
        assert!(self.is_by_slot(), "the index is not sharded by slot");
        self.shards[usize::from(slot)].iter_from(start).map(|position| position as usize)
    }

    /// Copy every page that has another holder.
    pub fn unshare(&mut self) {
        self.shards.iter_mut().for_each(Shard::unshare);
    }

    pub fn heap_size(&self) -> usize {
        memory::allocation(size_of_val(&*self.shards)) + self.table_bytes
    }

    /// Make a full shard take one more key.
    #[cold]
    fn make_room<'k>(&mut self, hash: u64, key_at: &impl Fn(usize) -> &'k [u8]) {
        if matches!(&*self.shards, [only] if only.len() == LARGEST_UNSHARDED) {
            let unsharded = std::mem::replace(self, Self::with_shards(SHARDS));
            for moved in unsharded.shards[0].iter() {
                let hash = self.hash(key_at(moved as usize));
                self.make_room(hash, key_at);
                self.shards[self.shard_of(hash)].insert(hash, moved);
            }
        }
        let number = self.shard_of(hash);
        if self.shards[number].len() == self.shards[number].capacity() {
            self.resize(number, self.shards[number].len() + 1, key_at);
        }
    }

    #[cold]
    fn resize<'k>(&mut self, number: usize, capacity: usize, key_at: &impl Fn(usize) -> &'k [u8]) {
        let (old, mut new) =
            (std::mem::take(&mut self.shards[number]), Shard::with_capacity(capacity));
        // The keys lie all over the owner's array. In a loop of their own, their misses overlap.
        let (mut positions, mut keys) = (old.iter(), SmallVec::<[_; 64]>::new());
        loop {
            keys.extend(positions.by_ref().take(64).map(|at| (at, key_at(at as usize))));
            keys.iter().for_each(|&(_, key)| memory::prefetch(key));
            if keys.is_empty() {
                break;
            }
            keys.drain(..).for_each(|(position, key)| new.insert(self.hash(key), position));
        }
        self.table_bytes = self.table_bytes + new.heap_size() - old.heap_size();
        self.shards[number] = new;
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

/// The positions that one step of a scan visits. Its start is the next cursor; 0 starts and ends.
pub fn scan_window(cursor: u64, count: usize, len: usize) -> Range<usize> {
    let end = if cursor == 0 { len } else { cursor.min(len as u64) as usize };
    end.saturating_sub(count)..end
}
