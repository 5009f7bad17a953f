//! File descriptors that change hands between Python and Rust.
//!
//! Python names a descriptor by a number, which proves no ownership. So Rust keeps a duplicate,
//! unless Python gives the descriptor up.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};

use pyo3::prelude::*;

/// Duplicate a descriptor to the first free number from `lowest` on. One that is not open fails.
pub fn duplicate(raw: RawFd, lowest: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: `fcntl` takes any number and leaves it as it is, and the result has no other owner.
    unsafe {
        match libc::fcntl(raw, libc::F_DUPFD_CLOEXEC, lowest) {
            ..0 => Err(io::Error::last_os_error()),
            copy => Ok(OwnedFd::from_raw_fd(copy)),
        }
    }
}

/// Take a Python socket's descriptor from it.
pub fn detach_socket(socket: &Bound<PyAny>) -> PyResult<OwnedFd> {
    let raw = socket.call_method0("detach")?.extract::<RawFd>()?;
    // SAFETY: `socket.detach()` gives up its descriptor, or gives -1 if it has none.
    Ok(unsafe { adopt(raw) }?)
}

/// Become the owner of a descriptor. A negative number is refused.
///
/// # Safety
/// Nothing else may use or close the descriptor from now on.
pub unsafe fn adopt(raw: RawFd) -> io::Result<OwnedFd> {
    if raw < 0 {
        return Err(io::Error::from_raw_os_error(libc::EBADF));
    }
    // SAFETY: the caller gives the descriptor up.
    Ok(unsafe { OwnedFd::from_raw_fd(raw) })
}

/// In a forked child, close a file that a thread of the parent still has a reference to.
///
/// # Safety
/// The file must never be used or dropped afterwards.
pub unsafe fn close_in_place(file: &File) {
    // SAFETY: nothing uses the descriptor again.
    unsafe { libc::close(file.as_raw_fd()) };
}
