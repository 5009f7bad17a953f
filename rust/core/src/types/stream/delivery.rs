//! Giving entries to a consumer: new ones, its own again, and those of others.

use super::{Entry, Group, Log, Pending, StreamId};

/// One command of one consumer. It gathers what changed, for the log and the replicas.
pub struct Visit<'a> {
    log: &'a Log,
    group: &'a mut Group,
    consumer: &'a [u8],
    now: i64,
    changes: Changes,
}

#[derive(Debug, Default)]
pub struct Changes {
    pub consumer_is_new: bool,
    /// The entries that the consumer now owns, each with its time and number of deliveries.
    pub assigned: Vec<(StreamId, i64, u64)>,
    /// IDs that were pending although their entries are gone, and are no longer.
    pub dropped: Vec<StreamId>,
    /// The group's new last ID and count of entries read, if it moved on.
    pub position: Option<(StreamId, Option<u64>)>,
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

impl<'a> Visit<'a> {
    /// Creates the consumer if need be.
    pub fn begin(log: &'a Log, group: &'a mut Group, consumer: &'a [u8], now: i64) -> Self {
        let consumer_is_new = group.add_consumer(consumer, now, None);
        if let Some(consumer) = group.consumer_mut(consumer) {
            consumer.seen_at = now;
        }
        Self {
            log,
            group,
            consumer,
            now,
            changes: Changes { consumer_is_new, ..Changes::default() },
        }
    }

    pub fn end(self) -> Changes {
        self.changes
    }

    /// Give up to `count` entries that the group has not seen, and count them.
    pub fn read_new(&mut self, count: usize, no_ack: bool, mut give: impl FnMut(&Entry)) -> usize {
        let (log, mut first, mut given) = (self.log, None, 0);
        for entry in log.after(self.group.last_id).take(count) {
            log.advance(self.group, entry.id, *first.get_or_insert_with(|| log.first_id()));
            if !no_ack {
                self.assign(entry.id, self.now, 1);
            }
            give(&entry);
            given += 1;
        }
        if given > 0 {
            self.note_position();
            if !no_ack {
                self.note_activity();
            }
        }
        given
    }

    /// Give the consumer its own pending entries again. One that was deleted is only an ID.
    pub fn read_again(
        &mut self,
        after: StreamId,
        count: usize,
        mut give: impl FnMut(StreamId, Option<&Entry>),
    ) -> usize {
        let own = self.group.consumers()[self.consumer].pending();
        let ids: Vec<_> = own.skipping(|&id| id <= after).take(count).map(|(id, _)| *id).collect();
        for &id in &ids {
            let entry = self.log.get(id);
            if entry.is_some() {
                self.assign(id, self.now, self.group.pending()[&id].deliveries.saturating_add(1));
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
        let (log, latest) = (self.log, self.now.saturating_sub(min_idle));
        let idle = self.group.oldest_first().take_while(|&(at, _)| at <= latest);
        let entries: Vec<_> = idle.filter_map(|(_, id)| log.get(id)).take(count).collect();
        for entry in &entries {
            let pending = &self.group.pending()[&entry.id];
            give(entry, pending);
            self.assign(entry.id, self.now, pending.deliveries.saturating_add(1));
            self.note_activity();
        }
        entries.len()
    }

    /// Take over an entry, if the terms allow.
    pub fn claim(&mut self, id: StreamId, terms: Claim) -> Option<Entry<'a>> {
        let Some(entry) = self.log.get(id) else {
            self.changes.dropped.extend(self.group.acknowledge(id).then_some(id));
            return None;
        };
        let before = match self.group.pending().get(&id) {
            Some(pending) if pending.idle(self.now) >= terms.min_idle => pending.deliveries,
            None if terms.force => 1,
            _ => return None,
        };
        let deliveries = before.saturating_add((!terms.uncounted).into());
        let delivered_at = terms.delivered_at.unwrap_or(self.now);
        self.assign(id, delivered_at, terms.deliveries.unwrap_or(deliveries));
        self.note_activity();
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
        if id > self.group.last_id {
            self.group.last_id = id;
            self.note_position();
        }
    }

    fn assign(&mut self, id: StreamId, delivered_at: i64, deliveries: u64) {
        self.group.assign(id, self.consumer, delivered_at, deliveries);
        self.changes.assigned.push((id, delivered_at, deliveries));
    }

    fn note_position(&mut self) {
        self.changes.position = Some((self.group.last_id, self.group.entries_read));
    }

    fn note_activity(&mut self) {
        if let Some(consumer) = self.group.consumer_mut(self.consumer) {
            consumer.active_at = Some(self.now);
        }
    }
}

impl Group {
    /// Count a consumer as seen, and say whether that is all that reading new entries would do.
    pub fn look_in_vain(
        &mut self,
        log: &Log,
        consumer: &[u8],
        now: i64,
        min_idle: Option<i64>,
    ) -> bool {
        let is_known = self.consumer_mut(consumer).map(|known| known.seen_at = now).is_some();
        let may_claim = min_idle.is_some_and(|idle| {
            self.oldest_delivery(log).is_some_and(|at| at <= now.saturating_sub(idle))
        });
        is_known && !may_claim && log.after(self.last_id).next().is_none()
    }

    /// When the longest idle entry that still exists was delivered.
    pub fn oldest_delivery(&mut self, log: &Log) -> Option<i64> {
        self.oldest_first().find(|&(_, id)| log.get(id).is_some()).map(|(at, _)| at)
    }
}
