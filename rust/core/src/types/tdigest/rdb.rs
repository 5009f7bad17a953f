//! A t-digest in an RDB file: its figures, and then the means and the weights of its merged nodes.
//!
//! The format has no place for pending nodes, so a settled copy is saved. That leaves a lone value,
//! which RedisBloom drops. It is saved as a merged node of a digest that has never merged.

use super::{HIGHEST_COMPRESSION, MOST_WEIGHT, Node, TDigest};
use crate::codec::rdb::module::{Module, read_double, read_unsigned, write_double, write_unsigned};
use crate::codec::rdb::{Reader, Result, Writer};

pub const MODULE: Module = Module { name: b"TDIS-TYPE", oldest: 0, newest: 0 };

const MALFORMED: &str = "a t-digest is malformed";

pub fn read(reader: &mut Reader) -> Result<TDigest> {
    let compression = read_double(reader)?;
    reader.require((1.0..=HIGHEST_COMPRESSION as f64).contains(&compression), MALFORMED)?;
    let mut digest = TDigest::empty(compression as u32);
    (digest.min, digest.max) = (read_double(reader)?, read_double(reader)?);
    let (_capacity, count) = (read_unsigned(reader)?, read_unsigned(reader)?);
    let (_pending_nodes, merges) = (read_unsigned(reader)?, read_unsigned(reader)?);
    let (merged_weight, pending_weight) = (read_weight(reader)?, read_weight(reader)?);
    reader.require(count <= digest.capacity() as u64, MALFORMED)?;
    for len in 1..=count as usize {
        reader.claim(size_of::<Node>())?;
        digest.nodes.extend_to(len, Node { mean: read_double(reader)?, weight: 0 });
    }
    let mut sum: u64 = 0;
    for at in 0..count as usize {
        digest.nodes[at].weight = read_weight(reader)?;
        sum = sum.saturating_add(digest.nodes[at].weight);
    }
    // The total can be the greater, since RedisBloom goes on counting a value that it has dropped.
    let weight = merged_weight.max(sum.min(MOST_WEIGHT));
    let may_be_rounded = sum - sum / (1 << 52) <= MOST_WEIGHT;
    reader.require(may_be_rounded && (count > 0 || weight == 0), MALFORMED)?;
    (digest.weight, digest.merges) = (weight, merges);
    match (count, weight, pending_weight) {
        (0, 0, 1) => {
            digest.nodes.push(Node { mean: digest.min, weight: 1 });
            digest.weight = 1;
        }
        (1, 1, 0) if merges == 0 => {}
        (_, _, 0) => (digest.merged_nodes, digest.merged_weight) = (count as u32, weight),
        _ => return Err(reader.damage(MALFORMED)),
    }
    Ok(digest)
}

fn read_weight(reader: &mut Reader) -> Result<u64> {
    let weight = read_double(reader)?;
    reader.require((0.0..=MOST_WEIGHT as f64).contains(&weight), MALFORMED)?;
    Ok(MOST_WEIGHT.min(weight as u64))
}

pub fn write(writer: &mut Writer, digest: &TDigest) {
    let mut digest = digest.clone();
    digest.settle();
    for number in [digest.compression.into(), digest.min, digest.max] {
        write_double(writer, number);
    }
    for number in [digest.capacity() as u64, digest.node_count() as u64, 0, digest.merges] {
        write_unsigned(writer, number);
    }
    [digest.weight as f64, 0.0].into_iter().for_each(|weight| write_double(writer, weight));
    digest.all_nodes().for_each(|node| write_double(writer, node.mean));
    digest.all_nodes().for_each(|node| write_double(writer, node.weight as f64));
}
