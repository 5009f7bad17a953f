//! Writing to the end of the append-only log, and keeping a backlog of what the file refuses.

use std::cell::{RefCell, RefMut};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use russet_core::codec::log::checksum;

use super::room::Room;
use super::syncing::{OpenFile, Schedule};
use super::watch::{Watch, is_intact};
use crate::gil::GilBound;
use crate::platform::{descriptors, disk};

/// A write up to this size keeps the GIL, since getting it back could take a whole switch interval.
const LONGEST_WITH_GIL: usize = 256 << 10;
/// The nanoseconds between checks of the log's files and of `ulimit -f`.
const CHECK_INTERVAL: u64 = 100_000;
/// The most that is reserved for each write because an earlier one was longer than its request.
const LARGEST_OVERRUN: u64 = 1 << 20;
const PAST_STANDARD_STREAMS: RawFd = 3;

/// Every method but `sync` and `sync_when_due` needs the engine lock held.
#[pyclass(frozen, subclass, module = "russet._core")]
pub struct LogAppender {
    state: GilBound<RefCell<State>>,
    schedule: Schedule,
}

#[derive(Default)]
struct State {
    open: Option<Arc<OpenFile>>,
    size: u64,
    written: i64,
    /// How far the files before the open one were synced.
    synced: i64,
    /// What the file has refused, and the offset at which that ends.
    backlog: (Vec<u8>, i64),
    room: Room,
    /// The room that the latest request asked for, and the most by which a write has passed that.
    asked: u64,
    overrun: u64,
    /// The size of the request that last found no room, until one finds some.
    refused_size: Option<u64>,
    watch: Option<Watch>,
    next_check: u64,
    has_checksums: bool,
    has_begun_checksums: bool,
    /// With `aof-timestamp-enabled`, the second of the file's latest `#TS` annotation.
    stamped_second: Option<i64>,
    reports_writes: bool,
    reported: (i64, i32),
}

/// An event that the Python subclass must handle.
pub enum LogEvent {
    Written,
    Backlogged(Option<io::Error>),
    Room(Option<io::Error>),
    FilesChanged,
}

impl LogEvent {
    pub fn report(self, writer: &Bound<LogAppender>) -> PyResult<()> {
        let py = writer.py();
        let exception = |error: Option<io::Error>| {
            let number = error.as_ref().map(disk::error_number);
            number.map(|number| os_error(py, number)).transpose()
        };
        match self {
            Self::Written => writer.call_method0("note_write"),
            Self::Backlogged(error) => writer.call_method1("note_backlog", (exception(error)?,)),
            Self::Room(error) => writer.call_method1("note_room", (exception(error)?,)),
            Self::FilesChanged => writer.call_method0("check_files"),
        }
        .map(drop)
    }
}

fn os_error(py: Python, number: i32) -> PyResult<Bound<PyAny>> {
    let text = py.import("os")?.call_method1("strerror", (number,))?;
    py.get_type::<PyOSError>().call1((number, text))
}

impl LogAppender {
    #[inline]
    fn state<'a>(&'a self, py: Python<'a>) -> RefMut<'a, State> {
        self.state.get(py).borrow_mut()
    }

    /// If a check is due, look whether one of the log's files has been removed, replaced or
    /// truncated.
    #[inline]
    pub fn check_files_if_due(&self, py: Python, now: u64) -> Option<LogEvent> {
        let state = &mut *self.state(py);
        if now < state.next_check {
            return None;
        }
        state.next_check = now + CHECK_INTERVAL;
        state.room.read_limit();
        let (open, watch) = (state.open.as_ref()?, state.watch.as_mut()?);
        let is_truncated = state.backlog.0.is_empty() && !is_intact(&open.file, state.size);
        (watch.has_changed() || is_truncated).then_some(LogEvent::FilesChanged)
    }

    /// Reserve disk space for more bytes. There is an event when space runs out, and when it
    /// returns.
    #[inline]
    pub fn make_room(&self, py: Python, more: usize) -> Option<LogEvent> {
        let (state, more) = (&mut *self.state(py), more as u64);
        state.asked = more;
        let error = state.reserve(more + state.overrun).err();
        let before = std::mem::replace(&mut state.refused_size, error.is_some().then_some(more));
        (before.is_some() != error.is_some()).then_some(LogEvent::Room(error))
    }

    /// Whether there is room for bytes that could be left out.
    #[cold]
    pub fn has_room(&self, py: Python, more: usize) -> bool {
        let mut state = self.state(py);
        state.asked = state.asked.max(more as u64);
        state.reserve(more as u64).is_ok()
    }

