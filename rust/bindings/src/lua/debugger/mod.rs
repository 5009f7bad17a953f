//! The half of the debugger that touches Lua. Python's half says where to stop, and talks to the user.
//!
//! Python never holds Lua's stack. When it stops at a line it gives a generator, which yields
//! questions about the paused script, is sent their answers, and returns when the script may go on.
//!
//! A hook shares the frame of the function that it interrupts, so all of this keeps above the top
//! that it finds.

mod describe;

use std::ffi::{CStr, c_int};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::iterator::PySendResult;
use pyo3::types::{PyIterator, PyTuple};
use pyo3::{IntoPyObjectExt, intern};

use super::api;
use super::native::{Checked, Results, native};
use super::sandbox::push_contents;
use super::session;
use super::stack::{GLOBALS, Stack};
use super::vm::SCRIPT_CHUNK;
use crate::strings::bytes_list;

const EVALUATED_CHUNK: &CStr = c"@ldb_eval";

/// A variable's name, and the description of its value.
type Variable = (Vec<u8>, Vec<u8>);
/// How many calls out a function is, its name, and its line.
type Call = (c_int, Option<Vec<u8>>, c_int);

/// Ask the debugger, if there is one.
fn consult<T>(
    lua: &Stack,
    question: impl FnOnce(&Bound<PyAny>) -> PyResult<T>,
) -> PyResult<Option<T>> {
    let debugger = lua.context.session.debugger.borrow();
    debugger.as_ref().map(|it| Python::attach(|py| question(it.bind(py)))).transpose()
}

/// Show what a script does to a user who is stepping through it.
fn narrate(lua: &Stack, tell: impl FnOnce(&Bound<PyAny>) -> PyResult<()>) -> PyResult<()> {
    let told = consult(lua, |debugger| {
        if debugger.getattr("is_stepping")?.is_truthy()? { tell(debugger) } else { Ok(()) }
    });
    told.map(drop)
}

/// `frames` hold the reply. An error for a command that has not run is a refusal.
#[cold]
pub fn note_command(lua: &Stack, words: &[&[u8]], frames: &[u8], has_run: bool) -> PyResult<()> {
    narrate(lua, |debugger| {
        let error = frames.strip_prefix(b"-").map(<[u8]>::trim_ascii_end);
        let reply = (has_run || error.is_none()).then(|| describe::reply(frames));
        let argv = bytes_list(debugger.py(), words)?;
        debugger.call_method1("note_command", (argv, error, reply)).map(drop)
    })
}

/// The `redis` table has made an error.
#[cold]
pub fn note_error(lua: &Stack, text: &[u8]) {
    let told = narrate(lua, |debugger| debugger.call_method1("note_error", (text,)).map(drop));
    lua.context.session.note_verdict(told.map(|()| None));
}

/// `redis.breakpoint`.
pub fn breakpoint(lua: &mut Stack) -> Results {
    let noted = consult(lua, |debugger| debugger.call_method0("note_breakpoint").map(drop))
        .map_err(|error| session::interrupt(lua, error))?;
    lua.push_boolean(noted.is_some());
    Ok(1)
}

/// `redis.debug`.
pub fn debug(lua: &mut Stack) -> Results {
    if lua.context.session.is_debugged() {
        let text = describe::values(lua, 1..=lua.top());
        consult(lua, |debugger| debugger.call_method1("note_values", (text,)).map(drop))
            .map_err(|error| session::interrupt(lua, error))?;
    }
    Ok(0)
}

/// The hook's work before each line. Code that the script has loaded has no line to show.
pub fn reach_line(lua: &mut Stack) -> Checked {
    let session = &lua.context.session;
    let debugger = session.debugger.borrow();
    if let Some(debugger) = debugger.as_ref().filter(|_| !session.is_stopped()) {
        let frame = lua.frame(0).filter(|frame| frame.source == SCRIPT_CHUNK.to_bytes());
        let outcome = Python::attach(|py| {
            let line = frame.map(|frame| frame.line);
            let pause = debugger.bind(py).call_method1(intern!(py, "reach"), (line,))?;
            if pause.is_none() { Ok(None) } else { answer_until_resumed(lua, pause.cast()?) }
        });
        session.note_verdict(outcome);
    }
    session::refuse_if_stopped(lua)
}

