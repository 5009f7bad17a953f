//! The array functions that handlers call.
//!
//! Most take indexes as the client's words, which spares making and reading a Python integer.

mod reading;
mod writing;

use pyo3::prelude::*;
use russet_core::Result;
use russet_core::codec::resp::ReplyWriter;
use russet_core::types::array::{Item, Span, parse_index};
use smallvec::SmallVec;

pub use writing::{arinsert, arring, arset};

use crate::errors::Outcome;

fn parse_indexes<'a>(words: impl Iterator<Item = &'a [u8]>) -> Result<SmallVec<[u64; 16]>> {
    words.map(parse_index).collect()
}

fn parse_span(start: &[u8], end: &[u8]) -> Result<Span> {
    Ok(Span::new(parse_index(start)?, parse_index(end)?))
}

/// An index or a length. One beyond a signed integer is a big number.
#[inline]
fn write_unsigned(out: &mut ReplyWriter, value: u64) {
    match i64::try_from(value) {
        Ok(value) => out.int(value),
        Err(_) => out.big_number(value.to_string().as_bytes()),
    }
}

#[inline]
fn write_item(out: &mut ReplyWriter, item: Option<Item>) {
    match item {
        Some(item) => item.with_text(|text| out.bulk(text)),
        None => out.null(),
    }
}

/// Fail unless both words are indexes.
#[pyfunction]
fn check_span(start: &[u8], end: &[u8]) -> Outcome<()> {
    Ok(parse_span(start, end).map(drop)?)
}

crate::types::export!(check_span; reading, writing);
