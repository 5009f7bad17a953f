//! Bloom filters, as the values of a module.
//!
//! They hash otherwise than RedisBloom's, so the name is russet's own: Redis then refuses them,
//! where it would otherwise give wrong answers.

use super::module::{self, mark};
use super::{Reader, Result, Writer};
use crate::types::bloom::ScalingBloom;

const NAME: &[u8; 9] = b"russet-bf";
const VERSION: u64 = 1;
const MALFORMED: &str = "a Bloom filter is malformed";

pub fn read(reader: &mut Reader) -> Result<ScalingBloom> {
    let id = reader.length()?;
    if id != module::id(NAME, VERSION) {
        return Err(reader.unsupported(&format!("the module type {}", module::name(id))));
    }
    let (first, bytes, last) = (reader.length()?, reader.string()?, reader.length()?);
    reader.require(first == mark::STRING && last == mark::END, MALFORMED)?;
    ScalingBloom::from_bytes(&bytes).map_err(|_| reader.damage(MALFORMED))
}

pub fn write(writer: &mut Writer, filter: &ScalingBloom) {
    writer.length(module::id(NAME, VERSION));
    writer.length(mark::STRING);
    writer.string(&filter.to_bytes());
    writer.length(mark::END);
}
