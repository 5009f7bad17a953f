//! Bloom filters, as the values of a module.
//!
//! A [`ScalingBloom`] hashes otherwise than RedisBloom's, so its name is russet's own: Redis then
//! refuses it, where it would otherwise give wrong answers.

use super::chain::MOST_LAYERS;
use super::layer::{Layer, Outline};
use super::{Chain, ScalingBloom};
use crate::codec::rdb::module::{self, Module, read_double, read_unsigned, write_unsigned};
use crate::codec::rdb::{Reader, Result, Writer};
use crate::structures::cells::Chunked;
use crate::types::Type;

/// Version 2 added the options, and version 4 the expansion.
pub const CHAIN: Module = Module { name: b"MBbloom--", oldest: 1, newest: 4 };
pub const SCALING: Module = Module { name: b"russet-bf", oldest: 1, newest: 1 };

const MALFORMED: &str = "a Bloom filter is malformed";

pub fn read_chain(reader: &mut Reader, version: u64) -> Result<Chain> {
    let (items, layers) = (read_unsigned(reader)?, read_unsigned(reader)?);
    let options = if version >= 2 { read_unsigned(reader)? } else { 0 };
    let expansion = if version >= 4 { read_unsigned(reader)? } else { 2 };
    reader.require(layers <= MOST_LAYERS, MALFORMED)?;
    let layers = (0..layers).map(|_| read_layer(reader)).collect::<Result<_>>()?;
    Chain::of(layers, options, expansion, items).map_err(|_| reader.damage(MALFORMED))
}

fn read_layer(reader: &mut Reader) -> Result<Layer> {
    let (capacity, error_rate) = (read_unsigned(reader)?, read_double(reader)?);
    let probes = read_unsigned(reader)?.try_into().unwrap_or(u32::MAX);
    let (bits_an_item, bits) = (read_double(reader)?, read_unsigned(reader)?);
    let order = read_unsigned(reader)?.try_into().unwrap_or(u8::MAX);
    let (bytes, items) = (module::read_string(reader)?, read_unsigned(reader)?);
    let outline = Outline { capacity, items, error_rate, bits_an_item, probes, order };
    reader.require(outline.is_sound(bits, bytes.len() as u64), MALFORMED)?;
    reader.claim(bytes.len())?;
    Ok(Layer { outline, bytes: bytes[..].into() })
}

pub fn write_chain(writer: &mut Writer, chain: &Chain) {
    let (items, layers) = (chain.len() as u64, chain.layers.len() as u64);
    for number in [items, layers, chain.options.into(), chain.expansion.into()] {
        write_unsigned(writer, number);
    }
    for Layer { outline, bytes } in &chain.layers {
        write_unsigned(writer, outline.capacity);
        module::write_double(writer, outline.error_rate);
        write_unsigned(writer, outline.probes.into());
        module::write_double(writer, outline.bits_an_item);
        write_unsigned(writer, 8 * bytes.len() as u64);
        write_unsigned(writer, outline.order.into());
        module::write_joined(writer, bytes.all_slices());
        write_unsigned(writer, outline.items);
    }
}

pub fn read_scaling(reader: &mut Reader) -> Result<ScalingBloom> {
    let bytes = module::read_string(reader)?;
    ScalingBloom::from_bytes(&bytes).map_err(|_| reader.damage(MALFORMED))
}

pub fn write_scaling(writer: &mut Writer, filter: &ScalingBloom) {
    module::write_joined(writer, filter.stored_form(&filter.header()));
}
