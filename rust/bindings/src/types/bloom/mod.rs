//! The Bloom filter functions that handlers call.

pub mod standalone;

use pyo3::prelude::*;
use russet_core::codec::resp::ReplyWriter;
use russet_core::keyspace::{self as core, Intent};
use russet_core::types::Type;
use russet_core::types::bloom::ScalingBloom;
use russet_core::{Error, Result};

use crate::errors::Outcome;
use crate::keyspace::Db;
use crate::reply::Reply;
use crate::strings::Strings;

const NOT_FOUND: Error = Error::new("ERR not found");

/// A capacity, an error rate and an expansion, which is 0 for a filter that does not grow.
type Sizing = (u64, f64, u64);
/// The capacity, bytes, layers, items and expansion.
type Figures = (u64, usize, usize, usize, Option<u64>);

fn create(db: &mut core::Db, key: &[u8], sizing: Sizing) -> Result<()> {
    let (capacity, error_rate, expansion) = sizing;
    db.store(key, ScalingBloom::new(capacity, error_rate, expansion)?, "bf.reserve");
    Ok(())
}

fn add_items(
    filter: &mut core::Write<ScalingBloom>,
    items: &Strings,
    as_array: bool,
    out: &mut ReplyWriter,
) -> Result<()> {
    let mut added = smallvec::SmallVec::<[bool; 16]>::new();
    let outcome = items.iter().try_for_each(|item| {
        let is_new = match filter.is_edited() {
            true => filter.edit("bf.add").insert(item),
            false => filter
                .plan(item)
                .map(|plan| plan.map(|plan| filter.edit("bf.add").apply(plan)).is_some()),
        };
        is_new.map(|is_new| added.push(is_new))
    });
    filter.count(added.iter().filter(|&&new| new).count());
    if as_array {
        out.array(added.len() + usize::from(outcome.is_err()));
    }
    added.into_iter().for_each(|new| out.boolean(new));
    match outcome {
        Err(error) if as_array => out.error(error.text().as_bytes()),
        _ => outcome?,
    }
    Ok(())
}

#[pyfunction]
fn reserve(py: Python, db: &Db, key: &[u8], sizing: Sizing) -> Outcome<()> {
    db.with(py, |db| match db.entry(key, Intent::Write) {
        Some(entry) => entry.as_object::<ScalingBloom>().and(Err(Error::new("ERR item exists"))),
        None => create(db, key, sizing),
    })
}

/// Add items, with a reply for each up to the first that does not fit. A missing filter is
/// created if there is a `sizing`.
#[pyfunction]
fn add(
    py: Python,
    db: &Db,
    key: &[u8],
    items: Strings,
    sizing: Option<Sizing>,
    as_array: bool,
) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        if let Some(mut filter) = db.write(key)? {
            return add_items(&mut filter, &items, as_array, out);
        }
        create(db, key, sizing.ok_or(NOT_FOUND)?)?;
        add_items(&mut db.write(key)?.ok_or(NOT_FOUND)?, &items, as_array, out)
    })
}

/// Look items up. A key of another type holds none of them, and is no error.
#[pyfunction]
fn contains(py: Python, db: &Db, key: &[u8], items: Strings, as_array: bool) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let filter = db.read::<ScalingBloom>(key).ok().flatten();
        if as_array {
            out.array(items.len());
        }
        for item in items.iter() {
            out.boolean(filter.is_some_and(|filter| filter.contains(item)));
        }
        Ok(())
    })
}

#[pyfunction]
fn len(py: Python, db: &Db, key: &[u8]) -> Outcome<usize> {
    db.with(py, |db| Ok(db.read::<ScalingBloom>(key)?.map_or(0, Type::len)))
}

#[pyfunction]
fn figures(py: Python, db: &Db, key: &[u8]) -> Outcome<Figures> {
    db.with(py, |db| {
        let filter = db.read::<ScalingBloom>(key)?.ok_or(NOT_FOUND)?;
        let bytes = size_of::<ScalingBloom>() + filter.heap_size();
        Ok((filter.capacity(), bytes, filter.layers(), filter.len(), filter.expansion()))
    })
}

#[pyfunction]
fn chunk(py: Python, db: &Db, key: &[u8], cursor: usize) -> Outcome<(usize, Vec<u8>)> {
    db.with(py, |db| Ok(db.read::<ScalingBloom>(key)?.ok_or(NOT_FOUND)?.chunk(cursor)))
}

#[pyfunction]
fn load_chunk(py: Python, db: &Db, key: &[u8], cursor: usize, chunk: &[u8]) -> Outcome<()> {
    db.with(py, |db| {
        if cursor == 1 && db.find(key, Intent::Peek).is_none() {
            db.store(key, ScalingBloom::from_header(chunk)?, "bf.loadchunk");
            return Ok(());
        }
        let mut filter = db.write::<ScalingBloom>(key)?.ok_or(NOT_FOUND)?;
        let place = filter.place_of_chunk(cursor, chunk)?;
        filter.edit("bf.loadchunk").load_chunk(place, chunk);
        Ok(())
    })
}

crate::types::export!(reserve, add, contains, len, figures, chunk, load_chunk);
