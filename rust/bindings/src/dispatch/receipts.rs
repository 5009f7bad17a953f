//! The owner's half of applying a guest's write exactly once.
//!
//! A *guest* is a process that reaches a shared store through the socket of its *owner*. If the
//! owner dies, the guest sends its unanswered requests to the next one. So a write's reply goes
//! into the log with the write, as a [`receipt`], from which the next owner answers.
//!
//! Bytes that a Unix socket has taken reach the guest even if the owner dies, so a receipt is needed
//! only until then. A read has no receipt and runs again. It must not then see a later write of its
//! own pipeline, so a write waits until the socket has taken the replies that have no receipt.

use std::collections::HashMap;

use pyo3::prelude::*;
use russet_core::codec::log::receipt::{self, Replies};
use russet_core::keyspace::Effects;
use russet_core::room;

use super::connection::ConnectionCore;

/// The effects always have room for the receipt of a reply of this size.
const SHORT_REPLY: usize = 256;
const REPLY_IS_LOST: &[u8] = b"-ERR the command has taken effect, but its reply is lost\r\n";

/// One connection's receipts.
#[derive(Default)]
pub struct GuestReceipts {
    session: Vec<u8>,
    /// How many requests have begun.
    requests: u64,
    kept: Replies,
    is_in_log: bool,
    /// A reply that has no receipt has yet to be taken by the socket.
    has_unlogged_reply: bool,
    /// No such reply was waiting when the latest request began.
    may_give_receipt: bool,
    is_holding_write: bool,
}

/// The fields of [`GuestReceipts`] that outlast a request.
type Exported = (Vec<u8>, u64, Replies, bool, bool);

impl GuestReceipts {
    /// Say whether the next request may run now, and if so count it.
    #[inline]
    pub fn begin(&mut self, may_write: impl FnOnce() -> bool) -> bool {
        self.is_holding_write = self.has_unlogged_reply && may_write();
        self.may_give_receipt = !self.has_unlogged_reply;
        self.requests += u64::from(!self.is_holding_write);
        !self.is_holding_write
    }

    /// Add a receipt to the open unit, if that has written.
    #[inline]
    pub fn note_unit(
        &mut self,
        mut reply: &[u8],
        effects: &mut Effects,
        log_has_room: impl FnOnce(usize) -> bool,
    ) {
        if reply.len() > SHORT_REPLY
            && effects.has_written()
            && !has_room_for(reply, effects, log_has_room)
        {
            // The guest still gets the reply. The receipt only keeps the write from being repeated.
            reply = REPLY_IS_LOST;
        }
        let request = self.requests.saturating_sub(1);
        let oldest = self.kept.keys().next().copied().unwrap_or(request);
        let write = |log: &mut _| receipt::write_reply(log, &self.session, oldest, request, reply);
        if self.may_give_receipt && effects.annotate(write) {
            self.kept.insert(request, reply.to_vec());
            self.is_in_log = true;
        } else {
            self.note_unlogged_reply();
        }
    }

    #[inline]
    pub fn note_unlogged_reply(&mut self) {
        self.has_unlogged_reply = true;
    }

    /// The socket has taken every reply so far. Says whether a write was waiting for that.
    #[inline]
    pub fn note_delivery(&mut self) -> bool {
        self.kept.clear();
        self.has_unlogged_reply = false;
        std::mem::take(&mut self.is_holding_write)
    }
}

/// A receipt takes memory twice: as the reply, and as lines of base64.
fn has_room_for(
    reply: &[u8],
    effects: &mut Effects,
    log_has_room: impl FnOnce(usize) -> bool,
) -> bool {
    let size = reply.len() / 4 * 7;
    effects.reserve(size).and_then(|()| room::fits(reply.len())).is_ok()
        && log_has_room(effects.size() + size)
}

#[pymethods]
impl ConnectionCore {
    /// Give receipts from the next request on.
    fn start_receipts(&self, py: Python, session: Vec<u8>) {
        self.state
            .get(py)
            .receipts
            .replace(Some(Box::new(GuestReceipts { session, ..GuestReceipts::default() })));
    }

    /// The state for `import_receipts`, in the process that the socket is passed to.
    fn export_receipts(&self, py: Python) -> Option<Exported> {
        let receipts = self.state.get(py).receipts.borrow();
        let GuestReceipts { session, requests, kept, is_in_log, has_unlogged_reply, .. } =
            receipts.as_deref()?;
        // A blocked request begins again in that process, so it must not count twice.
        let requests = requests.saturating_sub(u64::from(self.state.get(py).suspended.get()));
        Some((session.clone(), requests, kept.clone(), *is_in_log, *has_unlogged_reply))
    }

    fn import_receipts(&self, py: Python, exported: Exported) {
        let (session, requests, kept, is_in_log, has_unlogged_reply) = exported;
        let receipts = GuestReceipts {
            session,
            requests,
            kept,
            is_in_log,
            has_unlogged_reply,
            ..GuestReceipts::default()
        };
        self.state.get(py).receipts.replace(Some(Box::new(receipts)));
    }

    /// The receipts that the guest may still need, as lines of the log.
    fn receipt_lines(&self, py: Python) -> Vec<u8> {
        let mut lines = Vec::new();
        if let Some(receipts) = &*self.state.get(py).receipts.borrow() {
            receipt::write_replies(&mut lines, &receipts.session, &receipts.kept);
        }
        lines
    }

    /// Stop giving receipts. Gives the line that voids those in the log, if the guest needs none.
    fn end_receipts(&self, py: Python) -> Vec<u8> {
        let (receipts, mut line) = (self.state.get(py).receipts.take(), Vec::new());
        if let Some(receipts) = receipts.filter(|it| it.is_in_log && it.kept.is_empty()) {
            receipt::write_end(&mut line, &receipts.session);
        }
        line
    }
}

/// The receipts that an earlier owner left in the log, by session.
#[pyclass(module = "russet._core")]
#[derive(Default)]
pub struct RecoveredReceipts(HashMap<Vec<u8>, Replies>);

#[pymethods]
impl RecoveredReceipts {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn read_annotation(&mut self, line: &[u8]) {
        receipt::read(&mut self.0, line);
    }

    fn sessions(&self) -> Vec<Vec<u8>> {
        self.0.keys().cloned().collect()
    }

    fn replies(&self, session: &[u8]) -> Replies {
        self.0.get(session).cloned().unwrap_or_default()
    }

    fn lines(&self) -> Vec<u8> {
        let mut lines = Vec::new();
        self.0.iter().for_each(|(session, kept)| receipt::write_replies(&mut lines, session, kept));
        lines
    }

    /// Drop a session's receipts, and give the line that voids them in the log too.
    fn forget(&mut self, session: &[u8]) -> Vec<u8> {
        let mut line = Vec::new();
        if self.0.remove(session).is_some() {
            receipt::write_end(&mut line, session);
        }
        line
    }
}
