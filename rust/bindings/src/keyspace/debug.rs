//! What DEBUG shows of keys. No lookup here expires a key or leaves any other trace.

use pyo3::prelude::*;
use russet_core::codec::numbers::format_float_briefly;
use russet_core::codec::rdb::{FieldDeadlines, payload};
use russet_core::keyspace::{Deadline, Entry, Intent, Table, Usage};
use russet_core::room;
use russet_core::types::list::End;
use russet_core::types::stream::StreamId;
use russet_core::types::{Element, Object, ValueRef};
use sha1::{Digest as _, Sha1};

use super::{Db, Keyspace};
use crate::errors::Outcome;

/// The type, version and checksum around a dumped value.
const DUMP_FRAMING: usize = 11;

/// A fingerprint of data, whatever its encoding. It equals the one that Redis gives, so that a
/// replica of either kind can be compared with its master.
#[derive(Default, Clone, Copy)]
struct Digest([u8; 20]);

impl Digest {
    /// Take in a part whose order does not matter.
    fn unordered(mut self, part: impl AsRef<[u8]>) -> Self {
        self.0.iter_mut().zip(Sha1::digest(part)).for_each(|(ours, theirs)| *ours ^= theirs);
        self
    }

    fn then(self, part: impl AsRef<[u8]>) -> Self {
        Self(Sha1::digest(self.unordered(part).0).into())
    }

    fn marked(self, applies: bool, mark: &str) -> Self {
        if applies { self.unordered(mark) } else { self }
    }

    fn with_value(self, table: &Table, position: usize) -> Self {
        let of_type = |number: u32| self.then(number.to_be_bytes());
        let starting = |name: Element| Self::default().then(name.bytes());
        let digest = match table.entry(position).value() {
            ValueRef::String(string) => of_type(0).then(string.bytes()),
            ValueRef::List(list) => {
                let mut digest = of_type(1);
                list.each(End::Front, 0..list.len(), |item| digest = digest.then(item.bytes()));
                digest
            }
            ValueRef::Set(set) => set.iter().map(Element::bytes).fold(of_type(2), Self::unordered),
            ValueRef::SortedSet(zset) => zset
                .iter()
                .map(|(member, score)| starting(member).then(&*format_float_briefly(score)).0)
                .fold(of_type(3), Self::unordered),
            ValueRef::Hash(hash) => hash
                .iter()
                .map(|field| {
                    let pair = starting(field.name).then(field.value.bytes());
                    pair.marked(field.deadline.is_some(), "!!hexpire!!").0
                })
                .fold(of_type(4), Self::unordered),
            ValueRef::Bloom(filter) => of_type(5).then(filter.to_bytes()),
            ValueRef::Stream(stream) => {
                stream.log.range(StreamId::MIN, StreamId::MAX).fold(of_type(6), |digest, entry| {
                    let digest = digest.then(format!("{}.{}", entry.id.ms, entry.id.seq));
                    entry.words().map(Element::bytes).fold(digest, Self::then)
                })
            }
        };
        digest.marked(table.deadline(position).is_some(), "!!expire!!")
    }

    fn with_table(self, (index, table): (u32, &Table)) -> Self {
        let of_key = |at| Self::default().then(table.entry(at).key()).with_value(table, at).0;
        (0..table.len()).map(of_key).fold(self.then(index.to_be_bytes()), Self::unordered)
    }
}

#[pymethods]
impl Keyspace {
    fn digest(&self, py: Python) -> [u8; 20] {
        let keyspace = self.borrow(py);
        let used = (0..).zip(keyspace.tables()).filter(|(_, table)| !table.is_empty());
        used.fold(Digest::default(), Digest::with_table).0
    }
}

#[pymethods]
impl Db {
    /// All zeros if there is no such key.
    fn digest_of(&self, py: Python, key: &[u8]) -> Outcome<[u8; 20]> {
        self.with(py, |db| {
            let (table, empty) = (db.table(), Digest::default());
            Ok(table.position(key).map_or(empty, |at| empty.with_value(table, at)).0)
        })
    }

    /// DEBUG OBJECT's line.
    fn describe(&self, py: Python, key: &[u8]) -> Outcome<Option<String>> {
        self.with(py, |db| {
            let Some(position) = db.table().position(key) else { return Ok(None) };
            let entry = db.table().entry(position);
            let (encoding, nodes) = match entry.value() {
                ValueRef::String(string) => (string.encoding_under(key), None),
                value @ ValueRef::List(list) => (value.encoding(), list.describe_nodes()),
                value => (value.encoding(), None),
            };
            let dumped = payload::of_value(entry.value(), FieldDeadlines::Inline, true);
            let idle = match db.context.access.usage(entry.stamp(), db.context.now) {
                Usage::IdleSeconds(seconds) => seconds,
                Usage::Frequency(_) => 0,
            };
            let line = format!(
                "Value at:{entry:p} refcount:1 encoding:{encoding} serializedlength:{} lru:{} \
                 lru_seconds_idle:{idle}{}",
                dumped.len() - DUMP_FRAMING,
                entry.stamp(),
                nodes.unwrap_or_default(),
            );
            Ok(Some(line))
        })
    }

    /// Add the numbered strings that are missing, each cut or padded to `size` unless that is 0.
    fn populate(&self, py: Python, count: u64, prefix: &[u8], size: usize) -> Outcome<()> {
        self.with(py, |db| {
            for number in 0..count {
                room::claim(size.saturating_add(prefix.len() + room::ITEM).saturating_mul(2))?;
                let key = [prefix, format!(":{number}").as_bytes()].concat();
                let mut value = format!("value:{number}").into_bytes();
                if size > 0 {
                    value.resize(size, 0);
                }
                if db.find(&key, Intent::Peek).is_none() {
                    db.put(None, Entry::string(&key, Element::Bytes(&value)), Deadline::Keep);
                }
            }
            Ok(())
        })
    }
}
