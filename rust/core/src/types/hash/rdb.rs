//! Hashes in RDB files, and the encodings of their fields' deadlines.
//!
//! | Type         | Holds                                                                        |
//! |--------------|------------------------------------------------------------------------------|
//! | 22           | a count; for each field its deadline or 0, its name and its value            |
//! | 23           | a listpack of names, values and deadlines, where 0 is none                   |
//! | 24           | the earliest deadline, then as 22, with deadlines that count from 1 at it    |
//! | 25           | the earliest deadline, then as 23                                            |
//! | 22 of Valkey | a count; for each field its name, its value and its deadline or -1           |

use std::borrow::Cow;

use super::Hash;
use crate::codec::rdb::{FieldDeadlines, Reader, Result, Writer, tag};
use crate::structures::zipmap;
use crate::types::{Limits, Type};

/// The latest deadline that Redis loads, in the year 10889. Valkey has no such limit.
const LATEST_DEADLINE: i64 = (1 << 48) - 1;
const VALKEY_NO_DEADLINE: i64 = -1;
const MALFORMED: &str = "a hash holds a field twice, or one with no value";
const BAD_DEADLINE: &str = "a hash field has an impossible deadline";

/// A name, a value and a deadline.
type Field<'a> = (Cow<'a, [u8]>, Cow<'a, [u8]>, Option<i64>);

pub const TAGS: &[u8] = &[
    tag::HASH,
    tag::HASH_ZIPMAP,
    tag::HASH_ZIPLIST,
    tag::HASH_LISTPACK,
    tag::EARLY_HASH_WITH_DEADLINES,
    tag::EARLY_HASH_LISTPACK_WITH_DEADLINES,
    tag::HASH_WITH_DEADLINES,
    tag::HASH_LISTPACK_WITH_DEADLINES,
];

pub fn read(reader: &mut Reader, tag: u8, limits: &Limits) -> Result<Hash> {
    let pairs = match tag {
        tag::HASH_ZIPMAP => return read_zipmap(reader, limits),
        tag::HASH_ZIPLIST => reader.ziplist()?,
        tag::HASH_LISTPACK => reader.listpack()?,
        tag::EARLY_HASH_WITH_DEADLINES => return read_timed_fields(reader, 1, limits),
        tag::EARLY_HASH_LISTPACK_WITH_DEADLINES => return read_triples(reader, limits),
        tag::HASH_WITH_DEADLINES => {
            let earliest = reader.time()?;
            return read_timed_fields(reader, earliest, limits);
        }
        tag::HASH_LISTPACK_WITH_DEADLINES => {
            let _earliest = reader.time()?;
            return read_triples(reader, limits);
        }
        _ => return read_fields(reader, limits, |from| Ok((from.string()?, from.string()?, None))),
    };
    Hash::from_listpack(pairs, limits).ok_or_else(|| reader.damage(MALFORMED))
}

pub fn read_valkeys(reader: &mut Reader, limits: &Limits) -> Result<Hash> {
    read_fields(reader, limits, |reader| {
        let (name, value, time) = (reader.string()?, reader.string()?, reader.time()?);
        reader.require(time >= VALKEY_NO_DEADLINE, BAD_DEADLINE)?;
        Ok((name, value, Some(time).filter(|&time| time != VALKEY_NO_DEADLINE)))
    })
}

/// A deadline that is written as 1 stands for `origin`.
fn read_timed_fields(reader: &mut Reader, origin: i64, limits: &Limits) -> Result<Hash> {
    let mut hash = read_fields(reader, limits, |reader| {
        let later_by = reader.length()?.checked_sub(1);
        let deadline = later_by.map(|later_by| origin.saturating_add_unsigned(later_by));
        reader.require(deadline.is_none_or(is_possible), BAD_DEADLINE)?;
        Ok((reader.string()?, reader.string()?, deadline))
    })?;
    hash.allow_deadlines();
    Ok(hash)
}

fn read_fields<'a>(
    reader: &mut Reader<'a>,
    limits: &Limits,
    read_field: impl Fn(&mut Reader<'a>) -> Result<Field<'a>>,
) -> Result<Hash> {
    let (mut hash, count) = (Hash::default(), reader.count()?);
    hash.make_room(count, limits);
    for _ in 0..count {
        let (name, value, deadline) = read_field(reader)?;
        reader.require(hash.load_field(&name, &value, deadline, limits), MALFORMED)?;
    }
    Ok(hash)
}

fn read_zipmap(reader: &mut Reader, limits: &Limits) -> Result<Hash> {
    let bytes = reader.string()?;
    let words = zipmap::decode(&bytes).ok_or_else(|| reader.damage("a zipmap is malformed"))?;
    let mut hash = Hash::default();
    hash.make_room(words.len() / 2, limits);
    for [name, value] in words.as_chunks().0 {
        reader.require(hash.load_field(&name.bytes(), &value.bytes(), None, limits), MALFORMED)?;
    }
    Ok(hash)
}

fn read_triples(reader: &mut Reader, limits: &Limits) -> Result<Hash> {
    let triples = reader.listpack()?;
    let is_sound = triples.iter().skip(2).step_by(3).all(|at| at.as_int().is_some_and(is_possible));
    reader.require(is_sound, BAD_DEADLINE)?;
    Hash::from_triples(triples, limits).ok_or_else(|| reader.damage(MALFORMED))
}

fn is_possible(deadline: i64) -> bool {
    (0..=LATEST_DEADLINE).contains(&deadline)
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
    let loadable = |deadline: i64| deadline.min(LATEST_DEADLINE);
    let earliest = earliest(hash, deadlines).filter(|_| !for_valkey).map(loadable);
    if let Some(earliest) = earliest {
        writer.time(earliest);
    }
    writer.count(hash.len());
    for field in hash.iter() {
        if let Some(earliest) = earliest {
            writer.length(field.deadline.map_or(0, |at| loadable(at).abs_diff(earliest) + 1));
        }
        writer.element(field.name);
        writer.element(field.value);
        if for_valkey {
            writer.time(field.deadline.unwrap_or(VALKEY_NO_DEADLINE));
        }
    }
}

fn earliest(hash: &Hash, deadlines: FieldDeadlines) -> Option<i64> {
    hash.element_deadline().filter(|_| deadlines != FieldDeadlines::Omitted)
}
