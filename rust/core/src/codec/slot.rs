//! Cluster hash slots.

use crc::{CRC_16_XMODEM, Crc, Table};
use memchr::memchr;

pub const SLOTS: usize = 16384;

static CRC16: Crc<u16, Table<16>> = Crc::<u16, Table<16>>::new(&CRC_16_XMODEM);

/// The slot of a key. Only its `{tag}` counts, if it has one that is not empty.
#[inline]
pub fn key_slot(key: &[u8]) -> u16 {
    let whole = Scan::of(key);
    let tag = if whole.braces == 0 { None } else { hash_tag(key) };
    tag.map_or(whole, Scan::of).checksum % SLOTS as u16
}

/// A set of slots: bit `n % 8` of byte `n / 8` stands for slot `n`.
#[derive(Clone)]
pub struct SlotSet(pub [u8; SLOTS / 8]);

impl SlotSet {
    #[inline]
    pub fn contains(&self, slot: u16) -> bool {
        self.0[usize::from(slot / 8)] >> (slot % 8) & 1 == 1
    }

    pub fn is_empty(&self) -> bool {
        self.0 == [0; _]
    }

    pub fn iter(&self) -> impl Iterator<Item = u16> {
        (0..SLOTS as u16).filter(|&slot| self.contains(slot))
    }
}

impl Default for SlotSet {
    fn default() -> Self {
        Self([0; _])
    }
}

impl FromIterator<u16> for SlotSet {
    fn from_iter<I: IntoIterator<Item = u16>>(slots: I) -> Self {
        let mut set = Self::default();
        slots.into_iter().for_each(|slot| set.0[usize::from(slot / 8)] |= 1 << (slot % 8));
        set
    }
}

/// One pass, eight bytes at a time, for both the checksum and any opening brace.
///
/// A command hashes its key three times, and most keys are too short for the library's own loop.
#[derive(Clone, Copy, Default)]
struct Scan {
    checksum: u16,
    braces: u64,
}

impl Scan {
    #[inline]
    fn of(bytes: &[u8]) -> Self {
        let (odd, words) = bytes.as_rchunks();
        // This checksum starts from 0, so zeros before the odd bytes do not change it.
        let start = match bytes.first_chunk() {
            _ if odd.is_empty() => Self::default(),
            Some(&first) => Self::default().take(u64::from_be_bytes(first) >> (64 - 8 * odd.len())),
            None => Self::default().take(odd.iter().fold(0, |word, &b| (word << 8) | u64::from(b))),
        };
        words.iter().fold(start, |scan, &word| scan.take(u64::from_be_bytes(word)))
    }

    #[inline(always)]
    fn take(self, word: u64) -> Self {
        const ONES: u64 = u64::MAX / 0xff;
        let unlike = word ^ (ONES * b'{' as u64);
        let braces = self.braces | (unlike.wrapping_sub(ONES) & !unlike & (ONES << 7));
        let bytes = (word ^ (u64::from(self.checksum) << 48)).to_le_bytes();
        let parts = bytes.iter().zip(CRC16.table()).map(|(&byte, table)| table[usize::from(byte)]);
        Self { checksum: parts.fold(0, |sum, part| sum ^ part), braces }
    }
}

fn hash_tag(key: &[u8]) -> Option<&[u8]> {
    let rest = &key[memchr(b'{', key)? + 1..];
    Some(&rest[..memchr(b'}', rest)?]).filter(|tag| !tag.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_non_empty_tag_counts() {
        assert_eq!(key_slot(b"123456789"), 0x31c3);
        assert_eq!(key_slot(b"a{123456789}{b}"), 0x31c3);
        assert_ne!(key_slot(b"{}{123456789}"), 0x31c3);
    }

    #[test]
    fn keys_of_every_length_get_the_standard_checksum() {
        let bytes: Vec<u8> = (0..70u8).map(|number| number.wrapping_mul(151) ^ 0x5a).collect();
        for end in 0..bytes.len() {
            assert_eq!(Scan::of(&bytes[..end]).checksum, CRC16.checksum(&bytes[..end]));
            let tagged = [&vec![b'x'; end], &b"{123456789}"[..]].concat();
            assert_eq!(key_slot(&tagged), 0x31c3);
        }
    }
}
