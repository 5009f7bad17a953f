//! One call of an embedded client, from Python's arguments to Python's result.

use std::cell::{Cell, RefCell};

use pyo3::exceptions::PyConnectionRefusedError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};

use super::hooks::may_skip_redis_py;
use super::line;
use super::replies::Decoder;
use super::words::{Digits, Words, changes_parsing, plain_name};
use crate::clock;
use crate::dispatch::{Admission, ConnectionCore, EngineCore, Runner};
use crate::gil::GilBound;

type Object<'py> = Bound<'py, PyAny>;

/// Runs commands on the connection that a client's pool would hand out next, without the pool.
///
/// It takes only what is sure to end at once in a single reply. For anything else it answers
/// `NotImplemented`, and the client goes redis-py's way.
#[pyclass(frozen, module = "russet._core")]
pub struct Shortcut {
    state: GilBound<State>,
    /// With no loan: the idle connections to the process that owns the store.
    #[pyo3(get)]
    lines: Py<PyList>,
}

#[derive(Default)]
struct State {
    loan: RefCell<Option<Py<Loan>>>,
    /// Kept between calls for its allocation.
    replies: Cell<Vec<u8>>,
    /// Among greenlets: what lets the others run, and when that is next due.
    give_way: RefCell<Option<Py<PyAny>>>,
    turn_ends: Cell<u64>,
}

/// How a client makes a result of a reply.
pub struct Shape<'a, 'py> {
    pub client: &'a Object<'py>,
    pub callback: Option<Object<'py>>,
    pub options: Option<&'a Bound<'py, PyDict>>,
}

impl<'py> Shape<'_, 'py> {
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

#[pyclass(frozen, module = "russet._core")]
struct Loan {
    connection: Py<ConnectionCore>,
    decoder: Py<Decoder>,
    /// Stands in for a call's result while the disk lacks its write. It is given the write's
    /// offset, the result, and the exception if there is one instead.
    confirm: Py<PyAny>,
}

const LARGEST_KEPT_REPLIES: usize = 16 << 10;
const NANOSECONDS_A_TURN: u64 = 1_000_000;

#[pymethods]
impl Shortcut {
    #[new]
    fn new(py: Python) -> Self {
        Self { state: GilBound::default(), lines: PyList::empty(py).unbind() }
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.lines)
    }

    /// A call seldom has to wait, so a loop of them would never let other greenlets run.
    fn take_turns(&self, py: Python, give_way: Py<PyAny>) {
        self.state.get(py).give_way.replace(Some(give_way));
    }

    fn lend(
        &self,
        py: Python,
        connection: Py<ConnectionCore>,
        decoder: Py<Decoder>,
        confirm: Py<PyAny>,
    ) -> PyResult<()> {
        let loan = Py::new(py, Loan { connection, decoder, confirm })?;
        self.state.get(py).loan.replace(Some(loan));
        Ok(())
    }

    fn withdraw(&self, py: Python) {
        self.state.get(py).loan.take();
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
        let (Some(title), false) = (plain_name(name), changes_parsing(options)?) else {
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
        let shape = Shape { client, callback, options: for_callback.as_ref() };
        Ok(self.run(py, title, arguments, &shape)?.unwrap_or_else(declined))
    }
}

