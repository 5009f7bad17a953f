//! Serving clients' sockets: the order in which `russet_net`'s I/O and the dispatch loop alternate.
//!
//! asyncio accepts connections and watches the poller's one descriptor. A *turn* reads every socket
//! that is ready, runs the requests, hands the effects to the log once, and then writes the replies.
//! No bytes become Python objects on the way, and all the clients of a turn share one fsync.
//!
//! A turn may start inside another, which is how other clients are reported BUSY during a slow script.

mod tls;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::Arc;

use ahash::AHashMap;
use pyo3::intern;
use pyo3::prelude::*;
use russet_net::Socket;

use crate::clock;
use crate::dispatch::{ConnectionCore, EngineCore, RunQueue};
use crate::gil::GilBound;
use crate::platform::descriptors::detach_socket;

/// How many requests one connection may run before the others have their turn.
const REQUESTS_A_TURN: usize = 2048;

type Connection = Py<ConnectionCore>;

#[pyclass(frozen, module = "russet._core")]
pub struct Poller {
    engine: Py<EngineCore>,
    to_run: Arc<RunQueue>,
    state: GilBound<State>,
}

struct State {
    poller: RefCell<russet_net::Poller>,
    connections: RefCell<AHashMap<RawFd, Connection>>,
    to_write: RefCell<VecDeque<Connection>>,
    /// The connections whose replies wait for the disk. Every turn looks at them again.
    awaiting_disk: RefCell<AHashMap<RawFd, Connection>>,
}

#[pymethods]
impl Poller {
    #[new]
    fn new(engine: Py<EngineCore>) -> PyResult<Self> {
        let (poller, waker) = russet_net::Poller::new()?;
        let state = GilBound::new(State {
            poller: poller.into(),
            connections: RefCell::default(),
            to_write: RefCell::default(),
            awaiting_disk: RefCell::default(),
        });
        Ok(Self { engine, to_run: Arc::new(RunQueue::new(waker)), state })
    }

    /// A descriptor that is readable when a turn is due.
    fn fileno(&self, py: Python) -> RawFd {
        self.state.get(py).poller.borrow().as_raw_fd()
    }

    /// The number of sockets, including those that only have output left to send.
    fn __len__(&self, py: Python) -> usize {
        self.state.get(py).connections.borrow().len()
    }

    fn descriptors(&self, py: Python) -> Vec<RawFd> {
        self.state.get(py).connections.borrow().keys().copied().collect()
    }

    /// Take over a connected, non-blocking socket.
    fn adopt(
        &self,
        connection: &Bound<ConnectionCore>,
        socket: &Bound<PyAny>,
        tls: Option<Py<PyAny>>,
    ) -> PyResult<()> {
        let (py, socket) = (connection.py(), Socket::new(detach_socket(socket)?, tls.is_some()));
        let (state, client) = (self.state.get(py), connection.get().state.get(py));
        state.poller.borrow_mut().burst.cancel();
        state.poller.borrow().add(&socket)?;
        state.connections.borrow_mut().insert(socket.as_raw_fd(), connection.clone().unbind());
        client.socket.replace(Some(socket));
        client.run_queue.replace(Some(self.to_run.clone()));
        client.tls.replace(tls);
        Ok(())
    }

    fn turn(&self, py: Python) -> PyResult<()> {
        self.engine.get().lock.get().hold(py, || self.take_turn(py, false))
    }

