//! BF.LOADCHUNK and CF.LOADCHUNK: a header after its length, and then a cursor and a chunk.
#![no_main]

use russet_core::Result;
use russet_core::keyspace::Entry;
use russet_core::structures::cells::Chunked;
use russet_core::types::bloom::{Chain, Layered, ScalingBloom};
use russet_core::types::cuckoo::Cuckoo;
use russet_core::types::{Limits, Stored};

fn load(filter: Result<impl Chunked + Stored>, cursor: u8, chunk: &[u8]) {
    // A header may ask for any size that fits in memory. Saving a large one only slows the search.
    let Some(mut filter) = filter.ok().filter(|filter| filter.heap_size() < 1 << 16) else {
        return;
    };
    if let Ok(place) = filter.place_of(cursor.into(), chunk) {
        filter.load_chunk(place, chunk);
        let (_, found) = filter.chunk(i64::from(cursor) - chunk.len() as i64).unwrap().unwrap();
        assert!(found.starts_with(chunk));
    }
    russet_fuzz::check(&Entry::new(b"key", filter.into()), &Limits::default());
}

/// Every size in a header is small, unless it is so large that it must be refused.
fn is_modest(header: &[u8], sizes: impl Iterator<Item = usize>) -> bool {
    let mut sizes = sizes.map_while(|at| header.get(at..)?.first_chunk().copied());
    sizes.all(|size| !(1 << 12..1 << 48).contains(&u64::from_le_bytes(size)))
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&len, rest)) = input.split_first() else { return };
    let Some((header, [cursor, chunk @ ..])) = rest.split_at_checked(len.into()) else { return };
    if is_modest(header, (20..).step_by(53)) {
        load(Chain::from_header(header), *cursor, chunk);
    }
    if is_modest(header, (48..).step_by(32)) {
        load(ScalingBloom::from_header(header), *cursor, chunk);
    }
    if is_modest(header, [8].into_iter()) && header.get(24).is_none_or(|&tables| tables < 4) {
        load(Cuckoo::from_header(header), *cursor, chunk);
    }
});
