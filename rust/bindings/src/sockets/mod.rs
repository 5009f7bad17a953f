//! Reading and writing clients' sockets.
//!
//! asyncio accepts connections and watches the poller's one descriptor. A turn reads every socket
//! that is ready, runs the requests, hands the effects to the log once, and then writes the replies.
//! No bytes become Python objects on the way, and all the clients of a turn share one fsync.
//!
//! A turn may start inside another, which is how a busy script lets others be told BUSY.

mod stay;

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
use pyo3::types::PyBytes;
use rustix::buffer::spare_capacity;
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags};

use self::stay::{ALARM, Stay};
use crate::clock;
use crate::dispatch::{ConnectionCore, ConnectionState, EngineCore};
use crate::gil::GilBound;

const WAKER: Token = Token(usize::MAX);
const READ_SIZE: usize = 32 << 10;
/// What one connection may run, and write, before the others have their turn.
const REQUESTS_A_TURN: usize = 2048;
const BYTES_A_TURN: usize = 4 << 20;
/// Output is encrypted piece by piece, so that a large reply is not held twice.
const PLAINTEXT_AT_ONCE: usize = 256 << 10;

/// A host program may have restored SIGPIPE, which Python ignores.
#[cfg(target_os = "linux")]
const SEND_FLAGS: SendFlags = SendFlags::NOSIGNAL;
#[cfg(not(target_os = "linux"))]
const SEND_FLAGS: SendFlags = SendFlags::empty();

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
    stay: Stay,
}

/// The connections that have something to do.
struct Agenda {
    to_run: RefCell<VecDeque<Connection>>,
    to_write: RefCell<VecDeque<Connection>>,
    /// Those whose replies wait for the disk. Every turn looks at them again.
    held: RefCell<AHashMap<RawFd, Connection>>,
    waker: Waker,
    /// Whether a turn is under way or already asked for.
    awake: Cell<bool>,
}

/// Bytes on their way out. It holds no memory once they have all left.
#[derive(Default)]
struct Outbox {
    bytes: Vec<u8>,
    sent: usize,
}

impl Outbox {
    fn len(&self) -> usize {
        self.bytes.len() - self.sent
    }

    fn front(&self, most: usize) -> &[u8] {
        &self.bytes[self.sent..][..self.len().min(most)]
    }

    fn advance(&mut self, count: usize) {
        self.sent += count;
        if self.len() == 0 {
            *self = Self::default();
        }
    }
}

pub struct Socket {
    fd: OwnedFd,
    agenda: Rc<Agenda>,
    /// Has `decrypt` and `encrypt`.
    tls: Option<Py<PyAny>>,
    /// Replies that wait for their turn to be encrypted.
    plaintext: Outbox,
    wire: Outbox,
    scheduled: Cell<bool>,
    /// It has more to read or run than its turn allowed.
    unfinished: bool,
    /// Events are edges, so these remember what the kernel last said.
    readable: bool,
    hung_up: bool,
    /// Its last byte has been read.
    ended: bool,
}

impl Socket {
    pub fn unsent(&self) -> usize {
        self.plaintext.len() + self.wire.len()
    }

