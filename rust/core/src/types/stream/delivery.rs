//! Giving entries to a consumer: new ones, its own again, and those of others.

use ahash::AHashMap;

use super::progress::Position;
use super::{Consumer, Entries, Entry, Group, Pending, Stream, StreamId};
use crate::keyspace::Maintenance;

/// One command of one consumer. It only reads, and gathers the changes for [`Group::apply`], so a
/// command that delivers nothing is no write.
pub struct Delivery<'a> {
    entries: &'a Entries,
    group: &'a Group,
    consumer: &'a [u8],
    now: i64,
    changes: Changes,
    /// Whether what has been claimed is still idle, and its number of deliveries; `None` for what
    /// has been dropped. XCLAIM can name an ID twice.
    claimed: AHashMap<StreamId, Option<(bool, u64)>>,
}

#[derive(Debug, Default)]
pub struct Changes {
    pub consumer_is_new: bool,
    /// The entries that the consumer now owns, each with its time and number of deliveries.
    pub assigned: Vec<(StreamId, i64, u64)>,
    /// IDs that were pending although their entries are gone, and are no longer.
    pub dropped: Vec<StreamId>,
    /// The group's new last ID and count of entries read, if it moved on.
    pub position: Option<Position>,
    consumer_is_active: bool,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        !self.consumer_is_new
            && self.assigned.is_empty()
            && self.dropped.is_empty()
            && self.position.is_none()
    }
}

/// The terms of XCLAIM and XAUTOCLAIM.
#[derive(Debug, Clone, Copy, Default)]
pub struct Claim {
    pub min_idle: i64,
    /// Defaults to now.
    pub delivered_at: Option<i64>,
    /// Defaults to one more than before or, if `uncounted`, to as many as before.
    pub deliveries: Option<u64>,
    pub uncounted: bool,
    /// Claim an entry even if it is not pending.
    pub force: bool,
}

/// XAUTOCLAIM looks at this many pending entries for each that it may give.
const ATTEMPTS_PER_CLAIM: usize = 10;

/// The number of deliveries that `XNACK … FATAL` sets, and at which counting stops.
pub const FATAL_DELIVERIES: u64 = i64::MAX as u64;

fn one_more(deliveries: u64) -> u64 {
    deliveries + u64::from(deliveries < FATAL_DELIVERIES)
}

impl<'a> Delivery<'a> {
    pub fn begin(entries: &'a Entries, group: &'a Group, consumer: &'a [u8], now: i64) -> Self {
        let changes = Changes {
            consumer_is_new: group.consumers().get(consumer).is_none(),
            ..Changes::default()
        };
        Self { entries, group, consumer, now, changes, claimed: AHashMap::new() }
    }

    pub fn end(self) -> Changes {
        self.changes
    }

    /// Give up to `count` entries that the group has not seen, and count them.
    pub fn read_new(&mut self, count: usize, no_ack: bool, mut give: impl FnMut(&Entry)) -> usize {
        let (entries, mut first, mut given) = (self.entries, None, 0);
        for entry in entries.after(self.position().0).take(count) {
            let first = *first.get_or_insert_with(|| entries.first_id());
            self.changes.position = Some(entries.advance(self.position(), entry.id, first));
            if !no_ack {
                self.assign(entry.id, self.now, 1);
            }
            give(&entry);
            given += 1;
        }
        self.changes.consumer_is_active |= given > 0 && !no_ack;
        given
    }

    /// Give the consumer its own pending entries again. One that was deleted is only an ID.
    pub fn read_again(
        &mut self,
        after: StreamId,
        count: usize,
        mut give: impl FnMut(StreamId, Option<&Entry>),
    ) -> usize {
        let Some(own) = self.group.consumers().get(self.consumer).map(Consumer::pending) else {
            return 0;
        };
        let ids: Vec<_> = own.skipping(|&id| id <= after).take(count).map(|(id, _)| *id).collect();
        for &id in &ids {
            let entry = self.entries.get(id);
            if entry.is_some() {
                self.assign(id, self.now, one_more(self.group.pending()[&id].deliveries));
            }
            give(id, entry.as_ref());
        }
        ids.len()
    }

    /// Take over the longest idle entries, each given with what was known of it until now.
    pub fn claim_idle(
        &mut self,
        min_idle: i64,
        count: usize,
        mut give: impl FnMut(&Entry, &Pending),
    ) -> usize {
        let (entries, latest) = (self.entries, self.now.saturating_sub(min_idle));
        let idle = self.group.oldest_first().take_while(|&(at, _)| at <= latest);
        let claimed: Vec<_> = idle.filter_map(|(_, id)| entries.get(id)).take(count).collect();
        for entry in &claimed {
            let pending = &self.group.pending()[&entry.id];
            give(entry, pending);
            self.assign(entry.id, self.now, one_more(pending.deliveries));
            self.changes.consumer_is_active = true;
        }
        claimed.len()
    }

