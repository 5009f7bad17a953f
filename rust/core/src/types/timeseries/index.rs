//! The index that finds a database's series by their labels.
//!
//! Each series with labels has a number. One B-tree holds `(hash of a label, number)` for every
//! label, in 8 bytes, so a value that only one series has costs no more than a common one. Hashes
//! may collide: they only propose candidates, and a candidate's own labels decide.

use std::collections::BTreeSet;

use ahash::RandomState;

use super::Series;
use super::labels::{Labels, Matcher};
use crate::keyspace::{Db, Entry, SecondaryIndex, Table};
use crate::structures::SmallBytes;
use crate::structures::dict::Dict;
use crate::{Result, room};

/// What a posting takes, in B-tree nodes that are about two thirds full.
const POSTING: usize = 16;

#[derive(Default)]
struct LabelIndex {
    /// A series' number is its position here.
    series: Dict<Labels>,
    postings: BTreeSet<(u32, u32)>,
    hasher: RandomState,
}

/// The keys of the series that satisfy every matcher, in order, with those that have expired but
/// are still there. Some matcher must ask for certain values, or nothing is found.
pub fn matching_keys(db: &mut Db, matchers: &[Matcher]) -> Result<Vec<SmallBytes>> {
    let index = db.secondary_index(LabelIndex::with_room_for)?;
    let candidates = index.candidates(matchers);
    room::fits(candidates.len() * room::ITEM)?;
    let mut keys: Vec<_> = (candidates.into_iter().map(|number| index.series.at(number as usize)))
        .filter(|(_, labels)| matchers.iter().all(|matcher| matcher.matches(labels)))
        .map(|(key, _)| SmallBytes::new(key))
        .collect();
    keys.sort_unstable();
    Ok(keys)
}

fn labels_of(entry: &Entry) -> Option<&Labels> {
    entry.as_object::<Series>().ok().map(Series::labels)
}

impl LabelIndex {
    fn with_room_for(table: &Table) -> Result<Self> {
        let all = table.entries().filter_map(labels_of);
        room::claim(all.map(|labels| room::ITEM + labels.pairs().len() * POSTING).sum())?;
        Ok(Self::default())
    }

    fn hash(&self, name: &[u8], value: &[u8]) -> u32 {
        self.hasher.hash_one((name, value)) as u32
    }

    /// The numbers that the most selective matcher proposes, each once.
    fn candidates(&self, matchers: &[Matcher]) -> Vec<u32> {
        let mut lists: Vec<_> = matchers.iter().filter_map(|it| self.proposed_by(it)).collect();
        // Walking all the lists in step finds the shortest without going through the others.
        let mut found = vec![Vec::new(); lists.len()];
        for at in (0..lists.len()).cycle() {
            let Some(number) = lists[at].next() else {
                let mut numbers = found.swap_remove(at);
                numbers.sort_unstable();
                numbers.dedup();
                return numbers;
            };
            found[at].push(number);
        }
        Vec::new()
    }

    fn proposed_by<'a>(&'a self, matcher: &'a Matcher) -> Option<impl Iterator<Item = u32> + 'a> {
        let values = matcher.values.as_ref().filter(|_| !matcher.is_negated)?;
        let hashes = values.iter().map(|value| self.hash(&matcher.name, value));
        Some(
            hashes
                .flat_map(|hash| self.postings.range((hash, 0)..=(hash, u32::MAX)))
                .map(|it| it.1),
        )
    }

    fn set_postings(&mut self, number: usize, are_present: bool) {
        for [name, value] in self.series.at(number).1.pairs() {
            let posting = (self.hash(name, value), number as u32);
            if are_present {
                self.postings.insert(posting);
            } else {
                self.postings.remove(&posting);
            }
        }
    }

    /// The last series takes over the number of the one that goes.
    fn remove(&mut self, number: usize) {
        let last = self.series.len() - 1;
        self.set_postings(number, false);
        self.set_postings(last, false);
        self.series.remove_at(number);
        if number < last {
            self.set_postings(number, true);
        }
    }
}

impl SecondaryIndex for LabelIndex {
    fn covers(&self, entry: &Entry) -> bool {
        labels_of(entry).is_some_and(|labels| !labels.is_empty())
    }

    fn is_outdated_by_edit(&self, entry: &Entry) -> bool {
        let relabelled = entry.as_object::<Series>().ok().filter(|series| series.was_relabelled);
        relabelled.is_some_and(|series| match self.series.get(entry.key()) {
            Some(indexed) => !indexed.is(&series.labels),
            None => !series.labels.is_empty(),
        })
    }

    fn update(&mut self, key: &[u8], entry: Option<&Entry>) {
        if let Some(number) = self.series.position(key) {
            self.remove(number);
        }
        if let Some(labels) = entry.and_then(labels_of) {
            let (number, _) = self.series.find_or_add(key, || labels.clone());
            self.set_postings(number, true);
        }
    }

    fn heap_size(&self) -> usize {
        self.series.heap_size() + self.postings.len() * POSTING
    }
}
