//! What each command costs, charged to its keys for HOTKEYS and to its slot for CLUSTER SLOT-STATS.
//!
//! A command's bytes are those of its request, of its reply, and of its effects once for each
//! replica. A script is one command. While an engine has no meter, nothing here runs.

mod hot_keys;
mod slots;

use std::ops::AddAssign;

use pyo3::intern;
use pyo3::prelude::*;
use russet_core::codec::resp::Arguments;

pub use self::hot_keys::HotKeyMeter;
pub use self::slots::SlotMeter;
use super::command::{CommandCore, Handler};
use super::engine::{EngineCore, EngineState};
use super::flag;
use super::origin::{Origin, Scope};
use super::routes::KeyRun;
use super::run::Runner;
use crate::strings::bytes_list;

#[derive(Default)]
pub struct Meters {
    hot_keys: Option<Py<HotKeyMeter>>,
    slots: Option<Py<SlotMeter>>,
}

#[derive(Clone, Copy, Default)]
struct Cost {
    nanoseconds: u64,
    bytes_in: u64,
    /// Replies and messages.
    to_clients: u64,
    to_replicas: u64,
}

impl Cost {
    fn bytes_out(self) -> u64 {
        self.to_clients + self.to_replicas
    }

    fn bytes(self) -> u64 {
        self.bytes_in + self.bytes_out()
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, more: Self) {
        self.nanoseconds += more.nanoseconds;
        self.bytes_in += more.bytes_in;
        self.to_clients += more.to_clients;
        self.to_replicas += more.to_replicas;
    }
}

/// Where a command has its keys.
pub struct KeyPlaces {
    /// Empty if only its declaration can find them.
    runs: Vec<KeyRun>,
    /// Shard channels have a slot, but are not keys.
    are_channels: bool,
}

/// The bytes of an array of strings in RESP.
fn encoded_size(words: &[&[u8]]) -> u64 {
    let line = |number: usize| 4 + u64::from(number.checked_ilog10().unwrap_or(0));
    line(words.len()) + words.iter().map(|it| line(it.len()) + it.len() as u64 + 2).sum::<u64>()
}

#[pymethods]
impl EngineCore {
    fn set_hot_key_meter(&self, py: Python, meter: Option<Py<HotKeyMeter>>) {
        self.state.get(py).change_meters(|meters| meters.hot_keys = meter);
    }

    fn set_slot_meter(&self, py: Python, meter: Option<Py<SlotMeter>>) {
        self.state.get(py).change_meters(|meters| meters.slots = meter);
    }
}

impl EngineState {
    fn change_meters(&self, change: impl FnOnce(&mut Meters)) {
        let meters = &mut *self.meters.borrow_mut();
        change(meters);
        self.is_metered.set(meters.hot_keys.is_some() || meters.slots.is_some());
    }
}

impl Runner<'_, '_> {
    /// Charge a command that has ended.
    #[cold]
    pub(super) fn meter(
        &self,
        command: &Py<CommandCore>,
        words: &[&[u8]],
        nanoseconds: u64,
        reply_size: usize,
    ) -> PyResult<()> {
        self.ended.set(None); // This is not the next command's time.
        let (py, origin) = (self.py, self.client.origin.get());
        if origin == Origin::Replay {
            return Ok(());
        }
        if origin == Origin::Script {
            if self.shared.meters.borrow().slots.is_some() {
                let (keys, _) = self.find_keys(command, words)?;
                let meters = self.shared.meters.borrow();
                meters.slots.iter().for_each(|it| it.borrow_mut(py).note_script_keys(&keys));
            }
            return Ok(());
        }
        let (keys, are_channels) = self.find_keys(command, words)?;
        let cost = self.cost(words, nanoseconds, reply_size);
        let meters = self.shared.meters.borrow();
        if let Some(meter) = meters.hot_keys.as_ref().filter(|_| !are_channels) {
            meter.borrow_mut(py).charge(py, &keys, cost);
        }
        if let Some(mut meter) = meters.slots.as_ref().map(|meter| meter.borrow_mut(py)) {
            let is_queued = self.shared.scope.get() == Scope::Nested;
            match command.get().handler() {
                Some(Handler::Exec) => meter.charge_exec(cost),
                _ if command.get().flags & flag::COMPOUND != 0 => {
                    meter.charge_script(&keys, cost, is_queued);
                }
                _ => meter.charge(&keys, cost, is_queued),
            }
        }
        Ok(())
    }

    fn cost(&self, words: &[&[u8]], nanoseconds: u64, reply_size: usize) -> Cost {
        let (client, is_nested) = (self.client, self.shared.scope.get() == Scope::Nested);
        let effects = self.keyspace.borrow(self.py).context.effects.take_recorded_size();
        let inline_size = client.inline_size.get().filter(|_| !is_nested);
        let is_answered =
            client.origin.get() == Origin::Client && client.replies_to_skip.get() == 0;
        Cost {
            nanoseconds,
            bytes_in: inline_size.map_or_else(|| encoded_size(words), |size| size as u64),
            to_clients: if is_answered { reply_size as u64 } else { 0 },
            to_replicas: (effects * self.shared.replica_count.get()) as u64,
        }
    }

    /// The keys of a request, and whether they are shard channels instead.
    fn find_keys<'w>(
        &self,
        command: &Py<CommandCore>,
        words: &[&'w [u8]],
    ) -> PyResult<(Arguments<'w>, bool)> {
        if command.get().flags & flag::KEYED == 0 {
            return Ok((Arguments::new(), false));
        }
        let (py, places) = (self.py, self.key_places(command)?);
        let mut keys = Arguments::new();
        for &(first, last, step) in &places.runs {
            let end = if last < 0 { words.len() as isize + last } else { last } + 1;
            keys.extend(words.iter().take(end.max(0) as usize).skip(first).step_by(step).copied());
        }
        if places.runs.is_empty() {
            self.shield();
            let found =
                command.call_method1(py, intern!(py, "find_keys"), (bytes_list(py, words)?,))?;
            let found: Vec<(usize, Bound<PyAny>)> = found.bind(py).extract()?;
            keys.extend(found.iter().filter_map(|(at, _)| words.get(*at).copied()));
        }
        Ok((keys, places.are_channels))
    }

    fn key_places<'c>(&self, command: &'c Py<CommandCore>) -> PyResult<&'c KeyPlaces> {
        if let Some(places) = command.get().key_places.get() {
            return Ok(places);
        }
        self.shield();
        let runs = command.bind(self.py).getattr("key_runs")?.extract()?;
        let are_channels = command.bind(self.py).getattr("group")?.eq("pubsub")?;
        Ok(command.get().key_places.get_or_init(|| KeyPlaces { runs, are_channels }))
    }
}
