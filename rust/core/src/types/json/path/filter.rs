//! The expressions within `[?...]`.
//!
//! A query may match any number of values. A comparison holds if it does for any pair of them, and
//! `!=` is the negation of `==`, so it holds for a member that is missing.

use std::cmp::Ordering;
use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::OnceLock;

use regex::{Regex, RegexBuilder};
use smallvec::smallvec;

use super::walk::{BYTES_A_STEP, Walk};
use super::{Matches, Selectors};
use crate::structures::SmallBytes;
use crate::types::json::{JsonRef, Number, deeper};
use crate::{Result, room};

/// Alternatives, each of which holds if all its tests do.
pub struct Filter(pub Vec<Vec<Test>>);

pub enum Test {
    Group(Filter),
    Exists(Term),
    Compare(Term, Comparison, Term),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    Unequal,
    Below,
    AtMost,
    Above,
    AtLeast,
    Matches,
}

pub enum Term {
    Query { is_relative: bool, selectors: Selectors },
    Literal(Literal),
}

pub enum Literal {
    Null,
    Bool(bool),
    Number(Number),
    /// It `is_plain` if it has no quote or backslash. In Redis no other works as a pattern.
    String {
        text: SmallBytes,
        is_plain: bool,
        pattern: OnceLock<Box<Pattern>>,
    },
}

/// A regular expression. One that is malformed matches nothing.
pub struct Pattern {
    regex: Option<Regex>,
    steps_a_block: usize,
}

/// What `$` means in the filters of one path, and what the queries that start there have found.
///
/// They find the same for every value that is tested, so each runs once.
pub struct Anchor<'a> {
    root: JsonRef<'a>,
    found: BTreeMap<*const Term, Matches<'a>>,
}

impl<'a> Anchor<'a> {
    #[inline]
    pub fn new(root: JsonRef<'a>) -> Self {
        Self { root, found: BTreeMap::new() }
    }

    fn matches(
        &mut self,
        query: &Term,
        run: impl FnOnce(JsonRef<'a>) -> Result<Matches<'a>>,
    ) -> Result<&[JsonRef<'a>]> {
        Ok(match self.found.entry(query) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown.insert(run(self.root)?),
        })
    }
}

impl Filter {
    pub fn accepts(&self, walk: &mut Walk, current: JsonRef, anchor: &mut Anchor) -> Result<bool> {
        let mut fails = |test: &Test| test.holds(walk, current, anchor).map(|holds| !holds);
        any(&self.0, |tests| any(tests, &mut fails).map(|has_failed| !has_failed))
    }
}

impl Test {
    fn holds(&self, walk: &mut Walk, current: JsonRef, anchor: &mut Anchor) -> Result<bool> {
        walk.spend(1)?;
        let (left, comparison, right) = match self {
            Self::Group(group) => return deeper(|| group.accepts(walk, current, anchor)),
            Self::Exists(term) => return term.exists(walk, current, anchor),
            Self::Compare(left, comparison, right) => (left, *comparison, right),
        };
        let (lefts, rights) =
            (left.values(walk, current, anchor)?, right.values(walk, current, anchor)?);
        let are_queries = matches!((left, right), (Term::Query { .. }, Term::Query { .. }));
        let mut holds = |first: JsonRef, second: JsonRef| {
            walk.spend(1 + first.size().min(second.size()) / BYTES_A_STEP)?;
            let is = |wanted: fn(Ordering) -> bool| order(first, second).is_some_and(wanted);
            Ok(match comparison {
                // In Redis an element of a uniform array equals only another such.
                Comparison::Equal | Comparison::Unequal if are_queries => {
                    walk.spend(first.size().min(second.size()))?;
                    first.is_in_uniform_array() == second.is_in_uniform_array()
                        && first.is_equivalent_to(second)
                }
                Comparison::Equal | Comparison::Unequal => is(Ordering::is_eq),
                Comparison::Below => is(Ordering::is_lt),
                Comparison::AtMost => is(Ordering::is_le),
                Comparison::Above => is(Ordering::is_gt),
                Comparison::AtLeast => is(Ordering::is_ge),
                Comparison::Matches => match (left, first, second) {
                    (Term::Query { .. }, JsonRef::String(string), JsonRef::String(pattern)) => {
                        right.finds(walk, pattern, string)?
                    }
                    _ => false,
                },
            })
        };
        let found = any(&lefts, |&first| any(&rights, |&second| holds(first, second)))?;
        Ok(found != (comparison == Comparison::Unequal))
    }
}

