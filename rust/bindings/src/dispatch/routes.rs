//! The cluster slots that need no routing, so that a request for one of them stays out of Python.
//!
//! A request that is not plainly served here goes to `russet.cluster.routing`, which redirects it.

use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use russet_core::codec::slot::{SlotSet, key_slot};
use russet_core::room;

use super::engine::EngineCore;
use super::flag;
use super::replication::for_each_request;
use crate::keyspace::Slots;
use crate::strings::{Strings, bytes_list, new_bytes};

/// The first word of a run of keys, its last, which counts from the end if negative, and its step.
pub type KeyRun = (usize, isize, usize);

pub struct Routes {
    /// By command number. A command whose keys take more than this to find has no runs.
    keys: Vec<Vec<KeyRun>>,
    served: SlotSet,
    /// For reads on connections that have sent READONLY.
    readable: SlotSet,
}

impl Routes {
    /// Whether all the keys of a request are in one slot, and that slot is served here.
    #[inline]
    pub fn serves(&self, command: usize, words: &[&[u8]], may_read_replica: bool) -> bool {
        let slots = if may_read_replica { &self.readable } else { &self.served };
        self.plain_slot(command, words).is_some_and(|slot| slots.contains(slot))
    }

    #[inline]
    fn plain_slot(&self, command: usize, words: &[&[u8]]) -> Option<u16> {
        only_slot(self.keys.get(command)?, words)
    }
}

#[inline]
fn only_slot(runs: &[KeyRun], words: &[&[u8]]) -> Option<u16> {
    let mut only = None;
    for &(mut at, last, step) in runs {
        let last = if last < 0 { words.len().checked_add_signed(last)? } else { last as usize };
        while at <= last {
            let slot = key_slot(words.get(at)?);
            if *only.get_or_insert(slot) != slot {
                return None;
            }
            at += step;
        }
    }
    only
}

#[pymethods]
impl EngineCore {
    /// Index the empty database 0 by slot, and learn where each command has its keys.
    fn start_routing(&self, py: Python, keys: Vec<Vec<KeyRun>>) {
        self.keyspace.get().borrow(py).index_by_slot();
        let routes = Routes { keys, served: SlotSet::default(), readable: SlotSet::default() };
        self.state.get(py).routes.replace(Some(Box::new(routes)));
    }

    fn set_routes(&self, py: Python, served: Slots, readable: Slots) {
        if let Some(routes) = &mut *self.state.get(py).routes.borrow_mut() {
            (routes.served, routes.readable) = (served.0, readable.0);
        }
    }

    /// Those of some effects whose keys are in these slots. One that has keys on both sides is a
    /// `ValueError`.
    fn effects_in_slots<'py>(
        &self,
        py: Python<'py>,
        effects: &[u8],
        slots: Slots,
    ) -> PyResult<Bound<'py, PyBytes>> {
        let mut kept = Vec::new();
        for_each_request(effects, |words, request| {
            if self.has_keys_in(py, words, &slots.0)? {
                room::append(&mut kept, request).or(Err(PyMemoryError::new_err(())))?;
            }
            Ok(())
        })?;
        new_bytes(py, &kept)
    }
}

impl EngineCore {
    fn has_keys_in(&self, py: Python, words: &[&[u8]], slots: &SlotSet) -> PyResult<bool> {
        let found = self.table.get().seen_by(true).find(words);
        let Some(command) = found.filter(|command| command.get().flags & flag::KEYED != 0) else {
            return Ok(false);
        };
        if let Some(routes) = &*self.state.get(py).routes.borrow()
            && let Some(slot) = routes.plain_slot(command.get().number, words)
        {
            return Ok(slots.contains(slot));
        }
        let argv = (bytes_list(py, words)?,);
        let keys: Strings =
            command.bind(py).call_method1(intern!(py, "key_names"), argv)?.extract()?;
        match keys.iter().filter(|key| slots.contains(key_slot(key))).count() {
            0 => Ok(false),
            inside if inside == keys.len() => Ok(true),
            _ => Err(PyValueError::new_err("a command has keys in several slots")),
        }
    }
}
