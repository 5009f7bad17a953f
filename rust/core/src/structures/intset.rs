//! A sorted array of distinct integers, byte for byte as RDB files hold it.
//!
//! Layout, all little-endian: width in bytes (u32: 2, 4 or 8), count (u32), then the integers in
//! ascending order. The width grows to fit a new integer and never shrinks.

use super::copies;
use crate::memory;

const HEADER: usize = 8;

#[derive(Debug, PartialEq, Eq)]
pub struct Intset {
    bytes: Vec<u8>,
}

impl Clone for Intset {
    fn clone(&self) -> Self {
        copies::note(self.heap_size());
        let mut bytes = Vec::with_capacity(self.bytes.capacity());
        bytes.extend_from_slice(&self.bytes);
        Self { bytes }
    }
}

impl Default for Intset {
    fn default() -> Self {
        Self::from_sorted(2, [].into_iter())
    }
}

impl Intset {
    /// Callers move to another encoding before an intset would pass this many integers.
    pub const LARGEST: usize = 1 << 30;

    /// Check the header and the order of bytes from outside.
    pub fn from_bytes(bytes: Vec<u8>) -> Option<Self> {
        let [width @ (2 | 4 | 8), 0, 0, 0, c0, c1, c2, c3, ref items @ ..] = bytes[..] else {
            return None;
        };
        if u64::from(u32::from_le_bytes([c0, c1, c2, c3])) * u64::from(width) != items.len() as u64
        {
            return None;
        }
        let intset = Self { bytes };
        intset.iter().is_sorted_by(|a, b| a < b).then_some(intset)
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    #[inline]
    pub fn len(&self) -> usize {
        (self.bytes.len() - HEADER) >> self.width().trailing_zeros()
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.len() == HEADER
    }

    pub fn heap_size(&self) -> usize {
        memory::of_vec(&self.bytes)
    }

    #[inline]
    pub fn at(&self, position: usize) -> i64 {
        match self.width() {
            2 => i16::from_le_bytes(self.items()[position]).into(),
            4 => i32::from_le_bytes(self.items()[position]).into(),
            _ => i64::from_le_bytes(self.items()[position]),
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = i64> + Clone {
        (0..self.len()).map(|position| self.at(position))
    }

    /// Where `value` is or, as the error, where it would go.
    #[inline]
    pub fn search(&self, value: i64) -> Result<usize, usize> {
        match self.width() {
            2 => self.items().binary_search_by_key(&value, |&item| i16::from_le_bytes(item).into()),
            4 => self.items().binary_search_by_key(&value, |&item| i32::from_le_bytes(item).into()),
            _ => self.items().binary_search_by_key(&value, |&item| i64::from_le_bytes(item)),
        }
    }

    /// Add an integer, and say whether it was new.
    pub fn insert(&mut self, value: i64) -> bool {
        let Err(position) = self.search(value) else { return false };
        if width_of(value) > self.width() {
            *self = Self::from_sorted(width_of(value), self.iter());
        }
        let (width, size) = (self.width(), self.bytes.len());
        if size + width > self.bytes.capacity() {
            self.bytes.reserve_exact(memory::allocation(size + width) - size);
        }
        let offset = HEADER + position * width;
        self.bytes.splice(offset..offset, value.to_le_bytes()[..width].iter().copied());
        self.write_count();
        true
    }

    pub fn remove_at(&mut self, position: usize) {
        let offset = HEADER + position * self.width();
        self.bytes.drain(offset..offset + self.width());
        if self.bytes.len() * 3 < self.bytes.capacity() {
            self.bytes.shrink_to_fit();
        }
        self.write_count();
    }

    fn from_sorted(width: usize, values: impl ExactSizeIterator<Item = i64>) -> Self {
        let mut bytes = Vec::with_capacity(memory::allocation(HEADER + (values.len() + 1) * width));
        bytes.extend_from_slice(&(width as u64).to_le_bytes());
        values.for_each(|value| bytes.extend_from_slice(&value.to_le_bytes()[..width]));
        let mut intset = Self { bytes };
        intset.write_count();
        intset
    }

    #[inline]
    fn width(&self) -> usize {
        self.bytes[0].into()
    }

    #[inline]
    fn items<const WIDTH: usize>(&self) -> &[[u8; WIDTH]] {
        self.bytes[HEADER..].as_chunks().0
    }

    fn write_count(&mut self) {
        let count = u32::try_from(self.len()).expect("an intset holds under 2^32 integers");
        self.bytes[4..HEADER].copy_from_slice(&count.to_le_bytes());
    }
}

impl FromIterator<i64> for Intset {
    fn from_iter<I: IntoIterator<Item = i64>>(values: I) -> Self {
        let mut values: Vec<_> = values.into_iter().collect();
        values.sort_unstable();
        values.dedup();
        let width = values.iter().map(|&value| width_of(value)).max().unwrap_or(2);
        Self::from_sorted(width, values.into_iter())
    }
}

fn width_of(value: i64) -> usize {
    match value {
        -0x8000..0x8000 => 2,
        -0x8000_0000..0x8000_0000 => 4,
        _ => 8,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn is_as_narrow_as_its_integers_allow() {
        for (value, width) in [(-32_768, 2), (32_768, 4), (-(1 << 31), 4), (1 << 31, 8)] {
            let mut intset = Intset::from_iter([1]);
            intset.insert(value);
            assert_eq!(intset.as_bytes().len(), HEADER + 2 * width);
        }
    }

    #[test]
    fn unsound_bytes_are_refused() {
        let read = |bytes: &[u8]| Intset::from_bytes(bytes.to_vec());
        assert_eq!(read(b"\x02\0\0\0\x02\0\0\0\xff\xff\x01\0"), Some(Intset::from_iter([1, -1])));
        for bytes in [
            &b"\x02\0\0\0"[..],
            b"\x03\0\0\0\x01\0\0\0abc",
            b"\x02\0\0\0\xff\xff\xff\xff\x01\0",
            b"\x02\0\0\0\x01\0\0\0\x01\0\0",
            b"\x02\0\0\0\x02\0\0\0\x01\0\x01\0",
            b"\x02\0\0\0\x02\0\0\0\x01\0\xff\xff",
        ] {
            assert_eq!(read(bytes), None, "{bytes:?}");
        }
    }

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn behaves_as_an_ordered_set(edits in vec((any::<bool>(), -4..4i64, 0..5u32), 1..80)) {
            let (mut intset, mut model) = (Intset::default(), BTreeSet::new());
            for (add, digit, scale) in edits {
                let value = digit << (scale * 14);
                if add {
                    prop_assert_eq!(intset.insert(value), model.insert(value));
                } else {
                    let removed = intset.search(value).map(|at| intset.remove_at(at));
                    prop_assert_eq!(removed.is_ok(), model.remove(&value));
                }
                prop_assert!(intset.iter().eq(model.iter().copied()));
            }
            prop_assert_eq!(Intset::from_bytes(intset.bytes.clone()), Some(intset));
        }
    }
}
