//! A consumer group: where it has read to, and which consumer owes each acknowledgement.
//!
//! Every pending ID is in the group's map. It is also in the set of exactly one consumer, its owner,
//! or else in the queue of those that XNACK has released.

use std::sync::Arc;

use super::StreamId;
use crate::memory;
use crate::structures::PagedMap;

pub type Name = Arc<[u8]>;

/// An entry that was delivered and has not been acknowledged.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pending {
    /// `None` once it has been released.
    pub owner: Option<Name>,
    /// 0 once it has been released.
    pub delivered_at: i64,
    pub deliveries: u64,
    /// Orders releases, and the deliveries of one millisecond.
    turn: u64,
}

#[derive(Clone)]
pub struct Consumer {
    /// When it last asked for entries.
    pub seen_at: i64,
    /// When it was last given any.
    pub active_at: Option<i64>,
    pending: PagedMap<StreamId, ()>,
}

#[derive(Clone, Default)]
pub struct Group {
    pub last_id: StreamId,
    pub entries_read: Option<u64>,
    pending: PagedMap<StreamId, Pending>,
    consumers: PagedMap<Name, Consumer>,
    /// The pending IDs that have no owner, by turn.
    released: PagedMap<u64, StreamId>,
    /// The others, in order of delivery. Kept only once a reader has asked for idle entries.
    by_age: Option<PagedMap<(i64, u64, StreamId), ()>>,
    last_turn: u64,
    /// What the consumers' names and pending sets have allocated.
    consumer_bytes: usize,
}

impl Pending {
    pub fn idle(&self, now: i64) -> i64 {
        now.saturating_sub(self.delivered_at).max(0)
    }

    /// A released entry counts as idle for any time.
    pub fn is_idle_for(&self, least: i64, now: i64) -> bool {
        self.owner.is_none() || self.idle(now) >= least
    }

    fn age(&self, id: StreamId) -> (i64, u64, StreamId) {
        (self.delivered_at, self.turn, id)
    }
}

impl Consumer {
    pub fn pending(&self) -> &PagedMap<StreamId, ()> {
        &self.pending
    }
}

impl Group {
    pub fn new(last_id: StreamId, entries_read: Option<u64>) -> Self {
        Self { last_id, entries_read, ..Self::default() }
    }

    pub fn pending(&self) -> &PagedMap<StreamId, Pending> {
        &self.pending
    }

    pub fn consumers(&self) -> &PagedMap<Name, Consumer> {
        &self.consumers
    }

    /// The pending IDs that have no owner, in the order of their release.
    pub fn released(&self) -> impl Iterator<Item = StreamId> {
        self.released.iter().map(|(_, id)| *id)
    }

    pub fn released_count(&self) -> usize {
        self.released.len()
    }

    /// Add a consumer, unless there is one of that name.
    pub fn add_consumer(&mut self, name: &[u8], seen_at: i64, active_at: Option<i64>) -> bool {
        let is_new = self.consumers.get(name).is_none();
        if is_new {
            let consumer = Consumer { seen_at, active_at, pending: PagedMap::default() };
            self.consumers.insert(name.into(), consumer);
            self.consumer_bytes += name_cost(name);
        }
        is_new
    }

    /// Remove a consumer, and count the pending entries that go with it.
    pub fn remove_consumer(&mut self, name: &[u8]) -> Option<usize> {
        let consumer = self.consumers.remove(name)?;
        self.consumer_bytes -= name_cost(name) + consumer.pending.heap_size();
        Some(consumer.pending.keys().filter(|&&id| self.acknowledge(id)).count())
    }

    /// Say whether the entry was pending.
    pub fn acknowledge(&mut self, id: StreamId) -> bool {
        self.pending.remove(&id).inspect(|pending| self.unlink(id, pending)).is_some()
    }

    /// Make an entry pending for a consumer that exists, whoever had it before.
    pub fn assign(&mut self, id: StreamId, owner: &[u8], delivered_at: i64, deliveries: u64) {
        self.last_turn += 1;
        self.assign_in_turn(id, owner, (delivered_at, self.last_turn), deliveries);
    }

    /// Make an entry pending for no consumer, and the first to be claimed after those like it.
    pub fn release(&mut self, id: StreamId, deliveries: u64) {
        self.last_turn += 1;
        self.replace(
            id,
            Pending { owner: None, delivered_at: 0, deliveries, turn: self.last_turn },
        );
        self.released.insert(self.last_turn, id);
    }

    /// Entries of the same time and turn are in order of ID.
    pub(super) fn assign_in_turn(
        &mut self,
        id: StreamId,
        owner: &[u8],
        (delivered_at, turn): (i64, u64),
        deliveries: u64,
    ) {
        let (name, _) = self.consumers.get_key_value(owner).expect("the consumer was added");
        let pending = Pending { owner: Some(name.clone()), delivered_at, deliveries, turn };
        let age = pending.age(id);
        self.replace(id, pending);
        self.edit_owned(owner, |owned| owned.insert(id, ()));
        if let Some(by_age) = &mut self.by_age {
            by_age.insert(age, ());
        }
    }

    pub(super) fn consumer_mut(&mut self, name: &[u8]) -> Option<&mut Consumer> {
        self.consumers.get_mut(name)
    }

    /// The times of delivery and the IDs of pending entries, released ones and then the oldest
    /// first. They must be indexed.
    pub(super) fn oldest_first(&self) -> impl Iterator<Item = (i64, StreamId)> {
        let owned = self.by_age.as_ref().expect("`IndexByAge` comes first").keys();
        self.released().map(|id| (0, id)).chain(owned.map(|&(at, _, id)| (at, id)))
    }

    pub(super) fn is_indexed_by_age(&self) -> bool {
        self.by_age.is_some()
    }

    pub(super) fn index_by_age(&mut self) {
        let mut by_age = PagedMap::default();
        for (id, pending) in self.pending.iter().filter(|(_, pending)| pending.owner.is_some()) {
            by_age.insert(pending.age(*id), ());
        }
        self.by_age = Some(by_age);
    }

    pub(super) fn heap_size(&self) -> usize {
        let by_age = self.by_age.as_ref().map_or(0, PagedMap::heap_size);
        let pending = self.pending.heap_size() + self.released.heap_size() + by_age;
        pending + self.consumers.heap_size() + self.consumer_bytes
    }

    /// Change the pending set of a consumer, if it still exists.
    fn edit_owned<T>(&mut self, name: &[u8], edit: impl FnOnce(&mut PagedMap<StreamId, ()>) -> T) {
        if let Some(consumer) = self.consumers.get_mut(name) {
            self.consumer_bytes -= consumer.pending.heap_size();
            edit(&mut consumer.pending);
            self.consumer_bytes += consumer.pending.heap_size();
        }
    }

    fn replace(&mut self, id: StreamId, pending: Pending) {
        if let Some(previous) = self.pending.insert(id, pending) {
            self.unlink(id, &previous);
        }
    }

    fn unlink(&mut self, id: StreamId, pending: &Pending) {
        let Some(owner) = &pending.owner else {
            self.released.remove(&pending.turn);
            return;
        };
        self.edit_owned(owner, |owned| owned.remove(&id));
        if let Some(by_age) = &mut self.by_age {
            by_age.remove(&pending.age(id));
        }
    }
}

pub(super) fn name_cost(name: &[u8]) -> usize {
    memory::allocation(2 * size_of::<usize>() + name.len())
}
