//! The requests that a client has sent and that have not run yet.

use russet_core::room;

use crate::request::RequestParser;

/// There is always memory for an input of this size. A longer one reserves as much for each read.
const SHORT: usize = 64 << 10;

/// A buffer, and the parser that remembers how much of its first request has been seen.
#[derive(Default)]
pub struct Input {
    pub(crate) bytes: Vec<u8>,
    /// How many of the bytes have been consumed.
    start: usize,
    parser: RequestParser,
}

/// A cursor over an [`Input`]. Words that were parsed from it stay readable as it advances.
pub struct Unread<'a> {
    bytes: &'a [u8],
    start: &'a mut usize,
}

impl<'a> Unread<'a> {
    #[inline]
    pub fn bytes(&self) -> &'a [u8] {
        &self.bytes[*self.start..]
    }

    #[inline]
    pub fn consume(&mut self, size: usize) {
        *self.start += size;
    }
}

impl Input {
    #[inline]
    pub fn unread(&self) -> &[u8] {
        &self.bytes[self.start..]
    }

    /// How many more bytes the buffer has room for.
    #[inline]
    pub fn free(&self) -> usize {
        self.bytes.capacity() - self.bytes.len()
    }

    #[inline]
    pub fn split(&mut self) -> (Unread<'_>, &mut RequestParser) {
        (Unread { bytes: &self.bytes, start: &mut self.start }, &mut self.parser)
    }

    /// Add bytes, and say whether there was memory for them.
    #[inline]
    pub fn try_extend(&mut self, bytes: &[u8]) -> bool {
        room::append(&mut self.bytes, bytes).is_ok()
    }

    /// Add bytes that cannot be refused, since they have left their socket.
    #[inline]
    pub fn extend(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// Say whether there is memory for one more read.
    #[inline]
    pub fn reserve_for_read(&mut self) -> bool {
        self.bytes.len() <= SHORT || room::reserve(&mut self.bytes, SHORT).is_ok()
    }

    /// See [`RequestParser::abandon`].
    pub fn abandon_request(&mut self) -> bool {
        self.parser.abandon()
    }

    /// Drop the consumed bytes, when that costs no more than consuming them did. A connection that
    /// waits for the rest of a short request then holds that much and no read buffer.
    #[inline]
    pub fn compact(&mut self) {
        if self.unread().len() <= self.start.max(4096) {
            self.bytes = self.bytes[std::mem::take(&mut self.start)..].to_vec();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::RequestLimits;

    fn next_request(input: &mut Input) -> Option<Vec<u8>> {
        let (mut unread, parser) = input.split();
        let limits = RequestLimits { longest_bulk: 99, authenticated: true };
        let (words, size) = parser.parse(unread.bytes(), limits).unwrap()?;
        unread.consume(size);
        Some(words.join(&b' '))
    }

    #[test]
    fn a_partial_request_survives_compaction() {
        let mut input = Input::default();
        assert!(input.try_extend(b"PING\r\n*2\r\n$3\r\nGET\r\n$1"));
        assert_eq!(next_request(&mut input).unwrap(), b"PING");
        assert_eq!(next_request(&mut input), None);
        input.compact();
        input.extend(b"\r\nk\r\n");
        assert_eq!(next_request(&mut input).unwrap(), b"GET k");
    }

    #[test]
    fn an_idle_input_holds_no_memory() {
        let mut input = Input::default();
        input.extend(b"PING\r\n");
        next_request(&mut input);
        input.compact();
        assert_eq!(input.bytes.capacity(), 0);
    }
}
