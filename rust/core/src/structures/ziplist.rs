//! The ziplist, which held small collections in RDB files before Redis 7.
//!
//! Layout: total size (u32), offset of the last entry (u32), count (u16, or 65,535 for "count
//! them"), entries, `0xff`. An entry is the size of the one before it (one byte, or `0xfe` and a
//! u32), then a head and a payload. Lengths of strings are big-endian, and all else little-endian.
//!
//! | Head                         | Holds                                  |
//! |------------------------------|----------------------------------------|
//! | `00xxxxxx`                   | a string of up to 63 bytes             |
//! | `01xxxxxx` + 1 byte          | a string of up to 16,383 bytes         |
//! | `80` + 4 bytes               | a longer string                        |
//! | `f1` to `fd`                 | an integer from 0 to 12                |
//! | `fe`, `c0`, `f0`, `d0`, `e0` | an integer of 1, 2, 3, 4 or 8 bytes    |

use super::Element;

const HEADER: usize = 10;
const END_MARK: u8 = 0xff;
const LONG_SIZE: u8 = 0xfe;
const UNCOUNTED: usize = u16::MAX as usize;
const INT_HEADS: [(u8, usize); 5] = [(0xfe, 1), (0xc0, 2), (0xf0, 3), (0xd0, 4), (0xe0, 8)];

/// The entries of a ziplist; `None` if any part of it is damaged.
pub fn decode(bytes: &[u8]) -> Option<Vec<Element<'_>>> {
    let ([s0, s1, s2, s3, t0, t1, t2, t3, c0, c1], rest) = bytes.split_first_chunk::<HEADER>()?;
    let mut rest = rest.strip_suffix(&[END_MARK])?;
    let (mut elements, mut last_size) = (Vec::new(), 0);
    while !rest.is_empty() {
        let before = rest.len();
        if take_size(&mut rest)? != last_size {
            return None;
        }
        elements.push(take_element(&mut rest)?);
        last_size = before - rest.len();
    }
    let sound = u32::from_le_bytes([*s0, *s1, *s2, *s3]) as usize == bytes.len()
        && u32::from_le_bytes([*t0, *t1, *t2, *t3]) as usize == bytes.len() - 1 - last_size
        && [elements.len(), UNCOUNTED].contains(&u16::from_le_bytes([*c0, *c1]).into());
    sound.then_some(elements)
}

/// A ziplist of these elements; `None` if they would pass the format's 4 GB.
pub fn encode<'a>(elements: impl IntoIterator<Item = Element<'a>>) -> Option<Vec<u8>> {
    let (mut bytes, mut last, mut count) = (vec![0; HEADER], HEADER, 0);
    for element in elements {
        let last_size = u32::try_from(bytes.len() - last).ok()?;
        (last, count) = (bytes.len(), count + 1);
        if last_size < LONG_SIZE.into() {
            bytes.push(last_size as u8);
        } else {
            bytes.push(LONG_SIZE);
            bytes.extend(last_size.to_le_bytes());
        }
        match element.as_int() {
            Some(value) => put_int(&mut bytes, value),
            None => put_string(&mut bytes, &element.bytes())?,
        }
    }
    bytes.push(END_MARK);
    let size = u32::try_from(bytes.len()).ok()?;
    bytes[..4].copy_from_slice(&size.to_le_bytes());
    bytes[4..8].copy_from_slice(&(last as u32).to_le_bytes());
    bytes[8..HEADER].copy_from_slice(&(count.min(UNCOUNTED) as u16).to_le_bytes());
    Some(bytes)
}

fn take_array<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
    rest.split_off(..N)?.try_into().ok()
}

fn take_size(rest: &mut &[u8]) -> Option<usize> {
    match *rest.split_off_first()? {
        END_MARK => None,
        LONG_SIZE => Some(u32::from_le_bytes(take_array(rest)?) as usize),
        size => Some(size.into()),
    }
}

fn take_element<'a>(rest: &mut &'a [u8]) -> Option<Element<'a>> {
    let len = match *rest.split_off_first()? {
        head @ 0x00..=0x3f => head.into(),
        head @ 0x40..=0x7f => u16::from_be_bytes([head & 0x3f, *rest.split_off_first()?]).into(),
        0x80..=0xbf => u32::from_be_bytes(take_array(rest)?) as usize,
        head @ 0xf1..=0xfd => return Some(Element::Int((head - 0xf1).into())),
        head => {
            let &(_, width) = INT_HEADS.iter().find(|&&(known, _)| known == head)?;
            let mut word = [0; 8];
            word[8 - width..].copy_from_slice(rest.split_off(..width)?);
            return Some(Element::Int(i64::from_le_bytes(word) >> (64 - 8 * width)));
        }
    };
    rest.split_off(..len).map(Element::Bytes)
}

fn put_int(bytes: &mut Vec<u8>, value: i64) {
    if (0..=12).contains(&value) {
        return bytes.push(0xf1 + value as u8);
    }
    let fits = |&(_, width): &(u8, usize)| matches!(value >> (8 * width - 1), 0 | -1);
    let (head, width) = INT_HEADS.into_iter().find(fits).expect("eight bytes hold any value");
    bytes.push(head);
    bytes.extend_from_slice(&value.to_le_bytes()[..width]);
}

fn put_string(bytes: &mut Vec<u8>, string: &[u8]) -> Option<()> {
    match u32::try_from(string.len()).ok()? {
        len @ 0..0x40 => bytes.push(len as u8),
        len @ 0x40..0x4000 => bytes.extend((0x4000 | len as u16).to_be_bytes()),
        len => {
            bytes.push(0x80);
            bytes.extend(len.to_be_bytes());
        }
    }
    bytes.extend_from_slice(string);
    Some(())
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
    fn the_bytes_are_those_of_the_format() {
        let bytes = b"\x18\0\0\0\x13\0\0\0\x04\0\0\xf8\x02\x02hi\x04\xfe\xfd\x03\xc0\x2c\x01\xff";
        let items = [Element::Int(7), Element::Bytes(b"hi"), Element::Int(-3), Element::Int(300)];
        assert_eq!(decode(bytes).unwrap(), items);
        assert_eq!(encode(items).unwrap(), bytes);
    }

    #[test]
    fn a_count_or_a_string_too_large_for_its_short_form_is_kept() {
        let long = vec![b'x'; 20_000];
        let items: Vec<_> = (0..70_000).map(Element::Int).chain([Element::Bytes(&long)]).collect();
        assert_eq!(decode(&encode(items.clone()).unwrap()).unwrap(), items);
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn what_is_written_reads_back(items in vec(element(), 0..12)) {
            let bytes = encode(elements(&items)).unwrap();
            prop_assert_eq!(decode(&bytes), Some(elements(&items)));
        }

        #[test]
        fn damaged_bytes_are_refused_or_whole(items in vec(element(), 0..6), at: Index, byte: u8) {
            let mut bytes = encode(elements(&items)).unwrap();
            prop_assert_eq!(decode(&bytes[..at.index(bytes.len())]), None);
            *at.get_mut(&mut bytes) = byte;
            prop_assert!(decode(&bytes).is_none_or(|read| read.len() == items.len()));
        }
    }
}
