//! Parsing of requests, which may arrive split at any byte.
//!
//! Arguments stay where they arrived, and the parser remembers how far it got, so a request costs
//! time in proportion to its size however it is split. An announced length allocates nothing.

use std::ops::Range;

use memchr::memchr;
use russet_core::codec::numbers::parse_int;
use russet_core::codec::resp::Arguments;
use russet_core::codec::words;
use russet_core::keyspace::PREFETCH_WIDTH;
use russet_core::room;
use smallvec::SmallVec;

/// A line that has not ended after this many bytes is refused.
const LONGEST_LINE: usize = 64 * 1024;
const BATCH_WORDS: usize = 128;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RequestLimits {
    pub longest_bulk: usize,
    /// Until a client has authenticated, it may send only small requests.
    pub authenticated: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ProtocolError {
    #[error("too big inline request")]
    InlineTooLong,
    #[error("unbalanced quotes in request")]
    UnbalancedQuotes,
    #[error("too big mbulk count string")]
    CountTooLong,
    #[error("invalid multibulk length")]
    InvalidCount,
    #[error("unauthenticated multibulk length")]
    UnauthenticatedCount,
    #[error("expected '$', got '{}'", char::from(*.0))]
    ExpectedBulk(u8),
    #[error("too big bulk count string")]
    LengthTooLong,
    #[error("invalid bulk length")]
    InvalidLength,
    #[error("unauthenticated bulk length")]
    UnauthenticatedLength,
    #[error("not enough memory for so many arguments")]
    TooManyArguments,
}

#[derive(Default)]
pub struct RequestParser {
    /// How much of the current request is parsed.
    position: usize,
    /// How many of its arguments are still to come.
    missing: usize,
    spans: Vec<Range<usize>>,
    inline_words: Vec<Vec<u8>>,
    /// If the request has been abandoned, how many bytes of an argument are still to be passed over.
    skipping: Option<usize>,
}

/// Whole requests that lie one after another, parsed ahead so that their keys can be prefetched.
#[derive(Default)]
pub struct Batch<'a> {
    words: SmallVec<[&'a [u8]; BATCH_WORDS]>,
    /// For each request, where its words start and end, and its size in bytes.
    requests: SmallVec<[(usize, usize, usize); PREFETCH_WIDTH]>,
}

impl<'a> Batch<'a> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.requests.is_empty()
    }

    /// The words and the size of each request. None is blank.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&[&'a [u8]], usize)> {
        self.requests.iter().map(|&(start, end, size)| (&self.words[start..end], size))
    }

    /// Add the request at the start of `input`, and give its size.
    #[inline]
    fn push(&mut self, input: &'a [u8], limits: RequestLimits) -> Option<usize> {
        let first = self.words.len();
        let (count, mut rest) = short_number_line(input, b'*')?;
        if count == 0 || first + count > BATCH_WORDS {
            return None;
        }
        for _ in 0..count {
            let word;
            (word, rest) = match short_number_line(rest, b'$') {
                Some((len, after)) if len <= limits.longest_bulk => {
                    (after.get(..len)?, after.get(len + 2..)?)
                }
                _ => bulk_span(rest, limits)
                    .ok()?
                    .map(|at| (&rest[at.clone()], &rest[at.end + 2..]))?,
            };
            self.words.push(word);
        }
        let size = input.len() - rest.len();
        self.requests.push((first, first + count, size));
        Some(size)
    }
}

impl RequestParser {
    /// The one word of a request that has been abandoned. No command has this name.
    pub const ABANDONED: &[u8] = b"(too large to hold)";

    /// Give up the request that has arrived in part, and say whether there is one.
    ///
    /// Its bytes are then parsed as blank requests, and the last of them as [`Self::ABANDONED`].
    pub fn abandon(&mut self) -> bool {
        if self.position > 0 {
            (self.skipping, self.spans) = (Some(0), Vec::new());
        }
        self.skipping.is_some()
    }

