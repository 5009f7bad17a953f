//! The cuckoo filter functions that handlers call.

use pyo3::prelude::*;
use russet_core::codec::resp::ReplyWriter;
use russet_core::keyspace::{self as core, Entry};
use russet_core::structures::cells::Chunked;
use russet_core::types::Type;
use russet_core::types::cuckoo::{Cuckoo, FULL, Shape};
use russet_core::{Error, Result};

use super::sketches::{self, EXISTS, NOT_FOUND};
use crate::errors::Outcome;
use crate::keyspace::Db;
use crate::reply::Reply;
use crate::strings::Strings;

/// A capacity, a bucket size, the most iterations and an expansion.
type Sizing = (u64, u8, u16, u16);
/// The bytes, buckets, tables, items, deletions, bucket size, expansion and most iterations.
type Figures = (usize, u64, usize, i64, i64, u8, u16, u16);
type Guard<'a> = core::Write<'a, Cuckoo>;

/// What a log or a master has added was within the limit on tables there.
#[inline]
fn open_to_add<'a>(db: &'a mut core::Db, key: &'a [u8]) -> Result<Option<Guard<'a>>> {
    let limit = if db.is_replaying() { usize::MAX } else { db.limits().cf_max_expansions };
    match sketches::open::<Cuckoo>(db, key)? {
        Some(filter) if filter.tables() >= limit => Err(Error::new("Maximum expansions reached")),
        found => Ok(found),
    }
}

#[inline]
fn add_item(filter: &mut Guard, item: &[u8], must_be_new: bool) -> Result<bool> {
    Ok(filter.plan(item, must_be_new)?.map(|plan| filter.edit_unwatched().insert(plan)).is_some())
}

fn add_items(
    filter: &mut Guard,
    key: &[u8],
    items: &Strings,
    must_be_new: bool,
    out: &mut ReplyWriter,
) {
    let (mut taken, mut lacked_memory) = (smallvec::SmallVec::<[&[u8]; 8]>::new(), false);
    out.array(items.len());
    for item in items.iter() {
        let outcome = add_item(filter, item, must_be_new);
        taken.extend((outcome == Ok(true)).then_some(&**item));
        lacked_memory |= outcome.as_ref().is_err_and(|error| *error != FULL);
        match out.is_resp3() && !must_be_new {
            true => out.boolean(outcome.is_ok()),
            false => out.int(outcome.map_or(-1, i64::from)),
        }
    }
    // Another machine might have the memory for the table that this one could not add.
    if lacked_memory && filter.is_edited() {
        filter.record_instead(&[&[b"CF.INSERT", key, b"ITEMS"], &taken[..]].concat());
    }
}

/// A key of another type holds no item, and is no error.
#[inline]
fn filter_at<'a>(db: &'a mut core::Db, key: &[u8]) -> Option<&'a Cuckoo> {
    db.read(key).ok().flatten()
}

fn refusal(entry: &Entry) -> Error {
    entry.as_object::<Cuckoo>().err().unwrap_or(EXISTS)
}

#[pyfunction]
fn create(py: Python, db: &Db, key: &[u8], sizing: Sizing, is_all: bool) -> Outcome<()> {
    let (capacity, bucket_size, iterations, expansion) = sizing;
    db.with(py, |db| {
        sketches::open_vacant(db, key, refusal)?;
        let filter = Cuckoo::new(Shape::new(capacity, bucket_size, iterations, expansion)?)?;
        let options = format!(
            "{capacity} BUCKETSIZE {bucket_size} MAXITERATIONS {iterations} EXPANSION {expansion}"
        );
        let words = [b"CF.RESERVE", key].into_iter().chain(options.split(' ').map(str::as_bytes));
        sketches::record_creation(db, &words.collect::<Vec<_>>(), is_all);
        sketches::create(db, key, filter);
        Ok(())
    })
}

/// Whether the item was added; `None` if there is no filter.
#[pyfunction]
fn add(py: Python, db: &Db, key: &[u8], item: &[u8], must_be_new: bool) -> Outcome<Option<bool>> {
    db.with(py, |db| {
        open_to_add(db, key)?.map(|mut filter| add_item(&mut filter, item, must_be_new)).transpose()
    })
}

