//! The globals that scripts see, none of which they can change.
//!
//! Stock Lua has no read-only tables. A *sealed* table is an empty one whose hidden metatable reads
//! from the real one and refuses writes. `stdlib` makes the raw functions see through it.

use std::ffi::{c_int, c_void};
use std::ptr;

use mlua_sys as ffi;

use super::native::{Fault, Results, native};
use super::stack::{GLOBALS, REGISTRY, Stack, Value};
use super::{api, bit, cjson, cmsgpack, library, random, stdlib, structs};

pub const READ_ONLY: &str = "Attempt to modify a readonly table";
/// The first item of a seal's metatable. Scripts cannot make such a value.
const SEAL: *mut c_void = ptr::dangling_mut();
const REMOVED: [&str; 3] = ["dofile", "loadfile", "print"];
/// Removed too, unless `lua-enable-deprecated-api` asks for them.
const DEPRECATED: [&str; 3] = ["getfenv", "newproxy", "setfenv"];

/// A global's name, and what builds its table.
type Library = (&'static str, fn(&mut Stack));

/// Where the registry holds the two sets of globals.
#[derive(Clone, Copy)]
pub struct Environments {
    /// What a script or a function sees.
    pub running: c_int,
    /// What a library sees while it registers its functions.
    pub loading: c_int,
}

/// Set up a new state's globals. `version` is that of the Redis which the store reports itself as.
pub fn build(lua: &mut Stack, version: [u8; 3], has_deprecated_api: bool) -> Environments {
    for open in [
        ffi::luaopen_base,
        ffi::luaopen_table,
        ffi::luaopen_string,
        ffi::luaopen_math,
        ffi::luaopen_os,
    ] {
        lua.push_function(open, 0);
        assert!(lua.call(0, 0, 0), "the standard libraries fit in a new state");
    }
    lua.push_copy(GLOBALS);
    stdlib::amend_base(lua);
    for name in REMOVED.iter().chain(if has_deprecated_api { &[][..] } else { &DEPRECATED }) {
        lua.push_nil();
        lua.set(-2, name);
    }
    add_libraries(lua);
    api::push(lua, version);
    add_api(lua);
    refuse_unknown_names(lua);
    seal_strings(lua);

    lua.push_copy(-1);
    let running = lua.keep();
    seal(lua);
    lua.push_metatable(-1);
    lua.push_function(native!(refuse_unknown_name), 0);
    show_as_metatable(lua);
    lua.pop(1);
    lua.push_copy(-1);
    lua.set(GLOBALS, "_G");
    lua.replace(GLOBALS);

    lua.push_table(0);
    library::push_api(lua, version);
    refuse_unknown_names(lua);
    add_api(lua);
    refuse_unknown_names(lua);
    let loading = lua.keep();
    lua.collect_garbage();
    Environments { running, loading }
}

/// Make the globals read from one of the environments.
pub fn switch_to(lua: &mut Stack, environment: c_int) {
    lua.push_metatable(GLOBALS);
    lua.get_item(REGISTRY, environment);
    lua.set(-2, "__index");
    lua.pop(1);
}

/// If a value is a sealed table, push the real one.
#[inline]
pub fn push_contents(lua: &mut Stack, position: c_int) -> bool {
    if position > lua.top() || !lua.push_metatable(position) {
        return false;
    }
    let is_sealed = lua.get_item(-1, 1) == Value::Pointer(SEAL);
    lua.pop(1);
    if is_sealed {
        lua.get(-1, "__index");
        lua.insert(-2);
    }
    lua.pop(1);
    is_sealed
}

/// If a value is a sealed table, put the real one in its place.
#[inline]
pub fn unseal(lua: &mut Stack, position: c_int) {
    if push_contents(lua, position) {
        lua.replace(position);
    }
}

/// Whether a value is a sealed table that scripts are to think has no metatable.
pub fn is_plain_seal(lua: &mut Stack, position: c_int) -> bool {
    let top = lua.top();
    let is_plain = push_contents(lua, position)
        && lua.push_metatable(position)
        && lua.get(-1, "__metatable") == Value::Boolean(false);
    lua.set_top(top);
    is_plain
}

/// Add the libraries to the globals on top, sealed.
fn add_libraries(lua: &mut Stack) {
    let amended: [Library; 5] = [
        ("coroutine", stdlib::amend_coroutine),
        ("math", random::amend_math),
        ("os", stdlib::amend_os),
        ("string", stdlib::amend_string),
        ("table", stdlib::amend_table),
    ];
    for (name, amend) in amended {
        lua.get(-1, name);
        amend(lua);
        seal(lua);
        lua.set(-2, name);
    }
    let added: [Library; 4] = [
        ("bit", bit::push),
        ("cjson", cjson::push),
        ("cmsgpack", cmsgpack::push),
        ("struct", structs::push),
    ];
    for (name, push) in added {
        push(lua);
        seal(lua);
        lua.set(-2, name);
    }
}

/// Pop a table into the globals beneath it, sealed, under both of its names.
fn add_api(lua: &mut Stack) {
    seal(lua);
    lua.push_copy(-1);
    lua.set(-3, "redis");
    lua.set(-2, "server");
}

/// Replace the table on top with its seal.
pub fn seal(lua: &mut Stack) {
    lua.push_table(0);
    lua.push_table(1);
    lua.push_pointer(SEAL);
    lua.set_item(-2, 1);
    lua.push_copy(-3);
    lua.set(-2, "__index");
    lua.push_boolean(false);
    lua.set(-2, "__metatable");
    lua.define(&[("__newindex", native!(|_| Err(Fault::message(READ_ONLY))))]);
    lua.set_metatable(-2);
    lua.replace(-2);
}

/// Strings share one metatable, and are the only basic type that has any.
fn seal_strings(lua: &mut Stack) {
    lua.get(-1, "string");
    lua.push_string("");
    lua.push_metatable(-1);
    lua.push_copy(-3);
    show_as_metatable(lua);
    lua.pop(3);
}

/// Pop a value, and hide the metatable beneath it: `getmetatable` gives a sealed `{__index = value}`.
fn show_as_metatable(lua: &mut Stack) {
    lua.push_table(0);
    lua.insert(-2);
    lua.set(-2, "__index");
    seal(lua);
    lua.set(-2, "__metatable");
}

fn refuse_unknown_names(lua: &mut Stack) {
    lua.push_table(0);
    lua.define(&[("__index", native!(refuse_unknown_name))]);
    lua.set_metatable(-2);
}

fn refuse_unknown_name(lua: &mut Stack) -> Results {
    Err(Fault::message(match lua.text(2).map(String::from_utf8_lossy) {
        Some(name) => format!("Script attempted to access nonexistent global variable '{name}'"),
        None => "Second argument to luaProtectedTableError must be a string or number".into(),
    }))
}
