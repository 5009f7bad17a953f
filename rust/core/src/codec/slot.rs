//! Cluster hash slots.

use crc::{CRC_16_XMODEM, Crc, Table};
use memchr::memchr;

pub const SLOTS: usize = 16384;

static CRC16: Crc<u16, Table<16>> = Crc::<u16, Table<16>>::new(&CRC_16_XMODEM);

/// The slot of a key. Only its `{tag}` counts, if it has one that is not empty.
pub fn key_slot(key: &[u8]) -> u16 {
    CRC16.checksum(hash_tag(key).unwrap_or(key)) % SLOTS as u16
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
}
