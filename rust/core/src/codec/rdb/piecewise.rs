//! Commands that create a key, each of which is quick to run.
//!
//! One RESTORE of a million members would hold up the receiver's clients, and could pass its limit
//! on the size of a request. So a large list, set, sorted set or hash goes a few elements at a time.

use super::{Emit, rebuild};
use crate::codec::numbers::format_float;
use crate::keyspace::Entry;
use crate::structures::Element;
use crate::types::Type;
use crate::types::hash::Hash;
use crate::types::list::{End, List};
use crate::types::set::Set;
use crate::types::zset::SortedSet;

/// Bytes of memory.
const LARGEST_WHOLE: usize = 256 << 10;
const MOST_WORDS: usize = 1024;
const MOST_BYTES: usize = 64 << 10;

/// Whether [`rebuild_piecewise`] holds no more than a few elements of the value at a time.
pub fn goes_in_pieces(entry: &Entry) -> bool {
    entry.heap_size() > LARGEST_WHOLE
        && (entry.as_object::<List>().is_ok()
            || entry.as_object::<Set>().is_ok()
            || entry.as_object::<SortedSet>().is_ok()
            || entry.as_object::<Hash>().is_ok())
}

/// As [`rebuild`], for a key that is absent.
pub fn rebuild_piecewise(entry: &Entry, deadline: Option<i64>, emit: Emit) {
    if !goes_in_pieces(entry) {
        return rebuild(entry, deadline, false, emit);
    }
    let key = entry.key();
    if let Ok(list) = entry.as_object::<List>() {
        let mut pieces = Pieces::new(b"RPUSH", key, emit);
        list.each(End::Front, 0..list.len(), |item| pieces.add(&[&item.bytes()]));
    } else if let Ok(set) = entry.as_object::<Set>() {
        let mut pieces = Pieces::new(b"SADD", key, emit);
        set.iter().for_each(|member| pieces.add(&[&member.bytes()]));
    } else if let Ok(sorted) = entry.as_object::<SortedSet>() {
        let mut pieces = Pieces::new(b"ZADD", key, emit);
        for (member, score) in sorted.iter() {
            pieces.add(&[&format_float(score), &member.bytes()]);
        }
    } else if let Ok(hash) = entry.as_object::<Hash>() {
        let mut pieces = Pieces::new(b"HSET", key, emit);
        hash.iter().for_each(|field| pieces.add(&[&field.name.bytes(), &field.value.bytes()]));
    }
    entry.value().emit_element_deadlines(key, emit);
    if let Some(deadline) = deadline {
        emit(&[b"PEXPIREAT", key, &Element::Int(deadline).bytes()]);
    }
}

/// Gathers elements into commands, and emits the last when it is dropped.
struct Pieces<'a> {
    head: [&'a [u8]; 2],
    emit: Emit<'a>,
    bytes: Vec<u8>,
    /// Where each word in `bytes` ends.
    ends: Vec<usize>,
}

impl<'a> Pieces<'a> {
    fn new(name: &'a [u8], key: &'a [u8], emit: Emit<'a>) -> Self {
        Self { head: [name, key], emit, bytes: Vec::new(), ends: Vec::new() }
    }

    fn add(&mut self, element: &[&[u8]]) {
        for word in element {
            self.bytes.extend_from_slice(word);
            self.ends.push(self.bytes.len());
        }
        if self.ends.len() >= MOST_WORDS || self.bytes.len() >= MOST_BYTES {
            self.flush();
        }
    }

    fn flush(&mut self) {
        let (mut words, mut start) = (self.head.to_vec(), 0);
        for end in self.ends.drain(..) {
            words.push(&self.bytes[std::mem::replace(&mut start, end)..end]);
        }
        (self.emit)(&words);
        self.bytes.clear();
    }
}

impl Drop for Pieces<'_> {
    fn drop(&mut self) {
        if !self.ends.is_empty() {
            self.flush();
        }
    }
}
