//! A list of strings and integers in one allocation, byte for byte as RDB files hold it.
//!
//! Layout: total size (u32), count (u16, or 65,535 for "count them"), entries, `0xff`. An entry is
//! addressed by its byte offset, which any edit before it moves. The bytes are always valid:
//! those from a file or a client enter only through [`Listpack::from_bytes`].

mod encoding;

use std::ops::Range;

use smallvec::SmallVec;

use self::encoding::{Encoded, decode, size_backwards, take_checked};
use super::{Element, copies};
use crate::memory;

const HEADER: usize = 6;
const END_MARK: u8 = 0xff;
const UNCOUNTED: usize = u16::MAX as usize;

#[derive(Debug, Eq)]
pub struct Listpack {
    /// With the room to grow into. The header says how much is in use, so this takes two words.
    bytes: Box<[u8]>,
}

impl Clone for Listpack {
    fn clone(&self) -> Self {
        copies::note(self.heap_size());
        Self { bytes: self.bytes.clone() }
    }
}

impl PartialEq for Listpack {
    fn eq(&self, other: &Self) -> bool {
        self.as_bytes() == other.as_bytes()
    }
}

impl Default for Listpack {
    fn default() -> Self {
        Self { bytes: Box::new([7, 0, 0, 0, 0, 0, END_MARK]) }
    }
}

impl Listpack {
    /// The offset of the first entry.
    pub const START: usize = HEADER;
    /// The size of a listpack with no entries.
    pub const EMPTY: usize = HEADER + 1;
    /// Callers move to another encoding before a listpack would pass this many bytes.
    pub const LARGEST: usize = 1 << 30;

