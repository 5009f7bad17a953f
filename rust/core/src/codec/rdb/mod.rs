//! RDB, the format of snapshots and of DUMP payloads.

mod load;
pub mod lzf;
mod metadata;
pub mod module;
pub mod payload;
mod piecewise;
mod reader;
mod save;
pub mod tag;
mod value;
mod writer;

pub use load::{Summary, is_snapshot, load};
pub use piecewise::{goes_in_pieces, rebuild_piecewise};
pub use reader::{Damage, Reader, Result};
pub use save::{Emit, Image, rebuild};
pub use value::{Dialect, FieldDeadlines, Header};
pub use writer::Writer;

/// That which ends a file or a payload.
const CHECKSUM: crc_fast::CrcAlgorithm = crc_fast::CrcAlgorithm::Crc64Redis;

fn checksum(bytes: &[u8]) -> u64 {
    crc_fast::checksum(CHECKSUM, bytes)
}
