//! Handing committed units to the log and the replicas, and knowing which replies must wait.

use pyo3::exceptions::PyMemoryError;
use pyo3::intern;
use pyo3::prelude::*;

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
    /// Say where effects go: to an append-only log and, with `emits`, to `Engine.emit_effects`.
    fn route_effects(slf: &Bound<Self>, log: Option<Py<LogAppender>>, emits: bool) -> PyResult<()> {
        Self::flush_effects(slf)?;
        let state = slf.get().state.get(slf.py());
        let is_enabled = emits || log.is_some();
        state.emits_effects.set(emits);
        state.log.replace(log);
        let effects = &mut slf.get().keyspace.get().borrow(slf.py()).context.effects;
        effects.set_enabled(is_enabled);
        effects.forget_selection();
        Ok(())
    }

    #[pyo3(name = "holds_reply")]
    fn holds_reply_for_python(&self, py: Python, offset: u64) -> bool {
        self.state.get(py).holds_reply(py, offset)
    }

    /// Hand committed effects to the log and the replicas. Call this before any reply leaves.
    #[inline]
    pub fn flush_effects(slf: &Bound<Self>) -> PyResult<()> {
        let (py, engine) = (slf.py(), slf.get());
        let (mut units, offset, now) = match &mut engine.keyspace.get().borrow(py).context {
            context if context.effects.pending().is_empty() => return Ok(()),
            context => (context.effects.take_pending(), context.effects.offset(), context.now),
        };
        let state = engine.state.get(py);
        let copy = state.emits_effects.get().then(|| new_bytes(py, &units));
        let reported = state.log(py).map_or(Ok(()), |log| {
            engine.report(&log, log.get().append(py, &mut units, offset, now))
        });
        engine.keyspace.get().borrow(py).context.effects.reuse(units);
        if let Some(copy) = copy {
            engine.lock.get().shield(py);
            match copy.and_then(|copy| slf.call_method1(intern!(py, "emit_effects"), (copy,))) {
                Err(error) if error.is_instance_of::<PyMemoryError>(py) => {
                    slf.call_method0("lose_effects")
                }
                emitted => emitted,
            }?;
        }
        reported
    }
}

impl EngineCore {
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
