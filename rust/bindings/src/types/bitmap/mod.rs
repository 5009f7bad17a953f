//! The bitmap functions that handlers call.

use std::ops::Range;

use pyo3::prelude::*;
use russet_core::keyspace::{self as core, Intent, Write};
use russet_core::types::Type;
use russet_core::types::bitmap::field::{self, Action};
use russet_core::types::bitmap::{self, Operator};
use russet_core::types::string::{self, MakeRaw, Str, StrBytes};
use russet_core::{Error, Result, room};

use super::string::{bytes_or_empty, peek_all};
use crate::errors::Outcome;
use crate::keyspace::Db;
use crate::reply::Reply;
use crate::strings::Strings;

/// Begin a write to a string of at least `len` bytes, and say whether it had to grow.
fn write_padded<'a>(
    db: &'a mut core::Db,
    key: &'a [u8],
    len: usize,
) -> Result<(Write<'a, Str>, bool)> {
    let mut stored = db.write_or_create(key, || Str::from(Vec::new()))?;
    let is_short = stored.len() < len;
    if is_short {
        stored.claim_growth(len)?;
        stored.edit_unwatched().pages_mut().extend_to(len, 0);
    } else {
        stored.maintain(MakeRaw);
    }
    Ok((stored, is_short))
}

fn bit_range(bytes: &StrBytes, start: i64, end: i64, in_bits: bool) -> Range<usize> {
    let unit = if in_bits { 1 } else { 8 };
    let units = string::inclusive_range(start, end, bytes.len() * 8 / unit);
    units.start * unit..units.end * unit
}

#[pyfunction]
fn get(py: Python, db: &Db, key: &[u8], offset: i64) -> Outcome<bool> {
    db.with(py, |db| {
        let offset = bitmap::checked_offset(offset, db.longest_string())?;
        Ok(bitmap::get(&bytes_or_empty(db.string(key, Intent::Read)?), offset))
    })
}

/// Set a bit to the digit `value`, and give what it was.
#[pyfunction]
fn set(py: Python, db: &Db, key: &[u8], offset: i64, value: &[u8]) -> Outcome<bool> {
    db.with(py, |db| {
        let offset = bitmap::checked_offset(offset, db.longest_string())?;
        if !matches!(value, b"0" | b"1") {
            return Err(Error::new("ERR bit is not an integer or out of range"));
        }
        let (mut stored, has_grown) = write_padded(db, key, offset / 8 + 1)?;
        let (old, new) = (bitmap::get(&stored.bytes(), offset), value == b"1");
        if old != new {
            bitmap::flip(stored.edit("setbit").pages_mut(), offset);
        } else if has_grown {
            stored.touch("setbit");
        }
        Ok(old)
    })
}

#[pyfunction]
fn count(py: Python, db: &Db, key: &[u8], start: i64, end: i64, in_bits: bool) -> Outcome<usize> {
    db.with(py, |db| {
        let found = db.string(key, Intent::Read)?.filter(|_| !(end < start && start < 0));
        let bytes = bytes_or_empty(found);
        Ok(bitmap::count(&bytes, bit_range(&bytes, start, end, in_bits)))
    })
}

/// The first bit of a value, or -1. With no `end`, the string goes on with zeros.
#[pyfunction]
fn find(
    py: Python,
    db: &Db,
    key: &[u8],
    value: u8,
    start: i64,
    end: Option<i64>,
    in_bits: bool,
) -> Outcome<i64> {
    db.with(py, |db| {
        let Some(string) = db.string(key, Intent::Read)? else { return Ok(-i64::from(value)) };
        let bytes = string.bytes();
        let bits = bit_range(&bytes, start, end.unwrap_or(-1), in_bits);
        let padding = (value == 0 && end.is_none() && !bits.is_empty()).then_some(bits.end);
        Ok(bitmap::find(&bytes, bits, value == 1).or(padding).map_or(-1, |at| at as i64))
    })
}

/// Store a combination of strings, and give its length.
#[pyfunction]
fn combine(py: Python, db: &Db, operator: &str, target: &[u8], keys: Strings) -> Outcome<usize> {
    db.with(py, |db| {
        let operator = Operator::named(operator).ok_or(Error::SYNTAX)?;
        keys.iter().try_for_each(|key| db.string(key, Intent::Read).map(drop))?;
        let strings = peek_all(db, &keys)?;
        room::claim(strings.iter().map(|bytes| bytes.len()).max().unwrap_or(0))?;
        let result = operator.combine(&strings);
        let len = result.len();
        let store = |db: &mut russet_core::keyspace::Db| match len {
            0 => _ = db.remove(target),
            _ => db.store(target, Str::from(result), "set"),
        };
        // Valkey has no others.
        match operator {
            Operator::And | Operator::Or | Operator::Xor | Operator::Not => store(db),
            _ => db.record_result(target, len, store)?,
        }
        Ok(len)
    })
}

/// Run BITFIELD's subcommands.
#[pyfunction]
fn fields(py: Python, db: &Db, key: &[u8], words: Strings, writable: bool) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let program = field::parse_program(&words.slices(), db.longest_string())?;
        out.array(program.len());
        let writes = program.iter().filter(|(_, action)| !matches!(action, Action::Get));
        let Some(len) = writes.map(|(field, _)| field.span().end).max() else {
            let bytes = bytes_or_empty(db.string(key, Intent::Read)?);
            program.iter().for_each(|(field, _)| out.int(field.get(&bytes)));
            return Ok(());
        };
        if !writable {
            return Err(Error::new("ERR BITFIELD_RO only supports the GET subcommand"));
        }
        let (mut stored, has_grown) = write_padded(db, key, len)?;
        let mut changes = 0;
        for (field, action) in program {
            let (reply, written) = field.evaluate(action, &stored.bytes());
            let has_written = reply.is_some() && !matches!(action, Action::Get);
            changes += usize::from(has_written && (has_grown || written.is_some()));
            if let Some(bytes) = written {
                stored.edit_unwatched().pages_mut().write(field.span().start, &bytes);
            }
            match reply {
                Some(value) => out.int(value),
                None => out.null(),
            }
        }
        // A string that has grown for a write that failed still counts as one change.
        if changes > 0 {
            stored.count(changes);
            stored.touch("setbit");
        }
        Ok(())
    })
}

crate::types::export!(get, set, count, find, combine, fields);
