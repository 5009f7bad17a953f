//! Deleting and trimming entries that consumer groups may still refer to.

use super::group::Name;
use super::{Groups, Stream, StreamId};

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

/// What a removal did, for the log and the replicas.
#[derive(Debug, Default)]
pub struct Removal {
    /// How many entries went from the front.
    pub trimmed: usize,
    /// Those that went one by one.
    pub deleted: Vec<StreamId>,
    /// IDs that are no longer pending, each with its group.
    pub released: Vec<(Name, StreamId)>,
}

impl Removal {
    pub fn count(&self) -> usize {
        self.trimmed + self.deleted.len()
    }
}

impl Stream {
    /// Say whether there was such an entry; `None` if the groups keep it from going.
    pub fn delete(&mut self, id: StreamId, rule: References, done: &mut Removal) -> Option<bool> {
        let existed = self.groups.let_go(id, rule, done).then(|| self.log.delete(id))?;
        done.deleted.extend(existed.then_some(id));
        Some(existed)
    }

    pub fn trim(&mut self, trim: Trim) -> Removal {
        let Self { log, groups } = self;
        let (mut done, mut index, mut has_spared) = (Removal::default(), 0, false);
        let is_plain = trim.references == References::Keep;
        while let Some(node) = log.nodes().get(index) {
            let (live, mut len) = (node.counts().0, log.len());
            let is_wholly_past = match trim.threshold {
                Threshold::MaxLen(most) if len <= most => break,
                Threshold::MaxLen(most) => len - live >= most,
                Threshold::MinId(least) => node.last_stored_id() < least,
            };
            if done.count() + live > trim.limit || (is_plain && trim.approximate && !is_wholly_past)
            {
                break;
            }
            if is_plain && is_wholly_past {
                done.trimmed += live;
                log.remove_node(index);
                continue;
            }
            let doomed = |id| {
                match trim.threshold {
                    Threshold::MaxLen(most) if len <= most => return None,
                    Threshold::MinId(least) if id >= least => return None,
                    _ => {}
                }
                let goes = groups.let_go(id, trim.references, &mut done);
                match (goes, has_spared) {
                    (false, _) => has_spared = true,
                    (true, false) => done.trimmed += 1,
                    (true, true) => done.deleted.push(id),
                }
                len -= usize::from(goes);
                Some(goes)
            };
            let removed = log.edit_node(index, |node| node.delete_where(doomed));
            match (is_wholly_past, removed == live) {
                (false, _) => break,
                (true, true) => log.remove_node(index),
                (true, false) => index += 1,
            }
        }
        done
    }
}

impl Groups {
    /// Apply a rule to an entry that is about to be removed, and say whether it may be.
    fn let_go(&mut self, id: StreamId, rule: References, done: &mut Removal) -> bool {
        match rule {
            References::Keep => true,
            References::Respect => self
                .iter()
                .all(|(_, group)| group.last_id >= id && !group.pending().contains_key(&id)),
            References::Delete => {
                self.edit_all(|name, group| {
                    done.released.extend(group.acknowledge(id).then(|| (name.clone(), id)));
                });
                true
            }
        }
    }
}
