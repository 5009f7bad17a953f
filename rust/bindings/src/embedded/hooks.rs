//! Whether a tracer, a mock or a subclass expects to see a client's commands pass.
//!
//! Python inspects a class once for each of its versions, and the answer is cached here. CPython
//! gives a class a new version whenever the class or any of its bases is changed.

use std::cell::RefCell;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use pyo3::{ffi, intern};

use crate::gil::GilBound;

/// What a client's own methods may skip.
#[derive(Clone, Copy)]
struct FastPaths {
    /// `get` and its like need not call `execute_command`.
    skips_execute: bool,
    /// `execute_command`, or a pipeline's `execute`, need not call redis-py's.
    skips_redis_py: bool,
}

/// The cache is bounded, since a test suite with mocks makes new versions without end.
const LARGEST_CACHE: usize = 256;

/// The answers so far, sorted by the version of their class.
static CACHE: GilBound<RefCell<Vec<(u32, FastPaths)>>> = GilBound::new(RefCell::new(Vec::new()));

#[inline]
pub fn may_skip_execute(client: &Bound<PyAny>, is_pipeline: bool) -> PyResult<bool> {
    let py = client.py();
    let next = match is_pipeline {
        true => intern!(py, "pipeline_execute_command"),
        false => intern!(py, "parse_response"),
    };
    Ok(fast_paths(client)?.skips_execute && lacks(client, [intern!(py, "execute_command"), next])?)
}

#[inline]
#[pyfunction]
pub fn may_skip_redis_py(client: &Bound<PyAny>) -> PyResult<bool> {
    Ok(fast_paths(client)?.skips_redis_py
        && lacks(client, [intern!(client.py(), "parse_response")])?)
}

#[inline]
fn fast_paths(client: &Bound<PyAny>) -> PyResult<FastPaths> {
    let version = version_of_class(client);
    let known = {
        let cache = CACHE.get(client.py()).borrow();
        cache.binary_search_by_key(&version, |each| each.0).map(|at| cache[at].1)
    };
    known.or_else(|_| inspect_class(client))
}

#[cold]
fn inspect_class(client: &Bound<PyAny>) -> PyResult<FastPaths> {
    // The lookup gives the class a version, if it has none.
    let method = client.get_type().getattr(intern!(client.py(), "_allowed_fast_paths"))?;
    let version = version_of_class(client);
    let (skips_execute, skips_redis_py) = method.call0()?.extract()?;
    let fast_paths = FastPaths { skips_execute, skips_redis_py };
    if version != 0 {
        let mut cache = CACHE.get(client.py()).borrow_mut();
        if cache.len() == LARGEST_CACHE {
            cache.clear();
        }
        let at = cache.partition_point(|each| each.0 < version);
        cache.insert(at, (version, fast_paths));
    }
    Ok(fast_paths)
}

/// The class's version tag, which is 0 until CPython assigns one.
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
