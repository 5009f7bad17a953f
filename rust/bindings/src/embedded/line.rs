//! A guest's call in one crossing: encode, send, wait and decode.
//!
//! The wait is short. A call that outlasts it, or meets a signal or the owner's death, is finished
//! by Python, which knows about time-outs, event loops, greenlets and takeovers.

use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};
use pyo3::{PyTraverseError, PyVisit};
use russet_core::codec::resp::write_request;
use russet_core::room;
use russet_net::Progress;

use super::replies::Decoder;
use super::wire::Wire;
use crate::dispatch::{CommandTable, flag, weight_of};
use crate::strings::new_bytes;

type Object<'py> = Bound<'py, PyAny>;

/// An idle connection to another process, which one call at a time may take.
#[pyclass(frozen, module = "russet._core")]
pub struct Line {
    #[pyo3(get)]
    connection: Py<PyAny>,
    wire: Py<Wire>,
    decoder: Py<Decoder>,
    table: Py<CommandTable>,
    patience: Duration,
    /// Whether the wait holds up tasks or greenlets as well as its caller.
    shares_thread: bool,
}

#[pymethods]
impl Line {
    #[new]
    fn new(
        connection: Py<PyAny>,
        wire: Py<Wire>,
        decoder: Py<Decoder>,
        table: Py<CommandTable>,
        patience: f64,
        shares_thread: bool,
    ) -> Self {
        let patience = Duration::try_from_secs_f64(patience).unwrap_or_default();
        Self { connection, wire, decoder, table, patience, shares_thread }
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.connection)
    }
}

impl Line {
    /// Whether a request gets one reply, and sets up nothing that a takeover would have to repeat.
    fn takes(&self, words: &[&[u8]]) -> bool {
        self.table.get().find(words).is_some_and(|command| {
            let command = command.get();
            command.is_self_contained()
                && !(self.shares_thread && command.flags & flag::BLOCKING != 0)
                && !matches!(words[0], b"SELECT" | b"XREAD")
        })
    }
}

/// How Python finishes a call: a method of the client's pool, and what that needs for the result.
pub(super) struct Finish<'a, 'py> {
    pub client: &'a Object<'py>,
    pub method: &'static str,
    pub shape: Bound<'py, PyTuple>,
}

/// Run requests on one of a pool's lines, and give what `read` makes of the replies and of where
/// the last one starts; `None` if declined.
pub(super) fn call<'a, 'py: 'a>(
    lines: &Bound<'py, PyList>,
    requests: impl Iterator<Item = &'a [&'a [u8]]> + Clone,
    is_transaction: bool,
    replies: &mut Vec<u8>,
    read: impl FnOnce(&Decoder, &[u8], usize) -> PyResult<Object<'py>>,
    finish: impl FnOnce() -> PyResult<Finish<'a, 'py>>,
) -> PyResult<Option<Object<'py>>> {
    let py = lines.py();
    let Some(last) = lines.len().checked_sub(1) else { return Ok(None) };
    let entry = lines.get_item(last)?;
    let line = entry.cast::<Line>()?.get();
    let is_taken = requests.clone().all(|words| line.takes(words));
    let Some((bytes, count)) = is_taken.then(|| encode(requests, is_transaction)).flatten() else {
        return Ok(None);
    };
    lines.del_item(last)?;
    let wire = line.wire.get();
    match wire.call(py, (&bytes, count), replies, line.patience) {
        Progress::NotSent => lines.append(&entry).and(Ok(None)),
        Progress::Answered(last_reply) => {
            lines.append(&entry)?;
            read(line.decoder.get(), replies, last_reply).map(Some)
        }
        Progress::Unfinished(sent) => {
            let finished = finish().and_then(|Finish { client, method, shape }| {
                let call = (new_bytes(py, &bytes)?, count, sent, new_bytes(py, replies)?);
                let pool = client.getattr("connection_pool")?;
                pool.call_method1(method, (&line.connection, call, shape))
            });
            if finished.is_err() && wire.is_in_call(py) {
                // An interruption came first, and the reply must not go to the next caller.
                wire.close(py);
                lines.append(&entry)?;
            }
            finished.map(Some)
        }
    }
}

/// The bytes of the requests, and how many they are.
fn encode<'a>(
    requests: impl Iterator<Item = &'a [&'a [u8]]> + Clone,
    is_transaction: bool,
) -> Option<(Vec<u8>, usize)> {
    let around = |name: &'static [&'static [u8]]| is_transaction.then_some(name).into_iter();
    let requests = around(&[b"MULTI"]).map(|words| -> &'a [&'a [u8]] { words }).chain(requests);
    let requests = requests.chain(around(&[b"EXEC"]).map(|words| -> &'a [&'a [u8]] { words }));
    let mut bytes = Vec::new();
    room::reserve(&mut bytes, requests.clone().map(weight_of).sum()).ok()?;
    let count = requests.map(|words| write_request(&mut bytes, words)).count();
    Some((bytes, count))
}
