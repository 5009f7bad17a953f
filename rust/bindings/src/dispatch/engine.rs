//! The half of an engine that the loop reads for every command. `kernel.Engine` is the rest.

use std::cell::{Cell, RefCell};

use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};
use russet_core::keyspace::{ExpiryMode, Notice};

use super::command::CommandTable;
use super::meters::Meters;
use super::origin::{Origin, Scope};
use super::routes::Routes;
use super::stats::Stats;
use crate::clock;
use crate::gil::{GilBound, cell_attributes};
use crate::host::{PythonTime, ShieldedLock};
use crate::keyspace::Keyspace;
use crate::log::LogAppender;

#[pyclass(frozen, subclass, module = "russet._core")]
pub struct EngineCore {
    #[pyo3(get)]
    pub keyspace: Py<Keyspace>,
    #[pyo3(get)]
    pub lock: Py<ShieldedLock>,
    #[pyo3(get)]
    pub table: Py<CommandTable>,
    /// Gives Unix seconds. Without one, the system's clock is read without a call into Python.
    clock: Option<Py<PyAny>>,
    pub state: GilBound<EngineState>,
}

pub struct EngineState {
    pub scope: Cell<Scope>,
    /// A script has passed its time limit and is letting other clients in. Until it ends, their
    /// commands leave its clock and its effects alone.
    pub busy: Cell<bool>,
    /// Commands with any of these flags go to `Engine.admit` first, whoever sends them.
    pub gated_flags: Cell<u64>,
    /// Commands with any of these flags go to `Engine.observe` afterwards, whoever sends them.
    pub observed_flags: Cell<u64>,
    /// Commands that take this many nanoseconds go to `Engine.report_slow`.
    pub slow_nanoseconds: Cell<u64>,
    /// Whether memory was still over its limit when the running command arrived.
    pub out_of_memory: Cell<bool>,
    pub hides_expired: Cell<bool>,
    pub query_buffer_limit: Cell<usize>,
    /// Replies to writes past this offset in the effects wait, because the disk lacks them.
    pub acknowledged_offset: Cell<u64>,
    pub(super) log: RefCell<Option<Py<LogAppender>>>,
    pub stats: RefCell<Stats>,
    /// Those of the running script, which count as its caller's too.
    pub(super) script_commands: Cell<u64>,
    pub(super) is_metered: Cell<bool>,
    pub(super) meters: RefCell<Meters>,
    /// How many replicas each effect is sent to.
    pub(super) replica_count: Cell<usize>,
    /// Set in a cluster. Of the engine's gates, only the one that routes may ask for `flag::KEYED`.
    pub routes: RefCell<Option<Box<Routes>>>,
    serving_blocked: Cell<bool>,
    /// What the host's clock last said, in Unix microseconds.
    host_time: Cell<i64>,
    is_asking_host: Cell<bool>,
}

impl EngineState {
    /// Whether no command is under way.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.scope.get() == Scope::Nothing && !self.busy.get()
    }
}

cell_attributes!(EngineCore {
    busy: bool,
    out_of_memory: bool,
    gated_flags / set_gated_flags: u64,
    observed_flags / set_observed_flags: u64,
    slow_nanoseconds / set_slow_nanoseconds: u64,
    hides_expired / set_hides_expired: bool,
    query_buffer_limit / set_query_buffer_limit: usize,
    acknowledged_offset / set_acknowledged_offset: u64,
    replica_count / set_replica_count: usize,
});

#[pymethods]
impl EngineCore {
    #[new]
    fn new(
        py: Python,
        keyspace: Py<Keyspace>,
        table: Py<CommandTable>,
        clock: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        let state = GilBound::new(EngineState {
            scope: Scope::Nothing.into(),
            busy: false.into(),
            gated_flags: 0.into(),
            observed_flags: 0.into(),
            slow_nanoseconds: u64::MAX.into(),
            out_of_memory: false.into(),
            hides_expired: false.into(),
            query_buffer_limit: usize::MAX.into(),
            acknowledged_offset: u64::MAX.into(),
            log: RefCell::default(),
            stats: RefCell::default(),
            script_commands: 0.into(),
            is_metered: false.into(),
            meters: RefCell::default(),
            replica_count: 0.into(),
            routes: RefCell::default(),
            serving_blocked: false.into(),
            host_time: 0.into(),
            is_asking_host: false.into(),
        });
        Ok(Self { keyspace, lock: Py::new(py, ShieldedLock::default())?, table, clock, state })
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.clock)
    }

    /// Whether a command is running.
    #[getter]
    fn in_command(&self, py: Python) -> bool {
        self.state.get(py).scope.get() != Scope::Nothing
    }

    /// Whether the running command is part of a transaction or a script.
    #[getter]
    fn is_nested(&self, py: Python) -> bool {
        self.state.get(py).scope.get() == Scope::Nested
    }

    /// The wall clock in Unix microseconds. Unlike `keyspace.now`, the system's moves during a command.
    fn microseconds(&self, py: Python) -> PyResult<i64> {
        self.microseconds_at(py, clock::nanoseconds(py), false)
    }

    /// Prepare the keyspace for work that no command asked for, such as expiry. `end_work` must
    /// follow.
    fn begin_work(&self, py: Python) -> PyResult<()> {
        self.begin_at(py, clock::nanoseconds(py), Origin::Client, false)
    }

    /// End such work: deliver its notifications, serve blocked clients, and log its effects.
    fn end_work(slf: &Bound<Self>) -> PyResult<()> {
        Self::deliver_notices(slf, None)?;
        if slf.get().state.get(slf.py()).is_idle() {
            let mut keyspace = slf.get().keyspace.get().borrow(slf.py());
            keyspace.context.effects.commit_unwrapped();
            keyspace.context.effects.take_recorded_size(); // No command is charged for them.
            drop(keyspace);
            Self::serve_blocked(slf)?;
        }
        Self::flush_effects(slf)
    }

    /// From inside a script that has passed its time limit, let other clients make requests: those
    /// that `serve` reads, and those of the threads that wait for the lock. A gate must refuse any
    /// that would touch data.
    fn serve_while_busy(&self, serve: &Bound<PyAny>) -> PyResult<()> {
        let state = self.state.get(serve.py());
        let scope = state.scope.replace(Scope::Nothing);
        state.busy.set(true);
        let served = self.lock.get().call_host(serve.py(), || serve.call0());
        let resumed = self.lock.get().yield_to_waiters(serve.py(), 0.0);
        state.busy.set(false);
        state.scope.set(scope);
        served.and(resumed)
    }
}

