//! A log that is cut back to its last whole unit is whole.
#![no_main]

use russet_core::codec::log::LogReader;
use russet_core::codec::rdb::Result;

fn end_of(log: &[u8]) -> Result<usize> {
    let mut reader = LogReader::new(log, 0);
    while reader.advance()? {}
    Ok(reader.end())
}

libfuzzer_sys::fuzz_target!(|log: &[u8]| {
    match end_of(log) {
        Ok(end) => assert_eq!(end_of(&log[..end]), Ok(end)),
        Err(damage) => assert!(damage.offset <= log.len()),
    }
});