    /// Take over an entry, if the terms allow.
    pub fn claim(&mut self, id: StreamId, terms: Claim) -> Option<Entry<'a>> {
        let stored = || {
            let pending = self.group.pending().get(&id)?;
            Some((pending.is_idle_for(terms.min_idle, self.now), pending.deliveries))
        };
        let pending = self.claimed.get(&id).copied().unwrap_or_else(stored);
        let Some(entry) = self.entries.get(id) else {
            self.changes.dropped.extend(pending.map(|_| id));
            self.claimed.insert(id, None);
            return None;
        };
        let before = match pending {
            Some((true, deliveries)) => deliveries,
            None if terms.force => 1,
            _ => return None,
        };
        let deliveries = if terms.uncounted { before } else { one_more(before) };
        let delivered_at = terms.delivered_at.unwrap_or(self.now);
        let deliveries = terms.deliveries.unwrap_or(deliveries);
        self.assign(id, delivered_at, deliveries);
        let is_still_idle = self.now.saturating_sub(delivered_at).max(0) >= terms.min_idle;
        self.claimed.insert(id, Some((is_still_idle, deliveries)));
        self.changes.consumer_is_active = true;
        Some(entry)
    }

    /// Claim or drop up to `count` pending entries from `start` on, and give the ID to go on from.
    pub fn claim_from(
        &mut self,
        start: StreamId,
        count: usize,
        terms: Claim,
        mut give: impl FnMut(&Entry),
    ) -> Option<StreamId> {
        let mut next = self.group.pending().skipping(|&id| id < start).next().map(|(id, _)| *id);
        for _ in 0..count.saturating_mul(ATTEMPTS_PER_CLAIM) {
            if self.changes.assigned.len() + self.changes.dropped.len() == count {
                break;
            }
            let id = next?;
            self.claim(id, terms).inspect(&mut give);
            next = self.group.pending().skipping(|&each| each <= id).next().map(|(id, _)| *id);
        }
        next
    }

    /// Move the group on to `id`, unless it is there already.
    pub fn skip_to(&mut self, id: StreamId) {
        let (last_id, entries_read) = self.position();
        if id > last_id {
            self.changes.position = Some((id, entries_read));
        }
    }

    fn assign(&mut self, id: StreamId, delivered_at: i64, deliveries: u64) {
        self.changes.assigned.push((id, delivered_at, deliveries));
    }

    fn position(&self) -> Position {
        self.changes.position.unwrap_or((self.group.last_id, self.group.entries_read))
    }
}

impl Group {
    /// Make the changes of a [`Delivery`], and create its consumer if need be.
    pub fn apply(&mut self, consumer: &[u8], now: i64, changes: &Changes) {
        if changes.consumer_is_new {
            self.add_consumer(consumer, now, None);
        }
        if let Some(consumer) = self.consumer_mut(consumer) {
            consumer.seen_at = now;
            consumer.active_at =
                if changes.consumer_is_active { Some(now) } else { consumer.active_at };
        }
        for &(id, delivered_at, deliveries) in &changes.assigned {
            self.assign(id, consumer, delivered_at, deliveries);
        }
        changes.dropped.iter().for_each(|&id| _ = self.acknowledge(id));
        if let Some(position) = changes.position {
            (self.last_id, self.entries_read) = position;
        }
    }

    /// Whether reading new entries would do nothing but count the consumer as seen.
    pub fn has_nothing_for(
        &self,
        entries: &Entries,
        consumer: &[u8],
        now: i64,
        min_idle: Option<i64>,
    ) -> bool {
        let may_claim = min_idle.is_some_and(|idle| {
            self.oldest_delivery(entries).is_some_and(|at| at <= now.saturating_sub(idle))
        });
        self.consumers().get(consumer).is_some()
            && !may_claim
            && entries.after(self.last_id).next().is_none()
    }

    /// When the longest idle entry that still exists was delivered.
    pub fn oldest_delivery(&self, entries: &Entries) -> Option<i64> {
        self.oldest_first().find(|&(_, id)| entries.get(id).is_some()).map(|(at, _)| at)
    }
}

/// Index a group's pending entries by their time of delivery, before a search for idle ones.
pub struct IndexByAge<'a> {
    pub group: &'a [u8],
}

impl Maintenance<Stream> for IndexByAge<'_> {
    #[inline]
    fn is_needed(&self, stream: &Stream) -> bool {
        stream.groups.get(self.group).is_some_and(|group| !group.is_indexed_by_age())
    }

    fn apply(self, stream: &mut Stream) {
        stream.groups.edit(self.group, Group::index_by_age);
    }
}

/// Note when a consumer last asked for entries, which Redis does not log either.
pub struct Seen<'a> {
    pub group: &'a [u8],
    pub consumer: &'a [u8],
    pub now: i64,
}

impl Maintenance<Stream> for Seen<'_> {
    #[inline]
    fn is_needed(&self, stream: &Stream) -> bool {
        let group = stream.groups.get(self.group);
        group
            .and_then(|it| it.consumers().get(self.consumer))
            .is_some_and(|it| it.seen_at != self.now)
    }

    fn apply(self, stream: &mut Stream) {
        stream
            .groups
            .edit(self.group, |group| group.apply(self.consumer, self.now, &Changes::default()));
    }
}
