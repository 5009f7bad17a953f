//! The HyperLogLog methods of a database.

use std::borrow::Cow;

use pyo3::prelude::*;
use russet_core::keyspace::{self as core, Intent, Write};

use russet_core::types::hyperloglog::{self, HyperLogLog, Registers};
use russet_core::types::string::Str;
use russet_core::{Error, Result};

use super::Db;
use crate::errors::Outcome;
use crate::reply::Reply;
use crate::strings::Strings;

const MISSING: Error = Error::new("ERR The specified key does not exist");

fn read<'a>(
    db: &'a mut core::Db,
    key: &[u8],
    intent: Intent,
) -> Result<Option<HyperLogLog<Cow<'a, [u8]>>>> {
    db.string(key, intent)?.map(|string| HyperLogLog::open(string.joined()?)).transpose()
}

/// The string is checked first, so that one of another kind keeps its encoding.
fn write<'a>(db: &'a mut core::Db, key: &'a [u8]) -> Result<Write<'a, Str>> {
    let stored = db.write_or_create(key, || Str::from(hyperloglog::empty()))?;
    HyperLogLog::open((*stored).as_ref().joined()?)?;
    Ok(stored)
}

fn edit<T>(
    string: &mut Str,
    change: impl FnOnce(&mut HyperLogLog<&mut Vec<u8>>) -> Result<T>,
) -> Result<T> {
    string.pages_mut().edit_joined(|bytes| change(&mut HyperLogLog::open(bytes)?))
}

/// Merge the registers of some keys into `union`, and say whether any of them is dense.
fn unite<'a>(
    db: &mut core::Db,
    keys: impl Iterator<Item = &'a [u8]>,
    union: &mut Registers,
) -> Result<bool> {
    let mut any_dense = false;
    for key in keys {
        if let Some(sketch) = read(db, key, Intent::Read)? {
            sketch.merge_into(union)?;
            any_dense |= sketch.is_dense();
        }
    }
    Ok(any_dense)
}

#[pymethods]
impl Db {
    fn hll_add(&self, py: Python, key: &[u8], items: Strings) -> Outcome<bool> {
        self.with(py, |db| {
            let longest = db.limits().hll_sparse_max_bytes;
            let mut stored = write(db, key)?;
            let mut changes = usize::from(stored.is_new());
            // What was added before damage came to light must still reach the log.
            let outcome = edit(&mut stored, |sketch| {
                if changes > 0 {
                    sketch.forget_count();
                }
                items.iter().try_for_each(|item| {
                    sketch.add(item, longest).map(|has_risen| changes += usize::from(has_risen))
                })
            });
            match outcome {
                Ok(()) => stored.changed(changes, "pfadd"),
                Err(_) if changes > 0 => {
                    stored.changed_unwatched(changes);
                    stored.record_rebuilding();
                }
                Err(_) => {}
            }
            outcome.map(|()| changes > 0)
        })
    }

    /// Count one key's items, and keep the count in its header.
    fn hll_count(&self, py: Python, key: &[u8]) -> Outcome<u64> {
        self.with(py, |db| {
            let Some(sketch) = read(db, key, Intent::Read)? else { return Ok(0) };
            if let Some(count) = sketch.cached_count() {
                return Ok(count);
            }
            let count = sketch.count()?;
            let mut stored = write(db, key)?;
            edit(&mut stored, |sketch| {
                sketch.cache_count(count);
                Ok(())
            })?;
            stored.changed_unwatched(1);
            Ok(count)
        })
    }

    fn hll_count_union(&self, py: Python, keys: Strings) -> Outcome<u64> {
        self.with(py, |db| {
            let mut union = Registers::default();
            unite(db, keys.iter().map(AsRef::as_ref), &mut union)?;
            Ok(union.count())
        })
    }

    fn hll_merge(&self, py: Python, target: &[u8], keys: Strings) -> Outcome<()> {
        self.with(py, |db| {
            let (mut union, longest) = (Registers::default(), db.limits().hll_sparse_max_bytes);
            let keys = std::iter::once(target).chain(keys.iter().map(AsRef::as_ref));
            let any_dense = unite(db, keys, &mut union)?;
            let mut stored = write(db, target)?;
            edit(&mut stored, |sketch| {
                if any_dense {
                    sketch.make_dense()?;
                }
                sketch.raise_to(&union, longest)
            })?;
            stored.changed(1, "pfadd");
            Ok(())
        })
    }

    /// The opcodes of a sparse HyperLogLog; none for a dense one.
    fn hll_describe(&self, py: Python, key: &[u8]) -> Outcome<Option<String>> {
        self.with(py, |db| Ok(read(db, key, Intent::Write)?.ok_or(MISSING)?.describe()))
    }

    fn hll_make_dense(&self, py: Python, key: &[u8]) -> Outcome<bool> {
        self.with(py, |db| {
            let mut stored = db.write::<Str>(key)?.ok_or(MISSING)?;
            let has_changed = edit(&mut stored, |sketch| sketch.make_dense())?;
            stored.changed_unwatched(has_changed.into());
            Ok(has_changed)
        })
    }

    fn hll_registers(&self, py: Python, key: &[u8]) -> Outcome<Reply> {
        self.reply(py, |db, out| {
            let registers = read(db, key, Intent::Write)?.ok_or(MISSING)?.registers()?;
            out.array(registers.iter().count());
            registers.iter().for_each(|rank| out.int(rank.into()));
            Ok(())
        })
    }

    fn hll_self_test(&self, py: Python) -> Outcome<()> {
        self.with(py, |db| hyperloglog::self_test(&mut db.rng()))
    }
}
