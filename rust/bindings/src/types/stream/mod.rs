//! The stream functions that handlers call. Python holds an ID as one integer, its time in the upper half.

mod delivery;
mod effects;
mod entries;
mod groups;
mod info;
mod options;
mod producers;
mod removal;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use russet_core::codec::resp::ReplyWriter;
use russet_core::types::stream::{Entry, StreamId};

use crate::errors::Outcome;
use crate::strings::Strings;

fn parse_ids(words: &Strings) -> russet_core::Result<Vec<StreamId>> {
    words.iter().map(|word| StreamId::parse(word)).collect()
}

/// A COUNT of zero, or less, sets no limit.
fn at_most(count: i64) -> usize {
    usize::try_from(count).ok().filter(|&count| count > 0).unwrap_or(usize::MAX)
}

/// Write an entry as an array, which the caller completes with `extra` items.
#[inline]
fn write_entry(out: &mut ReplyWriter, entry: &Entry, extra: usize) {
    out.array(2 + extra);
    out.bulk(&entry.id.text());
    out.array(entry.word_count());
    entry.words().for_each(|word| out.element(word));
}

fn write_entries<'a>(out: &mut ReplyWriter, entries: impl Iterator<Item = Entry<'a>>) {
    out.counted(ReplyWriter::array, |out| entries.map(|entry| write_entry(out, &entry, 0)).count());
}

#[pyfunction]
fn parse_id(word: &[u8]) -> Outcome<u128> {
    Ok(StreamId::parse(word)?.into())
}

#[pyfunction]
fn parse_start(word: &[u8]) -> Outcome<u128> {
    Ok(StreamId::parse_start(word)?.into())
}

#[pyfunction]
fn parse_end(word: &[u8]) -> Outcome<u128> {
    Ok(StreamId::parse_end(word)?.into())
}

#[pyfunction]
fn format_id(py: Python, id: u128) -> Bound<PyBytes> {
    PyBytes::new(py, &StreamId::from(id).text())
}

crate::types::export!(parse_id, parse_start, parse_end, format_id; removal, producers, info, entries, groups, delivery);
