//! Arrays: strings at indexes from 0 to 2^64 − 2, any of which may be empty.
//!
//! The elements lie in [nodes](node) of one page each, under a B-tree. The indexes are cut into
//! *slices* of `array-slice-size`. A slice with many elements is *dense*, and has a block for each
//! 128 indexes that it uses, at 8 bytes an element. The others are *sparse*, and neighbours share a
//! list, at 12 bytes an element. An empty index takes a bit of a block, or nothing.
//!
//! Invariants:
//! - No node is empty, and a node's elements are below the next node's key.
//! - A list's key starts a slice, so a sparse slice lies in one list.
//! - No list has its key or an element in a dense slice.

mod aggregate;
mod cells;
mod decimal;
mod dialect;
mod directory;
mod edit;
mod item;
mod long;
mod node;
mod number;
mod pattern;
mod rdb;
mod ring;
#[cfg(test)]
mod sample;
mod scan;
mod search;
#[cfg(test)]
mod tests;

pub use aggregate::{Bitwise, Extreme};
use directory::Directory;
pub use item::Item;
pub use scan::Span;
pub use search::Search;

use super::{Digest, Format, Limits, Type};
use crate::codec::rdb::{FieldDeadlines, Header, Reader, Result as Loaded, Writer, tag};
use crate::keyspace::EventClass;
use crate::{Error, Result};

pub const LAST_INDEX: u64 = u64::MAX - 1;
const INVALID_INDEX: Error = Error::new("ERR invalid array index");
/// Redis's digest takes a step for each empty index. With more of them, indexes are hashed instead.
const MOST_GAPS_DIGESTED: u64 = 1 << 20;

#[derive(Clone)]
pub struct Array {
    nodes: Directory,
    len: usize,
    /// What the nodes have allocated.
    bytes: usize,
    /// How many slices have an element.
    slices: usize,
    /// Where ARINSERT writes next. It is past `LAST_INDEX` once the indexes have run out.
    cursor: u64,
    slice_size: u32,
}

/// How an array is laid out, for ARINFO FULL.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Layout {
    pub dense_slices: usize,
    /// The indexes that their blocks cover.
    pub dense_indexes: usize,
    pub dense_elements: usize,
}

/// Read a position of the cursor, which may be one past the last index.
#[inline]
pub fn parse_cursor(word: &[u8]) -> Result<u64> {
    // As in C, white space and a sign may come first.
    let digits = match word.trim_ascii_start() {
        [b'-', zeros @ ..] if zeros.iter().all(|&byte| byte == b'0') => zeros,
        [b'+', digits @ ..] | digits => digits,
    };
    let value = digits.iter().try_fold(0u64, |sum, byte| {
        sum.checked_mul(10)?.checked_add(byte.is_ascii_digit().then(|| byte - b'0')?.into())
    });
    value.filter(|_| !digits.is_empty()).ok_or(INVALID_INDEX)
}

#[inline]
pub fn parse_index(word: &[u8]) -> Result<u64> {
    parse_cursor(word).and_then(|index| (index <= LAST_INDEX).then_some(index).ok_or(INVALID_INDEX))
}

impl Array {
    pub fn new(limits: &Limits) -> Self {
        let (nodes, slice_size) = (Directory::default(), limits.array_slice_size as u32);
        Self { nodes, len: 0, bytes: 0, slices: 0, cursor: 0, slice_size }
    }

    #[inline]
    pub fn get(&self, index: u64) -> Option<Item<'_>> {
        self.nodes.floor(index).and_then(|(key, node)| node.get(key, index))
    }

    /// One more than the highest index that has an element.
    #[inline]
    pub fn end(&self) -> u64 {
        let last = self.nodes.floor(u64::MAX).and_then(|(key, node)| node.all(key).next_back());
        last.map_or(0, |(index, _)| index + 1)
    }

    pub fn cursor(&self) -> u64 {
        self.cursor
    }

    pub fn seek(&mut self, cursor: u64) {
        self.cursor = cursor;
    }

    pub fn slice_size(&self) -> u64 {
        self.slice_size.into()
    }

    pub fn slices(&self) -> usize {
        self.slices
    }

    pub fn pages(&self) -> usize {
        self.nodes.len()
    }

    pub fn layout(&self) -> Layout {
        let (mut layout, mut latest) = (Layout::default(), None);
        for (key, block) in self.nodes.iter().filter(|(_, node)| node.is_block()) {
            let slice = self.slice_of(key).0;
            layout.dense_slices += usize::from(latest.replace(slice) != Some(slice));
            layout.dense_indexes += node::BLOCK_SPAN as usize;
            layout.dense_elements += block.len();
        }
        layout
    }

    /// The first and the last index of the slice that has this one.
    #[inline]
    fn slice_of(&self, index: u64) -> (u64, u64) {
        let offsets = self.slice_size() - 1;
        (index & !offsets, index | offsets)
    }

    fn iter(&self) -> impl Iterator<Item = (u64, Item<'_>)> {
        self.nodes.iter().flat_map(|(key, node)| node.all(key))
    }
}

impl Type for Array {
    const NAME: &str = "array";
    const EVENT_CLASS: EventClass = EventClass::from_letters(b"a");
    const FORMAT: Format = Format::Tags(&[tag::ARRAY]);

    #[inline]
    fn len(&self) -> usize {
        self.len
    }

    #[inline]
    fn heap_size(&self) -> usize {
        self.bytes + self.nodes.heap_size()
    }

    fn encoding(&self) -> &'static str {
        "sliced-array"
    }

    fn load(reader: &mut Reader, header: &Header) -> Loaded<Self> {
        rdb::read(reader, &header.dialect.limits)
    }

    fn save(&self, writer: &mut Writer, _: FieldDeadlines) {
        rdb::write(writer, self);
    }

    fn digest(&self, digest: Digest) -> Digest {
        let steps_through_gaps = self.end() - self.len as u64 <= MOST_GAPS_DIGESTED;
        let add = |(digest, next): (Digest, u64), (index, item): (u64, Item)| {
            let digest = match steps_through_gaps {
                true => (next..index).fold(digest, |digest, _| digest.then("(null)")),
                false => digest.then(index.to_be_bytes()),
            };
            (item.with_text(|text| digest.then(text)), index + 1)
        };
        self.iter().fold((digest.of_type(7), 0), add).0
    }

    fn digest_metadata(&self, digest: Digest) -> Digest {
        digest.then(self.cursor.to_be_bytes())
    }

    fn relocated(&self) -> Self {
        let mut nodes = Directory::default();
        self.nodes.iter().for_each(|(key, node)| nodes.insert(key, node.relocated()));
        Self { nodes, ..*self }
    }
}
