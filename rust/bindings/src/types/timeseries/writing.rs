//! Adding and removing samples. Each write is recorded with the time and the policy that applied.

use pyo3::prelude::*;
use russet_core::codec::numbers::{parse_float, parse_int};
use russet_core::keyspace::{self as core, EventClass, Intent};
use russet_core::types::timeseries::links::{self, Added};
use russet_core::types::timeseries::text::parse_value;
use russet_core::types::timeseries::{DuplicatePolicy, Sample, Series, Times};
use russet_core::{Error, Result};

use super::{announce, policy};
use crate::errors::Outcome;
use crate::keyspace::Db;
use crate::reply::Reply;
use crate::strings::Strings;

const BAD_TIME: Error = Error::new("ERR TSDB: invalid timestamp");
const NEGATIVE_TIME: Error =
    Error::new("ERR TSDB: invalid timestamp, must be a nonnegative integer");

#[inline]
fn read_time(db: &core::Db, text: &[u8]) -> Result<u64> {
    let time = if text == b"*" { db.now() } else { parse_int(text).ok_or(BAD_TIME)? };
    time.try_into().or(Err(NEGATIVE_TIME))
}

#[inline]
fn read_sample(db: &core::Db, time: &[u8], value: &[u8]) -> Result<Sample> {
    let value = parse_value(value).ok_or(Error::new("ERR TSDB: invalid value"))?;
    Ok(Sample { time: read_time(db, time)?, value })
}

/// ON_DUPLICATE is the one option that counts for a series that exists, and only for such a one.
#[cold]
fn read_policy(
    db: &mut core::Db,
    key: &[u8],
    options: &Strings,
) -> Result<Option<DuplicatePolicy>> {
    let mut rest = options.iter().skip_while(|word| !word.eq_ignore_ascii_case(b"on_duplicate"));
    if rest.next().is_none() || links::peek(db, key).is_none() {
        return Ok(None);
    }
    policy(rest.next().ok_or(Error::new("ERR TSDB: Couldn't parse DUPLICATE_POLICY"))?).map(Some)
}

fn record_addition(
    db: &mut core::Db,
    [key, value]: [&[u8]; 2],
    time: u64,
    policy: Option<DuplicatePolicy>,
) {
    let mut digits = itoa::Buffer::new();
    let name = policy.map_or("", DuplicatePolicy::name).as_bytes();
    let words = [b"TS.ADD", key, digits.format(time).as_bytes(), value, b"ON_DUPLICATE", name];
    db.record_instead(&words[..if policy.is_some() { 6 } else { 4 }]);
}

/// Give the time that the reply names, or `None` if the key is missing.
#[inline]
fn add_one(
    db: &mut core::Db,
    [key, value]: [&[u8]; 2],
    sample: Sample,
    policy: Option<DuplicatePolicy>,
) -> Result<Option<u64>> {
    Ok(match links::add(db, key, sample, policy)? {
        Added::Stored { by_setting } => {
            if db.context.effects.is_enabled() {
                record_addition(db, [key, value], sample.time, policy.or(by_setting));
            }
            Some(sample.time)
        }
        Added::Ignored(newest) => Some(newest),
        Added::NoSuchKey => None,
    })
}

/// Give `None`, having done nothing, if the key is missing.
#[pyfunction]
fn add(
    py: Python,
    db: &Db,
    key: &[u8],
    time: &[u8],
    value: &[u8],
    options: Strings,
) -> Outcome<Option<u64>> {
    db.with(py, |db| {
        let added = read_sample(db, time, value).and_then(|sample| {
            let policy = if options.is_empty() { None } else { read_policy(db, key, &options)? };
            add_one(db, [key, value], sample, policy)
        });
        // Redis raises the event for a sample that it refuses, too.
        if !matches!(added, Ok(None)) {
            announce(db, "ts.add", key);
        }
        added
    })
}

/// The words are a key, a time and a value for each sample.
#[pyfunction]
fn add_many(py: Python, db: &Db, words: Strings) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let triples = words.as_chunks().0;
        db.context.effects.reserve(words.iter().map(|word| word.len() + 32).sum())?;
        out.reserve(triples.len() * 32)?;
        out.array(triples.len());
        for [key, time, value] in triples {
            let added = read_sample(db, time, value).and_then(|sample| {
                add_one(db, [key, value], sample, None)?.ok_or(links::NOT_A_SERIES)
            });
            match added {
                Ok(time) => out.int(time.cast_signed()),
                Err(error) => out.error(error.text().as_bytes()),
            }
        }
        triples.iter().for_each(|[key, ..]| announce(db, "ts.add", key));
        Ok(())
    })
}

/// As [`add`], with a value that is the newest one's plus or minus `amount`.
#[pyfunction]
fn increment(
    py: Python,
    db: &Db,
    key: &[u8],
    amount: &[u8],
    time: &[u8],
    subtracts: bool,
) -> Outcome<Option<u64>> {
    db.with(py, |db| {
        let found = db.entry(key, Intent::Write).map(|entry| entry.as_object::<Series>());
        let newest = found.transpose().or(Err(links::WRONG_TYPE))?.map(Series::newest);
        let change =
            parse_float(amount).ok_or(Error::new("ERR TSDB: invalid increase/decrease value"))?;
        let time = read_time(db, time)?;
        let Some(newest) = newest.map(Option::unwrap_or_default) else { return Ok(None) };
        if time < newest.time {
            return Err(Error::new(
                "TSDB: timestamp must be equal to or higher than the maximum existing timestamp",
            ));
        }
        if newest.value.is_nan() {
            return Err(Error::new("ERR TSDB: cannot increment/decrement NaN value"));
        }
        let (name, value) = match subtracts {
            false => ("ts.incrby", newest.value + change),
            true => ("ts.decrby", newest.value - change),
        };
        let added = links::add(db, key, Sample { time, value }, Some(DuplicatePolicy::Last))?;
        db.notify(EventClass::GENERIC, name, key);
        if let Added::Ignored(newest) = added {
            return Ok(Some(newest));
        }
        let command = if subtracts { b"TS.DECRBY" } else { b"TS.INCRBY" };
        let mut digits = itoa::Buffer::new();
        db.record_instead(&[command, key, amount, b"TIMESTAMP", digits.format(time).as_bytes()]);
        Ok(Some(time))
    })
}

#[pyfunction]
fn delete(py: Python, db: &Db, key: &[u8], first: u64, last: u64) -> Outcome<usize> {
    db.with(py, |db| {
        let count = links::remove(db, key, Times { first, last })?;
        announce(db, "ts.del", key);
        Ok(count)
    })
}

crate::types::export!(add, add_many, increment, delete);
