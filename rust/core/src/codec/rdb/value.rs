//! One value, of any type.

use super::{Reader, Result, Writer, bloom, hash, list, payload, set, stream, tag, zset};
use crate::keyspace::Entry;
use crate::types::string::Str;
use crate::types::{Element, Limits, Value, ValueRef};

/// What decides how a value is read.
#[derive(Clone, Copy)]
pub struct Dialect {
    pub version: u16,
    pub limits: Limits,
}

impl Dialect {
    pub fn is_valkeys(&self) -> bool {
        self.version == payload::VALKEY_VERSION
    }
}

/// What to do with the deadlines of hash fields, for which Redis and Valkey share no encoding.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FieldDeadlines {
    /// Write them as Redis does, in version 12.
    Inline,
    /// Write them as Valkey does, in a file with its signature.
    Valkey,
    /// Leave them out, for commands to set.
    Omitted,
}

/// Read the value that `tag` announces. An empty collection, which old versions could save, is `None`.
#[inline]
pub fn read(reader: &mut Reader, tag: u8, key: &[u8], dialect: &Dialect) -> Result<Option<Entry>> {
    if tag != tag::STRING {
        let value = read_object(reader, tag, dialect)?;
        let is_kept = value
            .as_ref()
            .object()
            .is_some_and(|held| !held.is_empty() || held.outlives_its_elements());
        return Ok(is_kept.then(|| Entry::new(key, value)));
    }
    Ok(Some(match reader.string()? {
        std::borrow::Cow::Owned(large) if large.len() > 1 << 16 => {
            Entry::new(key, Str::from(large).into())
        }
        string => Entry::string(key, Element::parse(&string)),
    }))
}

fn read_object(reader: &mut Reader, tag: u8, dialect: &Dialect) -> Result<Value> {
    let limits = &dialect.limits;
    Ok(match tag {
        tag::LIST | tag::LIST_ZIPLIST | tag::LIST_OF_ZIPLISTS | tag::LIST_OF_LISTPACKS => {
            list::read(reader, tag, limits)?.into()
        }
        tag::SET | tag::SET_INTSET | tag::SET_LISTPACK => set::read(reader, tag, limits)?.into(),
        tag::ZSET | tag::ZSET_WITH_TEXT_SCORES | tag::ZSET_ZIPLIST | tag::ZSET_LISTPACK => {
            zset::read(reader, tag, limits)?.into()
        }
        tag::VALKEY_HASH_WITH_DEADLINES if dialect.is_valkeys() => {
            hash::read_valkeys(reader, limits)?.into()
        }
        tag::HASH
        | tag::HASH_ZIPMAP
        | tag::HASH_ZIPLIST
        | tag::HASH_LISTPACK
        | tag::EARLY_HASH_WITH_DEADLINES
        | tag::EARLY_HASH_LISTPACK_WITH_DEADLINES
        | tag::HASH_WITH_DEADLINES
        | tag::HASH_LISTPACK_WITH_DEADLINES => hash::read(reader, tag, limits)?.into(),
        tag::STREAM_1 | tag::STREAM_2 | tag::STREAM_3 | tag::STREAM_4 | tag::STREAM_5 => {
            stream::read(reader, tag)?.into()
        }
        tag::MODULE => bloom::read(reader)?.into(),
        _ => return Err(reader.unsupported(&describe(tag))),
    })
}

fn describe(tag: u8) -> String {
    match tag {
        6 => "a module's value from a pre-release of Redis 4".into(),
        28 => "an array".into(),
        tag::EARLY_FUNCTION => "a function from a pre-release of Redis 7".into(),
        _ => format!("a record of the unknown type {tag}"),
    }
}

#[inline]
pub fn tag_of(value: ValueRef, deadlines: FieldDeadlines) -> u8 {
    match value {
        ValueRef::String(_) => tag::STRING,
        ValueRef::List(_) => tag::LIST_OF_LISTPACKS,
        ValueRef::Set(held) => set::tag_of(held),
        ValueRef::SortedSet(held) => zset::tag_of(held),
        ValueRef::Hash(held) => hash::tag_of(held, deadlines),
        ValueRef::Stream(_) => tag::STREAM_3,
        ValueRef::Bloom(_) => tag::MODULE,
    }
}

/// Write what follows [`tag_of`] and, in a file, the key.
#[inline]
pub fn write(writer: &mut Writer, value: ValueRef, deadlines: FieldDeadlines) {
    match value {
        ValueRef::String(held) => writer.element(held.element),
        ValueRef::List(held) => list::write(writer, held),
        ValueRef::Set(held) => set::write(writer, held),
        ValueRef::SortedSet(held) => zset::write(writer, held),
        ValueRef::Hash(held) => hash::write(writer, held, deadlines),
        ValueRef::Stream(held) => stream::write(writer, held),
        ValueRef::Bloom(held) => bloom::write(writer, held),
    }
}
