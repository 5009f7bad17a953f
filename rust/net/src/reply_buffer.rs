//! Cutting a stream of bytes into whole replies, however the bytes arrive.

use memchr::memchr;
use russet_core::codec::numbers::parse_int;
use russet_core::{Error, room};

use crate::reply::{Frame, ReplyReader};

const RESP2_MARKERS: &[u8] = b"+-:$*";
const RESP3_MARKERS: &[u8] = b"_,(#=~>%|";
/// How many bytes of an unexpected reply its error shows.
const QUOTED: usize = 40;

/// What a peer that is not trusted may send. It must also keep to RESP2.
///
/// A length over a limit is refused when it is announced, before its bytes have arrived.
#[derive(Debug, Clone, Copy)]
pub struct ReplyLimits {
    /// In bytes, with the marker and without the line's end.
    pub longest_line: usize,
    pub longest_string: usize,
    /// The items of all the arrays in one reply.
    pub most_items: usize,
    /// How many arrays may lie within each other.
    pub deepest: usize,
}

/// The start of a frame that is malformed or over a limit. The stream cannot be read past it.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("unexpected reply \"{}\"", .0.escape_ascii())]
pub struct UnexpectedReply(Vec<u8>);

impl UnexpectedReply {
    #[cold]
    fn at(frame: &[u8]) -> Self {
        Self(frame[..frame.len().min(QUOTED)].to_vec())
    }
}

/// Bytes that have arrived, from which whole replies are taken.
#[derive(Default)]
pub struct ReplyBuffer {
    bytes: Vec<u8>,
    /// Where the next reply starts.
    start: usize,
    framing: Framing,
}

impl ReplyBuffer {
    pub fn new(limits: Option<ReplyLimits>) -> Self {
        let budget = limits.map(|limits| Box::new(Budget { limits, items: 0, open: Vec::new() }));
        Self { framing: Framing { budget, ..Framing::default() }, ..Self::default() }
    }

    /// Fails if there is no memory for the bytes.
    pub fn feed(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.bytes.drain(..self.start);
        self.framing.scanned -= std::mem::take(&mut self.start);
        room::append(&mut self.bytes, bytes)
    }

    /// The bytes that have not been taken.
    pub fn unread(&self) -> &[u8] {
        &self.bytes[self.start..]
    }

    /// If all of the next reply has arrived, remove it and give what `read` makes of it.
    pub fn take<T>(&mut self, read: impl FnOnce(&[u8]) -> T) -> Result<Option<T>, UnexpectedReply> {
        let Some(end) = self.framing.next_end(&self.bytes)? else { return Ok(None) };
        let reply = read(&self.bytes[self.start..end]);
        self.start = end;
        if end == self.bytes.len() {
            (self.bytes, self.start, self.framing.scanned) = (Vec::new(), 0, 0);
        }
        Ok(Some(reply))
    }
}

/// Finds where replies end, and reads each whole frame only once.
#[derive(Default)]
pub(crate) struct Framing {
    /// Where the last whole frame ends.
    scanned: usize,
    /// How many frames the current reply still lacks.
    missing: usize,
    budget: Option<Box<Budget>>,
}

impl Framing {
    /// Where the next reply ends, if all of it is there. Call again with the same bytes and more.
    #[inline]
    pub fn next_end(&mut self, bytes: &[u8]) -> Result<Option<usize>, UnexpectedReply> {
        let mut frames = ReplyReader::new(&bytes[self.scanned..]);
        self.missing = self.missing.max(1);
        while self.missing > 0 {
            let rest = frames.remaining();
            if self.budget.as_ref().is_some_and(|budget| !budget.allows_start(rest)) {
                return Err(UnexpectedReply::at(rest));
            }
            let Some(frame) = frames.next() else {
                return if is_cut_short(rest) { Ok(None) } else { Err(UnexpectedReply::at(rest)) };
            };
            let (after, encoded) =
                (self.missing - 1, &rest[..rest.len() - frames.remaining().len()]);
            if self.budget.as_mut().is_some_and(|budget| !budget.spend(frame, encoded, after)) {
                return Err(UnexpectedReply::at(rest));
            }
            self.missing = after.saturating_add(frame.items());
            self.scanned += encoded.len();
        }
        Ok(Some(self.scanned))
    }
}

/// How much of its limits the current reply has used.
struct Budget {
    limits: ReplyLimits,
    items: usize,
    /// For each array that lacks items, how many frames the reply will lack once it has them.
    open: Vec<usize>,
}

impl Budget {
    /// Check as much of a frame's first line as has arrived.
    fn allows_start(&self, frame: &[u8]) -> bool {
        let line = memchr(b'\r', frame).unwrap_or(frame.len());
        frame.first().is_none_or(|marker| RESP2_MARKERS.contains(marker))
            && line <= self.limits.longest_line
            && announced_string(frame).is_none_or(|(_, len)| len <= self.limits.longest_string)
    }

