//! JSONPath in RedisJSON's dialect, and its legacy paths.
//!
//! Writes reach the log and the replicas as they were sent, so a path must select exactly what it
//! does in Redis. That includes Redis's oddities, each of which is named where it is kept.

mod filter;
mod parser;
mod walk;

use std::ops::ControlFlow;

use smallvec::SmallVec;

use self::filter::Filter;
use self::walk::Walk;
use super::location::Location;
use super::value::JsonRef;
use crate::structures::SmallBytes;
use crate::{Error, Result, room};

/// A path may match a value many times, or one value within another. All that it matches may be so
/// much larger than the document.
const MOST_REPEATED: usize = 512 << 20;
const TOO_MUCH_MATCHED: Error =
    Error::new("ERR the values that the path matches exceed the document by more than 512 MB");
/// What keeping a match costs, in steps of a walk.
const STEPS_A_MATCH: usize = 8;

pub type Matches<'a> = SmallVec<[JsonRef<'a>; 2]>;

pub struct Path {
    selectors: Selectors,
    is_limited: bool,
}

type Selectors = SmallVec<[Selector; 3]>;

enum Selector {
    Names(SmallVec<[SmallBytes; 1]>),
    Indexes(SmallVec<[i64; 1]>),
    Slice {
        start: i64,
        end: i64,
        step: usize,
    },
    Children,
    /// The value itself, and all that lie within it.
    Descent,
    Filter(Box<Filter>),
}

impl Path {
    pub fn parse(text: &[u8]) -> Result<Self> {
        Ok(Self { selectors: parser::parse(text)?, is_limited: true })
    }

    /// Whether [`Self::parse`] failed for the syntax, and not for a limit.
    pub fn is_malformed(error: &Error) -> bool {
        error.text().starts_with(parser::MALFORMED)
    }

    /// Whether it is written as for RedisJSON 1. Commands then reply with one value, not an array.
    #[inline]
    pub fn is_legacy(text: &[u8]) -> bool {
        !matches!(text, [b'$'] | [b'$', b'.' | b'[', ..])
    }

    #[inline]
    pub fn is_root(text: &[u8]) -> bool {
        matches!(text, b"$" | b".")
    }

    /// Lift the limit on steps, for a write that a master has already made.
    pub fn unlimited(self) -> Self {
        Self { is_limited: false, ..self }
    }

    /// Whether it names at most one value, whatever the document.
    pub fn is_static(&self) -> bool {
        self.selectors.iter().all(|selector| match selector {
            Selector::Names(names) => names.len() == 1,
            Selector::Indexes(indexes) => indexes.len() == 1,
            _ => false,
        })
    }

    /// If it ends with the name of one member: the path of that member's object, and the name.
    pub fn into_parent(mut self) -> Result<(Self, SmallBytes), Box<Self>> {
        if let Some(Selector::Names(names)) = self.selectors.last_mut()
            && names.len() == 1
        {
            let name = names.remove(0);
            self.selectors.pop();
            return Ok((self, name));
        }
        Err(Box::new(self))
    }

    pub fn first<'a>(&self, root: JsonRef<'a>) -> Result<Option<JsonRef<'a>>> {
        self.walk(root).first(&self.selectors, root)
    }

    /// Every match, in order.
    pub fn select<'a>(&self, root: JsonRef<'a>) -> Result<Matches<'a>> {
        self.walk(root).collect(&self.selectors, root)
    }

    /// Where each match is. One that is not `wanted` leaves a gap.
    pub fn locate(
        &self,
        root: JsonRef,
        wanted: impl Fn(JsonRef) -> bool,
    ) -> Result<Vec<Option<Location>>> {
        let mut locations = Vec::new();
        self.walk(root).run(&self.selectors, root, &mut |walk, value, trail| {
            walk.spend(STEPS_A_MATCH)?;
            room::reserve(&mut locations, 1)?;
            locations.push(wanted(value).then(|| walk.location(trail)).transpose()?);
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(locations)
    }

    /// Refuse matches that would take far longer to read through than their document.
    pub fn check_size<'m, 'a: 'm>(
        root: JsonRef,
        matches: impl IntoIterator<Item = &'m JsonRef<'a>>,
    ) -> Result<()> {
        let size =
            matches.into_iter().fold(0_usize, |size, value| size.saturating_add(value.size()));
        if size.saturating_sub(root.size()) <= MOST_REPEATED {
            Ok(())
        } else {
            Err(TOO_MUCH_MATCHED)
        }
    }

    #[inline]
    fn walk(&self, root: JsonRef) -> Walk {
        if self.is_limited { Walk::limited_for(root) } else { Walk::unlimited() }
    }
}
