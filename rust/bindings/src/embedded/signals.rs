//! Holding signals back while a command runs.
//!
//! Python runs a signal's handler between any two lines of the main thread, so a
//! `KeyboardInterrupt` could land in the middle of a transaction, or between a write and its log
//! entry. Blocking the signal is not enough, since the kernel would hand it to another thread and
//! Python would still run the handler here. So the operating system's handler is swapped for one
//! that only takes a note, which Python's `signal` module never sees.

use std::cell::Cell;
use std::ffi::c_int;
use std::mem::zeroed;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

use parking_lot::Mutex;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyTuple;

/// Those that programs handle in order to stop or to time out.
const HELD: [c_int; 9] = [
    libc::SIGINT,
    libc::SIGTERM,
    libc::SIGALRM,
    libc::SIGHUP,
    libc::SIGQUIT,
    libc::SIGABRT,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGVTALRM,
];

/// `signal.getsignal` without its conversion to an enum, which costs more than a command.
static GET_HANDLER: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
static RAISED: AtomicBool = AtomicBool::new(false);
static REPLACED: Mutex<Vec<(c_int, libc::sigaction)>> = Mutex::new(Vec::new());
/// One bit for each signal that has arrived behind the shield.
static ARRIVED: AtomicU32 = AtomicU32::new(0);

extern "C" fn take_note(signal: c_int) {
    ARRIVED.fetch_or(1 << signal, SeqCst);
}

/// Signals that arrive while it lives are delivered when it drops.
pub struct Shield(());

impl Shield {
    /// Fails with whatever the handler of an earlier signal raises.
    pub fn raise(py: Python) -> PyResult<Option<Self>> {
        if RAISED.load(SeqCst) || !is_main_thread(py)? {
            return Ok(None);
        }
        let get_handler = GET_HANDLER.import(py, "_signal", "getsignal")?;
        RAISED.store(true, SeqCst);
        let shield = Self(());
        for signal in HELD {
            if get_handler.call1((signal,))?.is_callable() {
                // SAFETY: zeros are a valid `sigaction`, and `take_note` is async-signal-safe.
                unsafe {
                    let (mut ours, mut theirs): (libc::sigaction, libc::sigaction) = zeroed();
                    ours.sa_sigaction = take_note as extern "C" fn(c_int) as usize;
                    ours.sa_flags = libc::SA_RESTART;
                    libc::sigaction(signal, &ours, &mut theirs);
                    REPLACED.lock().push((signal, theirs));
                }
            }
        }
        py.check_signals()?;
        Ok(Some(shield))
    }
}

impl Drop for Shield {
    fn drop(&mut self) {
        restore_signal_handlers();
        let arrived = ARRIVED.swap(0, SeqCst);
        for signal in HELD.into_iter().filter(|signal| arrived & 1 << signal != 0) {
            // SAFETY: it may be called at any time, with any signal's number.
            unsafe { pyo3::ffi::PyErr_SetInterruptEx(signal) };
        }
    }
}

/// A child must call this, since another thread may have forked it while the shield was up.
#[pyfunction]
pub fn restore_signal_handlers() {
    for (signal, theirs) in REPLACED.lock().drain(..) {
        // SAFETY: this puts back what `sigaction` gave.
        unsafe { libc::sigaction(signal, &theirs, std::ptr::null_mut()) };
    }
    RAISED.store(false, SeqCst);
}

/// Only that thread runs handlers. A fork can make another thread the main one, but not the reverse.
fn is_main_thread(py: Python) -> PyResult<bool> {
    thread_local!(static IS_MAIN: Cell<bool> = const { Cell::new(false) });
    static THREADING: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    if !IS_MAIN.get() {
        let threading =
            THREADING.get_or_try_init(py, || py.import("threading").map(Bound::unbind))?;
        let main = threading.bind(py).call_method0(intern!(py, "main_thread"))?;
        let own = threading.bind(py).call_method0(intern!(py, "get_ident"))?;
        IS_MAIN.set(main.getattr(intern!(py, "ident"))?.eq(own)?);
    }
    Ok(IS_MAIN.get())
}

/// Call a function with signals held back.
#[pyfunction]
#[pyo3(signature = (function, *arguments))]
pub fn uninterrupted<'py>(
    function: &Bound<'py, PyAny>,
    arguments: &Bound<'py, PyTuple>,
) -> PyResult<Bound<'py, PyAny>> {
    let _shield = Shield::raise(function.py())?;
    function.call1(arguments)
}
