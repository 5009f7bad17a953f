//! The databases of one store, and everything that happens when a key is read or written.
//!
//! [`Db`] is the only way in. Its one lookup does expiry, access stamps and statistics; its writes
//! do memory accounting, copy-on-write, removal of emptied keys and [`Changes`].

mod access;
mod audience;
mod census;
mod changes;
mod compaction;
mod db;
mod digest;
mod effects;
mod entry;
mod eviction;
mod expiry;

mod indexes;
mod keys;
mod lazy_free;
mod prefetch;
mod readers;
mod slots;
mod snapshot;
mod sort;
mod table;
mod write;

pub use access::{AccessPolicy, Usage};
pub use audience::{Audience, Units};
pub use census::{Census, Histograms, MemoryCensus};
pub use changes::{Changes, EventClass, Notice};
pub use db::{Db, Intent};
pub use effects::Effects;
pub use entry::Entry;
pub use eviction::{Eviction, EvictionOrder, EvictionPolicy, Excess, Room};
pub use expiry::{ExpiryMode, SweepStats};
pub use indexes::SecondaryIndex;
pub use keys::Transfer;
pub use prefetch::PREFETCH_WIDTH;
pub use readers::Readers;
pub use snapshot::{CopyMeter, Snapshot, Stamps, TableSnapshot};
pub use sort::{Sort, SortOrder};
pub use table::Table;
pub(crate) use write::Maintenance;
pub use write::{Deadline, Write, free_elsewhere};

use std::time::Duration;

use crate::Rng;
use crate::codec::slot::SlotSet;
use crate::types::{KeylessStates, Limits};

pub struct Keyspace {
    tables: Vec<Table>,
    pub context: Context,
    pub eviction: Eviction,
    /// The bytes that count towards the memory limit and are no key's, such as subscriptions.
    pub held_beside_keys: usize,
    compaction: compaction::Compaction,
    sweep: expiry::Sweep,
}

/// What all the databases of a store share.
#[derive(Default)]
pub struct Context {
    /// Unix milliseconds. It stands still during a command, a transaction or a script.
    pub now: i64,
    pub rng: Rng,
    pub limits: Limits,
    pub expiry_mode: ExpiryMode,
    /// For debugging: what has expired is neither removed nor hidden.
    pub shows_expired: bool,
    /// Whether russet wrote the snapshot that was loaded last, such as a log's base.
    pub has_own_base: bool,
    /// See [`Db::is_replaying_own_log`].
    pub replays_own_unit: bool,
    pub access: AccessPolicy,
    pub changes: Changes,
    pub effects: Effects,
    pub stats: Stats,
    /// For tests: what loading each key, or each command of a log, is made to take.
    pub load_delay: Duration,
    pub(crate) keyless: KeylessStates,
    /// See [`Keyspace::hide_slots`].
    hidden: Option<Box<SlotSet>>,
    pending_frees: std::sync::Arc<std::sync::atomic::AtomicU64>,
}

impl Context {
    #[inline]
    pub fn delay_loading(&self) {
        if !self.load_delay.is_zero() {
            std::thread::sleep(self.load_delay);
        }
    }
}

#[derive(Debug, Default, Clone, Copy)]
pub struct Stats {
    pub keyspace_hits: u64,
    pub keyspace_misses: u64,
    pub expired_keys: u64,
    pub expired_subkeys: u64,
    pub sweeps: SweepStats,
    pub evicted_keys: u64,
    pub excess: Excess,
    pub lazyfreed_objects: u64,
}

impl Keyspace {
    pub fn new(databases: usize, seed: u64) -> Self {
        Self {
            tables: (0..databases).map(|_| Table::default()).collect(),
            context: Context { rng: Rng::with_seed(seed), ..Context::default() },
            eviction: Eviction::default(),
            held_beside_keys: 0,
            compaction: compaction::Compaction::default(),
            sweep: expiry::Sweep::default(),
        }
    }

    #[inline]
    pub fn db(&mut self, index: usize) -> Db<'_> {
        Db { index, table: &mut self.tables[index], context: &mut self.context, is_prepared: false }
    }

    pub fn keyless(&self) -> &KeylessStates {
        &self.context.keyless
    }

    pub fn tables(&self) -> &[Table] {
        &self.tables
    }

    /// Index the keys of database 0, which must be empty, by cluster slot.
    pub fn index_by_slot(&mut self) {
        assert!(self.tables[0].is_empty(), "keys are already indexed");
        self.tables[0] = self.tables[0].emptied_as(true);
    }

    /// Whether each [`Census`] counts bytes too. Turning that on looks at every key.
    pub fn count_memory(&mut self, is_counted: bool) {
        self.tables.iter_mut().for_each(|table| table.count_memory(is_counted));
    }

    /// The bytes that keys, values and their tables take, and those held beside them.
    pub fn used_memory(&self) -> usize {
        self.tables.iter().map(Table::heap_size).sum::<usize>() + self.held_beside_keys
    }
}
