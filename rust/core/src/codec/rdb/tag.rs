//! The byte that starts each record: the type and encoding of a value, or something else's mark.

use super::payload::{COMMON_VERSION, FIELD_DEADLINE_VERSION, NEWEST_VERSION};

pub const STRING: u8 = 0;
pub const LIST: u8 = 1;
pub const SET: u8 = 2;
pub const ZSET_WITH_TEXT_SCORES: u8 = 3;
pub const HASH: u8 = 4;
pub const ZSET: u8 = 5;
pub const MODULE: u8 = 7;
pub const HASH_ZIPMAP: u8 = 9;
pub const LIST_ZIPLIST: u8 = 10;
pub const SET_INTSET: u8 = 11;
pub const ZSET_ZIPLIST: u8 = 12;
pub const HASH_ZIPLIST: u8 = 13;
pub const LIST_OF_ZIPLISTS: u8 = 14;
pub const STREAM_1: u8 = 15;
pub const HASH_LISTPACK: u8 = 16;
pub const ZSET_LISTPACK: u8 = 17;
pub const LIST_OF_LISTPACKS: u8 = 18;
pub const STREAM_2: u8 = 19;
pub const SET_LISTPACK: u8 = 20;
pub const STREAM_3: u8 = 21;
/// These two were written by the pre-releases of Redis 7.4.
pub const EARLY_HASH_WITH_DEADLINES: u8 = 22;
pub const EARLY_HASH_LISTPACK_WITH_DEADLINES: u8 = 23;
pub const HASH_WITH_DEADLINES: u8 = 24;
pub const HASH_LISTPACK_WITH_DEADLINES: u8 = 25;
pub const STREAM_4: u8 = 26;
pub const STREAM_5: u8 = 27;
pub const ARRAY: u8 = 28;

pub const KEY_METADATA: u8 = 243;
pub const SLOT_SIZES: u8 = 244;
pub const FUNCTION: u8 = 245;
/// From the pre-releases of Redis 7, and read by no release.
pub const EARLY_FUNCTION: u8 = 246;
pub const MODULE_STATE: u8 = 247;
pub const IDLE_SECONDS: u8 = 248;
pub const FREQUENCY: u8 = 249;
pub const AUX: u8 = 250;
pub const TABLE_SIZES: u8 = 251;
pub const DEADLINE: u8 = 252;
pub const DEADLINE_IN_SECONDS: u8 = 253;
pub const SELECT: u8 = 254;
pub const END: u8 = 255;

/// What two of those numbers mean in Valkey's own version.
pub const VALKEY_HASH_WITH_DEADLINES: u8 = 22;
pub const VALKEY_SLOT_IMPORT: u8 = 243;

/// The oldest version, of those that russet writes, in which a value can have this tag.
#[inline]
pub const fn first_version(tag: u8) -> u16 {
    match tag {
        ..=STREAM_3 => COMMON_VERSION,
        EARLY_HASH_WITH_DEADLINES..=HASH_LISTPACK_WITH_DEADLINES => FIELD_DEADLINE_VERSION,
        STREAM_4.. => NEWEST_VERSION,
    }
}

/// The first byte of a length that does not fit 14 bits, or of a string that is not verbatim.
pub(super) mod prefix {
    pub const LENGTH_32: u8 = 0x80;
    pub const LENGTH_64: u8 = 0x81;
    pub const INT_8: u8 = 0xc0;
    pub const INT_16: u8 = 0xc1;
    pub const INT_32: u8 = 0xc2;
    pub const COMPRESSED: u8 = 0xc3;
}
