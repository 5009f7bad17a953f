//! The sorted-set functions that handlers call that act on single members, and what the others share.

mod algebra;
mod pops;
mod ranges;

use pyo3::prelude::*;
use russet_core::codec::glob;
use russet_core::codec::numbers::{format_float, parse_float};
use russet_core::codec::resp::ReplyWriter;
use russet_core::structures::Element;
use russet_core::types::Type;
use russet_core::types::zset::{
    Builder, Conditions, Expect, Scored, SortedSet, Updated, scanned_score,
};
use russet_core::{Error, Result, keyspace as core, room};
use smallvec::SmallVec;

pub use self::pops::zpop;
use crate::errors::Outcome;
use crate::keyspace::Db;
use crate::reply::Reply;
use crate::strings::Strings;

/// Whether NX, XX, GT and LT were given.
pub type Flags = (bool, bool, bool, bool);

fn conditions((only_new, only_existing, only_greater, only_less): Flags) -> Conditions {
    Conditions { only_new, only_existing, only_greater, only_less, increment: false }
}

/// Set scores, and count the members added and, if `count_changed`, those changed as well.
pub fn add(
    db: &mut core::Db,
    key: &[u8],
    members: &[(&[u8], f64)],
    flags: Flags,
    count_changed: bool,
) -> Result<usize> {
    let (limits, mut added, mut changed) = (&db.limits(), 0, 0);
    let mut zset = db.write_or_create(key, SortedSet::default)?;
    zset.maintain(Expect(members.len(), limits));
    for &(member, score) in members {
        let Some(update) = zset.plan(member, score, conditions(flags))? else { continue };
        match update.outcome {
            Updated::Added => added += 1,
            Updated::Changed => changed += 1,
            Updated::Same => continue,
        }
        zset.edit("zadd").apply(update, limits);
    }
    zset.count(added + changed);
    Ok(if count_changed { added + changed } else { added })
}

/// Add to a member's score, and give the sum unless a flag forbids it.
fn add_to_score(
    db: &mut core::Db,
    key: &[u8],
    step: &[u8],
    member: &[u8],
    flags: Flags,
) -> Result<Option<f64>> {
    let step = parse_float(step).ok_or(Error::NOT_FLOAT)?;
    let conditions = Conditions { increment: true, ..conditions(flags) };
    let limits = &db.limits();
    let mut zset = db.write_or_create(key, SortedSet::default)?;
    zset.maintain(Expect(1, limits));
    Ok(zset.plan(member, step, conditions)?.map(|update| {
        if update.outcome != Updated::Same {
            zset.edit("zincr").apply(update, limits);
        }
        update.score
    }))
}

/// The native handler of ZADD.
pub fn zadd(db: &mut core::Db, arguments: &[&[u8]], out: &mut ReplyWriter) -> Result<()> {
    const OPTIONS: [&[u8]; 6] = [b"NX", b"XX", b"GT", b"LT", b"CH", b"INCR"];
    let (key, mut words, mut given) = (arguments[0], &arguments[1..], [false; OPTIONS.len()]);
    while let [word, rest @ ..] = words
        && let Some(option) = OPTIONS.iter().position(|option| word.eq_ignore_ascii_case(option))
    {
        (given[option], words) = (true, rest);
    }
    let [nx, xx, gt, lt, count_changed, increments] = given;
    let (pairs @ [_, ..], []) = words.as_chunks() else { return Err(Error::SYNTAX) };
    if nx && xx {
        return Err(Error::new("ERR XX and NX options at the same time are not compatible"));
    }
    if (nx && (gt || lt)) || (gt && lt) {
        return Err(Error::new(
            "ERR GT, LT, and/or NX options at the same time are not compatible",
        ));
    }
    if increments {
        let [[step, member]] = pairs else {
            return Err(Error::new("ERR INCR option supports a single increment-element pair"));
        };
        match add_to_score(db, key, step, member, (nx, xx, gt, lt))? {
            Some(score) => out.double(score),
            None => out.null(),
        }
        return Ok(());
    }
    let mut members = SmallVec::<[_; 4]>::with_capacity(pairs.len());
    for &[score, member] in pairs {
        members.push((member, parse_float(score).ok_or(Error::NOT_FLOAT)?));
    }
    add(db, key, &members, (nx, xx, gt, lt), count_changed).map(|count| out.int(count as i64))
}

