//! The sorted-set type: a listpack while it holds few short members, and otherwise a skiplist.
//!
//! Members are ordered by score and then by their bytes; no score is NaN. Every range of members is
//! first turned into ranks, so reading, counting and removing each have one implementation.

pub mod algebra;
mod digits;
mod interval;
mod packed;
mod rdb;
#[cfg(test)]
mod sample;
mod skiplist;
#[cfg(test)]
mod tests;
mod update;

use std::cmp::Ordering;
use std::ops::Range;

pub use self::digits::scanned_score;
pub use self::interval::{Cut, Interval, limited};
use self::packed::Packed;
use self::skiplist::{Node, Skiplist};
pub use self::update::{Conditions, Expect, Update, Updated};
use super::{Digest, Format, Limits, Storage, Type};
use crate::codec::numbers::format_float_briefly;
use crate::codec::rdb::{FieldDeadlines, Header, Reader, Result as Loaded, Writer};
use crate::keyspace::EventClass;
use crate::structures::dict::Dict;
use crate::structures::index::scan_window;
use crate::structures::listpack::Listpack;
use crate::structures::{Element, sampling};
use crate::{Result, Rng, memory};

/// A member and its score.
pub type Scored<'a> = (Element<'a>, f64);

#[derive(Clone)]
pub struct SortedSet(Encoding);

#[derive(Clone)]
enum Encoding {
    Packed(Packed),
    Linked(Box<Skiplist>),
}

/// The order of two members, which are only read if their scores tie.
#[inline]
fn order(score: f64, other: f64, by_member: impl FnOnce() -> Ordering) -> Ordering {
    score.partial_cmp(&other).unwrap_or(Ordering::Equal).then_with(by_member)
}

impl Default for SortedSet {
    fn default() -> Self {
        Self(Encoding::Packed(Packed::default()))
    }
}

impl SortedSet {
    /// Adopt a listpack of members and scores, converting it if it is out of order or has too many
    /// entries; `None` if a member repeats or a score is missing or unreadable.
    pub fn from_listpack(listpack: Listpack, limits: &Limits) -> Option<Self> {
        let packed = Packed(listpack);
        let mut members: Vec<_> = packed.iter().map(|(m, score)| (m.bytes(), score)).collect();
        let is_sorted = members.is_sorted_by(|a, b| order(a.1, b.1, || a.0.cmp(&b.0)).is_lt());
        members.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        members.dedup_by(|a, b| *a.0 == *b.0);
        if members.len() * 2 != packed.0.len() {
            None
        } else if is_sorted && members.len() <= limits.zset_max_listpack_entries {
            Some(Self(Encoding::Packed(packed)))
        } else {
            Some(packed.iter().collect::<Builder>().finish(limits))
        }
    }

    #[inline]
    pub fn score(&self, member: &[u8]) -> Option<f64> {
        self.find(member).map(|(_, score)| score)
    }

    /// A member's rank and score.
    pub fn rank(&self, member: &[u8]) -> Option<(usize, f64)> {
        let (place, score) = self.find(member)?;
        match &self.0 {
            Encoding::Packed(packed) => Some((packed.rank(place), score)),
            Encoding::Linked(list) => Some((list.rank(place), score)),
        }
    }

    /// The ranks of the members in an interval.
    pub fn ranks(&self, interval: &Interval) -> Range<usize> {
        let (start, end) = match (interval, &self.0) {
            (&Interval::Rank(start, stop), _) => {
                let len = self.len() as i64;
                let absolute = |rank: i64| if rank < 0 { rank + len } else { rank };
                let end = absolute(stop).saturating_add(1);
                (absolute(start).clamp(0, len) as usize, end.clamp(0, len) as usize)
            }
            (Interval::Score(min, max), Encoding::Linked(list)) => {
                let rank = |cut: &Cut<f64>| list.partition_point(|score, _| cut.follows(score));
                (rank(min), rank(max))
            }
            (Interval::Member(min, max), Encoding::Linked(list)) => {
                let rank = |cut: &Cut<_>| list.partition_point(|_, at| cut.follows(list.at(at).0));
                (rank(min), rank(max))
            }
            (Interval::Score(min, max), Encoding::Packed(packed)) => {
                walk(packed, [min, max], |cut, (_, score)| cut.follows(score))
            }
            (Interval::Member(min, max), Encoding::Packed(packed)) => {
                walk(packed, [min, max], |cut, (member, _)| cut.follows(&member.bytes()))
            }
        };
        start..end.max(start)
    }