    /// Write whole units, which end at `offset` in the effects. `now` is in Unix milliseconds.
    #[inline]
    pub fn append(
        &self,
        py: Python,
        units: &mut Vec<u8>,
        offset: u64,
        now: i64,
    ) -> Option<LogEvent> {
        let mut state = self.state(py);
        let Some(open) = state.open.clone().filter(|open| open.error.load(SeqCst) == 0) else {
            return Some(LogEvent::Backlogged(None));
        };
        let overrun = (units.len() as u64).saturating_sub(state.asked).min(LARGEST_OVERRUN);
        state.overrun = state.overrun.max(overrun);
        state.frame(units, now);
        let is_next = state.backlog.0.is_empty();
        drop(state);
        let outcome = is_next.then(|| self.write(py, &open, units, offset as i64));
        let mut state = self.state(py);
        if let Some(Ok(())) = outcome {
            return state.reports_writes.then_some(LogEvent::Written);
        }
        match is_next {
            true => state.backlog.0 = std::mem::take(units),
            false => state.backlog.0.append(units),
        }
        state.backlog.1 = offset as i64;
        Some(LogEvent::Backlogged(outcome.and_then(Result::err)))
    }

    /// Write all of the bytes or, as far as the file can be truncated again, none.
    #[inline]
    fn write(&self, py: Python, open: &OpenFile, bytes: &[u8], offset: i64) -> io::Result<()> {
        let write = || (&open.file).write_all(bytes);
        let outcome = if bytes.len() <= LONGEST_WITH_GIL { write() } else { py.detach(write) };
        let mut state = self.state(py);
        if outcome.is_ok() {
            (state.size, state.written) = (state.size + bytes.len() as u64, offset);
            open.written.store(offset, SeqCst);
        } else {
            // Cutting a file also frees what was reserved past its end.
            state.room = Room::default();
            drop(open.file.set_len(state.size));
        }
        outcome
    }
}

impl State {
    #[inline]
    fn reserve(&mut self, more: u64) -> io::Result<()> {
        match &self.open {
            Some(open) if !self.room.holds(self.size, more) => {
                self.room.extend(&open.file, self.size, more)
            }
            _ => Ok(()),
        }
    }

    #[inline]
    fn frame(&mut self, units: &mut Vec<u8>, now: i64) {
        if units.is_empty() {
            return; // They were all for replicas, and only the offset moves on.
        }
        if let Some(stamped) = self.stamped_second.as_mut().filter(|it| **it < now / 1000) {
            *stamped = now / 1000;
            units.splice(..0, format!("#TS:{stamped}\r\n").into_bytes());
        }
        if self.has_checksums {
            checksum::seal(units, 0);
            if !std::mem::replace(&mut self.has_begun_checksums, true) {
                units.splice(..0, checksum::START.iter().copied());
            }
        }
    }

    #[inline]
    fn synced(&self) -> i64 {
        self.open.as_ref().map_or(self.synced, |open| open.synced.load(SeqCst))
    }
}

#[pymethods]
impl LogAppender {
    #[new]
    #[pyo3(signature = (*_arguments, **_options))]
    fn new(_arguments: &Bound<PyTuple>, _options: Option<&Bound<PyDict>>) -> Self {
        let state = State { synced: -1, ..State::default() };
        Self { state: GilBound::new(state.into()), schedule: Schedule::default() }
    }

    /// The size of the open file.
    #[getter]
    fn size(&self, py: Python) -> u64 {
        self.state(py).size
    }

    #[getter]
    fn written(&self, py: Python) -> i64 {
        self.state(py).written
    }

    #[getter]
    #[inline]
    pub fn synced(&self, py: Python) -> i64 {
        self.state(py).synced()
    }

    /// How many bytes the file has refused.
    #[getter]
    fn backlog(&self, py: Python) -> usize {
        self.state(py).backlog.0.len()
    }

    /// The descriptor of the open file, or -1.
    #[getter]
    fn descriptor(&self, py: Python) -> i32 {
        self.state(py).open.as_ref().map_or(-1, |open| open.file.as_raw_fd())
    }

    #[getter]
    fn is_listed(&self, py: Python) -> bool {
        self.state(py).open.as_ref().is_some_and(|open| open.is_listed.load(SeqCst))
    }

