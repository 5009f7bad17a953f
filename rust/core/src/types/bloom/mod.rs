//! Bloom filters: fixed, counting and scaling.
//!
//! Their stored forms are fields of eight little-endian bytes, followed by the cells:
//!
//! ```text
//! shape     capacity | error rate | cells | probes
//! fixed     version | shape | cells…
//! scaling   version | expansion | items | layers | shape… | cells…
//! ```
//!
//! A shape is stored whole, so that a change in sizing leaves old filters readable.

mod fixed;
mod rdb;
#[cfg(test)]
mod sample;
mod scaling;
mod shape;

pub use fixed::{Bloom, CountingBloom, Filter};
pub use scaling::{Addition, ScalingBloom};
pub use shape::{Fingerprint, Shape};

use crate::{Error, Result};

/// "RSBF", and then the number of the format.
const VERSION: u64 = u64::from_le_bytes(*b"RSBF\x01\0\0\0");
const MALFORMED: Error = Error::new("ERR received bad data");

/// Reads the fields of a stored form.
struct Fields<'a> {
    rest: &'a [u8],
}

impl<'a> Fields<'a> {
    fn after_version(bytes: &'a [u8]) -> Result<Self> {
        let mut fields = Self { rest: bytes };
        if fields.next()? == VERSION { Ok(fields) } else { Err(MALFORMED) }
    }

    fn next(&mut self) -> Result<u64> {
        let (field, rest) = self.rest.split_first_chunk().ok_or(MALFORMED)?;
        self.rest = rest;
        Ok(u64::from_le_bytes(*field))
    }
}
