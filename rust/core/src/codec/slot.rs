//! Cluster hash slots.

use crc::{CRC_16_XMODEM, Crc, Table};
use memchr::memchr;

pub const SLOTS: usize = 16384;

static CRC16: Crc<u16, Table<16>> = Crc::<u16, Table<16>>::new(&CRC_16_XMODEM);

/// The slot of a key. Only its `{tag}` counts, if it has one that is not empty.
#[inline]
pub fn key_slot(key: &[u8]) -> u16 {
    checksum(hash_tag(key).unwrap_or(key)) % SLOTS as u16
}

/// The library takes 16 bytes at a time and then the rest one after another, which for most keys is
/// all of them. This sum starts from 0, so the odd bytes can go first, each in its own table.
#[inline]
fn checksum(bytes: &[u8]) -> u16 {
    let (odd, blocks) = bytes.split_at(bytes.len() % 16);
    let parts = odd.iter().rev().zip(CRC16.table()).map(|(&byte, table)| table[usize::from(byte)]);
    let mut digest = CRC16.digest_with_initial(parts.fold(0, |sum, part| sum ^ part));
    digest.update(blocks);
    digest.finalize()
}

#[inline]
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
    fn the_checksum_is_the_standard_one_at_every_length() {
        let bytes: Vec<u8> = (0..70u8).map(|number| number.wrapping_mul(151) ^ 0x5a).collect();
        for end in 0..bytes.len() {
            assert_eq!(checksum(&bytes[..end]), CRC16.checksum(&bytes[..end]));
        }
    }
}