    /// Take the requests at the start of `input` for as long as they are whole, well formed and of
    /// few words. Any other is left to [`Self::parse`].
    #[inline]
    pub fn parse_ahead<'a>(
        &self,
        mut input: &'a [u8],
        limits: RequestLimits,
        batch: &mut Batch<'a>,
    ) {
        batch.words.clear();
        batch.requests.clear();
        if self.position == 0 && self.skipping.is_none() && limits.authenticated {
            while batch.requests.len() < PREFETCH_WIDTH
                && let Some(size) = batch.push(input, limits)
            {
                input = &input[size..];
            }
        }
    }

    /// Parse the request at the start of `input`, giving its arguments and its size in bytes.
    ///
    /// After `None`, call again with the same bytes and more. A blank request has no arguments.
    #[inline]
    pub fn parse<'a>(
        &'a mut self,
        input: &'a [u8],
        limits: RequestLimits,
    ) -> Result<Option<(Arguments<'a>, usize)>, ProtocolError> {
        if let Some(left) = self.skipping {
            return self.skip(input, left, limits);
        }
        match input.first() {
            None => Ok(None),
            Some(b'*') => self.parse_array(input, limits),
            Some(_) => self.parse_inline(input),
        }
    }

    #[inline]
    fn parse_array<'a>(
        &mut self,
        input: &'a [u8],
        limits: RequestLimits,
    ) -> Result<Option<(Arguments<'a>, usize)>, ProtocolError> {
        if self.position == 0 {
            let Some((count, end)) = number_line(input, ProtocolError::CountTooLong)? else {
                return Ok(None);
            };
            let count =
                count.filter(|&n| n <= i32::MAX.into()).ok_or(ProtocolError::InvalidCount)?;
            if count > 10 && !limits.authenticated {
                return Err(ProtocolError::UnauthenticatedCount);
            }
            (self.position, self.missing) = (end, count.max(0) as usize);
        }
        while self.missing > 0 {
            let Some(span) = bulk_span(&input[self.position..], limits)? else { return Ok(None) };
            if self.spans.len() == self.spans.capacity() {
                let needed = 4 * size_of_val(&*self.spans);
                room::fits(needed).or(Err(ProtocolError::TooManyArguments))?;
            }
            self.spans.push(self.position + span.start..self.position + span.end);
            self.position += span.end + 2;
            self.missing -= 1;
        }
        let arguments = self.spans.drain(..).map(|span| &input[span]).collect();
        self.spans.shrink_to(64);
        Ok(Some((arguments, std::mem::take(&mut self.position))))
    }

    #[cold]
    fn skip(
        &mut self,
        input: &[u8],
        mut left: usize,
        limits: RequestLimits,
    ) -> Result<Option<(Arguments<'_>, usize)>, ProtocolError> {
        let mut at = std::mem::take(&mut self.position);
        while left <= input.len() - at {
            at += std::mem::take(&mut left);
            if self.missing == 0 {
                self.skipping = None;
                return Ok(Some((Arguments::from_slice(&[Self::ABANDONED]), at)));
            }
            let Some(span) = announced_span(&input[at..], limits)? else { break };
            (at, left, self.missing) = (at + span.start, span.len() + 2, self.missing - 1);
        }
        let passed = left.min(input.len() - at);
        self.skipping = Some(left - passed);
        Ok((at + passed > 0).then(|| (Arguments::new(), at + passed)))
    }

    #[cold]
    fn parse_inline(
        &mut self,
        input: &[u8],
    ) -> Result<Option<(Arguments<'_>, usize)>, ProtocolError> {
        let Some(end) = line_end(input, b'\n', ProtocolError::InlineTooLong)? else {
            return Ok(None);
        };
        self.inline_words = words::split(&input[..end]).ok_or(ProtocolError::UnbalancedQuotes)?;
        Ok(Some((self.inline_words.iter().map(Vec::as_slice).collect(), end + 1)))
    }
}

/// Where the payload of the bulk string at the start of `input` lies, once all of it is there.
#[inline]
fn bulk_span(input: &[u8], limits: RequestLimits) -> Result<Option<Range<usize>>, ProtocolError> {
    Ok(announced_span(input, limits)?.filter(|span| input.len() >= span.end + 2))
}

/// Where that payload will lie, once its length is there.
#[inline]
fn announced_span(
    input: &[u8],
    limits: RequestLimits,
) -> Result<Option<Range<usize>>, ProtocolError> {
    let Some((len, start)) = number_line(input, ProtocolError::LengthTooLong)? else {
        return Ok(None);
    };
    if input[0] != b'$' {
        return Err(ProtocolError::ExpectedBulk(input[0]));
    }
    let len = len
        .and_then(|len| usize::try_from(len).ok())
        .filter(|&len| len <= limits.longest_bulk)
        .ok_or(ProtocolError::InvalidLength)?;
    if len > 16384 && !limits.authenticated {
        return Err(ProtocolError::UnauthenticatedLength);
    }
    Ok(Some(start..start + len))
}

/// The number after the marker at the start of `input`, if it is one, and where its line ends.
#[inline]
fn number_line(
    input: &[u8],
    too_long: ProtocolError,
) -> Result<Option<(Option<i64>, usize)>, ProtocolError> {
    if let Some((number, rest)) = input.first().and_then(|&marker| short_number_line(input, marker))
    {
        return Ok(Some((Some(number as i64), input.len() - rest.len())));
    }
    Ok(line_end(input, b'\r', too_long)?
        .filter(|end| end + 2 <= input.len())
        .map(|end| (input.get(1..end).and_then(parse_int), end + 2)))
}