    pub fn iter(&self) -> Iter<'_> {
        self.range(0..self.len(), false)
    }

    /// The members with these ranks, which must exist; the highest first if `reverse`.
    #[inline]
    pub fn range(&self, ranks: Range<usize>, reverse: bool) -> Iter<'_> {
        Iter(match &self.0 {
            Encoding::Packed(packed) => Walk::Packed(packed.range(ranks, reverse)),
            Encoding::Linked(list) => Walk::Linked(list.range(ranks, reverse)),
        })
    }

    /// The members with these scores, in order.
    pub fn with_scores(&self, scores: Range<f64>) -> impl Iterator<Item = Scored<'_>> {
        let members = match &self.0 {
            Encoding::Packed(_) => self.iter(),
            Encoding::Linked(list) => Iter(Walk::Linked(list.starting_at(scores.start))),
        };
        let members = members.skip_while(move |&(_, score)| score < scores.start);
        members.take_while(move |&(_, score)| score < scores.end)
    }

    /// All members, in the order that is fastest to read.
    pub fn unordered(&self) -> Iter<'_> {
        self.scan(0, usize::MAX).0
    }

    /// One step of a scan, and the next cursor. A listpack takes a single step.
    pub fn scan(&self, cursor: u64, count: usize) -> (Iter<'_>, u64) {
        let Encoding::Linked(list) = &self.0 else { return (self.iter(), 0) };
        let window = scan_window(cursor, count, list.len());
        (Iter(Walk::Stored(list, window.clone())), window.start as u64)
    }

    /// A random member of a sorted set that is not empty.
    pub fn random(&self, rng: &mut Rng) -> Element<'_> {
        let position = rng.usize(..self.len());
        match &self.0 {
            Encoding::Packed(packed) => packed.0.iter().nth(position * 2).expect("it is in range"),
            Encoding::Linked(list) => Element::Bytes(list.at(position).0),
        }
    }

    /// Random members, counted as [`sampling::positions`] counts.
    pub fn sample(
        &self,
        rng: &mut Rng,
        count: i64,
    ) -> Result<impl ExactSizeIterator<Item = Scored<'_>> + use<'_>> {
        let unpacked: Vec<_> = self.listpack().into_iter().flat_map(|_| self.iter()).collect();
        let at = move |position| match &self.0 {
            Encoding::Packed(_) => unpacked[position],
            Encoding::Linked(list) => scored(list.at(position)),
        };
        let drawn = sampling::positions(rng, self.len(), count, |drawn| at(drawn).0.bytes().len())?;
        Ok(drawn.into_iter().map(at))
    }

    /// Remove a member, and say whether it was there.
    pub fn remove(&mut self, member: &[u8]) -> bool {
        self.find(member).map(|(place, _)| self.remove_at(place)).is_some()
    }

    /// Remove the member that [`Self::find`] has found.
    pub fn remove_at(&mut self, place: usize) {
        match &mut self.0 {
            Encoding::Packed(packed) => packed.remove_at(place),
            Encoding::Linked(list) => list.remove_at(place),
        }
    }

    /// Remove the members with these ranks, which must exist.
    pub fn remove_range(&mut self, ranks: Range<usize>) {
        let is_all = ranks.len() == self.len();
        match &mut self.0 {
            Encoding::Packed(packed) => packed.remove_range(ranks),
            Encoding::Linked(_) if is_all => *self = Self::default(),
            Encoding::Linked(list) => list.remove_range(ranks),
        }
    }

    /// A member's offset or position, as its encoding counts, and its score. The place holds
    /// until the next change.
    #[inline]
    pub fn find(&self, member: &[u8]) -> Option<(usize, f64)> {
        match &self.0 {
            Encoding::Packed(packed) => packed.find(member),
            Encoding::Linked(list) => list.position(member).map(|at| (at, list.at(at).1)),
        }
    }
}

/// The ranks of two cuts, in one pass.
fn walk<C: Copy>(
    packed: &Packed,
    [min, max]: [C; 2],
    follows: impl Fn(C, Scored) -> bool,
) -> (usize, usize) {
    let mut members = packed.iter().peekable();
    let start = std::iter::from_fn(|| members.next_if(|&member| follows(min, member))).count();
    (start, start + members.take_while(|&member| follows(max, member)).count())
}

#[inline]
fn scored((member, score): (&[u8], f64)) -> Scored<'_> {
    (Element::Bytes(member), score)
}

impl Type for SortedSet {
    const NAME: &str = "zset";
    const EVENT_CLASS: EventClass = EventClass::from_letters(b"z");
    const FORMAT: Format = Format::Tags(rdb::TAGS);

    #[inline]
    fn len(&self) -> usize {
        match &self.0 {
            Encoding::Packed(packed) => packed.len(),
            Encoding::Linked(list) => list.len(),
        }
    }

    #[inline]
    fn heap_size(&self) -> usize {
        match &self.0 {
            Encoding::Packed(packed) => packed.0.heap_size(),
            Encoding::Linked(list) => memory::allocation(size_of::<Skiplist>()) + list.heap_size(),
        }
    }

