//! Bloom filters, of two families.
//!
//! A [`Chain`] has RedisBloom's hash and formats, and is what the BF commands create.
//!
//! The others have russet's own hash: the fixed and counting filters that a program holds itself,
//! and [`ScalingBloom`], which the BF commands of earlier releases created. Their stored forms are
//! fields of eight little-endian bytes, followed by the cells:
//!
//! ```text
//! shape     capacity | error rate | cells | probes
//! fixed     version | shape | cells…
//! scaling   version | expansion | items | layers | shape… | cells…
//! ```
//!
//! A shape is stored whole, so that a change in sizing leaves old filters readable.

mod chain;
mod fixed;
mod layer;
mod rdb;
#[cfg(test)]
mod sample;
mod scaling;
mod shape;

pub use chain::Chain;
pub use fixed::{Bloom, CountingBloom, Filter};
pub use scaling::ScalingBloom;
pub use shape::{Fingerprint, Shape};

use crate::structures::cells::{Chunked, Fields};
use crate::types::Stored;
use crate::{Error, Result};

/// "RSBF", and then the number of the format.
const VERSION: u64 = u64::from_le_bytes(*b"RSBF\x01\0\0\0");
pub const MALFORMED: Error = Error::new("ERR received bad data");
pub const FULL: Error = Error::new("ERR non scaling filter is full");
const TOO_LARGE: Error = Error::new("ERR Insufficient memory to create filter");
const IMPOSSIBLE: Error = Error::new("ERR could not create filter");

/// A filter that adds a layer whenever its last is full (Almeida and others, "Scalable Bloom
/// Filters", 2007).
///
/// Each layer has half the error rate of the one before, and the first has half of what was asked
/// for, so that all of them together stay within it.
pub trait Layered: Stored + Chunked {
    /// An item, and the layer that must be added for it if the last is full.
    type Addition;

    fn contains(&self, item: &[u8]) -> bool;

    /// Work out what adding an item takes; `None` if it seems to be there.
    fn plan(&self, item: &[u8]) -> Result<Option<Self::Addition>>;

    /// Carry out a plan that was made since the last change.
    fn apply(&mut self, addition: Self::Addition);

    /// How many times larger each layer is than the one before; `None` if there is only ever one.
    fn expansion(&self) -> Option<u64>;

    fn figures(&self) -> Vec<LayerFigures>;

    /// A filter with no cell set, from the first chunk of a dump.
    fn from_header(header: &[u8]) -> Result<Self>;
}

pub struct LayerFigures {
    pub bytes: usize,
    pub probes: u32,
    pub hash_width: u32,
    pub capacity: u64,
    pub items: u64,
    pub error_rate: f64,
}

/// The reply to an item for which no layer could be added.
fn growth_error(cause: Error) -> Error {
    if cause == Error::NO_MEMORY { cause } else { Error::new("ERR problem inserting into filter") }
}

fn after_version(bytes: &[u8]) -> Result<Fields<'_>> {
    let mut fields = Fields(bytes);
    if field(&mut fields)? == VERSION { Ok(fields) } else { Err(MALFORMED) }
}

fn field(fields: &mut Fields) -> Result<u64> {
    fields.number::<8>().ok_or(MALFORMED)
}
