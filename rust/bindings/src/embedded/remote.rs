//! A guest's call to the process that owns the store: encode, send, wait and decode, all in Rust.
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

use super::guest_socket::GuestSocket;
use super::replies::Decoder;
use crate::dispatch::{CommandTable, flag, weight_of};
use crate::strings::new_bytes;

type Object<'py> = Bound<'py, PyAny>;

/// An idle connection to another process, which one call at a time may take.
#[pyclass(frozen, module = "russet._core")]
pub struct RemoteConnection {
    #[pyo3(get)]
    connection: Py<PyAny>,
    socket: Py<GuestSocket>,
    decoder: Py<Decoder>,
    table: Py<CommandTable>,
    timeout: Duration,
    /// Whether the wait holds up tasks or greenlets as well as its caller.
    shares_thread: bool,
}

#[pymethods]
impl RemoteConnection {
    #[new]
    fn new(
        connection: Py<PyAny>,
        socket: Py<GuestSocket>,
        decoder: Py<Decoder>,
        table: Py<CommandTable>,
        timeout: f64,
        shares_thread: bool,
    ) -> Self {
        let timeout = Duration::try_from_secs_f64(timeout).unwrap_or_default();
        Self { connection, socket, decoder, table, timeout, shares_thread }
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.connection)
    }
}

impl RemoteConnection {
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

/// How Python finishes a call: a method of the client's pool, and what it needs to make the result.
pub(super) struct Finish<'a, 'py> {
    pub client: &'a Object<'py>,
    pub method: &'static str,
    pub conversion: Bound<'py, PyTuple>,
}

/// Run requests on one of a pool's idle connections, or give `None` to decline them. `read` makes
/// the result from the replies and the offset of the last one.
pub(super) fn call<'a, 'py: 'a>(
    idle: &Bound<'py, PyList>,
    requests: impl Iterator<Item = &'a [&'a [u8]]> + Clone,
    is_transaction: bool,
    replies: &mut Vec<u8>,
    read: impl FnOnce(&Decoder, &[u8], usize) -> PyResult<Object<'py>>,
    finish: impl FnOnce() -> PyResult<Finish<'a, 'py>>,
) -> PyResult<Option<Object<'py>>> {
    let py = idle.py();
    let Some(last) = idle.len().checked_sub(1) else { return Ok(None) };
    let entry = idle.get_item(last)?;
    let remote = entry.cast::<RemoteConnection>()?.get();
    let is_taken = requests.clone().all(|words| remote.takes(words));
    let Some((bytes, count)) = is_taken.then(|| encode(requests, is_transaction)).flatten() else {
        return Ok(None);
    };
    idle.del_item(last)?;
    let socket = remote.socket.get();
    match socket.call(py, (&bytes, count), replies, remote.timeout) {
        Progress::NotSent => idle.append(&entry).and(Ok(None)),
        Progress::Answered(last_reply) => {
            idle.append(&entry)?;
            read(remote.decoder.get(), replies, last_reply).map(Some)
        }
        Progress::Unfinished(sent) => {
            let finished = finish().and_then(|Finish { client, method, conversion }| {
                let call = (new_bytes(py, &bytes)?, count, sent, new_bytes(py, replies)?);
                let pool = client.getattr("connection_pool")?;
                pool.call_method1(method, (&remote.connection, call, conversion))
            });
            if finished.is_err() && socket.is_in_call(py) {
                // An exception came before Python took over the call, whose reply must not go to
                // the next caller.
                socket.close(py);
                idle.append(&entry)?;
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
