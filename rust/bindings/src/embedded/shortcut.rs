//! One call of an embedded client, from Python's arguments to Python's result.

use std::cell::RefCell;

use pyo3::exceptions::PyBaseException;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyFloat, PyInt, PyString, PyTuple};
use russet_core::codec::resp::Arguments;
use smallvec::SmallVec;

use super::replies::Decoder;
use super::signals::Shield;
use crate::dispatch::{Admission, ConnectionCore, EngineCore, Runner, flag};
use crate::gil::GilBound;

/// Runs commands on the connection that a client's pool would hand out next, without the pool.
///
/// It takes only what is sure to end at once in a single reply. For anything else it answers
/// `NotImplemented`, and the client goes redis-py's way.
#[pyclass(frozen, module = "russet._core")]
pub struct Shortcut(GilBound<State>);

#[derive(Default)]
struct State {
    loan: RefCell<Option<Loan>>,
    /// Kept between calls for its allocation.
    reply: RefCell<Vec<u8>>,
}

struct Loan {
    connection: Py<ConnectionCore>,
    decoder: Py<Decoder>,
    /// Returns once the connection's latest write is safe, or raises.
    confirm: Option<Py<PyAny>>,
}

enum Word<'a> {
    Borrowed(&'a [u8]),
    Number(SmallVec<[u8; 24]>),
}

const LARGEST_KEPT_REPLY: usize = 16 << 10;

#[pymethods]
impl Shortcut {
    #[new]
    fn new() -> Self {
        Self(GilBound::default())
    }

    /// Without `confirm`, a call that might have to wait for the disk is declined.
    fn lend(
        &self,
        py: Python,
        connection: Py<ConnectionCore>,
        decoder: Py<Decoder>,
        confirm: Option<Py<PyAny>>,
    ) {
        self.0.get(py).loan.replace(Some(Loan { connection, decoder, confirm }));
    }

    fn withdraw(&self, py: Python) {
        self.0.get(py).loan.take();
    }

    /// As `execute`, for a command with no options.
    #[pyo3(signature = (callbacks, /, *request))]
    fn run<'py>(
        &self,
        callbacks: &Bound<'py, PyDict>,
        request: &Bound<'py, PyTuple>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.execute(callbacks, request, None)
    }

    /// Run a request, and pass its reply through redis-py's callback for that command.
    #[inline]
    fn execute<'py>(
        &self,
        callbacks: &Bound<'py, PyDict>,
        request: &Bound<'py, PyTuple>,
        options: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = request.py();
        let declined = || Ok(py.NotImplemented().into_bound(py));
        let options = options.filter(|options| !options.is_empty());
        let Some((name, arguments)) = request.as_slice().split_first() else { return declined() };
        let Some(title) = plain_name(name) else { return declined() };
        let mut encoded = SmallVec::<[Word; 8]>::new();
        for argument in arguments {
            let Some(word) = encode_word(argument) else { return declined() };
            encoded.push(word);
        }
        let mut words: Arguments = title.split(|&byte| byte == b' ').collect();
        words.extend(encoded.iter().map(|word| match word {
            Word::Borrowed(bytes) => *bytes,
            Word::Number(digits) => digits,
        }));
        if options.map_or(Ok(false), changes_parsing)? {
            return declined();
        }
        let Some(value) = self.call(py, &words)? else { return declined() };
        if value.is_instance_of::<PyBaseException>() {
            return Err(PyErr::from_value(value));
        }
        let Some(callback) = callbacks.get_item(name)? else { return Ok(value) };
        if let Some(options) = options
            && options.contains(intern!(py, "keys"))?
        {
            options.del_item(intern!(py, "keys"))?;
        }
        callback.call((value,), options)
    }
}

impl Shortcut {
    #[inline]
    fn call<'py>(&self, py: Python<'py>, words: &[&[u8]]) -> PyResult<Option<Bound<'py, PyAny>>> {
        let state = self.0.get(py);
        let Some((connection, decoder)) = state
            .loan
            .borrow()
            .as_ref()
            .map(|loan| (loan.connection.bind(py).clone(), loan.decoder.bind(py).clone()))
        else {
            return Ok(None);
        };
        let runner = Runner::new(&connection);
        let engine = runner.engine.get();
        let Some(held) = engine.lock.get().try_hold() else { return Ok(None) };
        let Some(flags) = runner.flags_if_immediate(words) else { return Ok(None) };
        let (shared, client) = (engine.state.get(py), runner.client);
        let writes = flags & (flag::WRITE | flag::COMPOUND) != 0;
        let confirm = || Some(state.loan.borrow().as_ref()?.confirm.as_ref()?.clone_ref(py));
        let confirm = (writes && shared.acknowledged_offset.get() != u64::MAX).then(confirm);
        if matches!(confirm, Some(None)) {
            return Ok(None);
        }
        let mut reply = state.reply.take();
        {
            // A plain handler changes the keyspace in one step, which no signal can split.
            let exposed = flags & flag::COMPOUND != 0
                || writes && runner.keyspace.borrow(py).context.is_listened_to();
            let shield = if exposed { Shield::raise(py)? } else { None };
            client.exposed_to_signals.set(shield.is_none());
            let ran = runner.run(words, Admission::Ask, &mut reply);
            client.exposed_to_signals.set(false);
            EngineCore::flush_effects(runner.engine).and(ran)?;
        }
        drop(held);
        if let Some(confirm) = confirm.flatten()
            && client.effect_offset.get() > shared.acknowledged_offset.get()
        {
            confirm.call0(py)?;
        }
        let value = decoder.get().decode(py, &reply, false)?;
        if reply.capacity() <= LARGEST_KEPT_REPLY {
            reply.clear();
            state.reply.replace(reply);
        }
        Ok(Some(value))
    }
}

/// A command's name, if it is spelt as redis-py's table of callbacks spells it.
#[inline]
fn plain_name<'a>(name: &'a Bound<PyAny>) -> Option<&'a [u8]> {
    let name = name.cast_exact::<PyString>().ok()?.to_str().ok()?.as_bytes();
    (!name.iter().any(u8::is_ascii_lowercase)).then_some(name)
}

/// As redis-py's encoder does in UTF-8. It is left to deal with any other type.
#[inline]
fn encode_word<'a>(argument: &'a Bound<PyAny>) -> Option<Word<'a>> {
    Some(if let Ok(text) = argument.cast_exact::<PyString>() {
        Word::Borrowed(text.to_str().ok()?.as_bytes())
    } else if let Ok(bytes) = argument.cast::<PyBytes>() {
        Word::Borrowed(bytes.as_bytes())
    } else if argument.is_exact_instance_of::<PyInt>() {
        Word::Number(itoa::Buffer::new().format(argument.extract::<i64>().ok()?).as_bytes().into())
    } else if argument.is_exact_instance_of::<PyFloat>() {
        Word::Number(argument.repr().ok()?.to_str().ok()?.as_bytes().into())
    } else {
        return None;
    })
}

/// Whether an option is one that `Redis.parse_response` acts on itself.
fn changes_parsing(options: &Bound<PyDict>) -> PyResult<bool> {
    let py = options.py();
    Ok(options.contains(intern!(py, "NEVER_DECODE"))?
        || options.contains(intern!(py, "EMPTY_RESPONSE"))?)
}
