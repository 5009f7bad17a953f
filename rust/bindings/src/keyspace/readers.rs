//! The keyspace's record of which clients have read which keys.

use pyo3::prelude::*;
use pyo3::types::PyList;

use super::Keyspace;
use crate::strings::Strings;

#[pymethods]
impl Keyspace {
    /// Start or stop reporting changes: to keys that have readers or, with `every_key`, to all.
    fn set_tracking(&self, py: Python, enabled: bool, every_key: bool) {
        let changes = &mut self.borrow(py).context.changes;
        (changes.tracking, changes.tracks_every_key) = (enabled, every_key);
    }

    /// Give the number of keys that now have readers.
    fn add_reader(&self, py: Python, keys: Strings, client: u64) -> usize {
        let readers = &mut self.borrow(py).context.changes.readers;
        keys.iter().for_each(|key| readers.add(key, client));
        readers.key_count()
    }

    fn take_readers<'py>(&self, py: Python<'py>, key: &[u8]) -> PyResult<Bound<'py, PyList>> {
        let clients = self.borrow(py).context.changes.readers.take(key);
        PyList::new(py, clients)
    }

    fn forget_readers(&self, py: Python) {
        self.borrow(py).context.changes.readers = Default::default();
    }

    /// The key that was read first, if more than `most` have readers.
    fn surplus_read_key(&self, py: Python, most: usize) -> Option<Vec<u8>> {
        let readers = &self.borrow(py).context.changes.readers;
        readers.oldest_key().filter(|_| readers.key_count() > most).map(Vec::from)
    }

    /// How many keys have readers, and the sum of the readers of each.
    fn count_readers(&self, py: Python) -> (usize, usize) {
        let readers = &self.borrow(py).context.changes.readers;
        (readers.key_count(), readers.copy_count())
    }
}
