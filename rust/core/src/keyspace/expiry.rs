//! Removal of keys whose deadlines have passed: when one is looked up, and by a periodic sweep.

use std::time::{Duration, Instant};

use super::table::CHUNK;
use super::{Db, EventClass, Intent, Keyspace, Table};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ExpiryMode {
    /// A master removes what has expired.
    #[default]
    Remove,
    /// A replica, or a master whose writes are paused, hides it from readers and keeps it.
    Hide,
    /// A log or a master's stream is being replayed, and says itself when keys went.
    Ignore,
}

/// Where the sweep goes on from, so that a busy database cannot starve the others.
#[derive(Default)]
pub(super) struct Sweep {
    db: usize,
    chunk: Option<usize>,
}

/// What the periodic sweep has done.
#[derive(Debug, Default, Clone, Copy)]
pub struct SweepStats {
    pub keys: u64,
    pub subkeys: u64,
    pub time: Duration,
    /// How many slices ran out of time.
    pub unfinished: u64,
    /// A running mean of the share that a slice removed, of the keys with a deadline.
    pub stale_share: f64,
}

impl Db<'_> {
    /// Run a step in which, with `spares`, expired keys are hidden and not removed.
    pub fn sparing_expired_if<T>(&mut self, spares: bool, step: impl FnOnce(&mut Self) -> T) -> T {
        let mode = self.context.expiry_mode;
        if spares && mode == ExpiryMode::Remove {
            self.context.expiry_mode = ExpiryMode::Hide;
        }
        let outcome = step(self);
        self.context.expiry_mode = mode;
        outcome
    }

    /// Whether a stored deadline has passed, as far as the running command is concerned.
    #[inline]
    pub fn has_passed(&self, deadline: i64) -> bool {
        deadline < self.context.now && !self.ignores_deadlines()
    }

    #[inline]
    pub(crate) fn ignores_deadlines(&self) -> bool {
        self.is_replaying() || self.context.shows_expired
    }

    /// Whether the running command comes from a log or a master.
    pub fn is_replaying(&self) -> bool {
        self.context.expiry_mode == ExpiryMode::Ignore
    }

    /// Whether giving a key this deadline removes it at once.
    pub fn is_due(&self, deadline: i64) -> bool {
        deadline <= self.context.now && self.context.expiry_mode == ExpiryMode::Remove
    }

    #[inline]
    pub(super) fn is_expired_at(&self, position: usize) -> bool {
        self.table.deadline(position).is_some_and(|deadline| self.has_passed(deadline))
    }

    /// Remove an expired key that a lookup has met, unless it is only to be hidden.
    #[cold]
    pub(super) fn expire_at(&mut self, position: usize, intent: Intent) {
        if self.context.expiry_mode == ExpiryMode::Remove || intent == Intent::Write {
            self.context.stats.expired_keys += 1;
            self.remove_unasked(position, EventClass::EXPIRED, "expired");
        }
    }

    fn has_due_in_chunk(&self, number: usize) -> bool {
        self.table.chunks().get(number).is_some_and(|chunk| chunk.earliest() < self.context.now)
    }

    /// Walks down, so that the entry which fills a hole has been looked at already. Says whether
    /// anything was due that is not hidden.
    fn sweep_chunk(&mut self, number: usize) -> bool {
        let mut has_found = false;
        for position in (number * CHUNK..self.table.len().min((number + 1) * CHUNK)).rev() {
            let is_expired = self.is_expired_at(position);
            if !(is_expired || self.has_expired_elements(position)) || self.is_hidden_at(position) {
                continue;
            }
            has_found = true;
            if is_expired {
                self.expire_at(position, Intent::Read);
            } else {
                self.table.entry(position).value().kind().expire_elements(self, position);
            }
        }
        self.table.tighten(number);
        has_found
    }

    fn has_expired_elements(&self, position: usize) -> bool {
        self.table.with_element_deadlines() > 0
            && self.table.entry(position).element_deadline().is_some_and(|at| self.has_passed(at))
    }
}

impl Keyspace {
    /// Remove what has expired, until `stop_at`. Says whether it got through every database.
    pub fn sweep_expired(&mut self, stop_at: Instant) -> bool {
        if self.context.expiry_mode != ExpiryMode::Remove || self.context.shows_expired {
            return true;
        }
        let (started, before) = (Instant::now(), self.context.stats);
        let volatile: usize = self.tables.iter().map(Table::volatile).sum();
        let is_finished = self.sweep_until(stop_at);
        let stats = &mut self.context.stats;
        let (sweeps, keys) = (&mut stats.sweeps, stats.expired_keys - before.expired_keys);
        sweeps.keys += keys;
        sweeps.subkeys += stats.expired_subkeys - before.expired_subkeys;
        sweeps.time += started.elapsed();
        sweeps.unfinished += u64::from(!is_finished);
        sweeps.stale_share += (keys as f64 / volatile.max(1) as f64 - sweeps.stale_share) / 20.0;
        is_finished
    }

    fn sweep_until(&mut self, stop_at: Instant) -> bool {
        while self.sweep.db < self.tables.len() {
            let index = self.sweep.db;
            let chunks = self.tables[index].chunks().len();
            for number in (0..self.sweep.chunk.take().unwrap_or(chunks)).rev() {
                // A large hash gives up its fields in batches, so one visit may not be enough.
                let mut may_have_more = true;
                while may_have_more && self.db(index).has_due_in_chunk(number) {
                    may_have_more = self.db(index).sweep_chunk(number);
                    if Instant::now() >= stop_at {
                        self.sweep.chunk = Some(number + usize::from(may_have_more));
                        return false;
                    }
                }
            }
            self.sweep.db += 1;
        }
        self.sweep.db = 0;
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::keyspace::Deadline;
    use crate::structures::Element;

    fn keys_due_at_their_number(count: i64) -> Keyspace {
        let mut keyspace = Keyspace::new(2, 0);
        for n in 1..=count {
            keyspace.db(1).set_string(&n.to_be_bytes(), Element::Int(n), Deadline::At(n), "set");
        }
        keyspace
    }

    #[test]
    fn the_sweep_removes_exactly_what_is_due_even_in_slices() {
        let mut keyspace = keys_due_at_their_number(3000);
        keyspace.context.now = 1001;
        assert!((0..100).any(|_| keyspace.sweep_expired(Instant::now())));
        assert_eq!(keyspace.tables[1].len(), 2000);
        let stats = keyspace.context.stats;
        assert_eq!((stats.expired_keys, stats.sweeps.keys), (1000, 1000));
        assert!(stats.sweeps.unfinished > 0);
    }

    #[test]
    fn a_replica_hides_an_expired_key_and_keeps_it() {
        let mut keyspace = keys_due_at_their_number(1);
        (keyspace.context.now, keyspace.context.expiry_mode) = (5, ExpiryMode::Hide);
        keyspace.sweep_expired(Instant::now() + Duration::from_secs(9));
        assert!(keyspace.db(1).find(&1i64.to_be_bytes(), Intent::Read).is_none());
        assert_eq!(keyspace.tables[1].len(), 1);
    }
}
