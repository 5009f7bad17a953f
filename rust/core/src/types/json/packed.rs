//! A small value as one run of bytes, which starts with a tag.
//!
//! ```text
//! 00-7F   a string of that length       bytes
//! 80-DF   an integer from 0 to 95
//! E0-E7   an integer                    1 to 8 bytes, little-endian
//! E8, E9  a `u64`, a double             8 bytes
//! EA-EC   null, false, true
//! ED      a longer string               16 bits of length, bytes
//! EE      an array                      12 bits of size, 12 of count, values
//! EF      an object                     12 bits of size, 12 of count, names and values in turn
//! F0      a uniform array               cell, packing, count, numbers
//! ```
//!
//! A size includes the header, so a reader steps over a value without looking inside. These bytes
//! are never read from outside the process, so they are trusted.

use std::ops::Range;

use super::number::{Cell, Number, first};
use super::packing::Packing;
use super::value::{Array, JsonRef, Object};

/// Look-ups within a packed value are linear and edits rewrite it, so it is bounded.
pub const LARGEST: usize = 2048;
pub const LONGEST_STRING: usize = LARGEST - 3;
pub const MOST_NUMBERS: usize = u8::MAX as usize;
pub const HEADER: usize = 4;

const SMALL_INT: u8 = 0x80;
const INT: u8 = 0xE0;
const BIG: u8 = 0xE8;
const FLOAT: u8 = 0xE9;
pub const NULL: u8 = 0xEA;
const FALSE: u8 = 0xEB;
const TRUE: u8 = 0xEC;
const LONG_STRING: u8 = 0xED;
pub const ARRAY: u8 = 0xEE;
pub const OBJECT: u8 = 0xEF;
const NUMBERS: u8 = 0xF0;

/// The size of the value at the start.
#[inline]
pub fn size(bytes: &[u8]) -> usize {
    match bytes[0] {
        length @ ..SMALL_INT => 1 + usize::from(length),
        SMALL_INT..INT | NULL..=TRUE => 1,
        tag @ INT..BIG => 2 + usize::from(tag - INT),
        BIG | FLOAT => 9,
        LONG_STRING => 3 + usize::from(u16::from_le_bytes(first(&bytes[1..]))),
        ARRAY | OBJECT => u32::from_le_bytes(first(bytes)) as usize >> 8 & 0xFFF,
        _ => HEADER + count(bytes) * Packing::from_code(bytes[2]).width(),
    }
}

/// The number of an array's elements, or of an object's members.
#[inline]
pub fn count(container: &[u8]) -> usize {
    let header = u32::from_le_bytes(first(container)) as usize;
    if container[0] == NUMBERS { header >> 24 } else { header >> 20 }
}

/// The parts of a uniform array.
#[inline]
pub fn numbers(array: &[u8]) -> Option<(Cell, Packing, &[u8])> {
    let parts =
        || (Cell::ALL[usize::from(array[1])], Packing::from_code(array[2]), &array[HEADER..]);
    (array[0] == NUMBERS).then(parts)
}

/// Take the value at the start off `bytes`.
#[inline]
pub fn take<'a>(bytes: &mut &'a [u8]) -> &'a [u8] {
    let value;
    (value, *bytes) = bytes.split_at(size(bytes));
    value
}

/// The value that is all of `bytes`.
#[inline]
pub fn read(bytes: &[u8]) -> JsonRef<'_> {
    let number = |number| JsonRef::Number(number, None);
    match bytes[0] {
        ..SMALL_INT | LONG_STRING => JsonRef::String(string(bytes)),
        tag @ SMALL_INT..INT => number(Number::Int((tag - SMALL_INT).into())),
        INT..BIG => {
            let (&top, lower) = bytes[1..].split_last().expect("an integer has a byte");
            let shift_in = |int: i64, &byte: &u8| int << 8 | i64::from(byte);
            number(Number::Int(lower.iter().rfold((top as i8).into(), shift_in)))
        }
        BIG => number(Cell::U64.read(&bytes[1..])),
        FLOAT => number(Cell::F64.read(&bytes[1..])),
        NULL => JsonRef::Null,
        tag @ (FALSE | TRUE) => JsonRef::Bool(tag == TRUE),
        OBJECT => JsonRef::Object(Object::packed(bytes)),
        _ => JsonRef::Array(Array::packed(bytes)),
    }
}

/// The contents of the string that is all of `bytes`.
#[inline]
pub fn string(bytes: &[u8]) -> &[u8] {
    &bytes[if bytes[0] == LONG_STRING { 3 } else { 1 }..]
}

/// Where in an object a member starts, and where its value lies.
#[inline]
pub fn find_member(object: &[u8], name: &[u8]) -> Option<(usize, Range<usize>)> {
    let mut rest = &object[HEADER..];
    while !rest.is_empty() {
        let start = object.len() - rest.len();
        let (found, value) = (string(take(&mut rest)), take(&mut rest));
        if found.len() == name.len() && found.last() == name.last() && found == name {
            let end = object.len() - rest.len();
            return Some((start, end - value.len()..end));
        }
    }
    None
}

/// Where the value starts that so many others precede, in an object or a mixed array.
#[inline]
pub fn offset(container: &[u8], skipped: usize) -> usize {
    (0..skipped).fold(HEADER, |at, _| at + size(&container[at..]))
}

#[inline]
pub fn header(tag: u8, size: usize, count: usize) -> [u8; HEADER] {
    debug_assert!(size <= LARGEST);
    (u32::from(tag) | (size as u32) << 8 | (count as u32) << 20).to_le_bytes()
}

pub fn numbers_header(cell: Cell, packing: Packing, count: usize) -> [u8; HEADER] {
    debug_assert!(count <= MOST_NUMBERS);
    [NUMBERS, cell as u8, packing.code(), count as u8]
}

/// Append a value, unless it is too large to be packed.
#[inline]
#[must_use]
pub fn write(out: &mut impl Sink, value: JsonRef) -> Option<()> {
    match value {
        JsonRef::Null => out.put(&[NULL]),
        JsonRef::Bool(flag) => out.put(&[if flag { TRUE } else { FALSE }]),
        JsonRef::Number(number, _) => write_number(out, number),
        JsonRef::String(string) => {
            match string.len() {
                length @ ..0x80 => out.put(&[length as u8]),
                length @ ..=LONGEST_STRING => {
                    out.put(&[LONG_STRING, length as u8, (length >> 8) as u8]);
                }
                _ => return None,
            }
            out.put(string);
        }
        JsonRef::Array(array) => out.put(array.as_packed()?),
        JsonRef::Object(object) => out.put(object.as_packed()?),
    }
    Some(())
}

#[inline]
pub fn write_number(out: &mut impl Sink, number: Number) {
    let (tag, width) = match number {
        Number::Int(small @ 0..96) => return out.put(&[SMALL_INT + small as u8]),
        Number::Int(int) => {
            let width = (72 - (int ^ int >> 63).leading_zeros() as u8) / 8;
            (INT + width - 1, width)
        }
        Number::Big(_) => (BIG, 8),
        Number::Float(_) => (FLOAT, 8),
    };
    let mut bytes = [tag; 9];
    bytes[1..].copy_from_slice(&Cell::F64.bits(number).to_le_bytes());
    out.put(&bytes[..=usize::from(width)]);
}

/// A buffer for a value that is being rewritten. Most never leave the stack.
pub type Scratch = smallvec::SmallVec<[u8; 256]>;

pub trait Sink {
    fn put(&mut self, bytes: &[u8]);
}

impl Sink for Vec<u8> {
    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }
}

impl Sink for Scratch {
    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }
}
