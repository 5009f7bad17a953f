//! One call of an embedded client, from Python's arguments to Python's result.

use std::cell::{Cell, RefCell};

use pyo3::exceptions::PyConnectionRefusedError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};

use super::hooks::may_skip_redis_py;
use super::remote;
use super::replies::Decoder;
use super::words::{Digits, Words, changes_parsing, plain_name};
use crate::clock;
use crate::dispatch::{Admission, ConnectionCore, EngineCore, Runner};
use crate::gil::GilBound;

type Object<'py> = Bound<'py, PyAny>;

/// Runs commands on the connection that a client's pool would hand out next, without the pool.
///
/// A shortcut takes only requests that are sure to end at once in a single reply. For any other it
/// answers `NotImplemented`, and the client falls back to redis-py's code.
#[pyclass(frozen, module = "russet._core")]
pub struct Shortcut {
    state: GilBound<State>,
    /// In a guest: the pool's idle connections to the process that owns the store.
    #[pyo3(get)]
    remote_connections: Py<PyList>,
}

#[derive(Default)]
struct State {
    local: RefCell<Option<Py<LocalConnection>>>,
    /// A buffer for replies, which is kept between calls to save an allocation.
    replies: Cell<Vec<u8>>,
    /// Under gevent or eventlet: a function that yields to other greenlets, and when it is next
    /// due.
    yield_now: RefCell<Option<Py<PyAny>>>,
    next_yield: Cell<u64>,
}

/// How a client makes a result of a reply.
pub struct Conversion<'a, 'py> {
    pub client: &'a Object<'py>,
    pub callback: Option<Object<'py>>,
    pub options: Option<&'a Bound<'py, PyDict>>,
}

impl<'py> Conversion<'_, 'py> {
    #[inline]
    fn read(&self, py: Python<'py>, decoder: &Decoder, reply: &[u8]) -> PyResult<Object<'py>> {
        match (decoder.decode(py, reply, false)?, &self.callback) {
            (error, _) if reply.starts_with(b"-") => Err(PyErr::from_value(error)),
            (value, None) => Ok(value),
            (value, Some(callback)) if self.options.is_none() => callback.call1((value,)),
            (value, Some(callback)) => callback.call((value,), self.options),
        }
    }
}

/// In the owner: the idle connection that the pool would hand out next.
#[pyclass(frozen, module = "russet._core")]
struct LocalConnection {
    connection: Py<ConnectionCore>,
    decoder: Py<Decoder>,
    /// Gives a call's result once its write has been synced. Its arguments are the write's offset,
    /// the result, and the exception if the call raised one instead.
    confirm: Py<PyAny>,
}

const LARGEST_KEPT_REPLIES: usize = 16 << 10;
const YIELD_INTERVAL: u64 = 1_000_000;

#[pymethods]
impl Shortcut {
    #[new]
    fn new(py: Python) -> Self {
        Self { state: GilBound::default(), remote_connections: PyList::empty(py).unbind() }
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.remote_connections)
    }

    /// Call a function every millisecond to yield to other greenlets. A call to the store seldom
    /// waits, so a loop of them would never do that itself.
    fn yield_with(&self, py: Python, yield_now: Py<PyAny>) {
        self.state.get(py).yield_now.replace(Some(yield_now));
    }

    /// Run calls on a connection to an engine in this process, while it is idle in its pool.
    fn set_local_connection(
        &self,
        py: Python,
        connection: Py<ConnectionCore>,
        decoder: Py<Decoder>,
        confirm: Py<PyAny>,
    ) -> PyResult<()> {
        let local = Py::new(py, LocalConnection { connection, decoder, confirm })?;
        self.state.get(py).local.replace(Some(local));
        Ok(())
    }

    /// The pool is handing out a connection, so the local one may no longer be idle.
    fn clear_local_connection(&self, py: Python) {
        self.state.get(py).local.take();
    }

    /// Run a request, and pass its reply through redis-py's callback for that command.
    #[inline]
    fn execute<'py>(
        &self,
        client: &Object<'py>,
        callbacks: &Bound<'py, PyDict>,
        request: &Bound<'py, PyTuple>,
        options: &Bound<'py, PyDict>,
    ) -> PyResult<Object<'py>> {
        let py = request.py();
        let declined = || py.NotImplemented().into_bound(py);
        let Some((name, arguments)) = request.as_slice().split_first() else {
            return Ok(declined());
        };
        let (Some(command), false) = (plain_name(name), changes_parsing(options)?) else {
            return Ok(declined());
        };
        if !may_skip_redis_py(client)? {
            return Ok(declined());
        }
        let callback = callbacks.get_item(name)?;
        let mut for_callback = None;
        if callback.is_some() && !options.is_empty() {
            let rest = for_callback.insert(options.copy()?);
            if rest.contains(intern!(py, "keys"))? {
                rest.del_item(intern!(py, "keys"))?;
            }
        }
        let conversion = Conversion { client, callback, options: for_callback.as_ref() };
        Ok(self.run(py, command, arguments, &conversion)?.unwrap_or_else(declined))
    }
}

