//! A re-entrant lock under which none of the host's code runs: see [`shield`].
//!
//! An engine's lock makes a command, a transaction or a script atomic. The GIL alone would not,
//! since it can change hands between any two lines of a handler.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::interpreter::thread_id;
use super::mutex::ForkSafeMutex;
use super::shield;
use super::threads::{ThreadId, refuse_if_awaited};
use crate::gil::GilBound;

/// How often a waiting thread checks whether the holder is waiting for it in turn.
const DEADLOCK_CHECK: Duration = Duration::from_millis(5);

#[pyclass(frozen, module = "russet._core")]
#[derive(Default)]
pub struct ShieldedLock {
    mutex: ForkSafeMutex,
    holder: GilBound<Cell<Holder>>,
    has_host: GilBound<Cell<bool>>,
    /// The entries that `__enter__` has made for the holder. `__exit__` can end only these.
    python_entries: GilBound<RefCell<Vec<Entry>>>,
}

/// Proof that a thread has entered the lock once. Only `try_to_enter` makes one, and `leave` uses
/// it up, so nothing can release an entry that another frame owns.
#[must_use]
struct Entry;

#[derive(Clone, Copy, Default)]
struct Holder {
    thread: ThreadId,
    /// How many times the thread has entered and not left.
    entries: usize,
    has_raised_shield: bool,
    /// The holder is between two units, and is calling the host on purpose.
    takes_calls: bool,
}

impl ShieldedLock {
    /// Hold the lock for the engine's own work. The GIL is released while this waits.
    #[inline]
    pub fn hold<T>(&self, py: Python, work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
        self.run_and_leave(py, self.enter(py)?, work)
    }

    /// Hold the lock for the host's requests. `work` must call [`Self::shield`] before it calls any
    /// Python.
    #[inline]
    pub fn hold_for_host<T>(&self, py: Python, work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
        if self.is_mine(py) && !self.holder.get(py).get().takes_calls {
            return Err(PyRuntimeError::new_err(
                "the store was called from inside one of its own commands",
            ));
        }
        let entry = self.enter_unshielded(py)?;
        let took_calls = self.edit(py, |holder| std::mem::take(&mut holder.takes_calls));
        self.run_and_leave(py, entry, || {
            let result = work();
            self.edit(py, |holder| holder.takes_calls = took_calls);
            result
        })
    }

    /// Keep the host's code out until the lock is released.
    #[inline]
    pub fn shield(&self, py: Python) {
        if self.has_host.get(py).get()
            && !self.edit(py, |holder| std::mem::replace(&mut holder.has_raised_shield, true))
        {
            shield::raise(py);
        }
    }

    /// Whether the holder has entered more than once, and so is in the middle of other work.
    pub fn is_reentered(&self, py: Python) -> bool {
        self.holder.get(py).get().entries > 1
    }

    /// Call the host between two units. Requests that it makes meanwhile are units of their own.
    pub fn call_host<T>(&self, py: Python, call: impl FnOnce() -> T) -> T {
        self.shield(py);
        self.edit(py, |holder| holder.takes_calls = holder.entries == 1);
        let result = call();
        self.edit(py, |holder| holder.takes_calls = false);
        result
    }

    #[inline]
    fn edit<T>(&self, py: Python, edit: impl FnOnce(&mut Holder) -> T) -> T {
        let mut holder = self.holder.get(py).get();
        let result = edit(&mut holder);
        self.holder.get(py).set(holder);
        result
    }

    #[inline]
    fn enter(&self, py: Python) -> PyResult<Entry> {
        self.enter_unshielded(py).inspect(|_| self.shield(py))
    }

    #[inline]
    fn enter_unshielded(&self, py: Python) -> PyResult<Entry> {
        loop {
            if let Some(entry) = self.try_to_enter(py, DEADLOCK_CHECK) {
                return Ok(entry);
            }
            refuse_if_awaited(py, self.holder.get(py).get().thread)?;
            py.check_signals()?;
        }
    }

    #[inline]
    fn try_to_enter(&self, py: Python, timeout: Duration) -> Option<Entry> {
        let wait = || !timeout.is_zero() && self.mutex.lock_within(py, timeout);
        (self.is_mine(py) || self.mutex.try_lock() || wait()).then(|| {
            self.edit(py, |holder| {
                holder.thread = thread_id();
                holder.entries += 1;
            });
            Entry
        })
    }

    #[inline]
    fn run_and_leave<T>(
        &self,
        py: Python,
        entry: Entry,
        work: impl FnOnce() -> PyResult<T>,
    ) -> PyResult<T> {
        let outcome = catch_unwind(AssertUnwindSafe(work));
        let left = self.leave(py, entry);
        left.and(outcome.unwrap_or_else(|panic| resume_unwind(panic)))
    }

    fn take_python_entry(&self, py: Python) -> PyResult<Entry> {
        self.check_is_mine(py)?;
        let entry = self.python_entries.get(py).borrow_mut().pop();
        entry.ok_or_else(|| PyRuntimeError::new_err("the lock was not taken by `__enter__`"))
    }

