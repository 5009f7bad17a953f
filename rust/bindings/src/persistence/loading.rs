//! Loading a snapshot on the side, so that a failure leaves the old data in place.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use russet_core::codec::rdb::{self, Damage, Summary};
use russet_core::keyspace::{self as core, ExpiryMode};

use super::files::{damage_error, map};
use crate::keyspace::Keyspace;

#[pyclass(module = "russet._core")]
pub struct LoadedSnapshot {
    target: Py<Keyspace>,
    keys: Option<core::Keyspace>,
    summary: Summary,
}

#[pymethods]
impl LoadedSnapshot {
    /// Read a file, without the GIL. In a log, commands may follow the snapshot or take its place.
    /// `bytes` may stand for the file. With no file, it is empty. `verifies` is `rdbchecksum`.
    #[new]
    #[pyo3(signature = (target, file, *, keeps_expired = true, in_log = false, verifies = true))]
    fn new(
        py: Python,
        target: Py<Keyspace>,
        file: Option<&Bound<PyAny>>,
        keeps_expired: bool,
        in_log: bool,
        verifies: bool,
    ) -> PyResult<Self> {
        let mut keys = target.get().borrow(py).blank();
        keys.context.expiry_mode =
            if keeps_expired { ExpiryMode::Ignore } else { ExpiryMode::Remove };
        let mut summary = Summary::default();
        let Some(file) = file else { return Ok(Self { target, keys: Some(keys), summary }) };
        let bytes = match file.cast::<PyBytes>() {
            Ok(content) => content.as_bytes(),
            Err(_) => &map(file)?[..],
        };
        if !in_log || rdb::is_snapshot(bytes) {
            summary = py.detach(|| rdb::load(bytes, &mut keys, verifies)).map_err(damage_error)?;
        }
        let is_padding = |byte: &u8| *byte == 0 || byte.is_ascii_whitespace();
        if !in_log && !summary.has_checksum && !bytes[summary.size..].iter().all(is_padding) {
            let cause = "the end mark comes too soon".into();
            return Err(damage_error(Damage { cause, offset: summary.size }));
        }
        Ok(Self { target, keys: Some(keys), summary })
    }

    #[getter]
    fn aux(&self) -> std::collections::HashMap<&[u8], &[u8]> {
        self.summary.aux.iter().map(|(name, value)| (&name[..], &value[..])).collect()
    }

    #[getter]
    fn libraries(&self) -> Vec<Vec<u8>> {
        self.summary.libraries.clone()
    }

    #[getter]
    fn keys_loaded(&self) -> u64 {
        self.summary.keys_loaded
    }

    #[getter]
    fn keys_expired(&self) -> u64 {
        self.summary.keys_expired
    }

    #[getter]
    fn size(&self) -> usize {
        self.summary.size
    }

    /// Add the target's present keys where the file lacks them, and count those that it has.
    fn keep_present_keys(&mut self, py: Python) -> PyResult<usize> {
        let (keys, mut shared) = (self.keys.as_mut().ok_or_else(already_adopted)?, 0);
        for table in self.target.get().borrow(py).snapshot().tables {
            let mut db = keys.db(table.index);
            table.try_for_each(|entry, deadline| {
                shared += usize::from(db.load(entry.clone(), deadline).is_none());
                PyResult::Ok(())
            })?;
        }
        Ok(shared)
    }

    /// Put the keys in place of the target's.
    fn adopt(&mut self, py: Python) -> PyResult<()> {
        let mut target = self.target.get().borrow(py);
        target.adopt(self.keys.take().ok_or_else(already_adopted)?);
        target.context.has_own_base =
            self.summary.aux.iter().any(|(name, _)| name == b"russet-ver");
        Ok(())
    }
}

fn already_adopted() -> PyErr {
    PyValueError::new_err("the snapshot has been adopted")
}
