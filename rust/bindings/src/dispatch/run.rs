//! One command: look it up, check it, call its handler, record its effect, encode its reply.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::exceptions::{PyException, PyMemoryError};
use pyo3::intern;
use pyo3::prelude::*;
use russet_core::Error;
use russet_core::codec::resp::ReplyWriter;

use super::command::{CommandCore, Handler};
use super::connection::{ConnectionCore, ConnectionState};
use super::engine::{EngineCore, EngineState};
use super::flag;
use super::low_memory::has_room_to_answer;
use super::origin::{Origin, Scope};
use super::spelling::quote_as_sent;
use super::transaction::size_of_request;
use crate::clock;
use crate::errors::{CommandError, Failure, Outcome, text_bytes};
use crate::keyspace::Keyspace;
use crate::reply::encode;
use crate::strings::bytes_list;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Admission {
    /// A new request, which policy may refuse, queue or postpone.
    Ask,
    /// A request that policy has let through already, such as a command that EXEC runs.
    Granted,
}

/// Runs commands for one connection. The caller holds the engine lock.
pub struct Runner<'a, 'py> {
    pub(super) py: Python<'py>,
    pub(super) connection: &'a Bound<'py, ConnectionCore>,
    pub client: &'a ConnectionState,
    pub engine: &'a Bound<'py, EngineCore>,
    pub shared: &'a EngineState,
    pub keyspace: &'a Keyspace,
    /// When the last command ended, unless work in Python has followed it.
    pub(super) ended: Cell<Option<u64>>,
}

impl<'a, 'py> Runner<'a, 'py> {
    #[inline]
    pub fn new(connection: &'a Bound<'py, ConnectionCore>) -> Self {
        let py = connection.py();
        let engine = connection.get().engine.bind(py);
        let (client, shared) = (connection.get().state.get(py), engine.get().state.get(py));
        let (keyspace, ended) = (engine.get().keyspace.get(), Cell::new(None));
        Self { py, connection, client, engine, shared, keyspace, ended }
    }

    /// Run a request of at least one word, and append its reply to `out`.
    ///
    /// A command that fails is an error reply. `Err` is for what must reach the program, such as
    /// `SystemExit`.
    #[inline]
    pub fn run(&self, words: &[&[u8]], admission: Admission, out: &mut Vec<u8>) -> PyResult<()> {
        self.ended.set(None);
        self.run_next(words, admission, out)
    }

    /// As [`Self::run`], for a request that directly follows the last, whose end is then its start
    /// time.
    #[inline]
    pub(super) fn run_next(
        &self,
        words: &[&[u8]],
        admission: Admission,
        out: &mut Vec<u8>,
    ) -> PyResult<()> {
        let started = self.ended.take().unwrap_or_else(|| clock::nanoseconds(self.py));
        match self.begin(started) {
            Ok(()) => self.run_begun(words, admission, started, out),
            Err(error) => self.refuse_for_clock(words, error, out),
        }
    }

    /// Unless a unit is under way, read the wall clock for the next one.
    #[inline]
    pub fn begin(&self, instant: u64) -> PyResult<()> {
        let (origin, no_touch) = (self.client.origin.get(), self.client.no_touch.get());
        self.engine.get().begin_at(self.py, instant, origin, no_touch)
    }

