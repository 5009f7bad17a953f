//! The core's small codecs, for handlers that read or write text themselves.

use std::borrow::Cow;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use russet_core::codec::extended_float::ExtendedFloat;
use russet_core::codec::{glob, numbers, resp, slot, words};
use russet_net::{Frame, ReplyReader, RequestLimits, RequestParser};

use crate::strings::{Strings, with_bytes_of};

/// The cluster slot of a key, from 0 to 16383. A `str` stands for its UTF-8 bytes.
#[pyfunction]
fn key_slot(key: &Bound<PyAny>) -> PyResult<u16> {
    with_bytes_of(key, slot::key_slot)
}

#[pyfunction]
fn glob_matches(pattern: &[u8], text: &[u8]) -> bool {
    glob::matches(pattern, text)
}

/// Those of some patterns that match a text.
#[pyfunction]
fn globs_matching(patterns: Strings, text: &[u8]) -> Vec<Vec<u8>> {
    patterns.iter().filter(|each| glob::matches(each, text)).map(|each| each.to_vec()).collect()
}

#[pyfunction]
fn parse_int(text: &[u8]) -> Option<i64> {
    numbers::parse_int(text)
}

#[pyfunction]
fn parse_float(text: &[u8]) -> Option<f64> {
    numbers::parse_float(text)
}

/// Seconds that are read as a `long double`, in whole milliseconds.
#[pyfunction]
fn parse_seconds(text: &[u8]) -> Option<i128> {
    ExtendedFloat::parse(text).map(ExtendedFloat::to_milliseconds)
}

#[pyfunction]
fn format_float(value: f64) -> Vec<u8> {
    numbers::format_float(value).to_vec()
}

#[pyfunction]
fn split_words(line: &[u8]) -> Option<Vec<Vec<u8>>> {
    words::split(line)
}

#[pyfunction]
fn quote_word(word: &[u8]) -> Vec<u8> {
    words::quote(word)
}

#[pyfunction]
fn encode_request(argv: Strings) -> Vec<u8> {
    let mut request = Vec::new();
    resp::write_request(&mut request, &argv);
    request
}

/// The words of each whole request in some bytes, with the bytes that it takes.
#[pyfunction]
fn split_requests(mut stream: &[u8]) -> Vec<(Vec<Vec<u8>>, &[u8])> {
    let limits = RequestLimits { longest_bulk: usize::MAX, authenticated: true };
    let (mut parser, mut requests) = (RequestParser::default(), Vec::new());
    while let Ok(Some((words, size))) = parser.parse(stream, limits) {
        requests.push((words.iter().map(|word| word.to_vec()).collect(), &stream[..size]));
        stream = &stream[size..];
    }
    requests
}

/// The words of the first request in some bytes and how many it takes, once it is whole.
#[pyfunction]
fn first_request(stream: &[u8]) -> PyResult<Option<(Vec<Vec<u8>>, usize)>> {
    let limits = RequestLimits { longest_bulk: usize::MAX, authenticated: true };
    let mut parser = RequestParser::default();
    let parsed = parser.parse(stream, limits);
    let parsed = parsed.map_err(|error| PyValueError::new_err(error.to_string()))?;
    Ok(parsed.map(|(words, size)| (words.iter().map(|word| word.to_vec()).collect(), size)))
}

/// Each frame of a reply, as the marker of its RESP3 type, its text and, for an aggregate, its length.
#[pyfunction]
fn split_reply(reply: &[u8]) -> Vec<(char, Cow<'_, [u8]>, usize)> {
    let scalar = |marker, text| (marker, Cow::Borrowed(text), 0);
    let number = |marker, digits: String| (marker, Cow::Owned(digits.into_bytes()), 0);
    let aggregate = |marker, frame: Frame| (marker, Cow::default(), frame.items());
    let frames = ReplyReader::new(reply).map(|frame| match frame {
        Frame::Status(text) => scalar('+', text),
        Frame::Error(text) => scalar('-', text),
        Frame::Bulk(text) => scalar('$', text),
        Frame::Verbatim { text, .. } => scalar('=', text),
        Frame::BigNumber(digits) => scalar('(', digits),
        Frame::Boolean(value) => scalar('#', if value { b"true" } else { b"false" }),
        Frame::Null => scalar('_', b""),
        Frame::Int(value) => number(':', value.to_string()),
        Frame::Double(value) => (',', Cow::Owned(format_float(value)), 0),
        Frame::Array(_) => aggregate('*', frame),
        Frame::Set(_) => aggregate('~', frame),
        Frame::Push(_) => aggregate('>', frame),
        Frame::Map(_) => aggregate('%', frame),
        Frame::Attribute(_) => aggregate('|', frame),
    });
    frames.collect()
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(first_request, module)?)?;
    module.add_function(wrap_pyfunction!(key_slot, module)?)?;
    module.add_function(wrap_pyfunction!(glob_matches, module)?)?;
    module.add_function(wrap_pyfunction!(globs_matching, module)?)?;
    module.add_function(wrap_pyfunction!(parse_int, module)?)?;
    module.add_function(wrap_pyfunction!(parse_float, module)?)?;
    module.add_function(wrap_pyfunction!(parse_seconds, module)?)?;
    module.add_function(wrap_pyfunction!(format_float, module)?)?;
    module.add_function(wrap_pyfunction!(split_words, module)?)?;
    module.add_function(wrap_pyfunction!(split_requests, module)?)?;
    module.add_function(wrap_pyfunction!(split_reply, module)?)?;
    module.add_function(wrap_pyfunction!(quote_word, module)?)?;
    module.add_function(wrap_pyfunction!(encode_request, module)?)
}
