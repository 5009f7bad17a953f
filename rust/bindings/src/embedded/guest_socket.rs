//! A guest's socket to the process that owns a store, as Python sees it.

use std::cell::{Cell, RefCell};
use std::os::fd::{AsRawFd, RawFd};
use std::sync::Arc;
use std::time::Duration;

use pyo3::exceptions::{PyConnectionAbortedError, PyConnectionResetError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use russet_net::{self as net, Progress, Spin};

use crate::gil::GilBound;
use crate::platform::descriptors::detach_socket;
use crate::strings::new_bytes;

#[pyclass(frozen, module = "russet._core")]
pub struct GuestSocket {
    state: GilBound<State>,
}

#[derive(Default)]
struct State {
    /// A call shares the socket, so that its descriptor is not reused if another thread closes it.
    socket: RefCell<Option<Arc<net::GuestSocket>>>,
    is_in_call: Cell<bool>,
    answered: Cell<u64>,
    spin: Cell<Spin>,
}

#[pymethods]
impl GuestSocket {
    /// Take over a connected, non-blocking socket.
    #[new]
    fn new(socket: &Bound<PyAny>) -> PyResult<Self> {
        let socket = Some(Arc::new(net::GuestSocket::new(detach_socket(socket)?))).into();
        Ok(Self { state: GilBound::new(State { socket, ..State::default() }) })
    }

    /// The descriptor, or -1 once the socket is closed.
    fn fileno(&self, py: Python) -> RawFd {
        self.socket(py).map_or(-1, |socket| socket.as_raw_fd())
    }

    /// Whether requests have been sent that only a native call knows of.
    #[getter]
    pub(super) fn is_in_call(&self, py: Python) -> bool {
        self.state.get(py).is_in_call.get()
    }

    /// How many requests have been answered in native calls.
    #[getter]
    fn answered(&self, py: Python) -> u64 {
        self.state.get(py).answered.get()
    }

    /// Python has taken over the requests of an unfinished call.
    fn end_call(&self, py: Python) {
        self.state.get(py).is_in_call.set(false);
    }

    /// Give how many of the bytes the socket has taken.
    #[pyo3(signature = (requests, /))]
    fn send(&self, py: Python, requests: &[u8]) -> PyResult<usize> {
        Ok(self.open_socket(py)?.send(requests)?)
    }

    /// Take some of what has arrived, if anything has.
    fn receive<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        let closed = || PyConnectionResetError::new_err("the store closed the connection");
        new_bytes(py, &self.open_socket(py)?.receive()?.ok_or_else(closed)?)
    }

    fn stop_sending(&self, py: Python) {
        self.socket(py).inspect(|socket| socket.stop_sending());
    }

    /// End the connection, which also wakes the threads that wait for it.
    pub(super) fn close(&self, py: Python) {
        self.socket(py).inspect(|socket| socket.shut_down());
        self.disown(py);
    }

    /// Close the descriptor, and leave the connection to any other process that has it.
    fn disown(&self, py: Python) {
        self.state.get(py).socket.take();
        self.end_call(py);
    }
}

impl GuestSocket {
    /// Run [`net::GuestSocket::call`] without the GIL.
    pub(super) fn call(
        &self,
        py: Python,
        (requests, count): (&[u8], usize),
        replies: &mut Vec<u8>,
        timeout: Duration,
    ) -> Progress {
        let (state, Some(socket)) = (self.state.get(py), self.socket(py)) else {
            return Progress::NotSent;
        };
        state.is_in_call.set(true);
        let mut spin = state.spin.get();
        let progress = py.detach(|| socket.call((requests, count), replies, &mut spin, timeout));
        state.spin.set(spin);
        if let Progress::Answered(_) = progress {
            state.answered.update(|answered| answered + count as u64);
        }
        state.is_in_call.set(matches!(progress, Progress::Unfinished(_)));
        progress
    }

    fn socket(&self, py: Python) -> Option<Arc<net::GuestSocket>> {
        self.state.get(py).socket.borrow().clone()
    }

    fn open_socket(&self, py: Python) -> PyResult<Arc<net::GuestSocket>> {
        self.socket(py).ok_or_else(|| PyConnectionAbortedError::new_err("the connection is closed"))
    }
}
