//! The half of a connection that the loop needs: its buffers, and the switches that it reads for
//! every command. `kernel.Connection` is the rest.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use pyo3::{PyTraverseError, PyVisit, intern};
use russet_core::codec::resp::{Protocol, ReplyWriter};
use russet_core::room;
use russet_net::{Batch, Input, ProtocolError, RequestLimits, Socket};

use super::engine::EngineCore;
use super::flag;
use super::origin::Origin;
use super::receipts::GuestReceipts;
use super::run::{Admission, Runner};
use super::run_queue::RunQueue;
use super::stats::Pipelines;
use super::transaction::Transaction;
use crate::clock;
use crate::gil::{GilBound, cell_attributes};
use crate::reply::{Reply, encode};
use crate::strings::{Strings, new_bytes};

const UNAUTHENTICATED_BUFFER_LIMIT: usize = 1 << 20;
/// Room for the replies to a short pipeline, so that their buffer need not grow step by step.
const FIRST_OUTPUT: usize = 1024;

#[pyclass(frozen, subclass, module = "russet._core")]
pub struct ConnectionCore {
    pub engine: Py<EngineCore>,
    pub state: GilBound<ConnectionState>,
}

#[derive(Default)]
pub struct ConnectionState {
    pub db_index: Cell<usize>,
    pub protocol: Cell<Protocol>,
    pub authenticated: Cell<bool>,
    /// Commands with any of these flags go to `Engine.admit` first.
    pub gated_flags: Cell<u64>,
    /// Commands with any of these flags go to `Engine.observe` afterwards.
    pub observed_flags: Cell<u64>,
    pub origin: Cell<Origin>,
    /// The connection's ACL user lacks some permission.
    pub restricted: Cell<bool>,
    pub transaction: RefCell<Option<Transaction>>,
    /// The next EXEC must ask `Engine.unwatch` whether a watched key has changed.
    pub is_watching: Cell<bool>,
    pub no_touch: Cell<bool>,
    /// The client has sent READONLY, so a replica in a cluster answers its reads.
    pub reads_replica: Cell<bool>,
    /// The connection is blocked or paused, and runs no further request until it is resumed.
    pub suspended: Cell<bool>,
    /// The connection runs no further request, and closes once its output is sent.
    pub closing: Cell<bool>,
    /// How many of the coming replies to drop.
    pub replies_to_skip: Cell<u64>,
    /// The connection is closed if it has more unsent bytes than this.
    pub output_limit: Cell<usize>,
    /// Where the connection's latest write ends in the stream of effects.
    pub effect_offset: Cell<u64>,
    pub last_command: Cell<Option<usize>>,
    /// When the connection last sent bytes or ran a command, by [`clock::nanoseconds`].
    pub last_active: Cell<u64>,
    /// When its socket last took replies or messages.
    pub last_written: Cell<u64>,
    /// What the command that waits took before it began to.
    pub(super) nanoseconds_before_wait: Cell<u64>,
    pub commands: Cell<u64>,
    pub bytes_in: Cell<u64>,
    pub bytes_out: Cell<u64>,
    pub reads: Cell<u64>,
    pub(super) pipelines: Cell<Pipelines>,
    /// The most output that has waited for the socket.
    pub peak_output: Cell<usize>,
    /// The size of the running request, if it came as a line of text.
    pub(super) inline_size: Cell<Option<usize>>,
    /// While requests run, their buffer is taken from `input`. These are its used and free bytes.
    running_input: Cell<(usize, usize)>,
    pub input: RefCell<Input>,
    pub output: RefCell<Vec<u8>>,
    /// How much of `output` was sent before the running command began, and precedes its reply.
    pub ahead_of_reply: Cell<usize>,
    pub socket: RefCell<Option<Socket>>,
    /// The socket's TLS session: a Python object with `decrypt` and `encrypt`.
    pub tls: RefCell<Option<Py<PyAny>>>,
    /// The queue of the poller that has the socket.
    pub run_queue: RefCell<Option<Arc<RunQueue>>>,
    pub(super) is_in_run_queue: Cell<bool>,
    /// The socket has more to read, or the input more to run, than the last turn allowed.
    pub needs_another_turn: Cell<bool>,
    /// Set while the connection's requests run. A message that is sent to it meanwhile follows the
    /// current reply.
    pub running: Cell<bool>,
    /// Only a guest's connection has receipts.
    pub receipts: RefCell<Option<Box<GuestReceipts>>>,
}

