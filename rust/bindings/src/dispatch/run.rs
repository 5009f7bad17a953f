//! One command: look it up, check it, call its handler, record its effect, encode its reply.

use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::exceptions::PyException;
use pyo3::intern;
use pyo3::prelude::*;
use russet_core::codec::resp::ReplyWriter;

use super::command::{CommandCore, Handler, flag};
use super::connection::{ConnectionCore, ConnectionState};
use super::engine::{EngineCore, EngineState};
use super::spelling::quote_as_sent;
use crate::clock;
use crate::errors::{CommandError, Failure, Outcome, text_bytes};
use crate::keyspace::Keyspace;
use crate::reply::encode;
use crate::strings::bytes_list;

const LONGEST_REPORTED_WORD: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Admission {
    /// A new request, which policy may refuse, queue or postpone.
    Ask,
    /// One that policy has let through already, such as a command that EXEC runs.
    Granted,
}

/// Runs commands for one connection. The caller holds the engine lock.
pub struct Runner<'a, 'py> {
    py: Python<'py>,
    connection: &'a Bound<'py, ConnectionCore>,
    pub client: &'a ConnectionState,
    pub engine: &'a Bound<'py, EngineCore>,
    shared: &'a EngineState,
    pub keyspace: &'a Keyspace,
}

impl<'a, 'py> Runner<'a, 'py> {
    #[inline]
    pub fn new(connection: &'a Bound<'py, ConnectionCore>) -> Self {
        let py = connection.py();
        let engine = connection.get().engine.bind(py);
        let (client, shared) = (connection.get().state.get(py), engine.get().state.get(py));
        Self { py, connection, client, engine, shared, keyspace: engine.get().keyspace.get() }
    }

    /// Run a request of at least one word, and append its reply to `out`.
    ///
    /// A command that fails is an error reply. `Err` is for what must reach the host program, such
    /// as `KeyboardInterrupt`.
    pub fn run(&self, words: &[&[u8]], admission: Admission, out: &mut Vec<u8>) -> PyResult<()> {
        let (client, depth) = (self.client, self.shared.depth.get());
        let started = clock::nanoseconds(self.py);
        self.engine.get().begin_at(
            self.py,
            started,
            client.replaying.get(),
            client.no_touch.get(),
        )?;
        client.last_active.set(started);
        let reply_start = out.len();
        let outer_protocol = self.keyspace.protocol(self.py).replace(client.protocol.get());
        self.shared.depth.set(depth + 1);
        let ran =
            catch_unwind(AssertUnwindSafe(|| self.admit_and_call(words, admission, started, out)))
                .unwrap_or_else(|_| {
                    Err(CommandError::new_err("ERR internal error (the core panicked)"))
                })
                .or_else(|error| self.write_error(error.into(), reply_start, out));
        self.shared.depth.set(depth);
        self.keyspace.protocol(self.py).set(outer_protocol);
        if out.get(reply_start) == Some(&b'-') {
            self.shared.stats.borrow_mut().count_error(&out[reply_start..]);
        }
        let ends_unit = self.shared.is_idle();
        if let Some(journal) = client.journal(self.py).filter(|_| depth == 0) {
            let reply = (!client.suspended.get()).then(|| &out[reply_start..]);
            let wrote = ends_unit && self.keyspace.borrow(self.py).context.effects.has_open_unit();
            journal.call_method1(intern!(self.py, "ran"), (reply, wrote))?;
        }
        {
            let effects = &mut self.keyspace.borrow(self.py).context.effects;
            // Whatever ran this command is made of the effects of what it ran.
            effects.replaced = true;
            if ends_unit && effects.commit() {
                client.effect_offset.set(effects.offset());
            }
        }
        EngineCore::deliver_notices(self.engine, Some(self.connection.as_any()))?;
        if ends_unit {
            EngineCore::serve_blocked(self.engine)?;
        }
        ran
    }

    /// The flags of a request, if it would run at once and end in one reply and nothing else.
    #[inline]
    pub fn flags_if_immediate(&self, words: &[&[u8]]) -> Option<u64> {
        let (client, shared) = (self.client, self.shared);
        let flags = self.engine.get().table.get().find(words)?.get().flags;
        // What scripts may not run changes the connection or the server.
        let stateful = if flags & flag::COMPOUND == 0 { flag::NOSCRIPT | flag::ADMIN } else { 0 };
        let immediate = flags & (flag::BLOCKING | stateful | shared.gated_flags.get()) == 0
            && shared.is_idle()
            && client.can_run()
            && client.replies_to_skip.get() == 0
            && client.output.borrow().is_empty();
        immediate.then_some(flags)
    }

