//! Changing arrays. Every index is checked before the first change.

use pyo3::prelude::*;
use russet_core::Error;
use russet_core::types::array::{Array, Item, Span, parse_cursor, parse_index};

use super::parse_indexes;
use crate::errors::Outcome;
use crate::keyspace::Db;
use crate::strings::Strings;

fn items<'a>(values: &'a Strings) -> impl Iterator<Item = Item<'a>> {
    values.iter().map(|value| Item::parse(value))
}

#[pyfunction]
fn fill(py: Python, db: &Db, key: &[u8], start: &[u8], values: Strings) -> Outcome<usize> {
    db.with(py, |db| {
        let (limits, start) = (&db.limits(), parse_index(start)?);
        start.checked_add(values.len() as u64).ok_or(Error::new("ERR array index overflow"))?;
        let mut array = db.write_or_create(key, || Array::new(limits))?;
        let added = array.edit("arset").fill(start, items(&values), limits);
        array.count(values.len());
        Ok(added)
    })
}

/// `pairs` has an index before each value.
#[pyfunction]
fn set_each(py: Python, db: &Db, key: &[u8], pairs: Strings) -> Outcome<usize> {
    db.with(py, |db| {
        let (limits, (pairs, _)) = (&db.limits(), pairs.as_chunks());
        let indexes = parse_indexes(pairs.iter().map(|[index, _]| &**index))?;
        let mut write = db.write_or_create(key, || Array::new(limits))?;
        let (array, mut added) = (write.edit("armset"), 0);
        for (index, [_, value]) in indexes.into_iter().zip(pairs) {
            added += usize::from(array.set(index, Item::parse(value), limits));
        }
        write.count(pairs.len());
        Ok(added)
    })
}

#[pyfunction]
fn insert(py: Python, db: &Db, key: &[u8], values: Strings) -> Outcome<u64> {
    db.with(py, |db| {
        let limits = &db.limits();
        let mut write = db.write_or_create(key, || Array::new(limits))?;
        let end = write.cursor().checked_add(values.len() as u64);
        let end = end.ok_or(Error::new("ERR insert index overflow"))?;
        let array = write.edit("arinsert");
        array.fill(array.cursor(), items(&values), limits);
        array.seek(end);
        write.count(values.len());
        Ok(end - 1)
    })
}

/// `size` must be positive, and there must be a value.
#[pyfunction]
fn insert_wrapping(py: Python, db: &Db, key: &[u8], size: u64, values: Strings) -> Outcome<u64> {
    db.with(py, |db| {
        let limits = &db.limits();
        let mut write = db.write_or_create(key, || Array::new(limits))?;
        let resized = write.resized(size, limits)?;
        let array = write.edit("arring");
        if let Some(resized) = resized {
            *array = resized;
        }
        items(&values).for_each(|item| array.push_wrapping(size, item, limits));
        write.count(values.len());
        Ok(write.cursor() - 1)
    })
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

crate::types::export!(fill, set_each, insert, insert_wrapping, seek, remove, remove_ranges);
