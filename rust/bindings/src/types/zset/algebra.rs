//! Union, intersection and difference of sorted sets.

use pyo3::prelude::*;
use russet_core::keyspace::{self as core, Intent};
use russet_core::types::Type;
use russet_core::types::zset::Builder;
use russet_core::types::zset::algebra::{self, Aggregate, Source, Weighted};
use russet_core::{Result, room};

use super::write_members;
use crate::errors::Outcome;
use crate::keyspace::Db;
use crate::reply::Reply;
use crate::strings::Strings;

/// The keys, their weights (none for all 1), and `sum`, `min`, `max` or `count`.
type Operands<'a, 'py> = (Strings<'py>, Vec<f64>, &'a str);

fn read_all<'a>(
    db: &'a mut core::Db,
    keys: &Strings,
    weights: &[f64],
) -> Result<Vec<Weighted<'a>>> {
    let weights = weights.iter().copied().chain(std::iter::repeat(1.0));
    // Keys after one of the wrong type count as neither hits nor misses.
    keys.iter().try_for_each(|key| Source::of(db.entry(key, Intent::Read)).map(drop))?;
    let entries = db.entries(keys, Intent::Peek).into_iter();
    entries.zip(weights).map(|(entry, weight)| Ok((Source::of(entry)?, weight))).collect()
}

/// `operation` is `union`, `inter` or `diff`.
fn combined(db: &mut core::Db, operation: &str, operands: &Operands) -> Result<Builder> {
    let (keys, weights, aggregate) = operands;
    let aggregate = match *aggregate {
        "min" => Aggregate::Min,
        "max" => Aggregate::Max,
        "count" => Aggregate::Count,
        _ => Aggregate::Sum,
    };
    let sources = read_all(db, keys, weights)?;
    let sizes = sources.iter().map(|(source, _)| source.size_unpacked());
    room::fits(if operation == "inter" { sizes.min().unwrap_or(0) } else { sizes.sum() })?;
    Ok(match operation {
        "union" => algebra::union(sources, aggregate),
        "inter" => algebra::intersection(sources, aggregate).collect(),
        _ => algebra::difference(&sources.iter().map(|&(source, _)| source).collect::<Vec<_>>()),
    })
}

#[pyfunction]
fn combine(
    py: Python,
    db: &Db,
    operation: &str,
    operands: Operands,
    with_scores: bool,
) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let result = combined(db, operation, &operands)?.link();
        write_members(out, result.len(), result.iter(), with_scores);
        Ok(())
    })
}

#[pyfunction]
fn store_combined(
    py: Python,
    db: &Db,
    operation: &str,
    operands: Operands,
    destination: &[u8],
) -> Outcome<usize> {
    db.with(py, |db| {
        let result = combined(db, operation, &operands)?.finish(&db.limits());
        let len = result.len();
        let event = ["z", operation, "store"].concat();
        match operands.2 {
            // Valkey lacks it.
            "count" => {
                let size = result.heap_size();
                db.record_result(destination, size, |db| db.store(destination, result, &event))?
            }
            _ => db.store(destination, result, &event),
        }
        Ok(len)
    })
}

/// A `limit` of 0 is none.
#[pyfunction]
fn intersection_len(py: Python, db: &Db, keys: Strings, limit: usize) -> Outcome<usize> {
    let limit = if limit == 0 { usize::MAX } else { limit };
    db.with(py, |db| {
        Ok(algebra::intersection(read_all(db, &keys, &[])?, Aggregate::Sum).take(limit).count())
    })
}

/// Fail if a key holds neither a set nor a sorted set.
#[pyfunction]
fn check_sources(py: Python, db: &Db, keys: Strings) -> Outcome<()> {
    db.with(py, |db| read_all(db, &keys, &[]).map(drop))
}

crate::types::export!(combine, store_combined, intersection_len, check_sources);