    /// As [`Self::run`], at the time that [`Self::begin`] last read.
    pub fn run_begun(
        &self,
        words: &[&[u8]],
        admission: Admission,
        started: u64,
        out: &mut Vec<u8>,
    ) -> PyResult<()> {
        if !has_room_to_answer(out) {
            return self.run_unanswered(words, admission, started);
        }
        let (client, scope, reply_start) = (self.client, self.shared.scope.get(), out.len());
        client.last_active.set(started);
        let outer_protocol = self.keyspace.protocol(self.py).replace(client.protocol.get());
        self.shared.scope.set(scope.inner());
        let ran =
            catch_unwind(AssertUnwindSafe(|| self.admit_and_call(words, admission, started, out)))
                .unwrap_or_else(|_| {
                    Err(CommandError::new_err("ERR internal error (the core panicked)"))
                })
                .or_else(|error| self.write_error(error.into(), reply_start, out));
        self.shared.scope.set(scope);
        self.keyspace.protocol(self.py).set(outer_protocol);
        if out.get(reply_start) == Some(&b'-') {
            self.shared.stats.borrow_mut().count_error(&out[reply_start..]);
        }
        let ends_unit = self.shared.is_idle();
        let has_notices = {
            let context = &mut self.keyspace.borrow(self.py).context;
            let effects = &mut context.effects;
            // EXEC and scripts are recorded as the effects of their commands, and not as sent.
            effects.replaced = true;
            if let Some(receipts) = &mut *client.receipts.borrow_mut() {
                let reply = &out[reply_start..];
                // A guest that has the receipt of an EXEC knows what MULTI and the queue answered.
                let is_implied = client.transaction.borrow().is_some() && reply.starts_with(b"+");
                match ends_unit {
                    _ if scope != Scope::Nothing || client.suspended.get() || is_implied => {}
                    true => receipts
                        .note_unit(reply, effects, |size| self.shared.log_has_room(self.py, size)),
                    false => receipts.note_unlogged_reply(),
                }
            }
            if ends_unit && effects.commit() {
                client.effect_offset.set(effects.offset());
            }
            !context.changes.notices.is_empty() || context.changes.has_ready_keys()
        };
        if has_notices {
            self.ended.set(None);
            EngineCore::deliver_notices(self.engine, Some(self.connection.as_any()))?;
            if ends_unit {
                EngineCore::serve_blocked(self.engine)?;
            }
        }
        ran
    }

    /// Whether the connection is free to run a request at once, and has nothing else to read.
    #[inline]
    pub fn is_free(&self) -> bool {
        let client = self.client;
        self.shared.is_idle()
            && client.can_run()
            && client.replies_to_skip.get() == 0
            && client.output.borrow().is_empty()
            && client.transaction.borrow().is_none()
    }

    /// Whether a request is sure to end at once, in one reply and nothing else.
    #[inline]
    pub fn is_immediate(&self, words: &[&[u8]]) -> bool {
        self.engine.get().table.get().find(words).is_some_and(|command| {
            let (command, held) = (command.get(), flag::BLOCKING | self.shared.gated_flags.get());
            command.is_self_contained() && command.flags & held == 0
        })
    }

    /// Raise the shield. Call this before any call into Python, and before making its arguments.
    #[inline]
    pub(super) fn shield(&self) {
        self.ended.set(None);
        self.engine.get().lock.get().shield(self.py);
    }

    #[inline]
    fn admit_and_call(
        &self,
        words: &[&[u8]],
        admission: Admission,
        mut started: u64,
        out: &mut Vec<u8>,
    ) -> PyResult<()> {
        let table = self.engine.get().table.get().seen_by(self.client.origin.get().repeats());
        let found = table.find(words);
        self.client.last_command.set(found.map(|command| command.get().number));
        let Some(command) = found.filter(|command| command.get().accepts(words.len())) else {
            self.shield();
            self.client.doom_transaction();
            let argv = bytes_list(self.py, words)?;
            let refusal =
                self.engine.call_method1("refuse_malformed", (self.connection, found, argv))?;
            return self.write_policy_reply(found, &refusal, out);
        };
        if command.get().handler().is_none() {
            self.shield();
            if let Err(error) = command.call_method0(self.py, "load") {
                self.client.doom_transaction();
                return self.write_error(error.into(), out.len(), out);
            }
            started = clock::nanoseconds(self.py); // The import is not the command's time.
        }
        if admission == Admission::Ask {
            match self.ask_policy(command, words, started) {
                Ok(None) => {}
                Ok(Some(reply)) => return self.write_policy_reply(found, &reply, out),
                Err(error) => return Err(self.refuse_unasked(command.get(), error)),
            }
            let flags = command.get().flags;
            if flags & flag::NEVER_QUEUED == 0 && self.client.transaction.borrow().is_some() {
                return self.queue(words, flags, out);
            }
        }
        let reply_start = out.len();
        let called =
            self.within_memory(command.get().flags, words, || self.call(command, words, out));
        called.or_else(|failure| self.write_error(failure, reply_start, out))?;
        self.account(command, words, started, &out[reply_start..])
            .or_else(|error| self.keep_reply(error))
    }

