//! What DEBUG shows of keys. No lookup here expires a key or leaves any other trace.

use pyo3::prelude::*;

use russet_core::codec::rdb::{FieldDeadlines, payload};
use russet_core::keyspace::{Deadline, Entry, Intent, Usage};
use russet_core::room;

use russet_core::structures::Element;
use russet_core::types::Digest;

use super::{Db, Keyspace};
use crate::errors::Outcome;

/// The type, version and checksum around a dumped value.
const DUMP_FRAMING: usize = 11;
/// Hashing so many bytes of a string takes as long as hashing one element of a collection.
const BYTES_A_STEP: usize = 100;

#[pymethods]
impl Keyspace {
    fn digest(&self, py: Python) -> [u8; 20] {
        self.borrow(py).digest().0
    }
}

#[pymethods]
impl Db {
    /// All zeros if there is no such key.
    fn digest_of(&self, py: Python, key: &[u8]) -> Outcome<[u8; 20]> {
        self.with(py, |db| {
            let (table, empty) = (db.table(), Digest::default());
            Ok(table.position(key).map_or(empty, |at| table.digest_value(at, empty)).0)
        })
    }

    /// As `digest_of`, with what else every server's append-only log keeps, and without the deadline.
    fn full_digest_of(&self, py: Python, key: &[u8]) -> Outcome<Option<[u8; 20]>> {
        self.with(py, |db| {
            let value = db.table().position(key).map(|at| db.table().entry(at).value());
            Ok(value.map(|value| value.digest_metadata(value.digest(Digest::default())).0))
        })
    }

    /// The number of a value's elements, and about how many steps it takes to read them all.
    fn measure(&self, py: Python, key: &[u8]) -> Outcome<Option<(usize, usize)>> {
        self.with(py, |db| {
            Ok(db.table().position(key).map(|at| {
                let entry = db.table().entry(at);
                let len = entry.value().len();
                (len, if entry.as_string().is_ok() { len / BYTES_A_STEP } else { len })
            }))
        })
    }

    fn listpack_entries(&self, py: Python, key: &[u8]) -> Outcome<Option<Vec<Vec<u8>>>> {
        self.with(py, |db| {
            let listpack = db.entry(key, Intent::Peek).and_then(|entry| entry.value().listpack());
            Ok(listpack.map(|listpack| listpack.iter().map(Element::to_vec).collect()))
        })
    }

    /// DEBUG OBJECT's line.
    fn describe(&self, py: Python, key: &[u8]) -> Outcome<Option<String>> {
        self.with(py, |db| {
            let Some(position) = db.table().position(key) else { return Ok(None) };
            let entry = db.table().entry(position);

            let encoding = entry.value().encoding(key);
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
                entry.value().debug_fields(),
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
