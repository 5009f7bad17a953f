//! A virtual machine and its compiled functions, as Python sees them.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_int};
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};
use russet_core::codec::resp::{Protocol, ReplyWriter};
use russet_core::keyspace::free_elsewhere;
use russet_core::{Error, room};

use super::convert::{self, Encoder};
use super::heap::{INITIAL_HEAP, State};
use super::native::native;
use super::sandbox::{self, Environments};
use super::session::{self, Client, Stop};
use super::stack::{REGISTRY, Stack, Value};
use super::{api, library, nesting};
use crate::dispatch::ConnectionCore;
use crate::errors::{CommandError, Failure, Outcome};
use crate::gil::GilBound;
use crate::keyspace::Keyspace;
use crate::reply::Reply;
use crate::strings::{Bytes, Strings};

/// The bytes of the thread's stack that setting up a state takes.
const STACK_TO_SET_UP: usize = 4 << 10;
/// What Lua calls the source of a script.
pub const SCRIPT_CHUNK: &CStr = c"@user_script";

/// A Lua state, which lives for as long as Python holds its `LuaVm` or any of its functions.
struct Machine {
    state: Option<State>,
    environments: Environments,
    /// The place in the registry of the handler of errors.
    handler: c_int,
    /// The places of functions that Python has dropped, which it may do while a script runs.
    dropped: RefCell<Vec<c_int>>,
    frees_lazily: Cell<bool>,
}

impl Machine {
    #[inline]
    fn state(&self) -> &State {
        self.state.as_ref().expect("the state is taken only on drop")
    }

    /// Use the stack, then clear it, and free what a script that ran into the cap has left.
    #[inline]
    fn with_stack<T>(&self, work: impl FnOnce(&mut Stack) -> T) -> T {
        self.state().with_stack(|lua| {
            let (result, heap) = (work(lua), &lua.context.heap);
            lua.set_top(0);
            if heap.is_short() || heap.used() > heap.limit() / 4 {
                lua.collect_garbage();
            }
            heap.end_script();
            result
        })
    }

    /// Push a compiled text, or fail with `complaint` and the reason.
    fn compile(
        &self,
        py: Python,
        lua: &mut Stack,
        source: &[u8],
        name: &CStr,
        complaint: &str,
    ) -> PyResult<()> {
        self.dropped.take().into_iter().for_each(|place| lua.release(place));
        match lua.compile(source, name) {
            true => Ok(()),
            false if lua.context.heap.is_short() => Err(Failure::from(Error::NO_MEMORY).into()),
            false => Err(refusal(py, complaint, lua.text(-1).unwrap_or_default())),
        }
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        if self.frees_lazily.get() {
            free_elsewhere(self.state.take());
        }
    }
}

#[pyclass(frozen, module = "russet._core")]
pub struct LuaVm(Arc<GilBound<Machine>>);

/// A function's name, description, flags and code.
type Registered = (Vec<u8>, Option<Vec<u8>>, Vec<&'static str>, LuaFunction);

#[pymethods]
impl LuaVm {
    #[classattr]
    const FLAGS: [&'static str; 5] = library::FLAGS;

    #[new]
    #[pyo3(signature = (keyspace, memory_limit, version, has_deprecated_api = false))]
    fn new(
        py: Python,
        keyspace: &Keyspace,
        memory_limit: usize,
        version: (u8, u8, u8),
        has_deprecated_api: bool,
    ) -> Outcome<Self> {
        room::borrow(INITIAL_HEAP)?;
        if !nesting::may_take(STACK_TO_SET_UP) {
            return Err(Error::new("ERR this thread's stack is too small to run a script").into());
        }
        let state = State::new(memory_limit);
        state.context().random.seed(keyspace.borrow(py).context.rng.u32(..));
        let (environments, handler) = state.with_stack(|lua| {
            let environments = sandbox::build(lua, version.into(), has_deprecated_api);
            lua.push_function(native!(session::note_failure), 0);
            session::watch(lua);
            (environments, lua.keep())
        });
        Ok(Self(Arc::new(GilBound::new(Machine {
            state: Some(state),
            environments,
            handler,
            dropped: RefCell::default(),
            frees_lazily: false.into(),
        }))))
    }

    /// A script's SHA-1, in hexadecimal.
    #[staticmethod]
    fn digest<'py>(py: Python<'py>, source: &[u8]) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &api::sha1_hex(source))
    }

    /// Refuse what cannot name a library.
    #[staticmethod]
    fn check_name(py: Python, name: &[u8]) -> PyResult<()> {
        library::is_name(name).then_some(()).ok_or_else(|| refusal(py, library::NAME_RULE, b""))
    }

    #[getter]
    fn used_memory(&self, py: Python) -> usize {
        self.0.get(py).state().context().heap.used()
    }

    /// Have another thread free the VM once Python drops it, and count that as so many objects.
    fn free_lazily(&self, py: Python, keyspace: &Keyspace, objects: u64) {
        self.0.get(py).frees_lazily.set(true);
        keyspace.borrow(py).context.stats.lazyfreed_objects += objects;
    }

    /// Have a debugger follow the scripts that run from now on, or none.
    fn set_debugger(&self, py: Python, debugger: Option<Py<PyAny>>) {
        let state = self.0.get(py).state();
        state.context().session.debugger.replace(debugger);
        state.with_stack(|lua| session::watch(lua));
    }

    fn compile_script(&self, py: Python, source: &[u8]) -> PyResult<LuaFunction> {
        let machine = self.0.get(py);
        // A compiled script that is kept is no garbage, so only a failure is cleaned up after.
        let compiled = machine.state().with_stack(|lua| {
            let complaint = "Error compiling script (new function): ";
            machine.compile(py, lua, source, SCRIPT_CHUNK, complaint).map(|()| lua.keep())
        });
        let place = compiled.inspect_err(|_| machine.with_stack(|_| ()))?;
        Ok(self.function(place, Convention::Globals))
    }

    /// Run the body of a library, and give the functions that it registers.
    fn load_library(&self, source: &[u8], supervisor: Bound<PyAny>) -> PyResult<Vec<Registered>> {
        self.0.get(supervisor.py()).with_stack(|lua| self.run_library(lua, source, &supervisor))
    }
}

