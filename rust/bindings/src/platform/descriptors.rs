//! File descriptors that change hands between Python and Rust.

use std::os::fd::{FromRawFd, OwnedFd, RawFd};

use pyo3::prelude::*;

/// Take a Python socket's descriptor from it.
pub fn detach_socket(socket: &Bound<PyAny>) -> PyResult<OwnedFd> {
    let raw = socket.call_method0("detach")?.extract::<u32>()? as RawFd;
    // SAFETY: `socket.detach()` gives up an open descriptor; that of a closed socket, -1, has just
    // been refused.
    Ok(unsafe { OwnedFd::from_raw_fd(raw) })
}
