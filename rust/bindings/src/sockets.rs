//! Reading and writing clients' sockets.
//!
//! asyncio accepts connections and watches the poller's one descriptor. A turn reads every socket
//! that is ready, runs the requests, hands the effects to the log once, and then writes the replies.
//! No bytes become Python objects on the way, and all the clients of a turn share one fsync.
//!
//! A turn may start inside another, which is how a busy script lets others be told BUSY.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::rc::Rc;
use std::time::Duration;

use ahash::AHashMap;
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token, Waker};
use pyo3::intern;
use pyo3::prelude::*;
use rustix::buffer::spare_capacity;
use rustix::io::Errno;

use crate::dispatch::{ConnectionCore, ConnectionState, EngineCore};
use crate::gil::GilBound;

const WAKER: Token = Token(usize::MAX);
const READ_SIZE: usize = 32 << 10;
/// What one connection may run, and write, before the others have their turn.
const REQUESTS_A_TURN: usize = 2048;
const BYTES_A_TURN: usize = 4 << 20;

type Connection = Py<ConnectionCore>;

#[pyclass(frozen, module = "russet._core")]
pub struct Poller {
    engine: Py<EngineCore>,
    state: GilBound<State>,
}

struct State {
    poll: RefCell<(Poll, Events)>,
    connections: RefCell<AHashMap<Token, Connection>>,
    agenda: Rc<Agenda>,
}

/// The connections that have something to do.
struct Agenda {
    to_run: RefCell<VecDeque<Connection>>,
    to_write: RefCell<VecDeque<Connection>>,
    waker: Waker,
    /// Whether a turn is under way or already asked for.
    awake: Cell<bool>,
}

pub struct Socket {
    fd: OwnedFd,
    agenda: Rc<Agenda>,
    /// Has `decrypt` and `encrypt`, from bytes to bytes.
    tls: Option<Py<PyAny>>,
    sending: Vec<u8>,
    sent: usize,
    scheduled: Cell<bool>,
    /// Events are edges, so these remember what the kernel last said.
    readable: bool,
    hung_up: bool,
    ended: bool,
}

impl Socket {
    pub fn unsent(&self) -> usize {
        self.sending.len() - self.sent
    }

    pub fn discard_unsent(&mut self) {
        (self.sending, self.sent) = (Vec::new(), 0);
    }

    pub fn schedule(&self, connection: &Bound<ConnectionCore>) -> PyResult<()> {
        if !self.scheduled.replace(true) {
            self.agenda.to_run.borrow_mut().push_back(connection.clone().unbind());
        }
        if !self.agenda.awake.replace(true) {
            self.agenda.waker.wake()?;
        }
        Ok(())
    }

    /// Read once onto the end of `buffer`, and give the number of bytes.
    fn read(&mut self, buffer: &mut Vec<u8>) -> usize {
        buffer.reserve(READ_SIZE);
        let room = buffer.capacity() - buffer.len();
        let result = rustix::io::read(&self.fd, spare_capacity(buffer));
        self.ended = !matches!(result, Ok(1..) | Err(Errno::AGAIN | Errno::INTR));
        self.readable = match result {
            Ok(count @ 1..) => count == room || self.hung_up,
            other => other == Err(Errno::INTR),
        };
        result.unwrap_or(0)
    }

    /// Write once, and give the number of bytes; `None` if the peer is gone.
    fn write(&mut self) -> Option<usize> {
        let batch = &self.sending[self.sent..][..self.unsent().min(BYTES_A_TURN)];
        let count = match rustix::io::retry_on_intr(|| rustix::io::write(&self.fd, batch)) {
            Err(Errno::AGAIN) => 0,
            result => result.ok()?,
        };
        self.sent += count;
        if self.unsent() == 0 {
            self.discard_unsent();
        }
        Some(count)
    }
}

#[pymethods]
impl Poller {
    #[new]
    fn new(engine: Py<EngineCore>) -> PyResult<Self> {
        let poll = Poll::new()?;
        let agenda = Rc::new(Agenda {
            to_run: RefCell::default(),
            to_write: RefCell::default(),
            waker: Waker::new(poll.registry(), WAKER)?,
            awake: false.into(),
        });
        let poll = RefCell::new((poll, Events::with_capacity(1024)));
        Ok(Self {
            engine,
            state: GilBound::new(State { poll, connections: RefCell::default(), agenda }),
        })
    }

    /// Readable when a turn is due.
    fn fileno(&self, py: Python) -> RawFd {
        self.state.get(py).poll.borrow().0.as_raw_fd()
    }

