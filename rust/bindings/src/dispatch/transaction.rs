//! MULTI, its queue, and EXEC. What a connection watches is kept by `features.transactions`.

use std::ops::Range;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyList;
use russet_core::codec::resp::Arguments;
use russet_core::{Error, room};

use super::connection::{ConnectionCore, ConnectionState};
use super::flag;
use super::low_memory::weight_of;
use super::run::{Admission, Runner};
use crate::errors::Outcome;
use crate::reply::encode;
use crate::strings::bytes_list;

/// What a word costs beside its bytes, in the queue and in the log.
const BYTES_A_WORD: usize = 24;

#[derive(Default)]
pub struct Transaction {
    bytes: Vec<u8>,
    words: Vec<Range<usize>>,
    requests: Vec<Range<usize>>,
    /// The union of the queued commands' flags.
    pub flags: u64,
    /// The sum of [`weight_of`] over the queued writes.
    weight: usize,
    /// A command was refused while it was being queued.
    is_doomed: bool,
}

impl Transaction {
    /// About how many bytes the queue takes.
    #[inline]
    pub fn size(&self) -> usize {
        self.bytes.len() + BYTES_A_WORD * self.words.len()
    }

    fn push(&mut self, words: &[&[u8]], flags: u64) -> Result<(), Error> {
        room::reserve(&mut self.requests, 1)?;
        room::reserve(&mut self.words, words.len())?;
        room::reserve(&mut self.bytes, words.iter().map(|word| word.len()).sum())?;
        self.requests.push(self.words.len()..self.words.len() + words.len());
        for word in words {
            self.words.push(self.bytes.len()..self.bytes.len() + word.len());
            self.bytes.extend_from_slice(word);
        }
        self.flags |= flags;
        self.weight += if flags & flag::WRITE == 0 { 0 } else { weight_of(words) };
        Ok(())
    }

    fn requests(&self) -> impl ExactSizeIterator<Item = Arguments<'_>> {
        let words = |request: &Range<usize>| self.words[request.clone()].iter().cloned();
        self.requests.iter().map(move |request| words(request).map(|at| &self.bytes[at]).collect())
    }
}

/// About how many bytes a request takes.
#[inline]
pub fn size_of_request(words: &[&[u8]]) -> usize {
    words.iter().map(|word| word.len() + BYTES_A_WORD).sum()
}

impl Runner<'_, '_> {
    pub(super) fn multi(&self, out: &mut Vec<u8>) -> Outcome<()> {
        let mut transaction = self.client.transaction.borrow_mut();
        if transaction.is_some() {
            return Err(Error::new("ERR MULTI calls can not be nested").into());
        }
        *transaction = Some(Transaction {
            bytes: Vec::with_capacity(256),
            words: Vec::with_capacity(16),
            ..Transaction::default()
        });
        self.writer(out).ok();
        Ok(())
    }

    pub(super) fn queue(&self, words: &[&[u8]], flags: u64, out: &mut Vec<u8>) -> PyResult<()> {
        let size = self.client.transaction.borrow_mut().as_mut().map_or(Ok(0), |transaction| {
            if !transaction.is_doomed {
                transaction.push(words, flags)?;
            }
            Ok::<_, Error>(transaction.size())
        });
        let Ok(size) = size else {
            // Free the queue at once, since EXEC will not run it.
            let doomed = Transaction { is_doomed: true, ..Transaction::default() };
            self.client.transaction.replace(Some(doomed));
            self.writer(out).error(Error::NO_MEMORY.text().as_bytes());
            return Ok(());
        };
        if size > self.shared.query_buffer_limit.get() {
            self.shield();
            return self.connection.call_method1("overflow", ("query",)).map(drop);
        }
        self.writer(out).encoded(b"+QUEUED\r\n");
        Ok(())
    }

    /// Take the queue, if there is one, and say whether the watched keys are as they were.
    #[inline]
    pub(super) fn end_transaction(&self) -> PyResult<Option<(Transaction, bool)>> {
        let Some(transaction) = self.client.transaction.take() else { return Ok(None) };
        let is_untouched = !self.client.is_watching.get() || {
            self.shield();
            self.engine
                .call_method1(intern!(self.py, "unwatch"), (self.connection,))?
                .is_truthy()?
        };
        Ok(Some((transaction, is_untouched)))
    }

    pub(super) fn exec(&self, out: &mut Vec<u8>) -> Outcome<()> {
        let (transaction, is_untouched) =
            self.end_transaction()?.ok_or(Error::new("ERR EXEC without MULTI"))?;
        if transaction.is_doomed {
            let text = "EXECABORT Transaction discarded because of previous errors.";
            return Err(Error::new(text).into());
        }
        if !is_untouched {
            self.writer(out).null_array();
            return Ok(());
        }
        if transaction.flags & flag::DENYOOM != 0 {
            self.prepare_writes(b"EXEC", transaction.flags, transaction.weight)?;
        }
        self.writer(out).array(transaction.requests.len());
        // If one command raises, the others still run, since half a transaction would be worse.
        let ran = transaction.requests().map(|words| self.run_queued(&words, out));
        Ok(ran.fold(Ok(()), Result::and)?)
    }

    #[inline]
    fn run_queued(&self, words: &[&[u8]], out: &mut Vec<u8>) -> PyResult<()> {
        if self.client.restricted.get() {
            self.shield();
            let question = (self.connection, bytes_list(self.py, words)?);
            let refusal = self.engine.call_method1(intern!(self.py, "recheck"), question)?;
            if !refusal.is_none() {
                return encode(&refusal, &mut self.writer(out));
            }
        }
        self.run(words, Admission::Granted, out)
    }
}

impl ConnectionState {
    pub(super) fn doom_transaction(&self) {
        self.transaction.borrow_mut().iter_mut().for_each(|it| it.is_doomed = true);
    }
}

#[pymethods]
impl ConnectionCore {
    #[getter]
    fn in_transaction(&self, py: Python) -> bool {
        self.state.get(py).transaction.borrow().is_some()
    }

    /// Whether EXEC would refuse the transaction.
    #[getter]
    fn is_doomed(&self, py: Python) -> bool {
        self.state.get(py).transaction.borrow().as_ref().is_some_and(|it| it.is_doomed)
    }

    /// How many commands are queued, and about how many bytes they take.
    #[getter]
    fn queue_size(&self, py: Python) -> (usize, usize) {
        let transaction = self.state.get(py).transaction.borrow();
        transaction.as_ref().map_or((0, 0), |it| (it.requests.len(), it.size()))
    }

    fn queued<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let transaction = self.state.get(py).transaction.borrow();
        let queued = PyList::empty(py);
        for words in transaction.iter().flat_map(Transaction::requests) {
            queued.append(bytes_list(py, &words)?)?;
        }
        Ok(queued)
    }

    /// Have EXEC refuse the transaction, if the connection is in one.
    fn doom_transaction(&self, py: Python) {
        self.state.get(py).doom_transaction();
    }

    fn drop_transaction(&self, py: Python) {
        self.state.get(py).transaction.take();
    }
}
