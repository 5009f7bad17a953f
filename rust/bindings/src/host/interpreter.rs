//! The three fields of CPython's state that a shield needs and that its API does not reach.
//!
//! Their offsets differ between releases, and a build has no headers to take them from. So each is
//! found once, by the value that it must hold, and is confirmed through the API before it is used.

use std::cell::Cell;
use std::ffi::{c_int, c_long, c_ulong};
use std::ptr::{self, NonNull};

use pyo3::exceptions::{PyBaseException, PyImportError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pyo3::{PyTypeInfo, ffi};

use crate::gil::GilBound;

unsafe extern "C" {
    /// The start of the runtime's state, which is over 100 KB long.
    static mut _PyRuntime: [c_ulong; RUNTIME_WORDS];
    fn _PyOS_IsMainThread() -> c_int;
}

const RUNTIME_WORDS: usize = 2048;
/// No release's thread state is shorter than this many words.
const THREAD_WORDS: usize = 32;

/// Offsets within a thread's state.
#[derive(Clone, Copy)]
pub struct ThreadFields {
    /// In words: where `PyThreadState_SetAsyncExc` leaves its exception.
    async_exception: usize,
    /// In `int`s: how many more frames the recursion limit allows.
    frames_left: usize,
}

static FIELDS: GilBound<Cell<Option<ThreadFields>>> = GilBound::new(Cell::new(None));

impl ThreadFields {
    pub fn find(py: Python) -> PyResult<()> {
        let sample = SpareThreadState::new(py).ok_or_else(unsupported)?;
        let (state, marker) = (sample.0.as_ptr(), PyBaseException::type_object_raw(py).cast());
        // SAFETY: the sample is the newest state with this thread's ID, so it gets the exception,
        // which is freed with it. The reads stay within that state.
        let found = unsafe {
            ffi::PyThreadState_SetAsyncExc(thread_id() as c_long, marker);
            let word = |at| state.cast::<*mut ffi::PyObject>().add(at).read();
            let async_exception = (0..THREAD_WORDS).find(|&at| word(at) == marker);
            // A state that has run nothing has all its frames left, and its limit comes next.
            let is_limit = |at| state.cast::<c_int>().add(at).read() == ffi::Py_GetRecursionLimit();
            let frames_left =
                (0..2 * async_exception.unwrap_or(0)).find(|&at| is_limit(at) && is_limit(at + 1));
            async_exception.zip(frames_left)
        };
        drop(sample);
        // Until it has raised one, CPython 3.11 looks for that exception at every call: slowly, or
        // under a tracer for ever.
        // SAFETY: the GIL is held.
        unsafe { ffi::PyThreadState_SetAsyncExc(thread_id() as c_long, marker) };
        py.run(c"for _ in range(1000): pass", Some(&PyDict::new(py)), None)
            .err()
            .ok_or_else(unsupported)?;
        let (async_exception, frames_left) = found.ok_or_else(unsupported)?;
        FIELDS.get(py).set(Some(Self { async_exception, frames_left }));
        Ok(())
    }

    #[inline]
    fn known(py: Python) -> Self {
        FIELDS.get(py).get().expect("they are found on import")
    }

    /// # Safety
    /// The state must be alive, and the GIL held for as long as the result is used.
    #[inline]
    unsafe fn async_exception(self, state: *mut ffi::PyThreadState) -> *mut *mut ffi::PyObject {
        // SAFETY: `find` saw the field at this offset.
        unsafe { state.cast::<*mut ffi::PyObject>().add(self.async_exception) }
    }
}

/// Change how many more frames this thread may enter.
#[inline]
pub fn add_frames(py: Python, frames: c_int) {
    // SAFETY: the GIL is held, and `find` saw the field at this offset.
    unsafe {
        let left =
            ffi::PyThreadState_Get().cast::<c_int>().add(ThreadFields::known(py).frames_left);
        *left = (*left).wrapping_add(frames);
    }
}

/// A second state for this thread, which never runs. `PyThreadState_SetAsyncExc` picks the newest
/// state with a thread's ID, so an exception that is aimed at the thread lands here instead.
pub struct SpareThreadState(NonNull<ffi::PyThreadState>);

impl SpareThreadState {
    /// `None` if there is no memory for it.
    #[inline]
    fn new(_: Python) -> Option<Self> {
        // SAFETY: the GIL is held, so there is an interpreter.
        NonNull::new(unsafe { ffi::PyThreadState_New(ffi::PyInterpreterState_Get()) }).map(Self)
    }

    /// Make the state, and move into it any exception that has been set for the thread and not
    /// raised.
    #[inline]
    pub fn install(py: Python) -> Option<Self> {
        let (spare_state, fields) = (Self::new(py)?, ThreadFields::known(py));
        // SAFETY: both states are alive, and the reference moves from one to the other.
        unsafe {
            let own = fields.async_exception(ffi::PyThreadState_Get());
            ptr::swap(own, fields.async_exception(spare_state.0.as_ptr()));
        }
        Some(spare_state)
    }

    /// Delete the state. An exception that it has received is raised as if it had been set just
    /// now.
    #[inline]
    pub fn remove(self, py: Python) {
        // SAFETY: the state is alive, and gives up its reference.
        let caught = unsafe {
            let field = ThreadFields::known(py).async_exception(self.0.as_ptr());
            Bound::from_owned_ptr_or_opt(py, field.replace(ptr::null_mut()))
        };
        drop(self);
        if let Some(exception) = caught {
            // SAFETY: the GIL is held.
            unsafe { ffi::PyThreadState_SetAsyncExc(thread_id() as c_long, exception.as_ptr()) };
        }
    }
}

impl Drop for SpareThreadState {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: no thread runs on the state, and this module's callers drop it only with the GIL
        // held.
        unsafe {
            ffi::PyThreadState_Clear(self.0.as_ptr());
            ffi::PyThreadState_Delete(self.0.as_ptr());
        }
    }
}

