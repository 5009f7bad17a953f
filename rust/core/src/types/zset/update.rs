//! Adding members and changing their scores.

use super::{Builder, Encoding, SortedSet};
use crate::keyspace::Maintenance;
use crate::structures::listpack::Listpack;
use crate::types::{Limits, Type};
use crate::{Error, Result};

/// ZADD's options.
#[derive(Debug, Clone, Copy, Default)]
pub struct Conditions {
    pub only_new: bool,
    pub only_existing: bool,
    pub only_greater: bool,
    pub only_less: bool,
    /// The score is added to the old one.
    pub increment: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Updated {
    Added,
    Changed,
    Same,
}

/// What giving a member a score does.
#[derive(Debug, Clone, Copy)]
pub struct Update<'m> {
    pub outcome: Updated,
    pub score: f64,
    member: &'m [u8],
    place: usize,
}

impl SortedSet {
    /// Work out what setting a member's score would do; `None` if a condition forbids it.
    #[inline]
    pub fn plan<'m>(
        &self,
        member: &'m [u8],
        score: f64,
        conditions: Conditions,
    ) -> Result<Option<Update<'m>>> {
        let Some((place, old)) = self.find(member) else {
            let update = Update { outcome: Updated::Added, score, member, place: 0 };
            return Ok((!conditions.only_existing).then_some(update));
        };
        if conditions.only_new {
            return Ok(None);
        }
        let score = if conditions.increment { old + score } else { score };
        if score.is_nan() {
            return Err(Error::new("ERR resulting score is not a number (NaN)"));
        }
        if (conditions.only_greater && score <= old) || (conditions.only_less && score >= old) {
            return Ok(None);
        }
        let outcome = if score == old { Updated::Same } else { Updated::Changed };
        Ok(Some(Update { outcome, score, member, place }))
    }

    /// Carry out a plan that was made since the last change.
    #[inline]
    pub fn apply(&mut self, update: Update, limits: &Limits) {
        let Update { outcome, score, member, place } = update;
        match (outcome, &mut self.0) {
            (Updated::Same, _) => {}
            (Updated::Added, _) => self.insert(member, score, limits),
            (Updated::Changed, Encoding::Linked(list)) => list.set_score(place, score),
            (Updated::Changed, Encoding::Packed(packed)) => {
                packed.remove_at(place);
                packed.insert(member, score);
            }
        }
    }

    fn insert(&mut self, member: &[u8], score: f64, limits: &Limits) {
        if let Encoding::Packed(packed) = &self.0
            && (packed.len() >= limits.zset_max_listpack_entries
                || member.len() > limits.zset_max_listpack_value
                || packed.0.end() + member.len() >= Listpack::LARGEST)
        {
            self.unpack();
        }
        match &mut self.0 {
            Encoding::Packed(packed) => packed.insert(member, score),
            Encoding::Linked(list) => list.insert(member, score),
        }
    }

    #[cold]
    fn unpack(&mut self) {
        *self = self.iter().collect::<Builder>().link();
    }
}

/// Become a skiplist, if so many members alone would pass the listpack's limit.
pub struct Expect<'a>(pub usize, pub &'a Limits);

impl Maintenance<SortedSet> for Expect<'_> {
    #[inline]
    fn is_needed(&self, zset: &SortedSet) -> bool {
        self.0 > self.1.zset_max_listpack_entries && zset.listpack().is_some()
    }

    fn apply(self, zset: &mut SortedSet) {
        zset.unpack();
    }
}