/// A number under 100 after `marker`, and what follows its line.
#[inline(always)]
fn short_number_line(input: &[u8], marker: u8) -> Option<(usize, &[u8])> {
    let digit = |byte: &u8| usize::from(byte - b'0');
    match input {
        [first, ..] if *first != marker => None,
        [_, ones @ b'0'..=b'9', b'\r', _, rest @ ..] => Some((digit(ones), rest)),
        [_, tens @ b'1'..=b'9', ones @ b'0'..=b'9', b'\r', _, rest @ ..] => {
            Some((digit(tens) * 10 + digit(ones), rest))
        }
        _ => None,
    }
}

fn line_end(
    input: &[u8],
    mark: u8,
    too_long: ProtocolError,
) -> Result<Option<usize>, ProtocolError> {
    match memchr(mark, &input[..input.len().min(LONGEST_LINE + 1)]) {
        None if input.len() > LONGEST_LINE => Err(too_long),
        end => Ok(end),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use russet_core::codec::resp::write_request;

    use super::*;
    use crate::testing::{seeded, word};

    const LIMITS: RequestLimits = RequestLimits { longest_bulk: 1 << 20, authenticated: true };

    fn error_of(input: &[u8]) -> Option<ProtocolError> {
        RequestParser::default().parse(input, LIMITS).err()
    }

    #[test]
    fn malformed_frames_are_named() {
        assert_eq!(error_of(b"*x\r\n"), Some(ProtocolError::InvalidCount));
        assert_eq!(error_of(b"*1\r\n:1\r\n"), Some(ProtocolError::ExpectedBulk(b':')));
        assert_eq!(error_of(b"*1\r\n$-1\r\n"), Some(ProtocolError::InvalidLength));
        assert_eq!(error_of(b"*1\r\n$2000000\r\n"), Some(ProtocolError::InvalidLength));
        assert_eq!(error_of(&[b'*'; 70_000]), Some(ProtocolError::CountTooLong));
        assert_eq!(error_of(&[b'a'; 70_000]), Some(ProtocolError::InlineTooLong));
    }

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn parsing_ahead_agrees_with_parsing_one_by_one(
            sent in prop::collection::vec(prop::collection::vec(word(), 0..14), 1..20),
            damaged: prop::sample::Index,
            byte: u8,
        ) {
            let (mut input, mut batch) = (Vec::new(), Batch::default());
            sent.iter().for_each(|words| write_request(&mut input, words));
            *damaged.get_mut(&mut input) = byte;
            let (mut parser, mut rest) = (RequestParser::default(), &input[..]);
            parser.parse_ahead(rest, LIMITS, &mut batch);
            for (words, size) in batch.iter() {
                prop_assert_eq!(parser.parse(rest, LIMITS)?, Some((words.into(), size)));
                rest = &rest[size..];
            }
        }

        #[test]
        fn a_request_may_be_split_anywhere(sent in prop::collection::vec(word(), 0..14)) {
            let mut input = Vec::new();
            write_request(&mut input, &sent);
            let mut parser = RequestParser::default();
            for end in 0..input.len() {
                prop_assert!(parser.parse(&input[..end], LIMITS)?.is_none());
            }
            let (arguments, size) = parser.parse(&input, LIMITS)?.unwrap();
            prop_assert_eq!(arguments.to_vec(), sent);
            prop_assert_eq!(size, input.len());
        }
    }

    #[test]
    fn an_abandoned_request_is_passed_over_however_it_arrives() {
        let limits = RequestLimits { longest_bulk: 99, authenticated: true };
        let stream =
            b"*3\r\n$1\r\na\r\n$12\r\n*1\r\n$2\r\nno\r\n\r\n$0\r\n\r\n*1\r\n$4\r\nnext\r\n";
        for (known, step) in (4..36).flat_map(|known| [1, 5, 99].map(|step| (known, step))) {
            let (mut parser, mut start, mut names) = (RequestParser::default(), 0, Vec::new());
            assert!(!parser.abandon());
            assert!(parser.parse(&stream[..known], limits).unwrap().is_none());
            assert!(parser.abandon());
            for end in (known..stream.len()).step_by(step).chain([stream.len()]) {
                while let Some((words, size)) = parser.parse(&stream[start..end], limits).unwrap() {
                    names.extend(words.iter().map(|word| word.to_vec()));
                    start += size;
                }
            }
            assert_eq!(names, [RequestParser::ABANDONED, b"next"]);
        }
    }
}