    /// Take over a connected, non-blocking socket.
    fn adopt(
        &self,
        connection: &Bound<ConnectionCore>,
        socket: &Bound<PyAny>,
        tls: Option<Py<PyAny>>,
    ) -> PyResult<()> {
        let (py, raw) =
            (connection.py(), socket.call_method0("detach")?.extract::<u32>()? as RawFd);
        // SAFETY: `socket.detach()` gives up an open descriptor; that of a closed socket, -1, has
        // just been refused.
        let fd = unsafe { OwnedFd::from_raw_fd(raw) };
        let (state, token) = (self.state.get(py), Token(raw as usize));
        let interest = Interest::READABLE | Interest::WRITABLE;
        state.poll.borrow().0.registry().register(&mut SourceFd(&raw), token, interest)?;
        state.connections.borrow_mut().insert(token, connection.clone().unbind());
        connection.get().state.get(py).socket.replace(Some(Socket {
            fd,
            agenda: state.agenda.clone(),
            tls,
            sending: Vec::new(),
            sent: 0,
            scheduled: false.into(),
            readable: false,
            hung_up: false,
            ended: false,
        }));
        Ok(())
    }

    fn turn(&self, py: Python) -> PyResult<()> {
        let _held = self.engine.get().lock.get().hold(py);
        let agenda = &self.state.get(py).agenda;
        let was_nested = self.engine.get().state.get(py).depth.get() > 0;
        agenda.awake.set(true);
        let turned = self.read_run_write(py);
        let unfinished =
            !(agenda.to_run.borrow().is_empty() && agenda.to_write.borrow().is_empty());
        agenda.awake.set(unfinished);
        if unfinished || was_nested {
            agenda.waker.wake()?;
        }
        turned
    }

    /// Close every socket, after one last try to send what is pending.
    fn close(&self, py: Python) -> PyResult<()> {
        let _held = self.engine.get().lock.get().hold(py);
        let state = self.state.get(py);
        EngineCore::flush_effects(self.engine.bind(py))?;
        for connection in state.connections.take().values() {
            self.write(connection.bind(py))?;
            self.disconnect(connection.bind(py))?;
        }
        state.agenda.to_run.take();
        state.agenda.to_write.take();
        Ok(())
    }
}

impl Poller {
    fn read_run_write(&self, py: Python) -> PyResult<()> {
        let agenda = &self.state.get(py).agenda;
        self.collect_events(py)?;
        let next = |queue: &RefCell<VecDeque<Connection>>| queue.borrow_mut().pop_front();
        let mut unfinished = Vec::new();
        while let Some(connection) = next(&agenda.to_run) {
            if self.read_and_run(connection.bind(py))? {
                unfinished.push(connection.clone_ref(py));
            }
            agenda.to_write.borrow_mut().push_back(connection);
        }
        EngineCore::flush_effects(self.engine.bind(py))?;
        while let Some(connection) = next(&agenda.to_write) {
            self.write(connection.bind(py))?;
        }
        unfinished.iter().try_for_each(|connection| reschedule(connection.bind(py)))
    }

    fn collect_events(&self, py: Python) -> PyResult<()> {
        let state = self.state.get(py);
        let mut departed = Vec::new();
        {
            let (poll, events) = &mut *state.poll.borrow_mut();
            match poll.poll(events, Some(Duration::ZERO)) {
                Err(error) if error.kind() == std::io::ErrorKind::Interrupted => return Ok(()),
                result => result?,
            }
            let connections = state.connections.borrow();
            for event in events.iter() {
                let Some(connection) = connections.get(&event.token()) else { continue };
                let client = connection.get().state.get(py);
                if let Some(socket) = &mut *client.socket.borrow_mut() {
                    socket.hung_up |= event.is_read_closed() || event.is_error();
                    socket.readable |= event.is_readable() || socket.hung_up;
                    socket.schedule(connection.bind(py))?;
                    if socket.hung_up && client.suspended.get() {
                        departed.push(connection.clone_ref(py));
                    }
                }
            }
        }
        // Before anything runs, so that a blocked client that has gone takes nothing.
        departed.iter().try_for_each(|connection| self.disconnect(connection.bind(py)))
    }

