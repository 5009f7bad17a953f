//! Hashes, and the three encodings of their fields' deadlines.

use super::{FieldDeadlines, Reader, Result, Writer, tag};
use crate::types::hash::Hash;
use crate::types::{Limits, Object};

const MALFORMED: &str = "a hash holds a field twice, or one with no value";
const BAD_DEADLINE: &str = "a hash field has an impossible deadline";

pub fn read(reader: &mut Reader, tag: u8, limits: &Limits) -> Result<Hash> {
    let pairs = match tag {
        tag::HASH_ZIPLIST => reader.ziplist()?,
        tag::HASH_LISTPACK => reader.listpack()?,
        tag::HASH_LISTPACK_WITH_DEADLINES => return read_triples(reader, limits),
        _ => return read_fields(reader, tag, limits),
    };
    Hash::from_listpack(pairs, limits).ok_or_else(|| reader.damage(MALFORMED))
}

fn read_fields(reader: &mut Reader, tag: u8, limits: &Limits) -> Result<Hash> {
    let earliest = if tag == tag::HASH_WITH_DEADLINES { Some(reader.time()?) } else { None };
    let mut hash = Hash::default();
    let count = reader.count()?;
    hash.make_room(count.min(limits.hash_max_listpack_entries.saturating_add(1)), limits);
    for _ in 0..count {
        let mut deadline = None;
        if let Some(earliest) = earliest
            && let Some(later_by) = reader.length()?.checked_sub(1)
        {
            deadline = Some(earliest.saturating_add_unsigned(later_by));
        }
        let (name, value) = (reader.string()?, reader.string()?);
        if tag == tag::VALKEY_HASH_WITH_DEADLINES {
            // Valkey allows deadlines later than any that Redis does.
            deadline = Some(reader.time()?.min(Hash::LATEST_DEADLINE)).filter(|&time| time != -1);
        }
        reader.require(deadline.is_none_or(is_possible), BAD_DEADLINE)?;
        reader.require(hash.load_field(&name, &value, deadline, limits), MALFORMED)?;
    }
    Ok(hash)
}

/// A listpack of names, values and deadlines, where 0 is none.
fn read_triples(reader: &mut Reader, limits: &Limits) -> Result<Hash> {
    let _earliest = reader.time()?;
    let (triples, mut hash) = (reader.listpack()?, Hash::default());
    reader.require(triples.len().is_multiple_of(3), MALFORMED)?;
    let mut entries = triples.iter();
    while let (Some(name), Some(value), Some(time)) =
        (entries.next(), entries.next(), entries.next())
    {
        let time = time.as_int().filter(|&time| is_possible(time));
        let deadline =
            Some(time.ok_or_else(|| reader.damage(BAD_DEADLINE))?).filter(|&time| time != 0);
        reader
            .require(hash.load_field(&name.bytes(), &value.bytes(), deadline, limits), MALFORMED)?;
    }
    Ok(hash)
}

fn is_possible(deadline: i64) -> bool {
    (0..=Hash::LATEST_DEADLINE).contains(&deadline)
}

pub fn tag_of(hash: &Hash, deadlines: FieldDeadlines) -> u8 {
    match (hash.as_listpack(), earliest(hash, deadlines)) {
        (Some(_), _) => tag::HASH_LISTPACK,
        (None, Some(_)) if deadlines == FieldDeadlines::Valkey => tag::VALKEY_HASH_WITH_DEADLINES,
        (None, Some(_)) => tag::HASH_WITH_DEADLINES,
        (None, None) => tag::HASH,
    }
}

pub fn write(writer: &mut Writer, hash: &Hash, deadlines: FieldDeadlines) {
    if let Some(pairs) = hash.as_listpack() {
        return writer.string(pairs.as_bytes());
    }
    let for_valkey = tag_of(hash, deadlines) == tag::VALKEY_HASH_WITH_DEADLINES;
    let earliest = earliest(hash, deadlines).filter(|_| !for_valkey);
    if let Some(earliest) = earliest {
        writer.time(earliest);
    }
    writer.count(hash.len());
    for field in hash.iter() {
        if let Some(earliest) = earliest {
            writer.length(field.deadline.map_or(0, |time| time.abs_diff(earliest) + 1));
        }
        writer.element(field.name);
        writer.element(field.value);
        if for_valkey {
            writer.time(field.deadline.unwrap_or(-1));
        }
    }
}

fn earliest(hash: &Hash, deadlines: FieldDeadlines) -> Option<i64> {
    hash.element_deadline().filter(|_| deadlines != FieldDeadlines::Omitted)
}
