//! Detecting a deadlock on a store's own threads, where the collector may run the host's
//! finalizers.
//!
//! Such a finalizer may call the store, and so wait for a lock whose holder waits for this very
//! thread. The holder records which thread it waits for, and the finalizer's call fails instead.

use std::cell::RefCell;
use std::ffi::c_ulong;

use pyo3::exceptions::PyConnectionRefusedError;
use pyo3::prelude::*;

use super::interpreter::thread_id;
use crate::gil::GilBound;

pub type ThreadId = c_ulong;

/// Each thread that waits, and the one that it waits for.
static WAITS: GilBound<RefCell<Vec<(ThreadId, ThreadId)>>> =
    GilBound::new(RefCell::new(Vec::new()));

/// Call `wait`, which blocks until the given thread has made progress.
#[pyfunction]
pub fn await_thread<'py>(
    thread: ThreadId,
    wait: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let (waits, pair) = (WAITS.get(wait.py()), (thread_id(), thread));
    waits.borrow_mut().push(pair);
    let result = refuse_if_awaited(wait.py(), thread).and_then(|()| wait.call0());
    waits.borrow_mut().retain(|&other| other != pair);
    result
}

/// Fail if `other`, which this thread is about to wait for, is waiting for this thread.
pub fn refuse_if_awaited(py: Python, other: ThreadId) -> PyResult<()> {
    if WAITS.get(py).borrow().contains(&(other, thread_id())) {
        let cause = "the store is waiting for the thread on which it was called";
        return Err(PyConnectionRefusedError::new_err(cause));
    }
    Ok(())
}

pub fn forget_all(py: Python) {
    WAITS.get(py).take();
}
