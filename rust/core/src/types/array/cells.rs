//! A short sequence of elements in one page: slots from the front, and strings from the back.
//!
//! ```text
//! | slot 0 | slot 1 | ... free ... | string | garbage | string |
//! ```
//!
//! A slot is a *cell* of 8 bytes and, if the page is labelled, a label of 4. The low bits of a cell
//! say what the others are:
//!
//! | Low bits | The rest |
//! |---|---|
//! | `00` | An integer |
//! | `01` | A [`Decimal`] |
//! | `10` | The address of a string of over 1 KB, which is a [`Long`] |
//! | `011` | The length of a string of up to 7 bytes, and those bytes |
//! | `111` | The length of any other string, and its distance from the page's end |
//!
//! The buffer fills its size class. It is written anew, without the garbage, when the two ends meet
//! or when much of it is unused. Every `Cells` has a count of its own on each of its long strings,
//! whether or not it shares its buffer.

use std::ops::Range;

use super::decimal::Decimal;
use super::item::Item;
use super::long::Long;
use crate::memory::allocation;
use crate::structures::Page;

const CELL: usize = 8;
const LABEL: usize = 4;
const LONGEST_IN_CELL: usize = CELL - 1;
const LONGEST_IN_PAGE: usize = 1024;

const INT: u64 = 0b00;
const DECIMAL: u64 = 0b01;
const LONG: u64 = 0b10;
const IN_CELL: u64 = 0b011;
const IN_PAGE: u64 = 0b111;

#[derive(Clone, Copy)]
struct Cell(u64);

impl Cell {
    #[inline]
    fn in_page(distance: usize, len: usize) -> Self {
        Self((distance as u64) << 32 | (len as u64) << 8 | IN_PAGE)
    }

    /// The distance and the length, if it is a string in the page.
    #[inline]
    fn place(self) -> Option<(usize, usize)> {
        (self.0 & 0b111 == IN_PAGE).then_some(((self.0 >> 32) as usize, (self.0 as u32 >> 8) as _))
    }
}

/// Methods that take `bytes` keep that sum of heap sizes right.
pub struct Cells {
    buffer: Page<u8>,
    /// The bytes in use at the back, garbage included.
    text: u32,
    garbage: u32,
    len: u16,
    is_labelled: bool,
    may_hold_long: bool,
}

impl Cells {
    pub fn new(is_labelled: bool) -> Self {
        let buffer = Page::default();
        Self { buffer, text: 0, garbage: 0, len: 0, is_labelled, may_hold_long: false }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len.into()
    }

    #[inline]
    pub fn is_labelled(&self) -> bool {
        self.is_labelled
    }

    pub fn heap_size(&self) -> usize {
        self.buffer.heap_size() + self.longs(0..self.len()).map(Long::heap_size).sum::<usize>()
    }