    fn storage(&self) -> Storage<'_> {
        match &self.0 {
            Encoding::Packed(packed) => Storage::Packed(packed.0.buffer()),
            Encoding::Linked(list) => Storage::Indexed(list.members()),
        }
    }

    fn encoding(&self) -> &'static str {
        match self.0 {
            Encoding::Packed(_) => "listpack",
            Encoding::Linked(_) => "skiplist",
        }
    }

    fn load(reader: &mut Reader, header: &Header) -> Loaded<Self> {
        rdb::read(reader, header.tag, &header.dialect.limits)
    }

    fn tag(&self, _: FieldDeadlines) -> u8 {
        rdb::tag_of(self)
    }

    fn save(&self, writer: &mut Writer, _: FieldDeadlines) {
        rdb::write(writer, self);
    }

    fn relocated(&self) -> Self {
        let mut copy = self.clone();
        if let Encoding::Linked(list) = &mut copy.0 {
            list.unshare();
        }
        copy
    }

    fn digest(&self, digest: Digest) -> Digest {
        let of_member = |(member, score): Scored| {
            Digest::starting(member.bytes()).then(&*format_float_briefly(score)).0
        };
        self.iter().map(of_member).fold(digest.of_type(3), Digest::unordered)
    }

    fn each_member(
        &self,
        distances: Range<usize>,
        reverse: bool,
        mut visit: impl FnMut(Element),
    ) -> Result<()> {
        let len = self.len();
        let ranks = if reverse { len - distances.end..len - distances.start } else { distances };
        self.range(ranks, reverse).for_each(|(member, _)| visit(member));
        Ok(())
    }

    fn listpack(&self) -> Option<&Listpack> {
        if let Encoding::Packed(packed) = &self.0 { Some(&packed.0) } else { None }
    }

    /// ZADD and ZINCRBY have a score before the member.
    #[inline]
    fn likely_element<W>(arguments: &[W]) -> Option<&W> {
        arguments.last()
    }
}

/// Gathers members in any order and sorts them once, which is far faster than inserting each.
#[derive(Default)]
pub struct Builder(Dict<Node>);

impl Builder {
    /// Add a member, unless it is there already or its score is NaN; say whether it was added.
    #[inline]
    pub fn add(&mut self, member: &[u8], score: f64) -> bool {
        !score.is_nan() && self.0.find_or_add(member, || Node::unlinked(score)).1
    }

    /// The sorted set, in the smallest encoding that the limits allow.
    pub fn finish(self, limits: &Limits) -> SortedSet {
        let lengths = || self.0.iter().map(|(member, _)| member.len());
        let fits = self.0.len() <= limits.zset_max_listpack_entries
            && lengths().all(|len| len <= limits.zset_max_listpack_value)
            && lengths().sum::<usize>() < Listpack::LARGEST;
        let linked = self.link();
        if !fits {
            return linked;
        }
        let mut packed = Packed::default();
        linked.iter().for_each(|(member, score)| packed.push(member, score));
        SortedSet(Encoding::Packed(packed))
    }

    /// The sorted set as a skiplist, however small.
    pub fn link(self) -> SortedSet {
        SortedSet(Encoding::Linked(Box::new(Skiplist::from_nodes(self.0))))
    }

    /// Add a member or, if it is there, combine its old score with the new one.
    #[inline]
    fn merge(&mut self, member: &[u8], score: f64, combine: impl FnOnce(f64, f64) -> f64) {
        if let (position, false) = self.0.find_or_add(member, || Node::unlinked(score)) {
            let node = self.0.value_mut(position);
            node.score = combine(node.score, score);
        }
    }
}

impl<'a> FromIterator<Scored<'a>> for Builder {
    fn from_iter<I: IntoIterator<Item = Scored<'a>>>(members: I) -> Self {
        let mut builder = Self::default();
        for (member, score) in members {
            builder.add(&member.bytes(), score);
        }
        builder
    }
}

#[derive(Clone)]
pub struct Iter<'a>(Walk<'a>);

#[derive(Clone)]
enum Walk<'a> {
    Packed(packed::Iter<'a>),
    Linked(skiplist::Iter<'a>),
    Stored(&'a Skiplist, Range<usize>),
}

impl<'a> Iterator for Iter<'a> {
    type Item = Scored<'a>;

    #[inline]
    fn next(&mut self) -> Option<Scored<'a>> {
        match &mut self.0 {
            Walk::Packed(members) => members.next(),
            Walk::Linked(members) => members.next().map(scored),
            Walk::Stored(list, left) => left.next().map(|position| scored(list.at(position))),
        }
    }
}
