//! A whole snapshot. Its checksum may be wrong.
#![no_main]

use russet_core::codec::rdb;
use russet_core::keyspace::Keyspace;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut keyspace = Keyspace::new(16, 0);
    keyspace.context.now = 1_800_000_000_000;
    if let Err(damage) = rdb::load(bytes, &mut keyspace, false) {
        assert!(damage.offset <= bytes.len());
    }
    // What came before any damage was accepted, and would have been kept.
    for table in keyspace.tables() {
        (0..table.len())
            .for_each(|at| russet_fuzz::check(table.entry(at), &keyspace.context.limits));
    }
});
