//! String values.
//!
//! A string is an integer if it spells one, an exact allocation if it was set whole, and a shared
//! growable buffer if it is large or has been edited in place.

use triomphe::Arc;

use super::{Element, ElementBytes, SmallBytes};
use crate::memory;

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

    #[inline]
    pub fn heap_size(&self) -> usize {
        match self {
            Self::Int(_) => 0,
            Self::Exact(bytes) => bytes.heap_size(),
            Self::Buffer(bytes) => memory::of_shared::<Vec<u8>>() + memory::of_vec(bytes),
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

    pub fn encoding(self) -> &'static str {
        match self.element {
            Element::Int(_) => "int",
            Element::Bytes(bytes) if bytes.len() <= 44 && !self.editable => "embstr",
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

/// Lengthen an edited string with zeros, leaving bounded room for further growth.
pub fn grow(bytes: &mut Vec<u8>, len: usize) {
    if len > bytes.capacity() {
        let room = if bytes.is_empty() { 0 } else { len / 4 };
        bytes.reserve_exact(memory::allocation(len + room) - bytes.len());
    }
    bytes.resize(len.max(bytes.len()), 0);
}

/// The fingerprint that DIGEST reports and that IFDEQ compares.
pub fn digest(bytes: &[u8]) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(bytes))
}