    #[inline]
    fn admit_and_call(
        &self,
        words: &[&[u8]],
        admission: Admission,
        started: u64,
        out: &mut Vec<u8>,
    ) -> PyResult<()> {
        let found = self.engine.get().table.get().seen_by(self.client.replaying.get()).find(words);
        self.client.last_command.set(found.map(|command| command.get().number));
        let Some(command) = found.filter(|command| command.get().accepts(words.len())) else {
            let argv = bytes_list(self.py, words)?;
            let refusal =
                self.engine.call_method1("refuse_malformed", (self.connection, found, argv))?;
            return self.write_verdict(found, &refusal, out);
        };
        if admission == Admission::Ask
            && let Some(verdict) = self.ask_policy(command, words)?
        {
            return self.write_verdict(found, &verdict, out);
        }
        let reply_start = out.len();
        let called = self.call(command, words, out);
        called.or_else(|failure| self.write_error(failure, reply_start, out))?;
        self.account(command, words, started, out.get(reply_start) == Some(&b'-'))
    }

    /// What policy answers in the command's place, if anything.
    #[inline]
    fn ask_policy(
        &self,
        command: &Py<CommandCore>,
        words: &[&[u8]],
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let mut gated = self.client.gated_flags.get();
        if self.shared.depth.get() == 1 && !self.client.replaying.get() {
            if !self.shared.busy.get() {
                self.make_room()?;
            }
            let out_of_memory = self.shared.out_of_memory.get();
            gated |= self.unless_served(self.shared.gated_flags.get(), command.get(), words);
            gated |= if out_of_memory { flag::DENYOOM | flag::COMPOUND } else { 0 };
        }
        if command.get().flags & gated == 0 {
            return Ok(None);
        }
        let question = (self.connection, command, bytes_list(self.py, words)?);
        let verdict = self.engine.call_method1(intern!(self.py, "admit"), question)?;
        Ok(Some(verdict).filter(|verdict| !verdict.is_none()))
    }

    /// Evict what must go. The client hears of that before its reply, which may rest on it.
    #[inline]
    fn make_room(&self) -> PyResult<()> {
        let mut keyspace = self.keyspace.borrow(self.py);
        self.shared.out_of_memory.set(!keyspace.make_room());
        keyspace.context.effects.commit_unwrapped();
        if !keyspace.context.changes.notices.is_empty() {
            drop(keyspace);
            EngineCore::deliver_notices(self.engine, None)?;
            self.client.ahead_of_reply.set(self.client.output.borrow().len());
        }
        Ok(())
    }

    /// Take the flag of routing out of a mask of gated flags, if a request's keys are served here.
    #[inline]
    pub fn unless_served(&self, gated: u64, command: &CommandCore, words: &[&[u8]]) -> u64 {
        let is_served = command.flags & gated & flag::KEYED != 0
            && self.shared.routes.borrow().as_ref().is_some_and(|routes| {
                let only_reads = command.flags & flag::WRITE == 0;
                routes.serves(command.number, words, only_reads && self.client.reads_replica.get())
            });
        if is_served { gated & !flag::KEYED } else { gated }
    }

    fn write_verdict(
        &self,
        command: Option<&Py<CommandCore>>,
        verdict: &Bound<PyAny>,
        out: &mut Vec<u8>,
    ) -> PyResult<()> {
        let reply_start = out.len();
        encode(verdict, &mut self.writer(out))?;
        if let (Some(command), Some(b'-')) = (command, out.get(reply_start)) {
            self.shared.stats.borrow_mut().command(command.get().number).rejected += 1;
        }
        Ok(())
    }

