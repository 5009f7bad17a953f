//! Adding members and changing their scores.

use super::{Builder, Encoding, SortedSet};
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

impl SortedSet {
    /// Become a skiplist now if `count` members alone would pass the listpack's limit.
    #[inline]
    pub fn make_room(&mut self, count: usize, limits: &Limits) {
        if count > limits.zset_max_listpack_entries && self.listpack().is_some() {
            self.unpack();
        }
    }

    /// Set a member's score. Gives what happened and the score, or `None` if a condition forbade it.
    #[inline]
    pub fn update(
        &mut self,
        member: &[u8],
        score: f64,
        conditions: Conditions,
        limits: &Limits,
    ) -> Result<Option<(Updated, f64)>> {
        let Some((place, old)) = self.find(member) else {
            return Ok((!conditions.only_existing).then(|| {
                self.insert(member, score, limits);
                (Updated::Added, score)
            }));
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
        if score == old {
            return Ok(Some((Updated::Same, score)));
        }
        match &mut self.0 {
            Encoding::Linked(list) => list.set_score(place, score),
            Encoding::Packed(packed) => {
                packed.remove_at(place);
                packed.insert(member, score);
            }
        }
        Ok(Some((Updated::Changed, score)))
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
