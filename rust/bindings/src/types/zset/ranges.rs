//! Reading, counting, storing and removing ranges of a sorted set.

use pyo3::prelude::*;
use russet_core::types::Type;
use russet_core::types::zset::{Interval, Iter, SortedSet, limited};
use russet_core::{Result, keyspace as core};

use super::{gather, write_members};
use crate::errors::Outcome;
use crate::keyspace::Db;
use crate::reply::Reply;

/// `by` is `rank`, `score` or `lex`.
fn interval<'a>(by: &str, min: &'a [u8], max: &'a [u8]) -> Result<Interval<'a>> {
    match by {
        "score" => Interval::by_score(min, max),
        "lex" => Interval::by_member(min, max),
        _ => Interval::by_rank(min, max),
    }
}

/// Key, kind of interval, start, stop, whether it runs downwards, and LIMIT's offset and count.
type Query<'a> = (&'a [u8], &'a str, &'a [u8], &'a [u8], bool, (i64, i64));

/// The members that a query selects, and their number.
#[inline]
fn select<'a>(db: &'a mut core::Db, query: Query) -> Result<Option<(usize, Iter<'a>)>> {
    let (key, by, start, stop, reverse, limit) = query;
    let interval = match (by, reverse) {
        (_, false) => interval(by, start, stop)?,
        ("rank", true) => interval(by, start, stop)?.mirrored(),
        (_, true) => interval(by, stop, start)?,
    };
    Ok(db.read::<SortedSet>(key)?.map(|zset| {
        let ranks = zset.ranks(&interval);
        let ranks = if by == "rank" { ranks } else { limited(ranks, limit, reverse) };
        (ranks.len(), zset.range(ranks, reverse))
    }))
}

#[pyfunction]
fn range(py: Python, db: &Db, query: Query, with_scores: bool) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        match select(db, query)? {
            Some((len, members)) => write_members(out, len, members, with_scores),
            None => out.array(0),
        }
        Ok(())
    })
}

#[pyfunction]
fn store_range(py: Python, db: &Db, query: Query, destination: &[u8]) -> Outcome<usize> {
    db.with(py, |db| {
        let members = select(db, query)?.into_iter().flat_map(|(_, members)| members);
        let result = gather(members)?.finish(&db.limits());
        let len = result.len();
        db.store(destination, result, "zrangestore");
        Ok(len)
    })
}

#[pyfunction]
fn count(py: Python, db: &Db, key: &[u8], by: &str, min: &[u8], max: &[u8]) -> Outcome<usize> {
    let interval = interval(by, min, max)?;
    db.with(py, |db| Ok(db.read::<SortedSet>(key)?.map_or(0, |zset| zset.ranks(&interval).len())))
}

#[pyfunction]
fn remove_range(
    py: Python,
    db: &Db,
    key: &[u8],
    by: &str,
    min: &[u8],
    max: &[u8],
) -> Outcome<usize> {
    let interval = interval(by, min, max)?;
    let event = match interval {
        Interval::Rank(..) => "zremrangebyrank",
        Interval::Score(..) => "zremrangebyscore",
        Interval::Member(..) => "zremrangebylex",
    };
    db.with(py, |db| {
        let Some(mut zset) = db.write::<SortedSet>(key)? else { return Ok(0) };
        let ranks = zset.ranks(&interval);
        if !ranks.is_empty() {
            zset.edit(event).remove_range(ranks.clone());
            zset.count(ranks.len());
        }
        Ok(ranks.len())
    })
}

crate::types::export!(range, store_range, count, remove_range);