    /// Check every entry of bytes from outside.
    pub fn from_bytes(bytes: Vec<u8>) -> Option<Self> {
        let [s0, s1, s2, s3, c0, c1, ref entries @ .., END_MARK] = bytes[..] else { return None };
        let (mut rest, mut count, mut is_padded) = (entries, 0, false);
        while !rest.is_empty() {
            is_padded |= take_checked(&mut rest)?.1;
            count += 1;
        }
        let sound = u32::from_le_bytes([s0, s1, s2, s3]) as usize == bytes.len()
            && [count, UNCOUNTED].contains(&u16::from_le_bytes([c0, c1]).into());
        if sound && is_padded {
            let mut rest = entries;
            return Some(std::iter::from_fn(|| Some(take_checked(&mut rest)?.0)).collect());
        }
        sound.then(|| Self { bytes: bytes.into() })
    }

    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.size()]
    }

    /// The bytes that `element` would add.
    pub fn entry_size(element: Element) -> usize {
        Encoded::new(element).size()
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self.stored_count() {
            UNCOUNTED => self.iter().count(),
            count => count,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.end() == HEADER
    }

    /// The whole buffer, which is known without reading it.
    #[inline]
    pub fn buffer(&self) -> &[u8] {
        &self.bytes
    }

    #[inline]
    pub fn heap_size(&self) -> usize {
        memory::allocation(self.bytes.len())
    }

    /// The offset just past the last entry.
    #[inline]
    pub fn end(&self) -> usize {
        self.size() - 1
    }

    #[inline]
    pub fn iter(&self) -> Iter<'_> {
        self.range(HEADER..self.end())
    }

    /// The entries between two offsets.
    #[inline]
    pub fn range(&self, offsets: Range<usize>) -> Iter<'_> {
        Iter { rest: &self.bytes[offsets.clone()], offset: offsets.start }
    }

    /// The entry at `offset` and the offset of the next; `None` at the end.
    #[inline(always)]
    pub fn get(&self, offset: usize) -> Option<(Element<'_>, usize)> {
        decode(&self.bytes[offset..]).map(|(element, size)| (element, offset + size))
    }

    /// The offset of the entry before `offset`.
    #[inline]
    pub fn before(&self, offset: usize) -> Option<usize> {
        size_backwards(&self.bytes[HEADER..offset]).map(|size| offset - size)
    }

    /// The offset of the entry with this index, found from the nearer end; `len()` gives the end.
    pub fn offset_of(&self, index: usize) -> usize {
        let (len, mut entries) = (self.len(), self.iter());
        if index <= len / 2 {
            entries.by_ref().take(index).for_each(drop);
            entries.offsets().start
        } else {
            entries.by_ref().rev().take(len - index).for_each(drop);
            entries.offsets().end
        }
    }

    /// The offset of the first group of `width` entries that starts with `needle`.
    #[inline]
    pub fn find(&self, needle: &[u8], width: usize) -> Option<usize> {
        let as_int = Element::Bytes(needle).as_int();
        let mut offset = HEADER;
        loop {
            let (element, mut next) = self.get(offset)?;
            let found = match element {
                Element::Int(value) => as_int == Some(value),
                // Names tend to differ at their end, and one byte is cheaper than a call.
                Element::Bytes(bytes) => bytes.last() == needle.last() && bytes == needle,
            };
            if found {
                return Some(offset);
            }
            for _ in 1..width {
                next = self.get(next)?.1;
            }
            offset = next;
        }
    }

    /// Append entries. Here and below, a string that spells an integer is stored as one.
    pub fn push(&mut self, elements: &[Element]) {
        self.splice(self.end(), 0, elements);
    }

    pub fn insert(&mut self, offset: usize, elements: &[Element]) {
        self.splice(offset, 0, elements);
    }

    pub fn remove(&mut self, offset: usize, count: usize) {
        self.splice(offset, count, &[]);
    }

    /// Replace up to `count` entries from `offset` on with `elements`.
    pub fn splice(&mut self, offset: usize, count: usize, elements: &[Element]) {
        let mut old = self.range(offset..self.end());
        let removed = old.by_ref().take(count).count();
        let gap = offset..old.offsets().start;
        let encoded: SmallVec<[_; 8]> = elements.iter().map(|&e| Encoded::new(e)).collect();
        self.resize_gap(gap, encoded.iter().map(Encoded::size).sum());
        let mut at = offset;
        for entry in &encoded {
            entry.write(&mut self.bytes[at..at + entry.size()]);
            at += entry.size();
        }
        self.write_count(elements.len(), removed);
    }

    /// Keep only the groups of `width` entries that `keep` accepts, in one pass.
    pub fn retain(&mut self, width: usize, mut keep: impl FnMut(Iter) -> bool) {
        let (mut read, mut write, mut removed) = (HEADER, HEADER, 0);
        while read < self.end() {
            let mut rest = self.range(read..self.end());
            let count = rest.by_ref().take(width).count();
            let group = read..rest.offsets().start;
            read = group.end;
            if keep(self.range(group.clone())) {
                self.bytes.copy_within(group.clone(), write);
                write += group.len();
            } else {
                removed += count;
            }
        }
        self.resize_gap(write..read, 0);
        self.write_count(0, removed);
    }

    /// Move the entries from `offset` on into a new listpack.
    pub fn split_off(&mut self, offset: usize) -> Self {
        let mut tail = Self::default();
        let moved = self.range(offset..self.end());
        let count = moved.clone().count();
        tail.push_encoded(moved.rest, count);
        self.resize_gap(offset..self.end(), 0);
        self.write_count(0, count);
        tail
    }

    pub fn append(&mut self, other: &Self) {
        self.push_encoded(other.iter().rest, other.len());
    }

    /// Give back spare capacity, for a listpack that is done growing.
    pub fn shrink_to_fit(&mut self) {
        if self.heap_size() > memory::allocation(self.size()) {
            // The allocator keeps a block in place when asked to shrink it by less than half.
            self.bytes = self.as_bytes().into();
        }
    }

    fn push_encoded(&mut self, entries: &[u8], count: usize) {
        let end = self.end();
        self.resize_gap(end..end, entries.len());
        self.bytes[end..end + entries.len()].copy_from_slice(entries);
        self.write_count(count, 0);
    }

    /// Make the bytes in `gap` `len` long. Capacity follows the allocator's size classes.
    #[inline]
    fn resize_gap(&mut self, gap: Range<usize>, len: usize) {
        let old_size = self.size();
        let size = old_size - gap.len() + len;
        if size == old_size {
            return;
        }
        if size > self.bytes.len() {
            let mut bytes = std::mem::take(&mut self.bytes).into_vec();
            bytes.reserve_exact(memory::allocation(size) - bytes.len());
            bytes.resize(bytes.capacity(), 0);
            self.bytes = bytes.into();
        }
        self.bytes.copy_within(gap.end..old_size, gap.start + len);
        let header = u32::try_from(size).expect("a listpack is under 4 GB");
        self.bytes[..4].copy_from_slice(&header.to_le_bytes());
        if size * 3 < self.bytes.len() {
            self.shrink_to_fit();
        }
    }

    #[inline]
    fn size(&self) -> usize {
        u32::from_le_bytes(*self.bytes.first_chunk().expect("it has a header")) as usize
    }

    #[inline]
    fn stored_count(&self) -> usize {
        u16::from_le_bytes([self.bytes[4], self.bytes[5]]).into()
    }

    #[inline]
    fn write_count(&mut self, added: usize, removed: usize) {
        let count = match self.stored_count() {
            UNCOUNTED if removed > added => self.iter().take(UNCOUNTED).count(),
            count => (count + added - removed).min(UNCOUNTED),
        };
        self.bytes[4..HEADER].copy_from_slice(&(count as u16).to_le_bytes());
    }
}

