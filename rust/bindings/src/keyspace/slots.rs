//! The keys of cluster slots. Expired and hidden keys count.
//!
//! All but `count_visible` and `trim` need a database that is indexed by slot.

use std::time::{Duration, Instant};

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use russet_core::codec::slot::SlotSet;

use super::{Db, Keyspace};
use crate::errors::Outcome;

/// An argument that is a bitmap of slots, lowest first.
pub struct Slots(pub SlotSet);

impl FromPyObject<'_, '_> for Slots {
    type Error = PyErr;

    fn extract(bitmap: Borrowed<PyAny>) -> PyResult<Self> {
        Ok(Self(SlotSet(bitmap.cast::<PyBytes>()?.as_bytes().try_into()?)))
    }
}

#[pymethods]
impl Keyspace {
    fn hide_slots(&self, py: Python, slots: Slots) {
        self.borrow(py).hide_slots(slots.0);
    }
}

#[pymethods]
impl Db {
    fn count_in_slot(&self, py: Python, slot: u16) -> Outcome<usize> {
        self.with(py, |db| Ok(db.table().index().in_slot(slot).len()))
    }

    fn count_in_slots(&self, py: Python, slots: Slots) -> Outcome<usize> {
        self.with(py, |db| Ok(db.count_in_slots(&slots.0)))
    }

    fn count_visible(&self, py: Python) -> Outcome<usize> {
        self.with(py, |db| Ok(db.visible_len()))
    }

    fn occupied_slots(&self, py: Python) -> Outcome<Vec<u8>> {
        self.with(py, |db| Ok(db.occupied_slots().0.to_vec()))
    }

    /// Remove keys of some slots for about so long, or until none is left, and give their number.
    fn trim(&self, py: Python, slots: Slots, seconds: Option<f64>) -> Outcome<usize> {
        let stop_at = seconds.map(|seconds| Instant::now() + Duration::from_secs_f64(seconds));
        self.with(py, |db| Ok(db.trim(&slots.0, stop_at)))
    }

    fn keys_in_slot<'py>(
        &self,
        py: Python<'py>,
        slot: u16,
        most: usize,
    ) -> Outcome<Vec<Bound<'py, PyBytes>>> {
        self.with(py, |db| {
            let to_key = |at| PyBytes::new(py, db.table().entry(at).key());
            Ok(db.table().index().in_slot(slot).take(most).map(to_key).collect())
        })
    }
}
