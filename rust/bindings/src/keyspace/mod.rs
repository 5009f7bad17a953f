//! The keyspace as handlers see it: the methods that apply to keys of any type.
//!
//! A method borrows the keyspace for its own length only, and never calls Python meanwhile.

mod census;
mod debug;
mod eviction;
pub mod keys;

pub mod native;
mod readers;
mod scans;
mod slots;
mod sort;
mod whole;

use std::cell::{Cell, RefCell, RefMut};

use pyo3::prelude::*;
use russet_core::codec::resp::{Protocol, ReplyWriter};
use russet_core::keyspace as core;

pub use self::slots::Slots;
use crate::errors::Outcome;
use crate::gil::GilBound;
use crate::reply::Reply;

/// All the databases of a store.
#[pyclass(frozen, module = "russet._core")]
pub struct Keyspace {
    state: GilBound<State>,
}

struct State {
    keyspace: RefCell<core::Keyspace>,
    /// That of the running command, in which methods encode their replies.
    protocol: Cell<Protocol>,
    cursor_mark: Cell<u64>,
}

/// One database.
#[pyclass(frozen, module = "russet._core")]
pub struct Db {
    keyspace: Py<Keyspace>,
    #[pyo3(get)]
    pub index: usize,
}

impl Keyspace {
    #[inline]
    pub fn borrow<'a>(&'a self, py: Python<'a>) -> RefMut<'a, core::Keyspace> {
        self.state.get(py).keyspace.borrow_mut()
    }

    #[inline]
    pub fn protocol<'a>(&'a self, py: Python<'a>) -> &'a Cell<Protocol> {
        &self.state.get(py).protocol
    }
}

#[pymethods]
impl Keyspace {
    #[new]
    fn new(databases: usize, seed: u64) -> Self {
        let keyspace = RefCell::new(core::Keyspace::new(databases, seed));
        Self {
            state: GilBound::new(State {
                keyspace,
                protocol: Cell::default(),
                cursor_mark: Cell::default(),
            }),
        }
    }

    /// A handle on each database.
    fn databases(slf: &Bound<Self>) -> Vec<Db> {
        let count = slf.get().borrow(slf.py()).tables().len();
        (0..count).map(|index| Db { keyspace: slf.clone().unbind(), index }).collect()
    }
}

impl Db {
    pub fn keyspace(&self) -> &Keyspace {
        self.keyspace.get()
    }

    /// Run one step of a command on this database.
    #[inline]
    pub fn with<T>(
        &self,
        py: Python,
        step: impl FnOnce(&mut core::Db) -> russet_core::Result<T>,
    ) -> Outcome<T> {
        Ok(step(&mut self.keyspace().borrow(py).db(self.index))?)
    }

    /// Run a step that writes its reply directly, so that no element becomes a Python object.
    #[inline]
    pub fn reply(
        &self,
        py: Python,
        step: impl FnOnce(&mut core::Db, &mut ReplyWriter) -> russet_core::Result<()>,
    ) -> Outcome<Reply> {
        let mut frames = Vec::with_capacity(128);
        let mut out = ReplyWriter::fallible(&mut frames, self.keyspace().protocol(py).get());
        self.with(py, |db| step(db, &mut out))?;
        out.check()?;
        Ok(Reply::encoded(frames))
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Keyspace>()?;
    module.add_class::<Db>()
}