    /// Count a whole frame, after which and its items the reply lacks `after` frames.
    fn spend(&mut self, frame: Frame, encoded: &[u8], after: usize) -> bool {
        let is_array = matches!(frame, Frame::Array(_));
        let items = self.items.saturating_add(frame.items());
        let is_too_deep = is_array && self.open.len() >= self.limits.deepest;
        if is_too_deep || items > self.limits.most_items || !encoded.ends_with(b"\r\n") {
            return false;
        }
        if frame.items() > 0 {
            self.open.push(after);
        } else {
            while self.open.pop_if(|lacking| *lacking == after).is_some() {}
        }
        self.items = if self.open.is_empty() { 0 } else { items };
        true
    }
}

/// Whether more bytes could make a frame of what the reader could not read.
fn is_cut_short(frame: &[u8]) -> bool {
    let is_marker = |byte| RESP2_MARKERS.contains(byte) || RESP3_MARKERS.contains(byte);
    let has_whole_line = memchr(b'\r', frame).is_some_and(|end| end + 2 <= frame.len());
    match announced_string(frame) {
        Some((start, len)) => frame.len() < start + len + 2,
        None => frame.first().is_none_or(is_marker) && !has_whole_line,
    }
}

/// If a frame is a string whose length has arrived: where its bytes start, and that length.
fn announced_string(frame: &[u8]) -> Option<(usize, usize)> {
    let [b'$' | b'=', rest @ ..] = frame else { return None };
    let digits = &rest[..memchr(b'\r', rest)?];
    Some((digits.len() + 3, parse_int(digits)?.try_into().ok()?))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    const LIMITS: ReplyLimits =
        ReplyLimits { longest_line: 8, longest_string: 5, most_items: 4, deepest: 2 };

    /// The whole replies, and whether what follows them is refused.
    fn cut(stream: &[u8], step: usize, limits: Option<ReplyLimits>) -> (Vec<Vec<u8>>, bool) {
        let (mut buffer, mut replies) = (ReplyBuffer::new(limits), Vec::new());
        for piece in stream.chunks(step) {
            buffer.feed(piece).unwrap();
            loop {
                match buffer.take(<[u8]>::to_vec) {
                    Ok(Some(reply)) => replies.push(reply),
                    Ok(None) => break,
                    Err(_) => return (replies, true),
                }
            }
        }
        (replies, false)
    }

    fn assert_cut_into(replies: &[&str], limits: Option<ReplyLimits>) {
        let stream = replies.concat();
        let expected: Vec<_> = replies.iter().map(|reply| reply.as_bytes().to_vec()).collect();
        for step in 1..=stream.len() {
            assert_eq!(cut(stream.as_bytes(), step, limits), (expected.clone(), false));
        }
    }

    #[test]
    fn replies_of_every_type_may_be_split_anywhere() {
        let replies = [
            "%1\r\n+a\r\n~2\r\n,1.5\r\n#t\r\n",
            "|1\r\n+ttl\r\n:3\r\n=8\r\ntxt:\r\n\r\n\r\n",
            ">2\r\n_\r\n(123\r\n",
            "*0\r\n",
        ];
        assert_cut_into(&replies, None);
    }

    #[test]
    fn each_reply_may_reach_every_limit() {
        let nested = "*2\r\n*1\r\n$5\r\na\r\nbc\r\n*1\r\n-1234567\r\n";
        assert_cut_into(&[nested, nested, "*-1\r\n", "*1\r\n*0\r\n", nested], Some(LIMITS));
    }

    #[test]
    fn what_passes_a_limit_is_refused_before_the_rest_arrives() {
        let deep = "*1\r\n*1\r\n*0\r\n";
        for start in ["+12345678", "$6\r\n", "*5\r\n", "*2\r\n*3\r\n", deep, "%", "$1\r\nabc"] {
            for step in [1, 99] {
                assert_eq!(cut(start.as_bytes(), step, Some(LIMITS)), (vec![], true), "{start:?}");
            }
        }
    }

    #[test]
    fn what_is_not_resp_is_refused_without_limits_too() {
        for start in ["H", "\r\n", ":x\r\n", "$-2\r\n", "*\r\n", "=1\r\na\r\n"] {
            assert_eq!(cut(start.as_bytes(), 1, None), (vec![], true), "{start:?}");
        }
        let error = UnexpectedReply::at(b"HTTP/1.1 400\r\n");
        assert_eq!(error.to_string(), r#"unexpected reply "HTTP/1.1 400\r\n""#);
    }

    #[test]
    fn the_largest_counts_do_not_wrap_around_to_a_whole_reply() {
        let stream = format!("%{0}\r\n*3\r\n|{0}\r\n:1\r\n", i64::MAX);
        assert_eq!(cut(stream.as_bytes(), 99, None), (vec![], false));
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn the_outcome_does_not_depend_on_how_bytes_arrive(
            stream in "(([*$:+%=][-0-6]?\r\n)|[a\r\n]){1,12}",
            step in 1..6usize,
        ) {
            for limits in [None, Some(LIMITS)] {
                let stream = stream.as_bytes();
                prop_assert_eq!(cut(stream, step, limits), cut(stream, stream.len(), limits));
            }
        }
    }
}
