//! What the sandbox changes in Lua's standard library. Each `amend` works on the table on top.

use std::ffi::{CString, c_int};

use super::native::{Checked, Fault, PROCEED, Results, native};
use super::nesting;
use super::sandbox::{READ_ONLY, is_plain_seal, push_contents, unseal};
use super::session;
use super::stack::{ALL_RESULTS, Stack, UPVALUE, Value, until_nul};

/// Lua's matcher recurses for each repetition and capture of a pattern, and sets no limit itself.
/// This is a generous figure for the stack that it takes each time.
const BYTES_A_BRANCH: usize = 192;
/// The matcher takes no more for such a pattern than any call may.
const LONGEST_UNCHECKED_PATTERN: usize = 64;

pub fn amend_base(lua: &mut Stack) {
    lua.guard(&[
        ("getmetatable", native!(hide_seal)),
        ("next", native!(see_through_seal)),
        ("rawget", native!(see_through_seal)),
        ("rawset", native!(refuse_sealed)),
        ("setfenv", native!(refuse_shared_environment)),
        ("setmetatable", native!(refuse_sealed)),
        ("xpcall", native!(guard_handler)),
    ]);
    lua.get(-1, "next");
    lua.push_function(native!(pairs), 1);
    lua.set(-2, "pairs");
    lua.define(&[
        ("load", native!(load)),
        ("loadstring", native!(loadstring)),
        ("pcall", native!(pcall)),
        ("unpack", native!(unpack)),
    ]);
}

pub fn amend_coroutine(lua: &mut Stack) {
    // A new coroutine counts its instructions afresh, so a tree of short ones would miss the hook.
    let check = native!(|lua| session::check_in(lua).and(PROCEED));
    lua.guard(&[("create", check), ("wrap", check)]);
}

pub fn amend_os(lua: &mut Stack) {
    lua.push_table(0);
    lua.get(-2, "clock");
    lua.set(-2, "clock");
    lua.replace(-2);
}

pub fn amend_string(lua: &mut Stack) {
    let check = native!(check_pattern);
    lua.guard(&[("gmatch", check), ("gsub", check), ("match", check)]);
    lua.get(-1, "gmatch");
    lua.set(-2, "gfind");
    lua.guard(&[(
        "find",
        native!(|lua| if lua.is_true(4) { PROCEED } else { check_pattern(lua) }),
    )]);
    lua.define(&[("rep", native!(repeat))]);
}

pub fn amend_table(lua: &mut Stack) {
    let refuse = native!(refuse_sealed);
    lua.guard(&[("insert", refuse), ("foreach", native!(see_through_seal))]);
}

fn see_through_seal(lua: &mut Stack) -> Results {
    unseal(lua, 1);
    PROCEED
}

fn hide_seal(lua: &mut Stack) -> Results {
    if !is_plain_seal(lua, 1) {
        return PROCEED;
    }
    lua.push_nil();
    Ok(1)
}

/// Level 0 stands for the globals of every script that follows.
fn refuse_shared_environment(lua: &mut Stack) -> Results {
    if lua.number(1) == Some(0.0) { Err(Fault::Bare(READ_ONLY)) } else { PROCEED }
}

fn refuse_sealed(lua: &mut Stack) -> Results {
    if push_contents(lua, 1) { Err(Fault::Bare(READ_ONLY)) } else { PROCEED }
}

fn pairs(lua: &mut Stack) -> Results {
    lua.table_argument(1)?;
    lua.push_copy(UPVALUE);
    if push_contents(lua, 1) {
        lua.pop(1);
    } else {
        // The stock `next`, which the guarded one wraps, is faster.
        lua.push_upvalue(-1);
    }
    lua.push_copy(1);
    lua.push_nil();
    Ok(3)
}

/// Gives the text of an error reply rather than its table, as scripts written for Redis expect.
fn pcall(lua: &mut Stack) -> Results {
    if lua.top() == 0 {
        return Err(Fault::argument(1, "value expected"));
    }
    lua.push_boolean(true);
    lua.insert(1);
    if lua.call(lua.top() - 2, ALL_RESULTS, 0) {
        return Ok(lua.top());
    }
    lua.push_boolean(false);
    if lua.value(2) != Value::Table {
        lua.push_copy(2);
    } else if !matches!(lua.get(2, "err"), Value::String(_) | Value::Number(_)) {
        lua.pop(1);
        lua.push_copy(2);
    }
    Ok(2)
}

