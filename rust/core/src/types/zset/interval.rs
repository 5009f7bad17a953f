//! Ranges of a sorted set as clients name them: by rank, by score or by member.

use std::ops::Range;

use crate::codec::numbers::{parse_float, parse_int};
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Interval<'a> {
    /// Both ends are included, and a negative rank counts from the end.
    Rank(i64, i64),
    Score(Cut<f64>, Cut<f64>),
    /// Meaningful where all scores are equal.
    Member(Cut<&'a [u8]>, Cut<&'a [u8]>),
}

/// A place between values.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cut<T> {
    Start,
    Before(T),
    After(T),
    End,
}

impl<T: PartialOrd> Cut<T> {
    #[inline]
    pub fn follows(self, value: T) -> bool {
        match self {
            Self::Start => false,
            Self::Before(bound) => value < bound,
            Self::After(bound) => value <= bound,
            Self::End => true,
        }
    }

    fn at(bound: T, is_after: bool) -> Self {
        if is_after { Self::After(bound) } else { Self::Before(bound) }
    }
}

impl<'a> Interval<'a> {
    pub fn by_rank(start: &[u8], stop: &[u8]) -> Result<Self> {
        let (start, stop) = parse_int(start).zip(parse_int(stop)).ok_or(Error::NOT_INTEGER)?;
        Ok(Self::Rank(start, stop))
    }

    pub fn by_score(min: &[u8], max: &[u8]) -> Result<Self> {
        let cut = |word: &[u8], is_max: bool| match word {
            [b'(', bound @ ..] => parse_bound(bound).map(|bound| Cut::at(bound, !is_max)),
            bound => parse_bound(bound).map(|bound| Cut::at(bound, is_max)),
        };
        let cuts = cut(min, false).zip(cut(max, true));
        let (min, max) = cuts.ok_or(Error::new("ERR min or max is not a float"))?;
        Ok(Self::Score(min, max))
    }

    pub fn by_member(min: &'a [u8], max: &'a [u8]) -> Result<Self> {
        let cut = |word: &'a [u8], is_max: bool| match word {
            b"-" => Ok(Cut::Start),
            b"+" => Ok(Cut::End),
            [b'(', bound @ ..] => Ok(Cut::at(bound, !is_max)),
            [b'[', bound @ ..] => Ok(Cut::at(bound, is_max)),
            _ => Err(Error::new("ERR min or max not valid string range item")),
        };
        Ok(Self::Member(cut(min, false)?, cut(max, true)?))
    }

    /// The same interval, with its ranks counted from the other end.
    pub fn mirrored(self) -> Self {
        if let Self::Rank(start, stop) = self { Self::Rank(!stop, !start) } else { self }
    }
}

/// What `LIMIT offset count` leaves of some ranks. A negative count is no limit.
pub fn limited(ranks: Range<usize>, (offset, count): (i64, i64), reverse: bool) -> Range<usize> {
    let at_most = |n: i64, most: usize| usize::try_from(n).map_or(most, |n| n.min(most));
    let skipped = at_most(offset, ranks.len());
    let len = at_most(count, ranks.len() - skipped);
    let start = if reverse { ranks.end - skipped - len } else { ranks.start + skipped };
    start..start + len
}

/// A bound is read more loosely than a score: it may be empty, indented or out of range.
fn parse_bound(text: &[u8]) -> Option<f64> {
    if text.is_empty() {
        return Some(0.0);
    }
    let text = text.trim_ascii_start();
    let rounded = || str::from_utf8(text).ok()?.parse().ok().filter(|bound: &f64| !bound.is_nan());
    parse_float(text).or_else(rounded)
}
