//! The functions that read or change the deadlines of hash fields.
//!
//! Deadlines are Unix milliseconds, and are recorded as such. A field whose new deadline is already
//! due is removed, and that is recorded as an HDEL. One that loses its deadline is recorded as an
//! HSET: Redis's HPERSIST skips a field whose deadline has passed by the time that it is replayed.

use pyo3::prelude::*;
use russet_core::keyspace::Write;
use russet_core::types::hash::{AllowDeadlines, Hash};

use super::{live_field, reserve_values};
use crate::errors::Outcome;
use crate::keyspace::Db;
use crate::reply::Reply;
use crate::strings::Strings;

/// The answers for one field.
const NO_FIELD: i64 = -2;
const NO_DEADLINE: i64 = -1;
const REFUSED: i64 = 0;
const CHANGED: i64 = 1;
const REMOVED: i64 = 2;

/// What a command does to each of its fields.
#[derive(Clone, Copy)]
enum Change {
    Persist,
    Expire(i64),
    Remove,
}

impl Change {
    fn to_deadline(db: &russet_core::keyspace::Db, deadline: i64) -> Self {
        if db.is_due(deadline) { Self::Remove } else { Self::Expire(deadline) }
    }

    fn apply(self, hash: &mut Hash, name: &[u8]) -> i64 {
        match self {
            Self::Persist => hash.set_deadline(name, None),
            Self::Expire(deadline) => hash.set_deadline(name, Some(deadline)),
            Self::Remove => return if hash.remove(name) { REMOVED } else { NO_FIELD },
        }
        CHANGED
    }

    fn event(self) -> &'static str {
        match self {
            Self::Persist => "hpersist",
            Self::Expire(_) => "hexpire",
            Self::Remove => "hdel",
        }
    }

    /// Count, announce and record the change, which was made to these fields.
    fn conclude(self, hash: &mut Write<Hash>, key: &[u8], names: &[&[u8]]) {
        if names.is_empty() {
            return;
        }
        hash.count(names.len());
        hash.name_subkeys(names.iter().copied());
        let (mut time, mut count) = (itoa::Buffer::new(), itoa::Buffer::new());
        let count = count.format(names.len()).as_bytes();
        let head: &[&[u8]] = match self {
            Self::Persist => return record_values(hash, key, names),
            Self::Expire(at) => &[b"HPEXPIREAT", key, time.format(at).as_bytes(), b"FIELDS", count],
            Self::Remove => &[b"HDEL", key],
        };
        hash.record_instead(&[head, names].concat());
    }
}

fn record_values(hash: &mut Write<Hash>, key: &[u8], names: &[&[u8]]) {
    if hash.is_recorded() {
        let fields = names.iter().filter_map(|name| hash.get(name));
        let words = fields.flat_map(|field| [field.name.to_vec(), field.value.to_vec()]);
        let command: Vec<_> = [b"HSET".to_vec(), key.to_vec()].into_iter().chain(words).collect();
        hash.record_instead(&command);
    }
}

/// Whether each of NX, XX, GT and LT in `conditions`, which has no gaps, lets `new` replace a
/// deadline. Having none counts as the latest.
fn allows(conditions: &[u8], current: Option<i64>, new: i64) -> bool {
    conditions.chunks(2).all(|condition| match condition {
        b"nx" => current.is_none(),
        b"xx" => current.is_some(),
        b"gt" => current.is_some_and(|current| new > current),
        b"lt" => current.is_none_or(|current| new < current),
        _ => true,
    })
}

/// For each field, the time from `origin` to its deadline, rounded up to units of `unit`
/// milliseconds; -1 if it has no deadline, and -2 if there is no such field.
#[pyfunction]
fn deadlines(
    py: Python,
    db: &Db,
    key: &[u8],
    names: Strings,
    origin: i64,
    unit: u64,
) -> Outcome<Vec<i64>> {
    db.with(py, |db| {
        let now = db.field_time();
        let hash = db.read::<Hash>(key)?;
        let in_units = |deadline: i64| ((deadline - origin).max(0) as u64).div_ceil(unit) as i64;
        let fields = names.iter().map(|name| live_field(hash, name, now));
        let answers = fields
            .map(|field| field.map_or(NO_FIELD, |f| f.deadline.map_or(NO_DEADLINE, in_units)));
        Ok(answers.collect())
    })
}

#[pyfunction]
fn expire(
    py: Python,
    db: &Db,
    key: &[u8],
    names: Strings,
    deadline: i64,
    conditions: &[u8],
) -> Outcome<Vec<i64>> {
    db.with(py, |db| {
        let (names, change) = (names.slices(), Change::to_deadline(db, deadline));
        let (mut hash, mut changed) = (db.write_fields(key, &names)?, Vec::new());
        hash.maintain(AllowDeadlines);
        let answers = names.iter().map(|&name| match hash.get(name) {
            None => NO_FIELD,
            Some(field) if !allows(conditions, field.deadline, deadline) => REFUSED,
            Some(_) => {
                changed.push(name);
                change.apply(hash.edit(change.event()), name)
            }
        });
        let answers = answers.collect();
        change.conclude(&mut hash, key, &changed);
        Ok(answers)
    })
}

