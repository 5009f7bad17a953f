//! A guest's end of a Unix socket to the process that owns a store.

use std::cell::{Cell, RefCell};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use pyo3::exceptions::{PyConnectionAbortedError, PyConnectionResetError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use russet_core::room;
use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{RecvFlags, Shutdown};

use super::replies::Framing;
use crate::gil::GilBound;
use crate::sockets::{SEND_FLAGS, detach};
use crate::strings::new_bytes;

const READ_SIZE: usize = 64 << 10;
/// Room for most replies, in a buffer that is kept between calls.
const FIRST_READ: usize = 4 << 10;

#[pyclass(frozen, module = "russet._core")]
pub struct Wire {
    state: GilBound<State>,
}

struct State {
    /// A call shares it, so that its number is not reused if another thread closes the wire.
    socket: RefCell<Option<Arc<OwnedFd>>>,
    is_in_call: Cell<bool>,
    answered: Cell<u64>,
}

pub(super) enum Progress {
    NotSent,
    /// So many bytes were sent. The wire stays in its call.
    Unfinished(usize),
    /// The last reply starts here.
    Answered(usize),
}

#[pymethods]
impl Wire {
    /// Take over a connected, non-blocking socket.
    #[new]
    fn new(socket: &Bound<PyAny>) -> PyResult<Self> {
        let socket = RefCell::new(Some(Arc::new(detach(socket)?)));
        let state = State { socket, is_in_call: false.into(), answered: 0.into() };
        Ok(Self { state: GilBound::new(state) })
    }

    /// It is -1 once the wire is closed.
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

    /// For whoever takes on the requests of an unfinished call.
    fn end_call(&self, py: Python) {
        self.state.get(py).is_in_call.set(false);
    }

    /// Give how many of the bytes the socket has taken.
    fn send(&self, py: Python, bytes: &[u8]) -> PyResult<usize> {
        Ok(send(&*self.open_socket(py)?, bytes).map_err(io::Error::from)?)
    }

    /// Take some of what has arrived, if anything has.
    fn receive<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        let mut bytes = Vec::with_capacity(READ_SIZE);
        match receive(&*self.open_socket(py)?, &mut bytes) {
            Ok(0) => Err(PyConnectionResetError::new_err("the store closed the connection")),
            Ok(_) | Err(Errno::AGAIN | Errno::INTR) => new_bytes(py, &bytes),
            Err(error) => Err(io::Error::from(error).into()),
        }
    }

    fn stop_sending(&self, py: Python) {
        self.shut_down(py, Shutdown::Write);
    }

    /// End the connection, which also wakes the threads that wait for it.
    pub(super) fn close(&self, py: Python) {
        self.shut_down(py, Shutdown::Both);
        self.let_go(py);
    }

    /// Close the descriptor, and leave the connection to any other process that has it.
    fn let_go(&self, py: Python) {
        self.state.get(py).socket.take();
        self.end_call(py);
    }
}

impl Wire {
    /// Send `count` requests, and collect their replies for as long as `patience` lasts.
    pub(super) fn call(
        &self,
        py: Python,
        (requests, count): (&[u8], usize),
        replies: &mut Vec<u8>,
        patience: Duration,
    ) -> Progress {
        let (state, Some(socket)) = (self.state.get(py), self.socket(py)) else {
            return Progress::NotSent;
        };
        state.is_in_call.set(true);
        let progress = py.detach(|| match send(&socket, requests) {
            // A Unix socket refuses at once if its other end has closed.
            Ok(0) | Err(_) => Progress::NotSent,
            Ok(sent) if sent < requests.len() => Progress::Unfinished(sent),
            Ok(sent) => collect(&socket, count, replies, patience)
                .map_or(Progress::Unfinished(sent), Progress::Answered),
        });
        if let Progress::Answered(_) = progress {
            state.answered.update(|answered| answered + count as u64);
        }
        state.is_in_call.set(matches!(progress, Progress::Unfinished(_)));
        progress
    }

    fn socket(&self, py: Python) -> Option<Arc<OwnedFd>> {
        self.state.get(py).socket.borrow().clone()
    }

    fn open_socket(&self, py: Python) -> PyResult<Arc<OwnedFd>> {
        self.socket(py).ok_or_else(|| PyConnectionAbortedError::new_err("the connection is closed"))
    }

    fn shut_down(&self, py: Python, how: Shutdown) {
        // It fails only if the connection has ended already.
        let _ = self.socket(py).map(|socket| rustix::net::shutdown(socket, how));
    }
}

/// Give where the last reply starts, unless a signal, a failure or the deadline comes first.
fn collect(
    socket: &OwnedFd,
    mut missing: usize,
    replies: &mut Vec<u8>,
    patience: Duration,
) -> Option<usize> {
    let (deadline, mut framing, mut start) = (Instant::now() + patience, Framing::default(), 0);
    loop {
        let left = Timespec::try_from(deadline.checked_duration_since(Instant::now())?).ok()?;
        room::reserve(replies, FIRST_READ).ok()?;
        poll(&mut [PollFd::new(socket, PollFlags::IN)], Some(&left)).ok()?;
        receive(socket, replies).ok().filter(|&count| count > 0)?;
        while let Some(end) = framing.next_end(replies) {
            missing -= 1;
            if missing == 0 {
                return (end == replies.len()).then_some(start);
            }
            start = end;
        }
    }
}

fn send(socket: &OwnedFd, bytes: &[u8]) -> Result<usize, Errno> {
    match rustix::io::retry_on_intr(|| rustix::net::send(socket, bytes, SEND_FLAGS)) {
        Err(Errno::AGAIN) => Ok(0),
        sent => sent,
    }
}

fn receive(socket: &OwnedFd, onto: &mut Vec<u8>) -> Result<usize, Errno> {
    rustix::net::recv(socket, spare_capacity(onto), RecvFlags::empty()).map(|(count, _)| count)
}