    pub fn discard_unsent(&mut self) {
        (self.plaintext, self.wire) = Default::default();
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
    fn write(&mut self) -> Option<usize> {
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

#[pymethods]
impl Poller {
    #[new]
    fn new(engine: Py<EngineCore>) -> PyResult<Self> {
        let poll = Poll::new()?;
        let agenda = Rc::new(Agenda {
            to_run: RefCell::default(),
            to_write: RefCell::default(),
            held: RefCell::default(),
            waker: Waker::new(poll.registry(), WAKER)?,
            awake: false.into(),
        });
        let stay = Stay::new(poll.registry())?;
        let poll = RefCell::new((poll, Events::with_capacity(1024)));
        Ok(Self {
            engine,
            state: GilBound::new(State { poll, connections: RefCell::default(), agenda, stay }),
        })
    }

    /// Readable when a turn is due.
    fn fileno(&self, py: Python) -> RawFd {
        self.state.get(py).poll.borrow().0.as_raw_fd()
    }

    /// How many sockets it holds, including those that only have output left to send.
    fn __len__(&self, py: Python) -> usize {
        self.state.get(py).connections.borrow().len()
    }

    fn descriptors(&self, py: Python) -> Vec<usize> {
        self.state.get(py).connections.borrow().keys().map(|token| token.0).collect()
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
        state.stay.break_off();
        let interest = Interest::READABLE | Interest::WRITABLE;
        state.poll.borrow().0.registry().register(&mut SourceFd(&raw), token, interest)?;
        state.connections.borrow_mut().insert(token, connection.clone().unbind());
        connection.get().state.get(py).socket.replace(Some(Socket {
            fd,
            agenda: state.agenda.clone(),
            tls,
            plaintext: Outbox::default(),
            wire: Outbox::default(),
            unfinished: false,
            scheduled: false.into(),
            readable: false,
            hung_up: false,
            ended: false,
        }));
        Ok(())
    }

    fn turn(&self, py: Python) -> PyResult<()> {
        let _held = self.engine.get().lock.get().hold(py);
        self.take_turn(py, false)
    }

    /// A turn and, while requests come briskly, a millisecond's more. It holds the engine as it
    /// waits for them, so it is for a process whose only clients are sockets.
    fn turn_and_stay(&self, py: Python) -> PyResult<()> {
        let _held = self.engine.get().lock.get().hold(py);
        let stay = &self.state.get(py).stay;
        stay.arrive(clock::nanoseconds(py))?;
        self.take_turn(py, false)?;
        while stay.is_on() {
            self.take_turn(py, true)?;
        }
        Ok(())
    }

    /// Close every socket, after one last try to send what is pending.
    fn close(&self, py: Python) -> PyResult<()> {
        let _held = self.engine.get().lock.get().hold(py);
        let state = self.state.get(py);
        state.stay.end();
        let mut closed = EngineCore::flush_effects(self.engine.bind(py));
        for connection in state.connections.take().values() {
            closed = closed.and_then(|()| self.write(connection.bind(py)));
            closed = closed.and(self.disconnect(connection.bind(py)));
        }
        state.agenda.to_run.take();
        state.agenda.to_write.take();
        state.agenda.held.take();
        closed
    }
}

impl Poller {
    fn take_turn(&self, py: Python, waits: bool) -> PyResult<()> {
        let State { agenda, stay, .. } = self.state.get(py);
        agenda.awake.set(true);
        let turned = self.collect_events(py, waits).and_then(|()| {
            let has_work = !agenda.to_run.borrow().is_empty();
            self.read_run_write(py)?;
            if has_work {
                stay.note_requests(clock::nanoseconds(py));
            }
            Ok(())
        });
        let unfinished =
            !(agenda.to_run.borrow().is_empty() && agenda.to_write.borrow().is_empty());
        agenda.awake.set(unfinished);
        if unfinished {
            agenda.waker.wake()?;
        }
        turned
    }

    fn read_run_write(&self, py: Python) -> PyResult<()> {
        let agenda = &self.state.get(py).agenda;
        let next = |queue: &RefCell<VecDeque<Connection>>| queue.borrow_mut().pop_front();
        // Connections that others wake get a share of this turn too, but not without end.
        for _ in 0..2 * self.__len__(py) + 1 {
            let Some(connection) = next(&agenda.to_run) else { break };
            let ran = self.read_and_run(connection.bind(py));
            agenda.to_write.borrow_mut().push_back(connection);
            ran?;
        }
        self.flush_effects(py)?;
        agenda.to_write.borrow_mut().extend(agenda.held.take().into_values());
        while let Some(connection) = next(&agenda.to_write) {
            self.write(connection.bind(py))?;
        }
        Ok(())
    }

    /// The replicas that this wakes are written to first, so that a write has left for them by the
    /// time that it is answered, and they need no turn of their own.
    fn flush_effects(&self, py: Python) -> PyResult<()> {
        let agenda = &self.state.get(py).agenda;
        let earlier = agenda.to_run.borrow().len();
        EngineCore::flush_effects(self.engine.bind(py))?;
        let mut to_run = agenda.to_run.borrow_mut();
        for at in (earlier..to_run.len()).rev() {
            let client = to_run[at].get().state.get(py);
            if client.input_size() == 0 {
                with_socket(client, |socket| socket.scheduled.set(false));
                let woken = to_run.remove(at).expect("it was just looked at");
                agenda.to_write.borrow_mut().push_front(woken);
            }
        }
        Ok(())
    }

    fn collect_events(&self, py: Python, waits: bool) -> PyResult<()> {
        let state = self.state.get(py);
        let mut departed = Vec::new();
        {
            let (poll, events) = &mut *state.poll.borrow_mut();
            let polled = if waits {
                py.detach(|| poll.poll(events, None))
            } else {
                poll.poll(events, Some(Duration::ZERO))
            };
            match polled {
                Err(error) if error.kind() == std::io::ErrorKind::Interrupted => return Ok(()),
                result => result?,
            }
            let connections = state.connections.borrow();
            for event in events.iter() {
                if event.token() == ALARM {
                    state.stay.end();
                }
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

    fn read_and_run(&self, connection: &Bound<ConnectionCore>) -> PyResult<()> {
        let py = connection.py();
        let client = connection.get().state.get(py);
        let Some(readable) = with_socket(client, |socket| {
            socket.scheduled.set(false);
            socket.unfinished = true;
            socket.readable && !socket.ended
        }) else {
            return Ok(());
        };
        if readable {
            self.read(connection)?;
        }
        let more_to_run = ConnectionCore::run_input(connection, REQUESTS_A_TURN)?;
        let limit = self.engine.get().state.get(py).query_buffer_limit.get();
        if client.input_size() > client.capped(limit) {
            connection.call_method1("overflow", ("query",))?;
        }
        if client.suspended.get() {
            self.state.get(py).stay.break_off();
        }
        let has_left = with_socket(client, |socket| {
            socket.unfinished = more_to_run || (socket.readable && !socket.ended);
            (socket.hung_up && client.suspended.get())
                || (socket.ended && !more_to_run && !client.running.get())
        });
        if has_left == Some(true) {
            client.closing.set(true);
            connection.call_method0(intern!(py, "release"))?;
        }
        if client.closing.get() {
            // A client may go on writing its pipeline before it reads the last reply.
            client.input.take();
        }
        Ok(())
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
        let Some(count @ 1..) = count else { return Ok(()) };
        client.bytes_in.set(client.bytes_in.get() + count as u64);
        client.last_active.set(clock::nanoseconds(py));
        {
            let mut stats = self.engine.get().state.get(py).stats.borrow_mut();
            stats.reads += 1;
            stats.net_input_bytes += count as u64;
        }
        if let Some(tls) = tls {
            let decrypted = tls.call_method1(intern!(py, "decrypt"), (ciphertext,))?;
            let (plaintext, ended): (Bound<PyBytes>, bool) = decrypted.extract()?;
            client.input.borrow_mut().bytes.extend_from_slice(plaintext.as_bytes());
            with_socket(client, |socket| {
                socket.ended |= ended;
                socket.hung_up |= ended;
            });
        }
        Ok(())
    }

    fn write(&self, connection: &Bound<ConnectionCore>) -> PyResult<()> {
        let py = connection.py();
        let (client, engine) = (connection.get().state.get(py), self.engine.get().state.get(py));
        let awaits_disk = client.effect_offset.get() > engine.acknowledged_offset.get();
        let is_held = awaits_disk || client.running.get();
        with_socket(client, |socket| {
            if awaits_disk {
                socket
                    .agenda
                    .held
                    .borrow_mut()
                    .insert(socket.fd.as_raw_fd(), connection.clone().unbind());
            }
            if socket.unsent() == 0 && !is_held {
                let outbox =
                    if socket.tls.is_some() { &mut socket.plaintext } else { &mut socket.wire };
                outbox.bytes = client.output.take();
            }
        });
        if let Some(tls) = tls_of(connection) {
            encrypt_next(client, &tls)?;
        }
        let Some(count) = with_socket(client, Socket::write).flatten() else {
            return self.disconnect(connection);
        };
        if count > 0 {
            client.bytes_out.set(client.bytes_out.get() + count as u64);
            client.last_active.set(clock::nanoseconds(py));
            let mut stats = engine.stats.borrow_mut();
            stats.writes += 1;
            stats.net_output_bytes += count as u64;
        }
        let left = client.output_size();
        if left == 0 && client.closing.get() && !client.running.get() {
            return self.disconnect(connection);
        }
        // After a write that took nothing, the kernel says when to try again.
        let scheduled = with_socket(client, |socket| {
            (socket.unfinished || (left > 0 && count > 0)).then(|| socket.schedule(connection))
        });
        scheduled.flatten().unwrap_or(Ok(()))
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

/// Once the wire is clear, put the next piece on it. A handshake has output of its own.
fn encrypt_next(client: &ConnectionState, tls: &Bound<PyAny>) -> PyResult<()> {
    let py = tls.py();
    let piece = with_socket(client, |socket| {
        (socket.wire.len() == 0).then(|| {
            let piece = PyBytes::new(py, socket.plaintext.front(PLAINTEXT_AT_ONCE));
            socket.plaintext.advance(piece.as_bytes().len());
            piece
        })
    });
    let Some(piece) = piece.flatten() else { return Ok(()) };
    let is_last = client.closing.get() && !client.running.get() && client.output_size() == 0;
    let ciphertext = tls.call_method1(intern!(py, "encrypt"), (piece, is_last))?;
    let bytes = ciphertext.cast::<PyBytes>()?.as_bytes().to_vec();
    with_socket(client, |socket| socket.wire.bytes = bytes);
    Ok(())
}
