//! The string functions that handlers call.

pub mod bounded;
pub mod options;

use std::ops::Range;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use russet_core::codec::extended_float::ExtendedFloat;
use russet_core::keyspace::{self as core, Deadline, Entry, EventClass, Intent};
use russet_core::structures::Element;
use russet_core::types::string::{self, Str, StrBytes, StrRef, lcs};
use russet_core::types::{Kind, Type};
use russet_core::{Error, Result, room};

use self::options::{Condition, Grammar, Lifetime, Options, Presence};
use crate::errors::Outcome;
use crate::keyspace::Db;
use crate::keyspace::keys::change_deadline;
use crate::reply::Reply;
use crate::strings::{Bytes, Strings, reply_bytes};
use crate::words::Words;

const STRING: EventClass = Str::EVENT_CLASS;

type Found<'py> = Outcome<Option<Bound<'py, PyBytes>>>;
/// Where a run starts in each string, and its length.
type Run = (usize, usize, usize);

/// Store a string as SET does, given what [`core::Db::find`] has just said of its key.
#[inline]
pub fn assign(db: &mut core::Db, found: Option<usize>, key: &[u8], value: &[u8], until: Deadline) {
    if matches!(until, Deadline::At(time) if db.is_due(time)) {
        return expire_at_once(db, key);
    }
    overwrite(db, found, key, value, until);
    db.notify(STRING, "set", key);
    if let Deadline::At(_) = until {
        db.notify(EventClass::GENERIC, "expire", key);
    }
    if until != Deadline::Never {
        record_assignment(db, key, value, until);
    }
}

#[inline]
fn record_assignment(db: &mut core::Db, key: &[u8], value: &[u8], until: Deadline) {
    match until {
        Deadline::At(time) => {
            let mut digits = itoa::Buffer::new();
            db.record_instead(&[b"SET", key, value, b"PXAT", digits.format(time).as_bytes()]);
        }
        Deadline::Keep => db.record_instead(&[b"SET", key, value, b"KEEPTTL"]),
        Deadline::Never => db.record_instead(&[b"SET", key, value]),
    }
}

/// In place of storing a string whose deadline is due. It counts as a key that expired.
#[cold]
fn expire_at_once(db: &mut core::Db, key: &[u8]) {
    db.context.stats.expired_keys += 1;
    if db.remove(key) {
        db.record_instead(&[b"DEL", key]);
    }
}

#[inline]
fn overwrite(db: &mut core::Db, found: Option<usize>, key: &[u8], value: &[u8], until: Deadline) {
    // A kept deadline is named, since `put` takes `Keep` for an update that is no overwrite.
    let until = match until {
        Deadline::Keep => found.and_then(|position| db.table().deadline(position)).into(),
        _ => until,
    };
    db.put(found, Entry::string(key, Element::parse(value)), until);
}

#[inline]
fn string_at<'a>(db: &'a core::Db, found: Option<usize>) -> Result<Option<StrRef<'a>>> {
    found.map(|position| db.table().entry(position).as_string()).transpose()
}

#[inline]
pub fn bytes_or_empty(string: Option<StrRef<'_>>) -> StrBytes<'_> {
    string.map(StrRef::bytes).unwrap_or_default()
}

/// The strings of several keys at once, which the caller has already looked up.
pub fn peek_all<'a>(db: &'a mut core::Db, keys: &[impl AsRef<[u8]>]) -> Result<Vec<StrBytes<'a>>> {
    let entries = db.entries(keys, Intent::Peek).into_iter();
    entries.map(|entry| entry.map(Entry::as_string).transpose().map(bytes_or_empty)).collect()
}

fn to_python<'py>(py: Python<'py>, string: StrRef) -> Result<Bound<'py, PyBytes>> {
    range_to_python(py, &string.bytes(), 0..string.len())
}

fn range_to_python<'py>(
    py: Python<'py>,
    bytes: &StrBytes,
    range: Range<usize>,
) -> Result<Bound<'py, PyBytes>> {
    if let Some(slice) = bytes.slice_at(range.start).get(..range.len()) {
        return reply_bytes(py, slice);
    }
    let copy = PyBytes::new_with(py, range.len(), |buffer| {
        bytes.read(range.start, buffer);
        Ok(())
    });
    room::fits(range.len()).and(copy.or(Err(Error::NO_MEMORY)))
}