    /// Call the handler. A command that changed something and did not say what is recorded as sent.
    #[inline]
    fn call(&self, declared: &Py<CommandCore>, words: &[&[u8]], out: &mut Vec<u8>) -> Outcome<()> {
        let command = declared.get();
        let (arguments, db) = (&words[command.name_words..], self.client.db_index.get());
        let mut keyspace = self.keyspace.borrow(self.py);
        let dirty = keyspace.context.changes.dirty;
        keyspace.context.effects.replaced = false;
        let outcome = match &command.handler {
            Handler::Native(handler) => {
                handler(&mut keyspace.db(db), arguments, &mut self.writer(out))
                    .map_err(Failure::from)
            }
            Handler::Python { function, signature } => {
                drop(keyspace);
                if command.flags & (flag::BLOCKING | flag::COMPOUND) != 0 {
                    self.connection
                        .setattr(intern!(self.py, "argv"), bytes_list(self.py, words)?)?;
                }
                let reply = signature.get().call(function, self.connection.as_any(), arguments);
                let outcome = match reply {
                    Ok(reply) => encode(&reply, &mut self.writer(out)).map_err(Failure::from),
                    Err(failure) if command.name_words > 1 => {
                        Err(quote_as_sent(self.py, failure, words[1]))
                    }
                    Err(failure) => Err(failure),
                };
                keyspace = self.keyspace.borrow(self.py);
                outcome
            }
            Handler::None => unreachable!("a container's arity asks for a subcommand"),
        };
        let context = &mut keyspace.context;
        if context.changes.dirty != dirty && !context.effects.replaced {
            if self.engine.get().table.get().has_renames() {
                drop(keyspace);
                self.record_under_declared_name(declared, db, words)?;
            } else {
                context.effects.record(db, words);
            }
        }
        outcome
    }

    /// So that a log or a replica needs none of this server's `rename-command` lines.
    #[cold]
    fn record_under_declared_name(
        &self,
        command: &Py<CommandCore>,
        db: usize,
        words: &[&[u8]],
    ) -> PyResult<()> {
        let name: String = command.getattr(self.py, intern!(self.py, "name"))?.extract(self.py)?;
        let mut words = words.to_vec();
        words[0] = name.split_once('|').map_or(&*name, |(container, _)| container).as_bytes();
        self.keyspace.borrow(self.py).context.effects.record(db, &words);
        Ok(())
    }

    /// Count the call, and tell whoever listens.
    #[inline]
    fn account(
        &self,
        command: &Py<CommandCore>,
        words: &[&[u8]],
        started: u64,
        failed: bool,
    ) -> PyResult<()> {
        let (client, shared) = (self.client, self.shared);
        let nanoseconds = clock::nanoseconds(self.py).saturating_sub(started);
        client.last_command.set(Some(command.get().number));
        // A command that waits is counted when it ends.
        if !client.suspended.get() {
            client.commands.set(client.commands.get() + 1);
            shared.stats.borrow_mut().command(command.get().number).count_call(nanoseconds, failed);
            if nanoseconds >= shared.slow_nanoseconds.get() {
                self.report_slow(command, words, nanoseconds)?;
            }
        }
        if command.get().flags & (client.observed_flags.get() | shared.observed_flags.get()) != 0 {
            EngineCore::deliver_notices(self.engine, Some(self.connection.as_any()))?;
            let report = (self.connection, command, bytes_list(self.py, words)?);
            self.engine.call_method1(intern!(self.py, "observe"), report)?;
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
        let (starts, cut): (Vec<_>, Vec<_>) = words
            .iter()
            .map(|word| word.split_at(word.len().min(LONGEST_REPORTED_WORD)))
            .map(|(start, rest)| (start, rest.len()))
            .unzip();
        let report = (self.connection, command, bytes_list(self.py, &starts)?, cut, nanoseconds);
        self.engine.call_method1(intern!(self.py, "report_slow"), report).map(drop)
    }

    /// Replace whatever was written of a reply with an error.
    #[cold]
    fn write_error(&self, failure: Failure, reply_start: usize, out: &mut Vec<u8>) -> PyResult<()> {
        out.truncate(reply_start);
        let text = match failure {
            Failure::Reply(error) => error.text().into(),
            Failure::Python(error) if error.is_instance_of::<CommandError>(self.py) => {
                text_bytes(error.value(self.py))?
            }
            Failure::Python(error) if self.is_bug(&error) => {
                text_bytes(&self.engine.call_method1("report_bug", (error.into_value(self.py),))?)?
            }
            Failure::Python(error) => return Err(error),
        };
        self.writer(out).error(&text);
        Ok(())
    }

    fn is_bug(&self, error: &PyErr) -> bool {
        error.is_instance_of::<PyException>(self.py) && !self.client.exposed_to_signals.get()
    }

    #[inline]
    fn writer<'o>(&self, out: &'o mut Vec<u8>) -> ReplyWriter<'o> {
        ReplyWriter::new(out, self.client.protocol.get())
    }
}
