//! The HyperLogLog methods of a database.

use std::borrow::Cow;

use pyo3::prelude::*;
use russet_core::keyspace::{self as core, Intent, Write};

use russet_core::types::hyperloglog::{self, HyperLogLog, Registers};
use russet_core::types::string::{MakeRaw, Str};
use russet_core::{Error, Result, memory};

use super::Db;
use crate::errors::Outcome;
use crate::reply::Reply;
use crate::strings::{Bytes, Strings};

/// The most bytes that one item adds to a sparse string.
const SPARSE_GROWTH: usize = 3;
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
    let mut stored = db.write_or_create(key, || Str::from(hyperloglog::empty()))?;
    HyperLogLog::open((*stored).as_ref().joined()?)?;
    stored.maintain(MakeRaw);
    Ok(stored)
}

fn edit<T>(
    string: &mut Str,
    change: impl FnOnce(&mut HyperLogLog<&mut Vec<u8>>) -> Result<T>,
) -> Result<T> {
    string.pages_mut().edit_joined(|bytes| change(&mut HyperLogLog::open(bytes)?))
}

/// Say whether any register rose, or the key is new.
fn add_items(stored: &mut Write<Str>, items: &[Bytes], longest: usize) -> Result<bool> {
    let string = stored.bytes().joined();
    let (sketch, mut changes) = (HyperLogLog::open(&string)?, usize::from(stored.is_new()));
    let items = &items[items.iter().take_while(|item| sketch.is_dense_and_has(item)).count()..];
    let mut add_all = |sketch: &mut HyperLogLog<&mut Vec<u8>>| {
        if changes > 0 {
            sketch.forget_count();
        }
        items.iter().try_for_each(|item| {
            sketch.add(item, longest).map(|has_risen| changes += usize::from(has_risen))
        })
    };
    let outcome = match (sketch.is_dense(), items) {
        (true, []) => Ok(()),
        (true, _) => edit(stored.edit_unwatched(), add_all),
        // Only the addition shows whether a sparse string changes. It is short, so try on a copy.
        (false, _) => {
            let mut copy = Vec::with_capacity(memory::allocation(string.len() + SPARSE_GROWTH));
            copy.extend_from_slice(&string);
            let outcome = HyperLogLog::open(&mut copy).and_then(|mut sketch| add_all(&mut sketch));
            if changes > 0 {
                stored.edit_unwatched().pages_mut().edit_joined(|bytes| *bytes = copy);
            }
            outcome
        }
    };
    stored.count(changes);
    match (&outcome, changes) {
        (_, 0) => {}
        (Ok(()), _) => stored.touch("pfadd"),
        // What was added before damage came to light must still reach the append-only log.
        (Err(_), _) => stored.record_rebuilding(),
    }
    outcome.map(|()| changes > 0)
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
            add_items(&mut write(db, key)?, &items, longest)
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
            edit(stored.edit_unwatched(), |sketch| {
                sketch.cache_count(count);
                Ok(())
            })?;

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
            edit(stored.edit("pfadd"), |sketch| {
                if any_dense {
                    sketch.make_dense()?;
                }
                sketch.raise_to(&union, longest)
            })
        })
    }

    /// The opcodes of a sparse HyperLogLog; none for a dense one.
    fn hll_describe(&self, py: Python, key: &[u8]) -> Outcome<Option<String>> {
        self.with(py, |db| Ok(read(db, key, Intent::Write)?.ok_or(MISSING)?.describe()))
    }

    fn hll_make_dense(&self, py: Python, key: &[u8]) -> Outcome<bool> {
        self.with(py, |db| {
            let mut stored = db.write::<Str>(key)?.ok_or(MISSING)?;
            stored.maintain(MakeRaw);
            let mut copy = (*stored).as_ref().joined()?.into_owned();
            let has_changed = HyperLogLog::open(&mut copy)?.make_dense()?;
            if has_changed {
                *stored.edit_unwatched() = copy.into();
            }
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
