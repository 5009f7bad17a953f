//! How far a group has read, counted in entries. Deleting from the middle can make that unknown.

use super::{Entries, Group, StreamId};

/// A group's last ID, and its count of entries read.
pub type Position = (StreamId, Option<u64>);

impl Entries {
    /// How many entries were ever added up to and including `id`, if that can be told.
    pub fn entries_through(&self, id: StreamId) -> Option<u64> {
        let (history, added) = (self.history, self.history.entries_added);
        if added == 0 || (self.is_empty() && id <= history.last_id) {
            return Some(added);
        }
        if id > history.last_id || (id != StreamId::MIN && id < history.max_deleted_id) {
            return None;
        }
        if id == history.last_id {
            return Some(added);
        }
        let (first, trimmed) = (self.first_id(), added.saturating_sub(self.len() as u64));
        (history.max_deleted_id < first && id <= first).then(|| trimmed + u64::from(id == first))
    }

    /// How many entries a group has yet to be given.
    pub fn lag(&self, group: &Group) -> Option<i64> {
        let (history, first) = (self.history, self.first_id());
        if history.entries_added == 0 || self.is_empty() {
            return Some(0);
        }
        if group.last_id < first && history.max_deleted_id < first {
            return Some(self.len() as i64);
        }
        let counted = group.entries_read.filter(|_| !self.may_have_gaps_from(group.last_id));
        let read = counted.or_else(|| self.entries_through(group.last_id))?;
        Some(history.entries_added.wrapping_sub(read) as i64)
    }

    /// Where a group stands after the next entry, which is `id`. `first` is that of the stream.
    pub(super) fn advance(
        &self,
        (last_id, read): Position,
        id: StreamId,
        first: StreamId,
    ) -> Position {
        let is_in_step = last_id >= first && !self.may_have_gaps_from(last_id);
        match read {
            Some(read) if is_in_step => (id, Some(read.saturating_add(1))),
            _ if self.history.entries_added > 0 => (id, self.entries_through(id)),
            _ => (id, read),
        }
    }

    fn may_have_gaps_from(&self, id: StreamId) -> bool {
        let deleted = self.history.max_deleted_id;
        !self.is_empty() && deleted != StreamId::MIN && deleted >= id
    }
}
