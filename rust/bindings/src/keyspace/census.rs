//! Counts of keys by their sizes.

use pyo3::prelude::*;
use russet_core::keyspace::Histograms;
use russet_core::types::Kind;

use super::{Db, Keyspace};
use crate::errors::Outcome;

/// For each type that has keys, its name, and each bin's least size and count.
type Rows = Vec<(&'static str, Vec<(usize, u32)>)>;

#[pymethods]
impl Keyspace {
    fn count_memory(&self, py: Python, is_counted: bool) {
        self.borrow(py).count_memory(is_counted);
    }

    /// What the keys of a cluster slot take, or `None` if memory is not being counted.
    fn slot_bytes(&self, py: Python, slot: u16) -> Option<usize> {
        Some(self.borrow(py).tables()[0].census().memory()?.in_slot(slot))
    }
}

#[pymethods]
impl Db {
    fn length_histograms(&self, py: Python) -> Outcome<Rows> {
        self.with(py, |db| Ok(rows(db.table().census().lengths())))
    }

    /// Empty if memory is not being counted.
    fn memory_histograms(&self, py: Python) -> Outcome<Rows> {
        self.with(py, |db| {
            Ok(db.table().census().memory().map_or_else(Vec::new, |memory| rows(&memory.sizes)))
        })
    }
}

fn rows(histograms: &Histograms) -> Rows {
    let rows = Kind::ALL.iter().map(|&kind| (kind.name(), histograms.of(kind).collect::<Vec<_>>()));
    rows.filter(|(_, bins)| !bins.is_empty()).collect()
}