    /// Take a turn or, under heavy load, a millisecond of turns: see [`russet_net::Burst`]. The
    /// engine lock is held between them, so this is for a process whose only clients are sockets.
    fn turn_or_burst(&self, py: Python) -> PyResult<()> {
        let poller = &self.state.get(py).poller;
        self.engine.get().lock.get().hold(py, || {
            poller.borrow_mut().burst.start_if_busy(clock::nanoseconds(py))?;
            self.take_turn(py, false)?;
            while poller.borrow().burst.is_active() {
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
        state.poller.borrow_mut().burst.end();
        let mut closed = EngineCore::flush_effects(self.engine.bind(py));
        for connection in state.connections.take().values() {
            closed = closed.and_then(|()| self.write(connection.bind(py)));
            closed = closed.and(self.disconnect(connection.bind(py)));
        }
        self.to_run.clear(py);
        state.to_write.take();
        state.awaiting_disk.take();
        closed
    }

    fn take_turn(&self, py: Python, waits: bool) -> PyResult<()> {
        let (state, engine) = (self.state.get(py), self.engine.get().state.get(py));
        self.to_run.begin_turn(py);
        let turned = self.collect_events(py, waits).and_then(|()| {
            let has_work = self.to_run.len(py) > 0;
            let start = engine.stats.borrow().begin_turn(clock::nanoseconds(py));
            self.read_run_write(py)?;
            let ended = clock::nanoseconds(py);
            if has_work {
                state.poller.borrow_mut().burst.note_turn(ended);
            }
            // A turn inside a slow script is part of that script's turn.
            if !engine.busy.get() {
                engine.stats.borrow_mut().end_turn(&start, ended);
            }
            Ok(())
        });
        self.to_run.end_turn(py, !state.to_write.borrow().is_empty())?;
        turned
    }

    fn read_run_write(&self, py: Python) -> PyResult<()> {
        let State { to_write, awaiting_disk, .. } = self.state.get(py);
        // Connections that others wake get a share of this turn too, but not without end.
        for _ in 0..2 * self.__len__(py) + 1 {
            let Some(connection) = self.to_run.pop(py) else { break };
            let ran = self.read_and_run(connection.bind(py));
            // A client that CLIENT KILL has ended is closed before the killer is answered.
            match connection.get().state.get(py).closing.get() {
                true => to_write.borrow_mut().push_front(connection),
                false => to_write.borrow_mut().push_back(connection),
            }
            ran?;
        }
        self.flush_effects(py)?;
        to_write.borrow_mut().extend(awaiting_disk.take().into_values());
        let next = || to_write.borrow_mut().pop_front();
        while let Some(connection) = next() {
            self.write(connection.bind(py))?;
        }
        Ok(())
    }

    /// The replicas that the effects wake are written to first, so that a write has left for them
    /// by the time that it is answered, and they need no turn of their own.
    fn flush_effects(&self, py: Python) -> PyResult<()> {
        let (earlier, engine) = (self.to_run.len(py), self.engine.get().state.get(py));
        let started = engine.has_log().then(|| clock::nanoseconds(py));
        EngineCore::flush_effects(self.engine.bind(py))?;
        if let Some(started) = started {
            let nanoseconds = clock::nanoseconds(py).saturating_sub(started);
            engine.stats.borrow_mut().turns.count_log_write(nanoseconds);
        }
        for at in (earlier..self.to_run.len(py)).rev() {
            if let Some(woken) = self.to_run.remove_unless_input(py, at) {
                self.state.get(py).to_write.borrow_mut().push_front(woken);
            }
        }
        Ok(())
    }

    fn collect_events(&self, py: Python, waits: bool) -> PyResult<()> {
        let state = self.state.get(py);
        let mut departed = Vec::new();
        {
            let poller = &mut *state.poller.borrow_mut();
            if waits { py.detach(|| poller.poll(true)) } else { poller.poll(false) }?;
            let connections = state.connections.borrow();
            for (descriptor, readiness) in poller.ready() {
                let Some(connection) = connections.get(&descriptor) else { continue };
                let client = connection.get().state.get(py);
                let has_hung_up = client.with_socket(|socket| {
                    socket.note_readiness(readiness);
                    socket.has_hung_up()
                });
                self.to_run.push(connection.bind(py))?;
                if has_hung_up == Some(true) && client.suspended.get() {
                    departed.push(connection.clone_ref(py));
                }
            }
        }
        // Before any command runs, so that a blocked client that has gone pops no element.
        departed.iter().try_for_each(|connection| self.disconnect(connection.bind(py)))
    }

    fn read_and_run(&self, connection: &Bound<ConnectionCore>) -> PyResult<()> {
        let py = connection.py();
        let client = connection.get().state.get(py);
        let Some(can_read) = client.with_socket(|socket| socket.can_read()) else { return Ok(()) };
        client.needs_another_turn.set(true); // In case an exception cuts this one short.
        if can_read && client.prepare_to_read() {
            self.read(connection)?;
        }
        let more_to_run = ConnectionCore::run_input(connection, REQUESTS_A_TURN)?;
        let limit = self.engine.get().state.get(py).query_buffer_limit.get();
        if client.input_size() > client.capped(limit) {
            connection.call_method1("overflow", ("query",))?;
        }
        if client.suspended.get() {
            self.state.get(py).poller.borrow_mut().burst.cancel();
        }
        let has_left = client.with_socket(|socket| {
            client.needs_another_turn.set(more_to_run || socket.can_read());
            (socket.has_hung_up() && client.suspended.get())
                || (socket.has_ended() && !more_to_run && !client.running.get())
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
        let count = client.with_socket(|socket| socket.read(&mut client.input.borrow_mut()));
        if let Some(count @ 1..) = count {
            client.bytes_in.set(client.bytes_in.get() + count as u64);
            client.last_active.set(clock::nanoseconds(py));
            let mut stats = self.engine.get().state.get(py).stats.borrow_mut();
            client.reads.update(|reads| reads + 1);
            stats.reads += 1;
            stats.peak_input = stats.peak_input.max(client.input_size());
            stats.net_input_bytes += count as u64;
        }
        tls::session_of(py, client).map_or(Ok(()), |session| tls::decrypt(client, &session))
    }

    /// A socket sends only what is offered to it here, and replies are offered only once the log
    /// has their writes.
    fn write(&self, connection: &Bound<ConnectionCore>) -> PyResult<()> {
        let py = connection.py();
        let (client, engine) = (connection.get().state.get(py), self.engine.get().state.get(py));
        let awaits_disk = engine.holds_reply(py, client.effect_offset.get());
        client.with_socket(|socket| {
            if awaits_disk {
                let mut awaiting_disk = self.state.get(py).awaiting_disk.borrow_mut();
                awaiting_disk.insert(socket.as_raw_fd(), connection.clone().unbind());
            } else if !client.running.get() {
                socket.offer_replies(&mut client.output.borrow_mut());
            }
        });
        if let Some(session) = tls::session_of(py, client) {
            tls::encrypt_next(client, &session)?;
        }
        let Some(count) = client.with_socket(Socket::write).flatten() else {
            return self.disconnect(connection);
        };
        let left = client.output_size();
        if count > 0 {
            client.bytes_out.set(client.bytes_out.get() + count as u64);
            client.last_written.set(clock::nanoseconds(py));
            client.peak_output.update(|peak| peak.max(left + count));
            let mut stats = engine.stats.borrow_mut();
            stats.peak_output = stats.peak_output.max(left + count);
            stats.writes += 1;
            stats.net_output_bytes += count as u64;
        }
        if left == 0 && client.closing.get() && !client.running.get() {
            return self.disconnect(connection);
        }
        let may_write_now = left == 0
            && !client.running.get()
            && client
                .receipts
                .borrow_mut()
                .as_mut()
                .is_some_and(|receipts| receipts.note_delivery());
        // After a write that took nothing, the kernel says when to try again.
        if client.needs_another_turn.get() || may_write_now || (left > 0 && count > 0) {
            self.to_run.push(connection)?;
        }
        Ok(())
    }

    fn disconnect(&self, connection: &Bound<ConnectionCore>) -> PyResult<()> {
        let (py, state) = (connection.py(), self.state.get(connection.py()));
        let client = connection.get().state.get(py);
        let Some(socket) = client.socket.take() else { return Ok(()) };
        let session = client.tls.take();
        client.run_queue.take();
        client.closing.set(true);
        state.connections.borrow_mut().remove(&socket.as_raw_fd());
        state.poller.borrow().remove(&socket)?;
        drop((socket, session));
        connection.call_method0(intern!(py, "release")).map(drop)
    }
}
