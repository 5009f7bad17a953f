//! Commands in a process that is short of memory.
//!
//! A request is refused before it runs unless there is memory for the data and the effects that its
//! words may become. Memory that depends on stored data, as for a reply or a union, is reserved by
//! the keyspace method that needs it, before that changes anything.

use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use russet_core::codec::resp::ReplyWriter;
use russet_core::{Error, room};

use super::command::{CommandCore, Handler};
use super::connection::{ConnectionCore, ConnectionState};
use super::flag;
use super::origin::Scope;
use super::run::{Admission, Runner};
use crate::errors::{CommandError, Failure, Outcome};

const REPLY_IS_LOST: Error =
    Error::new("OOM the command has taken effect, but the process has no memory for its reply");
/// These commands free memory, so they must run even when none is left.
const FREEING: [&[u8]; 4] = [b"DEL", b"UNLINK", b"FLUSHDB", b"FLUSHALL"];
/// There is always memory for a request, or for replies, of this size.
const SHORT: usize = 64 << 10;

/// A request's *weight*: the most bytes that one copy of it takes, in any form.
#[inline]
pub fn weight_of(words: &[&[u8]]) -> usize {
    words.iter().map(|word| word.len() + room::ITEM / 2).sum()
}

/// Whether an error, or the short reply of a write, can follow the replies in `out`.
#[inline]
pub(super) fn has_room_to_answer(out: &mut Vec<u8>) -> bool {
    out.len() <= SHORT || room::reserve(out, 2 * room::ITEM).is_ok()
}

impl Runner<'_, '_> {
    /// There is no memory even for an error reply, so close the client. A transaction or a script
    /// that has begun still runs its command.
    #[cold]
    pub(super) fn run_unanswered(
        &self,
        words: &[&[u8]],
        admission: Admission,
        started: u64,
    ) -> PyResult<()> {
        self.shield();
        if self.shared.scope.get() == Scope::Nothing {
            return self.connection.call_method1("overflow", ("output",)).map(drop);
        }
        self.run_begun(words, admission, started, &mut Vec::new())?;
        Err(PyMemoryError::new_err(()))
    }

    /// Policy could not be asked about a request, so its transaction must not run without it.
    #[cold]
    pub(super) fn refuse_unasked(&self, command: &CommandCore, error: PyErr) -> PyErr {
        self.client.doom_transaction();
        match command.handler() {
            Some(Handler::Exec) => self.end_transaction().err().unwrap_or(error),
            _ => error,
        }
    }

    /// A command that has run keeps its reply, if there is no memory to tell listeners about it.
    #[cold]
    pub(super) fn keep_reply(&self, error: PyErr) -> PyResult<()> {
        if error.is_instance_of::<PyMemoryError>(self.py) { Ok(()) } else { Err(error) }
    }

    /// Reserve memory for writes of this weight, in the data and in the effects.
    ///
    /// A transaction or a script that has begun may use up the safety margin, so that it can end.
    #[inline(always)]
    pub(super) fn prepare_writes(
        &self,
        name: &[u8],
        flags: u64,
        weight: usize,
    ) -> Result<(), Error> {
        self.keyspace.borrow(self.py).context.effects.reserve(weight)?;
        match flags & flag::DENYOOM != 0 && self.shared.scope.get() == Scope::Unit {
            true => room::claim(2 * weight),
            false => room::borrow(2 * weight).or_else(|error| allow_freeing(name, weight, error)),
        }
    }

    /// Call a command's handler if there is memory for it, and turn a lack of that into a reply.
    #[inline]
    pub(super) fn within_memory(
        &self,
        flags: u64,
        words: &[&[u8]],
        call: impl FnOnce() -> Outcome<()>,
    ) -> Outcome<()> {
        let (py, weight) = (self.py, weight_of(words));
        if flags & flag::WRITE == 0 {
            room::fits(2 * weight)?;
        } else {
            self.prepare_writes(words[0], flags, weight)?;
        }
        let marks = self.keyspace.borrow(py).context.changes.marks();
        call().map_err(|failure| match is_out_of_memory(py, &failure) {
            true if self.keyspace.borrow(py).context.changes.marks() != marks => {
                REPLY_IS_LOST.into()
            }
            true => Error::NO_MEMORY.into(),
            false => failure,
        })
    }
}

impl ConnectionCore {
    /// Run requests that cannot all be held at once, as if a socket brought them.
    #[cold]
    pub(super) fn feed_in_pieces(slf: &Bound<Self>, requests: &[u8]) -> PyResult<()> {
        let state = slf.get().state.get(slf.py());
        for piece in requests.chunks(SHORT / 2).take_while(|_| !state.closing.get()) {
            let is_taken = state.receive(piece) || {
                state.input.borrow_mut().abandon_request();
                Self::run_input(slf, usize::MAX)?;
                state.receive(piece)
            };
            if !is_taken {
                state.refuse_input();
            }
            Self::run_input(slf, usize::MAX)?;
        }
        Ok(())
    }
}

impl ConnectionState {
    /// Say whether the input has room for one more read. If not, its partial request will be
    /// refused.
    #[inline]
    pub fn prepare_to_read(&self) -> bool {
        let input = &mut *self.input.borrow_mut();
        let has_room = input.reserve_for_read();
        if !has_room && !input.abandon_request() {
            self.refuse_input();
        }
        has_room
    }

    /// Add bytes to the input, and say whether there was memory for them.
    #[inline]
    pub(super) fn receive(&self, bytes: &[u8]) -> bool {
        self.input.borrow_mut().try_extend(bytes)
    }

    /// Some requests are lost, and nothing tells where the next begins, so this is the last reply.
    #[cold]
    fn refuse_input(&self) {
        let out = &mut *self.output.borrow_mut();
        ReplyWriter::new(out, self.protocol.get()).error(Error::NO_MEMORY.text().as_bytes());
        self.closing.set(true);
    }
}

#[cold]
fn allow_freeing(name: &[u8], weight: usize, refusal: Error) -> Result<(), Error> {
    let frees = FREEING.iter().any(|each| each.eq_ignore_ascii_case(name));
    if frees && weight <= SHORT { Ok(()) } else { Err(refusal) }
}

#[cold]
fn is_out_of_memory(py: Python, failure: &Failure) -> bool {
    match failure {
        Failure::Reply(error) => *error == Error::NO_MEMORY,
        Failure::Python(error) if error.is_instance_of::<CommandError>(py) => {
            error.value(py).str().is_ok_and(|text| text == Error::NO_MEMORY.text())
        }
        Failure::Python(error) => error.is_instance_of::<PyMemoryError>(py),
    }
}
