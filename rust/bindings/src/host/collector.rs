//! Pausing the cyclic garbage collector, which runs finalizers at whatever allocation it likes.
//!
//! The collector has one switch for the whole interpreter, so all threads' pauses are counted
//! together.

use std::cell::Cell;

use pyo3::ffi;
use pyo3::prelude::*;

use crate::gil::GilBound;

static PAUSES: GilBound<Cell<usize>> = GilBound::new(Cell::new(0));
/// Whether a pause found the collector enabled, so that the last to end must enable it again.
static WAS_ENABLED: GilBound<Cell<bool>> = GilBound::new(Cell::new(false));

#[inline]
pub fn pause(py: Python) {
    PAUSES.get(py).update(|pauses| pauses + 1);
    // SAFETY: the thread holds the GIL.
    if unsafe { ffi::PyGC_Disable() } != 0 {
        WAS_ENABLED.get(py).set(true);
    }
}

#[inline]
pub fn resume(py: Python) {
    let pauses = PAUSES.get(py);
    pauses.set(pauses.get().saturating_sub(1));
    if pauses.get() == 0 && WAS_ENABLED.get(py).take() {
        // SAFETY: the thread holds the GIL.
        unsafe { ffi::PyGC_Enable() };
    }
}

/// End all pauses but the given number.
pub fn keep_pauses(py: Python, pauses: usize) {
    PAUSES.get(py).set(pauses + 1);
    resume(py);
}