impl LuaVm {
    fn function(&self, place: c_int, convention: Convention) -> LuaFunction {
        LuaFunction { machine: self.0.clone(), place, convention }
    }

    fn run_library(
        &self,
        lua: &mut Stack,
        source: &[u8],
        supervisor: &Bound<PyAny>,
    ) -> PyResult<Vec<Registered>> {
        let (py, session) = (supervisor.py(), &lua.context.session);
        let machine = self.0.get(py);
        machine.compile(py, lua, source, c"@user_function", "Error compiling function: ")?;
        sandbox::switch_to(lua, machine.environments.loading);
        session.begin(supervisor.clone().unbind(), None);
        let succeeded = lua.call(0, 0, 0);
        let stop = session.end();
        sandbox::switch_to(lua, machine.environments.running);
        let registered = session.registered.take().into_iter().map(|each| {
            let code = self.function(each.callback, Convention::Parameters);
            (each.name, each.description, each.flags, code)
        });
        let registered = registered.collect();
        let failed = |reason: &[u8]| Err(refusal(py, "Error registering functions: ", reason));
        match stop {
            Some(Stop::Interrupted(error)) => Err(error),
            Some(Stop::Ordered(reason)) => failed(reason.as_bytes()),
            None if succeeded => Ok(registered),
            None if lua.value(-1) == Value::Table => failed(&convert::read_error(lua).0),
            None => failed(&[b"ERR ", lua.text(-1).unwrap_or(b"unknown error")].concat()),
        }
    }
}

/// How a function is given its keys and arguments.
#[derive(Clone, Copy, PartialEq)]
enum Convention {
    Globals,
    Parameters,
}

#[pyclass(frozen, module = "russet._core")]
pub struct LuaFunction {
    machine: Arc<GilBound<Machine>>,
    /// Where the registry holds the function.
    place: c_int,
    convention: Convention,
}

impl Drop for LuaFunction {
    fn drop(&mut self) {
        Python::try_attach(|py| self.machine.get(py).dropped.borrow_mut().push(self.place));
    }
}

#[pymethods]
impl LuaFunction {
    /// While the function runs: whether it has called a command that writes.
    #[getter]
    fn has_written(&self, py: Python) -> bool {
        self.machine.get(py).state().context().session.has_written.get()
    }

    /// Run the function with the first `key_count` words as keys. Its commands run on `connection`,
    /// whose gates see those with any of `gated_flags`. `name` appears in its errors.
    fn run(
        &self,
        name: &[u8],
        key_count: usize,
        words: Strings,
        supervisor: Py<PyAny>,
        connection: &Bound<ConnectionCore>,
        gated_flags: u64,
    ) -> PyResult<Reply> {
        let (py, machine) = (connection.py(), self.machine.get(connection.py()));
        let client = Client { connection: connection.clone().unbind(), gated_flags };
        connection.get().state.get(py).protocol.set(Protocol::Resp2);
        machine.with_stack(|lua| {
            lua.get_item(REGISTRY, machine.handler);
            lua.get_item(REGISTRY, self.place);
            let (keys, arguments) = words.split_at(key_count);
            let parameters = self.pass(lua, machine, keys, arguments);
            if lua.need_memory(0).is_err() && lua.context.heap.is_short() {
                return Err(Failure::from(Error::NO_MEMORY).into());
            }
            lua.context.session.begin(supervisor, Some(client));
            let succeeded = lua.call(parameters, 1, 1);
            Self::finish(lua, connection, name, succeeded)
        })
    }
}

