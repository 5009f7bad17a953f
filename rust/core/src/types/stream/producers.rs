//! What a stream remembers of idempotent producers, so that a repeated XADD adds nothing.
//!
//! A record expires a fixed time after the time in its entry's ID. Every server works that out for
//! itself, so expiry is not logged. Look-ups pass over an expired record, and the sweep or a later
//! write frees it.
//!
//! Invariants: no producer is without records, and each has one row in `visits`.

use std::ops::RangeInclusive;

use super::requests::Requests;
use super::{Stream, StreamId};
use crate::keyspace::Maintenance;
use crate::structures::{PagedMap, SmallBytes};
use crate::types::Limits;

/// The sweep frees no more from one stream at a time, so that clients do not wait long.
const SWEPT_AT_ONCE: usize = 512;
/// More than a write adds, so that a replica, which has no sweep, does not fill up.
const FREED_BY_A_WRITE: usize = 4;

/// How long records are kept, and how many of each producer's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Retention {
    pub seconds: u32,
    pub requests: u32,
}

impl Retention {
    pub const STANDARD: Self = Self { seconds: 100, requests: 100 };
    pub const SECONDS: RangeInclusive<u32> = 1..=86_400;
    pub const REQUESTS: RangeInclusive<u32> = 1..=10_000;

    /// That of a new stream.
    pub fn of(limits: &Limits) -> Self {
        Self { seconds: limits.stream_idmp_duration, requests: limits.stream_idmp_maxsize }
    }

    /// The last millisecond of an entry's record.
    #[inline]
    fn deadline(self, entry: StreamId) -> i64 {
        let end = entry.ms.saturating_add(u64::from(self.seconds) * 1000 - 1);
        end.try_into().unwrap_or(i64::MAX)
    }
}

#[derive(Clone)]
pub struct Producers {
    /// How many records were ever made.
    pub added: u64,
    /// How many requests were ever found to be repeats.
    pub duplicates: u64,
    retention: Retention,
    /// The retention differed from the server's settings when it was set or loaded.
    has_own_retention: bool,
    by_name: PagedMap<SmallBytes, Requests>,
    /// When to look at each producer again: no later than the deadline of its oldest record.
    visits: PagedMap<(i64, SmallBytes), ()>,
    next_visit: Option<i64>,
    /// What names and records have allocated.
    bytes: usize,
}

impl Default for Producers {
    fn default() -> Self {
        Self::new(&Limits::default())
    }
}

impl Producers {
    pub fn new(limits: &Limits) -> Self {
        Self {
            added: 0,
            duplicates: 0,
            retention: Retention::of(limits),
            has_own_retention: false,
            by_name: PagedMap::default(),
            visits: PagedMap::default(),
            next_visit: None,
            bytes: 0,
        }
    }

    pub fn retention(&self) -> Retention {
        self.retention
    }

    /// Change the retention, which forgets every record.
    pub fn set_retention(&mut self, retention: Retention, limits: &Limits) {
        let (added, duplicates) = (self.added, self.duplicates);
        let has_own_retention = retention != Retention::of(limits);
        *self = Self { added, duplicates, retention, has_own_retention, ..Self::default() };
    }

    /// The entry that a request added, if its record has not expired.
    #[inline]
    pub fn find(&self, producer: &[u8], request: &[u8], now: i64) -> Option<StreamId> {
        let entry = self.by_name.get(producer)?.get(request)?;
        (self.retention.deadline(entry) >= now).then_some(entry)
    }

    /// Record a request, in place of any earlier one with its ID.
    pub fn record(&mut self, producer: &[u8], request: &[u8], entry: StreamId, now: i64) {
        self.free_expired(now, FREED_BY_A_WRITE);
        self.added = self.added.saturating_add(1);
        let Some(requests) = self.by_name.get_mut(producer) else {
            let mut requests = Requests::default();
            requests.push(request, entry);
            return self.add(producer, requests);
        };
        self.bytes -= requests.heap_size();
        requests.push(request, entry);
        if requests.count() > self.retention.requests as usize {
            requests.remove_oldest();
        }
        self.bytes += requests.heap_size();
    }

    /// The numbers of producers and of records that have not expired.
    pub fn tracked(&self, now: i64) -> (usize, usize) {
        let is_expired = |&(_, entry): &(&[u8], StreamId)| self.retention.deadline(entry) < now;
        self.by_name.iter().fold((0, 0), |(producers, records), (_, requests)| {
            let live = requests.count() - requests.iter().take_while(is_expired).count();
            (producers + usize::from(live > 0), records + live)
        })
    }