cell_attributes!(ConnectionCore {
    db_index / set_db_index: usize,
    authenticated / set_authenticated: bool,
    gated_flags / set_gated_flags: u64,
    observed_flags / set_observed_flags: u64,
    origin / set_origin: Origin,
    restricted / set_restricted: bool,
    is_watching / set_is_watching: bool,
    no_touch / set_no_touch: bool,
    reads_replica / set_reads_replica: bool,
    suspended / set_suspended: bool,
    closing / set_closing: bool,
    replies_to_skip / set_replies_to_skip: u64,
    output_limit / set_output_limit: usize,
    effect_offset / set_effect_offset: u64,
    last_command: Option<usize>,
    commands: u64,
    bytes_in: u64,
    bytes_out: u64,
    reads: u64,
    peak_output: usize,
    running: bool,
});

fn seconds_since(py: Python, instant: u64) -> f64 {
    clock::nanoseconds(py).saturating_sub(instant) as f64 / 1e9
}

impl ConnectionState {
    #[inline]
    pub fn can_run(&self) -> bool {
        !(self.suspended.get() || self.closing.get())
    }

    /// Lower a buffer's limit if the client has yet to authenticate.
    #[inline]
    pub fn capped(&self, limit: usize) -> usize {
        if self.authenticated.get() { limit } else { limit.min(UNAUTHENTICATED_BUFFER_LIMIT) }
    }

    pub fn output_size(&self) -> usize {
        self.output.borrow().len() + self.socket.borrow().as_ref().map_or(0, Socket::unsent)
    }

    pub fn input_size(&self) -> usize {
        self.input.borrow().unread().len()
    }

    /// `None` if the connection has no socket. `step` must not call Python.
    #[inline]
    pub fn with_socket<T>(&self, step: impl FnOnce(&mut Socket) -> T) -> Option<T> {
        self.socket.borrow_mut().as_mut().map(step)
    }
}

