//! An element of an array, borrowed in the form that it is held in.

use super::decimal::Decimal;
use super::long::Long;
use crate::codec::numbers::parse_int;

/// Integers of 62 bits.
const SMALL_INTEGERS: std::ops::Range<i64> = -(1 << 61)..1 << 61;

/// Clients see every element as the string that they stored. A string has only one form.
#[derive(Clone, Copy)]
pub enum Item<'a> {
    Int(i64),
    Decimal(Decimal),
    Bytes(&'a [u8]),
    /// Bytes that another array can take without copying them.
    Long(Long<'a>),
}

impl<'a> Item<'a> {
    #[inline]
    pub fn parse(text: &'a [u8]) -> Self {
        match parse_int(text) {
            Some(value) if SMALL_INTEGERS.contains(&value) => Self::Int(value),
            _ => Decimal::parse(text).map_or(Self::Bytes(text), Self::Decimal),
        }
    }

    #[inline(always)]
    pub fn with_text<R>(self, read: impl FnOnce(&[u8]) -> R) -> R {
        let (mut integer, decimal);
        read(match self {
            Self::Bytes(bytes) => bytes,
            Self::Long(long) => long.bytes(),
            Self::Int(value) => {
                integer = itoa::Buffer::new();
                integer.format(value).as_bytes()
            }
            Self::Decimal(value) => {
                decimal = value.text();
                &decimal
            }
        })
    }
}

impl PartialEq for Item<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (*self, *other) {
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Decimal(a), Self::Decimal(b)) => a == b,
            (Self::Bytes(a), Self::Bytes(b)) => a == b,
            (Self::Long(a), b) | (b, Self::Long(a)) => b.with_text(|text| text == a.bytes()),
            _ => false,
        }
    }
}
