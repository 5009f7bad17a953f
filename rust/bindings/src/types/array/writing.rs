//! Changing arrays. Every index is checked before the first change.

use pyo3::prelude::*;
use russet_core::codec::numbers::parse_int;
use russet_core::codec::resp::ReplyWriter;
use russet_core::types::array::{Array, Item, Span, parse_cursor, parse_index};
use russet_core::{Error, Result, keyspace as core};

use super::{parse_indexes, write_unsigned};
use crate::errors::Outcome;
use crate::keyspace::Db;
use crate::strings::Strings;
use crate::words::Words;

fn items<'a>(values: &[&'a [u8]]) -> impl Iterator<Item = Item<'a>> {
    values.iter().map(|value| Item::parse(value))
}

pub fn arset(db: &mut core::Db, arguments: &[&[u8]], out: &mut ReplyWriter) -> Result<()> {
    let (limits, start, values) = (&db.limits(), parse_index(arguments[1])?, &arguments[2..]);
    start.checked_add(values.len() as u64).ok_or(Error::new("ERR array index overflow"))?;
    let mut array = db.write_or_create(arguments[0], || Array::new(limits))?;
    out.int(array.edit("arset").fill(start, items(values), limits) as i64);
    array.count(values.len());
    Ok(())
}

/// `pairs` has an index before each value.
#[pyfunction]
fn set_each(py: Python, db: &Db, key: &[u8], pairs: Words) -> Outcome<usize> {
    db.with(py, |db| {
        let (limits, (pairs, [])) = (&db.limits(), pairs.as_chunks()) else {
            return Err(Error::new("ERR wrong number of arguments for 'armset' command"));
        };
        let indexes = parse_indexes(pairs.iter().map(|[index, _]| *index))?;
        let mut write = db.write_or_create(key, || Array::new(limits))?;
        let (array, mut added) = (write.edit("armset"), 0);
        for (index, [_, value]) in indexes.into_iter().zip(pairs) {
            added += usize::from(array.set(index, Item::parse(value), limits));
        }
        write.count(pairs.len());
        Ok(added)
    })
}

pub fn arinsert(db: &mut core::Db, arguments: &[&[u8]], out: &mut ReplyWriter) -> Result<()> {
    let (limits, values) = (&db.limits(), &arguments[1..]);
    let mut write = db.write_or_create(arguments[0], || Array::new(limits))?;
    let end = write.cursor().checked_add(values.len() as u64);
    let end = end.ok_or(Error::new("ERR insert index overflow"))?;
    let array = write.edit("arinsert");
    array.fill(array.cursor(), items(values), limits);
    array.seek(end);
    write.count(values.len());
    write_unsigned(out, end - 1);
    Ok(())
}

pub fn arring(db: &mut core::Db, arguments: &[&[u8]], out: &mut ReplyWriter) -> Result<()> {
    let (limits, values) = (&db.limits(), &arguments[2..]);
    let size = match parse_int(arguments[1]).ok_or(Error::new("ERR invalid size"))? {
        size @ 1.. => size as u64,
        _ => return Err(Error::new("ERR size must be positive")),
    };
    let mut write = db.write_or_create(arguments[0], || Array::new(limits))?;
    let resized = write.resized(size, limits)?;
    let array = write.edit("arring");
    if let Some(resized) = resized {
        *array = resized;
    }
    items(values).for_each(|item| array.push_wrapping(size, item, limits));
    write.count(values.len());
    write_unsigned(out, write.cursor() - 1);
    Ok(())
}

#[pyfunction]
fn seek(py: Python, db: &Db, key: &[u8], cursor: &[u8]) -> Outcome<bool> {
    db.with(py, |db| {
        let cursor = parse_cursor(cursor)?;
        Ok(db.write::<Array>(key)?.map(|mut array| array.edit("arseek").seek(cursor)).is_some())
    })
}

#[pyfunction]
fn remove(py: Python, db: &Db, key: &[u8], indexes: Strings) -> Outcome<usize> {
    db.with(py, |db| {
        let (limits, indexes) = (&db.limits(), parse_indexes(indexes.iter().map(|it| &**it))?);
        let Some(mut array) = db.write::<Array>(key)? else { return Ok(0) };
        let mut take =
            |index| array.get(index).is_some() && array.edit("ardel").remove(index, limits);
        let removed = indexes.into_iter().filter(|&index| take(index)).count();
        array.count(removed);
        Ok(removed)
    })
}

/// `bounds` has the two ends of each range, in either order.
#[pyfunction]
fn remove_ranges(py: Python, db: &Db, key: &[u8], bounds: Strings) -> Outcome<usize> {
    db.with(py, |db| {
        let (limits, bounds) = (&db.limits(), parse_indexes(bounds.iter().map(|it| &**it))?);
        let Some(mut array) = db.write::<Array>(key)? else { return Ok(0) };
        let mut removed = 0;
        for span in bounds.as_chunks().0.iter().map(|&[start, end]| Span::new(start, end)) {
            if array.has_any(span) {
                removed += array.edit("ardelrange").remove_range(span.low, span.high, limits);
            }
        }
        array.count(removed);
        Ok(removed)
    })
}

crate::types::export!(set_each, seek, remove, remove_ranges);
