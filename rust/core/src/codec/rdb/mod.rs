//! RDB, the format of snapshots and of DUMP payloads.

pub mod lzf;
pub mod payload;
mod reader;
pub mod stream;
pub mod tag;
mod writer;

pub use reader::{Damage, Reader, Result};
pub use writer::Writer;

/// The CRC-64 that ends a file or a payload.
fn checksum(bytes: &[u8]) -> u64 {
    crc_fast::checksum(crc_fast::CrcAlgorithm::Crc64Redis, bytes)
}
