//! The `redis` table.

use pyo3::prelude::*;
use russet_core::codec::numbers::{FloatText, format_float};
use russet_core::codec::resp::{Arguments, Protocol, ReplyWriter};
use russet_core::keyspace::Audience;
use russet_core::room;
use sha1::{Digest, Sha1};
use smallvec::SmallVec;

use super::native::{Checked, Fault, Results, native};
use super::session::{self, Client};
use super::stack::{Stack, Value, until_nul};
use super::{convert, debugger};
use crate::dispatch::{Admission, Runner, flag, weight_of};
use crate::strings::bytes_list;

const LOG_LEVELS: [&str; 4] = ["LOG_DEBUG", "LOG_VERBOSE", "LOG_NOTICE", "LOG_WARNING"];
const REPL_AOF: i32 = 1;
const REPL_REPLICA: i32 = 2;
const REPL_ALL: i32 = REPL_AOF | REPL_REPLICA;
const WRONG_ARGUMENT: &str = "ERR wrong number or type of arguments";
/// A larger buffer for replies is not kept for the next command.
const LARGEST_KEPT_BUFFER: usize = 16 << 10;

pub fn push(lua: &mut Stack, version: [u8; 3]) {
    push_common(lua, version);
    lua.define(&[
        ("acl_check_cmd", native!(acl_check_cmd)),
        ("breakpoint", native!(debugger::breakpoint)),
        ("call", native!(call)),
        ("debug", native!(debugger::debug)),
        ("error_reply", native!(error_reply)),
        ("pcall", native!(pcall)),
        ("replicate_commands", native!(|lua| answer(lua, true))),
        ("set_repl", native!(set_repl)),
        ("setresp", native!(setresp)),
        ("sha1hex", native!(sha1hex)),
        ("status_reply", native!(status_reply)),
    ]);
    let targets = [
        ("NONE", 0),
        ("AOF", REPL_AOF),
        ("SLAVE", REPL_REPLICA),
        ("REPLICA", REPL_REPLICA),
        ("ALL", REPL_ALL),
    ];
    for (name, bits) in targets {
        lua.push_number(bits);
        lua.set(-2, &format!("REPL_{name}"));
    }
}

/// Push a table with what a library may use while it loads, too.
pub fn push_common(lua: &mut Stack, [major, minor, patch]: [u8; 3]) {
    lua.push_table(0);
    lua.define(&[("log", native!(log))]);
    for (level, name) in (0..).zip(LOG_LEVELS) {
        lua.push_number(level);
        lua.set(-2, name);
    }
    lua.define_strings(&[("REDIS_VERSION", &format!("{major}.{minor}.{patch}"))]);
    lua.push_number(u32::from_be_bytes([0, major, minor, patch]));
    lua.set(-2, "REDIS_VERSION_NUM");
}

pub fn sha1_hex(bytes: &[u8]) -> [u8; 40] {
    let digest = Sha1::digest(bytes);
    let digit = |at: usize| digest[at / 2] >> if at.is_multiple_of(2) { 4 } else { 0 } & 15;
    std::array::from_fn(|at| b"0123456789abcdef"[usize::from(digit(at))])
}

fn answer(lua: &Stack, value: bool) -> Results {
    lua.push_boolean(value);
    Ok(1)
}

fn call(lua: &mut Stack) -> Results {
    if run_command(lua)? { Ok(1) } else { Err(Fault::Pushed) }
}

pub fn pcall(lua: &mut Stack) -> Results {
    match run_command(lua) {
        Err(Fault::Reply(text)) => {
            debugger::note_error(lua, text.as_bytes());
            lua.set_top(0);
            lua.push_tagged("err", format!("ERR {text}"));
            Ok(1)
        }
        outcome => outcome.and(Ok(1)),
    }
}