impl LuaFunction {
    /// End the session, and make a reply of the result or the error on top of the stack.
    #[inline]
    fn finish(
        lua: &mut Stack,
        connection: &Bound<ConnectionCore>,
        name: &[u8],
        succeeded: bool,
    ) -> PyResult<Reply> {
        let (py, engine) = (connection.py(), connection.get().engine.get());
        let (session, script_protocol) =
            (&lua.context.session, &connection.get().state.get(py).protocol);
        let (mut frames, protocol) = (Vec::new(), engine.keyspace.get().protocol(py).get());
        let failure = match session.end() {
            Some(Stop::Interrupted(error)) => return Err(error),
            Some(Stop::Ordered(reason)) => Some((located(lua, reason.into(), name), false)),
            None if succeeded => {
                let out = ReplyWriter::fallible(&mut frames, protocol);
                let mut encoder =
                    Encoder::new(lua.context.heap.limit(), script_protocol.get(), out);
                let written = encoder.write(lua, 0).and_then(|()| encoder.check());
                if encoder.is_counted_error {
                    engine.state.get(py).stats.borrow_mut().next_error_is_counted = true;
                }
                written.err().map(|text| (text.to_vec(), false))
            }
            None => Some(describe_failure(lua, name)),
        };
        if let Some((text, counted)) = failure {
            frames = Vec::new();
            ReplyWriter::new(&mut frames, protocol).error(&text);
            engine.state.get(py).stats.borrow_mut().next_error_is_counted = counted;
        }
        Ok(Reply::encoded(frames))
    }

    /// Hand over the keys and arguments, and say how many values that leaves on the stack.
    #[inline]
    fn pass(
        &self,
        lua: &mut Stack,
        machine: &Machine,
        keys: &[Bytes],
        arguments: &[Bytes],
    ) -> c_int {
        if self.convention == Convention::Parameters {
            push_list(lua, keys);
            push_list(lua, arguments);
            return 2;
        }
        lua.get_item(REGISTRY, machine.environments.running);
        for (name, words) in [("KEYS", keys), ("ARGV", arguments)] {
            push_list(lua, words);
            lua.set(-2, name);
        }
        lua.pop(1);
        0
    }
}

#[inline]
fn push_list(lua: &mut Stack, words: &[Bytes]) {
    lua.push_table(words.len());
    for (position, word) in (1..).zip(words) {
        lua.push_string(word);
        lua.set_item(-2, position);
    }
}

/// The reply to the error on top, and whether the statistics have counted it.
#[cold]
fn describe_failure(lua: &mut Stack, name: &[u8]) -> (Vec<u8>, bool) {
    let blame = |text: Vec<u8>| match text.ends_with(b"not enough memory") {
        true if lua.context.heap.is_short() => Error::NO_MEMORY.text().into(),
        _ => text,
    };
    if lua.value(-1) == Value::Table {
        let (text, counted) = convert::read_error(lua);
        return (located(lua, blame(text), name), counted);
    }
    // The handler is not called when memory or the C stack has run out.
    let reason = lua.text(-1).unwrap_or(b"execution failure");
    (blame([b"ERR Error running script ", name, b", ", reason].concat()), false)
}

/// Add where a script failed to the text of its error.
fn located(lua: &Stack, text: Vec<u8>, name: &[u8]) -> Vec<u8> {
    let Some(frame) = lua.context.session.failed_in.take() else { return text };
    let line = format!(":{}.", frame.line);
    [&text[..], b" script: ", name, b", on ", &frame.source, line.as_bytes()].concat()
}

/// An error reply that ends with a script's own bytes.
fn refusal(py: Python, complaint: &str, reason: &[u8]) -> PyErr {
    let bytes = PyBytes::new(py, &[b"ERR ", complaint.as_bytes(), reason].concat());
    PyString::from_encoded_object(&bytes, Some(c"utf-8"), Some(c"surrogateescape"))
        .map_or_else(|error| error, |text| CommandError::new_err(text.unbind()))
}
