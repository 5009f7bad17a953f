//! The keys of a cluster slot, in a database that is indexed by slot. Expired keys count.

use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::Db;
use crate::errors::Outcome;

#[pymethods]
impl Db {
    fn count_in_slot(&self, py: Python, slot: u16) -> Outcome<usize> {
        self.with(py, |db| Ok(db.table().index().in_slot(slot).len()))
    }

    fn keys_in_slot<'py>(
        &self,
        py: Python<'py>,
        slot: u16,
        most: usize,
    ) -> Outcome<Vec<Bound<'py, PyBytes>>> {
        self.with(py, |db| {
            let (table, positions) = (db.table(), db.table().index().in_slot(slot).take(most));
            Ok(positions.map(|at| PyBytes::new(py, table.entry(at).key())).collect())
        })
    }
}