impl Shortcut {
    /// Give a request's result, or raise its error reply; `None` if declined.
    #[inline]
    pub fn run<'a, 'py: 'a>(
        &self,
        py: Python<'py>,
        title: &'a str,
        arguments: impl IntoIterator<Item = &'a Object<'py>>,
        shape: &Shape<'_, 'py>,
    ) -> PyResult<Option<Object<'py>>> {
        let (mut digits, mut words) = (Digits::new(), Words::default());
        // Shortened, so that the words can borrow the digits.
        let arguments = arguments.into_iter().map(|argument| -> &Object { argument });
        let Some(_) = words.add(title, arguments, &mut digits) else { return Ok(None) };
        let words = words.finish(&digits);
        self.give_way_if_due(py)?;
        if !self.has_loan(py) {
            return self.on_line(
                py,
                std::iter::once(words),
                false,
                |decoder, reply, _| shape.read(py, decoder, reply),
                || {
                    let Shape { client, callback, options } = shape;
                    let shape = (callback, options).into_pyobject(py)?;
                    Ok(line::Finish { client, method: "finish_call", shape })
                },
            );
        }
        self.on_loan(
            py,
            |runner, reply| match runner.is_immediate(words) {
                true => runner.run(words, Admission::Ask, reply).and(Ok(true)),
                false => Ok(false),
            },
            |decoder, reply| shape.read(py, decoder, reply),
        )
    }

    #[inline]
    pub(super) fn has_loan(&self, py: Python) -> bool {
        self.state.get(py).loan.borrow().is_some()
    }

    #[inline]
    pub(super) fn give_way_if_due(&self, py: Python) -> PyResult<()> {
        let state = self.state.get(py);
        let Some(give_way) = state.give_way.borrow().as_ref().map(|it| it.clone_ref(py)) else {
            return Ok(());
        };
        if clock::nanoseconds(py) > state.turn_ends.get() {
            give_way.call0(py)?;
            state.turn_ends.set(clock::nanoseconds(py) + NANOSECONDS_A_TURN);
        }
        Ok(())
    }

    /// Unless it declines, `run` runs units on the lent connection, with the engine held. They are
    /// in the log before any of the host's code runs again, which `read` is free to call.
    #[inline]
    pub(super) fn on_loan<'py>(
        &self,
        py: Python<'py>,
        run: impl FnOnce(&Runner, &mut Vec<u8>) -> PyResult<bool>,
        read: impl FnOnce(&Decoder, &[u8]) -> PyResult<Object<'py>>,
    ) -> PyResult<Option<Object<'py>>> {
        let state = self.state.get(py);
        let Some(loan) = state.loan.borrow().as_ref().map(|loan| loan.bind(py).clone()) else {
            return Ok(None);
        };
        let runner = Runner::new(loan.get().connection.bind(py));
        let (mut replies, mut has_run, mut held) = (state.replies.take(), false, None);
        let outcome = runner.engine.get().lock.get().hold_for_host(py, || {
            // Another thread may have taken the connection while this one waited.
            if !(state.loan.borrow().as_ref().is_some_and(|it| it.is(&loan)) && runner.is_free()) {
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
            // redis-py's way is refused as well, and says so in redis-py's terms.
            Err(error) if has_run || !error.is_instance_of::<PyConnectionRefusedError>(py) => {
                return Err(error);
            }
            _ if !has_run => return Ok(None),
            _ => {}
        }
        let result = read(loan.get().decoder.get(), &replies);
        state.keep(replies);
        match (held, result) {
            (None, result) => result,
            (Some(offset), Ok(value)) => {
                loan.get().confirm.bind(py).call1((offset, value, py.None()))
            }
            (Some(offset), Err(error)) => {
                loan.get().confirm.bind(py).call1((offset, py.None(), error))
            }
        }
        .map(Some)
    }

    /// See [`line::call`].
    #[inline(never)]
    pub(super) fn on_line<'a, 'py: 'a>(
        &self,
        py: Python<'py>,
        requests: impl Iterator<Item = &'a [&'a [u8]]> + Clone,
        is_transaction: bool,
        read: impl FnOnce(&Decoder, &[u8], usize) -> PyResult<Object<'py>>,
        finish: impl FnOnce() -> PyResult<line::Finish<'a, 'py>>,
    ) -> PyResult<Option<Object<'py>>> {
        let (state, lines) = (self.state.get(py), self.lines.bind(py));
        let mut replies = state.replies.take();
        let result = line::call(lines, requests, is_transaction, &mut replies, read, finish);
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