    #[getter]
    fn sync_error<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let number = self.state(py).open.as_ref().map_or(0, |open| open.error.load(SeqCst));
        (number != 0).then(|| os_error(py, number)).transpose()
    }

    /// Take over a descriptor, or go on with none, from an offset in the effects.
    fn use_file(&self, py: Python, descriptor: Option<RawFd>, offset: i64) -> PyResult<()> {
        // SAFETY: the caller gives up an open descriptor.
        let file = descriptor.map(|raw| unsafe { descriptors::adopt(raw) }).transpose()?;
        let file = file.map(File::from);
        let size = file.as_ref().map(File::metadata).transpose()?.map_or(0, |it| it.len());
        let mut state = self.state(py);
        state.synced = state.synced();
        state.open = file.map(|file| Arc::new(OpenFile::new(file, offset, state.synced)));
        (state.size, state.written, state.backlog) = (size, offset, Default::default());
        (state.room, state.watch, state.next_check) = (Room::default(), None, 0);
        state.has_begun_checksums = false;
        state.stamped_second = state.stamped_second.and(Some(0));
        self.schedule.update(|demand| demand.file = state.open.clone());
        Ok(())
    }

    /// The manifest now lists the file.
    fn mark_listed(&self, py: Python) {
        self.state(py).open.iter().for_each(|open| open.is_listed.store(true, SeqCst));
    }

    /// Ask for `check_files` before a write, if one of these names in a directory has changed.
    fn watch(&self, py: Python, directory: RawFd, names: Vec<PathBuf>) -> PyResult<()> {
        let directory = descriptors::duplicate(directory, PAST_STANDARD_STREAMS)?;
        self.state(py).watch = Some(Watch::new(directory, names));
        Ok(())
    }

    fn set_format(&self, py: Python, has_timestamps: bool, has_checksums: bool) {
        let mut state = self.state(py);
        state.stamped_second = has_timestamps.then(|| state.stamped_second.unwrap_or(0));
        state.has_begun_checksums &= has_checksums;
        state.has_checksums = has_checksums;
    }

    /// Whether `note_write` is called after each write.
    fn report_writes(&self, py: Python, reports: bool) {
        self.state(py).reports_writes = reports;
    }

    /// Append lines that start with `#`. Every effect so far must have been appended.
    fn append_lines(slf: &Bound<Self>, mut lines: Vec<u8>, offset: u64, now: i64) -> PyResult<()> {
        slf.get()
            .append(slf.py(), &mut lines, offset, now)
            .map_or(Ok(()), |event| event.report(slf))
    }

    /// Try again to write the backlog, and say whether that has emptied it.
    fn write_backlog(&self, py: Python) -> bool {
        let mut state = self.state(py);
        let Some(open) = state.open.clone() else { return false };
        let (size, backlog) = (state.size, std::mem::take(&mut state.backlog));
        drop(state);
        let outcome =
            open.file.set_len(size).and_then(|()| self.write(py, &open, &backlog.0, backlog.1));
        if outcome.is_err() {
            self.state(py).backlog = backlog;
        }
        outcome.is_ok()
    }

    /// If the last request found no room, look whether an ordinary one would find some now.
    fn look_for_room(slf: &Bound<Self>) -> PyResult<()> {
        let refused_size = slf.get().state(slf.py()).refused_size;
        let event =
            refused_size.and_then(|more| slf.get().make_room(slf.py(), more.min(1 << 20) as usize));
        event.map_or(Ok(()), |event| event.report(slf))
    }

    /// Bring the log to disk up to an offset, as far as that can be done.
    fn sync(&self, py: Python, offset: i64) {
        let open = self.state(py).open.clone().filter(|open| open.synced.load(SeqCst) < offset);
        open.iter().for_each(|open| py.detach(|| open.sync(offset)));
    }

    /// The loop of the thread that syncs. It gives `True` when there is progress or an error to
    /// report, and `False` once `stop_syncing` has been called.
    fn sync_when_due(&self, py: Python) -> bool {
        let mut reported = self.state(py).reported;
        let goes_on = py.detach(|| self.schedule.run(&mut reported));
        self.state(py).reported = reported;
        goes_on
    }

    fn sync_each_second(&self, is_periodic: bool) {
        self.schedule.update(|demand| demand.is_periodic = is_periodic);
    }

    fn sync_soon(&self) {
        self.schedule.update(|demand| demand.is_asked = true);
    }

    fn stop_syncing(&self) {
        self.schedule.update(|demand| demand.is_stopped = true);
    }

    /// Close the file in a forked child, where the missing sync thread still holds locks and
    /// references.
    fn close_inherited(&self, py: Python) {
        let mut state = self.state(py);
        state.watch = None;
        if let Some(open) = state.open.take() {
            // SAFETY: the file is never dropped, and nothing else here uses its descriptor.
            unsafe { descriptors::close_in_place(&open.file) };
            std::mem::forget(open);
        }
    }
}