#[pymethods]
impl ConnectionCore {
    #[new]
    fn new(py: Python, engine: Py<EngineCore>) -> Self {
        let state = ConnectionState {
            authenticated: true.into(),
            output_limit: usize::MAX.into(),
            last_active: clock::nanoseconds(py).into(),
            ..ConnectionState::default()
        };
        Self { engine, state: GilBound::new(state) }
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.engine)
    }

    #[getter]
    fn protocol(&self, py: Python) -> u8 {
        if self.state.get(py).protocol.get() == Protocol::Resp3 { 3 } else { 2 }
    }

    #[setter]
    fn set_protocol(&self, py: Python, version: u8) {
        self.state.get(py).protocol.set(if version == 3 {
            Protocol::Resp3
        } else {
            Protocol::Resp2
        });
    }

    #[getter]
    fn idle_seconds(&self, py: Python) -> f64 {
        let state = self.state.get(py);
        seconds_since(py, state.last_active.get().max(state.last_written.get()))
    }

    /// As `idle_seconds`, but what it is sent does not count.
    #[getter]
    fn silent_seconds(&self, py: Python) -> f64 {
        seconds_since(py, self.state.get(py).last_active.get())
    }

    /// How often its requests have been run in one go, and how many they were.
    #[getter]
    fn pipelines(&self, py: Python) -> (u64, u64) {
        let Pipelines { count, requests } = self.state.get(py).pipelines.get();
        (count, requests)
    }

    /// The used and the free bytes of its input, with the requests that are running.
    #[getter]
    fn input_buffer(&self, py: Python) -> (usize, usize) {
        let state = self.state.get(py);
        let (used, free) = if state.running.get() { state.running_input.get() } else { (0, 0) };
        let waiting = state.input.borrow();
        (used + waiting.unread().len(), free + waiting.free())
    }

    /// The bytes that are allocated for its replies.
    #[getter]
    fn output_capacity(&self, py: Python) -> usize {
        let state = self.state.get(py);
        state.output.borrow().capacity() + state.with_socket(|it| it.capacity()).unwrap_or(0)
    }

    #[getter]
    fn input_size(&self, py: Python) -> usize {
        self.state.get(py).input_size()
    }

    #[getter]
    fn output_size(&self, py: Python) -> usize {
        self.state.get(py).output_size()
    }

    /// Whether the connection replays an append-only log or a master's stream.
    #[getter]
    fn replaying(&self, py: Python) -> bool {
        self.state.get(py).origin.get().repeats()
    }

    /// Record what the running command did, in place of the command as it was sent. A handler may
    /// call this several times, or with no words to record nothing at all.
    #[pyo3(signature = (*words))]
    fn record_as(&self, py: Python, words: Strings) {
        let effects = &mut self.engine.get().keyspace.get().borrow(py).context.effects;
        effects.replaced = true;
        if !words.is_empty() {
            effects.record(self.state.get(py).db_index.get(), &words);
        }
    }

    /// Run a command and give its reply, which may be an error. With `ask`, policy sees it first.
    #[pyo3(signature = (argv, ask = false))]
    fn call(slf: &Bound<Self>, argv: Strings, ask: bool) -> PyResult<Reply> {
        let (lock, mut frames) = (slf.get().engine.get().lock.get(), Vec::new());
        let admission = if ask { Admission::Ask } else { Admission::Granted };
        lock.hold(slf.py(), || Runner::new(slf).run(&argv.slices(), admission, &mut frames))?;
        Ok(Reply::encoded(frames))
    }

    /// Send a reply or a message outside the flow of requests.
    fn send(slf: &Bound<Self>, reply: &Bound<PyAny>) -> PyResult<()> {
        let mut frames = Vec::new();
        let protocol = slf.get().state.get(slf.py()).protocol.get();
        encode(reply, &mut ReplyWriter::new(&mut frames, protocol))?;
        if let Some(receipts) = &mut *slf.get().state.get(slf.py()).receipts.borrow_mut() {
            receipts.note_unlogged_reply();
        }
        Self::send_encoded(slf, &frames)
    }

    /// Send one message to many connections, encoding it once for each protocol.
    #[staticmethod]
    fn broadcast(connections: &Bound<PyAny>, message: &Bound<PyAny>) -> PyResult<()> {
        let mut encodings = [Vec::new(), Vec::new()];
        // A connection that overflows leaves the collection that it came from.
        for connection in connections.try_iter()?.collect::<PyResult<Vec<_>>>()? {
            let connection = connection.cast_into::<Self>()?;
            let protocol = connection.get().state.get(message.py()).protocol.get();
            let frames = &mut encodings[protocol as usize];
            if frames.is_empty() {
                encode(message, &mut ReplyWriter::new(frames, protocol))?;
            }
            Self::send_encoded(&connection, frames)?;
        }
        Ok(())
    }

    /// Send bytes as they are.
    pub fn send_encoded(slf: &Bound<Self>, frames: &[u8]) -> PyResult<()> {
        let state = slf.get().state.get(slf.py());
        if state.closing.get() {
            return Ok(());
        }
        if room::append(&mut state.output.borrow_mut(), frames).is_err() {
            return slf.call_method1("overflow", ("output",)).map(drop);
        }
        Self::enforce_output_limit(slf)?;
        Self::wake(slf)
    }

    /// Have the transport look at the connection, which has output, has resumed or is closing.
    pub fn wake(slf: &Bound<Self>) -> PyResult<()> {
        if let Some(queue) = &*slf.get().state.get(slf.py()).run_queue.borrow() {
            return Ok(queue.push(slf)?);
        }
        slf.call_method0(intern!(slf.py(), "notify_transport")).map(drop)
    }

    /// Drop whatever has not been sent.
    fn discard_output(&self, py: Python) {
        let state = self.state.get(py);
        state.output.take();
        state.with_socket(Socket::discard_unsent);
    }

    /// For a connection with no socket: take in requests, and run all that can run.
    fn feed(slf: &Bound<Self>, requests: &[u8]) -> PyResult<()> {
        let engine = slf.get().engine.bind(slf.py());
        let lock = engine.get().lock.get();
        lock.hold_for_host(slf.py(), || {
            lock.shield(slf.py());
            let ran = match slf.get().state.get(slf.py()).receive(requests) {
                true => Self::run_input(slf, usize::MAX).map(drop),
                false => Self::feed_in_pieces(slf, requests),
            };
            EngineCore::flush_effects(engine).and(ran)
        })
    }

    /// Copies of the requests that have not run, and of the replies that have not been sent. `None`
    /// with TLS, whose session cannot be copied.
    fn in_transit(&self, py: Python) -> Option<(Vec<u8>, Vec<u8>)> {
        let state = self.state.get(py);
        let (input, socket) = (state.input.borrow(), state.socket.borrow());
        let unsent = socket.as_ref().map_or(Some(&[][..]), Socket::unsent_replies)?;
        Some((input.unread().to_vec(), [unsent, &state.output.borrow()].concat()))
    }

    /// Take the requests that have not run.
    fn take_input<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        let input = self.state.get(py).input.take();
        new_bytes(py, input.unread())
    }

    /// For a connection with no socket: take the replies and messages so far.
    fn take_output<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        new_bytes(py, &self.state.get(py).output.take())
    }
}

