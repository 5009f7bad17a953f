//! Whether a tracer, a mock or a subclass expects to see a client's commands pass.
//!
//! Python judges the class, once for each of its versions. CPython gives a class a new version
//! whenever it or any of its bases is changed.

use std::cell::Cell;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use pyo3::{ffi, intern};

use crate::gil::GilBound;

/// What a client's own methods may skip.
#[derive(Clone, Copy)]
struct Verdict {
    /// `get` and its like need not call `execute_command`.
    skips_execute: bool,
    /// `execute_command`, or a pipeline's `execute`, need not call redis-py's.
    skips_redis_py: bool,
}

const SLOTS: usize = 16;

/// A verdict, and the version that it is for.
type Slot = Cell<Option<(u32, Verdict)>>;

/// A version picks its slot.
static VERDICTS: GilBound<[Slot; SLOTS]> = GilBound::new([const { Cell::new(None) }; SLOTS]);

#[inline]
pub fn may_skip_execute(client: &Bound<PyAny>, is_pipeline: bool) -> PyResult<bool> {
    let py = client.py();
    let next = match is_pipeline {
        true => intern!(py, "pipeline_execute_command"),
        false => intern!(py, "parse_response"),
    };
    Ok(verdict(client)?.skips_execute && lacks(client, [intern!(py, "execute_command"), next])?)
}

#[inline]
#[pyfunction]
pub fn may_skip_redis_py(client: &Bound<PyAny>) -> PyResult<bool> {
    Ok(verdict(client)?.skips_redis_py && lacks(client, [intern!(client.py(), "parse_response")])?)
}

#[inline]
fn verdict(client: &Bound<PyAny>) -> PyResult<Verdict> {
    let version = version_of_class(client);
    match VERDICTS.get(client.py())[version as usize % SLOTS].get() {
        Some((judged, verdict)) if judged == version => Ok(verdict),
        _ => judge(client),
    }
}

#[cold]
fn judge(client: &Bound<PyAny>) -> PyResult<Verdict> {
    // The lookup gives the class a version, if it has none.
    let method = client.get_type().getattr(intern!(client.py(), "_judge_hooks"))?;
    let version = version_of_class(client);
    let (skips_execute, skips_redis_py) = method.call0()?.extract()?;
    let verdict = Verdict { skips_execute, skips_redis_py };
    if version != 0 {
        VERDICTS.get(client.py())[version as usize % SLOTS].set(Some((version, verdict)));
    }
    Ok(verdict)
}

/// It is 0 while the class has none.
#[inline]
fn version_of_class(client: &Bound<PyAny>) -> u32 {
    // SAFETY: the object keeps its class alive, and the GIL is held.
    unsafe { (*ffi::Py_TYPE(client.as_ptr())).tp_version_tag }
}

/// Whether the instance itself has none of these attributes.
#[inline]
fn lacks<const N: usize>(client: &Bound<PyAny>, names: [&Bound<PyString>; N]) -> PyResult<bool> {
    // SAFETY: the call gives a new reference, or null with an exception set.
    let own = unsafe {
        let own = ffi::PyObject_GenericGetDict(client.as_ptr(), std::ptr::null_mut());
        Bound::from_owned_ptr_or_err(client.py(), own)?
    };
    let own = own.cast::<PyDict>()?;
    for name in names {
        if own.contains(name)? {
            return Ok(false);
        }
    }
    Ok(true)
}
