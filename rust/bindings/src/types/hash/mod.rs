//! The hash functions that handlers call, but for those on deadlines.

mod deadlines;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use russet_core::codec::extended_float::ExtendedFloat;
use russet_core::codec::glob;
use russet_core::codec::resp::ReplyWriter;
use russet_core::structures::Element;
use russet_core::types::hash::{Field, Hash};
use russet_core::types::{Limits, Type};
use russet_core::{Error, keyspace as core};

use crate::errors::Outcome;
use crate::keyspace::Db;
use crate::reply::Reply;
use crate::strings::{Strings, reply_bytes};

/// A field, unless it has expired.
#[inline]
pub fn live_field<'a>(hash: Option<&'a Hash>, name: &[u8], now: i64) -> Option<Field<'a>> {
    hash?.get(name).filter(|field| field.is_live(now))
}

/// The value of one field, for a command that reads it.
#[inline]
pub fn read_value<'a>(
    db: &'a mut core::Db,
    key: &[u8],
    name: &[u8],
) -> Result<Option<Element<'a>>, Error> {
    let now = db.field_time();
    Ok(live_field(db.read_field(key, name)?, name, now).map(|field| field.value))
}

/// Set fields, and count those that are new.
#[inline]
pub fn set_fields(
    db: &mut core::Db,
    key: &[u8],
    pairs: &[[impl AsRef<[u8]>; 2]],
) -> Result<usize, Error> {
    let limits = db.limits();
    let mut write = db.write_or_create(key, Hash::default)?;
    let hash = write.edit("hset");
    hash.make_room(pairs.len(), &limits);
    let added = pairs
        .iter()
        .filter(|[name, value]| hash.set(name.as_ref(), value.as_ref(), false, &limits));
    let added = added.count();
    write.count(pairs.len());
    write.name_subkeys(pairs.iter().map(|[name, _]| name.as_ref()));
    Ok(added)
}

fn remove_field(hash: &mut core::Write<Hash>, name: &[u8]) -> bool {
    let Some(place) = hash.find(name) else { return false };
    hash.edit("hdel").remove_at(place);
    hash.name_subkeys([name]);
    true
}

/// Set one field, which keeps any deadline that it has.
fn update_field(
    hash: &mut core::Write<Hash>,
    event: &str,
    [name, value]: [&[u8]; 2],
    limits: &Limits,
) {
    hash.edit(event).set(name, value, true, limits);
    hash.name_subkeys([name]);
}

/// Make sure of the reply of a command that changes fields as it gives their values.
pub fn reserve_values(
    out: &mut ReplyWriter,
    hash: &Hash,
    names: &[&[u8]],
) -> russet_core::Result<()> {
    let values = names.iter().filter_map(|name| hash.get(name));
    out.reserve(values.map(|field| field.value.bytes().len()).sum::<usize>() + 32 * names.len())
}

/// Fields that have expired count until they are removed.
#[pyfunction]
fn len(py: Python, db: &Db, key: &[u8]) -> Outcome<usize> {
    db.with(py, |db| Ok(db.read::<Hash>(key)?.map_or(0, Hash::len)))
}

#[pyfunction]
fn get<'py>(
    py: Python<'py>,
    db: &Db,
    key: &[u8],
    name: &[u8],
) -> Outcome<Option<Bound<'py, PyBytes>>> {
    db.with(py, |db| {
        read_value(db, key, name)?.map(|value| reply_bytes(py, &value.bytes())).transpose()
    })
}

#[pyfunction]
fn value_len(py: Python, db: &Db, key: &[u8], name: &[u8]) -> Outcome<Option<usize>> {
    db.with(py, |db| Ok(read_value(db, key, name)?.map(|value| value.bytes().len())))
}

#[pyfunction]
fn get_many(py: Python, db: &Db, key: &[u8], names: Strings) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let (names, now) = (names.slices(), db.field_time());
        let hash = db.read_fields(key, &names)?;
        out.array(names.len());
        for name in names {
            out.element_or_null(live_field(hash, name, now).map(|field| field.value));
        }
        Ok(())
    })
}

/// An array of the names or of the values, or a map of both.
#[pyfunction]
fn contents(py: Python, db: &Db, key: &[u8], names: bool, values: bool) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let now = db.field_time();
        let hash = db.read::<Hash>(key)?;
        let live = || hash.into_iter().flat_map(Hash::iter).filter(|field| field.is_live(now));
        let all_live = hash.filter(|hash| hash.element_deadline().is_none_or(|at| at >= now));
        let len = all_live.map_or_else(|| live().count(), Hash::len);
        if names && values {
            out.map(len)
        } else {
            out.array(len)
        }
        live().for_each(|field| {
            if names {
                out.element(field.name);
            }
            if values {
                out.element(field.value);
            }
        });
        Ok(())
    })
}

/// Set fields from alternating names and values, and count those that are new.
#[pyfunction]
fn set(py: Python, db: &Db, key: &[u8], pairs: Strings) -> Outcome<usize> {
    db.with(py, |db| set_fields(db, key, pairs.as_chunks().0))
}

