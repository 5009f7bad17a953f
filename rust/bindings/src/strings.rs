//! Sequences of `bytes` from Python, read in place.

use std::ops::Deref;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyTuple};
use russet_core::codec::resp::Arguments;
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

pub fn bytes_list<'py>(
    py: Python<'py>,
    items: &[impl AsRef<[u8]>],
) -> PyResult<Bound<'py, PyList>> {
    PyList::new(py, items.iter().map(|item| PyBytes::new(py, item.as_ref())))
}
