//! String values.
//!
//! A string is an integer if it spells one, an exact allocation if it was set whole, and a shared
//! growable buffer if it is large or has been edited in place.

pub mod lcs;

use std::ops::Range;

use triomphe::Arc;

use super::{Digest, Format, Type};
use crate::codec::rdb::{FieldDeadlines, Header, Reader, Result as Loaded, Writer, tag};
use crate::keyspace::EventClass;
use crate::structures::{Element, ElementBytes, SmallBytes};
use crate::{Error, Result, memory, room};

/// Longer strings are shared with snapshots instead of copied.
const LONGEST_EXACT: usize = 1024;

#[derive(Clone)]
pub enum Str {
    Int(i64),
    Exact(SmallBytes),
    Buffer(Arc<Vec<u8>>),
}

#[derive(Debug, Clone, Copy)]
pub struct StrRef<'a> {
    pub element: Element<'a>,
    editable: bool,
}

impl Str {
    pub fn new(element: Element) -> Self {
        match element {
            Element::Int(value) => Self::Int(value),
            Element::Bytes(bytes) if bytes.len() <= LONGEST_EXACT => {
                Self::Exact(SmallBytes::new(bytes))
            }
            Element::Bytes(bytes) => bytes.to_vec().into(),
        }
    }

    #[inline]
    pub fn as_ref(&self) -> StrRef<'_> {
        match self {
            Self::Int(value) => Element::Int(*value).into(),
            Self::Exact(bytes) => Element::Bytes(bytes).into(),
            Self::Buffer(bytes) => StrRef { element: Element::Bytes(bytes), editable: true },
        }
    }

    /// The bytes, moved to a buffer that this string alone owns.
    pub fn edit(&mut self) -> &mut Vec<u8> {
        match self {
            Self::Buffer(bytes) => Arc::make_mut(bytes),
            _ => {
                *self = self.as_ref().element.to_vec().into();
                self.edit()
            }
        }
    }

    pub fn is_shared(&self) -> bool {
        matches!(self, Self::Buffer(bytes) if !bytes.is_unique())
    }
}

impl Type for Str {
    const NAME: &str = "string";
    const EVENT_CLASS: EventClass = EventClass::from_letters(b"$");
    const FORMAT: Format = Format::Tags(&[tag::STRING]);
    const OUTLIVES_ITS_ELEMENTS: bool = true;

    fn len(&self) -> usize {
        self.as_ref().len()
    }

    #[inline]
    fn heap_size(&self) -> usize {
        match self {
            Self::Int(_) => 0,
            Self::Exact(bytes) => bytes.heap_size(),
            Self::Buffer(bytes) => memory::of_shared::<Vec<u8>>() + memory::of_vec(bytes),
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
        match self {
            Self::Buffer(bytes) => bytes.to_vec().into(),
            _ => self.clone(),
        }
    }
}

impl From<Vec<u8>> for Str {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Buffer(Arc::new(bytes))
    }
}

impl<'a> StrRef<'a> {
    #[inline]
    pub fn bytes(self) -> ElementBytes<'a> {
        self.element.bytes()
    }

    #[inline]
    pub fn len(self) -> usize {
        self.bytes().len()
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn save(self, writer: &mut Writer) {
        writer.element(self.element);
    }

    pub fn digest(self, digest: Digest) -> Digest {
        digest.of_type(0).then(self.bytes())
    }

    #[inline]
    pub fn prefetch(self) {
        if let Element::Bytes(bytes) = self.element {
            memory::prefetch(bytes);
        }
    }

    /// Redis embeds a string only if it fits in one cache line together with its key.
    pub fn encoding(self, key: &[u8]) -> &'static str {
        match self.element {
            Element::Int(_) => "int",
            Element::Bytes(bytes) if key.len() + bytes.len() <= 41 && !self.editable => "embstr",
            Element::Bytes(_) => "raw",
        }
    }
}

impl<'a> From<Element<'a>> for StrRef<'a> {
    #[inline]
    fn from(element: Element<'a>) -> Self {
        Self { element, editable: false }
    }
}

/// Lengthen an edited string with zeros. The room left for further growth is a share of the length,
/// so that a run of appends copies each byte a bounded number of times.
pub fn grow(bytes: &mut Vec<u8>, len: usize) -> Result<()> {
    if len > bytes.capacity() {
        let slack = if bytes.is_empty() { 0 } else { len / 4 };
        let capacity = memory::allocation(len + slack);
        room::claim(capacity)?;
        bytes.try_reserve_exact(capacity - bytes.len()).or(Err(Error::NO_MEMORY))?;
    }
    bytes.resize(len.max(bytes.len()), 0);
    Ok(())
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

/// The fingerprint that DIGEST reports and that IFDEQ compares.
pub fn digest(bytes: &[u8]) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(bytes))
}
