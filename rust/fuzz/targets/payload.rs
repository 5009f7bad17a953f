//! One RDB value, as RESTORE reads it once the checksum has passed.
#![no_main]

use russet_core::codec::rdb::payload;
use russet_core::types::Limits;
use russet_fuzz::{check, small_limits};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    for limits in [Limits::default(), small_limits()] {
        for version in [payload::NEWEST_VERSION, payload::VALKEY_VERSION] {
            if let Ok(entry) = payload::entry_in(body, version, b"key", limits) {
                check(&entry, &limits);
            }
        }
    }
    drop(payload::functions_in(body));
});
