//! The cluster slots that need no routing, so that a request for one of them stays out of Python.
//!
//! A request that is not plainly served here goes to `russet.cluster.routing`, which redirects it.

use pyo3::prelude::*;
use russet_core::codec::slot::{SLOTS, key_slot};

use super::engine::EngineCore;

/// The first word of a run of keys, its last, which counts from the end if negative, and its step.
pub type KeyRun = (usize, isize, usize);
/// A set of slots, lowest first.
pub type Bitmap = [u8; SLOTS / 8];

#[inline]
pub fn has_slot(bitmap: &Bitmap, slot: usize) -> bool {
    bitmap[slot / 8] >> (slot % 8) & 1 == 1
}

pub struct Routes {
    /// By command number. A command whose keys take more than this to find has no runs.
    keys: Vec<Vec<KeyRun>>,
    served: Bitmap,
    /// For reads on connections that have sent READONLY.
    readable: Bitmap,
}

impl Routes {
    /// Whether all the keys of a request are in one slot, and that slot is served here.
    #[inline]
    pub fn serves(&self, command: usize, words: &[&[u8]], may_read_replica: bool) -> bool {
        let Some(slot) = self.keys.get(command).and_then(|runs| only_slot(runs, words)) else {
            return false;
        };
        has_slot(if may_read_replica { &self.readable } else { &self.served }, slot.into())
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
        let routes = Routes { keys, served: [0; _], readable: [0; _] };
        self.state.get(py).routes.replace(Some(Box::new(routes)));
    }

    /// Both are bitmaps of slots, lowest first.
    fn set_routes(&self, py: Python, served: &[u8], readable: &[u8]) -> PyResult<()> {
        if let Some(routes) = &mut *self.state.get(py).routes.borrow_mut() {
            (routes.served, routes.readable) = (served.try_into()?, readable.try_into()?);
        }
        Ok(())
    }
}