    #[cold]
    fn refuse_for_clock(&self, words: &[&[u8]], error: PyErr, out: &mut Vec<u8>) -> PyResult<()> {
        if !error.is_instance_of::<PyException>(self.py) {
            return Err(error);
        }
        self.client
            .receipts
            .borrow_mut()
            .iter_mut()
            .for_each(|receipts| receipts.note_unlogged_reply());
        let command = self.engine.get().table.get().find(words);
        let question = (self.connection, command, error.into_value(self.py));
        self.write_policy_reply(
            command,
            &self.engine.call_method1("refuse_for_clock", question)?,
            out,
        )
    }

    /// What policy answers in the command's place, if anything.
    #[inline]
    fn ask_policy(
        &self,
        command: &Py<CommandCore>,
        words: &[&[u8]],
        started: u64,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let mut gated = self.client.gated_flags.get();
        if self.client.transaction.borrow().is_some() {
            gated |= flag::NO_MULTI;
        }
        if self.shared.scope.get() == Scope::Unit && self.client.origin.get() == Origin::Client {
            if !self.shared.busy.get() {
                if let Some(size) = self.size_in_log(command.get(), words) {
                    self.engine.get().prepare_log(self.py, size, started)?;
                }
                self.make_room()?;
            }
            let out_of_memory = self.shared.out_of_memory.get();
            gated |= self.unless_served(self.shared.gated_flags.get(), command.get(), words);
            gated |= if out_of_memory { flag::DENYOOM | flag::COMPOUND } else { 0 };
        }
        if command.get().flags & gated == 0 {
            return Ok(None);
        }
        self.shield();
        let question = (self.connection, command, bytes_list(self.py, words)?);
        let reply = self.engine.call_method1(intern!(self.py, "admit"), question)?;
        Ok(Some(reply).filter(|reply| !reply.is_none()))
    }

    /// If there is a log and a request may write, about how many bytes it would add.
    #[inline]
    fn size_in_log(&self, command: &CommandCore, words: &[&[u8]]) -> Option<usize> {
        const MAY_WRITE: u64 = flag::WRITE | flag::COMPOUND;
        if command.flags & MAY_WRITE == 0 || !self.shared.has_log() {
            return None;
        }
        match (&*self.client.transaction.borrow(), command.handler()) {
            (Some(queue), Some(Handler::Exec)) => {
                (queue.flags & MAY_WRITE != 0).then(|| queue.size())
            }
            _ => Some(size_of_request(words)),
        }
    }

    /// Evict keys while memory is over its limit. The client gets the invalidations before its
    /// reply, which may depend on them.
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

    /// Remove `flag::KEYED`, which stands for cluster routing, from a mask of gated flags if this
    /// node serves the request's keys.
    #[inline]
    pub fn unless_served(&self, gated: u64, command: &CommandCore, words: &[&[u8]]) -> u64 {
        let is_served = command.flags & gated & flag::KEYED != 0
            && self.shared.routes.borrow().as_ref().is_some_and(|routes| {
                let only_reads = command.flags & flag::WRITE == 0;
                routes.serves(command.number, words, only_reads && self.client.reads_replica.get())
            });
        if is_served { gated & !flag::KEYED } else { gated }
    }

    fn write_policy_reply(
        &self,
        command: Option<&Py<CommandCore>>,
        reply: &Bound<PyAny>,
        out: &mut Vec<u8>,
    ) -> PyResult<()> {
        let reply_start = out.len();
        encode(reply, &mut self.writer(out))?;
        if let (Some(command), Some(b'-')) = (command, out.get(reply_start)) {
            self.shared.stats.borrow_mut().command(command.get().number).rejected += 1;
        }
        Ok(())
    }

