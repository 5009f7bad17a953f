//! The list functions that handlers call. Python names an end by whether it is the left one.

use std::ops::Range;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use russet_core::codec::numbers::parse_int;
use russet_core::codec::resp::ReplyWriter;
use russet_core::keyspace::{self as core, Entry, Intent, Write};
use russet_core::types::list::{End, Expect, List, Repack};
use russet_core::types::{Limits, Type};
use russet_core::{Error, room};

use crate::errors::Outcome;
use crate::keyspace::Db;
use crate::reply::Reply;
use crate::strings::{Strings, reply_bytes};

type Item<'py> = Option<Bound<'py, PyBytes>>;

fn end(left: bool) -> End {
    if left { End::Front } else { End::Back }
}

fn push_name(end: End) -> &'static str {
    if end == End::Front { "lpush" } else { "rpush" }
}

fn pop_name(end: End) -> &'static str {
    if end == End::Front { "lpop" } else { "rpop" }
}

fn pop_command(end: End) -> &'static [u8] {
    if end == End::Front { b"LPOP" } else { b"RPOP" }
}

/// An index, which may lie past the end. It is read only once the key is known to hold a list.
fn read_index(text: &[u8], len: usize) -> Result<usize, Error> {
    let index = parse_int(text).ok_or(Error::NOT_INTEGER)?;
    Ok(usize::try_from(if index < 0 { index + len as i64 } else { index }).unwrap_or(len))
}

/// The indexes from `start` to `stop`, both included and counted from the end if negative.
fn span(start: i64, stop: i64, len: usize) -> Range<usize> {
    let absolute = |index: i64| if index < 0 { index + len as i64 } else { index };
    let end = absolute(stop).saturating_add(1).clamp(0, len as i64);
    absolute(start).clamp(0, end) as usize..end as usize
}

#[inline]
fn item_at<'py>(py: Python<'py>, list: &List, from: End, index: usize) -> Result<Item<'py>, Error> {
    list.get(from, index, |item| reply_bytes(py, &item.bytes())).transpose()
}

/// Pop up to `most` items into an array, and count them.
fn pop_into_array(
    list: &mut Write<List>,
    from: End,
    most: usize,
    limits: &Limits,
    out: &mut ReplyWriter,
) -> Result<usize, Error> {
    let count = most.min(list.len());
    out.array(count);
    list.each(from, 0..count, |item| out.element(item));
    out.secure()?;
    if count > 0 {
        list.edit(pop_name(from)).discard(from, count, limits);
        list.count(count);
    }
    Ok(count)
}

/// Add items at one end and give the length. Without `create`, only to a list that exists.
#[inline]
pub fn push_items(
    db: &mut core::Db,
    key: &[u8],
    items: &[impl AsRef<[u8]>],
    end: End,
    create: bool,
) -> Result<usize, Error> {
    let limits = db.limits();
    let mut list = db.write_or_create(key, List::default)?;
    if create || !list.is_new() {
        list.edit(push_name(end)).push(end, items, &limits);
        list.count(items.len());
    }
    Ok(list.len())
}

fn transfer<'py>(
    py: Python<'py>,
    db: &mut core::Db,
    (source, from): (&[u8], End),
    (destination, to): (&[u8], End),
) -> Result<Item<'py>, Error> {
    let limits = db.limits();
    let list = db.entry(source, Intent::Peek).map(Entry::as_object::<List>).transpose()?;
    let Some(moved) = list.map_or(Ok(None), |list| item_at(py, list, from, 0))? else {
        return Ok(None);
    };
    let item = moved.as_bytes();
    room::fits(3 * item.len())?;
    db.prepare_writes(&[source, destination])?;
    // The destination comes first: it may be of the wrong type, and its event is the earlier.
    let mut list = db.write_or_create(destination, List::default)?;
    if source == destination {
        list.edit(push_name(to)).rotate(item, from, to, &limits);
        list.notify(pop_name(from));
        return Ok(Some(moved));
    }
    list.edit(push_name(to)).push(to, &[item], &limits);
    drop(list);
    if let Some(mut list) = db.write::<List>(source)? {
        list.edit(pop_name(from)).discard(from, 1, &limits);
        list.count(0);
    }
    Ok(Some(moved))
}

#[pyfunction]
fn len(py: Python, db: &Db, key: &[u8]) -> Outcome<usize> {
    db.with(py, |db| Ok(db.read::<List>(key)?.map_or(0, List::len)))
}

#[pyfunction]
fn push(
    py: Python,
    db: &Db,
    key: &[u8],
    items: Strings,
    left: bool,
    create: bool,
) -> Outcome<usize> {
    db.with(py, |db| push_items(db, key, &items, end(left), create))
}

#[pyfunction]
fn pop<'py>(py: Python<'py>, db: &Db, key: &[u8], left: bool) -> Outcome<Item<'py>> {
    db.with(py, |db| {
        let limits = db.limits();
        let Some(mut list) = db.write::<List>(key)? else { return Ok(None) };
        let item = item_at(py, &list, end(left), 0)?;
        list.edit(pop_name(end(left))).discard(end(left), 1, &limits);
        Ok(item)
    })
}

#[pyfunction]
fn pop_many(py: Python, db: &Db, key: &[u8], left: bool, count: usize) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let limits = db.limits();
        match db.write(key)? {
            Some(mut list) => _ = pop_into_array(&mut list, end(left), count, &limits, out)?,
            None => out.null_array(),
        }
        Ok(())
    })
}

