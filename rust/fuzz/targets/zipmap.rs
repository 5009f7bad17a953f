//! A zipmap is refused, or gives whole fields that make a sound hash.
#![no_main]

use russet_core::codec::rdb::{Writer, payload, tag};
use russet_core::structures::zipmap;
use russet_core::types::Limits;
use russet_fuzz::{check, small_limits};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(words) = zipmap::decode(bytes) else { return };
    assert!(words.len().is_multiple_of(2));
    let mut writer = Writer::in_memory(false);
    writer.byte(tag::HASH_ZIPMAP);
    writer.string(bytes);
    let body = writer.into_bytes();
    for limits in [Limits::default(), small_limits()] {
        if let Ok(entry) = payload::entry_in(&body, 2, b"key", limits) {
            assert_eq!(entry.value().len(), words.len() / 2);
            check(&entry, &limits);
        }
    }
});