impl Shortcut {
    /// Give a request's result, or raise its error reply; `None` if declined.
    #[inline]
    pub fn run<'a, 'py: 'a>(
        &self,
        py: Python<'py>,
        command: &'a str,
        arguments: impl IntoIterator<Item = &'a Object<'py>>,
        conversion: &Conversion<'_, 'py>,
    ) -> PyResult<Option<Object<'py>>> {
        let (mut digits, mut words) = (Digits::new(), Words::default());
        // Shortened, so that the words can borrow the digits.
        let arguments = arguments.into_iter().map(|argument| -> &Object { argument });
        let Some(_) = words.add(command, arguments, &mut digits) else { return Ok(None) };
        let words = words.finish(&digits);
        self.yield_if_due(py)?;
        if !self.is_local(py) {
            return self.run_remotely(
                py,
                std::iter::once(words),
                false,
                |decoder, reply, _| conversion.read(py, decoder, reply),
                || {
                    let Conversion { client, callback, options } = conversion;
                    let conversion = (callback, options).into_pyobject(py)?;
                    Ok(remote::Finish { client, method: "finish_call", conversion })
                },
            );
        }
        self.run_locally(
            py,
            |runner, reply| match runner.is_immediate(words) {
                true => runner.run(words, Admission::Ask, reply).and(Ok(true)),
                false => Ok(false),
            },
            |decoder, reply| conversion.read(py, decoder, reply),
        )
    }

    #[inline]
    pub(super) fn is_local(&self, py: Python) -> bool {
        self.state.get(py).local.borrow().is_some()
    }

    #[inline]
    pub(super) fn yield_if_due(&self, py: Python) -> PyResult<()> {
        let state = self.state.get(py);
        let Some(yield_now) = state.yield_now.borrow().as_ref().map(|it| it.clone_ref(py)) else {
            return Ok(());
        };
        if clock::nanoseconds(py) > state.next_yield.get() {
            yield_now.call0(py)?;
            state.next_yield.set(clock::nanoseconds(py) + YIELD_INTERVAL);
        }
        Ok(())
    }

    /// Call `run` on the local connection with the engine lock held, and `read` on the replies
    /// without it. `run` gives `false` to decline. Its writes are in the log before any of the
    /// host's code runs again, so `read` may call such code.
    #[inline]
    pub(super) fn run_locally<'py>(
        &self,
        py: Python<'py>,
        run: impl FnOnce(&Runner, &mut Vec<u8>) -> PyResult<bool>,
        read: impl FnOnce(&Decoder, &[u8]) -> PyResult<Object<'py>>,
    ) -> PyResult<Option<Object<'py>>> {
        let state = self.state.get(py);
        let Some(local) = state.local.borrow().as_ref().map(|local| local.bind(py).clone()) else {
            return Ok(None);
        };
        let runner = Runner::new(local.get().connection.bind(py));
        let (mut replies, mut has_run, mut held) = (state.replies.take(), false, None);
        let outcome = runner.engine.get().lock.get().hold_for_host(py, || {
            // Another thread may have taken the connection while this one waited.
            if !(state.local.borrow().as_ref().is_some_and(|it| it.is(&local)) && runner.is_free())
            {
                return Ok(());
            }
            let before = runner.client.effect_offset.get();
            let ran = run(&runner, &mut replies);
            has_run = *ran.as_ref().unwrap_or(&true);
            EngineCore::flush_effects(runner.engine)?;
            let offset = runner.client.effect_offset.get();
            held = (offset != before && runner.shared.holds_reply(py, offset)).then_some(offset);
            ran.map(drop)
        });
        match outcome {
            // If the lock refused the call, decline: redis-py's code will be refused too, and will
            // raise its own kind of error.
            Err(error) if has_run || !error.is_instance_of::<PyConnectionRefusedError>(py) => {
                return Err(error);
            }
            _ if !has_run => return Ok(None),
            _ => {}
        }
        let result = read(local.get().decoder.get(), &replies);
        state.keep(replies);
        match (held, result) {
            (None, result) => result,
            (Some(offset), Ok(value)) => {
                local.get().confirm.bind(py).call1((offset, value, py.None()))
            }
            (Some(offset), Err(error)) => {
                local.get().confirm.bind(py).call1((offset, py.None(), error))
            }
        }
        .map(Some)
    }

    /// See [`remote::call`].
    #[inline(never)]
    pub(super) fn run_remotely<'a, 'py: 'a>(
        &self,
        py: Python<'py>,
        requests: impl Iterator<Item = &'a [&'a [u8]]> + Clone,
        is_transaction: bool,
        read: impl FnOnce(&Decoder, &[u8], usize) -> PyResult<Object<'py>>,
        finish: impl FnOnce() -> PyResult<remote::Finish<'a, 'py>>,
    ) -> PyResult<Option<Object<'py>>> {
        let (state, remote_connections) = (self.state.get(py), self.remote_connections.bind(py));
        let mut replies = state.replies.take();
        let result =
            remote::call(remote_connections, requests, is_transaction, &mut replies, read, finish);
        state.keep(replies);
        result
    }
}

impl State {
    #[inline]
    fn keep(&self, mut replies: Vec<u8>) {
        if replies.capacity() <= LARGEST_KEPT_REPLIES {
            replies.clear();
            self.replies.set(replies);
        }
    }
}