impl<'a> FromIterator<Element<'a>> for Listpack {
    fn from_iter<I: IntoIterator<Item = Element<'a>>>(elements: I) -> Self {
        let mut listpack = Self::default();
        elements.into_iter().for_each(|element| listpack.push(&[element]));
        listpack
    }
}

#[derive(Clone)]
pub struct Iter<'a> {
    rest: &'a [u8],
    offset: usize,
}

impl Iter<'_> {
    /// The offsets between which the entries not yet visited lie.
    #[inline]
    pub fn offsets(&self) -> Range<usize> {
        self.offset..self.offset + self.rest.len()
    }
}

impl<'a> Iterator for Iter<'a> {
    type Item = Element<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Element<'a>> {
        let (element, size) = decode(self.rest)?;
        self.rest = &self.rest[size..];
        self.offset += size;
        Some(element)
    }
}

impl DoubleEndedIterator for Iter<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        let (rest, entry) = self.rest.split_at(self.rest.len() - size_backwards(self.rest)?);
        self.rest = rest;
        decode(entry).map(|(element, _)| element)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::Index;

    use super::*;
    use crate::testing::{element, seeded};

    fn elements(items: &[Vec<u8>]) -> Vec<Element<'_>> {
        items.iter().map(|item| Element::Bytes(item)).collect()
    }

    #[test]
    fn a_count_too_large_for_the_header_is_still_right() {
        let mut listpack: Listpack = (0..70_000).map(Element::Int).collect();
        assert_eq!(listpack.len(), 70_000);
        listpack.remove(Listpack::START, 69_000);
        assert_eq!(listpack.stored_count(), 1000);
    }

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn behaves_as_a_vector(edits in vec((any::<Index>(), 0..3usize, vec(element(), 0..4)), 1..30)) {
            let (mut listpack, mut model) = (Listpack::default(), Vec::new());
            for (at, count, items) in edits {
                let at = at.index(model.len() + 1);
                listpack.splice(listpack.offset_of(at), count, &elements(&items));
                model.splice(at..model.len().min(at + count), items);
                let tail = listpack.split_off(listpack.offset_of(at));
                listpack.append(&tail);
                prop_assert!(listpack.iter().eq(elements(&model)));
                prop_assert!(listpack.iter().rev().eq(elements(&model).into_iter().rev()));
            }
            for item in &model {
                let first = model.iter().position(|other| other == item).unwrap();
                prop_assert_eq!(listpack.find(item, 1), Some(listpack.offset_of(first)));
            }
            listpack.retain(1, |mut group| group.next().unwrap().as_int().is_none());
            model.retain(|item| Element::Bytes(item).as_int().is_none());
            prop_assert!(listpack.iter().eq(elements(&model)));
            prop_assert_eq!(Listpack::from_bytes(listpack.as_bytes().to_vec()), Some(listpack));
        }

        #[test]
        fn damaged_bytes_are_refused_or_safe(items in vec(element(), 0..6), at: Index, byte: u8) {
            let mut bytes = elements(&items).into_iter().collect::<Listpack>().as_bytes().to_vec();
            *at.get_mut(&mut bytes) = byte;
            if let Some(listpack) = Listpack::from_bytes(bytes) {
                prop_assert_eq!(listpack.iter().count(), listpack.len());
                prop_assert_eq!(listpack.iter().rev().count(), listpack.len());
            }
        }
    }
}
