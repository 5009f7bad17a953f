//! While a thread's shield is raised, none of the host's code runs on it.
//!
//! Handlers are Python, and between any two of their bytecodes the host could otherwise do this:
//!
//! | What the host does                  | Behind a shield                                  |
//! |-------------------------------------|--------------------------------------------------|
//! | Finalizers and weakref callbacks    | The collector is paused                          |
//! | Signal handlers                     | They run when it is lowered                      |
//! | An exception from another thread    | It is raised once it has been lowered            |
//! | Tracers, profilers and debuggers    | They see nothing                                 |
//! | Logging handlers                    | They get their records when it is lowered        |
//! | Calling with its stack nearly spent | The recursion limit leaves room for the handlers |

use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::collector;
use super::interpreter::{self, MainThread, SpareThreadState};

/// More than the deepest handler needs, with the import of a module inside it.
const SPARE_FRAMES: c_int = 150;

#[derive(Default)]
struct Shield {
    /// How many times the shield has been raised and not lowered.
    layers: Cell<usize>,
    spare_state: Cell<Option<SpareThreadState>>,
    main_thread: Cell<Option<MainThread>>,
    deferred: RefCell<Vec<Py<PyAny>>>,
    is_catching_up: Cell<bool>,
}

// A thread that ends has lowered its shield, or else its interpreter is gone.
thread_local!(static SHIELD: ManuallyDrop<Shield> = ManuallyDrop::default());

#[pyfunction(name = "is_shielded")]
pub fn is_raised() -> bool {
    SHIELD.with(|shield| shield.layers.get() > 0)
}

/// Raise this thread's shield. [`lower`] must follow, on the same thread.
#[inline]
pub fn raise(py: Python) {
    SHIELD.with(|shield| {
        if shield.layers.replace(shield.layers.get() + 1) == 0 {
            collector::pause(py);
            shield.main_thread.set(MainThread::hide(py));
            shield.spare_state.set(SpareThreadState::install(py));
            interpreter::add_frames(py, SPARE_FRAMES);
            // SAFETY: the GIL is held.
            unsafe { ffi::PyThreadState_EnterTracing(ffi::PyThreadState_Get()) };
        }
    })
}

/// Lower the shield, run the handlers and calls that it held back, and fail if one of them raises.
///
/// Frames that began behind the shield must have ended. CPython has not prepared them for tracers,
/// and from 3.15 on it crashes if one of them then meets an exception.
#[inline]
pub fn lower(py: Python) -> PyResult<()> {
    SHIELD.with(|shield| {
        if shield.layers.replace(shield.layers.get() - 1) > 1 {
            return Ok(());
        }
        // SAFETY: the GIL is held, and this undoes what `raise` did.
        unsafe { ffi::PyThreadState_LeaveTracing(ffi::PyThreadState_Get()) };
        interpreter::add_frames(py, -SPARE_FRAMES);
        if let Some(spare_state) = shield.spare_state.take() {
            spare_state.remove(py);
        }
        let main_thread = shield.main_thread.take().inspect(|record| record.restore(py));
        collector::resume(py);
        let called = call_deferred(py, shield);
        // The interpreter has already looked at these signals once, and would not look again.
        called.and(main_thread.map_or(Ok(()), |_| py.check_signals()))
    })
}

#[inline]
fn call_deferred(py: Python, shield: &Shield) -> PyResult<()> {
    shield.deferred.take().iter().map(|call| call.call0(py).map(drop)).fold(Ok(()), Result::and)
}

/// Call this in a forked child, where the interpreter has freed every thread state but the running
/// one.
pub fn forget_spare_state() {
    SHIELD.with(|shield| std::mem::forget(shield.spare_state.take()));
}

/// For work that may never end, and that has released its lock for a moment: make the deferred
/// calls, and let other threads collect garbage during `wait`.
pub fn wait(py: Python, wait: impl FnOnce()) {
    if !is_raised() {
        return wait();
    }
    SHIELD.with(|shield| {
        shield.is_catching_up.set(true);
        call_deferred(py, shield).unwrap_or_else(|error| error.write_unraisable(py, None));
        shield.is_catching_up.set(false);
    });
    collector::resume(py);
    wait();
    collector::pause(py);
}

/// Call a function behind a shield.
#[pyfunction]
#[pyo3(signature = (function, /, *arguments))]
pub fn uninterrupted<'py>(
    function: &Bound<'py, PyAny>,
    arguments: &Bound<'py, PyTuple>,
) -> PyResult<Bound<'py, PyAny>> {
    raise(function.py());
    // PyO3 resumes a panic that comes back through Python, and the shield must still be lowered.
    let outcome = catch_unwind(AssertUnwindSafe(|| function.call1(arguments)));
    lower(function.py()).and(outcome.unwrap_or_else(|panic| resume_unwind(panic)))
}

/// If this thread's shield is raised, defer a call until it is lowered, and give `True`.
#[pyfunction]
pub fn defer(call: Py<PyAny>) -> bool {
    SHIELD.with(|shield| {
        let keeps = shield.layers.get() > 0 && !shield.is_catching_up.get();
        shield.deferred.borrow_mut().extend(keeps.then_some(call));
        keeps
    })
}
