//! The zipmap, which held small hashes in RDB files before Redis 2.6.
//!
//! Layout: the number of fields (one byte, or 254 for "count them"), fields, `0xff`. A length is
//! one byte, or `0xfe` and a little-endian u32.
//!
//! ```text
//! field   length  name  length  n (one byte)  value  n unused bytes
//! ```

use super::Element;

const END_MARK: u8 = 0xff;
const LONG_LENGTH: u8 = 0xfe;
const UNCOUNTED: usize = 254;

/// The names and values of a zipmap, in turn; `None` if any part of it is damaged.
pub fn decode(bytes: &[u8]) -> Option<Vec<Element<'_>>> {
    let [stated, ref fields @ .., END_MARK] = *bytes else { return None };
    let (mut rest, mut elements) = (fields, Vec::new());
    while !rest.is_empty() {
        let len = take_length(&mut rest)?;
        elements.push(Element::Bytes(rest.split_off(..len)?));
        let (len, unused) = (take_length(&mut rest)?, *rest.split_off_first()?);
        elements.push(Element::Bytes(rest.split_off(..len)?));
        rest.split_off(..usize::from(unused))?;
    }
    let is_counted = [elements.len() / 2, UNCOUNTED].contains(&stated.into());
    (is_counted && !elements.is_empty()).then_some(elements)
}

fn take_length(rest: &mut &[u8]) -> Option<usize> {
    match *rest.split_off_first()? {
        END_MARK => None,
        LONG_LENGTH => Some(u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?) as usize),
        len => Some(len.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &[u8] = b"\x02\x01a\x02\x03hi???\xfe\x02\0\0\0bc\0\0\xff";

    #[test]
    fn unused_bytes_are_skipped_and_a_length_may_be_long() {
        let expected = [&b"a"[..], b"hi", b"bc", b""].map(Element::Bytes);
        assert_eq!(decode(SAMPLE).unwrap(), expected);
        assert_eq!(decode(&[&[254], &SAMPLE[1..]].concat()).unwrap(), expected);
    }

    #[test]
    fn a_wrong_count_or_a_cut_is_refused() {
        assert_eq!(decode(&[&[3], &SAMPLE[1..]].concat()), None);
        for len in 0..SAMPLE.len() - 1 {
            assert_eq!(decode(&SAMPLE[..len]), None);
            assert_eq!(decode(&[&SAMPLE[..len], &[END_MARK]].concat()), None);
        }
    }
}
