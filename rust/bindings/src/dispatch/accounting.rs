//! What follows a command: the statistics, the meters, the slow log and observers such as MONITOR.

use pyo3::intern;
use pyo3::prelude::*;

use super::command::CommandCore;
use super::connection::ConnectionCore;
use super::engine::EngineCore;
use super::origin::{Origin, Scope};
use super::run::Runner;
use crate::clock;
use crate::reply::encode;
use crate::strings::{Strings, bytes_list};

const LONGEST_REPORTED_WORD: usize = 1 << 20;

impl Runner<'_, '_> {
    #[inline]
    pub(super) fn account(
        &self,
        command: &Py<CommandCore>,
        words: &[&[u8]],
        started: u64,
        reply: &[u8],
    ) -> PyResult<()> {
        let (client, shared) = (self.client, self.shared);
        let ended = clock::nanoseconds(self.py);
        let nanoseconds = ended.saturating_sub(started);
        self.ended.set(Some(ended));
        client.last_command.set(Some(command.get().number));
        match client.suspended.get() {
            true => client.nanoseconds_before_wait.set(nanoseconds),
            false => self.count(command, words, nanoseconds, reply)?,
        }
        if command.get().flags & (client.observed_flags.get() | shared.observed_flags.get()) != 0 {
            EngineCore::deliver_notices(self.engine, Some(self.connection.as_any()))?;
            self.shield();
            let report = (self.connection, command, bytes_list(self.py, words)?);
            self.engine.call_method1(intern!(self.py, "observe"), report)?;
        }
        Ok(())
    }

    /// Count a command that has its reply. One that waits is counted when its wait ends.
    #[inline(always)]
    fn count(
        &self,
        command: &Py<CommandCore>,
        words: &[&[u8]],
        nanoseconds: u64,
        reply: &[u8],
    ) -> PyResult<()> {
        let (client, shared) = (self.client, self.shared);
        client.commands.update(|count| count + 1);
        {
            let stats = &mut *shared.stats.borrow_mut();
            stats.command(command.get().number).count_call(nanoseconds, reply.starts_with(b"-"));
            if shared.scope.get() != Scope::Nested {
                stats.unit_nanoseconds += nanoseconds;
            } else if client.origin.get() == Origin::Script {
                shared.script_commands.update(|count| count + 1);
            }
        }
        if shared.is_metered.get() {
            self.meter(command, words, nanoseconds, reply.len())?;
        }
        if nanoseconds >= shared.slow_nanoseconds.get() {
            self.report_slow(command, words, nanoseconds)?;
        }
        Ok(())
    }

    /// A command is often slow because a word is huge, so only the start of each is copied.
    #[cold]
    fn report_slow(
        &self,
        command: &Py<CommandCore>,
        words: &[&[u8]],
        nanoseconds: u64,
    ) -> PyResult<()> {
        self.shield();
        let (starts, cut): (Vec<_>, Vec<_>) = words
            .iter()
            .map(|word| word.split_at(word.len().min(LONGEST_REPORTED_WORD)))
            .map(|(start, rest)| (start, rest.len()))
            .unzip();
        let report = (self.connection, command, bytes_list(self.py, &starts)?, cut, nanoseconds);
        self.engine.call_method1(intern!(self.py, "report_slow"), report).map(drop)
    }
}

#[pymethods]
impl ConnectionCore {
    /// Count a request whose wait has ended outside the loop, as by a time-out.
    fn count_wait(slf: &Bound<Self>, argv: Strings, reply: &Bound<PyAny>) -> PyResult<()> {
        let (runner, words, mut frames) = (Runner::new(slf), argv.slices(), Vec::new());
        let Some(command) = runner.engine.get().table.get().find(&words) else { return Ok(()) };
        encode(reply, &mut runner.writer(&mut frames))?;
        if frames.starts_with(b"-") {
            runner.shared.stats.borrow_mut().count_error(&frames);
        }
        // Another client's transaction may end the wait, but this request is no part of that.
        let scope = runner.shared.scope.replace(Scope::Unit);
        let nanoseconds = runner.client.nanoseconds_before_wait.take();
        let counted = runner.count(command, &words, nanoseconds, &frames);
        runner.shared.scope.set(scope);
        counted
    }
}