/// Pop from the first of `keys` that exists, and record that as a pop from that key alone.
///
/// The reply is the key and its item or, given a `count`, the key and an array of items.
#[pyfunction]
fn pop_first(
    py: Python,
    db: &Db,
    keys: Strings,
    left: bool,
    count: Option<usize>,
) -> Outcome<Option<Reply>> {
    let (from, mut found) = (end(left), false);
    let reply = db.reply(py, |db, out| {
        let limits = db.limits();
        for key in keys.slices() {
            let Some(mut list) = db.write::<List>(key)? else { continue };
            out.array(2);
            out.bulk(key);
            if let Some(most) = count {
                let count = pop_into_array(&mut list, from, most, &limits, out)?.to_string();
                list.record_instead(&[pop_command(from), key, count.as_bytes()]);
            } else {
                list.each(from, 0..1, |item| out.element(item));
                out.secure()?;
                list.edit(pop_name(from)).discard(from, 1, &limits);
                list.record_instead(&[pop_command(from), key]);
            }
            found = true;
            break;
        }
        Ok(())
    })?;
    Ok(found.then_some(reply))
}

#[pyfunction]
fn move_item<'py>(
    py: Python<'py>,
    db: &Db,
    source: &[u8],
    destination: &[u8],
    from_left: bool,
    to_left: bool,
) -> Outcome<Item<'py>> {
    db.with(py, |db| transfer(py, db, (source, end(from_left)), (destination, end(to_left))))
}

#[pyfunction]
fn range(py: Python, db: &Db, key: &[u8], start: i64, stop: i64) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let Some(list) = db.read::<List>(key)? else {
            out.array(0);
            return Ok(());
        };
        let indexes = span(start, stop, list.len());
        out.array(indexes.len());
        list.each(End::Front, indexes, |item| out.element(item));
        Ok(())
    })
}

#[pyfunction]
fn get<'py>(py: Python<'py>, db: &Db, key: &[u8], index: &[u8]) -> Outcome<Item<'py>> {
    db.with(py, |db| {
        let Some(list) = db.read::<List>(key)? else { return Ok(None) };
        let index = read_index(index, list.len())?;
        item_at(py, list, End::Front, index)
    })
}

#[pyfunction]
fn set(py: Python, db: &Db, key: &[u8], index: &[u8], item: &[u8]) -> Outcome<()> {
    db.with(py, |db| {
        let limits = db.limits();
        let mut list = db.write::<List>(key)?.ok_or(Error::NO_SUCH_KEY)?;
        let index = read_index(index, list.len())?;
        list.maintain(Expect(item, &limits));
        if index >= list.len() {
            return Err(Error::new("ERR index out of range"));
        }
        list.edit("lset").replace(index, item, &limits);
        Ok(())
    })
}

/// Give the new length; 0 if there is no list, and -1 if there is no such pivot.
#[pyfunction]
fn insert(
    py: Python,
    db: &Db,
    key: &[u8],
    item: &[u8],
    before: bool,
    pivot: &[u8],
) -> Outcome<i64> {
    db.with(py, |db| {
        let limits = db.limits();
        let Some(mut list) = db.write::<List>(key)? else { return Ok(0) };
        list.maintain(Expect(item, &limits));
        let Some(index) = list.find(pivot, End::Front) else { return Ok(-1) };
        list.edit("linsert").insert(index + usize::from(!before), item, &limits);
        Ok(list.len() as i64)
    })
}

#[pyfunction]
fn trim(py: Python, db: &Db, key: &[u8], start: i64, stop: i64) -> Outcome<()> {
    db.with(py, |db| {
        let limits = db.limits();
        if let Some(mut list) = db.write::<List>(key)? {
            let kept = span(start, stop, list.len());
            match list.len() - kept.len() {
                0 => {
                    list.maintain(Repack(&limits));
                    list.touch("ltrim");
                }
                removed => {
                    list.edit("ltrim").trim(kept, &limits);
                    list.count(removed);
                }
            }
        }
        Ok(())
    })
}

/// Remove `count` equal items from the left, `-count` from the right, or all if it is 0.
#[pyfunction]
fn remove(py: Python, db: &Db, key: &[u8], item: &[u8], count: isize) -> Outcome<usize> {
    db.with(py, |db| {
        let limits = db.limits();
        let Some(mut list) = db.write::<List>(key)? else { return Ok(0) };
        let most = unbounded_if_zero(count.unsigned_abs());
        let from = end(count >= 0);
        let Some(first) = list.find(item, from) else { return Ok(0) };
        let removed = list.edit("lrem").remove_equal(item, from, first, most, &limits);
        list.count(removed);
        Ok(removed)
    })
}

/// The indexes of `count` equal items from the `rank`th on, among the first `reach` looked at.
#[pyfunction]
fn search(
    py: Python,
    db: &Db,
    key: &[u8],
    item: &[u8],
    rank: isize,
    count: usize,
    reach: usize,
) -> Outcome<Vec<usize>> {
    db.with(py, |db| {
        let (mut indexes, mut seen) = (Vec::new(), 0);
        if let Some(list) = db.read::<List>(key)? {
            room::fits(list.len().min(unbounded_if_zero(count)) * room::ITEM / 2)?;
            list.search(item, end(rank > 0), unbounded_if_zero(reach), |index| {
                seen += 1;
                indexes.extend((seen >= rank.unsigned_abs()).then_some(index));
                indexes.len() < unbounded_if_zero(count)
            });
        }
        Ok(indexes)
    })
}

fn unbounded_if_zero(limit: usize) -> usize {
    if limit == 0 { usize::MAX } else { limit }
}

crate::types::export!(
    len, push, pop, pop_many, pop_first, move_item, range, get, set, insert, trim, remove, search
);
