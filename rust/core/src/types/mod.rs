//! The values that keys hold: a folder for each type, and a row in [`all`].
//!
//! Bitmaps and HyperLogLogs are strings, and geospatial indexes are sorted sets, so they have no
//! row.

mod all;
pub mod array;
pub mod bitmap;
pub mod bloom;
pub mod cms;
mod contract;
pub mod cuckoo;
mod digest;
pub mod geo;
pub mod hash;
pub mod hyperloglog;
pub mod json;
mod keyless;
mod limits;
#[cfg(test)]
mod link;
pub mod list;
pub mod set;
pub mod stream;
pub mod string;
pub mod tdigest;
#[cfg(test)]
mod tests;
pub mod timeseries;
pub mod topk;
mod value;
pub mod zset;

pub use all::{Kind, Value, ValueRef};
pub use contract::{Format, Storage, Type};
pub use digest::Digest;
pub use keyless::{Keyless, KeylessStates, Placement};
pub use limits::Limits;
pub use value::Stored;
