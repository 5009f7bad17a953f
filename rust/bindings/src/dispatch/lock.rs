//! The lock that makes a command, a transaction or a script atomic. The GIL alone would not: it
//! can change hands between any two lines of a handler.

use parking_lot::{ReentrantMutex, ReentrantMutexGuard};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::PyTuple;

#[pyclass(frozen, module = "russet._core")]
#[derive(Default)]
pub struct EngineLock(ReentrantMutex<()>);

impl EngineLock {
    /// Lets go of the GIL while it waits.
    #[inline]
    pub fn hold(&self, py: Python) -> ReentrantMutexGuard<'_, ()> {
        self.0.lock_py_attached(py)
    }
}

#[pymethods]
impl EngineLock {
    fn __enter__(&self, py: Python) {
        std::mem::forget(self.hold(py));
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, _exception: &Bound<PyTuple>) -> PyResult<()> {
        if !self.0.is_owned_by_current_thread() {
            return Err(PyRuntimeError::new_err("the engine lock is not held"));
        }
        // SAFETY: this thread owns the lock, through the guard that `__enter__` forgot.
        unsafe { self.0.force_unlock() };
        Ok(())
    }
}