impl Term {
    /// In Redis, `$` in a filter within a relative query means where that query began.
    #[inline]
    fn values<'a, 'r: 'a>(
        &'a self,
        walk: &mut Walk,
        current: JsonRef<'a>,
        anchor: &mut Anchor<'r>,
    ) -> Result<Matches<'a>> {
        Ok(smallvec![match self {
            Self::Query { is_relative: true, selectors } if selectors.is_empty() => current,
            Self::Query { is_relative: true, selectors } =>
                return walk.collect(selectors, current),
            Self::Query { selectors, .. } => {
                let found = anchor.matches(self, |root| walk.collect(selectors, root))?;
                walk.spend(found.len() / 4).and(room::fits(size_of_val(found)))?;
                return Ok(Matches::from_slice(found));
            }
            Self::Literal(Literal::Null) => JsonRef::Null,
            Self::Literal(Literal::Bool(flag)) => JsonRef::Bool(*flag),
            Self::Literal(Literal::Number(number)) => JsonRef::Number(*number, None),
            Self::Literal(Literal::String { text, .. }) => JsonRef::String(text),
        }])
    }

    /// Any literal exists, even `false`.
    fn exists(&self, walk: &mut Walk, current: JsonRef, anchor: &mut Anchor) -> Result<bool> {
        match self {
            Self::Literal(_) => Ok(true),
            Self::Query { is_relative: true, selectors } => {
                Ok(walk.first(selectors, current)?.is_some())
            }
            Self::Query { selectors, .. } => {
                let first = |root| Ok(walk.first(selectors, root)?.into_iter().collect());
                Ok(!anchor.matches(self, first)?.is_empty())
            }
        }
    }

    /// Whether `source`, a value of this term, is a pattern that occurs in the string.
    fn finds(&self, walk: &mut Walk, source: &[u8], string: &[u8]) -> Result<bool> {
        match self {
            Self::Literal(Literal::String { is_plain: true, pattern, .. }) => match pattern.get() {
                Some(pattern) => pattern.finds(walk, string),
                None => {
                    let compiled = Pattern::compile(walk, source)?;
                    pattern.get_or_init(|| Box::new(compiled)).finds(walk, string)
                }
            },
            Self::Literal(_) => Ok(false),
            Self::Query { .. } => {
                walk.spend(source.len() / BYTES_A_STEP)?;
                let last = match walk.last_pattern.take().filter(|last| *last.0 == *source) {
                    Some(last) => last,
                    None => Box::new((SmallBytes::new(source), Pattern::compile(walk, source)?)),
                };
                let found = last.1.finds(walk, string);
                walk.last_pattern = Some(last);
                found
            }
        }
    }
}

impl Pattern {
    /// Limits on the size of the automaton, the last of which is Redis's. Each comes with the steps
    /// that making one is charged, and those for each [`BYTES_A_STEP`] that it then reads.
    const SIZES: [(usize, usize, usize); 3] =
        [(16 << 10, 500, 1), (512 << 10, 50_000, 16), (10 << 20, 1_000_000, 512)];
    /// The compiler recurses as deeply as the pattern nests, which it limits to 250.
    const STACK: usize = 1 << 20;
    /// At most what the syntax tree takes for a byte of the pattern, as with `\w`'s many ranges.
    const BYTES_A_BYTE: usize = 4 << 10;

    fn compile(walk: &mut Walk, source: &[u8]) -> Result<Self> {
        walk.spend(source.len().saturating_mul(Self::BYTES_A_BYTE / BYTES_A_STEP))?;
        let mut builder = RegexBuilder::new(str::from_utf8(source).unwrap_or_default());
        for (size, steps, steps_a_block) in Self::SIZES {
            walk.spend(steps)?;
            room::fits(2 * size + source.len() * Self::BYTES_A_BYTE)?;
            match stacker::maybe_grow(Self::STACK, 2 * Self::STACK, || {
                builder.size_limit(size).build()
            }) {
                Err(regex::Error::CompiledTooBig(_)) => {}
                built => return Ok(Self { regex: built.ok(), steps_a_block }),
            }
        }
        Ok(Self { regex: None, steps_a_block: 0 })
    }

    fn finds(&self, walk: &mut Walk, string: &[u8]) -> Result<bool> {
        walk.spend(string.len().div_ceil(BYTES_A_STEP).saturating_mul(self.steps_a_block))?;
        let text = str::from_utf8(string).unwrap_or_default();
        Ok(self.regex.as_ref().is_some_and(|regex| regex.is_match(text)))
    }
}

/// Only scalars of one kind have an order.
#[inline]
fn order(left: JsonRef, right: JsonRef) -> Option<Ordering> {
    match (left, right) {
        (JsonRef::Null, JsonRef::Null) => Some(Ordering::Equal),
        (JsonRef::Bool(left), JsonRef::Bool(right)) => Some(left.cmp(&right)),
        (JsonRef::Number(left, _), JsonRef::Number(right, _)) => left.order(right),
        (JsonRef::String(left), JsonRef::String(right)) => Some(left.cmp(right)),
        _ => None,
    }
}

#[inline]
fn any<'a, T>(items: &'a [T], mut holds: impl FnMut(&'a T) -> Result<bool>) -> Result<bool> {
    for item in items {
        if holds(item)? {
            return Ok(true);
        }
    }
    Ok(false)
}
