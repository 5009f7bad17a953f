//! One hash table of 32-bit positions, which a look-up reads in a single cache line.
//!
//! A bucket is 64 bytes: twelve one-byte tags, four overflow counts and twelve positions. A tag is
//! the top byte of a key's hash, or 0 for a free slot. A key whose bucket is full goes on to another
//! and is counted in each that it passes, so a search stops at a count of 0 and removal leaves no
//! tombstone. The number of buckets is 0 or a power of two.
//!
//! hashbrown keeps tags apart from positions, which costs a second miss, and cannot prefetch.

use wide::u8x16;

use crate::structures::PagedVec;

const SLOTS: usize = 12;
/// The table doubles when its buckets hold this many on average.
pub const FULL: usize = 10;
const FREE: u8 = 0;

#[derive(Clone, Default)]
#[repr(C, align(64))]
struct Bucket {
    /// The tags, then the overflow counts. A count that reaches 255 stays there.
    marks: [u8; 16],
    positions: [u32; SLOTS],
}

impl Bucket {
    #[inline(always)]
    fn slots_tagged(&self, tag: u8) -> impl Iterator<Item = usize> + use<> {
        let equal = u8x16::from_array(self.marks).simd_eq(u8x16::splat(tag));
        let mut slots = equal.to_bitmask() & ((1 << SLOTS) - 1);
        std::iter::from_fn(move || {
            let slot = std::num::NonZero::new(slots)?.trailing_zeros() as usize;
            slots &= slots - 1;
            Some(slot)
        })
    }

    #[inline]
    fn count_overflow(&mut self, hash: u64, change: i8) {
        let count = &mut self.marks[counter_of(hash)];
        if *count != u8::MAX {
            *count = count.wrapping_add_signed(change);
        }
    }
}

#[inline]
fn tag_of(hash: u64) -> u8 {
    ((hash >> 56) as u8).max(1)
}

#[inline]
fn counter_of(hash: u64) -> usize {
    SLOTS + (hash >> 54) as usize % 4
}

/// Where a search ended, and how many buckets it passed on the way.
struct Found {
    bucket: usize,
    slot: usize,
    position: u32,
    passed: usize,
}

/// It reads a hash's low 32 bits and top ten.
#[derive(Clone, Default)]
pub struct Shard {
    buckets: PagedVec<Bucket, 512>,
    bucket_count: u32,
    len: u32,
}

impl Shard {
    /// One that takes `count` positions before it is full.
    pub fn with_capacity(count: usize) -> Self {
        let buckets = if count == 0 { 0 } else { count.div_ceil(FULL).next_power_of_two() };
        Self {
            buckets: PagedVec::filled(Bucket::default(), buckets),
            bucket_count: buckets as u32,
            len: 0,
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len as usize
    }

    #[inline]
    pub fn capacity(&self) -> usize {
        self.bucket_count as usize * FULL
    }

    /// Copy every page that has another holder.
    pub fn unshare(&mut self) {
        self.buckets.unshare();
    }

    pub fn heap_size(&self) -> usize {
        self.buckets.heap_size()
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        let slots =
            self.buckets.iter().flat_map(|bucket| bucket.marks.iter().zip(bucket.positions));
        slots.filter(|(tag, _)| **tag != FREE).map(|(_, position)| position)
    }

    /// The same positions, from a bucket that any number picks, and round to it again.
    pub fn iter_from(&self, start: usize) -> impl Iterator<Item = u32> {
        let count = self.bucket_count as usize;
        let buckets = (0..count).map(move |step| &self.buckets[(start % count + step) % count]);
        let slots = buckets.flat_map(|bucket| bucket.marks.iter().zip(bucket.positions));
        slots.filter(|(tag, _)| **tag != FREE).map(|(_, position)| position)
    }

    #[inline]
    pub fn prefetch(&self, hash: u64) {
        self.buckets.prefetch(self.probe(hash, 0));
    }

    #[inline(always)]
    pub fn find(&self, hash: u64, is_match: impl FnMut(u32) -> bool) -> Option<u32> {
        self.search(hash, is_match).map(|found| found.position)
    }

    /// The caller sees to it that the table is not full.
    #[inline]
    pub fn insert(&mut self, hash: u64, position: u32) {
        for step in 0..self.bucket_count as usize {
            let number = self.probe(hash, step);
            let bucket = &mut self.buckets[number];
            if let Some(slot) = bucket.slots_tagged(FREE).next() {
                (bucket.marks[slot], bucket.positions[slot]) = (tag_of(hash), position);
                self.len += 1;
                return;
            }
            bucket.count_overflow(hash, 1);
        }
        unreachable!("a table grows before its last slot is taken");
    }

    #[inline]
    pub fn remove(&mut self, hash: u64, position: u32) {
        let found = self.search(hash, |held| held == position).expect("it is indexed");
        self.buckets[found.bucket].marks[found.slot] = FREE;
        self.len -= 1;
        for step in 0..found.passed {
            let number = self.probe(hash, step);
            self.buckets[number].count_overflow(hash, -1);
        }
    }

    #[inline]
    pub fn repoint(&mut self, hash: u64, old: u32, new: u32) {
        let found = self.search(hash, |held| held == old).expect("it is indexed");
        self.buckets[found.bucket].positions[found.slot] = new;
    }

    #[inline(always)]
    fn search(&self, hash: u64, mut is_match: impl FnMut(u32) -> bool) -> Option<Found> {
        for passed in 0..self.bucket_count as usize {
            let number = self.probe(hash, passed);
            let bucket = &self.buckets[number];
            for slot in bucket.slots_tagged(tag_of(hash)) {
                if is_match(bucket.positions[slot]) {
                    return Some(Found {
                        bucket: number,
                        slot,
                        position: bucket.positions[slot],
                        passed,
                    });
                }
            }
            if bucket.marks[counter_of(hash)] == 0 {
                break;
            }
        }
        None
    }

    /// The stride is odd, so a key comes to every bucket in turn.
    #[inline]
    fn probe(&self, hash: u64, step: usize) -> usize {
        let stride = (hash >> 55) as usize | 1;
        (hash as usize).wrapping_add(step * stride) & (self.bucket_count as usize).wrapping_sub(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_of_one_hash_are_all_found_and_removed() {
        let mut shard = Shard::with_capacity(640);
        (0..640).for_each(|position| shard.insert(7, position));
        for position in 0..640 {
            assert_eq!(shard.find(7, |held| held == position), Some(position));
            shard.remove(7, position);
            assert_eq!(shard.find(7, |held| held == position), None);
        }
        assert_eq!((shard.len(), shard.iter().count()), (0, 0));
    }
}
