//! The count-min sketch functions that handlers call.

use pyo3::prelude::*;
use russet_core::codec::numbers::parse_int;
use russet_core::keyspace::Intent;
use russet_core::types::cms::CountMin;
use russet_core::{Error, Result};
use smallvec::SmallVec;

use super::sketches;
use crate::errors::Outcome;
use crate::keyspace::Db;
use crate::reply::Reply;
use crate::strings::Strings;

const MISSING: Error = Error::new("CMS: key does not exist");

#[pyfunction]
fn require_vacant(py: Python, db: &Db, key: &[u8]) -> Outcome<()> {
    db.with(py, |db| sketches::open_vacant(db, key, |_| Error::new("CMS: key already exists")))
}

#[pyfunction]
fn require_sketch(py: Python, db: &Db, key: &[u8]) -> Outcome<()> {
    db.with(py, |db| sketches::open::<CountMin>(db, key)?.map(drop).ok_or(MISSING))
}

#[pyfunction]
fn dimensions_for(error: f64, probability: f64) -> (u64, u64) {
    CountMin::dimensions_for(error, probability)
}

#[pyfunction]
fn create(py: Python, db: &Db, key: &[u8], width: u64, depth: u64) -> Outcome<()> {
    db.with(py, |db| CountMin::new(width, depth).map(|sketch| sketches::create(db, key, sketch)))
}

/// `pairs` has each item and then its increment.
#[pyfunction]
fn increase(py: Python, db: &Db, key: &[u8], pairs: Strings) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let mut sketch = sketches::open::<CountMin>(db, key)?.ok_or(MISSING)?;
        let (pairs, mut increments) = (pairs.as_chunks().0, SmallVec::<[u64; 8]>::new());
        for [_, word] in pairs {
            let number = parse_int(word).ok_or(Error::new("CMS: Cannot parse number"))?;
            increments
                .push(number.try_into().or(Err(Error::new("CMS: Number cannot be negative")))?);
        }
        let sketch = sketch.edit_unwatched();
        out.array(pairs.len());
        for ([item, _], increment) in pairs.iter().zip(increments) {
            match sketch.increase(item, increment) {
                u32::MAX => out.error(b"CMS: INCRBY overflow"),
                estimate => out.int(estimate.into()),
            }
        }
        Ok(())
    })
}

#[pyfunction]
fn estimates(py: Python, db: &Db, key: &[u8], items: Strings) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let sketch = db.read::<CountMin>(key)?.ok_or(MISSING)?;
        sketches::reply_to_each(out, &items, |out, item| out.int(sketch.estimate(item).into()))
    })
}

/// With no `weights`, each is 1.
#[pyfunction]
fn merge(py: Python, db: &Db, key: &[u8], sources: Strings, weights: Strings) -> Outcome<()> {
    db.with(py, |db| {
        let dimensions = db.write::<CountMin>(key)?.ok_or(MISSING)?.dimensions();
        let entries = db.entries(&sources, Intent::Read).into_iter().enumerate();
        let terms = entries.map(|(at, entry)| {
            let weight = weights.get(at).map_or(Some(1), |word| parse_int(word));
            let weight = weight.ok_or(Error::new("CMS: invalid weight value"))?;
            let sketch = entry.ok_or(MISSING)?.as_object::<CountMin>()?;
            let is_alike = sketch.dimensions() == dimensions;
            is_alike.then_some((sketch, weight)).ok_or(Error::new("CMS: width/depth is not equal"))
        });
        let sum = CountMin::weighted_sum(&terms.collect::<Result<Vec<_>>>()?)?;
        *db.write::<CountMin>(key)?.ok_or(MISSING)?.edit_unwatched() = sum;
        Ok(())
    })
}

/// The width, the depth and the sum of the increments.
#[pyfunction]
fn figures(py: Python, db: &Db, key: &[u8]) -> Outcome<(usize, usize, i64)> {
    db.with(py, |db| {
        let sketch = db.read::<CountMin>(key)?.ok_or(MISSING)?;
        let (width, depth) = sketch.dimensions();
        Ok((width, depth, sketch.total().cast_signed()))
    })
}

crate::types::export!(
    require_vacant,
    require_sketch,
    dimensions_for,
    create,
    increase,
    estimates,
    merge,
    figures
);
