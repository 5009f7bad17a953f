//! The top-k functions that handlers call.

use pyo3::prelude::*;
use russet_core::Error;
use russet_core::codec::numbers::parse_int;
use russet_core::codec::resp::ReplyWriter;
use russet_core::types::Type;
use russet_core::types::topk::TopK;

use super::sketches;
use crate::errors::Outcome;
use crate::keyspace::Db;
use crate::reply::Reply;
use crate::strings::Strings;

const MISSING: Error = Error::new("TopK: key does not exist");
const LARGEST_INCREMENT: i64 = 100_000;
/// The gap is RedisBloom's.
const BAD_INCREMENT: &str = concat!(
    "TopK: increment must be an integer greater or equal to 0",
    "                            and smaller or equal to 100,000"
);

fn add_item(list: &mut TopK, item: &[u8], increment: u32, out: &mut ReplyWriter) {
    match list.add(item, increment) {
        Some(expelled) => out.bulk(&expelled),
        None => out.null(),
    }
}

#[pyfunction]
fn require_vacant(py: Python, db: &Db, key: &[u8]) -> Outcome<()> {
    db.with(py, |db| sketches::open_vacant(db, key, |_| Error::new("TopK: key already exists")))
}

#[pyfunction]
fn create(
    py: Python,
    db: &Db,
    key: &[u8],
    k: u32,
    width: u32,
    depth: u32,
    decay: f64,
) -> Outcome<()> {
    db.with(py, |db| TopK::new(k, width, depth, decay).map(|list| sketches::create(db, key, list)))
}

#[pyfunction]
fn add(py: Python, db: &Db, key: &[u8], items: Strings) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let mut list = sketches::open::<TopK>(db, key)?.ok_or(MISSING)?;
        let list = list.edit_unwatched();
        sketches::reply_to_each(out, &items, |out, item| add_item(list, item, 1, out))
    })
}

/// `pairs` has each item and then its increment. From the first bad one on, each gets an error.
#[pyfunction]
fn increase(py: Python, db: &Db, key: &[u8], pairs: Strings) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let mut list = sketches::open::<TopK>(db, key)?.ok_or(MISSING)?;
        let mut added = 0;
        out.array(pairs.len() / 2);
        for [item, word] in pairs.as_chunks().0 {
            let Some(increment @ 0..=LARGEST_INCREMENT) = parse_int(word) else { break };
            add_item(list.edit_unwatched(), item, increment as u32, out);
            added += 1;
        }
        (added..pairs.len() / 2).for_each(|_| out.error(BAD_INCREMENT.as_bytes()));
        if (1..pairs.len() / 2).contains(&added) {
            list.record_instead(&[&[b"TOPK.INCRBY", key], &pairs.slices()[..2 * added]].concat());
        }
        Ok(())
    })
}

#[pyfunction]
fn are_leaders(py: Python, db: &Db, key: &[u8], items: Strings) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let list = db.read::<TopK>(key)?.ok_or(MISSING)?;
        sketches::reply_to_each(out, &items, |out, item| out.boolean(list.is_leader(item)))
    })
}

#[pyfunction]
fn estimates(py: Python, db: &Db, key: &[u8], items: Strings) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let list = db.read::<TopK>(key)?.ok_or(MISSING)?;
        sketches::reply_to_each(out, &items, |out, item| out.int(list.estimate(item).into()))
    })
}

#[pyfunction]
fn ranking(py: Python, db: &Db, key: &[u8], with_counts: bool) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let ranking = db.read::<TopK>(key)?.ok_or(MISSING)?.ranking()?;
        out.array(ranking.len() * if with_counts { 2 } else { 1 });
        for (item, count) in ranking {
            out.bulk(item);
            if with_counts {
                out.int(count.into());
            }
        }
        Ok(())
    })
}

/// `k`, the width, the depth and the decay.
#[pyfunction]
fn figures(py: Python, db: &Db, key: &[u8]) -> Outcome<(usize, usize, usize, f64)> {
    db.with(py, |db| {
        let list = db.read::<TopK>(key)?.ok_or(MISSING)?;
        let (width, depth) = list.dimensions();
        Ok((list.len(), width, depth, list.decay()))
    })
}

crate::types::export!(
    require_vacant,
    create,
    add,
    increase,
    are_leaders,
    estimates,
    ranking,
    figures
);
