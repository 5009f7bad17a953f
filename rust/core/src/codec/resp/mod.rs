//! Encoding of RESP, which replies, the append-only log and the replication stream all use.
//!
//! What arrives from a peer is parsed in `russet-net`.

mod writer;

use smallvec::SmallVec;
pub use writer::{Protocol, ReplyWriter, write_request};

/// A command's name and arguments.
pub type Arguments<'a> = SmallVec<[&'a [u8]; 12]>;