    fn check_is_mine(&self, py: Python) -> PyResult<()> {
        self.is_mine(py)
            .then_some(())
            .ok_or_else(|| PyRuntimeError::new_err("the lock is not held"))
    }

    #[inline]
    fn leave(&self, py: Python, _: Entry) -> PyResult<()> {
        self.edit(py, |holder| holder.entries -= 1);
        if self.holder.get(py).get().entries > 0 {
            return Ok(());
        }
        let holder = self.holder.get(py).take();
        self.mutex.unlock(py, false);
        if holder.has_raised_shield { shield::lower(py) } else { Ok(()) }
    }
}

#[pymethods]
impl ShieldedLock {
    #[new]
    fn new(py: Python) -> Self {
        let lock = Self::default();
        lock.expect_host(py);
        lock
    }

    /// Raise a shield from now on. An engine's lock raises none until then, since a server has its
    /// interpreter to itself.
    fn expect_host(&self, py: Python) {
        self.has_host.get(py).set(true);
    }

    #[inline]
    fn __enter__(&self, py: Python) -> PyResult<()> {
        let entry = self.enter(py)?;
        self.python_entries.get(py).borrow_mut().push(entry);
        Ok(())
    }

    /// A context manager that holds the lock around another one. A Python function must never
    /// release a lock that was held when it was called: see [`shield::lower`].
    fn around(slf: Py<Self>, inner: Py<PyAny>) -> Around {
        Around { lock: slf, inner }
    }

    /// Whether this thread holds the lock. A finalizer, which can run anywhere, has to ask.
    #[getter]
    #[inline]
    pub fn is_mine(&self, py: Python) -> bool {
        let holder = self.holder.get(py).get();
        holder.entries > 0 && holder.thread == thread_id()
    }

    /// Call a function that the host has asked for, with the lock held.
    #[pyo3(signature = (function, /, *arguments))]
    fn run_for_host<'py>(
        &self,
        function: &Bound<'py, PyAny>,
        arguments: &Bound<'py, PyTuple>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.hold_for_host(function.py(), || {
            self.shield(function.py());
            function.call1(arguments)
        })
    }

    /// Call a function with the lock held, and say whether the lock could be had in time.
    fn run_within(&self, seconds: f64, function: &Bound<PyAny>) -> PyResult<bool> {
        let py = function.py();
        let Some(entry) = self.try_to_enter(py, duration(seconds)?) else { return Ok(false) };
        self.shield(py);
        self.run_and_leave(py, entry, || function.call0().and(Ok(true)))
    }

    /// Release the lock, however often this thread has entered, and take it back after the threads
    /// that wait for it.
    pub fn yield_to_waiters(&self, py: Python, seconds: f64) -> PyResult<()> {
        self.check_is_mine(py)?;
        let pause = duration(seconds)?;
        let (holder, entries) = (self.holder.get(py).take(), self.python_entries.get(py).take());
        self.mutex.unlock(py, true);
        shield::wait(py, || {
            py.detach(|| std::thread::sleep(pause));
            while !(self.mutex.try_lock() || self.mutex.lock_within(py, DEADLOCK_CHECK)) {}
        });
        self.holder.get(py).set(holder);
        self.python_entries.get(py).replace(entries);
        Ok(())
    }

    /// Call this in a child that was forked with the lock held, before releasing it.
    fn forget_other_threads(&self, py: Python) {
        self.mutex.forget_waiting(py);
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python, _exception: &Bound<PyTuple>) -> PyResult<()> {
        self.leave(py, self.take_python_entry(py)?)
    }
}

#[pyclass(frozen, module = "russet._core")]
struct Around {
    lock: Py<ShieldedLock>,
    inner: Py<PyAny>,
}

#[pymethods]
impl Around {
    fn __enter__(&self, py: Python) -> PyResult<Py<PyAny>> {
        let lock = self.lock.get();
        let entry = lock.enter(py)?;
        let enter = || self.inner.call_method0(py, intern!(py, "__enter__"));
        match catch_unwind(AssertUnwindSafe(enter)) {
            Ok(Ok(value)) => {
                lock.python_entries.get(py).borrow_mut().push(entry);
                Ok(value)
            }
            failed => {
                lock.leave(py, entry).and(failed.unwrap_or_else(|panic| resume_unwind(panic)))
            }
        }
    }

    #[pyo3(signature = (*exception))]
    fn __exit__(&self, py: Python, exception: &Bound<PyTuple>) -> PyResult<Py<PyAny>> {
        let lock = self.lock.get();
        let exit = || self.inner.call_method1(py, intern!(py, "__exit__"), exception);
        lock.run_and_leave(py, lock.take_python_entry(py)?, exit)
    }
}

fn duration(seconds: f64) -> PyResult<Duration> {
    Duration::try_from_secs_f64(seconds).map_err(|error| PyValueError::new_err(error.to_string()))
}