impl EngineCore {
    #[inline]
    fn microseconds_at(&self, py: Python, instant: u64, begins_work: bool) -> PyResult<i64> {
        if let Some(clock) = &self.clock
            && !clock
                .bind(py)
                .cast_exact::<PythonTime>()
                .is_ok_and(|time| time.get().is_untouched(py))
        {
            return self.ask_host(clock.bind(py), begins_work);
        }
        Ok(clock::unix_microseconds(py, instant))
    }

    /// The host's clock is the host's code, which may fail or call the store. So it is called only
    /// as a unit or other work begins, and never from inside itself.
    #[inline(never)]
    fn ask_host(&self, clock: &Bound<PyAny>, begins_work: bool) -> PyResult<i64> {
        let (py, lock) = (clock.py(), self.lock.get());
        let state = self.state.get(py);
        let read = || clock.call0()?.extract().map(|seconds: f64| (seconds * 1e6).round() as i64);
        if !lock.is_mine(py) {
            return read();
        }
        let is_between_units =
            begins_work && !state.serving_blocked.get() && !lock.is_reentered(py);
        if (is_between_units || state.host_time.get() == 0) && !state.is_asking_host.replace(true) {
            let time = lock.call_host(py, read);
            state.is_asking_host.set(false);
            state.host_time.set(time?);
        }
        Ok(state.host_time.get())
    }

    /// Fix the time, and the rules for expiry and LRU, for one command, transaction or script.
    #[inline]
    pub(super) fn begin_at(
        &self,
        py: Python,
        instant: u64,
        origin: Origin,
        untouched: bool,
    ) -> PyResult<()> {
        let state = self.state.get(py);
        if state.is_idle() {
            let now = match self.microseconds_at(py, instant, true) {
                // A replayed command must run even if the clock fails, and a rough time will do for
                // it.
                Err(_) if origin.repeats() => state.host_time.get(),
                time => time?,
            } / 1000;
            let context = &mut self.keyspace.get().borrow(py).context;
            context.now = now;
            context.access.untouched = untouched;
            context.expiry_mode = match (origin.repeats(), state.hides_expired.get()) {
                (true, _) => ExpiryMode::Ignore,
                (false, true) => ExpiryMode::Hide,
                (false, false) => ExpiryMode::Remove,
            };
        }
        Ok(())
    }

    /// Give `Engine.deliver` the keyspace events and invalidations that `cause` brought about.
    #[inline]
    pub(super) fn deliver_notices(slf: &Bound<Self>, cause: Option<&Bound<PyAny>>) -> PyResult<()> {
        let py = slf.py();
        let notices = match &mut slf.get().keyspace.get().borrow(py).context.changes.notices {
            notices if notices.is_empty() => return Ok(()),
            notices => std::mem::take(notices),
        };
        slf.get().lock.get().shield(py);
        let (events, invalidations) = (PyList::empty(py), PyList::empty(py));
        for notice in &notices {
            match notice {
                Notice::Event { db, name, key, subkeys } => {
                    let subkeys = PyTuple::new(py, subkeys.iter().map(|subkey| &**subkey))?;
                    events.append((db, &**name, &**key, subkeys))
                }
                Notice::Invalidated { key, by_command } => {
                    invalidations.append((&**key, cause.filter(|_| *by_command)))
                }
                Notice::Flushed => invalidations.append((py.None(), cause)),
            }?;
        }
        slf.call_method1(intern!(py, "deliver"), (events, invalidations)).map(drop)
    }

    /// Let blocked clients try again, if their keys have changed. Their commands re-enter the loop.
    #[inline]
    pub(super) fn serve_blocked(slf: &Bound<Self>) -> PyResult<()> {
        let (py, engine) = (slf.py(), slf.get());
        let serving = &engine.state.get(py).serving_blocked;
        if !engine.keyspace.get().borrow(py).context.changes.has_ready_keys()
            || serving.replace(true)
        {
            return Ok(());
        }
        engine.lock.get().shield(py);
        let served = slf.call_method0(intern!(py, "serve_blocked"));
        serving.set(false);
        served.map(drop)
    }
}
