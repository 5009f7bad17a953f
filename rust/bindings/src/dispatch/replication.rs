//! The stream that a master sends: making it from effects, and running it on a replica.

use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use russet_core::room;
use russet_net::{RequestLimits, RequestParser};

use super::connection::ConnectionCore;
use super::origin::Scope;
use super::run::{Admission, Runner};
use crate::clock;
use crate::strings::new_bytes;

const ANY_SIZE: RequestLimits = RequestLimits { longest_bulk: usize::MAX, authenticated: true };
const KEPT_CAPACITY: usize = 1 << 20;

/// A command's name, and the error that it was answered with.
type Failure = (Vec<u8>, Vec<u8>);

/// Runs whole units only, a command or a transaction, so that a link may drop at any byte and the
/// replica's offset still names a place from which the stream can go on.
#[pyclass(module = "russet._core")]
#[derive(Default)]
pub struct MasterStream {
    bytes: Vec<u8>,
    /// Where the next request starts. Those of a transaction run only once its EXEC has arrived.
    scanned: usize,
    in_transaction: bool,
    parser: RequestParser,
}

#[pymethods]
impl MasterStream {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    /// Take in more of the stream, and run it up to and including the first unit that fails or
    /// that suspends the connection.
    ///
    /// Gives the bytes of the units that succeeded, those of that last one, and its failure.
    fn run<'py>(
        &mut self,
        connection: &Bound<'py, ConnectionCore>,
        received: &[u8],
    ) -> PyResult<(Bound<'py, PyBytes>, Bound<'py, PyBytes>, Option<Failure>)> {
        let (py, runner) = (connection.py(), Runner::new(connection));
        runner.client.bytes_in.set(runner.client.bytes_in.get() + received.len() as u64);
        runner.client.last_active.set(clock::nanoseconds(py));
        runner.client.reads.update(|reads| reads + u64::from(!received.is_empty()));
        let earlier = runner.client.commands.get();
        room::append(&mut self.bytes, received).or(Err(PyMemoryError::new_err(())))?;
        let (succeeded, failure) =
            runner.engine.get().lock.get().hold(py, || self.run_units(&runner))?;
        let ran = runner.client.commands.get() - earlier;
        runner.client.pipelines.update(|pipelines| pipelines.and(ran as usize));
        let has_stopped = failure.is_some() || runner.client.suspended.get();
        let end = if has_stopped { self.scanned } else { succeeded };
        let (good, bad) = self.bytes[..end].split_at(succeeded);
        let outcome = (new_bytes(py, good)?, new_bytes(py, bad)?, failure);
        if end > 0 {
            self.bytes.drain(..end);
            self.bytes.shrink_to(KEPT_CAPACITY);
            self.scanned -= end;
        }
        Ok(outcome)
    }
}

impl MasterStream {
    /// Gives the end of the last unit that succeeded.
    fn run_units(&mut self, runner: &Runner) -> PyResult<(usize, Option<Failure>)> {
        let (mut end, mut reply) = (0, Vec::new());
        loop {
            let (words, size) = match self.parser.parse(&self.bytes[self.scanned..], ANY_SIZE) {
                Ok(Some(request)) => request,
                Ok(None) => return Ok((end, None)),
                Err(error) => {
                    let error = format!("ERR Protocol error: {error}");
                    return Ok((end, Some((Vec::new(), error.into()))));
                }
            };
            self.scanned += size;
            let failure = if self.in_transaction {
                if !is(&words, b"EXEC") {
                    continue;
                }
                self.in_transaction = false;
                run_transaction(runner, &self.bytes[end..self.scanned], &mut reply)?
            } else if is(&words, b"MULTI") {
                self.in_transaction = true;
                continue;
            } else {
                run_command(runner, &words, &mut reply)?
            };
            if failure.is_some() || runner.client.suspended.get() {
                return Ok((end, failure));
            }
            end = self.scanned;
        }
    }
}

fn is(words: &[&[u8]], name: &[u8]) -> bool {
    matches!(words, [only] if only.eq_ignore_ascii_case(name))
}

#[inline]
fn run_command(runner: &Runner, words: &[&[u8]], reply: &mut Vec<u8>) -> PyResult<Option<Failure>> {
    let Some(name) = words.first() else { return Ok(None) };
    reply.clear();
    runner.run(words, Admission::Granted, reply)?;
    Ok(reply.strip_prefix(b"-").map(|error| (name.to_vec(), error.trim_ascii_end().to_vec())))
}

/// Run a transaction's commands as EXEC would, but without the cost of a queue, and check each
/// reply. If one of them is unknown, none runs.
fn run_transaction(runner: &Runner, unit: &[u8], reply: &mut Vec<u8>) -> PyResult<Option<Failure>> {
    let (table, mut failure) = (runner.engine.get().table.get().seen_by(true), None);
    for_each_request(unit, |words, _| {
        if failure.is_none() && table.find(words).is_none() {
            failure = run_command(runner, words, reply)?;
        }
        Ok(())
    })?;
    if failure.is_some() {
        return Ok(failure);
    }
    let scope = &runner.shared.scope;
    let ran = for_each_request(unit, |words, _| {
        let is_bracket = is(words, b"MULTI") || is(words, b"EXEC");
        scope.set(if is_bracket { Scope::Nothing } else { Scope::Unit });
        let outcome = run_command(runner, words, reply)?;
        failure = failure.take().or(outcome);
        Ok(())
    });
    scope.set(Scope::Nothing);
    ran.map(|()| failure)
}

/// Visit the words and the bytes of each request.
pub(super) fn for_each_request(
    mut requests: &[u8],
    mut visit: impl FnMut(&[&[u8]], &[u8]) -> PyResult<()>,
) -> PyResult<()> {
    let mut parser = RequestParser::default();
    while let Ok(Some((words, size))) = parser.parse(requests, ANY_SIZE) {
        visit(&words, &requests[..size])?;
        requests = &requests[size..];
    }
    Ok(())
}

/// Whole units of effects, less the lines that are meant for the log alone.
#[pyfunction]
pub fn strip_annotations(effects: Bound<PyBytes>) -> PyResult<Bound<PyBytes>> {
    let mut rest = effects.as_bytes();
    if memchr::memchr_iter(b'#', rest).all(|at| at > 0 && rest[at - 1] != b'\n') {
        return Ok(effects);
    }
    let (mut parser, mut kept) = (RequestParser::default(), Vec::new());
    room::reserve(&mut kept, rest.len()).or(Err(PyMemoryError::new_err(())))?;
    loop {
        if let (Some(b'#'), Some(end)) = (rest.first(), memchr::memchr(b'\n', rest)) {
            rest = &rest[end + 1..];
        } else if let Ok(Some((_, size))) = parser.parse(rest, ANY_SIZE) {
            kept.extend_from_slice(&rest[..size]);
            rest = &rest[size..];
        } else {
            return new_bytes(effects.py(), &kept);
        }
    }
}
