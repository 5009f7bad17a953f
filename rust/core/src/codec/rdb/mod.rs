//! RDB, the format of snapshots and of DUMP payloads.

mod bloom;
mod hash;
mod list;
mod load;
pub mod lzf;
mod metadata;
mod module;
pub mod payload;
mod reader;
mod save;
mod set;
pub mod stream;
pub mod tag;
mod value;
mod writer;
mod zset;

pub use load::{Summary, is_snapshot, load};
pub use reader::{Damage, Reader, Result};
pub use save::{Image, rebuild};
pub use value::FieldDeadlines;
pub use writer::Writer;

/// That which ends a file or a payload.
const CHECKSUM: crc_fast::CrcAlgorithm = crc_fast::CrcAlgorithm::Crc64Redis;

fn checksum(bytes: &[u8]) -> u64 {
    crc_fast::checksum(CHECKSUM, bytes)
}
