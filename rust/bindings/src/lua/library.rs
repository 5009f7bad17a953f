//! `redis.register_function`, which is all that a library may do as it loads, apart from logging.

use std::ffi::c_int;

use super::api;
use super::native::{Checked, Fault, Results, native};
use super::stack::{Stack, Value};

/// What a script may declare about itself, in the order in which FUNCTION LIST gives them.
pub const FLAGS: [&str; 5] =
    ["no-writes", "allow-oom", "allow-stale", "no-cluster", "allow-cross-slot-keys"];

pub const NAME_RULE: &str = "Library names can only contain letters, numbers, or underscores(_) \
    and must be at least one character long";

pub struct Registration {
    pub name: Vec<u8>,
    pub description: Option<Vec<u8>>,
    pub flags: Vec<&'static str>,
    /// The function's reference in the registry.
    pub callback: c_int,
}

/// The arguments of a call, with the callback's place on the stack.
#[derive(Default)]
struct Declared {
    name: Option<Vec<u8>>,
    description: Option<Vec<u8>>,
    flags: Vec<&'static str>,
    callback: Option<c_int>,
}

pub fn push_api(lua: &mut Stack, version: [u8; 3]) {
    api::push_common(lua, version);
    lua.define(&[("register_function", native!(register_function))]);
}

pub fn is_name(name: &[u8]) -> bool {
    !name.is_empty() && name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn register_function(lua: &mut Stack) -> Results {
    let session = &lua.context.session;
    if session.run().client.is_some() {
        let rule = "redis.register_function can only be called on FUNCTION LOAD command";
        return Err(Fault::reply(rule));
    }
    let declared = match lua.top() {
        1 => read_named(lua)?,
        2 => read_positional(lua)?,
        _ => return Err(Fault::reply("wrong number of arguments to redis.register_function")),
    };
    let missing =
        |what| Fault::reply(format!("redis.register_function must get a {what} argument"));
    let name = declared.name.ok_or_else(|| missing("function name"))?;
    let callback = declared.callback.ok_or_else(|| missing("callback"))?;
    if !is_name(&name) {
        return Err(Fault::reply(NAME_RULE));
    }
    let mut registered = session.registered.borrow_mut();
    if registered.iter().any(|other| other.name.eq_ignore_ascii_case(&name)) {
        return Err(Fault::reply("Function already exists in the library"));
    }
    let sizes =
        registered.iter().map(|r| r.name.len() + r.description.as_ref().map_or(0, Vec::len));
    lua.need_memory(sizes.sum())?;
    lua.push_copy(callback);
    let Declared { description, flags, .. } = declared;
    registered.push(Registration { name, description, flags, callback: lua.keep() });
    Ok(0)
}

fn read_positional(lua: &mut Stack) -> Checked<Declared> {
    let wrong = |which, kind| {
        Fault::reply(format!("{which} argument to redis.register_function must be a {kind}"))
    };
    let name = lua.text(1).ok_or_else(|| wrong("first", "string"))?;
    if lua.value(2) != Value::Function {
        return Err(wrong("second", "function"));
    }
    Ok(Declared { name: Some(name.to_vec()), callback: Some(2), ..Declared::default() })
}

fn read_named(lua: &mut Stack) -> Checked<Declared> {
    const CALLBACK: c_int = 2;
    if lua.value(1) != Value::Table {
        return Err(Fault::reply(
            "calling redis.register_function with a single argument is only applicable to Lua \
             table (representing named arguments).",
        ));
    }
    let wrong = |which, kind| {
        Fault::reply(format!("{which} argument given to redis.register_function must be a {kind}"))
    };
    let mut declared = Declared::default();
    lua.set_top(CALLBACK);
    lua.push_nil();
    while lua.next(1) {
        let key = match lua.value(-2) {
            Value::String(key) => key.to_ascii_lowercase(),
            Value::Number(_) => Vec::new(),
            _ => {
                let rule = "named argument key given to redis.register_function is not a string";
                return Err(Fault::reply(rule));
            }
        };
        match &key[..] {
            b"function_name" => {
                let name = lua.text(-1).ok_or_else(|| wrong("function_name", "string"))?;
                declared.name = Some(name.to_vec());
            }
            b"callback" if lua.value(-1) == Value::Function => {
                lua.replace(CALLBACK);
                declared.callback = Some(CALLBACK);
            }
            b"callback" => return Err(wrong("callback", "function")),
            b"description" => {
                let text = lua.text(-1).ok_or_else(|| wrong("description", "string"))?;
                declared.description = Some(text.to_vec());
            }
            b"flags" => declared.flags = read_flags(lua)?,
            _ => return Err(Fault::reply("unknown argument given to redis.register_function")),
        }
        lua.set_top(CALLBACK + 1);
    }
    Ok(declared)
}

fn read_flags(lua: &mut Stack) -> Checked<Vec<&'static str>> {
    if lua.value(-1) != Value::Table {
        return Err(Fault::reply(
            "flags argument to redis.register_function must be a table representing function flags",
        ));
    }
    let mut given = [false; FLAGS.len()];
    for position in 1.. {
        if lua.get_item(-1, position) == Value::Nil {
            break;
        }
        let word = lua.text(-1).unwrap_or_default();
        let known = FLAGS.iter().position(|flag| flag.as_bytes().eq_ignore_ascii_case(word));
        given[known.ok_or(Fault::reply("unknown flag given"))?] = true;
        lua.pop(1);
    }
    Ok(FLAGS.into_iter().zip(given).filter_map(|(flag, given)| given.then_some(flag)).collect())
}
