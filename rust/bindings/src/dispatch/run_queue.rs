//! The connections with a socket that the poller must look at in its next turn.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::VecDeque;
use std::io;

use pyo3::prelude::*;
use russet_net::Waker;

use super::connection::ConnectionCore;
use crate::gil::GilBound;

/// A poller shares it with its connections, so that a command can wake another client.
pub struct RunQueue {
    connections: GilBound<RefCell<VecDeque<Py<ConnectionCore>>>>,
    /// Whether a turn is under way or has been asked for.
    is_awake: GilBound<Cell<bool>>,
    waker: Waker,
}

impl RunQueue {
    pub fn new(waker: Waker) -> Self {
        Self { connections: GilBound::default(), is_awake: GilBound::default(), waker }
    }

    /// Add a connection unless it is queued, and see to it that a turn follows.
    #[inline]
    pub fn push(&self, connection: &Bound<ConnectionCore>) -> io::Result<()> {
        let py = connection.py();
        if !connection.get().state.get(py).is_in_run_queue.replace(true) {
            self.connections(py).push_back(connection.clone().unbind());
        }
        if self.is_awake.get(py).replace(true) { Ok(()) } else { self.waker.wake() }
    }

    #[inline]
    pub fn pop(&self, py: Python) -> Option<Py<ConnectionCore>> {
        let connection = self.connections(py).pop_front()?;
        connection.get().state.get(py).is_in_run_queue.set(false);
        Some(connection)
    }

    /// Remove the connection at a position, unless it has requests to run.
    pub fn remove_unless_input(&self, py: Python, at: usize) -> Option<Py<ConnectionCore>> {
        let mut connections = self.connections(py);
        let client = connections[at].get().state.get(py);
        if client.input_size() > 0 {
            return None;
        }
        client.is_in_run_queue.set(false);
        connections.remove(at)
    }

    #[inline]
    pub fn len(&self, py: Python) -> usize {
        self.connections(py).len()
    }

    pub fn clear(&self, py: Python) {
        self.connections.get(py).take();
    }

    /// During a turn, a push need not wake the poller.
    #[inline]
    pub fn begin_turn(&self, py: Python) {
        self.is_awake.get(py).set(true);
    }

    /// Ask for another turn if connections are left here, or if the poller has other work.
    #[inline]
    pub fn end_turn(&self, py: Python, has_other_work: bool) -> io::Result<()> {
        let needs_turn = has_other_work || self.len(py) > 0;
        self.is_awake.get(py).set(needs_turn);
        if needs_turn { self.waker.wake() } else { Ok(()) }
    }

    #[inline]
    fn connections<'a>(&'a self, py: Python<'a>) -> RefMut<'a, VecDeque<Py<ConnectionCore>>> {
        self.connections.get(py).borrow_mut()
    }
}