/// The error that stops a script comes from the hook, and no hook could stop a handler of that one.
fn guard_handler(lua: &mut Stack) -> Results {
    if lua.value(2) == Value::Function {
        lua.set_top(2);
        lua.push_function(native!(handle_unless_stopped), 1);
    }
    PROCEED
}

fn handle_unless_stopped(lua: &mut Stack) -> Results {
    lua.set_top(1);
    if !lua.context.session.is_stopped() {
        lua.push_copy(UPVALUE);
        lua.insert(1);
        if !lua.call(1, 1, 0) {
            lua.push_string("error in error handling");
        }
    }
    Ok(1)
}

/// The stock function counts in 32 bits, which overflow (CVE-2025-46817).
fn unpack(lua: &mut Stack) -> Results {
    lua.table_argument(1)?;
    let first = lua.optional_int(2)?.unwrap_or(1);
    let last = lua.optional_int(3)?.unwrap_or_else(|| lua.len(1) as i32);
    let count = c_int::try_from((i64::from(last) - i64::from(first) + 1).max(0))
        .ok()
        .filter(|&count| lua.reserve(count))
        .ok_or(Fault::message("too many results to unpack"))?;
    for position in first..=last {
        lua.get_item(1, position);
    }
    Ok(count)
}

fn loadstring(lua: &mut Stack) -> Results {
    let source = lua.string_argument(1)?;
    Ok(compile(lua, source, &chunk_name(lua, source)?))
}

/// Gathers the whole text first, so that no script runs while the parser does.
fn load(lua: &mut Stack) -> Results {
    let name = chunk_name(lua, b"=(load)")?;
    if lua.value(1) != Value::Function {
        return Err(lua.mismatch(1, "function"));
    }
    let mut source = Vec::new();
    loop {
        lua.set_top(1);
        lua.push_copy(1);
        if !lua.call(0, 1, 0) {
            return Ok(failed(lua));
        }
        match lua.text(-1) {
            Some(piece @ [_, ..]) => {
                lua.need_memory(source.len() + piece.len())?;
                source.extend_from_slice(piece);
            }
            None if lua.value(-1) != Value::Nil => {
                lua.push_string("reader function must return a string");
                return Ok(failed(lua));
            }
            _ => return Ok(compile(lua, &source, &name)),
        }
    }
}

fn chunk_name(lua: &Stack, default: &[u8]) -> Checked<CString> {
    let name = if lua.value(2) == Value::Nil { default } else { lua.string_argument(2)? };
    Ok(CString::new(until_nul(name)).unwrap_or_default())
}

fn compile(lua: &Stack, source: &[u8], name: &CString) -> c_int {
    if lua.compile(source, name) { 1 } else { failed(lua) }
}

/// Return nil and the message on top.
fn failed(lua: &Stack) -> c_int {
    lua.push_nil();
    lua.insert(-2);
    2
}

fn check_pattern(lua: &mut Stack) -> Results {
    if let Value::String(pattern) = lua.value(2)
        && pattern.len() > LONGEST_UNCHECKED_PATTERN
        && !nesting::may_take(count_branches(pattern) * BYTES_A_BRANCH)
    {
        return Err(Fault::message("pattern too complex"));
    }
    PROCEED
}

fn count_branches(pattern: &[u8]) -> usize {
    pattern.iter().filter(|byte| b"?*+-()".contains(byte)).count()
}

/// The stock function learns that a result is too long only by building it.
fn repeat(lua: &mut Stack) -> Results {
    let text = lua.string_argument(1)?;
    let times = lua.number_argument(2)? as usize;
    lua.need_memory(text.len().saturating_mul(times))?;
    lua.push_string(if text.is_empty() { Vec::new() } else { text.repeat(times) });
    Ok(1)
}
