//! One table of a cuckoo filter: a power of two of buckets, each of a few one-byte cells.
//!
//! A cell holds an item's fingerprint, or 0. An item has two buckets, and either follows from the
//! other and the fingerprint, so a fingerprint can move without its item.

use ahash::AHashMap;

use crate::codec::murmur;
use crate::structures::PagedBytes;

pub const VACANT: u8 = 0;

#[derive(Clone, Copy)]
pub struct Item {
    pub fingerprint: u8,
    /// Its low bits are one of the item's buckets.
    pub hash: u64,
}

impl Item {
    #[inline]
    pub fn of(bytes: &[u8]) -> Self {
        let hash = murmur::hash64(bytes, 0);
        Self { fingerprint: (hash % 255) as u8 + 1, hash }
    }

    #[inline]
    fn in_other_bucket(self) -> Self {
        Self { hash: self.hash ^ (u64::from(self.fingerprint) * 0x5bd1_e995), ..self }
    }
}

#[derive(Clone)]
pub struct Table {
    pub cells: PagedBytes,
    pub buckets: u64,
}

impl Table {
    /// The first cell in the item's two buckets that holds `byte`.
    #[inline]
    pub fn find(&self, item: Item, width: usize, byte: u8) -> Option<usize> {
        self.cells.prefetch(self.bucket(item.in_other_bucket(), width).start);
        let within = |item| self.bucket(item, width).find(|&cell| self.cells[cell] == byte);
        within(item).or_else(|| within(item.in_other_bucket()))
    }

    /// A bucket that is both of the item's counts twice.
    pub fn count(&self, item: Item, width: usize) -> usize {
        let cells = self.bucket(item, width).chain(self.bucket(item.in_other_bucket(), width));
        cells.filter(|&cell| self.cells[cell] == item.fingerprint).count()
    }

    /// The new contents of some cells, which make room for an item whose buckets are full.
    ///
    /// Each step puts the homeless fingerprint in the place of another, which then tries its other
    /// bucket. The victim is the next cell in turn, and not a random one.
    pub fn displace(&self, mut item: Item, width: usize, steps: u16) -> Option<Vec<(usize, u8)>> {
        let mut changed = AHashMap::new();
        for step in 0..usize::from(steps) {
            let victim = self.bucket(item, width).start + step % width;
            let held = changed.insert(victim, item.fingerprint).unwrap_or(self.cells[victim]);
            item = Item { fingerprint: held, ..item }.in_other_bucket();
            if let Some(vacant) = self.bucket(item, width).find(|&at| self.cells[at] == VACANT) {
                return Some(changed.into_iter().chain([(vacant, item.fingerprint)]).collect());
            }
        }
        None
    }

    #[inline]
    fn bucket(&self, item: Item, width: usize) -> std::ops::Range<usize> {
        let start = (item.hash & (self.buckets - 1)) as usize * width;
        start..start + width
    }
}