/// The runtime's record of which thread is the main one. Only that thread runs signal handlers, so
/// while the record is blank a signal is noted, whichever thread the kernel gave it to, and waits.
///
/// Blocking signals would not do, since the kernel would hand them to another thread and Python
/// would still run the handler here. Swapping their handlers takes two system calls for each.
#[derive(Clone, Copy)]
pub struct MainThread(NonNull<c_ulong>);

// SAFETY: the pointer is to a static of the runtime, and each method that uses it takes the GIL's token.
unsafe impl Send for MainThread {}

static MAIN_THREAD: GilBound<Cell<Option<MainThread>>> = GilBound::new(Cell::new(None));

impl MainThread {
    /// If this is the main thread, blank the record until `restore`.
    #[inline]
    pub fn hide(py: Python) -> Option<Self> {
        if !is_main_thread() {
            return None;
        }
        let known = MAIN_THREAD.get(py);
        known.set(known.get().or_else(Self::find));
        let record = known.get().expect("the runtime records its main thread");
        // SAFETY: `find` confirmed the field, which is written only with the GIL held.
        unsafe { record.0.write_volatile(0) };
        Some(record)
    }

    #[inline]
    pub fn restore(self, _: Python) {
        // SAFETY: as in `hide`, and this is the value that it held.
        unsafe { self.0.write_volatile(thread_id()) };
    }

    #[cold]
    fn find() -> Option<Self> {
        let start = NonNull::new((&raw mut _PyRuntime).cast::<c_ulong>())?;
        // SAFETY: these words lie within the runtime's state. One that holds this thread's ID is
        // blank only while it is asked about, during which no other Python thread runs.
        unsafe {
            (0..RUNTIME_WORDS).map(|at| start.add(at)).map(Self).find(|word| {
                word.0.read_volatile() == thread_id() && {
                    word.0.write_volatile(0);
                    let is_record = !is_main_thread();
                    word.0.write_volatile(thread_id());
                    is_record
                }
            })
        }
    }
}

#[inline]
fn is_main_thread() -> bool {
    // SAFETY: its callers hold the GIL.
    unsafe { _PyOS_IsMainThread() != 0 }
}

#[inline]
pub fn thread_id() -> c_ulong {
    // SAFETY: the function may be called at any time.
    unsafe { ffi::PyThread_get_thread_ident() }
}

fn unsupported() -> PyErr {
    PyImportError::new_err("russet does not know this interpreter's thread state; use CPython")
}
