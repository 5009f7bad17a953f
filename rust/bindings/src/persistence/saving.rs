//! The data at one instant, which any thread can write without the GIL.

use std::fs::File;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use russet_core::codec::rdb::{FieldDeadlines, Image};
use russet_core::keyspace::CopyMeter;

use super::files::duplicate;
use crate::keyspace::Keyspace;

/// Syncing as it goes spares the disk one long stall, which the log's syncs would share.
const SYNC_INTERVAL: usize = 4 << 20;

#[pyclass(frozen, module = "russet._core")]
pub struct Snapshot {
    image: Mutex<Option<Image>>,
    #[pyo3(get)]
    keys: usize,
    keys_written: AtomicU64,
    /// Until the writing ends, and leaves its last reading in `copied`.
    meter: Mutex<Option<CopyMeter>>,
    copied: AtomicU64,
    key_delay: Duration,
    cancelled: AtomicBool,
}

#[pymethods]
impl Snapshot {
    #[new]
    #[pyo3(signature = (keyspace, aux, libraries, *, compresses, has_checksum, key_delay))]
    fn new(
        keyspace: &Bound<Keyspace>,
        aux: Vec<(Vec<u8>, Vec<u8>)>,
        libraries: Vec<Vec<u8>>,
        compresses: bool,
        has_checksum: bool,
        key_delay: u64,
    ) -> Self {
        let keyspace = keyspace.get().borrow(keyspace.py());
        let snapshot = keyspace.snapshot();
        Self {
            keys: snapshot.tables.iter().map(|table| table.len).sum(),
            image: Some(Image { snapshot, aux, libraries, compresses, has_checksum }).into(),
            keys_written: 0.into(),
            meter: Some(keyspace.copy_meter()).into(),
            copied: 0.into(),
            key_delay: Duration::from_micros(key_delay),
            cancelled: false.into(),
        }
    }

    #[getter]
    fn keys_written(&self) -> u64 {
        self.keys_written.load(Ordering::Relaxed)
    }

    /// The bytes that writes have copied to keep the snapshot as it was.
    #[getter]
    fn bytes_copied(&self) -> u64 {
        self.meter
            .lock()
            .as_ref()
            .map_or_else(|| self.copied.load(Ordering::Relaxed), CopyMeter::bytes)
    }

    /// Make the writing fail at its next key.
    fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    /// Write RDB to a blocking descriptor. A portable one leaves out the deadlines of fields, which
    /// the commands that are returned must follow it to set.
    #[pyo3(signature = (file, *, portable = false, syncs = false))]
    fn write(&self, file: &Bound<PyAny>, portable: bool, syncs: bool) -> PyResult<Vec<u8>> {
        let deadlines = if portable { FieldDeadlines::Omitted } else { FieldDeadlines::Inline };
        self.write_with(file, syncs, |image, sink| {
            image.write_rdb(sink, deadlines, || self.before_key())
        })
    }

    /// Write RDB that Valkey loads whole, with no commands to follow it.
    fn write_for_valkey(&self, file: &Bound<PyAny>) -> PyResult<()> {
        self.write_with(file, false, |image, sink| {
            image.write_rdb(sink, FieldDeadlines::Valkey, || self.before_key()).map(drop)
        })
    }

    #[pyo3(signature = (file, *, syncs))]
    fn write_commands(&self, file: &Bound<PyAny>, syncs: bool) -> PyResult<()> {
        self.write_with(file, syncs, |image, sink| image.write_commands(sink, || self.before_key()))
    }
}

impl Snapshot {
    fn write_with<T: Send>(
        &self,
        file: &Bound<PyAny>,
        syncs: bool,
        write: impl FnOnce(Image, &mut Sink) -> io::Result<T> + Send,
    ) -> PyResult<T> {
        let image = self.image.lock().take();
        let image =
            image.ok_or_else(|| PyValueError::new_err("a snapshot is written only once"))?;
        let mut sink = Sink { file: duplicate(file)?, unsynced: syncs.then_some(0) };
        let written = file.py().detach(|| write(image, &mut sink));
        self.copied.store(self.bytes_copied(), Ordering::Relaxed);
        *self.meter.lock() = None;
        written.map_err(|error| match error.raw_os_error() {
            Some(number) => PyOSError::new_err((number, error.to_string())),
            None => error.into(),
        })
    }

    #[inline]
    fn before_key(&self) -> io::Result<()> {
        self.keys_written.store(self.keys_written() + 1, Ordering::Relaxed);
        let mut delay = self.key_delay;
        while !self.cancelled.load(Ordering::Relaxed) {
            if delay.is_zero() {
                return Ok(());
            }
            let nap = delay.min(Duration::from_millis(10));
            std::thread::sleep(nap);
            delay -= nap;
        }
        Err(io::Error::other("it was cancelled"))
    }
}

struct Sink {
    file: File,
    unsynced: Option<usize>,
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.file.write(bytes)?;
        if let Some(unsynced) = &mut self.unsynced {
            *unsynced += count;
            if *unsynced >= SYNC_INTERVAL {
                *unsynced = 0;
                self.file.sync_data()?;
            }
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