#[pyfunction]
fn add(py: Python, db: &Db, key: &[u8], name: &[u8], value: &[u8]) -> Outcome<bool> {
    db.with(py, |db| {
        let limits = db.limits();
        let mut hash = db.write_field_anew(key, name)?;
        let is_absent = hash.get(name).is_none();
        if is_absent {
            update_field(&mut hash, "hset", [name, value], &limits);
        }
        Ok(is_absent)
    })
}

#[pyfunction]
fn remove(py: Python, db: &Db, key: &[u8], names: Strings) -> Outcome<usize> {
    db.with(py, |db| {
        let Some(mut hash) = db.write::<Hash>(key)? else { return Ok(0) };
        let removed = names.iter().filter(|name| remove_field(&mut hash, name)).count();
        hash.count(removed);
        Ok(removed)
    })
}

/// Remove fields and give their values, which is recorded as an HDEL.
#[pyfunction]
fn take(py: Python, db: &Db, key: &[u8], names: Strings) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let names = names.slices();
        let mut hash = db.write_fields(key, &names)?;
        let len = hash.len();
        reserve_values(out, &hash, &names)?;
        out.array(names.len());
        for name in &names {
            out.element_or_null(hash.get(name).map(|field| field.value));
            remove_field(&mut hash, name);
        }
        if hash.len() < len {
            hash.count(len - hash.len());
            hash.record_instead(&[&[b"HDEL", key], &names[..]].concat());
        }
        Ok(())
    })
}

#[pyfunction]
fn increment(py: Python, db: &Db, key: &[u8], name: &[u8], step: i64) -> Outcome<i64> {
    db.with(py, |db| {
        let limits = db.limits();
        let mut hash = db.write_field(key, name)?;
        let old = hash.get(name).map_or(Some(0), |field| field.value.as_int());
        let old = old.ok_or(Error::new("ERR hash value is not an integer"))?;
        let sum = old.checked_add(step).ok_or(Error::OVERFLOW)?;
        update_field(&mut hash, "hincrby", [name, &Element::Int(sum).bytes()], &limits);
        Ok(sum)
    })
}

/// The sum is recorded, since another machine might round it differently.
#[pyfunction]
fn increment_float<'py>(
    py: Python<'py>,
    db: &Db,
    key: &[u8],
    name: &[u8],
    step: &[u8],
) -> Outcome<Bound<'py, PyBytes>> {
    db.with(py, |db| {
        let step = ExtendedFloat::parse(step).ok_or(Error::NOT_FLOAT)?;
        if !step.is_finite() {
            return Err(Error::new("ERR value is NaN or Infinity"));
        }
        let limits = db.limits();
        let mut hash = db.write_field(key, name)?;
        let field = hash.get(name);
        let has_deadline = field.is_some_and(|field| field.deadline.is_some());
        let old = field.map_or(Element::Int(0), |field| field.value);
        let old = ExtendedFloat::parse(&old.bytes());
        let sum = old.ok_or(Error::new("ERR hash value is not a float"))? + step;
        if !sum.is_finite() {
            return Err(Error::new("ERR increment would produce NaN or Infinity"));
        }
        let text = &sum.to_text()[..];
        update_field(&mut hash, "hincrbyfloat", [name, text], &limits);
        if has_deadline {
            hash.record_instead(&[b"HSETEX", key, b"KEEPTTL", b"FIELDS", b"1", name, text]);
        } else {
            hash.record_instead(&[b"HSET", key, name, text]);
        }
        Ok(PyBytes::new(py, text))
    })
}

#[pyfunction]
fn random(py: Python, db: &Db, key: &[u8]) -> Outcome<Option<Vec<u8>>> {
    db.with(py, |db| {
        let (rng, now) = (&mut db.rng(), db.field_time());
        let Some(hash) = db.read_any_field(key)? else { return Ok(None) };
        Ok(hash.sample(rng, 1, now)?.next().map(|field| field.name.to_vec()))
    })
}

#[pyfunction]
fn sample(py: Python, db: &Db, key: &[u8], count: i64, values: bool) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let (rng, now) = (&mut db.rng(), db.field_time());
        let fields = db.read_any_field(key)?.map(|hash| hash.sample(rng, count, now));
        let fields = fields.transpose()?;
        let len = fields.as_ref().map_or(0, ExactSizeIterator::len);
        if values {
            out.pairs(len)
        } else {
            out.array(len)
        }
        for field in fields.into_iter().flatten() {
            if values {
                out.pair();
            }
            write_field(out, field, values);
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
    values: bool,
) -> Outcome<Reply> {
    let scan = db.scan_from(py, cursor);
    db.reply(py, |db, out| {
        let now = db.field_time();
        let page = db.read::<Hash>(key)?.map(|hash| hash.scan(scan.position, count));
        scan.write_page(out, |out| {
            let Some((fields, next)) = page else { return (0, 0) };
            let found = fields
                .filter(|field| field.is_live(now) && glob::matches(pattern, &field.name.bytes()));
            let found = found.map(|field| write_field(out, field, values)).count();
            (found * (1 + usize::from(values)), next)
        });
        Ok(())
    })
}

fn write_field(out: &mut ReplyWriter, field: Field, with_value: bool) {
    out.element(field.name);
    if with_value {
        out.element(field.value);
    }
}

crate::types::export!(len, get, value_len, get_many, contents, set, add, remove, take, increment, increment_float, random, sample, scan; deadlines);
