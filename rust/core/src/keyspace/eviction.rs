//! Keeping memory under `maxmemory`.
//!
//! Each eviction ranks a few random keys and merges them into a pool of the best candidates seen
//! so far. The pool holds positions, not keys, so it allocates nothing; a candidate is ranked again
//! when its turn comes, in case the key has been used or has moved.

use std::time::{Duration, Instant};

use super::access::Ranking;
use super::table::CHUNK;
use super::{EventClass, Keyspace, Table};
use crate::Rng;

const POOL: usize = 32;
/// The clock is read once in this many evictions.
const BATCH: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct EvictionPolicy {
    /// Only keys with a deadline may go.
    pub volatile_only: bool,
    pub order: EvictionOrder,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EvictionOrder {
    LeastRecent,
    LeastFrequent,
    LeastRecentlyModified,
    Random,
    SoonestDeadline,
}

#[derive(Default)]
pub struct Eviction {
    /// In bytes; 0 is no limit.
    maxmemory: usize,
    policy: Option<EvictionPolicy>,
    /// How many keys are ranked for each one that goes.
    pub samples: usize,
    /// How long one call may work on the excess that a lowered limit left; `None` is for ever.
    pub patience: Option<Duration>,
    /// The limit does not apply, as on a replica.
    pub suspended: bool,
    /// Has the allocator give its empty pages to the system.
    pub purge: Option<fn()>,
    /// How far down memory has been brought. What is written above this is always evicted at once,
    /// so that no rate of writing can outrun eviction.
    ceiling: usize,
    /// The next to go is last.
    pool: Vec<Candidate>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    rank: i64,
    db: usize,
    position: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Room {
    Enough,
    /// Time ran out, with keys left that could go.
    Coming,
    Exhausted,
}

/// For how long eviction has left memory over the limit, in milliseconds of the wall clock.
#[derive(Debug, Default, Clone, Copy)]
pub struct Excess {
    since: Option<i64>,
    earlier: u64,
}

impl Excess {
    pub fn current(&self, now: i64) -> u64 {
        self.since.map_or(0, |since| (now - since).max(0) as u64)
    }

    pub fn total(&self, now: i64) -> u64 {
        self.earlier + self.current(now)
    }

    #[inline]
    fn note(&mut self, is_over: bool, now: i64) {
        if is_over != self.since.is_some() {
            *self = Self { earlier: self.total(now), since: is_over.then_some(now) };
        }
    }
}

impl Keyspace {
    pub fn set_maxmemory(&mut self, bytes: usize) {
        (self.eviction.maxmemory, self.eviction.ceiling) = (bytes, usize::MAX);
    }

    /// `None` evicts nothing. A change to or from LFU converts every stamp, keeping its time.
    pub fn set_eviction_policy(&mut self, policy: Option<EvictionPolicy>) {
        (self.eviction.policy, self.eviction.ceiling) = (policy, usize::MAX);
        self.eviction.pool.clear();
        let (before, now) = (self.context.access, self.context.now);
        let access = &mut self.context.access;
        access.ranking = match policy.map(|policy| policy.order) {
            Some(EvictionOrder::LeastRecent) => Ranking::Recency,
            Some(EvictionOrder::LeastFrequent) => Ranking::Frequency,
            Some(EvictionOrder::LeastRecentlyModified) => Ranking::Modification,
            _ => Ranking::Unused,
        };
        if (before.ranking == Ranking::Frequency) != (access.ranking == Ranking::Frequency) {
            for entry in self.tables.iter().flat_map(Table::entries) {
                entry.set_stamp(access.fresh(before.last_use(entry.stamp(), now)));
            }
        }
    }

    /// Get under the memory limit before a command runs, and say whether it may take more.
    #[inline]
    pub fn make_room(&mut self) -> bool {
        self.eviction.maxmemory == 0 || self.evict() != Room::Exhausted
    }

    /// Whether this much more could be held beside the keys, once eviction has done all it may.
    pub fn has_room_beside_keys(&self, bytes: usize) -> bool {
        let Eviction { maxmemory, policy, suspended, .. } = self.eviction;
        let kept = if policy.is_some() { self.held_beside_keys } else { self.used_memory() };
        maxmemory == 0 || suspended || kept + bytes <= maxmemory
    }

    pub fn evict(&mut self) -> Room {
        let room = self.evict_for_a_slice();
        self.context.stats.excess.note(room != Room::Enough, self.context.now);
        room
    }

    fn evict_for_a_slice(&mut self) -> Room {
        let Eviction { maxmemory, ceiling, patience, suspended, .. } = self.eviction;
        if maxmemory == 0 || suspended {
            self.eviction.ceiling = usize::MAX;
            return Room::Enough;
        }
        let before = self.used_memory();
        let (mut used, mut evicted, mut started) = (before, 0, None);
        while used > maxmemory {
            let Some(Candidate { db, position, .. }) = self.choose_victim() else {
                return Room::Exhausted;
            };
            used -= self.tables[db].heap_size();
            self.db(db).remove_unasked(position, EventClass::EVICTED, "evicted");
            used += self.tables[db].heap_size();
            self.context.stats.evicted_keys += 1;
            evicted += 1;
            if evicted % BATCH == 0 && used <= ceiling && used > maxmemory {
                let elapsed = started.get_or_insert_with(Instant::now).elapsed();
                if patience.is_some_and(|patience| elapsed >= patience) {
                    self.eviction.ceiling = used;
                    return Room::Coming;
                }
            }
        }
        if used < before {
            self.compact(before - used);
        }
        self.eviction.ceiling = maxmemory;
        Room::Enough
    }

    fn choose_victim(&mut self) -> Option<Candidate> {
        let policy = self.eviction.policy?;
        let eligible = self.tables.iter().map(|table| policy.eligible_in(table)).sum();
        if eligible == 0 {
            return None;
        }
        if policy.order == EvictionOrder::Random {
            return self.sample(policy, eligible);
        }
        loop {
            for _ in 0..self.eviction.samples.max(1) {
                let candidate = self.sample(policy, eligible)?;
                self.eviction.offer(candidate);
            }
            while let Some(best) = self.eviction.pool.pop() {
                if self.rank(policy, best.db, best.position).is_some_and(|now| now <= best.rank)
                    && !self.db(best.db).is_hidden_at(best.position)
                {
                    return Some(best);
                }
            }
        }
    }

    /// One of the `eligible` keys, so that a database loses keys in proportion to its size.
    /// There is none if they are all hidden.
    fn sample(&mut self, policy: EvictionPolicy, eligible: usize) -> Option<Candidate> {
        let (mut db, mut position) = (0, self.context.rng.usize(..eligible));
        while let Some(rest) = position.checked_sub(policy.eligible_in(&self.tables[db])) {
            (db, position) = (db + 1, rest);
        }
        if self.context.hidden.is_some() {
            position = self.db(db).random_visible(policy.volatile_only)?;
        } else if policy.volatile_only {
            position = random_volatile(&self.tables[db], &mut self.context.rng);
        }
        let rank = self.rank(policy, db, position).expect("it is eligible");
        Some(Candidate { rank, db, position })
    }

    /// `None` if no key that may go is at that position.
    fn rank(&self, policy: EvictionPolicy, db: usize, position: usize) -> Option<i64> {
        let table = &self.tables[db];
        if position >= table.len() || (policy.volatile_only && table.deadline(position).is_none()) {
            return None;
        }
        match policy.order {
            EvictionOrder::SoonestDeadline => table.deadline(position),
            _ => Some(self.context.access.rank(table.entry(position).stamp(), self.context.now)),
        }
    }
}

impl EvictionPolicy {
    fn eligible_in(self, table: &Table) -> usize {
        if self.volatile_only { table.volatile() } else { table.len() }
    }
}

impl Eviction {
    fn offer(&mut self, candidate: Candidate) {
        if let Err(place) = self.pool.binary_search_by(|pooled| candidate.cmp(pooled)) {
            self.pool.insert(place, candidate);
            if self.pool.len() > POOL {
                self.pool.remove(0);
            }
        }
    }
}

/// The position of a key with a deadline, of which there must be one.
pub(super) fn random_volatile(table: &Table, rng: &mut Rng) -> usize {
    let mut guesses = (0..32).map(|_| rng.usize(..table.len()));
    if let Some(position) = guesses.find(|&at| table.deadline(at).is_some()) {
        return position;
    }
    // They are rare, so count them off, a chunk at a time.
    let (chunks, mut number, mut nth) = (table.chunks(), 0, rng.usize(..table.volatile()));
    while let Some(rest) = nth.checked_sub(chunks[number].volatile()) {
        (number, nth) = (number + 1, rest);
    }
    let mut slots = (0..CHUNK).filter(|&slot| chunks[number].deadline(slot).is_some());
    number * CHUNK + slots.nth(nth).expect("the chunk counts its deadlines")
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, HashMap};

    use super::EvictionOrder::*;
    use super::*;
    use crate::keyspace::{Deadline, Intent};
    use crate::structures::Element;

    const START: i64 = 1_800_000_000_000;

    fn limited(bytes: usize, volatile_only: bool, order: EvictionOrder) -> Keyspace {
        let mut keyspace = Keyspace::new(2, 11);
        keyspace.context.now = START;
        (keyspace.context.access.log_factor, keyspace.context.access.decay_minutes) = (10, 1);
        keyspace.eviction.samples = 5;
        keyspace.set_eviction_policy(Some(EvictionPolicy { volatile_only, order }));
        keyspace.set_maxmemory(bytes);
        keyspace
    }

    fn write(keyspace: &mut Keyspace, key: usize, size: usize, deadline: Deadline) {
        let value = vec![b'x'; size];
        keyspace.db(key % 2).set_string(&key.to_be_bytes(), Element::Bytes(&value), deadline, "");
    }

    fn read(keyspace: &mut Keyspace, key: usize) -> bool {
        keyspace.db(key % 2).find(&key.to_be_bytes(), Intent::Read).is_some()
    }

    fn len(keyspace: &Keyspace) -> usize {
        keyspace.tables.iter().map(Table::len).sum()
    }

    #[test]
    fn memory_stays_within_five_percent_of_the_limit_as_sizes_shift() {
        const LIMIT: usize = 2 << 20;
        for order in [LeastRecent, LeastFrequent, LeastRecentlyModified, Random, SoonestDeadline] {
            let mut keyspace = limited(LIMIT, order == SoonestDeadline, order);
            keyspace.eviction.patience = Some(Duration::ZERO);
            for key in 0..8200 {
                assert!(keyspace.make_room());
                let size = if key < 8000 { 300 } else { 50_000 };
                write(&mut keyspace, key, size, Deadline::At(2 * START));
                assert!(keyspace.used_memory() <= LIMIT + LIMIT / 20);
            }
            assert!(keyspace.used_memory() > LIMIT - LIMIT / 20);
        }
    }

    #[test]
    fn volatile_policies_find_every_rare_deadline_and_take_nothing_else() {
        for order in [LeastRecent, LeastFrequent, LeastRecentlyModified, Random, SoonestDeadline] {
            let mut keyspace = limited(1, true, order);
            for key in 0..3000 {
                write(&mut keyspace, key, 1, (key % 301 == 0).then_some(2 * START).into());
            }
            assert_eq!(keyspace.evict(), Room::Exhausted);
            assert!((0..3000).all(|key| read(&mut keyspace, key) == (key % 301 != 0)));
        }
    }

    #[test]
    fn lrm_keeps_the_keys_that_change_however_much_the_others_are_read() {
        let mut keyspace = limited(0, false, LeastRecentlyModified);
        keyspace.eviction.samples = 64;
        (0..200).for_each(|key| write(&mut keyspace, key, 10_000, Deadline::Never));
        keyspace.context.now += 1000;
        (0..50).for_each(|key| write(&mut keyspace, key, 10_000, Deadline::Never));
        keyspace.context.now += 1000;
        assert!((50..200).all(|key| read(&mut keyspace, key)));
        keyspace.set_maxmemory(keyspace.used_memory() / 2);
        assert_eq!(keyspace.evict(), Room::Enough);
        assert!(len(&keyspace) <= 100 && (0..50).all(|key| read(&mut keyspace, key)));
    }

    #[test]
    fn a_lowered_limit_is_reached_in_slices() {
        let mut keyspace = limited(0, false, LeastRecent);
        keyspace.eviction.patience = Some(Duration::ZERO);
        (0..1000).for_each(|key| write(&mut keyspace, key, 1000, Deadline::Never));
        keyspace.set_maxmemory(200_000);
        assert_eq!((keyspace.evict(), len(&keyspace)), (Room::Coming, 1000 - BATCH));
        assert!((0..1000).any(|_| keyspace.evict() == Room::Enough));
        assert!(keyspace.used_memory() <= 200_000);
    }

    fn zipf_trace(keys: usize, reads: usize) -> Vec<usize> {
        let (mut rng, mut total) = (Rng::with_seed(5), 0.0);
        let running_total = |rank: usize| {
            total += (rank as f64).powf(-0.9);
            total
        };
        let bounds: Vec<f64> = (1..=keys).map(running_total).collect();
        let draws = (0..reads).map(|_| rng.f64() * total);
        draws.map(|draw| bounds.partition_point(|&bound| bound < draw)).collect()
    }

    /// The hits, and the keys held at the end, of a cache that is read 40,000 times a second.
    fn replay(trace: &[usize], order: EvictionOrder) -> (usize, usize) {
        let (mut keyspace, mut hits) = (limited(2 << 20, false, order), 0);
        for (step, &key) in (0..).zip(trace) {
            keyspace.context.now = START + step / 40;
            if read(&mut keyspace, key) {
                hits += 1;
            } else {
                write(&mut keyspace, key, 500, Deadline::Never);
                keyspace.make_room();
            }
        }
        (hits, len(&keyspace))
    }

    fn exact_lru_hits(trace: &[usize], capacity: usize) -> usize {
        let (mut last_use, mut by_use, mut hits) = (HashMap::new(), BTreeMap::new(), 0);
        for (step, &key) in trace.iter().enumerate() {
            by_use.insert(step, key);
            if let Some(earlier) = last_use.insert(key, step) {
                by_use.remove(&earlier);
                hits += 1;
            } else if by_use.len() > capacity {
                last_use.remove(&by_use.pop_first().unwrap().1);
            }
        }
        hits
    }

    #[test]
    fn lru_is_within_a_point_of_exact_lru_and_lfu_beats_it() {
        let trace = zipf_trace(40_000, 100_000);
        let (hits, held) = replay(&trace, LeastRecent);
        let exact = exact_lru_hits(&trace, held);
        let (lfu_hits, held) = replay(&trace, LeastFrequent);
        println!("exact {exact}, lru {hits}, lfu {lfu_hits}");
        assert!(hits + trace.len() / 100 >= exact);
        assert!(lfu_hits >= exact_lru_hits(&trace, held));
    }
}