/// Gives the error that must end the script, if any.
fn answer_until_resumed(lua: &mut Stack, pause: &Bound<PyIterator>) -> PyResult<Option<String>> {
    let (py, top) = (pause.py(), lua.top());
    let mut answer = py.None().into_bound(py);
    while !lua.context.session.is_stopped() {
        match pause.send(&answer)? {
            PySendResult::Return(verdict) => return verdict.extract(),
            PySendResult::Next(question) => answer = answer_one(lua, question.cast()?)?,
        }
        lua.set_top(top);
    }
    Ok(None)
}

fn answer_one<'py>(lua: &mut Stack, question: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyAny>> {
    let (py, (kind, words)) = (question.py(), question.extract::<(String, Vec<Vec<u8>>)>()?);
    match (&*kind, &words[..]) {
        ("locals", []) => locals(lua).into_bound_py_any(py),
        ("variable", [name]) => variable(lua, name).into_bound_py_any(py),
        ("calls", []) => calls(lua).into_bound_py_any(py),
        ("evaluate", [code]) => evaluate(lua, code).into_bound_py_any(py),
        ("call", _) => call(lua, &words).into_bound_py_any(py),
        _ => Err(PyValueError::new_err(format!("a paused script cannot answer {kind}"))),
    }
}

/// The names of the variables of the function that is `level` calls out, with their numbers.
fn names(lua: &mut Stack, level: c_int) -> Vec<(c_int, Vec<u8>)> {
    let name_of = |number| Some((number, lua.push_local(level, number).inspect(|_| lua.pop(1))?));
    (1..).map_while(name_of).filter(|(_, name)| name != b"(*temporary)").collect()
}

fn describe_top(lua: &mut Stack) -> Vec<u8> {
    let top = lua.top();
    let text = describe::values(lua, top..=top);
    lua.pop(1);
    text
}

fn locals(lua: &mut Stack) -> Vec<Variable> {
    let described = names(lua, 0).into_iter().map(|(number, name)| {
        lua.push_local(0, number);
        (name, describe_top(lua))
    });
    described.collect()
}

/// The innermost variable of a name, in this function or in those that have called it.
fn variable(lua: &mut Stack, name: &[u8]) -> Option<Vec<u8>> {
    for level in 0.. {
        if lua.frame(level).is_none() {
            break;
        }
        if let Some(&(number, _)) = names(lua, level).iter().rfind(|(_, each)| each == name) {
            lua.push_local(level, number);
            return Some(describe_top(lua));
        }
    }
    let global = ["KEYS", "ARGV"].into_iter().find(|global| global.as_bytes() == name)?;
    push_contents(lua, GLOBALS).then(|| {
        lua.get(-1, global);
        describe_top(lua)
    })
}

fn calls(lua: &Stack) -> Vec<Call> {
    let frames = (0..).map_while(|level| Some((level, lua.frame(level)?)));
    let of_script = frames.filter(|(_, frame)| frame.source == SCRIPT_CHUNK.to_bytes());
    of_script.map(|(level, frame)| (level, frame.name, frame.line)).collect()
}

/// Run an expression or statements. Gives whether that succeeded, and the value or the error.
///
/// No hook is called from inside a hook, so they run on a thread of their own, where they can be
/// stopped. That stops them alone.
fn evaluate(lua: &mut Stack, code: &[u8]) -> (bool, Vec<u8>) {
    lua.with_new_thread(|lua| {
        let succeeded = (lua.compile(&[b"return ", code].concat(), EVALUATED_CHUNK)
            || lua.compile(code, EVALUATED_CHUNK))
            && lua.call(0, 1, 0);
        match lua.context.session.take_order() {
            Some(reason) => (false, reason.into()),
            None if succeeded => (true, describe_top(lua)),
            None => (false, lua.text(-1).unwrap_or(b"(error object is not a string)").to_vec()),
        }
    })
}

/// Run a command as the script would, and say whether Lua could take so many arguments.
fn call(lua: &mut Stack, words: &[Vec<u8>]) -> bool {
    let count = c_int::try_from(words.len()).unwrap_or(c_int::MAX);
    let fits = lua.reserve(count.saturating_add(1));
    if fits {
        lua.push_function(native!(api::pcall), 0);
        words.iter().for_each(|word| lua.push_string(word));
        lua.call(count, 0, 0);
    }
    fits
}
