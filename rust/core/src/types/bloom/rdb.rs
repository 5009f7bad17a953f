//! Bloom filters, as the values of a module.
//!
//! They hash otherwise than RedisBloom's, so the name is russet's own: Redis then refuses them,
//! where it would otherwise give wrong answers.

use super::ScalingBloom;
use crate::codec::rdb::module::{self, Module};
use crate::codec::rdb::{Reader, Result, Writer};

pub const MODULE: Module = Module { name: b"russet-bf", oldest: 1, newest: 1 };

pub fn read(reader: &mut Reader) -> Result<ScalingBloom> {
    let bytes = module::read_string(reader)?;
    ScalingBloom::from_bytes(&bytes).map_err(|_| reader.damage("a Bloom filter is malformed"))
}

pub fn write(writer: &mut Writer, filter: &ScalingBloom) {
    module::write_joined(writer, filter.stored_form(&filter.header()));
}
