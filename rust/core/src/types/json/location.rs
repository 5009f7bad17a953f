//! Where a value is in its document.

use std::cmp::{Ordering, Reverse};
use std::ops::Deref;

use smallvec::SmallVec;

use crate::structures::SmallBytes;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    Name(SmallBytes),
    Index(usize),
}

/// The steps from the root. It borrows nothing, so it may lead nowhere once the document has changed.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Location(pub(super) SmallVec<[Step; 3]>);

impl Location {
    /// An order in which edits do not move each other's values: what lies within a value comes
    /// before it, and later elements come before earlier ones.
    ///
    /// The order in which an object's members are removed decides that of the rest. So this is
    /// Redis's to the letter, which takes a name of digits for an index.
    pub fn editing_order(&self, other: &Self) -> Ordering {
        match self.iter().zip(other.iter()).find(|(left, right)| left != right) {
            Some((left, right)) => left.rank().cmp(&right.rank()),
            None => other.len().cmp(&self.len()),
        }
    }

    /// Put locations in editing order, without those that lie within another.
    pub fn keep_outermost(locations: &mut Vec<Self>) {
        locations.sort_by(|left, right| right.editing_order(left));
        locations.dedup_by(|inner, outer| inner.len() > outer.len() && inner.starts_with(outer));
        locations.reverse();
    }
}

impl Step {
    fn rank(&self) -> (Option<Reverse<usize>>, &[u8]) {
        match self {
            Self::Index(index) => (Some(Reverse(*index)), b""),
            Self::Name(name) => {
                (str::from_utf8(name).ok().and_then(|name| name.parse().ok()).map(Reverse), name)
            }
        }
    }
}

impl Deref for Location {
    type Target = [Step];

    #[inline]
    fn deref(&self) -> &[Step] {
        &self.0
    }
}