    /// Call the handler. A command that changed data and recorded no effect is recorded as it was
    /// sent.
    #[inline]
    fn call(&self, declared: &Py<CommandCore>, words: &[&[u8]], out: &mut Vec<u8>) -> Outcome<()> {
        let command = declared.get();
        let (arguments, db) = (&words[command.name_words..], self.client.db_index.get());
        let mut keyspace = self.keyspace.borrow(self.py);
        let marks = keyspace.context.changes.marks();
        keyspace.context.effects.replaced = false;
        let outcome = match command.handler().expect("it was loaded before it was admitted") {
            Handler::Native(handler) => {
                let out = &mut ReplyWriter::fallible(out, self.client.protocol.get());
                handler(&mut keyspace.db(db), arguments, out)
                    .and(out.check())
                    .map_err(Failure::from)
            }
            Handler::Multi => self.multi(out),
            Handler::Exec => {
                drop(keyspace);
                let outcome = self.exec(out);
                keyspace = self.keyspace.borrow(self.py);
                outcome
            }
            Handler::Python { function, signature } => {
                drop(keyspace);
                self.shield();
                if command.flags & (flag::BLOCKING | flag::COMPOUND) != 0 {
                    self.connection
                        .setattr(intern!(self.py, "argv"), bytes_list(self.py, words)?)?;
                }
                let reply = signature.get().call(function, self.connection.as_any(), arguments);
                if command.flags & flag::COMPOUND != 0 {
                    self.client.commands.update(|own| own + self.shared.script_commands.take());
                }
                let outcome = match reply {
                    Ok(reply) => {
                        let out = &mut ReplyWriter::fallible(out, self.client.protocol.get());
                        encode(&reply, out).map_err(Failure::from)
                    }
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
        if context.changes.marks() != marks && !context.effects.replaced {
            if self.engine.get().table.get().has_renames() {
                drop(keyspace);
                self.record_under_declared_name(declared, db, words)?;
            } else {
                context.effects.record(db, words);
            }
        }
        outcome
    }

    /// Record a command under its declared name, so that a log or a replica needs none of this
    /// server's `rename-command` lines.
    #[cold]
    fn record_under_declared_name(
        &self,
        command: &Py<CommandCore>,
        db: usize,
        words: &[&[u8]],
    ) -> PyResult<()> {
        self.shield();
        let name: String = command.getattr(self.py, intern!(self.py, "name"))?.extract(self.py)?;
        let mut words = words.to_vec();
        words[0] = name.split_once('|').map_or(&*name, |(container, _)| container).as_bytes();
        self.keyspace.borrow(self.py).context.effects.record(db, &words);
        Ok(())
    }

    /// Replace whatever was written of a reply with an error.
    #[cold]
    fn write_error(&self, failure: Failure, reply_start: usize, out: &mut Vec<u8>) -> PyResult<()> {
        out.truncate(reply_start);
        if matches!(failure, Failure::Python(_)) {
            self.shield();
        }
        let text = match failure {
            Failure::Reply(error) => error.text().into(),
            Failure::Python(error) if error.is_instance_of::<CommandError>(self.py) => {
                text_bytes(error.value(self.py))?
            }
            Failure::Python(error) if error.is_instance_of::<PyMemoryError>(self.py) => {
                Error::NO_MEMORY.text().into()
            }
            Failure::Python(error) if error.is_instance_of::<PyException>(self.py) => {
                text_bytes(&self.engine.call_method1("report_bug", (error.into_value(self.py),))?)?
            }
            Failure::Python(error) => return Err(error),
        };
        self.writer(out).error(&text);
        Ok(())
    }

    #[inline]
    pub(super) fn writer<'o>(&self, out: &'o mut Vec<u8>) -> ReplyWriter<'o> {
        ReplyWriter::new(out, self.client.protocol.get())
    }
}
