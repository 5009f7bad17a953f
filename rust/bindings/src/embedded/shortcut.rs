//! One call of an embedded client, from Python's arguments to Python's result.

use std::cell::{Cell, RefCell};

use pyo3::exceptions::PyConnectionRefusedError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};
use russet_core::codec::resp::write_request;
use russet_core::room;

use super::replies::Decoder;
use super::words::{Digits, Words, changes_parsing, plain_name};
use crate::dispatch::{Admission, ConnectionCore, EngineCore, Runner, weight_of};
use crate::gil::GilBound;
use crate::strings::new_bytes;

type Object<'py> = Bound<'py, PyAny>;

/// Runs commands on the connection that a client's pool would hand out next, without the pool.
///
/// It takes only what is sure to end at once in a single reply. For anything else it answers
/// `NotImplemented`, and the client goes redis-py's way.
#[pyclass(frozen, module = "russet._core")]
pub struct Shortcut {
    state: GilBound<State>,
    /// With no loan, it is given the encoded request, for a store that another process owns.
    relay: Option<Py<PyAny>>,
}

#[derive(Default)]
struct State {
    loan: RefCell<Option<Py<Loan>>>,
    /// Kept between calls for its allocation.
    replies: Cell<Vec<u8>>,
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

#[pymethods]
impl Shortcut {
    #[new]
    #[pyo3(signature = (relay = None))]
    fn new(relay: Option<Py<PyAny>>) -> Self {
        Self { state: GilBound::default(), relay }
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.relay)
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
        let result = self.run(py, title, arguments, |value| {
            let Some(callback) = callbacks.get_item(name)? else { return Ok(value) };
            if options.is_empty() {
                return callback.call1((value,));
            }
            if options.contains(intern!(py, "keys"))? {
                options.del_item(intern!(py, "keys"))?;
            }
            callback.call((value,), Some(options))
        });
        Ok(result?.unwrap_or_else(declined))
    }
}

impl Shortcut {
    /// Give what `shape` makes of a request's reply, or raise an error reply; `None` if declined.
    #[inline]
    pub fn run<'a, 'py: 'a>(
        &self,
        py: Python<'py>,
        title: &'a str,
        arguments: impl IntoIterator<Item = &'a Object<'py>>,
        shape: impl FnOnce(Object<'py>) -> PyResult<Object<'py>>,
    ) -> PyResult<Option<Object<'py>>> {
        let (mut digits, mut words) = (Digits::new(), Words::default());
        // Shortened, so that the words can borrow the digits.
        let arguments = arguments.into_iter().map(|argument| -> &Object { argument });
        let Some(_) = words.add(title, arguments, &mut digits) else { return Ok(None) };
        let words = words.finish(&digits);
        if self.state.get(py).loan.borrow().is_none() {
            return self.pass_on(py, words)?.map(shape).transpose();
        }
        self.on_loan(
            py,
            |runner, reply| match runner.is_immediate(words) {
                true => runner.run(words, Admission::Ask, reply).and(Ok(true)),
                false => Ok(false),
            },
            |decoder, reply| match decoder.decode(py, reply, false)? {
                error if reply.starts_with(b"-") => Err(PyErr::from_value(error)),
                value => shape(value),
            },
        )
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
        if replies.capacity() <= LARGEST_KEPT_REPLIES {
            replies.clear();
            state.replies.set(replies);
        }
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

    #[inline(never)]
    fn pass_on<'py>(&self, py: Python<'py>, words: &[&[u8]]) -> PyResult<Option<Object<'py>>> {
        let Some(relay) = &self.relay else { return Ok(None) };
        let mut request = Vec::new();
        if room::reserve(&mut request, weight_of(words)).is_err() {
            return Ok(None);
        }
        write_request(&mut request, words);
        let value = relay.bind(py).call1((new_bytes(py, &request)?,))?;
        Ok((!value.is(py.NotImplemented())).then_some(value))
    }
}
