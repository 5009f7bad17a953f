//! A pipeline or a transaction of an embedded client, in a single call into Rust.

use pyo3::exceptions::PyConnectionResetError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use russet_core::room;
use russet_net::ReplyReader;
use smallvec::SmallVec;

use super::hooks::may_skip_redis_py;
use super::remote::Finish;
use super::replies::Decoder;
use super::shortcut::Shortcut;
use super::words::{Digits, Words, changes_parsing, plain_name};
use crate::clock;
use crate::dispatch::{Admission, Runner};

#[pymethods]
impl Shortcut {
    /// Run a redis-py pipeline's commands, each given as its arguments and its options.
    ///
    /// Gives a list of replies, in which errors are exceptions. For a transaction that is EXEC's
    /// reply or, if EXEC ran nothing, a tuple of the replies to each command and to EXEC.
    fn run_batch<'py>(
        &self,
        pipeline: &Bound<'py, PyAny>,
        commands: &Bound<'py, PyList>,
        is_transaction: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = commands.py();
        let declined = || py.NotImplemented().into_bound(py);
        if !may_skip_redis_py(pipeline)? || room::fits(commands.len() * room::ITEM).is_err() {
            return Ok(declined());
        }
        let mut tuples = SmallVec::<[_; 8]>::with_capacity(commands.len());
        for command in commands {
            match command.extract::<(Bound<PyTuple>, Bound<PyDict>)>() {
                Ok((arguments, options)) if !changes_parsing(&options)? => tuples.push(arguments),
                _ => return Ok(declined()),
            }
        }
        let (mut digits, mut words) = (Digits::new(), Words::default());
        let places = tuples.iter().map(|tuple| {
            let (name, arguments) = tuple.as_slice().split_first()?;
            words.add(plain_name(name)?, arguments, &mut digits)
        });
        let Some(places) = places.collect::<Option<SmallVec<[_; 8]>>>() else {
            return Ok(declined());
        };
        let words = words.finish(&digits);
        let requests = || places.iter().map(|place| &words[place.clone()]);
        let read = |decoder: &Decoder, replies: &[u8]| {
            let mut frames = ReplyReader::new(replies);
            let mut next = || decoder.next_value(py, &mut frames, false);
            if is_transaction && replies.starts_with(b"*") {
                return next();
            }
            let count = places.len() + usize::from(is_transaction);
            let values = (0..count).map(|_| next()).collect::<PyResult<Vec<_>>>()?;
            Ok(match is_transaction {
                true => PyTuple::new(py, values)?.into_any(),
                false => PyList::new(py, values)?.into_any(),
            })
        };
        self.yield_if_due(py)?;
        let result = if self.is_local(py) {
            let run = |runner: &Runner, replies: &mut _| match requests()
                .all(|words| runner.is_immediate(words))
            {
                true if is_transaction => run_transaction(runner, requests(), replies),
                true => run_pipeline(runner, requests(), replies),
                false => Ok(false),
            };
            self.run_locally(py, run, read)
        } else {
            let read = |decoder: &Decoder, replies: &[u8], last: usize| match is_transaction {
                true if has_run(&replies[last..]) => read(decoder, &replies[last..]),
                true => read(decoder, after_first_line(replies)),
                false => read(decoder, replies),
            };
            let finish = || {
                let conversion = (is_transaction,).into_pyobject(py)?;
                Ok(Finish { client: pipeline, method: "finish_batch", conversion })
            };
            self.run_remotely(py, requests(), is_transaction, read, finish)
        };
        Ok(result?.unwrap_or_else(declined))
    }
}

fn run_pipeline<'a>(
    runner: &Runner,
    requests: impl Iterator<Item = &'a [&'a [u8]]>,
    replies: &mut Vec<u8>,
) -> PyResult<bool> {
    for words in requests {
        runner.run(words, Admission::Ask, replies)?;
        check_open(runner)?;
    }
    Ok(true)
}

/// If EXEC runs the commands, only its own reply is kept.
fn run_transaction<'a>(
    runner: &Runner,
    requests: impl Iterator<Item = &'a [&'a [u8]]>,
    replies: &mut Vec<u8>,
) -> PyResult<bool> {
    let py = runner.engine.py();
    // The host's clock is not called again, so nothing else can find the connection in MULTI.
    if runner.begin(clock::nanoseconds(py)).is_err() {
        return Ok(false);
    }
    let run = |words: &[&[u8]], replies: &mut Vec<u8>| {
        runner.run_begun(words, Admission::Ask, clock::nanoseconds(py), replies)
    };
    run(&[b"MULTI"], replies)?;
    if !replies.starts_with(b"+") {
        return Ok(false);
    }
    replies.clear();
    for words in requests {
        run(words, replies)?;
        check_open(runner)?;
    }
    let start = replies.len();
    run(&[b"EXEC"], replies)?;
    if has_run(&replies[start..]) {
        replies.drain(..start);
    }
    check_open(runner).and(Ok(true))
}

/// Whether EXEC's reply holds those of the commands.
fn has_run(reply: &[u8]) -> bool {
    matches!(reply, [b'*', b'0'..=b'9', ..])
}

/// What follows the reply to MULTI.
fn after_first_line(replies: &[u8]) -> &[u8] {
    &replies[memchr::memchr(b'\n', replies).map_or(0, |end| end + 1)..]
}

#[inline]
fn check_open(runner: &Runner) -> PyResult<()> {
    match runner.client.closing.get() {
        true => Err(PyConnectionResetError::new_err("the store closed the connection")),
        false => Ok(()),
    }
}
