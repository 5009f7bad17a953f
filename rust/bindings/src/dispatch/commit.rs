//! Handing committed units to the log and the replicas, and knowing which replies must wait.

use std::io::Write;

use pyo3::exceptions::PyMemoryError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};
use russet_core::keyspace::{Audience, Context, Units};

use super::engine::{EngineCore, EngineState};
use crate::log::{LogAppender, LogEvent};
use crate::strings::new_bytes;

impl EngineState {
    #[inline]
    fn log<'py>(&self, py: Python<'py>) -> Option<Bound<'py, LogAppender>> {
        Some(self.log.borrow().as_ref()?.bind(py).clone())
    }

    #[inline]
    pub fn has_log(&self) -> bool {
        self.log.borrow().is_some()
    }

    pub(super) fn log_has_room(&self, py: Python, more: usize) -> bool {
        self.log(py).is_none_or(|log| log.get().has_room(py, more))
    }

    /// Whether the reply to a write that ends at this offset in the effects must wait for the disk.
    #[inline]
    pub fn holds_reply(&self, py: Python, offset: u64) -> bool {
        offset > self.acknowledged_offset.get()
            && self.log(py).is_none_or(|log| log.get().synced(py) < offset as i64)
    }
}

#[pymethods]
impl EngineCore {
    /// Say where effects go: to an append-only log, and to Python for replicas and for mirrors.
    fn route_effects(
        slf: &Bound<Self>,
        log: Option<Py<LogAppender>>,
        emits: bool,
        mirrors: bool,
    ) -> PyResult<()> {
        Self::flush_effects(slf)?;
        let listeners = Audience::LOG.when(log.is_some())
            | Audience::REPLICAS.when(emits)
            | Audience::MIRROR.when(mirrors);
        slf.get().state.get(slf.py()).log.replace(log);
        slf.get().keyspace.get().borrow(slf.py()).context.effects.set_listeners(listeners);
        Ok(())
    }

    /// Whether a script has ever kept a write from the log or from the replicas.
    #[getter]
    fn has_withheld_writes(&self, py: Python) -> bool {
        self.keyspace.get().borrow(py).context.effects.has_withheld()
    }

    /// Whether replicas are to hear of the running command: a script may say otherwise.
    #[getter]
    fn replicates_command(&self, py: Python) -> bool {
        !self.keyspace.get().borrow(py).context.effects.withheld_from.includes(Audience::REPLICAS)
    }

    #[pyo3(name = "holds_reply")]
    fn holds_reply_for_python(&self, py: Python, offset: u64) -> bool {
        self.state.get(py).holds_reply(py, offset)
    }

    /// Hand committed effects to the log and the replicas. Call this before any reply leaves.
    #[inline]
    pub fn flush_effects(slf: &Bound<Self>) -> PyResult<()> {
        let (py, engine) = (slf.py(), slf.get());
        let (units, offset, listeners, now) = match &mut engine.keyspace.get().borrow(py).context {
            context if context.effects.pending().is_empty() => return Ok(()),
            Context { effects, now, .. } => {
                (effects.take_pending(), effects.offset(), effects.listeners(), *now)
            }
        };
        let copy = |listener| listeners.includes(listener).then(|| copy_for(py, &units, listener));
        let (for_replicas, for_mirrors) = (copy(Audience::REPLICAS), copy(Audience::MIRROR));
        let mut units = units.into_bytes_for(Audience::LOG);
        let reported = engine.state.get(py).log(py).map_or(Ok(()), |log| {
            engine.report(&log, log.get().append(py, &mut units, offset, now))
        });
        engine.keyspace.get().borrow(py).context.effects.reuse(units);
        if let Some(copy) = for_replicas {
            Self::emit(slf, intern!(py, "emit_effects"), copy)?;
        }
        if let Some(copy) = for_mirrors {
            Self::emit(slf, intern!(py, "mirror_effects"), copy)?;
        }
        reported
    }
}

fn copy_for<'py>(
    py: Python<'py>,
    units: &Units,
    listener: Audience,
) -> PyResult<Bound<'py, PyBytes>> {
    if let Some(bytes) = units.shared() {
        return new_bytes(py, bytes);
    }
    PyBytes::new_with(py, units.pieces_for(listener).map(<[u8]>::len).sum(), |mut copy| {
        Ok(units.pieces_for(listener).try_for_each(|piece| copy.write_all(piece))?)
    })
}

impl EngineCore {
    /// Call a method with a copy of some effects, or tell Python that there was no memory for it.
    fn emit(
        slf: &Bound<Self>,
        method: &Bound<PyString>,
        copy: PyResult<Bound<PyBytes>>,
    ) -> PyResult<()> {
        if copy.as_ref().is_ok_and(|copy| copy.as_bytes().is_empty()) {
            return Ok(());
        }
        slf.get().lock.get().shield(slf.py());
        match copy.and_then(|copy| slf.call_method1(method, (copy,))) {
            Err(error) if error.is_instance_of::<PyMemoryError>(slf.py()) => {
                slf.call_method0("lose_effects")
            }
            emitted => emitted,
        }
        .map(drop)
    }

    /// Reserve disk space for a write of about `size` bytes. If there is none, Python is told, and
    /// attaches the gate that refuses the write.
    #[inline]
    pub(super) fn prepare_log(&self, py: Python, size: usize, instant: u64) -> PyResult<()> {
        let Some(log) = self.state.get(py).log(py) else { return Ok(()) };
        self.report(&log, log.get().check_files_if_due(py, instant))?;
        let pending = self.keyspace.get().borrow(py).context.effects.pending().len();
        self.report(&log, log.get().make_room(py, pending + size))
    }

    #[inline]
    fn report(&self, log: &Bound<LogAppender>, event: Option<LogEvent>) -> PyResult<()> {
        let Some(event) = event else { return Ok(()) };
        self.lock.get().shield(log.py());
        event.report(log)
    }
}
