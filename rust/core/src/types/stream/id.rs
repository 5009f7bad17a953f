//! The IDs of entries, and the ways that commands spell them.

use std::ops::Deref;

use crate::{Error, Result};

/// A time in milliseconds and a sequence number within it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StreamId {
    pub ms: u64,
    pub seq: u64,
}

/// The ID that XADD asks for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NewId {
    /// `*`
    Next,
    /// `5-*`
    Within(u64),
    Exact(StreamId),
}

/// An ID as text, on the stack.
pub struct IdText {
    len: usize,
    bytes: [u8; 41],
}

const INVALID: Error = Error::new("ERR Invalid stream ID specified as stream command argument");
const LONGEST_SPELLING: usize = 127;

impl StreamId {
    pub const MIN: Self = Self { ms: 0, seq: 0 };
    pub const MAX: Self = Self { ms: u64::MAX, seq: u64::MAX };

    /// `5-1`, or `5` for `5-0`.
    pub fn parse(word: &[u8]) -> Result<Self> {
        Self::parse_or(word, 0)
    }

    /// As [`Self::parse`], and also `-` and `+` for the least and the greatest.
    pub fn parse_position(word: &[u8]) -> Result<Self> {
        Self::parse_extreme(word).map_or_else(|| Self::parse(word), Ok)
    }

    /// The first ID of a range. A leading `(` leaves out the one that is named.
    pub fn parse_start(word: &[u8]) -> Result<Self> {
        let Some(excluded) = word.strip_prefix(b"(") else { return Self::parse_position(word) };
        Self::parse(excluded)?.next().ok_or(Error::new("ERR invalid start ID for the interval"))
    }

    /// The last ID of a range, where a bare time stands for all of that millisecond.
    pub fn parse_end(word: &[u8]) -> Result<Self> {
        let Some(excluded) = word.strip_prefix(b"(") else {
            return Self::parse_extreme(word).map_or_else(|| Self::parse_or(word, u64::MAX), Ok);
        };
        let before = Self::parse_or(excluded, u64::MAX)?.previous();
        before.ok_or(Error::new("ERR invalid end ID for the interval"))
    }

    pub fn next(self) -> Option<Self> {
        u128::from(self).checked_add(1).map(Self::from)
    }

    pub fn previous(self) -> Option<Self> {
        u128::from(self).checked_sub(1).map(Self::from)
    }

    #[inline]
    pub fn text(self) -> IdText {
        let mut text = IdText { len: 0, bytes: [b'-'; 41] };
        for (dash, number) in [(0, self.ms), (1, self.seq)] {
            let mut buffer = itoa::Buffer::new();
            let (start, digits) = (text.len + dash, buffer.format(number).as_bytes());
            text.len = start + digits.len();
            text.bytes[start..text.len].copy_from_slice(digits);
        }
        text
    }

    fn parse_extreme(word: &[u8]) -> Option<Self> {
        match word {
            b"-" => Some(Self::MIN),
            b"+" => Some(Self::MAX),
            _ => None,
        }
    }

    fn parse_or(word: &[u8], default_seq: u64) -> Result<Self> {
        if word.len() > LONGEST_SPELLING {
            return Err(INVALID);
        }
        let mut parts = word.splitn(2, |&byte| byte == b'-').map(parse_part);
        let ms = parts.next().unwrap_or(Err(INVALID))?;
        Ok(Self { ms, seq: parts.next().unwrap_or(Ok(default_seq))? })
    }
}

/// Unlike other integers in commands, it may have leading space, a plus sign and leading zeros.
fn parse_part(digits: &[u8]) -> Result<u64> {
    str::from_utf8(digits.trim_ascii_start()).ok().and_then(|text| text.parse().ok()).ok_or(INVALID)
}

impl NewId {
    pub fn parse(word: &[u8]) -> Result<Self> {
        match word {
            b"*" => Ok(Self::Next),
            [ms @ .., b'-', b'*'] if word.len() <= LONGEST_SPELLING => {
                parse_part(ms).map(Self::Within)
            }
            _ => StreamId::parse(word).map(Self::Exact),
        }
    }

    /// The ID to use in a stream whose latest is `last`.
    pub fn resolve(self, last: StreamId, now: i64) -> Result<StreamId> {
        let least = last.next().ok_or(Error::new(
            "ERR The stream has exhausted the last possible ID, unable to add more items",
        ))?;
        let id = match self {
            Self::Next => least.max(StreamId { ms: now.max(0) as u64, seq: 0 }),
            Self::Within(ms) if ms == least.ms => least,
            Self::Within(ms) => StreamId { ms, seq: 0 },
            Self::Exact(id) => id,
        };
        (id >= least).then_some(id).ok_or(Error::new(
            "ERR The ID specified in XADD is equal or smaller than the target stream top item",
        ))
    }
}

impl From<StreamId> for u128 {
    fn from(id: StreamId) -> Self {
        Self::from(id.ms) << 64 | Self::from(id.seq)
    }
}

impl From<u128> for StreamId {
    fn from(number: u128) -> Self {
        Self { ms: (number >> 64) as u64, seq: number as u64 }
    }
}

impl Deref for IdText {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}
