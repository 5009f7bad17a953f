//! Union, intersection and difference of sorted sets. The members of a plain set have a score of 1.

use super::{Builder, Scored, SortedSet};
use crate::Result;
use crate::keyspace::Entry;
use crate::structures::Element;
use crate::types::Type;
use crate::types::set::Set;

#[derive(Clone, Copy)]
pub enum Source<'a> {
    Missing,
    Plain(&'a Set),
    Sorted(&'a SortedSet),
}

/// A source and its weight.
pub type Weighted<'a> = (Source<'a>, f64);

/// How the scores of a member in several sources become one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Aggregate {
    Sum,
    Min,
    Max,
    /// The sum of the weights alone.
    Count,
}

impl<'a> Source<'a> {
    pub fn of(entry: Option<&'a Entry>) -> Result<Self> {
        let Some(entry) = entry else { return Ok(Self::Missing) };
        entry.as_object().map(Self::Sorted).or_else(|_| entry.as_object().map(Self::Plain))
    }

    /// See [`Type::size_unpacked`].
    pub fn size_unpacked(self) -> usize {
        match self {
            Self::Missing => 0,
            Self::Plain(set) => set.size_unpacked(),
            Self::Sorted(set) => set.size_unpacked(),
        }
    }

    fn len(self) -> usize {
        match self {
            Self::Missing => 0,
            Self::Plain(set) => set.len(),
            Self::Sorted(set) => set.len(),
        }
    }

    fn iter(self) -> impl Iterator<Item = Scored<'a>> {
        let (plain, sorted) = match self {
            Self::Missing => (None, None),
            Self::Plain(set) => (Some(set.iter()), None),
            Self::Sorted(set) => (None, Some(set.unordered())),
        };
        plain.into_iter().flatten().map(|member| (member, 1.0)).chain(sorted.into_iter().flatten())
    }

    #[inline]
    fn score(self, member: Element) -> Option<f64> {
        match self {
            Self::Missing => None,
            Self::Plain(set) => set.contains(member).then_some(1.0),
            Self::Sorted(set) => set.score(&member.bytes()),
        }
    }
}

impl Aggregate {
    #[inline]
    fn weigh(self, score: f64, weight: f64) -> f64 {
        if self == Self::Count { weight } else { score * weight }
    }

    #[inline]
    fn combine(self, so_far: f64, score: f64) -> f64 {
        match self {
            Self::Sum | Self::Count => zero_if_nan(so_far + score),
            Self::Min if score < so_far => score,
            Self::Max if score > so_far => score,
            Self::Min | Self::Max => so_far,
        }
    }
}

#[inline]
fn zero_if_nan(score: f64) -> f64 {
    if score.is_nan() { 0.0 } else { score }
}

/// Sums round differently in another order, and Redis adds from the smallest source up.
fn smallest_first(mut sources: Vec<Weighted>) -> Vec<Weighted> {
    sources.sort_by_key(|(source, _)| source.len());
    sources
}

pub fn union(sources: Vec<Weighted>, aggregate: Aggregate) -> Builder {
    let mut result = Builder::default();
    for (source, weight) in smallest_first(sources) {
        source.iter().for_each(|(member, score)| {
            let score = zero_if_nan(aggregate.weigh(score, weight));
            result.merge(&member.bytes(), score, |old, new| aggregate.combine(old, new));
        });
    }
    result
}

/// The members that every source has, in no order.
pub fn intersection(
    sources: Vec<Weighted<'_>>,
    aggregate: Aggregate,
) -> impl Iterator<Item = Scored<'_>> {
    let sources = smallest_first(sources);
    let (smallest, weight) = sources.first().copied().unwrap_or((Source::Missing, 1.0));
    smallest.iter().filter_map(move |(member, score)| {
        let mut total = zero_if_nan(aggregate.weigh(score, weight));
        for &(source, weight) in &sources[1..] {
            total = aggregate.combine(total, aggregate.weigh(source.score(member)?, weight));
        }
        Some((member, total))
    })
}

/// The members of the first source that no other has.
pub fn difference(sources: &[Source]) -> Builder {
    let [first, others @ ..] = sources else { return Builder::default() };
    let mut others = others.to_vec();
    // Where probing every source for every member would cost more, gather them into one.
    if first.len() * others.len() / 2 > first.len() + others.iter().map(|o| o.len()).sum::<usize>()
    {
        let gathered = others.iter().flat_map(|other| other.iter()).collect::<Builder>();
        let is_kept = |(member, _): &Scored| gathered.0.position(&member.bytes()).is_none();
        return first.iter().filter(is_kept).collect();
    }
    others.sort_by_key(|other| std::cmp::Reverse(other.len()));
    let is_kept = |&(member, _): &Scored| others.iter().all(|other| other.score(member).is_none());
    first.iter().filter(is_kept).collect()
}
