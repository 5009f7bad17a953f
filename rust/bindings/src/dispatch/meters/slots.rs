//! The time and the traffic of each slot of a cluster.
//!
//! A command is charged to the slot of its keys, and to none if it has none or they are in several.
//! A script's keys are those that it declares and those that it uses. A transaction's commands are
//! charged one by one, and the rest of its cost goes to their slot.

use pyo3::prelude::*;
use russet_core::codec::slot::{SLOTS, key_slot};

use super::{Cost, encoded_size};
use crate::keyspace::Slots;

#[pyclass(module = "russet._core")]
pub struct SlotMeter {
    #[pyo3(get, set)]
    counts_time: bool,
    #[pyo3(get, set)]
    counts_bytes: bool,
    by_slot: Vec<Cost>,
    /// The slots that the running script has used.
    script: Touched,
    /// Those of the running transaction, and the cost of its commands so far.
    transaction: (Touched, Cost),
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Touched {
    #[default]
    Nothing,
    One(u16),
    Several,
}

impl Touched {
    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nothing, only) | (only, Self::Nothing) => only,
            _ if self == other => self,
            _ => Self::Several,
        }
    }

    fn by(keys: &[&[u8]]) -> Self {
        keys.iter().map(|key| Self::One(key_slot(key))).fold(Self::Nothing, Self::and)
    }
}

#[pymethods]
impl SlotMeter {
    #[new]
    fn new() -> Self {
        Self {
            counts_time: false,
            counts_bytes: false,
            by_slot: vec![Cost::default(); SLOTS],
            script: Touched::Nothing,
            transaction: Default::default(),
        }
    }

    fn microseconds(&self, slot: usize) -> u64 {
        self.by_slot[slot].nanoseconds / 1000
    }

    fn bytes_in(&self, slot: usize) -> u64 {
        self.by_slot[slot].bytes_in
    }

    fn bytes_out(&self, slot: usize) -> u64 {
        self.by_slot[slot].bytes_out()
    }

    /// Start again from nothing for the slots of a bitmap.
    fn clear(&mut self, slots: Slots) {
        slots.0.iter().for_each(|slot| self.by_slot[usize::from(slot)] = Cost::default());
    }

    /// Charge a shard channel's slot for a message to its subscribers.
    fn charge_message(&mut self, channel: &[u8], message: &[u8], subscribers: u64) {
        let to_clients = subscribers * encoded_size(&[b"smessage", channel, message]);
        self.add(Touched::by(&[channel]), Cost { to_clients, ..Cost::default() }, false);
    }
}

impl SlotMeter {
    pub(super) fn charge(&mut self, keys: &[&[u8]], cost: Cost, is_queued: bool) {
        self.add(Touched::by(keys), cost, is_queued);
    }

    pub(super) fn note_script_keys(&mut self, keys: &[&[u8]]) {
        self.script = self.script.and(Touched::by(keys));
    }

    pub(super) fn charge_script(&mut self, keys: &[&[u8]], cost: Cost, is_queued: bool) {
        let used = std::mem::take(&mut self.script);
        self.add(used.and(Touched::by(keys)), cost, is_queued);
    }

    /// EXEC's time and reply contain those of its commands. Its request does not.
    pub(super) fn charge_exec(&mut self, whole: Cost) {
        let (touched, charged) = std::mem::take(&mut self.transaction);
        let rest = Cost {
            nanoseconds: whole.nanoseconds.saturating_sub(charged.nanoseconds),
            bytes_in: whole.bytes_in + encoded_size(&[b"MULTI"]),
            to_clients: whole.to_clients.saturating_sub(charged.to_clients),
            to_replicas: whole.to_replicas,
        };
        self.add(touched, rest, false);
    }

    fn add(&mut self, touched: Touched, cost: Cost, is_queued: bool) {
        let (time, bytes) = (u64::from(self.counts_time), u64::from(self.counts_bytes));
        if is_queued {
            self.transaction.0 = self.transaction.0.and(touched);
        }
        let Touched::One(slot) = touched else { return };
        if is_queued {
            self.transaction.1 += cost;
        }
        self.by_slot[usize::from(slot)] += Cost {
            nanoseconds: time * cost.nanoseconds,
            bytes_in: bytes * cost.bytes_in,
            to_clients: bytes * cost.to_clients,
            to_replicas: bytes * cost.to_replicas,
        };
    }
}
