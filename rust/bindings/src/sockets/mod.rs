//! Reading and writing clients' sockets.
//!
//! asyncio accepts connections and watches the poller's one descriptor. A turn reads every socket
//! that is ready, runs the requests, hands the effects to the log once, and then writes the replies.
//! No bytes become Python objects on the way, and all the clients of a turn share one fsync.
//!
//! A turn may start inside another, which is how a busy script lets others be told BUSY.

mod socket;
mod stay;
mod tls;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::Arc;
use std::time::Duration;

use ahash::AHashMap;
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token, Waker};
use pyo3::intern;
use pyo3::prelude::*;

use self::socket::{Agenda, Connection, with_socket};
pub use self::socket::{SEND_FLAGS, Socket, detach};
use self::stay::{ALARM, Stay};
use self::tls::{decrypt, encrypt_next, tls_of};
use crate::clock;
use crate::dispatch::{ConnectionCore, EngineCore};
use crate::gil::GilBound;

const WAKER: Token = Token(usize::MAX);
/// What one connection may run before the others have their turn.
const REQUESTS_A_TURN: usize = 2048;

#[pyclass(frozen, module = "russet._core")]
pub struct Poller {
    engine: Py<EngineCore>,
    state: GilBound<State>,
}

struct State {
    poll: RefCell<(Poll, Events)>,
    connections: RefCell<AHashMap<Token, Connection>>,
    agenda: Arc<GilBound<Agenda>>,
    stay: Stay,
}

#[pymethods]
impl Poller {
    #[new]
    fn new(engine: Py<EngineCore>) -> PyResult<Self> {
        let poll = Poll::new()?;
        let agenda = Arc::new(GilBound::new(Agenda {
            to_run: RefCell::default(),
            to_write: RefCell::default(),
            held: RefCell::default(),
            waker: Waker::new(poll.registry(), WAKER)?,
            awake: false.into(),
        }));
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
        let (py, fd) = (connection.py(), detach(socket)?);
        let raw = fd.as_raw_fd();
        let (state, token) = (self.state.get(py), Token(raw as usize));
        state.stay.break_off();
        let interest = Interest::READABLE | Interest::WRITABLE;
        state.poll.borrow().0.registry().register(&mut SourceFd(&raw), token, interest)?;
        state.connections.borrow_mut().insert(token, connection.clone().unbind());
        let socket = Socket::new(fd, state.agenda.clone(), tls);
        connection.get().state.get(py).socket.replace(Some(socket));
        Ok(())
    }

    fn turn(&self, py: Python) -> PyResult<()> {
        self.engine.get().lock.get().hold(py, || self.take_turn(py, false))
    }

    /// A turn and, while requests come briskly, a millisecond's more. It holds the engine as it
    /// waits for them, so it is for a process whose only clients are sockets.
    fn turn_and_stay(&self, py: Python) -> PyResult<()> {
        let stay = &self.state.get(py).stay;
        self.engine.get().lock.get().hold(py, || {
            stay.arrive(clock::nanoseconds(py))?;
            self.take_turn(py, false)?;
            while stay.is_on() {
                self.take_turn(py, true)?;
            }
            Ok(())
        })
    }

    /// Close every socket, after one last try to send what is pending.
    fn close(&self, py: Python) -> PyResult<()> {
        self.engine.get().lock.get().hold(py, || self.close_all(py))
    }
}

impl Poller {
    fn close_all(&self, py: Python) -> PyResult<()> {
        let state = self.state.get(py);
        state.stay.end();
        let mut closed = EngineCore::flush_effects(self.engine.bind(py));
        for connection in state.connections.take().values() {
            closed = closed.and_then(|()| self.write(connection.bind(py)));
            closed = closed.and(self.disconnect(connection.bind(py)));
        }
        state.agenda.get(py).to_run.take();
        state.agenda.get(py).to_write.take();
        state.agenda.get(py).held.take();
        closed
    }

    fn take_turn(&self, py: Python, waits: bool) -> PyResult<()> {
        let State { agenda, stay, .. } = self.state.get(py);
        let agenda = agenda.get(py);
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
        let agenda = self.state.get(py).agenda.get(py);
        let next = |queue: &RefCell<VecDeque<Connection>>| queue.borrow_mut().pop_front();
        // Connections that others wake get a share of this turn too, but not without end.
        for _ in 0..2 * self.__len__(py) + 1 {
            let Some(connection) = next(&agenda.to_run) else { break };
            let ran = self.read_and_run(connection.bind(py));
            // A client that is killed is closed before its killer is answered.
            match connection.get().state.get(py).closing.get() {
                true => agenda.to_write.borrow_mut().push_front(connection),
                false => agenda.to_write.borrow_mut().push_back(connection),
            }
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
        let agenda = self.state.get(py).agenda.get(py);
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
        if readable && client.prepare_to_read() {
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
        tls.map_or(Ok(()), |tls| decrypt(client, &tls, ciphertext))
    }

    fn write(&self, connection: &Bound<ConnectionCore>) -> PyResult<()> {
        let py = connection.py();
        let (client, engine) = (connection.get().state.get(py), self.engine.get().state.get(py));
        let awaits_disk = engine.holds_reply(py, client.effect_offset.get());
        let is_held = awaits_disk || client.running.get();
        with_socket(client, |socket| {
            if awaits_disk {
                socket
                    .agenda
                    .get(py)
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
        let may_write_now = left == 0
            && !client.running.get()
            && client.journal.borrow_mut().as_mut().is_some_and(|journal| journal.note_delivery());
        // After a write that took nothing, the kernel says when to try again.
        let scheduled = with_socket(client, |socket| {
            (socket.unfinished || may_write_now || (left > 0 && count > 0))
                .then(|| socket.schedule(connection))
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