    pub fn by_name(&self) -> &PagedMap<SmallBytes, Requests> {
        &self.by_name
    }

    /// Add a producer that is absent, unless it has no records.
    pub(super) fn add(&mut self, name: &[u8], requests: Requests) {
        let Some(oldest) = requests.oldest_entry() else { return };
        let (name, visit) = (SmallBytes::new(name), self.retention.deadline(oldest));
        self.bytes += 2 * name.heap_size() + requests.heap_size();
        self.visits.insert((visit, name.clone()), ());
        self.by_name.insert(name, requests);
        self.next_visit = Some(self.next_visit.map_or(visit, |next| next.min(visit)));
    }

    /// Whether a file can leave all this out.
    pub(super) fn is_unused(&self) -> bool {
        let is_standard = self.retention == Retention::STANDARD && !self.has_own_retention;
        is_standard && self.added == 0 && self.duplicates == 0 && self.by_name.is_empty()
    }

    /// If there are records, a time no later than the first of their deadlines.
    pub(super) fn next_visit(&self) -> Option<i64> {
        self.next_visit
    }

    pub(super) fn heap_size(&self) -> usize {
        self.by_name.heap_size() + self.visits.heap_size() + self.bytes
    }

    /// Each producer that is visited and each record that is freed takes one of the `steps`.
    #[inline]
    fn free_expired(&mut self, now: i64, mut steps: usize) {
        while steps > 0 && self.next_visit.is_some_and(|at| at < now) {
            steps = self.visit_next(now, steps - 1);
        }
    }

    /// Give the steps that are left.
    fn visit_next(&mut self, now: i64, mut steps: usize) -> usize {
        let visit = self.visits.keys().next().expect("a visit is due").clone();
        self.visits.remove(&visit);
        let (name, retention) = (visit.1, self.retention);
        let requests = self.by_name.get_mut(&name).expect("only producers are visited");
        let deadline = |requests: &Requests| Some(retention.deadline(requests.oldest_entry()?));
        self.bytes -= requests.heap_size();
        while steps > 0 && deadline(requests).is_some_and(|at| at < now) {
            requests.remove_oldest();
            steps -= 1;
        }
        if let Some(next) = deadline(requests) {
            self.bytes += requests.heap_size();
            self.visits.insert((next, name), ());
        } else {
            self.bytes -= 2 * name.heap_size();
            self.by_name.remove(&name);
        }
        self.next_visit = self.visits.keys().next().map(|&(at, _)| at);
        steps
    }
}

/// Free a batch of the records that have expired.
pub(super) struct FreeExpired {
    pub now: i64,
}

impl Maintenance<Stream> for FreeExpired {
    fn is_needed(&self, stream: &Stream) -> bool {
        stream.producers.next_visit.is_some_and(|at| at < self.now)
    }

    fn apply(self, stream: &mut Stream) {
        stream.producers.free_expired(self.now, SWEPT_AT_ONCE);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::Rng;

    #[test]
    fn records_match_a_model_whenever_they_are_freed() {
        let (mut producers, mut rng) = (Producers::default(), Rng::with_seed(1));
        producers.set_retention(Retention { seconds: 1, requests: 3 }, &Limits::default());
        let (mut model, mut now) = (BTreeMap::<Vec<u8>, Vec<(u8, StreamId)>>::new(), 0);
        for seq in 0..20_000 {
            now += rng.i64(0..30);
            for records in model.values_mut() {
                records.retain(|(_, entry)| entry.ms as i64 + 1000 > now);
            }
            model.retain(|_, records| !records.is_empty());
            assert_eq!(producers.tracked(now), (model.len(), model.values().map(Vec::len).sum()));

            let (name, request) = (vec![0; rng.usize(5..25)], rng.u8(..5));
            let records = model.entry(name.clone()).or_default();
            let known = records.iter().find(|record| record.0 == request).map(|record| record.1);
            assert_eq!(producers.find(&name, &[request], now), known);
            if known.is_none() {
                let entry = StreamId { ms: now as u64, seq };
                producers.record(&name, &[request], entry, now);
                records.push((request, entry));
                records.drain(..records.len().saturating_sub(3));
            }
            producers.free_expired(now, rng.usize(..3));
        }
        producers.free_expired(now + 1000, usize::MAX);
        assert_eq!((producers.heap_size(), producers.next_visit()), (0, None));
    }
}