/// Ask for the memory to write `bytes` at `start`, and give the offset of their end.
#[inline]
fn claim_end(string: &Str, start: usize, bytes: &[u8], longest: usize) -> Result<usize> {
    let end = start.saturating_add(bytes.len());
    if end > longest {
        return Err(Error::new("ERR string exceeds maximum allowed size (proto-max-bulk-len)"));
    }
    string.claim_growth(end).map(|()| end)
}

/// Write `bytes` at an offset, and give the string's new length.
fn write_bytes(db: &mut core::Db, key: &[u8], start: usize, bytes: &[u8]) -> Result<usize> {
    let longest = db.longest_string();
    let mut stored = db.write_or_create(key, || Str::from(Vec::new()))?;
    let end = claim_end(&stored, start, bytes, longest)?;
    let buffer = stored.edit("setrange").pages_mut();
    buffer.extend_to(end, 0);
    buffer.write(start, bytes);
    Ok(buffer.len())
}

/// Whether NX or XX holds for the key of every pair.
fn holds_for_all(db: &mut core::Db, pairs: &[Bytes], presence: Presence) -> bool {
    let mut keys = pairs.iter().step_by(2);
    presence == Presence::Either
        || keys.all(|key| presence.allows(db.find(key, Intent::Write).is_some()))
}

fn overwrite_all(db: &mut core::Db, pairs: &[Bytes], until: Deadline) {
    db.each_key(pairs, 2, |db, pair| {
        let (key, value) = (&pair[0], &pair[1]);
        let found = db.find(key, Intent::Write);
        overwrite(db, found, key, value, until);
        if let Deadline::At(_) = until {
            db.notify(EventClass::GENERIC, "expire", key);
        }
        db.notify(STRING, "set", key);
    });
}

#[inline]
pub fn add_to_integer(db: &mut core::Db, key: &[u8], step: i64) -> Result<i64> {
    let found = db.find(key, Intent::Write);
    let old = string_at(db, found)?.map_or(Some(0), |string| string.as_int());
    let sum = old.ok_or(Error::NOT_INTEGER)?.checked_add(step).ok_or(Error::OVERFLOW)?;
    db.put(found, Entry::string(key, Element::Int(sum)), Deadline::Keep);
    db.notify(STRING, "incrby", key);
    Ok(sum)
}

fn remove_when(db: &mut core::Db, key: &[u8], holds: bool) -> bool {
    if holds {
        db.remove(key);
        db.record_instead(&[b"DEL", key]);
    }
    holds
}

#[pyfunction]
fn length(py: Python, db: &Db, key: &[u8]) -> Outcome<usize> {
    db.with(py, |db| Ok(db.string(key, Intent::Read)?.map_or(0, StrRef::len)))
}

#[pyfunction]
fn digest(py: Python, db: &Db, key: &[u8]) -> Outcome<Option<String>> {
    db.with(py, |db| Ok(db.string(key, Intent::Read)?.map(StrRef::fingerprint)))
}

#[pyfunction]
fn range<'py>(
    py: Python<'py>,
    db: &Db,
    key: &[u8],
    start: i64,
    end: i64,
) -> Outcome<Bound<'py, PyBytes>> {
    db.with(py, |db| {
        let found = db.string(key, Intent::Read)?.filter(|_| !(end < start && start < 0));
        let bytes = bytes_or_empty(found);
        range_to_python(py, &bytes, string::inclusive_range(start, end, bytes.len()))
    })
}

#[pyfunction]
fn get_many(py: Python, db: &Db, keys: Words) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        out.array(keys.len());
        db.each_key(&keys, 1, |db, key| {
            let string = db.string(key[0], Intent::Read).ok().flatten();
            out.string_or_null(string);
        });
        Ok(())
    })
}