/// Write `len` members, alone or paired with their scores.
#[inline]
fn write_members<'a>(
    out: &mut ReplyWriter,
    len: usize,
    members: impl Iterator<Item = Scored<'a>>,
    with_scores: bool,
) {
    if with_scores {
        out.pairs(len);
        for (member, score) in members {
            out.pair();
            out.element(member);
            out.double(score);
        }
    } else {
        out.array(len);
        members.for_each(|(member, _)| out.element(member));
    }
}

/// Copy distinct members into a new set, for as long as there is memory to finish it.
pub fn gather<'a>(members: impl Iterator<Item = (Element<'a>, f64)>) -> Result<Builder> {
    let (mut checked, mut count) = (Ok(()), 0);
    let affordable = members.take_while(|(member, _)| {
        (checked, count) = (room::borrow(member.bytes().len() + room::ITEM), count + 1);
        checked.is_ok()
    });
    let gathered = affordable.collect();
    checked.and(room::fits(count * room::ITEM / 2)).and(Ok(gathered))
}

#[pyfunction]
fn increment(py: Python, db: &Db, key: &[u8], step: &[u8], member: &[u8]) -> Outcome<Option<f64>> {
    db.with(py, |db| add_to_score(db, key, step, member, Flags::default()))
}

#[pyfunction]
fn remove(py: Python, db: &Db, key: &[u8], members: Strings) -> Outcome<usize> {
    db.with(py, |db| {
        let Some(mut zset) = db.write::<SortedSet>(key)? else { return Ok(0) };
        let mut removed = 0;
        for member in members.iter() {
            if let Some((place, _)) = zset.find(member) {
                zset.edit("zrem").remove_at(place);
                removed += 1;
            }
        }
        zset.count(removed);
        Ok(removed)
    })
}

#[pyfunction]
fn len(py: Python, db: &Db, key: &[u8]) -> Outcome<usize> {
    db.with(py, |db| Ok(db.read::<SortedSet>(key)?.map_or(0, SortedSet::len)))
}

#[pyfunction]
fn score(py: Python, db: &Db, key: &[u8], member: &[u8]) -> Outcome<Option<f64>> {
    db.with(py, |db| Ok(db.read::<SortedSet>(key)?.and_then(|zset| zset.score(member))))
}

#[pyfunction]
fn scores(py: Python, db: &Db, key: &[u8], members: Strings) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let zset = db.read::<SortedSet>(key)?;
        out.array(members.len());
        for member in members.iter() {
            match zset.and_then(|zset| zset.score(member)) {
                Some(score) => out.double(score),
                None => out.null(),
            }
        }
        Ok(())
    })
}

/// A member's rank and score.
#[pyfunction]
fn rank(
    py: Python,
    db: &Db,
    key: &[u8],
    member: &[u8],
    reverse: bool,
) -> Outcome<Option<(usize, f64)>> {
    db.with(py, |db| {
        Ok(db.read::<SortedSet>(key)?.and_then(|zset| {
            let (rank, score) = zset.rank(member)?;
            Some((if reverse { zset.len() - 1 - rank } else { rank }, score))
        }))
    })
}

#[pyfunction]
fn random(py: Python, db: &Db, key: &[u8]) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let rng = &mut db.rng();
        out.element_or_null(db.read::<SortedSet>(key)?.map(|zset| zset.random(rng)));
        Ok(())
    })
}

#[pyfunction]
fn sample(py: Python, db: &Db, key: &[u8], count: i64, with_scores: bool) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let rng = &mut db.rng();
        match db.read::<SortedSet>(key)?.map(|zset| zset.sample(rng, count)).transpose()? {
            Some(members) => write_members(out, members.len(), members, with_scores),
            None => out.array(0),
        }
        Ok(())
    })
}

#[pyfunction]
fn scan(
    py: Python,
    db: &Db,
    key: &[u8],
    cursor: u64,
    count: usize,
    pattern: &[u8],
) -> Outcome<Reply> {
    let scan = db.scan_from(py, cursor);
    db.reply(py, |db, out| {
        let zset = db.read::<SortedSet>(key)?;
        scan.write_page(out, |out| {
            let Some(zset) = zset else { return (0, 0) };
            // Redis prints more digits here than anywhere else, but only for a skiplist.
            let is_packed = zset.listpack().is_some();
            let format = if is_packed { format_float } else { scanned_score };
            let (members, next) = zset.scan(scan.position, count);
            let mut items = 0;
            for (member, score) in members {
                if glob::matches(pattern, &member.bytes()) {
                    out.element(member);
                    out.bulk(&format(score));
                    items += 2;
                }
            }
            (items, next)
        });
        Ok(())
    })
}

crate::types::export!(increment, remove, len, score, scores, rank, random, sample, scan; algebra, ranges, pops);
