//! Sequences of `bytes` from Python, read in place.

use std::ops::Deref;

use pyo3::exceptions::PyTypeError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyInt, PyList, PyString, PyTuple};
use russet_core::codec::resp::Arguments;
use russet_core::{Error, room};
use smallvec::SmallVec;

pub struct Bytes<'py>(Bound<'py, PyBytes>);

/// Any iterable of `bytes`; a tuple is fastest.
pub struct Strings<'py>(SmallVec<[Bytes<'py>; 4]>);

impl Strings<'_> {
    pub fn slices(&self) -> Arguments<'_> {
        self.iter().map(|bytes| &**bytes).collect()
    }
}

impl<'py> FromPyObject<'_, 'py> for Strings<'py> {
    type Error = PyErr;

    #[inline]
    fn extract(items: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let mut strings = SmallVec::new();
        if let Ok(tuple) = items.cast_exact::<PyTuple>() {
            for item in tuple.iter() {
                strings.push(Bytes(item.cast_into()?));
            }
        } else {
            for item in items.try_iter()? {
                strings.push(Bytes(item?.cast_into()?));
            }
        }
        Ok(Self(strings))
    }
}

impl<'py> Deref for Strings<'py> {
    type Target = [Bytes<'py>];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Deref for Bytes<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

impl AsRef<[u8]> for Bytes<'_> {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self
    }
}

/// As `PyBytes::new`, which panics where this raises `MemoryError`.
#[inline]
pub fn new_bytes<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
    // SAFETY: the call copies a live slice, and returns a new reference to a `bytes` or null.
    unsafe {
        let made = ffi::PyBytes_FromStringAndSize(bytes.as_ptr().cast(), bytes.len() as isize);
        Ok(Bound::from_owned_ptr_or_err(py, made)?.cast_into_unchecked())
    }
}

/// Stored bytes that a handler will reply with, if there is memory for the reply as well.
#[inline]
pub fn reply_bytes<'py>(py: Python<'py>, bytes: &[u8]) -> Result<Bound<'py, PyBytes>, Error> {
    let copy = new_bytes(py, bytes).or(Err(Error::NO_MEMORY))?;
    room::fits(bytes.len()).and(Ok(copy))
}

pub fn bytes_list<'py>(
    py: Python<'py>,
    items: &[impl AsRef<[u8]>],
) -> PyResult<Bound<'py, PyList>> {
    let copies = items.iter().map(|item| new_bytes(py, item.as_ref()));
    PyList::new(py, copies.collect::<PyResult<SmallVec<[_; 8]>>>()?)
}

/// Read the bytes that redis-py would send for a `bytes`, a `str` or an `int`.
#[inline]
pub fn with_bytes_of<T>(value: &Bound<PyAny>, read: impl FnOnce(&[u8]) -> T) -> PyResult<T> {
    if let Ok(text) = value.cast::<PyString>() {
        Ok(read(text.to_str()?.as_bytes()))
    } else if let Ok(bytes) = value.cast::<PyBytes>() {
        Ok(read(bytes.as_bytes()))
    } else if value.is_instance_of::<PyInt>() {
        Ok(match value.extract::<i64>() {
            Ok(number) => read(itoa::Buffer::new().format(number).as_bytes()),
            Err(_) => read(value.str()?.to_str()?.as_bytes()),
        })
    } else {
        let name = value.get_type().name()?;
        Err(PyTypeError::new_err(format!("expected bytes, str or int, not {name}")))
    }
}
