//! The bytes of a string, which lie in one slice or in several pages.

use std::borrow::Cow;
use std::ops::Range;

use crate::structures::{BYTES_A_PAGE, ElementBytes, PagedBytes};

#[derive(Clone, Copy)]
pub enum StrBytes<'a> {
    /// At most a page long.
    Whole(ElementBytes<'a>),
    Paged(&'a PagedBytes),
}

impl Default for StrBytes<'_> {
    fn default() -> Self {
        Self::Whole(ElementBytes::Borrowed(b""))
    }
}

impl<'a> StrBytes<'a> {
    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Self::Whole(bytes) => bytes.len(),
            Self::Paged(pages) => pages.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The bytes from `offset` to the end of its page; none if it is out of range.
    #[inline]
    pub fn slice_at(&self, offset: usize) -> &[u8] {
        match self {
            Self::Whole(bytes) => bytes.get(offset..).unwrap_or_default(),
            Self::Paged(pages) => pages.slice_at(offset),
        }
    }

    /// The bytes in a range that exist, a page at a time.
    #[inline]
    pub fn slices(&self, mut range: Range<usize>) -> impl Iterator<Item = &[u8]> {
        std::iter::from_fn(move || {
            let slice = self.slice_at(range.start);
            let slice = &slice[..slice.len().min(range.len())];
            range.start += slice.len();
            (!slice.is_empty()).then_some(slice)
        })
    }

    /// Fill `buffer` from `offset` on, as far as the string goes.
    #[inline]
    pub fn read(&self, offset: usize, buffer: &mut [u8]) {
        let mut filled = 0;
        for slice in self.slices(offset..offset + buffer.len()) {
            buffer[filled..][..slice.len()].copy_from_slice(slice);
            filled += slice.len();
        }
    }

    /// All the bytes in one slice. That takes [`Self::size_joined`] of memory.
    #[inline]
    pub fn joined(self) -> Cow<'a, [u8]> {
        match self {
            Self::Whole(ElementBytes::Borrowed(bytes)) => Cow::Borrowed(bytes),
            _ => Cow::Owned(self.copied()),
        }
    }

    #[inline(never)]
    fn copied(&self) -> Vec<u8> {
        self.slices(0..self.len()).collect::<Vec<_>>().concat()
    }

    pub fn size_joined(&self) -> usize {
        if self.len() > BYTES_A_PAGE { self.len() } else { 0 }
    }
}

impl PartialEq<[u8]> for StrBytes<'_> {
    fn eq(&self, other: &[u8]) -> bool {
        self.len() == other.len() && self.slices(0..other.len()).eq(other.chunks(BYTES_A_PAGE))
    }
}
