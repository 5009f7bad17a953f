//! What the tests share.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::codec::rdb::{FieldDeadlines, Image};
use crate::keyspace::Snapshot;

/// A quick run that draws the same cases every time.
pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(6379),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Byte strings that often repeat, and that reach every integer width and length class.
pub fn element() -> impl Strategy<Value = Vec<u8>> {
    prop_oneof![
        4 => (0..40u8).prop_map(|n| format!("item{n}").into_bytes()),
        3 => (any::<i64>(), 0..64u32).prop_map(|(n, shift)| (n >> shift).to_string().into_bytes()),
        2 => prop::collection::vec(any::<u8>(), 0..80),
        1 => (100..5000usize).prop_map(|len| vec![b'x'; len]),
    ]
}

pub fn image(snapshot: Snapshot) -> Image {
    Image { snapshot, aux: Vec::new(), libraries: Vec::new(), compresses: true, has_checksum: true }
}

/// The bytes of an RDB file.
pub fn saved(snapshot: Snapshot) -> Vec<u8> {
    let mut file = Vec::new();
    image(snapshot).write_rdb(&mut file, FieldDeadlines::Inline, || Ok(())).unwrap();
    file
}
