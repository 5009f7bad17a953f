//! The keys of some cluster slots at one instant, as the commands that create them elsewhere.

use parking_lot::Mutex;
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;
use russet_core::codec::rdb::{goes_in_pieces, rebuild_piecewise};
use russet_core::codec::resp::write_request;
use russet_core::codec::slot::{SlotSet, key_slot};
use russet_core::keyspace::{Entry, TableSnapshot};
use russet_core::room;

use crate::keyspace::{Keyspace, Slots};
use crate::strings::new_bytes;

const PIECE: usize = 256 << 10;

#[pyclass(frozen, module = "russet._core")]
pub struct SlotSnapshot {
    tables: Mutex<Option<Vec<TableSnapshot>>>,
    slots: SlotSet,
}

#[pymethods]
impl SlotSnapshot {
    #[new]
    fn new(keyspace: &Bound<Keyspace>, slots: Slots) -> Self {
        let tables = keyspace.get().borrow(keyspace.py()).snapshot().tables;
        Self { tables: Some(tables).into(), slots: slots.0 }
    }

    /// Encode without the GIL, and call `send` with the bytes in pieces. It stops that by raising.
    /// With `key_by_key`, each key ends a piece.
    fn write(&self, py: Python, send: Py<PyAny>, key_by_key: bool) -> PyResult<()> {
        let tables = self.tables.lock().take();
        let tables =
            tables.ok_or_else(|| PyValueError::new_err("a snapshot is written only once"))?;
        py.detach(|| {
            let mut out = Outlet { send: &send, unsent: Vec::new() };
            for table in tables {
                table.try_for_each(|entry, deadline| {
                    if !self.slots.contains(key_slot(entry.key())) {
                        return Ok(());
                    }
                    out.write_key(entry, deadline)?;
                    if key_by_key { out.flush() } else { Ok(()) }
                })?;
            }
            out.flush()
        })
    }
}

struct Outlet<'a> {
    send: &'a Py<PyAny>,
    unsent: Vec<u8>,
}

impl Outlet<'_> {
    fn write_key(&mut self, entry: &Entry, deadline: Option<i64>) -> PyResult<()> {
        if !goes_in_pieces(entry) && room::fits(4 * entry.heap_size()).is_err() {
            return Err(PyMemoryError::new_err("there is no memory to encode a key"));
        }
        let mut sent = Ok(());
        rebuild_piecewise(entry, deadline, &mut |words| {
            if sent.is_ok() {
                write_request(&mut self.unsent, words);
                sent = if self.unsent.len() >= PIECE { self.flush() } else { Ok(()) };
            }
        });
        sent
    }

    fn flush(&mut self) -> PyResult<()> {
        for piece in self.unsent.chunks(2 * PIECE) {
            Python::attach(|py| self.send.call1(py, (new_bytes(py, piece)?,)).map(drop))?;
        }
        self.unsent.clear();
        self.unsent.shrink_to(2 * PIECE);
        Ok(())
    }
}