    /// Says whether the connection has more to read or run.
    fn read_and_run(&self, connection: &Bound<ConnectionCore>) -> PyResult<bool> {
        let py = connection.py();
        let client = connection.get().state.get(py);
        let Some(readable) = with_socket(client, |socket| {
            socket.scheduled.set(false);
            socket.readable
        }) else {
            return Ok(false);
        };
        if readable {
            self.read(connection)?;
        }
        let more_to_run = ConnectionCore::run_input(connection, REQUESTS_A_TURN)?;
        let limit = self.engine.get().state.get(py).query_buffer_limit.get();
        if client.input_size() > if client.authenticated.get() { limit } else { limit.min(1 << 20) }
        {
            connection.call_method1("overflow", ("query",))?;
        }
        let (readable, hung_up, ended) =
            with_socket(client, |socket| (socket.readable, socket.hung_up, socket.ended))
                .unwrap_or_default();
        if (hung_up && client.suspended.get()) || (ended && !more_to_run && !client.running.get()) {
            client.closing.set(true);
            connection.call_method0(intern!(py, "release"))?;
        }
        Ok(more_to_run || (readable && !client.closing.get()))
    }

    fn read(&self, connection: &Bound<ConnectionCore>) -> PyResult<()> {
        let py = connection.py();
        let client = connection.get().state.get(py);
        let tls = tls_of(connection);
        let mut ciphertext = Vec::new();
        let count = with_socket(client, |socket| match tls {
            Some(_) => socket.read(&mut ciphertext),
            None => socket.read(&mut client.input.borrow_mut().bytes),
        });
        let count = count.unwrap_or(0) as u64;
        client.bytes_in.set(client.bytes_in.get() + count);
        {
            let mut stats = self.engine.get().state.get(py).stats.borrow_mut();
            stats.reads += 1;
            stats.net_input_bytes += count;
        }
        if let Some(tls) = tls {
            let plaintext = tls.call_method1(intern!(py, "decrypt"), (ciphertext,))?;
            match plaintext.extract::<Option<&[u8]>>()? {
                Some(plaintext) => client.input.borrow_mut().bytes.extend_from_slice(plaintext),
                None => client.closing.set(true),
            }
        }
        Ok(())
    }

    fn write(&self, connection: &Bound<ConnectionCore>) -> PyResult<()> {
        let py = connection.py();
        let (client, engine) = (connection.get().state.get(py), self.engine.get().state.get(py));
        let Some(unsent) = with_socket(client, |socket| socket.unsent()) else { return Ok(()) };
        if unsent == 0
            && !client.running.get()
            && client.effect_offset.get() <= engine.acknowledged_offset.get()
        {
            let mut output = client.output.take();
            if let Some(tls) = tls_of(connection) {
                output = tls.call_method1(intern!(py, "encrypt"), (output,))?.extract()?;
            }
            with_socket(client, |socket| socket.sending = output);
        }
        let written = with_socket(client, |socket| match socket.unsent() {
            0 => Some(0),
            _ => socket.write(),
        });
        let Some(count) = written.flatten() else { return self.disconnect(connection) };
        if count > 0 {
            client.bytes_out.set(client.bytes_out.get() + count as u64);
            let mut stats = engine.stats.borrow_mut();
            stats.writes += 1;
            stats.net_output_bytes += count as u64;
        }
        match client.output_size() {
            0 if client.closing.get() && !client.running.get() => self.disconnect(connection),
            1.. if count > 0 => reschedule(connection),
            _ => Ok(()),
        }
    }

    fn disconnect(&self, connection: &Bound<ConnectionCore>) -> PyResult<()> {
        let (py, state) = (connection.py(), self.state.get(connection.py()));
        let client = connection.get().state.get(py);
        let Some(socket) = client.socket.take() else { return Ok(()) };
        let raw = socket.fd.as_raw_fd();
        client.closing.set(true);
        state.connections.borrow_mut().remove(&Token(raw as usize));
        // A forked child may hold the socket open, which would keep it in the poll.
        state.poll.borrow().0.registry().deregister(&mut SourceFd(&raw))?;
        drop(socket);
        connection.call_method0(intern!(py, "release")).map(drop)
    }
}

fn with_socket<T>(client: &ConnectionState, step: impl FnOnce(&mut Socket) -> T) -> Option<T> {
    client.socket.borrow_mut().as_mut().map(step)
}

fn tls_of<'py>(connection: &Bound<'py, ConnectionCore>) -> Option<Bound<'py, PyAny>> {
    let py = connection.py();
    with_socket(connection.get().state.get(py), |socket| {
        Some(socket.tls.as_ref()?.bind(py).clone())
    })?
}

fn reschedule(connection: &Bound<ConnectionCore>) -> PyResult<()> {
    let client = connection.get().state.get(connection.py());
    with_socket(client, |socket| socket.schedule(connection)).unwrap_or(Ok(()))
}
