//! The keys of a cluster slot. Expired keys count.

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use russet_core::codec::slot::key_slot;

use super::Db;
use crate::errors::Outcome;

#[pymethods]
impl Db {
    /// Only for a database that is indexed by slot.
    fn count_in_slot(&self, py: Python, slot: u16) -> Outcome<usize> {
        self.with(py, |db| Ok(db.table().index().in_slot(slot).len()))
    }

    /// Without an index by slot, as in a lone replica of a cluster's node, it looks at every key.
    fn keys_in_slot<'py>(
        &self,
        py: Python<'py>,
        slot: u16,
        most: usize,
    ) -> Outcome<Vec<Bound<'py, PyBytes>>> {
        self.with(py, |db| {
            let (table, index) = (db.table(), db.table().index());
            let to_key = |at| PyBytes::new(py, table.entry(at).key());
            if index.is_by_slot() {
                return Ok(index.in_slot(slot).take(most).map(to_key).collect());
            }
            let is_in_slot = |&at: &usize| key_slot(table.entry(at).key()) == slot;
            Ok((0..table.len()).filter(is_in_slot).take(most).map(to_key).collect())
        })
    }
}