impl ConnectionCore {
    /// Run up to `budget` buffered requests, and say whether the budget ran out.
    pub fn run_input(slf: &Bound<Self>, budget: usize) -> PyResult<bool> {
        let state = slf.get().state.get(slf.py());
        if state.running.replace(true) {
            return Ok(false);
        }
        let (mut input, mut out) = (state.input.take(), state.output.take());
        let (size, mut taken) = (input.unread().len(), 0);
        state.running_input.set((size, input.free()));
        let ran = Self::run_requests(slf, &mut input, &mut out, budget, &mut taken);
        state.running.set(false);
        state.pipelines.update(|pipelines| pipelines.and(taken));
        let mut stats = slf.get().engine.get().state.get(slf.py()).stats.borrow_mut();
        stats.pipelines = stats.pipelines.and(taken);
        stats.input_runs += u64::from(size > 0);
        drop(stats);
        input.compact();
        // More requests may have been read meanwhile, in a turn inside a slow script.
        input.extend(state.input.borrow().unread());
        state.input.replace(input);
        out.append(&mut state.output.borrow_mut());
        state.output.replace(out);
        Self::enforce_output_limit(slf).and(ran)
    }

    #[inline]
    fn run_requests(
        slf: &Bound<Self>,
        input: &mut Input,
        out: &mut Vec<u8>,
        budget: usize,
        taken: &mut usize,
    ) -> PyResult<bool> {
        let runner = Runner::new(slf);
        let state = runner.client;
        let is_stopped =
            |out: &Vec<u8>| !state.can_run() || out.len() > state.capped(state.output_limit.get());
        let current_limits = || RequestLimits {
            longest_bulk: runner.keyspace.borrow(slf.py()).context.limits.proto_max_bulk_len,
            authenticated: state.authenticated.get(),
        };
        let (mut input, parser) = input.split();
        let mut batch = Batch::default();
        while *taken < budget {
            let (unread, limits) = (input.bytes(), current_limits());
            if unread.is_empty() || is_stopped(out) {
                return Ok(false);
            }
            if out.capacity() == 0 {
                out.reserve(FIRST_OUTPUT);
            }
            parser.parse_ahead(unread, limits, &mut batch);
            if batch.iter().len() > 1 {
                let keyspace = runner.keyspace.borrow(slf.py());
                let arguments = batch.iter().map(|(words, _)| &words[1..]);
                keyspace.tables()[state.db_index.get()].prefetch(arguments);
                let stats = &mut *runner.shared.stats.borrow_mut();
                stats.prefetches = stats.prefetches.and(batch.iter().len());
            }
            for (words, size) in batch.iter().take(budget - *taken) {
                if !Self::may_begin(&runner, words) {
                    return Ok(false);
                }
                input.consume(size);
                *taken += 1;
                Self::run_request(&runner, words, out)?;
                if is_stopped(out) || current_limits() != limits {
                    break;
                }
            }
            if !batch.is_empty() {
                continue;
            }
            match parser.parse(unread, limits) {
                Ok(None) => return Ok(false),
                Ok(Some((words, size))) if words.is_empty() => input.consume(size),
                Ok(Some((words, _))) if !Self::may_begin(&runner, &words) => return Ok(false),
                Ok(Some((words, size))) => {
                    input.consume(size);
                    runner.ended.set(None); // A long request takes time to parse.
                    state.inline_size.set((unread[0] != b'*').then_some(size));
                    let ran = Self::run_request(&runner, &words, out);
                    state.inline_size.set(None);
                    ran?;
                }
                Err(error) => Self::refuse_frame(&runner, &error, out),
            }
            *taken += 1;
        }
        Ok(true)
    }

