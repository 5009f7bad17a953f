//! A page of elements with their indexes. Its *key* is the lowest index that it could hold.
//!
//! - A *block* covers 128 indexes from a multiple of 128. A bitmap says which have an element, and
//!   an element's position in the page is the count of the bits below its own.
//! - A *list* holds indexes that have the same high 32 bits as its key. Each element is labelled
//!   with the low 32.
//!
//! A node does not store its key, so methods take it.

use std::ops::Range;

use super::cells::Cells;
use super::item::Item;

pub const BLOCK_SPAN: u64 = 128;
pub const LIST_SPAN: u64 = 1 << 32;

#[inline]
pub fn block_key(index: u64) -> u64 {
    index & !(BLOCK_SPAN - 1)
}

#[derive(Clone)]
pub struct Node {
    cells: Cells,
    /// The halves of a `u128`, whose alignment would pad every node.
    bitmap: [u64; 2],
}

impl Node {
    pub fn block() -> Self {
        Self { cells: Cells::new(false), bitmap: [0; 2] }
    }

    pub fn list() -> Self {
        Self { cells: Cells::new(true), bitmap: [0; 2] }
    }

    #[inline]
    pub fn is_block(&self) -> bool {
        !self.cells.is_labelled()
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.cells.len()
    }

    pub fn heap_size(&self) -> usize {
        self.cells.heap_size()
    }

    pub fn relocated(&self) -> Self {
        Self { cells: self.cells.relocated(), bitmap: self.bitmap }
    }

    /// Whether it could hold an index that is no less than its key.
    #[inline]
    pub fn covers(&self, key: u64, index: u64) -> bool {
        index ^ key < if self.is_block() { BLOCK_SPAN } else { LIST_SPAN }
    }

    #[inline]
    pub fn get(&self, key: u64, index: u64) -> Option<Item<'_>> {
        let at = self.covers(key, index).then(|| self.find(index))?.ok()?;
        Some(self.cells.get(at))
    }

    /// Store an element at an index that the node covers, and say whether that was empty.
    #[inline]
    pub fn set(&mut self, index: u64, item: Item, bytes: &mut usize) -> bool {
        let found = self.find(index);
        match found {
            Ok(at) => self.cells.replace(at, item, bytes),
            Err(at) => {
                self.cells.insert(at, index as u32, item, bytes);
                if self.is_block() {
                    self.set_bits(self.bits() | 1 << (index % BLOCK_SPAN));
                }
            }
        }
        found.is_err()
    }

    /// Remove the elements from `low` to `high`, and count them.
    pub fn remove(&mut self, key: u64, low: u64, high: u64, bytes: &mut usize) -> usize {
        let Elements { positions, bits, .. } = self.elements(key, low, high);
        self.set_bits(self.bits() & !bits);
        self.cells.remove(positions.clone(), bytes);
        positions.len()
    }

    /// Those from `low` to `high`.
    #[inline]
    pub fn elements(&self, key: u64, low: u64, high: u64) -> Elements<'_> {
        // No element has the largest index.
        let end = high.saturating_add(1);
        let (positions, bits) = if self.is_block() {
            let [before, through] = [low, end].map(|index| self.bits_below(key, index));
            (before.count_ones() as usize..through.count_ones() as usize, through & !before)
        } else {
            (self.labels_below(key, low)..self.labels_below(key, end), 0)
        };
        Elements { cells: &self.cells, key, positions, bits }
    }

    pub fn all(&self, key: u64) -> Elements<'_> {
        Elements { cells: &self.cells, key, positions: 0..self.len(), bits: self.bits() }
    }

    /// The position of an index that the node covers, or where it would go.
    #[inline]
    fn find(&self, index: u64) -> Result<usize, usize> {
        let (at, is_there) = if !self.is_block() {
            let at = self.cells.labels_below(index as u32);
            (at, at < self.len() && self.cells.label(at) == index as u32)
        } else if self.len() == BLOCK_SPAN as usize {
            ((index % BLOCK_SPAN) as usize, true)
        } else {
            let bit = 1u128 << (index % BLOCK_SPAN);
            ((self.bits() & (bit - 1)).count_ones() as usize, self.bits() & bit != 0)
        };
        if is_there { Ok(at) } else { Err(at) }
    }

    #[inline]
    fn bits(&self) -> u128 {
        u128::from(self.bitmap[1]) << 64 | u128::from(self.bitmap[0])
    }

    #[inline]
    fn set_bits(&mut self, bits: u128) {
        self.bitmap = [bits as u64, (bits >> 64) as u64];
    }

    #[inline]
    fn bits_below(&self, key: u64, index: u64) -> u128 {
        match index.saturating_sub(key) {
            offset @ ..BLOCK_SPAN => self.bits() & ((1 << offset) - 1),
            _ => self.bits(),
        }
    }

    #[inline]
    fn labels_below(&self, key: u64, index: u64) -> usize {
        match index {
            _ if index <= key => 0,
            _ if self.covers(key, index) => self.cells.labels_below(index as u32),
            _ => self.len(),
        }
    }
}

/// Some of a node's elements, each after its index.
#[derive(Clone)]
pub struct Elements<'a> {
    cells: &'a Cells,
    key: u64,
    positions: Range<usize>,
    /// In a block, the bits of those positions.
    bits: u128,
}

impl<'a> Elements<'a> {
    #[inline(always)]
    fn listed(&self, at: usize) -> u64 {
        self.key & !(LIST_SPAN - 1) | u64::from(self.cells.label(at))
    }

    /// The elements alone, which spares working out their indexes.
    #[inline]
    pub fn items(self) -> impl DoubleEndedIterator<Item = Item<'a>> {
        self.positions.map(|at| self.cells.get(at))
    }
}

impl<'a> Iterator for Elements<'a> {
    type Item = (u64, Item<'a>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let at = self.positions.next()?;
        let index = if self.cells.is_labelled() {
            self.listed(at)
        } else {
            let offset = self.bits.trailing_zeros();
            self.bits &= self.bits - 1;
            self.key + u64::from(offset)
        };
        Some((index, self.cells.get(at)))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.positions.size_hint()
    }
}

impl DoubleEndedIterator for Elements<'_> {
    #[inline(always)]
    fn next_back(&mut self) -> Option<Self::Item> {
        let at = self.positions.next_back()?;
        let index = if self.cells.is_labelled() {
            self.listed(at)
        } else {
            let offset = self.bits.ilog2();
            self.bits ^= 1 << offset;
            self.key + u64::from(offset)
        };
        Some((index, self.cells.get(at)))
    }
}

impl ExactSizeIterator for Elements<'_> {}