    #[inline(always)]
    pub fn get(&self, at: usize) -> Item<'_> {
        let cell = self.cell(at);
        match cell.0 & 0b11 {
            INT => Item::Int(cell.0 as i64 >> 2),
            DECIMAL => Item::Decimal(Decimal(cell.0 >> 2)),
            // SAFETY: `encode` gave the cell a count, which only `&mut self` can release.
            LONG => Item::Long(unsafe { Long::at(cell.0 ^ LONG) }),
            _ => Item::Bytes(match cell.place() {
                Some((distance, len)) => &self.buffer[self.buffer.len() - distance..][..len],
                None => &self.buffer[at * self.slot() + 1..][..usize::from(cell.0 as u8 >> 3)],
            }),
        }
    }

    #[inline]
    pub fn label(&self, at: usize) -> u32 {
        u32::from_le_bytes(self.read(at * (CELL + LABEL) + CELL))
    }

    /// How many of the labels, which must be in order, are less than this one.
    #[inline]
    pub fn labels_below(&self, label: u32) -> usize {
        let (slots, _) = self.buffer[..self.slots_end()].as_chunks::<{ CELL + LABEL }>();
        slots.partition_point(|&[.., a, b, c, d]| u32::from_le_bytes([a, b, c, d]) < label)
    }

    /// A page without labels ignores `label`.
    #[inline]
    pub fn insert(&mut self, at: usize, label: u32, item: Item, bytes: &mut usize) {
        let slot = self.slot();
        self.make_room(slot + bytes_in_page(item), bytes);
        let (start, end) = (at * slot, self.slots_end());
        if start < end {
            self.buffer.copy_within(start..end, start + slot);
        }
        if self.is_labelled {
            self.buffer[start + CELL..][..LABEL].copy_from_slice(&label.to_le_bytes());
        }
        let cell = self.encode(item, bytes);
        self.set_cell(at, cell);
        self.len += 1;
    }

    #[inline]
    pub fn replace(&mut self, at: usize, item: Item, bytes: &mut usize) {
        if let (Some((distance, len)), Item::Bytes(new)) = (self.cell(at).place(), item)
            && (LONGEST_IN_CELL + 1..=len).contains(&new.len())
        {
            let start = self.buffer.len() - distance;
            self.buffer[start..][..new.len()].copy_from_slice(new);
            self.set_cell(at, Cell::in_page(distance, new.len()));
            self.garbage += (len - new.len()) as u32;
        } else {
            self.clear(at, bytes);
            self.make_room(bytes_in_page(item), bytes);
            let cell = self.encode(item, bytes);
            self.set_cell(at, cell);
        }
        self.trim(bytes);
    }

    pub fn remove(&mut self, positions: Range<usize>, bytes: &mut usize) {
        positions.clone().for_each(|at| self.clear(at, bytes));
        let (slot, end) = (self.slot(), self.slots_end());
        self.buffer.copy_within(positions.end * slot..end, positions.start * slot);
        self.len -= positions.len() as u16;
        self.trim(bytes);
    }

    /// An equal page in a new buffer.
    pub fn relocated(&self) -> Self {
        self.with_buffer(self.buffer.to_vec().into())
    }

    fn with_buffer(&self, buffer: Page<u8>) -> Self {
        self.longs(0..self.len()).for_each(|long| _ = long.retain());
        Self { buffer, ..*self }
    }

    #[inline(always)]
    fn slot(&self) -> usize {
        CELL + LABEL * usize::from(self.is_labelled)
    }

    #[inline]
    fn slots_end(&self) -> usize {
        self.len() * self.slot()
    }

    #[inline(always)]
    fn read<const N: usize>(&self, start: usize) -> [u8; N] {
        self.buffer[start..start + N].try_into().expect("the range has that length")
    }

    #[inline(always)]
    fn cell(&self, at: usize) -> Cell {
        assert!(at < self.len(), "only a slot in use holds a cell");
        Cell(u64::from_le_bytes(self.read(at * self.slot())))
    }

    #[inline]
    fn set_cell(&mut self, at: usize, cell: Cell) {
        let start = at * self.slot();
        self.buffer[start..start + CELL].copy_from_slice(&cell.0.to_le_bytes());
    }

    fn longs(&self, positions: Range<usize>) -> impl Iterator<Item = Long<'_>> {
        let positions = if self.may_hold_long { positions } else { 0..0 };
        positions
            .filter_map(|at| if let Item::Long(long) = self.get(at) { Some(long) } else { None })
    }

    /// Store what a cell cannot hold of an item. The page must have room.
    #[inline]
    fn encode(&mut self, item: Item, bytes: &mut usize) -> Cell {
        let address = match item {
            Item::Int(value) => return Cell((value as u64) << 2 | INT),
            Item::Decimal(value) => return Cell(value.0 << 2 | DECIMAL),
            Item::Bytes(text) if text.len() <= LONGEST_IN_CELL => {
                let packed = text.iter().rfold(0, |packed, &byte| packed << 8 | u64::from(byte));
                return Cell(packed << 8 | (text.len() as u64) << 3 | IN_CELL);
            }
            Item::Bytes(text) if text.len() <= LONGEST_IN_PAGE => {
                self.text += text.len() as u32;
                let start = self.buffer.len() - self.text as usize;
                self.buffer[start..][..text.len()].copy_from_slice(text);
                return Cell::in_page(self.text as usize, text.len());
            }
            Item::Bytes(text) => Long::allocate(text),
            Item::Long(long) => long.retain(),
        };
        // SAFETY: the address carries a count, which passes to the cell.
        *bytes += unsafe { Long::at(address) }.heap_size();
        self.may_hold_long = true;
        Cell(address | LONG)
    }

    /// Give up what a cell refers to, and leave an integer in it.
    #[inline]
    fn clear(&mut self, at: usize, bytes: &mut usize) {
        let cell = self.cell(at);
        self.set_cell(at, Cell(INT));
        if let Some((_, len)) = cell.place() {
            self.garbage += len as u32;
        } else if cell.0 & 0b11 == LONG {
            // SAFETY: the cell held a count, and is gone.
            unsafe {
                let long = Long::at(cell.0 ^ LONG);
                *bytes -= long.heap_size();
                long.release();
            }
        }
    }

    #[inline]
    fn used(&self) -> usize {
        self.slots_end() + (self.text - self.garbage) as usize
    }

    #[inline]
    fn make_room(&mut self, more: usize, bytes: &mut usize) {
        if self.slots_end() + self.text as usize + more > self.buffer.len() {
            // A page whose strings change needs slack, or each change would write it anew.
            let slack = if self.garbage > 0 { self.used() / 16 } else { 0 };
            self.rewrite(self.used() + more + slack, bytes);
        }
    }

    #[inline]
    fn trim(&mut self, bytes: &mut usize) {
        let used = self.used();
        if used * 8 < self.buffer.len() * 5 && allocation(used) < self.buffer.len() {
            self.rewrite(used, bytes);
        }
    }

    #[inline(never)]
    fn rewrite(&mut self, size: usize, bytes: &mut usize) {
        let (size, slots, slot) = (allocation(size), self.slots_end(), self.slot());
        let (old, mut text) = (&*self.buffer, self.text as usize);
        let mut new = Vec::with_capacity(size);
        new.extend_from_slice(&old[..slots]);
        if self.garbage == 0 {
            new.resize(size - text, 0);
            new.extend_from_slice(&old[old.len() - text..]);
        } else {
            new.resize(size, 0);
            text = 0;
            for at in 0..self.len() {
                let Some((distance, len)) = self.cell(at).place() else { continue };
                text += len;
                new[size - text..][..len].copy_from_slice(&old[old.len() - distance..][..len]);
                new[at * slot..][..CELL].copy_from_slice(&Cell::in_page(text, len).0.to_le_bytes());
            }
        }
        (self.text, self.garbage) = (text as u32, 0);
        self.buffer.counted(bytes, |buffer| *buffer = new.into());
    }
}

#[inline]
fn bytes_in_page(item: Item) -> usize {
    match item {
        Item::Bytes(text) if (LONGEST_IN_CELL + 1..=LONGEST_IN_PAGE).contains(&text.len()) => {
            text.len()
        }
        _ => 0,
    }
}

impl Clone for Cells {
    fn clone(&self) -> Self {
        self.with_buffer(self.buffer.clone())
    }
}

impl Drop for Cells {
    fn drop(&mut self) {
        // SAFETY: each cell holds a count, and none is read again.
        self.longs(0..self.len()).for_each(|long| unsafe { long.release() });
    }
}