/// Run the arguments as a command, push its reply, and say whether it succeeded.
#[inline]
fn run_command(lua: &mut Stack) -> Checked<bool> {
    session::refuse_if_stopped(lua)?;
    let mut frames = lua.context.session.frames.take();
    frames.clear();
    with_request(lua, |py, client, words| {
        let has_run = dispatch(lua, py, client, words, &mut frames)?;
        match lua.context.session.is_debugged() {
            true => debugger::note_command(lua, words, &frames, has_run),
            false => Ok(()),
        }
    })?;
    lua.set_top(0);
    lua.need_memory(frames.len())?;
    convert::push_reply(lua, &frames)?;
    let succeeded = !frames.starts_with(b"-");
    if frames.capacity() <= LARGEST_KEPT_BUFFER {
        lua.context.session.frames.set(frames);
    }
    Ok(succeeded)
}

/// Says whether the command has run, or something else has answered in its place.
#[inline]
fn dispatch(
    lua: &Stack,
    py: Python,
    client: &Client,
    words: &[&[u8]],
    out: &mut Vec<u8>,
) -> PyResult<bool> {
    let (session, runner) = (&lua.context.session, Runner::new(client.connection.bind(py)));
    let found = runner.engine.get().table.get().find(words).map(Py::get);
    let Some(command) = found.filter(|command| command.accepts(words.len())) else {
        ReplyWriter::new(out, Protocol::default()).error(match found {
            Some(_) => b"ERR Wrong number of args calling Redis command from script",
            None => b"ERR Unknown Redis command called from script",
        });
        let mut stats = runner.engine.get().state.get(py).stats.borrow_mut();
        stats.count_error(out);
        if let Some(command) = found {
            stats.command(command.number).rejected += 1;
        }
        return Ok(false);
    };
    // As with `maxmemory`, a script is refused at its first write, and not halfway.
    if command.flags & flag::DENYOOM != 0
        && !session.has_written.get()
        && let Err(refusal) = room::claim(2 * weight_of(words))
    {
        ReplyWriter::new(out, Protocol::default()).error(refusal.text().as_bytes());
        runner.engine.get().state.get(py).stats.borrow_mut().count_error(out);
        return Ok(false);
    }
    let is_gated = command.flags & runner.unless_served(client.gated_flags, command, words) != 0;
    let admission = if is_gated { Admission::Ask } else { Admission::Granted };
    let commands_before = runner.client.commands.get();
    runner.keyspace.borrow(py).context.effects.withheld_from = session.withheld_from.get();
    let ran = runner.run(words, admission, out);
    runner.keyspace.borrow(py).context.effects.withheld_from = Audience::NONE;
    let has_run = runner.client.commands.get() != commands_before;
    if has_run && command.flags & flag::WRITE != 0 {
        session.has_written.set(true);
    }
    ran.map(|()| has_run)
}

/// Read the arguments as the words of a request.
#[inline]
fn with_request<T>(
    lua: &Stack,
    step: impl FnOnce(Python, &Client, &[&[u8]]) -> PyResult<T>,
) -> Checked<T> {
    let mut numbers = SmallVec::<[(usize, FloatText); 4]>::new();
    let mut words = Arguments::new();
    for position in 1..=lua.top() {
        match lua.value(position) {
            Value::String(word) => words.push(word),
            Value::Number(number) => {
                // Adding zero turns a negative zero into a plain one.
                numbers.push((words.len(), format_float(number + 0.0)));
                words.push(b"");
            }
            _ => {
                let rule = "Lua redis lib command arguments must be strings or integers";
                return Err(Fault::reply(rule));
            }
        }
    }
    if words.is_empty() {
        return Err(Fault::reply("Please specify at least one argument for this redis lib call"));
    }
    for (at, digits) in &numbers {
        words[*at] = digits;
    }
    with_client(lua, |py, client| step(py, client, &words))
}

#[inline]
fn with_client<T>(lua: &Stack, step: impl FnOnce(Python, &Client) -> PyResult<T>) -> Checked<T> {
    let run = lua.context.session.run();
    let client = run.client.as_ref().ok_or(Fault::reply("A library cannot do that as it loads"))?;
    Python::attach(|py| step(py, client)).map_err(|error| session::interrupt(lua, error))
}

