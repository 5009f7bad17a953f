//! Running the commands of a log.

use pyo3::prelude::*;
use russet_core::codec::log::{LogReader, Record};
use russet_core::codec::rdb::Damage;
use russet_core::keyspace::ExpiryMode;

use super::files::{damage_error, map};
use crate::dispatch::{Admission, ConnectionCore, Runner};

/// How the errors start that come of this server and not of the log: the command ran where it was
/// logged, so passing over it would lose a write, or put the following ones in another database.
const SHORTCOMINGS: [&str; 6] = [
    "ERR russet does not",
    "ERR internal error",
    "ERR Unknown Redis command called from script",
    "ERR DB index is out of range",
    "ERR Insufficient memory",
    "OOM ",
];

/// Native handlers never let go of the GIL, which a cluster's node needs to answer its peers.
const UNITS_BETWEEN_YIELDS: u64 = 16384;

/// Run the whole units of a file from `start` on, and give the offset at which the last one ends.
///
/// `on_misfit` hears of each command that fails here as it would in Redis, which passes over it.
/// A file that is still being written is read up to `stop`.
#[pyfunction]
#[pyo3(signature = (connection, file, start, on_annotation, on_misfit, stop = None))]
pub fn replay_log(
    connection: &Bound<ConnectionCore>,
    file: &Bound<PyAny>,
    start: usize,
    on_annotation: &Bound<PyAny>,
    on_misfit: &Bound<PyAny>,
    stop: Option<usize>,
) -> PyResult<usize> {
    let (mapped, runner) = (map(file)?, Runner::new(connection));
    let bytes = stop.and_then(|stop| mapped.get(..stop)).unwrap_or(&mapped);
    // DEBUG LOADAOF replays inside a command, whose way with expiry and effects would otherwise hold.
    let exchange = |(mode, records): (ExpiryMode, bool)| {
        let context = &mut runner.keyspace.borrow(connection.py()).context;
        let before = (context.expiry_mode, context.effects.is_enabled());
        context.expiry_mode = mode;
        context.effects.set_enabled(records);
        before
    };
    runner.engine.get().lock.get().hold(connection.py(), || {
        let before = exchange((ExpiryMode::Ignore, false));
        let end = run_units(&runner, LogReader::new(bytes, start), on_annotation, on_misfit);
        exchange(before);
        runner.keyspace.borrow(connection.py()).context.replays_own_unit = false;
        end
    })
}

/// If a file's records from `start` on are malformed or fail their checksum, where its sound part
/// ends, and what is wrong. No command runs.
#[pyfunction]
pub fn find_log_damage(file: &Bound<PyAny>, start: usize) -> PyResult<Option<(usize, String)>> {
    let bytes = map(file)?;
    let mut log = LogReader::new(&bytes, start);
    loop {
        match log.advance() {
            Ok(true) => {}
            Ok(false) => return Ok(None),
            Err(damage) => {
                return Ok(Some((damage.offset.clamp(start, log.end()), damage.to_string())));
            }
        }
    }
}

fn run_units(
    runner: &Runner,
    mut log: LogReader,
    on_annotation: &Bound<PyAny>,
    on_misfit: &Bound<PyAny>,
) -> PyResult<usize> {
    let (mut reply, mut units) = (Vec::new(), 0u64);
    while log.advance().map_err(damage_error)? {
        units += 1;
        if units % UNITS_BETWEEN_YIELDS == 0 {
            runner.engine.py().detach(|| ());
        }
        {
            let context = &mut runner.keyspace.borrow(on_misfit.py()).context;
            context.replays_own_unit = log.is_own_unit(context.has_own_base);
        }
        for (offset, record) in log.unit() {
            match record {
                Record::Annotation(line) => drop(on_annotation.call1((*line,))?),
                Record::Command(words) => {
                    reply.clear();
                    runner.keyspace.borrow(on_misfit.py()).context.delay_loading();
                    runner.run(words, Admission::Granted, &mut reply)?;
                    if let Some(error) = reply.strip_prefix(b"-") {
                        let failure = failure(words[0], error.trim_ascii_end(), *offset);
                        if !is_misfit(runner, words, error) {
                            return Err(damage_error(failure));
                        }
                        on_misfit.call1((failure.to_string(),))?;
                    }
                }
            }
        }
    }
    // A transaction that never ends because its EXEC is damaged must not pass for a torn one.
    for (offset, record) in log.unit() {
        if let Record::Command(words) = record
            && runner.engine.get().table.get().seen_by(true).find(words).is_none()
        {
            return Err(damage_error(failure(words[0], b"ERR unknown command", *offset)));
        }
    }
    Ok(log.end())
}

/// Whether a command's failure is neither damage nor a sign of something that russet lacks.
fn is_misfit(runner: &Runner, words: &[&[u8]], error: &[u8]) -> bool {
    let command = runner.engine.get().table.get().seen_by(true).find(words);
    command.is_some_and(|command| command.get().accepts(words.len()))
        && !SHORTCOMINGS.iter().any(|start| error.starts_with(start.as_bytes()))
}

fn failure(command: &[u8], error: &[u8], offset: usize) -> Damage {
    let (command, error) = (command[..command.len().min(128)].escape_ascii(), error.escape_ascii());
    Damage { cause: format!("the command {command} fails ({error})").into(), offset }
}
