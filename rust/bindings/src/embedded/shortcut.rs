//! One call of an embedded client, from Python's arguments to Python's result.

use std::cell::RefCell;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyFloat, PyInt, PyString, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};
use russet_core::codec::resp::{Arguments, write_request};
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
pub struct Shortcut {
    state: GilBound<State>,
    /// With no loan, it is given the encoded request, for a store that another process owns.
    relay: Option<Py<PyAny>>,
}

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

const LARGEST_KEPT_REPLY: usize = 16 << 10;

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

    /// Without `confirm`, a call that might have to wait for the disk is declined.
    fn lend(
        &self,
        py: Python,
        connection: Py<ConnectionCore>,
        decoder: Py<Decoder>,
        confirm: Option<Py<PyAny>>,
    ) {
        self.state.get(py).loan.replace(Some(Loan { connection, decoder, confirm }));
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
        options: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = request.py();
        let declined = || Ok(py.NotImplemented().into_bound(py));
        let options = options.filter(|options| !options.is_empty());
        let Some((name, arguments)) = request.as_slice().split_first() else { return declined() };
        let Some(title) = plain_name(name) else { return declined() };
        if options.map_or(Ok(false), changes_parsing)? {
            return declined();
        }
        let Some(value) = self.run(py, title, arguments)? else { return declined() };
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
    /// Give a request's reply, or raise it if it is an error; `None` if it is declined.
    #[inline]
    pub fn run<'a, 'py: 'a>(
        &self,
        py: Python<'py>,
        title: &'a str,
        arguments: impl IntoIterator<Item = &'a Bound<'py, PyAny>>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let (mut numbers, mut spelt) = (SmallVec::<[_; 2]>::new(), SmallVec::<[u8; 64]>::new());
        let mut words = Arguments::new();
        title.as_bytes().split(|&byte| byte == b' ').for_each(|word| words.push(word));
        for argument in arguments {
            let word = text_of(argument);
            if word.is_none() {
                let start = spelt.len();
                let Some(()) = spell_number(argument, &mut spelt) else { return Ok(None) };
                numbers.push((words.len(), start..spelt.len()));
            }
            words.push(word.unwrap_or_default());
        }
        numbers.iter().for_each(|(place, digits)| words[*place] = &spelt[digits.clone()]);
        self.call(py, &words)
    }

    fn call<'py>(&self, py: Python<'py>, words: &[&[u8]]) -> PyResult<Option<Bound<'py, PyAny>>> {
        let state = self.state.get(py);
        let Some((connection, decoder)) = state
            .loan
            .borrow()
            .as_ref()
            .map(|loan| (loan.connection.bind(py).clone(), loan.decoder.bind(py).clone()))
        else {
            return self.pass_on(py, words);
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
        if reply.starts_with(b"-") {
            return Err(PyErr::from_value(value));
        }
        if reply.capacity() <= LARGEST_KEPT_REPLY {
            reply.clear();
            state.reply.replace(reply);
        }
        Ok(Some(value))
    }

    #[inline(never)]
    fn pass_on<'py>(
        &self,
        py: Python<'py>,
        words: &[&[u8]],
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let Some(relay) = &self.relay else { return Ok(None) };
        let mut request = Vec::new();
        write_request(&mut request, words);
        let value = relay.bind(py).call1((request,))?;
        Ok((!value.is(py.NotImplemented())).then_some(value))
    }
}

/// A command's name, if it is spelt as redis-py's table of callbacks spells it.
#[inline]
fn plain_name<'a>(name: &'a Bound<PyAny>) -> Option<&'a str> {
    let name = name.cast_exact::<PyString>().ok()?.to_str().ok()?;
    (!name.bytes().any(|byte| byte.is_ascii_lowercase())).then_some(name)
}

/// With the next, as redis-py's encoder does in UTF-8. It is left to deal with any other type.
#[inline]
fn text_of<'a>(argument: &'a Bound<PyAny>) -> Option<&'a [u8]> {
    match argument.cast_exact::<PyString>() {
        Ok(text) => Some(text.to_str().ok()?.as_bytes()),
        Err(_) => Some(argument.cast::<PyBytes>().ok()?.as_bytes()),
    }
}

fn spell_number(argument: &Bound<PyAny>, out: &mut SmallVec<[u8; 64]>) -> Option<()> {
    if argument.is_exact_instance_of::<PyInt>() {
        out.extend_from_slice(
            itoa::Buffer::new().format(argument.extract::<i64>().ok()?).as_bytes(),
        );
    } else {
        out.extend_from_slice(
            argument.cast_exact::<PyFloat>().ok()?.repr().ok()?.to_str().ok()?.as_bytes(),
        );
    }
    Some(())
}

/// Whether an option is one that `Redis.parse_response` acts on itself.
fn changes_parsing(options: &Bound<PyDict>) -> PyResult<bool> {
    let py = options.py();
    Ok(options.contains(intern!(py, "NEVER_DECODE"))?
        || options.contains(intern!(py, "EMPTY_RESPONSE"))?)
}