/// `None` if there is no filter.
#[pyfunction]
fn add_many(
    py: Python,
    db: &Db,
    key: &[u8],
    items: Strings,
    must_be_new: bool,
) -> Outcome<Option<Reply>> {
    let mut found = None;
    let reply = db.reply(py, |db, out| {
        found =
            open_to_add(db, key)?.map(|mut it| add_items(&mut it, key, &items, must_be_new, out));
        Ok(())
    })?;
    Ok(found.and(Some(reply)))
}

#[pyfunction]
fn contains(py: Python, db: &Db, key: &[u8], item: &[u8]) -> Outcome<bool> {
    db.with(py, |db| Ok(filter_at(db, key).is_some_and(|filter| filter.contains(item))))
}

#[pyfunction]
fn contains_many(py: Python, db: &Db, key: &[u8], items: Strings) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let filter = filter_at(db, key);
        sketches::reply_to_each(out, &items, |out, item| {
            out.boolean(filter.is_some_and(|filter| filter.contains(item)));
        })
    })
}

#[pyfunction]
fn count(py: Python, db: &Db, key: &[u8], item: &[u8]) -> Outcome<usize> {
    db.with(py, |db| Ok(filter_at(db, key).map_or(0, |filter| filter.count(item))))
}

/// As [`sketches::open`], with one error for a missing key and for one of another type.
fn open_or<'a>(db: &'a mut core::Db, key: &'a [u8], missing: &'static str) -> Result<Guard<'a>> {
    match sketches::open(db, key) {
        Err(error) if error != Error::WRONG_TYPE => Err(error),
        found => found.ok().flatten().ok_or(Error::new(missing)),
    }
}

#[pyfunction]
fn remove(py: Python, db: &Db, key: &[u8], item: &[u8]) -> Outcome<bool> {
    db.with(py, |db| {
        let mut filter = open_or(db, key, "Not found")?;
        Ok(filter.plan_removal(item).map(|plan| filter.edit_unwatched().remove(plan)).is_some())
    })
}

#[pyfunction]
fn compact(py: Python, db: &Db, key: &[u8]) -> Outcome<()> {
    db.with(py, |db| {
        open_or(db, key, "Cuckoo filter was not found")?.edit_unwatched().compact(true);
        Ok(())
    })
}

#[pyfunction]
fn figures(py: Python, db: &Db, key: &[u8]) -> Outcome<Figures> {
    db.with(py, |db| {
        let filter = db.read::<Cuckoo>(key)?.ok_or(NOT_FOUND)?;
        let Shape { buckets, bucket_size, iterations, expansion } = filter.shape();
        let (bytes, tables) = (size_of_val(filter) + filter.heap_size(), filter.tables());
        let (items, deletions) = (filter.len() as i64, filter.deletions() as i64);
        Ok((bytes, buckets, tables, items, deletions, bucket_size, expansion, iterations))
    })
}

/// An empty filter has no chunks.
#[pyfunction]
fn chunk(py: Python, db: &Db, key: &[u8], cursor: i64) -> Outcome<Option<(i64, Vec<u8>)>> {
    db.with(py, |db| {
        let filter = db.read::<Cuckoo>(key)?.ok_or(NOT_FOUND)?;
        if filter.is_empty() { Ok(None) } else { filter.chunk(cursor) }
    })
}

#[pyfunction]
fn load_chunk(py: Python, db: &Db, key: &[u8], cursor: i64, chunk: &[u8]) -> Outcome<()> {
    db.with(py, |db| {
        if cursor == 0 {
            db.outdate(key);
            return Err(Error::new("Invalid position"));
        }
        if cursor == 1 {
            sketches::open_vacant(db, key, refusal)?;
            sketches::create(db, key, Cuckoo::from_header(chunk)?);
            return Ok(());
        }
        let mut filter = sketches::open::<Cuckoo>(db, key)?.ok_or(NOT_FOUND)?;
        let place = filter.place_of(cursor, chunk).ok().filter(|_| !chunk.is_empty());
        let place = place.ok_or(Error::new("Couldn't load chunk!"))?;
        filter.edit_unwatched().load_chunk(place, chunk);
        Ok(())
    })
}

crate::types::export!(
    create,
    add,
    add_many,
    contains,
    contains_many,
    count,
    remove,
    compact,
    figures,
    chunk,
    load_chunk
);