    /// A guest's write may have to wait for its earlier replies to leave.
    #[inline]
    fn may_begin(runner: &Runner, words: &[&[u8]]) -> bool {
        let may_write = || {
            let command = runner.engine.get().table.get().find(words);
            command.is_some_and(|it| it.get().flags & (flag::WRITE | flag::COMPOUND) != 0)
        };
        runner
            .client
            .receipts
            .borrow_mut()
            .as_mut()
            .is_none_or(|receipts| receipts.begin(may_write))
    }

    /// Run one request of a connection that is marked as running.
    #[inline]
    fn run_request(runner: &Runner, words: &[&[u8]], out: &mut Vec<u8>) -> PyResult<()> {
        let (state, reply_start) = (runner.client, out.len());
        state.ahead_of_reply.set(0);
        runner.run_next(words, Admission::Ask, out)?;
        if let Some(left) = state.replies_to_skip.get().checked_sub(1) {
            state.replies_to_skip.set(left);
            out.truncate(reply_start);
        }
        let mut sent_meanwhile = state.output.borrow_mut();
        if !sent_meanwhile.is_empty() {
            let ahead = state.ahead_of_reply.get().min(sent_meanwhile.len());
            out.splice(reply_start..reply_start, sent_meanwhile.drain(..ahead));
            out.append(&mut sent_meanwhile);
        }
        Ok(())
    }

    #[cold]
    fn refuse_frame(runner: &Runner, error: &ProtocolError, out: &mut Vec<u8>) {
        // Each character stands for one byte, since the error may quote any byte.
        let text: Vec<_> =
            format!("ERR Protocol error: {error}").chars().map(|c| c as u8).collect();
        let (reply_start, py) = (out.len(), runner.engine.py());
        ReplyWriter::new(out, Protocol::default()).error(&text);
        runner.engine.get().state.get(py).stats.borrow_mut().count_error(&out[reply_start..]);
        runner.client.closing.set(true);
    }

    #[inline]
    fn enforce_output_limit(slf: &Bound<Self>) -> PyResult<()> {
        let state = slf.get().state.get(slf.py());
        if state.output_size() > state.capped(state.output_limit.get()) {
            slf.call_method1("overflow", ("output",))?;
        }
        Ok(())
    }
}
