//! String values.
//!
//! A string is an integer if it spells one, an exact allocation if it is short and was set whole,
//! and otherwise pages that snapshots share. A string of one page is read as a plain slice.

mod bytes;
pub mod lcs;
#[cfg(test)]
mod sample;

use std::borrow::Cow;
use std::ops::Range;

use triomphe::Arc;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

pub use self::bytes::StrBytes;
use super::{Digest, Format, Type};
use crate::codec::rdb::{FieldDeadlines, Header, Reader, Result as Loaded, Writer, tag};
use crate::keyspace::{EventClass, Maintenance};
use crate::structures::{BYTES_A_PAGE, Element, PagedBytes, SmallBytes};
use crate::{Result, memory, room};

/// Longer strings are shared with snapshots instead of copied.
const LONGEST_EXACT: usize = 1024;

#[derive(Clone)]
pub enum Str {
    Int(i64),
    Exact(SmallBytes),
    Paged(Arc<PagedBytes>),
}

/// A string as readers see it, whether it lies in an entry or in a [`Str`].
#[derive(Clone, Copy)]
pub enum StrRef<'a> {
    Whole {
        element: Element<'a>,
        editable: bool,
    },
    /// More than one page.
    Paged(&'a PagedBytes),
}

impl Str {
    pub fn new(element: Element) -> Self {
        match element {
            Element::Int(value) => Self::Int(value),
            Element::Bytes(bytes) if bytes.len() <= LONGEST_EXACT => {
                Self::Exact(SmallBytes::new(bytes))
            }
            Element::Bytes(bytes) => PagedBytes::from(bytes).into(),
        }
    }

    #[inline]
    pub fn as_ref(&self) -> StrRef<'_> {
        match self {
            Self::Int(value) => Element::Int(*value).into(),
            Self::Exact(bytes) => Element::Bytes(bytes).into(),
            Self::Paged(pages) => match pages.as_slice() {
                Some(bytes) => StrRef::Whole { element: Element::Bytes(bytes), editable: true },
                None => StrRef::Paged(pages),
            },
        }
    }

    #[inline]
    pub fn bytes(&self) -> StrBytes<'_> {
        self.as_ref().bytes()
    }

    /// The bytes, moved to pages that can be edited in place.
    #[inline]
    pub fn pages_mut(&mut self) -> &mut PagedBytes {
        if !matches!(self, Self::Paged(_)) {
            self.move_to_pages();
        }
        let Self::Paged(pages) = self else { unreachable!("just converted") };
        Arc::make_mut(pages)
    }

    #[cold]
    fn move_to_pages(&mut self) {
        *self = PagedBytes::from(&*self.bytes().joined()).into();
    }

    /// Ask for the memory that growing to `len` bytes would take.
    #[inline]
    pub fn claim_growth(&self, len: usize) -> Result<()> {
        match len.checked_sub(self.len()) {
            Some(more @ 1..) => room::claim(more + len.min(BYTES_A_PAGE)),
            _ => Ok(()),
        }
    }

    pub fn is_shared(&self) -> bool {
        matches!(self, Self::Paged(pages) if !pages.is_unique())
    }
}

impl Type for Str {
    const NAME: &str = "string";
    const EVENT_CLASS: EventClass = EventClass::from_letters(b"$");
    const FORMAT: Format = Format::Tags(&[tag::STRING]);
    const OUTLIVES_ITS_ELEMENTS: bool = true;

    #[inline(always)]
    fn len(&self) -> usize {
        if let Self::Paged(pages) = self { pages.len() } else { self.as_ref().len() }
    }

    #[inline]
    fn heap_size(&self) -> usize {
        match self {
            Self::Int(_) => 0,
            Self::Exact(bytes) => bytes.heap_size(),
            Self::Paged(pages) => memory::of_shared::<PagedBytes>() + pages.heap_size(),
        }
    }

