//! One client's socket: its bytes in and out, and its place in the poller's queues.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::sync::Arc;

use ahash::AHashMap;
use mio::Waker;
use pyo3::prelude::*;
use rustix::buffer::spare_capacity;
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags};

use crate::dispatch::{ConnectionCore, ConnectionState};
use crate::gil::GilBound;

const READ_SIZE: usize = 32 << 10;
/// What may be written to one connection before the others have their turn.
const BYTES_A_TURN: usize = 4 << 20;

/// A host program may have restored SIGPIPE, which Python ignores.
#[cfg(target_os = "linux")]
pub const SEND_FLAGS: SendFlags = SendFlags::NOSIGNAL;
#[cfg(not(target_os = "linux"))]
pub const SEND_FLAGS: SendFlags = SendFlags::empty();

pub(super) type Connection = Py<ConnectionCore>;

/// The connections that have something to do.
pub(super) struct Agenda {
    pub(super) to_run: RefCell<VecDeque<Connection>>,
    pub(super) to_write: RefCell<VecDeque<Connection>>,
    /// Those whose replies wait for the disk. Every turn looks at them again.
    pub(super) held: RefCell<AHashMap<RawFd, Connection>>,
    pub(super) waker: Waker,
    /// Whether a turn is under way or already asked for.
    pub(super) awake: Cell<bool>,
}

/// Bytes on their way out. It holds no memory once they have all left.
#[derive(Default)]
pub(super) struct Outbox {
    pub(super) bytes: Vec<u8>,
    sent: usize,
}

impl Outbox {
    pub(super) fn len(&self) -> usize {
        self.bytes.len() - self.sent
    }

    pub(super) fn front(&self, most: usize) -> &[u8] {
        &self.bytes[self.sent..][..self.len().min(most)]
    }

    pub(super) fn advance(&mut self, count: usize) {
        self.sent += count;
        if self.len() == 0 {
            *self = Self::default();
        }
    }
}

pub struct Socket {
    pub(super) fd: OwnedFd,
    pub(super) agenda: Arc<GilBound<Agenda>>,
    /// Has `decrypt` and `encrypt`.
    pub(super) tls: Option<Py<PyAny>>,
    /// Replies that wait for their turn to be encrypted.
    pub(super) plaintext: Outbox,
    pub(super) wire: Outbox,
    pub(super) scheduled: Cell<bool>,
    /// It has more to read or run than its turn allowed.
    pub(super) unfinished: bool,
    /// Events are edges, so these remember what the kernel last said.
    pub(super) readable: bool,
    pub(super) hung_up: bool,
    /// Its last byte has been read.
    pub(super) ended: bool,
}

impl Socket {
    pub(super) fn new(fd: OwnedFd, agenda: Arc<GilBound<Agenda>>, tls: Option<Py<PyAny>>) -> Self {
        Self {
            fd,
            agenda,
            tls,
            plaintext: Outbox::default(),
            wire: Outbox::default(),
            scheduled: false.into(),
            unfinished: false,
            readable: false,
            hung_up: false,
            ended: false,
        }
    }

    pub fn unsent(&self) -> usize {
        self.plaintext.len() + self.wire.len()
    }

    /// The replies that have yet to leave, unless they are to be encrypted.
    pub fn plain_unsent(&self) -> Option<&[u8]> {
        self.tls.is_none().then(|| self.wire.front(usize::MAX))
    }

    pub fn discard_unsent(&mut self) {
        (self.plaintext, self.wire) = Default::default();
    }

    pub fn schedule(&self, connection: &Bound<ConnectionCore>) -> PyResult<()> {
        let agenda = self.agenda.get(connection.py());
        if !self.scheduled.replace(true) {
            agenda.to_run.borrow_mut().push_back(connection.clone().unbind());
        }
        if !agenda.awake.replace(true) {
            agenda.waker.wake()?;
        }
        Ok(())
    }

    /// Read once onto the end of `buffer`, and give the number of bytes.
    pub(super) fn read(&mut self, buffer: &mut Vec<u8>) -> usize {
        buffer.reserve(READ_SIZE);
        let room = buffer.capacity() - buffer.len();
        let result = rustix::net::recv(&self.fd, spare_capacity(buffer), RecvFlags::empty())
            .map(|(count, _)| count);
        self.ended = !matches!(result, Ok(1..) | Err(Errno::AGAIN | Errno::INTR));
        self.readable = match result {
            Ok(count @ 1..) => count == room || self.hung_up,
            other => other == Err(Errno::INTR),
        };
        result.unwrap_or(0)
    }

    /// Write once, and give the number of bytes; `None` if the peer is gone.
    pub(super) fn write(&mut self) -> Option<usize> {
        let batch = self.wire.front(BYTES_A_TURN);
        if batch.is_empty() {
            return Some(0);
        }
        let count =
            match rustix::io::retry_on_intr(|| rustix::net::send(&self.fd, batch, SEND_FLAGS)) {
                Err(Errno::AGAIN) => 0,
                result => result.ok()?,
            };
        self.wire.advance(count);
        Some(count)
    }
}

/// Take a Python socket's descriptor from it.
pub fn detach(socket: &Bound<PyAny>) -> PyResult<OwnedFd> {
    let raw = socket.call_method0("detach")?.extract::<u32>()? as RawFd;
    // SAFETY: `socket.detach()` gives up an open descriptor; that of a closed socket, -1, has just
    // been refused.
    Ok(unsafe { OwnedFd::from_raw_fd(raw) })
}

pub(super) fn with_socket<T>(
    client: &ConnectionState,
    step: impl FnOnce(&mut Socket) -> T,
) -> Option<T> {
    client.socket.borrow_mut().as_mut().map(step)
}
