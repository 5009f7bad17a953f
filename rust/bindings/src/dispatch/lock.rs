//! The lock that makes a command, a transaction or a script atomic. The GIL alone would not: it
//! can change hands between any two lines of a handler.

use std::time::Duration;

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

    #[inline]
    pub fn try_hold(&self) -> Option<ReentrantMutexGuard<'_, ()>> {
        self.0.try_lock()
    }
}

#[pymethods]
impl EngineLock {
    fn __enter__(&self, py: Python) {
        std::mem::forget(self.hold(py));
    }

    /// Whether this thread holds it. A finalizer, which can run anywhere, has to ask.
    #[getter]
    fn is_mine(&self) -> bool {
        self.0.is_owned_by_current_thread()
    }

    /// As `__enter__`, but gives up after some seconds. `__exit__` must follow a success.
    fn enter_within(&self, py: Python, seconds: f64) -> bool {
        let patience = Duration::from_secs_f64(seconds);
        self.try_hold().map(std::mem::forget).is_some()
            || py.detach(|| self.0.try_lock_for(patience).map(std::mem::forget).is_some())
    }

    /// Let go, however often this thread has entered, and take it back after those who wait.
    pub fn stand_aside(&self, py: Python, seconds: f64) {
        let mut entries = 0;
        while self.0.is_owned_by_current_thread() {
            // SAFETY: this thread owns the lock, and enters as often again before any guard is used.
            unsafe { self.0.force_unlock_fair() };
            entries += 1;
        }
        py.detach(|| std::thread::sleep(Duration::from_secs_f64(seconds)));
        (0..entries).for_each(|_| self.__enter__(py));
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
