//! The Bloom filter functions that handlers call. A key holds either kind of [`Layered`] filter.

pub mod standalone;

use pyo3::prelude::*;
use russet_core::codec::resp::ReplyWriter;
use russet_core::keyspace::{self as core, Entry, Intent};
use russet_core::structures::cells::{Chunked, Misplaced};
use russet_core::types::Type;
use russet_core::types::bloom::{Chain, FULL, Layered, MALFORMED, ScalingBloom};
use russet_core::{Error, Result};

use super::sketches::{self, EXISTS, NOT_FOUND};
use crate::errors::Outcome;
use crate::keyspace::Db;
use crate::reply::Reply;
use crate::strings::Strings;

/// A capacity, an error rate, an expansion, and whether the filter grows.
type Sizing = (u64, f64, u32, bool);
/// The bytes, the probes, the hash's width, the capacity, the items and the error rate.
type Layer = (usize, u32, u32, u64, u64, f64);

/// Evaluate an expression for the filter in an entry.
macro_rules! reading {
    ($entry:expr, $filter:ident => $result:expr) => {
        match $entry.as_object::<Chain>() {
            Ok($filter) => Ok($result),
            Err(_) => $entry.as_object::<ScalingBloom>().map(|$filter| $result),
        }
    };
}

/// Return a result for the guard of the filter at a key, or `Ok(None)` if the key is missing.
macro_rules! writing {
    ($db:expr, $key:expr, $filter:ident => $result:expr) => {{
        match sketches::open::<Chain>($db, $key) {
            Err(error) if error == Error::WRONG_TYPE => {}
            found => return found?.map(|mut $filter| $result).transpose(),
        }
        $db.write::<ScalingBloom>($key)?.map(|mut $filter| $result).transpose()
    }};
}

#[inline]
fn add_item(filter: &mut core::Write<impl Layered>, item: &[u8]) -> Result<bool> {
    Ok(filter.plan(item)?.map(|plan| filter.edit_unwatched().apply(plan)).is_some())
}

fn add_items(
    filter: &mut core::Write<impl Layered>,
    key: &[u8],
    items: &Strings,
    out: &mut ReplyWriter,
) -> Result<()> {
    let mut outcomes = smallvec::SmallVec::<[Result<bool>; 8]>::new();
    for item in items.iter() {
        outcomes.push(add_item(filter, item));
        if outcomes.last() == Some(&Err(FULL)) {
            break;
        }
    }
    // Only what came before a failure is recorded, since another machine might not fail there.
    if let Some(added) = outcomes.iter().position(Result::is_err).filter(|_| filter.is_edited()) {
        filter.record_instead(&[&[b"BF.MADD", key], &items.slices()[..added]].concat());
    }
    out.array(outcomes.len());
    outcomes.into_iter().for_each(|outcome| match outcome {
        Ok(is_new) => out.boolean(is_new),
        Err(error) => out.error(error.text().as_bytes()),
    });
    Ok(())
}

/// A key of another type holds no item, and is no error.
#[inline]
fn holds(entry: Option<&Entry>, item: &[u8]) -> bool {
    entry.is_some_and(|entry| reading!(entry, filter => filter.contains(item)) == Ok(true))
}

fn refusal(entry: &Entry) -> Error {
    reading!(entry, _filter => EXISTS).unwrap_or(Error::WRONG_TYPE)
}

/// Whether the running command is from the log of an earlier release, if it creates a filter.
#[pyfunction]
fn is_from_own_log(py: Python, db: &Db) -> Outcome<bool> {
    db.with(py, |db| Ok(db.is_replaying_own_log()))
}

/// A new filter is recorded as the header of its dump. So a command that creates one in russet's own
/// log was written by an earlier release, and gets the kind that it got then.
#[pyfunction]
fn create(py: Python, db: &Db, key: &[u8], sizing: Sizing, is_all: bool) -> Outcome<()> {
    let (capacity, error_rate, expansion, scales) = sizing;
    db.with(py, |db| {
        sketches::open_vacant(db, key, refusal)?;
        if db.is_replaying_own_log() {
            let expansion = if scales { expansion.into() } else { 0 };
            sketches::create(db, key, ScalingBloom::new(capacity, error_rate, expansion)?);
        } else {
            let filter = Chain::new(capacity, error_rate, expansion, scales)?;
            sketches::record_creation(db, &[b"BF.LOADCHUNK", key, b"1", &filter.header()], is_all);
            sketches::create(db, key, filter);
        }
        Ok(())
    })
}

