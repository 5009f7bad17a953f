//! Deleting and trimming entries that consumer groups may still refer to.

use super::group::Name;
use super::{Groups, Node, Stream, StreamId};

/// What to do about the groups that have an entry pending, or have yet to read it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum References {
    /// KEEPREF: remove the entry, and leave its ID pending.
    Keep,
    /// DELREF: remove the entry, and its ID from every pending list.
    Delete,
    /// ACKED: spare the entry.
    Respect,
}

#[derive(Debug, Clone, Copy)]
pub enum Threshold {
    MaxLen(usize),
    MinId(StreamId),
}

#[derive(Debug, Clone, Copy)]
pub struct Trim {
    pub threshold: Threshold,
    /// Stop short rather than split a node.
    pub approximate: bool,
    /// Stop before a node that could take the number removed past this.
    pub limit: usize,
    pub references: References,
}

/// What a removal did, for the append-only log and the replicas.
#[derive(Debug, Default)]
pub struct Removal {
    /// How many entries went from the front.
    pub trimmed: usize,
    /// Those that went one by one.
    pub deleted: Vec<StreamId>,
    /// IDs that are no longer pending, each with its group.
    pub released: Vec<(Name, StreamId)>,
    /// The greatest ID that a trim took out, be it of an entry that was deleted before.
    pub reach: StreamId,
    /// A trim left a node with no live entry, or removed one. A trim to a length would not.
    pub met_empty_node: bool,
    /// A trim met IDs out of order, as there can be once XSETID has gone back past deleted entries.
    pub met_disorder: bool,
}

impl Removal {
    pub fn count(&self) -> usize {
        self.trimmed + self.deleted.len()
    }
}

impl Trim {
    /// Whether the whole of the next node is past the threshold; `None` if the trim stops before it.
    fn takes_whole(self, node: &Node, len: usize, removed: usize) -> Option<bool> {
        let live = node.counts().0;
        let is_wholly_past = match self.threshold {
            Threshold::MaxLen(most) if len <= most => return None,
            Threshold::MaxLen(most) => len - live >= most,
            Threshold::MinId(least) => node.last_stored_id() < least,
        };
        let spares_node =
            self.references == References::Keep && self.approximate && !is_wholly_past;
        (removed + live <= self.limit && !spares_node).then_some(is_wholly_past)
    }

    /// Whether an entry is past the threshold, in a stream that still has `len`.
    fn reaches(self, id: StreamId, len: usize) -> bool {
        match self.threshold {
            Threshold::MaxLen(most) => len > most,
            Threshold::MinId(least) => id < least,
        }
    }
}

impl Stream {
    /// Whether [`Self::trim`] would change anything.
    pub fn needs_trim(&self, trim: Trim) -> bool {
        for node in self.entries.nodes().iter() {
            let Some(is_wholly_past) = trim.takes_whole(node, self.entries.len(), 0) else { break };
            let mut reached =
                node.entries().take_while(|entry| trim.reaches(entry.id, self.entries.len()));
            let has_any = reached.any(|entry| self.groups.allow_removal(entry.id, trim.references));
            if has_any || !is_wholly_past || node.is_empty() {
                return has_any || is_wholly_past;
            }
        }
        false
    }

    /// Whether [`Self::delete`] would change anything; `None` if the groups keep the entry.
    pub fn needs_deletion(&self, id: StreamId, rule: References) -> Option<bool> {
        let is_released = rule == References::Delete && self.groups.holders(id).next().is_some();
        self.groups.allow_removal(id, rule).then(|| is_released || self.entries.get(id).is_some())
    }

    /// Say whether there was such an entry; `None` if the groups keep it from going.
    pub fn delete(&mut self, id: StreamId, rule: References, done: &mut Removal) -> Option<bool> {
        let existed = self.groups.release(id, rule, done).then(|| self.entries.delete(id))?;
        done.deleted.extend(existed.then_some(id));
        Some(existed)
    }

    pub fn trim(&mut self, trim: Trim) -> Removal {
        let Self { entries, groups, .. } = self;
        let (mut done, mut index, mut has_spared) = (Removal::default(), 0, false);
        let is_plain = trim.references == References::Keep;
        while let Some(node) = entries.nodes().get(index) {
            let (live, mut len) = (node.counts().0, entries.len());
            let Some(is_wholly_past) = trim.takes_whole(node, len, done.count()) else { break };
            let passed = is_wholly_past.then(|| node.last_stored_id());
            if let Some(end) = passed {
                done.met_empty_node |= live == 0;
                done.met_disorder |=
                    entries.nodes().get(index + 1).is_some_and(|n| n.base() <= end);
                if is_plain {
                    done.trimmed += live;
                    done.reach = done.reach.max(end);
                    entries.remove_node(index);
                    continue;
                }
            }
            let is_deleted = |id| {
                if !trim.reaches(id, len) {
                    return None;
                }
                let goes = groups.release(id, trim.references, &mut done);
                match (goes, has_spared) {
                    (false, _) => has_spared = true,
                    (true, false) => done.trimmed += 1,
                    (true, true) => done.deleted.push(id),
                }
                if goes {
                    (len, done.reach) = (len - 1, done.reach.max(id));
                }
                Some(goes)
            };
            let removed = entries.edit_node(index, |node| node.delete_where(is_deleted));
            let Some(end) = passed else {
                done.met_empty_node |= removed == live && removed > 0;
                break;
            };
            if removed == live {
                done.reach = done.reach.max(end);
                entries.remove_node(index);
            } else {
                index += 1;
            }
        }
        done
    }
}

impl Groups {
    fn allow_removal(&self, id: StreamId, rule: References) -> bool {
        rule != References::Respect
            || self
                .iter()
                .all(|(_, group)| group.last_id >= id && group.pending().get(&id).is_none())
    }

    /// The groups that have an entry pending.
    fn holders(&self, id: StreamId) -> impl Iterator<Item = &Name> {
        self.iter()
            .filter(move |(_, group)| group.pending().get(&id).is_some())
            .map(|(name, _)| name)
    }

    /// Apply a rule to an entry that is about to be removed, and say whether it may be.
    fn release(&mut self, id: StreamId, rule: References, done: &mut Removal) -> bool {
        if rule == References::Delete {
            let before = done.released.len();
            done.released.extend(self.holders(id).map(|name| (name.clone(), id)));
            for (name, _) in &done.released[before..] {
                self.edit(name, |group| group.acknowledge(id));
            }
        }
        self.allow_removal(id, rule)
    }
}
