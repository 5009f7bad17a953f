//! The HyperLogLog functions that handlers call.

use std::borrow::Cow;

use pyo3::prelude::*;
use russet_core::keyspace::{self as core, Intent, Write};

use russet_core::types::hyperloglog::{self, HyperLogLog, Registers};
use russet_core::types::string::{MakeRaw, Str};
use russet_core::{Error, Result, memory};

use crate::errors::Outcome;
use crate::keyspace::Db;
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

#[pyfunction]
fn add(py: Python, db: &Db, key: &[u8], items: Strings) -> Outcome<bool> {
    db.with(py, |db| {
        let longest = db.limits().hll_sparse_max_bytes;
        add_items(&mut write(db, key)?, &items, longest)
    })
}

/// Count one key's items, and keep the count in its header.
#[pyfunction]
fn count(py: Python, db: &Db, key: &[u8]) -> Outcome<u64> {
    db.with(py, |db| {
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
        // The string has changed, but Redis raises no event for that.
        stored.outdate();
        Ok(count)
    })
}

#[pyfunction]
fn count_union(py: Python, db: &Db, keys: Strings) -> Outcome<u64> {
    db.with(py, |db| {
        let mut union = Registers::default();
        unite(db, keys.iter().map(AsRef::as_ref), &mut union)?;
        Ok(union.count())
    })
}

#[pyfunction]
fn merge(py: Python, db: &Db, target: &[u8], keys: Strings) -> Outcome<()> {
    db.with(py, |db| {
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
#[pyfunction]
fn describe(py: Python, db: &Db, key: &[u8]) -> Outcome<Option<String>> {
    db.with(py, |db| Ok(read(db, key, Intent::Write)?.ok_or(MISSING)?.describe()))
}

#[pyfunction]
fn make_dense(py: Python, db: &Db, key: &[u8]) -> Outcome<bool> {
    db.with(py, |db| {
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

#[pyfunction]
fn registers(py: Python, db: &Db, key: &[u8]) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let registers = read(db, key, Intent::Write)?.ok_or(MISSING)?.registers()?;
        out.array(registers.iter().count());
        registers.iter().for_each(|rank| out.int(rank.into()));
        Ok(())
    })
}

#[pyfunction]
fn self_test(py: Python, db: &Db) -> Outcome<()> {
    db.with(py, |db| hyperloglog::self_test(&mut db.rng()))
}

crate::types::export!(add, count, count_union, merge, describe, make_dense, registers, self_test);