#[pyfunction]
fn take<'py>(py: Python<'py>, db: &Db, key: &[u8]) -> Found<'py> {
    db.with(py, |db| {
        let old = db.string(key, Intent::Read)?.map(|string| to_python(py, string)).transpose()?;
        remove_when(db, key, old.is_some());
        Ok(old)
    })
}

#[pyfunction]
fn exchange<'py>(py: Python<'py>, db: &Db, key: &[u8], value: &[u8]) -> Found<'py> {
    db.with(py, |db| {
        let old = db.string(key, Intent::Read)?.map(|string| to_python(py, string)).transpose()?;
        db.set_string(key, Element::parse(value), Deadline::Never, "set");
        db.record_instead(&[b"SET", key, value]);
        Ok(old)
    })
}

/// Give a string, and change its deadline as GETEX's options say.
#[pyfunction]
fn get_and_expire<'py>(py: Python<'py>, db: &Db, key: &[u8], options: Words) -> Found<'py> {
    db.with(py, |db| {
        let lifetime = Options::parse(&options, Grammar::Getex)?.lifetime;
        let Some(position) = db.find(key, Intent::Read) else { return Ok(None) };
        let value = to_python(py, db.table().entry(position).as_string()?)?;
        if let Deadline::At(time) = lifetime.deadline(db.now(), "getex")? {
            change_deadline(db, position, key, time);
        } else if matches!(lifetime, Lifetime::Removed) && db.table().deadline(position).is_some() {
            db.set_deadline(position, None);
            db.record_instead(&[b"PERSIST", key]);
        }
        Ok(Some(value))
    })
}

/// Store a string for some seconds, as SETEX does, or some milliseconds, as PSETEX does.
#[pyfunction]
fn set_for(
    py: Python,
    db: &Db,
    key: &[u8],
    value: &[u8],
    amount: &[u8],
    in_seconds: bool,
) -> Outcome<()> {
    db.with(py, |db| {
        let until = match in_seconds {
            true => Lifetime::Seconds(amount).deadline(db.now(), "setex")?,
            false => Lifetime::Milliseconds(amount).deadline(db.now(), "psetex")?,
        };
        let found = db.find(key, Intent::Write);
        assign(db, found, key, value, until);
        Ok(())
    })
}

/// Store keys and values, which alternate. With `only_new`, one existing key stops them all.
#[pyfunction]
fn set_many(py: Python, db: &Db, pairs: Strings, only_new: bool) -> Outcome<bool> {
    db.with(py, |db| {
        let allowed = !only_new || holds_for_all(db, &pairs, Presence::Absent);
        if allowed {
            overwrite_all(db, &pairs, Deadline::Never);
        }
        Ok(allowed)
    })
}

/// Store keys and values, which alternate, as MSETEX's options say.
#[pyfunction]
fn set_many_with(py: Python, db: &Db, pairs: Strings, options: Strings) -> Outcome<bool> {
    db.with(py, |db| {
        let options = Options::parse(&options.slices(), Grammar::Msetex)?;
        let until = options.lifetime.deadline(db.now(), "msetex")?;
        if !holds_for_all(db, &pairs, options.presence) {
            return Ok(false);
        }
        overwrite_all(db, &pairs, until);
        if let Deadline::At(time) = until {
            let [count, time] = [pairs.len() as i64 / 2, time].map(|n| Element::Int(n).bytes());
            db.record_instead(
                &[&[b"MSETEX", &*count], &*pairs.slices(), &[b"PXAT", &*time]].concat(),
            );
        }
        Ok(true)
    })
}

/// Remove a string if the condition that `word` names holds, as DELEX does.
#[pyfunction]
fn remove_if(py: Python, db: &Db, key: &[u8], word: &[u8], operand: &[u8]) -> Outcome<bool> {
    db.with(py, |db| {
        let Some(entry) = db.entry(key, Intent::Read) else { return Ok(false) };
        if entry.value().kind() != Kind::String {
            return Err(Error::new("ERR Key should be of string type if conditions are specified"));
        }
        let unknown = Error::new("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE");
        let holds = Condition::on_value(word, operand).ok_or(unknown)?.holds(Some(entry))?;
        Ok(remove_when(db, key, holds))
    })
}

