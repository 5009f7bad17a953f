//! The append-only log: commands in RESP, and annotations, which are lines that start with `#`.
//!
//! Redis and Valkey skip an annotation of up to about 1,000 bytes, inside a transaction too.

pub mod checksum;
mod reader;
pub mod receipt;

pub use reader::{LogReader, Record};
