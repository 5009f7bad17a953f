//! The parts of russet that need no Python: data structures, the keyspace and codecs.

pub mod codec;
mod error;
pub mod keyspace;
pub mod memory;
mod platform;
pub mod room;
pub mod structures;
#[cfg(test)]
mod testing;
pub mod types;

pub use error::{Error, Result};
pub use fastrand::Rng;