/// Whether the item was new; `None` if there is no filter.
#[pyfunction]
fn add(py: Python, db: &Db, key: &[u8], item: &[u8]) -> Outcome<Option<bool>> {
    db.with(py, |db| writing!(db, key, filter => add_item(&mut filter, item)))
}

/// A reply for each item, up to the first that finds the filter full; `None` if there is no filter.
#[pyfunction]
fn add_many(py: Python, db: &Db, key: &[u8], items: Strings) -> Outcome<Option<Reply>> {
    let step = |db: &mut core::Db, out: &mut ReplyWriter| writing!(db, key, filter => add_items(&mut filter, key, &items, out));
    let mut found = None;
    let reply = db.reply(py, |db, out| step(db, out).map(|outcome| found = outcome))?;
    Ok(found.and(Some(reply)))
}

#[pyfunction]
fn contains(py: Python, db: &Db, key: &[u8], item: &[u8]) -> Outcome<bool> {
    db.with(py, |db| Ok(holds(db.entry(key, Intent::Read), item)))
}

#[pyfunction]
fn contains_many(py: Python, db: &Db, key: &[u8], items: Strings) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let entry = db.entry(key, Intent::Read);
        sketches::reply_to_each(out, &items, |out, item| out.boolean(holds(entry, item)))
    })
}

#[pyfunction]
fn len(py: Python, db: &Db, key: &[u8]) -> Outcome<usize> {
    db.with(py, |db| {
        db.entry(key, Intent::Read).map_or(Ok(0), |entry| reading!(entry, filter => filter.len()))
    })
}

/// The bytes of memory, the expansion and the layers.
#[pyfunction]
fn figures(py: Python, db: &Db, key: &[u8]) -> Outcome<(usize, Option<u64>, Vec<Layer>)> {
    db.with(py, |db| {
        let entry = db.entry(key, Intent::Read).ok_or(NOT_FOUND)?;
        reading!(entry, filter => {
            let layers = filter.figures().into_iter().map(|it| {
                (it.bytes, it.probes, it.hash_width, it.capacity, it.items, it.error_rate)
            });
            (size_of_val(filter) + filter.heap_size(), filter.expansion(), layers.collect())
        })
    })
}

#[pyfunction]
fn chunk(py: Python, db: &Db, key: &[u8], cursor: i64) -> Outcome<Option<(i64, Vec<u8>)>> {
    db.with(py, |db| {
        let entry = db.entry(key, Intent::Read).ok_or(NOT_FOUND)?;
        reading!(entry, filter => filter.chunk(cursor))?
    })
}

fn load_into(filter: &mut core::Write<impl Layered>, cursor: i64, chunk: &[u8]) -> Result<()> {
    let place = filter.place_of(cursor, chunk).map_err(|cause| match cause {
        Misplaced::BadCursor => MALFORMED,
        Misplaced::Outside => Error::new("ERR invalid offset - no link found"),
        Misplaced::TooLong => Error::new("ERR invalid chunk - Too big for current filter"),
    })?;
    filter.edit_unwatched().load_chunk(place, chunk);
    Ok(())
}

#[pyfunction]
fn load_chunk(py: Python, db: &Db, key: &[u8], cursor: i64, chunk: &[u8]) -> Outcome<()> {
    let load =
        |db: &mut core::Db| writing!(db, key, filter => load_into(&mut filter, cursor, chunk));
    db.with(py, |db| {
        match load(db)? {
            Some(()) => {}
            None if cursor != 1 => return Err(NOT_FOUND),
            None => match Chain::from_header(chunk) {
                Err(error) if error == MALFORMED => {
                    sketches::create(db, key, ScalingBloom::from_header(chunk)?);
                }
                filter => sketches::create(db, key, filter?),
            },
        }
        Ok(())
    })
}

crate::types::export!(
    is_from_own_log,
    create,
    add,
    add_many,
    contains,
    contains_many,
    len,
    figures,
    chunk,
    load_chunk
);
