//! Sorted sets in RDB files.

use super::{Builder, SortedSet};
use crate::codec::numbers::parse_float;
use crate::codec::rdb::{Reader, Result, Writer, tag};
use crate::room;
use crate::types::{Limits, Type};

const MALFORMED: &str = "a sorted set holds a member twice, or a bad score";

pub const TAGS: &[u8] =
    &[tag::ZSET, tag::ZSET_WITH_TEXT_SCORES, tag::ZSET_ZIPLIST, tag::ZSET_LISTPACK];

pub fn read(reader: &mut Reader, tag: u8, limits: &Limits) -> Result<SortedSet> {
    let pairs = match tag {
        tag::ZSET_ZIPLIST => reader.ziplist()?,
        tag::ZSET_LISTPACK => reader.listpack()?,
        _ => return read_members(reader, tag, limits),
    };
    SortedSet::from_listpack(pairs, limits).ok_or_else(|| reader.damage(MALFORMED))
}

fn read_members(reader: &mut Reader, tag: u8, limits: &Limits) -> Result<SortedSet> {
    let mut members = Builder::default();
    let count = reader.count()?;
    for _ in 0..count {
        let member = reader.string()?;
        let score = if tag == tag::ZSET { reader.double()? } else { read_text_score(reader)? };
        reader.require(members.add(&member, score), MALFORMED)?;
    }
    reader.claim(count * room::ITEM / 2)?;
    Ok(members.finish(limits))
}

fn read_text_score(reader: &mut Reader) -> Result<f64> {
    Ok(match reader.byte()? {
        253 => f64::NAN,
        254 => f64::INFINITY,
        255 => f64::NEG_INFINITY,
        len => parse_float(reader.take(len.into())?).unwrap_or(f64::NAN),
    })
}

pub fn tag_of(zset: &SortedSet) -> u8 {
    if zset.listpack().is_some() { tag::ZSET_LISTPACK } else { tag::ZSET }
}

pub fn write(writer: &mut Writer, zset: &SortedSet) {
    if let Some(pairs) = zset.listpack() {
        return writer.string(pairs.as_bytes());
    }
    writer.count(zset.len());
    // From the highest down, which is the order that Redis loads fastest.
    for (member, score) in zset.range(0..zset.len(), true) {
        writer.element(member);
        writer.double(score);
    }
}
