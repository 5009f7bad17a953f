//! A borrowed string that may be held as an integer.

use std::ops::Deref;

use crate::codec::numbers::parse_int;

/// Two elements are equal when they spell the same bytes.
#[derive(Debug, Clone, Copy)]
pub enum Element<'a> {
    Int(i64),
    Bytes(&'a [u8]),
}

/// The bytes of an element, with an integer's digits on the stack.
#[derive(Debug, Clone, Copy)]
pub enum ElementBytes<'a> {
    Digits { len: u8, digits: [u8; 20] },
    Borrowed(&'a [u8]),
}

impl<'a> Element<'a> {
    /// An integer if `bytes` is the canonical spelling of one.
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Self {
        parse_int(bytes).map_or(Self::Bytes(bytes), Self::Int)
    }

    #[inline]
    pub fn as_int(self) -> Option<i64> {
        match self {
            Self::Int(value) => Some(value),
            Self::Bytes(bytes) => parse_int(bytes),
        }
    }

    /// The length of [`Self::bytes`], without writing the digits.
    #[inline]
    pub fn text_len(self) -> usize {
        match self {
            Self::Bytes(bytes) => bytes.len(),
            Self::Int(value) => {
                (value.unsigned_abs().max(1).ilog10() + 1 + u32::from(value < 0)) as usize
            }
        }
    }

    #[inline]
    pub fn bytes(self) -> ElementBytes<'a> {
        match self {
            Self::Bytes(bytes) => ElementBytes::Borrowed(bytes),
            Self::Int(value) => {
                let mut buffer = itoa::Buffer::new();
                let text = buffer.format(value).as_bytes();
                let mut digits = [0; 20];
                digits[..text.len()].copy_from_slice(text);
                ElementBytes::Digits { len: text.len() as u8, digits }
            }
        }
    }

    pub fn to_vec(self) -> Vec<u8> {
        self.bytes().to_vec()
    }
}

impl PartialEq for Element<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (*self, *other) {
            (Self::Bytes(a), Self::Bytes(b)) => a == b,
            (Self::Int(a), b) | (b, Self::Int(a)) => b.as_int() == Some(a),
        }
    }
}

impl Eq for Element<'_> {}

impl Deref for ElementBytes<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Digits { len, digits } => &digits[..usize::from(*len)],
            Self::Borrowed(bytes) => bytes,
        }
    }
}

impl AsRef<[u8]> for ElementBytes<'_> {
    fn as_ref(&self) -> &[u8] {
        self
    }
}
