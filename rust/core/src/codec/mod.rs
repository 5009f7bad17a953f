//! Formats on the wire and on disk.

pub mod extended_float;
pub mod glob;
mod grisu;
pub mod log;
pub mod murmur;
pub mod numbers;
pub mod rdb;
pub mod resp;
pub mod slot;
pub mod words;
