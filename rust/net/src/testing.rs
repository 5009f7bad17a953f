//! Inputs for the crate's tests.

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

pub fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(6379);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

/// Words whose lengths have from one to four digits, and some that look like RESP themselves.
pub fn word() -> impl Strategy<Value = Vec<u8>> {
    prop_oneof![
        6 => prop::collection::vec(any::<u8>(), 0..120),
        2 => Just(b"*1\r\n$2\r\n".to_vec()),
        1 => (100..5000usize).prop_map(|len| vec![b'x'; len]),
    ]
}

/// A non-blocking socket for the code under test, and the blocking end of its peer.
pub fn socket_pair() -> (OwnedFd, UnixStream) {
    let (ours, peer) = UnixStream::pair().unwrap();
    ours.set_nonblocking(true).unwrap();
    (ours.into(), peer)
}