    fn encoding(&self) -> &'static str {
        self.as_ref().encoding(b"")
    }

    fn load(reader: &mut Reader, _: &Header) -> Loaded<Self> {
        reader.string().map(|bytes| Self::new(Element::parse(&bytes)))
    }

    fn save(&self, writer: &mut Writer, _: FieldDeadlines) {
        self.as_ref().save(writer);
    }

    fn digest(&self, digest: Digest) -> Digest {
        self.as_ref().digest(digest)
    }

    fn relocated(&self) -> Self {
        let mut copy = self.clone();
        if let Self::Paged(pages) = &mut copy {
            Arc::make_mut(pages).unshare();
        }
        copy
    }
}

impl From<PagedBytes> for Str {
    fn from(pages: PagedBytes) -> Self {
        Self::Paged(Arc::new(pages))
    }
}

impl From<Vec<u8>> for Str {
    fn from(bytes: Vec<u8>) -> Self {
        PagedBytes::from(bytes).into()
    }
}

impl<'a> StrRef<'a> {
    /// All the bytes in one slice, if there is memory to join its pages.
    #[inline]
    pub fn joined(self) -> Result<Cow<'a, [u8]>> {
        let bytes = self.bytes();
        room::fits(bytes.size_joined()).map(|()| bytes.joined())
    }

    #[inline]
    pub fn bytes(self) -> StrBytes<'a> {
        match self {
            Self::Whole { element, .. } => StrBytes::Whole(element.bytes()),
            Self::Paged(pages) => StrBytes::Paged(pages),
        }
    }

    #[inline]
    pub fn as_int(self) -> Option<i64> {
        if let Self::Whole { element, .. } = self { element.as_int() } else { None }
    }

    #[inline]
    pub fn len(self) -> usize {
        match self {
            Self::Whole { element, .. } => element.text_len(),
            Self::Paged(pages) => pages.len(),
        }
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn save(self, writer: &mut Writer) {
        match self {
            Self::Whole { element, .. } => writer.element(element),
            Self::Paged(pages) => writer.joined(pages.slices(0..pages.len())),
        }
    }

    pub fn digest(self, digest: Digest) -> Digest {
        digest.of_type(0).then_joined(self.bytes().slices(0..self.len()))
    }

    /// The fingerprint that the DIGEST command reports and that IFDEQ compares.
    pub fn fingerprint(self) -> String {
        let hash = match self {
            Self::Whole { element, .. } => xxh3_64(&element.bytes()),
            Self::Paged(pages) => {
                let mut hasher = Xxh3::new();
                pages.slices(0..pages.len()).for_each(|slice| hasher.update(slice));
                hasher.digest()
            }
        };
        format!("{hash:016x}")
    }

    #[inline]
    pub fn prefetch(self) {
        if let Self::Whole { element: Element::Bytes(bytes), .. } = self {
            memory::prefetch(bytes);
        }
    }

    /// Redis embeds a string only if it fits in one cache line together with its key.
    pub fn encoding(self, key: &[u8]) -> &'static str {
        match self {
            Self::Whole { element: Element::Int(_), .. } => "int",
            Self::Whole { editable: false, .. } if key.len() + self.len() <= 41 => "embstr",
            _ => "raw",
        }
    }
}

impl<'a> From<Element<'a>> for StrRef<'a> {
    #[inline]
    fn from(element: Element<'a>) -> Self {
        Self::Whole { element, editable: false }
    }
}

/// The items from `start` to `end` inclusive, out of `len`, as GETRANGE and BITCOUNT read them:
/// a negative index counts from the end, and one before the beginning means the first item.
pub fn inclusive_range(start: i64, end: i64, len: usize) -> Range<usize> {
    let position = |index: i64| match usize::try_from(index) {
        Ok(position) => position,
        Err(_) => len.saturating_sub(index.unsigned_abs() as usize),
    };
    let end = position(end).saturating_add(1).min(len);
    position(start).min(end)..end
}

/// Take the `raw` encoding, as a string does in Redis under any command that edits in place.
pub struct MakeRaw;

impl Maintenance<Str> for MakeRaw {
    #[inline]
    fn is_needed(&self, string: &Str) -> bool {
        !matches!(string, Str::Paged(_))
    }

    fn apply(self, string: &mut Str) {
        string.pages_mut();
    }
}
