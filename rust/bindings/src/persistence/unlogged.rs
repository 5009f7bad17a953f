//! Taking back replies that would acknowledge writes which the log could not take.

use pyo3::prelude::*;
use russet_core::codec::resp::{Frame, Protocol, ReplyReader, ReplyWriter};

/// Put an error in place of each reply. Pushed messages answer no request, and stay.
#[pyfunction]
pub fn replace_replies(output: &[u8], error: &[u8]) -> Vec<u8> {
    let (mut frames, mut replaced) = (ReplyReader::new(output), Vec::new());
    while let whole @ [marker, ..] = frames.remaining() {
        let mut missing = 1;
        while missing > 0 {
            missing = match frames.next() {
                Some(Frame::Array(len) | Frame::Set(len) | Frame::Push(len)) => missing - 1 + len,
                Some(Frame::Map(pairs)) => missing - 1 + 2 * pairs,
                Some(Frame::Attribute(pairs)) => missing + 2 * pairs,
                Some(_) => missing - 1,
                None => return replaced,
            };
        }
        match marker {
            b'>' => replaced.extend(&whole[..whole.len() - frames.remaining().len()]),
            _ => ReplyWriter::new(&mut replaced, Protocol::default()).error(error),
        }
    }
    replaced
}