#[pyfunction]
fn persist(py: Python, db: &Db, key: &[u8], names: Strings) -> Outcome<Vec<i64>> {
    db.with(py, |db| {
        let names = names.slices();
        let mut hash = db.write_fields(key, &names)?;
        let mut changed = Vec::new();
        let answers = names.iter().map(|&name| match hash.get(name) {
            None => NO_FIELD,
            Some(field) if field.deadline.is_none() => NO_DEADLINE,
            Some(_) => {
                changed.push(name);
                Change::Persist.apply(hash.edit(Change::Persist.event()), name)
            }
        });
        let answers = answers.collect();
        if !changed.is_empty() {
            hash.name_subkeys(changed.iter().copied());
            record_values(&mut hash, key, &changed);
        }
        Ok(answers)
    })
}

/// Give the values of fields, and give them a `deadline` or, with `persist`, take theirs away.
#[pyfunction]
fn get_and_expire(
    py: Python,
    db: &Db,
    key: &[u8],
    names: Strings,
    deadline: Option<i64>,
    persist: bool,
) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let change = deadline.map(|deadline| Change::to_deadline(db, deadline));
        let (names, change) = (names.slices(), change.or(persist.then_some(Change::Persist)));
        let (mut hash, mut changed) = (db.write_fields(key, &names)?, Vec::new());
        reserve_values(out, &hash, &names)?;
        out.array(names.len());
        for name in names {
            let field = hash.get(name);
            out.element_or_null(field.map(|field| field.value));
            if let Some(change) = change
                && field.is_some_and(|field| !persist || field.deadline.is_some())
            {
                change.apply(hash.edit(change.event()), name);
                changed.push(name);
            }
        }
        if let Some(change) = change {
            hash.maintain(AllowDeadlines);
            change.conclude(&mut hash, key, &changed);
        }
        Ok(())
    })
}

/// Set fields from alternating names and values, with a `deadline` or, with `keep`, their own.
/// Given `existing`, nothing is set unless all the fields exist, or all do not, as it says.
#[pyfunction]
fn set_and_expire(
    py: Python,
    db: &Db,
    key: &[u8],
    pairs: Strings,
    deadline: Option<i64>,
    keep: bool,
    existing: Option<bool>,
) -> Outcome<bool> {
    db.with(py, |db| {
        let (limits, pairs) = (db.limits(), pairs.slices());
        let names: Vec<_> = pairs.iter().copied().step_by(2).collect();
        let change = deadline.map(|deadline| Change::to_deadline(db, deadline));
        let mut hash =
            db.write_fields(key, if keep || existing.is_some() { &names } else { &[] })?;
        if existing.is_some_and(|wanted| names.iter().any(|n| hash.get(n).is_some() != wanted)) {
            return Ok(false);
        }
        let edited = hash.edit("hset");
        edited.make_room(names.len(), &limits);
        for &[name, value] in pairs.as_chunks().0 {
            edited.set(name, value, keep, &limits);
            if let Some(change) = change {
                edited.allow_deadlines();
                change.apply(edited, name);
            }
        }
        hash.count(names.len());
        hash.name_subkeys(names.iter().copied());
        if let Some(change) = change {
            hash.notify(change.event());
            hash.name_subkeys(names.iter().copied());
        }
        let (mut time, mut count) = (itoa::Buffer::new(), itoa::Buffer::new());
        let count = count.format(names.len()).as_bytes();
        match change {
            Some(Change::Remove) => hash.record_instead(&[&[b"HDEL", key], &names[..]].concat()),
            // Redis would refuse the whole of an HSETEX. This way it keeps the fields.
            Some(Change::Expire(at)) if at > Hash::LATEST_DEADLINE => {
                hash.record_instead(&[&[b"HSET", key], &pairs[..]].concat());
                let head = [b"HPEXPIREAT", key, time.format(at).as_bytes(), b"FIELDS", count];
                hash.record_instead(&[&head, &names[..]].concat());
            }
            Some(Change::Expire(at)) => {
                let head = [b"HSETEX", key, b"PXAT", time.format(at).as_bytes(), b"FIELDS", count];
                hash.record_instead(&[&head, &pairs[..]].concat());
            }
            _ if keep => {
                let head = [b"HSETEX", key, b"KEEPTTL", b"FIELDS", count];
                hash.record_instead(&[&head, &pairs[..]].concat());
            }
            _ => hash.record_instead(&[&[b"HSET", key], &pairs[..]].concat()),
        }
        Ok(true)
    })
}

crate::types::export!(deadlines, expire, persist, get_and_expire, set_and_expire);
