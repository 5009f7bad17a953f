//! A small sorted set: a listpack of members in order, each followed by its score.

use std::cmp::Ordering;
use std::ops::Range;

use super::{Scored, order};
use crate::codec::numbers::format_float;
use crate::structures::Element;
use crate::structures::listpack::{self, Listpack};

/// Every score in it reads as a number.
#[derive(Clone, Default)]
pub struct Packed(pub(super) Listpack);

impl Packed {
    #[inline]
    pub fn len(&self) -> usize {
        self.0.len() / 2
    }

    #[inline]
    pub fn iter(&self) -> Iter<'_> {
        Iter { entries: self.0.iter(), reverse: false }
    }

    pub fn range(&self, ranks: Range<usize>, reverse: bool) -> Iter<'_> {
        let offsets = self.0.offset_of(ranks.start * 2)..self.0.offset_of(ranks.end * 2);
        Iter { entries: self.0.range(offsets), reverse }
    }

    /// The offset and the score of a member.
    #[inline]
    pub fn find(&self, member: &[u8]) -> Option<(usize, f64)> {
        let offset = self.0.find(member, 2)?;
        Some((offset, read_score(self.0.range(offset..self.0.end()).nth(1)?)?))
    }

    pub fn rank(&self, offset: usize) -> usize {
        self.0.range(Listpack::START..offset).count() / 2
    }

    /// Add a member that is absent.
    pub fn insert(&mut self, member: &[u8], score: f64) {
        let is_before = |(other, other_score): Scored| {
            order(other_score, score, || (*other.bytes()).cmp(member)) == Ordering::Less
        };
        let mut rest = self.iter();
        // Scores are often times or counters, which go last.
        let mut offset = self.0.end();
        if !(Iter { reverse: true, ..self.iter() }).next().is_none_or(is_before) {
            offset = Listpack::START;
            while rest.next().is_some_and(is_before) {
                offset = rest.entries.offsets().start;
            }
        }
        self.insert_at(offset, Element::Bytes(member), score);
    }

    /// Add a member that belongs after all the others.
    pub fn push(&mut self, member: Element, score: f64) {
        self.insert_at(self.0.end(), member, score);
    }

    pub fn remove_at(&mut self, offset: usize) {
        self.0.remove(offset, 2);
    }

    pub fn remove_range(&mut self, ranks: Range<usize>) {
        self.0.remove(self.0.offset_of(ranks.start * 2), ranks.len() * 2);
    }

    fn insert_at(&mut self, offset: usize, member: Element, score: f64) {
        // In this encoding, as in Redis's, a zero loses its sign.
        self.0.insert(offset, &[member, Element::Bytes(&format_float(score + 0.0))]);
    }
}

#[inline]
fn read_score(entry: Element) -> Option<f64> {
    match entry {
        Element::Int(score) => Some(score as f64),
        Element::Bytes(text) => {
            str::from_utf8(text).ok()?.parse().ok().filter(|score: &f64| !score.is_nan())
        }
    }
}

/// Over foreign bytes, it ends early at a score that is missing or unreadable.
#[derive(Clone)]
pub struct Iter<'a> {
    entries: listpack::Iter<'a>,
    reverse: bool,
}

impl<'a> Iterator for Iter<'a> {
    type Item = Scored<'a>;

    #[inline]
    fn next(&mut self) -> Option<Scored<'a>> {
        if self.reverse {
            let score = read_score(self.entries.next_back()?)?;
            Some((self.entries.next_back()?, score))
        } else {
            Some((self.entries.next()?, read_score(self.entries.next()?)?))
        }
    }
}
