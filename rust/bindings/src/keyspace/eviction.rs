//! The memory limit, and the record of use that eviction goes by.

use std::time::Duration;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use russet_core::keyspace::{Entry, EvictionOrder, EvictionPolicy, Intent, Room, Usage};

use super::{Db, Keyspace};
use crate::errors::Outcome;

#[pymethods]
impl Keyspace {
    fn set_maxmemory(&self, py: Python, bytes: usize) {
        let mut keyspace = self.borrow(py);
        keyspace.set_maxmemory(bytes);
        keyspace.eviction.purge = Some(crate::allocator::purge);
    }

    /// By its name in `maxmemory-policy`.
    fn set_eviction_policy(&self, py: Python, name: &str) -> PyResult<()> {
        let order = match name.rsplit('-').next() {
            Some("noeviction") => None,
            Some("lru") => Some(EvictionOrder::LeastRecent),
            Some("lfu") => Some(EvictionOrder::LeastFrequent),
            Some("lrm") => Some(EvictionOrder::LeastRecentlyModified),
            Some("random") => Some(EvictionOrder::Random),
            Some("ttl") => Some(EvictionOrder::SoonestDeadline),
            _ => return Err(PyValueError::new_err(format!("no policy is named {name}"))),
        };
        let volatile_only = name.starts_with("volatile");
        let policy = order.map(|order| EvictionPolicy { volatile_only, order });
        self.borrow(py).set_eviction_policy(policy);
        Ok(())
    }

    fn set_eviction_effort(&self, py: Python, samples: usize, seconds: Option<f64>) {
        let eviction = &mut self.borrow(py).eviction;
        (eviction.samples, eviction.patience) = (samples, seconds.map(Duration::from_secs_f64));
    }

    fn set_frequency_scale(&self, py: Python, log_factor: u32, decay_minutes: u32) {
        let access = &mut self.borrow(py).context.access;
        (access.log_factor, access.decay_minutes) = (log_factor, decay_minutes);
    }

    #[getter]
    fn held_beside_keys(&self, py: Python) -> usize {
        self.borrow(py).held_beside_keys
    }

    #[setter]
    fn set_held_beside_keys(&self, py: Python, bytes: usize) {
        self.borrow(py).held_beside_keys = bytes;
    }

    fn has_room_beside_keys(&self, py: Python, bytes: usize) -> bool {
        self.borrow(py).has_room_beside_keys(bytes)
    }

    fn suspend_eviction(&self, py: Python, suspended: bool) {
        self.borrow(py).eviction.suspended = suspended;
    }

    /// Evict for one slice of time, and say whether there is more to do.
    fn evict(&self, py: Python) -> bool {
        self.borrow(py).evict() == Room::Coming
    }
}

#[pymethods]
impl Db {
    /// Under an LFU policy a key's count of uses, and otherwise its idle seconds.
    fn usage_of(&self, py: Python, key: &[u8]) -> Outcome<Option<u64>> {
        self.with(py, |db| {
            let stamp = db.entry(key, Intent::Inspect).map(Entry::stamp);
            Ok(stamp.map(|stamp| match db.context.access.usage(stamp, db.now()) {
                Usage::IdleSeconds(seconds) => seconds,
                Usage::Frequency(count) => count.into(),
            }))
        })
    }

    fn set_idle_seconds(&self, py: Python, key: &[u8], seconds: u64) -> Outcome<()> {
        self.set_usage(py, key, Usage::IdleSeconds(seconds))
    }

    fn set_frequency(&self, py: Python, key: &[u8], count: u8) -> Outcome<()> {
        self.set_usage(py, key, Usage::Frequency(count))
    }

    /// The bytes of its table beyond what MEMORY USAGE counts for the keys.
    fn overhead(&self, py: Python) -> Outcome<usize> {
        self.with(py, |db| Ok(db.table().overhead()))
    }
}

impl Db {
    fn set_usage(&self, py: Python, key: &[u8], usage: Usage) -> Outcome<()> {
        self.with(py, |db| {
            let (access, now) = (db.context.access, db.now());
            if let Some(entry) = db.entry(key, Intent::Peek) {
                access.restore(entry, usage, now);
            }
            Ok(())
        })
    }
}
