//! The bytes of one listpack entry: a head, a payload, and the size of those two, written so that
//! it can be read backwards.
//!
//! | Head                 | Holds                                   |
//! |----------------------|-----------------------------------------|
//! | `0xxxxxxx`           | an integer from 0 to 127                |
//! | `10xxxxxx`           | a string of up to 63 bytes              |
//! | `110xxxxx` + 1 byte  | a signed 13-bit integer                 |
//! | `1110xxxx` + 1 byte  | a string of up to 4,095 bytes           |
//! | `f0` + 4 bytes       | a longer string                         |
//! | `f1` to `f4`         | an integer of 2, 3, 4 or 8 bytes        |

use crate::structures::Element;

/// An entry that is ready to be written.
pub struct Encoded<'a> {
    head: [u8; 9],
    head_len: usize,
    payload: &'a [u8],
}

impl<'a> Encoded<'a> {
    #[inline]
    pub fn new(element: Element<'a>) -> Self {
        match (element.as_int(), element) {
            (None, Element::Bytes(bytes)) => Self::string(bytes),
            (value, _) => Self::int(value.unwrap_or_default()),
        }
    }

    fn string(payload: &'a [u8]) -> Self {
        let len = payload.len();
        match len {
            0..64 => Self::from_parts(0x80 | len as u8, 0, 0, payload),
            64..4096 => Self::from_parts(0xe0 | (len >> 8) as u8, len as i64, 1, payload),
            _ => Self::from_parts(0xf0, len as i64, 4, payload),
        }
    }

    fn int(value: i64) -> Self {
        let (first, width) = match value {
            0..128 => (value as u8, 0),
            -4096..4096 => (0xc0 | ((value >> 8) as u8 & 0x1f), 1),
            -0x8000..0x8000 => (0xf1, 2),
            -0x80_0000..0x80_0000 => (0xf2, 3),
            -0x8000_0000..0x8000_0000 => (0xf3, 4),
            _ => (0xf4, 8),
        };
        Self::from_parts(first, value, width, &[])
    }

    #[inline]
    fn from_parts(first: u8, number: i64, width: usize, payload: &'a [u8]) -> Self {
        let mut head = [first; 9];
        head[1..].copy_from_slice(&number.to_le_bytes());
        Self { head, head_len: 1 + width, payload }
    }

    #[inline]
    pub fn size(&self) -> usize {
        with_trailer(self.head_len + self.payload.len())
    }

    /// Fill `target`, which is [`Self::size`] bytes long.
    #[inline]
    pub fn write(&self, target: &mut [u8]) {
        let (body, trailer) = target.split_at_mut(self.head_len + self.payload.len());
        match self.head_len {
            1 => body[0] = self.head[0],
            len => body[..len].copy_from_slice(&self.head[..len]),
        }
        body[self.head_len..].copy_from_slice(self.payload);
        for (group, byte) in trailer.iter_mut().rev().enumerate() {
            *byte = 0x80 | (body.len() >> (7 * group)) as u8;
        }
        trailer[0] &= 0x7f;
    }
}

/// The entry at the start of `bytes` and its whole size; `None` at the end mark or if cut short.
#[inline(always)]
pub fn decode(bytes: &[u8]) -> Option<(Element<'_>, usize)> {
    let string = |start: usize, len: usize| {
        Some((Element::Bytes(bytes.get(start..start + len)?), with_trailer(start + len)))
    };
    let first = *bytes.first()?;
    match first {
        0x80..=0xbf => {
            let len = usize::from(first & 0x3f);
            Some((Element::Bytes(bytes.get(1..=len)?), len + 2))
        }
        0x00..=0x7f => Some((Element::Int(first.into()), 2)),
        0xc0..=0xdf => {
            let bits = i16::from_be_bytes([first, *bytes.get(1)?]);
            Some((Element::Int(((bits << 3) >> 3).into()), 3))
        }
        0xe0..=0xef => string(2, u16::from_be_bytes([first & 0x0f, *bytes.get(1)?]).into()),
        0xf0 => string(5, u32::from_le_bytes(*bytes[1..].first_chunk()?) as usize),
        0xf1 => Some((Element::Int(i16::from_le_bytes(*bytes[1..].first_chunk()?).into()), 4)),
        0xf2 => Some((Element::Int((i32::from_le_bytes(*bytes.first_chunk()?) >> 8).into()), 5)),
        0xf3 => Some((Element::Int(i32::from_le_bytes(*bytes[1..].first_chunk()?).into()), 6)),
        0xf4 => Some((Element::Int(i64::from_le_bytes(*bytes[1..].first_chunk()?)), 10)),
        _ => None,
    }
}

/// The whole size of the entry that ends where `bytes` ends.
#[inline]
pub fn size_backwards(bytes: &[u8]) -> Option<usize> {
    if let Some(&body @ 0..0x80) = bytes.last() {
        return Some(usize::from(body) + 1);
    }
    let mut body = 0;
    for (group, byte) in bytes.iter().rev().take(5).enumerate() {
        body |= usize::from(byte & 0x7f) << (7 * group);
        if byte & 0x80 == 0 {
            return Some(with_trailer(body));
        }
    }
    None
}

/// Take the first of some entries from outside, and say whether its trailer is padded. Where a size
/// just fills its groups of seven bits, Redis 7 and russet 0.1 wrote a zero before them.
#[inline]
pub fn take_checked<'a>(rest: &mut &'a [u8]) -> Option<(Element<'a>, bool)> {
    const PADDED: [(usize, &[u8]); 3] = [
        ((1 << 14) - 1, b"\0\xff\xff"),
        ((1 << 21) - 1, b"\0\xff\xff\xff"),
        ((1 << 28) - 1, b"\0\xff\xff\xff\xff"),
    ];
    let (element, size) = decode(rest)?;
    let is_padded = PADDED.iter().any(|&(body, trailer)| {
        with_trailer(body) == size && rest.get(body..=size) == Some(trailer)
    });
    let entry = rest.split_off(..size + usize::from(is_padded))?;
    (is_padded || size_backwards(entry)? == size).then_some((element, is_padded))
}

#[inline]
fn with_trailer(body: usize) -> usize {
    body + match body {
        0..0x80 => 1,
        0x80..0x4000 => 2,
        0x4000..0x20_0000 => 3,
        0x20_0000..0x1000_0000 => 4,
        _ => 5,
    }
}