#[pyfunction]
fn remove_if_equal(py: Python, db: &Db, key: &[u8], value: &[u8]) -> Outcome<bool> {
    db.with(py, |db| {
        let holds = Condition::Equal(value).holds(db.entry(key, Intent::Write))?;
        Ok(remove_when(db, key, holds))
    })
}

#[pyfunction]
fn append(py: Python, db: &Db, key: &[u8], bytes: &[u8]) -> Outcome<usize> {
    db.with(py, |db| {
        let longest = db.longest_string();
        if let Some(mut stored) = db.write::<Str>(key)? {
            let string = &*stored;
            let end = claim_end(string, string.len(), bytes, longest)?;
            stored.edit("append").pages_mut().extend_from_slice(bytes);
            return Ok(end);
        }
        db.set_string(key, Element::parse(bytes), Deadline::Never, "append");
        Ok(bytes.len())
    })
}

#[pyfunction]
fn patch(py: Python, db: &Db, key: &[u8], offset: usize, bytes: &[u8]) -> Outcome<usize> {
    db.with(py, |db| match bytes {
        [] => Ok(db.string(key, Intent::Write)?.map_or(0, StrRef::len)),
        _ => write_bytes(db, key, offset, bytes),
    })
}

#[pyfunction]
fn increment(py: Python, db: &Db, key: &[u8], step: i64) -> Outcome<i64> {
    db.with(py, |db| add_to_integer(db, key, step))
}

#[pyfunction]
fn increment_float<'py>(
    py: Python<'py>,
    db: &Db,
    key: &[u8],
    increment: &[u8],
) -> Outcome<Bound<'py, PyBytes>> {
    db.with(py, |db| {
        let parse = |text: &[u8]| ExtendedFloat::parse(text).ok_or(Error::NOT_FLOAT);
        let found = db.find(key, Intent::Write);
        let old = string_at(db, found)?.map_or(Ok(ExtendedFloat::ZERO), |s| parse(&s.joined()?));
        let sum = old? + parse(increment)?;
        if !sum.is_finite() {
            return Err(Error::new("ERR increment would produce NaN or Infinity"));
        }
        let text = sum.to_text();
        db.put(found, Entry::string(key, Element::Bytes(&text)), Deadline::Keep);
        db.notify(STRING, "incrbyfloat", key);
        db.record_instead(&[b"SET", key, &*text, b"KEEPTTL"]);
        Ok(PyBytes::new(py, &text))
    })
}

/// Look up LCS's keys, which it does before it reads its options.
#[pyfunction]
fn check_pair(py: Python, db: &Db, first: &[u8], second: &[u8]) -> Outcome<()> {
    db.with(py, |db| match [first, second].map(|key| db.string(key, Intent::Read).is_ok()) {
        [true, true] => Ok(()),
        _ => Err(Error::new("ERR The specified keys must contain string values")),
    })
}

/// A longest common subsequence of two strings, and its runs from last to first.
#[pyfunction]
fn common_subsequence(
    py: Python,
    db: &Db,
    first: &[u8],
    second: &[u8],
) -> Outcome<(Vec<u8>, Vec<Run>)> {
    db.with(py, |db| {
        let budget = db.longest_string();
        let strings = peek_all(db, &[first, second])?;
        room::fits(strings.iter().map(StrBytes::size_joined).sum())?;
        let (first, second) = (strings[0].joined(), strings[1].joined());
        let runs = lcs::common_runs(&first, &second, budget)?;
        let common = runs.iter().rev().flat_map(|run| &first[run.in_first..][..run.len]);
        let places = runs.iter().map(|run| (run.in_first, run.in_second, run.len));
        Ok((common.copied().collect(), places.collect()))
    })
}

crate::types::export!(
    length,
    digest,
    range,
    get_many,
    take,
    exchange,
    get_and_expire,
    set_for,
    set_many,
    set_many_with,
    remove_if,
    remove_if_equal,
    append,
    patch,
    increment,
    increment_float,
    check_pair,
    common_subsequence
);
