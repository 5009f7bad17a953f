//! Errors on their way between the core, Python and a client.

use pyo3::exceptions::PyException;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyString;

pyo3::create_exception!(
    russet._core,
    CommandError,
    PyException,
    "An error reply. The text starts with its code, such as ERR or WRONGTYPE."
);

/// Lets `?` take both a core error and a Python one.
pub enum Failure {
    Reply(russet_core::Error),
    Python(PyErr),
}

pub type Outcome<T> = Result<T, Failure>;

impl From<russet_core::Error> for Failure {
    fn from(error: russet_core::Error) -> Self {
        Self::Reply(error)
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self::Python(error)
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Reply(error) => CommandError::new_err(error.to_string()),
            Failure::Python(error) => error,
        }
    }
}

/// The bytes of a text. Those of a client that were not UTF-8 come back as they were sent.
pub fn text_bytes(text: &Bound<PyAny>) -> PyResult<Vec<u8>> {
    if let Ok(plain) = text.cast_exact::<PyString>()
        && let Ok(plain) = plain.to_str()
    {
        return Ok(plain.into());
    }
    let py = text.py();
    let codec = (intern!(py, "utf-8"), intern!(py, "surrogateescape"));
    Ok(text.str()?.call_method1(intern!(py, "encode"), codec)?.extract::<&[u8]>()?.to_vec())
}
