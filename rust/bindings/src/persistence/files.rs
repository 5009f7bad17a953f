//! Files that Python has opened.

use std::fs::File;
use std::os::fd::BorrowedFd;

use memmap2::Mmap;
use pyo3::exceptions::PyException;
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use russet_core::codec::rdb::Damage;

pyo3::create_exception!(
    russet._core,
    DamageError,
    PyException,
    "A file cannot be loaded. The text gives the cause and the offset."
);

pub fn damage_error(damage: Damage) -> PyErr {
    match damage.is_shortage() {
        true => PyMemoryError::new_err(damage.to_string()),
        false => DamageError::new_err(damage.to_string()),
    }
}

/// A descriptor of our own for anything that has `fileno`.
pub fn duplicate(file: &Bound<PyAny>) -> PyResult<File> {
    let raw = file.call_method0("fileno")?.extract::<u32>()? as i32;
    // SAFETY: the object has just given this descriptor, which is not -1, and no Python code runs
    // that could close it before it is duplicated.
    Ok(unsafe { BorrowedFd::borrow_raw(raw) }.try_clone_to_owned()?.into())
}

/// A file's bytes, with no copy on the heap, so that loading does not need the memory twice.
pub fn map(file: &Bound<PyAny>) -> PyResult<Mmap> {
    // SAFETY: snapshots are replaced by renaming, never edited, and a log is read under its lock.
    Ok(unsafe { Mmap::map(&duplicate(file)?) }?)
}
