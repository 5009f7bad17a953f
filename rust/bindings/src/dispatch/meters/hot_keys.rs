//! The keys that take the most time, and those that move the most bytes.

use pyo3::prelude::*;
use russet_core::Rng;
use russet_core::codec::slot::{SlotSet, key_slot};
use russet_core::structures::heaviest::Heaviest;

use super::Cost;
use crate::clock;
use crate::keyspace::{Keyspace, Slots};

type Ranking<'a> = Vec<(&'a [u8], u64)>;

/// One session of HOTKEYS. A command's cost is shared equally among its keys.
#[pyclass(module = "russet._core")]
pub struct HotKeyMeter {
    by_time: Option<Heaviest>,
    by_bytes: Option<Heaviest>,
    /// One command in this many is charged to its keys.
    sample_ratio: u32,
    slots: Option<Box<SlotSet>>,
    rng: Rng,
    /// Of the commands with keys: all, those in the selected slots, and the sample of those.
    totals: [Cost; 3],
    /// What ranking the keys has taken.
    #[pyo3(get)]
    own_nanoseconds: u64,
}

#[pymethods]
impl HotKeyMeter {
    #[new]
    #[pyo3(signature = (keyspace, *, by_time, by_bytes, sample_ratio, slots))]
    fn new(
        keyspace: &Bound<Keyspace>,
        by_time: bool,
        by_bytes: bool,
        sample_ratio: u32,
        slots: Option<Slots>,
    ) -> Self {
        Self {
            by_time: by_time.then(Heaviest::default),
            by_bytes: by_bytes.then(Heaviest::default),
            sample_ratio: sample_ratio.max(1),
            slots: slots.map(|slots| Box::new(slots.0)),
            rng: keyspace.get().borrow(keyspace.py()).context.rng.fork(),
            totals: Default::default(),
            own_nanoseconds: 0,
        }
    }

    /// The nanoseconds and bytes of all commands with keys, of those in the selected slots, and of
    /// the sample of those.
    fn totals(&self) -> [(u64, u64); 3] {
        self.totals.map(|cost| (cost.nanoseconds, cost.bytes()))
    }

    /// Keys with their nanoseconds, the most first.
    fn by_time(&self, count: usize) -> Ranking<'_> {
        self.by_time.as_ref().map_or_else(Vec::new, |keys| keys.top(count))
    }

    fn by_bytes(&self, count: usize) -> Ranking<'_> {
        self.by_bytes.as_ref().map_or_else(Vec::new, |keys| keys.top(count))
    }
}

impl HotKeyMeter {
    pub(super) fn charge(&mut self, py: Python, keys: &[&[u8]], cost: Cost) {
        let ([all, selected, sampled], Some(first)) = (&mut self.totals, keys.first()) else {
            return;
        };
        *all += cost;
        if self.slots.as_ref().is_some_and(|slots| !slots.contains(key_slot(first))) {
            return;
        }
        *selected += cost;
        if self.rng.u32(..self.sample_ratio) > 0 {
            return;
        }
        *sampled += cost;
        let (started, bytes) = (clock::nanoseconds(py), cost.bytes());
        for (ranking, weight) in
            [(&mut self.by_time, cost.nanoseconds), (&mut self.by_bytes, bytes)]
        {
            if let Some(ranking) = ranking {
                keys.iter().for_each(|key| ranking.add(key, weight / keys.len() as u64));
            }
        }
        self.own_nanoseconds += clock::nanoseconds(py).saturating_sub(started);
    }
}