fn acl_check_cmd(lua: &mut Stack) -> Results {
    let permitted = with_request(lua, |py, client, words| {
        let table = client.connection.get().engine.get().table.get();
        Ok(match table.find(words) {
            None => Err("Invalid command passed to redis.acl_check_cmd()"),
            Some(command) if !command.get().accepts(words.len()) => {
                Err("Wrong number of args for redis.acl_check_cmd()")
            }
            Some(command) => {
                let (run, question) =
                    (lua.context.session.run(), (command, bytes_list(py, words)?));
                Ok(run.supervisor.call_method1(py, "permits", question)?.is_truthy(py)?)
            }
        })
    })?;
    answer(lua, permitted.map_err(Fault::reply)?)
}

fn only_string<'a>(lua: &'a Stack) -> Option<&'a [u8]> {
    if let (1, Value::String(text)) = (lua.top(), lua.value(1)) { Some(text) } else { None }
}

fn error_reply(lua: &mut Stack) -> Results {
    let text = until_nul(only_string(lua).unwrap_or(WRONG_ARGUMENT.as_bytes()));
    let text = text.strip_prefix(b"-").unwrap_or(text);
    if lua.context.session.is_debugged() {
        debugger::note_error(lua, &[b"-", text].concat());
    }
    convert::push_error(lua, text);
    Ok(1)
}

fn status_reply(lua: &mut Stack) -> Results {
    match only_string(lua) {
        Some(text) => lua.push_tagged("ok", text),
        None => lua.push_tagged("err", WRONG_ARGUMENT),
    }
    Ok(1)
}

fn sha1hex(lua: &mut Stack) -> Results {
    if lua.top() != 1 {
        return Err(Fault::reply("wrong number of arguments"));
    }
    lua.push_string(sha1_hex(lua.text(1).unwrap_or_default()));
    Ok(1)
}

fn only_int(lua: &Stack, function: &str) -> Checked<i32> {
    if lua.top() != 1 {
        return Err(Fault::reply(format!("redis.{function}() requires one argument.")));
    }
    Ok(lua.number(1).unwrap_or(0.0) as i32)
}

fn setresp(lua: &mut Stack) -> Results {
    let protocol = match only_int(lua, "setresp")? {
        2 => Protocol::Resp2,
        3 => Protocol::Resp3,
        _ => return Err(Fault::reply("RESP version must be 2 or 3.")),
    };
    with_client(lua, |py, client| {
        client.connection.get().state.get(py).protocol.set(protocol);
        Ok(0)
    })
}

fn set_repl(lua: &mut Stack) -> Results {
    let targets = only_int(lua, "set_repl")?;
    if targets & !REPL_ALL != 0 {
        return Err(Fault::reply(
            "Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.",
        ));
    }
    let unless = |target, listener: Audience| listener.when(targets & target == 0);
    let withheld_from = unless(REPL_AOF, Audience::LOG) | unless(REPL_REPLICA, Audience::REPLICAS);
    lua.context.session.withheld_from.set(withheld_from);
    Ok(0)
}

fn log(lua: &mut Stack) -> Results {
    if lua.top() < 2 {
        return Err(Fault::reply("redis.log() requires two arguments or more."));
    }
    let level =
        lua.number(1).ok_or(Fault::reply("First argument must be a number (log level)."))?;
    if !(0..LOG_LEVELS.len() as i32).contains(&(level as i32)) {
        return Err(Fault::reply("Invalid log level."));
    }
    let words: Vec<_> = (2..=lua.top()).filter_map(|position| lua.text(position)).collect();
    lua.need_memory(words.iter().map(|word| word.len()).sum())?;
    let run = lua.context.session.run();
    Python::attach(|py| run.supervisor.call_method1(py, "log", (level as i32, words.join(&b' '))))
        .map_err(|error| session::interrupt(lua, error))?;
    Ok(0)
}
