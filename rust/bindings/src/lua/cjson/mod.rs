//! The `cjson` library. Each copy of it keeps its options in a table that its functions share.

mod decode;
mod encode;

use std::ffi::c_int;
use std::ops::RangeInclusive;
use std::ptr;

pub use encode::write_general;

use super::native::{Checked, Fault, Results, native};
use super::sandbox::seal;
use super::stack::{Stack, UPVALUE, Value};

/// The field of a metatable that makes a table an array, even when it is empty.
const ARRAY_MARK: &str = "__is_cjson_array";
const SWITCH: [&str; 2] = ["off", "on"];

/// An option, as its position in the shared table.
#[derive(Clone, Copy)]
enum Setting {
    SparseConvert = 1,
    SparseRatio,
    SparseSafe,
    EncodeDepth,
    DecodeDepth,
    Precision,
    KeepBuffer,
    /// Refuse, write as they are, or write as null.
    EncodeInvalid,
    DecodeInvalid,
    MarkArrays,
}

const DEFAULTS: [i32; 10] = [0, 2, 10, 1000, 1000, 14, 1, 0, 1, 0];
/// After the options, the shared table holds the sealed metatable of decoded arrays.
const ARRAY_METATABLE: c_int = DEFAULTS.len() as c_int + 1;

impl Setting {
    fn get(self, lua: &mut Stack) -> usize {
        lua.get_item(UPVALUE, self as c_int);
        let value = lua.number(-1).unwrap_or_default() as usize;
        lua.pop(1);
        value
    }

    fn set(self, lua: &mut Stack, value: i32) {
        lua.push_number(value);
        lua.set_item(UPVALUE, self as c_int);
    }

    /// Take a number from an argument, if that is given, and push the value in force.
    fn number(self, lua: &mut Stack, position: c_int, range: RangeInclusive<i32>) -> Results {
        if let Some(value) = lua.optional_int(position)? {
            if !range.contains(&value) {
                let (least, most) = range.into_inner();
                return Err(Fault::argument(
                    1,
                    format!("expected integer between {least} and {most}"),
                ));
            }
            self.set(lua, value);
        }
        let value = self.get(lua);
        lua.push_number(value as f64);
        Ok(1)
    }

    /// Likewise for the first argument, which is a boolean or one of some words.
    fn choice(self, lua: &mut Stack, words: &[&str]) -> Results {
        match lua.value(1) {
            Value::Nil => {}
            Value::Boolean(value) => self.set(lua, value.into()),
            _ => {
                let word = String::from_utf8_lossy(lua.string_argument(1)?);
                let index = words.iter().position(|known| *known == word);
                let invalid = || Fault::argument(1, format!("invalid option '{word}'"));
                let index = index.ok_or_else(invalid)?;
                self.set(lua, index as i32);
            }
        }
        match self.get(lua) {
            index @ 0..2 => lua.push_boolean(index == 1),
            index => lua.push_string(words[index]),
        }
        Ok(1)
    }
}

pub fn push(lua: &mut Stack) {
    let functions = [
        ("encode", native!(encode::encode)),
        ("decode", native!(decode::decode)),
        ("new", native!(new)),
        ("encode_sparse_array", native!(encode_sparse_array)),
        ("encode_max_depth", native!(|lua| limit(lua, Setting::EncodeDepth, i32::MAX))),
        ("decode_max_depth", native!(|lua| limit(lua, Setting::DecodeDepth, i32::MAX))),
        ("encode_number_precision", native!(|lua| limit(lua, Setting::Precision, 14))),
        ("encode_keep_buffer", native!(|lua| switch(lua, Setting::KeepBuffer))),
        ("encode_invalid_numbers", native!(encode_invalid_numbers)),
        ("decode_invalid_numbers", native!(|lua| switch(lua, Setting::DecodeInvalid))),
        ("decode_array_with_array_mt", native!(|lua| switch(lua, Setting::MarkArrays))),
    ];
    lua.push_table(0);
    lua.push_table(DEFAULTS.len());
    for (position, value) in (1..).zip(DEFAULTS) {
        lua.push_number(value);
        lua.set_item(-2, position);
    }
    lua.push_table(0);
    lua.push_boolean(true);
    lua.set(-2, ARRAY_MARK);
    seal(lua);
    lua.set_item(-2, ARRAY_METATABLE);
    for (name, function) in functions {
        lua.push_copy(-1);
        lua.push_function(function, 1);
        lua.set(-3, name);
    }
    lua.pop(1);
    lua.push_pointer(ptr::null_mut());
    lua.set(-2, "null");
    lua.define_strings(&[("_NAME", "cjson"), ("_VERSION", "2.1.0")]);
}

fn new(lua: &mut Stack) -> Results {
    push(lua);
    Ok(1)
}

fn take_at_most(lua: &mut Stack, count: c_int) -> Checked {
    if lua.top() > count {
        return Err(Fault::argument(count + 1, "found too many arguments"));
    }
    lua.set_top(count);
    Ok(())
}

fn take_exactly_one(lua: &mut Stack) -> Checked {
    (lua.top() == 1).then_some(()).ok_or(Fault::argument(1, "expected 1 argument"))
}

fn limit(lua: &mut Stack, setting: Setting, most: i32) -> Results {
    take_at_most(lua, 1)?;
    setting.number(lua, 1, 1..=most)
}

fn switch(lua: &mut Stack, setting: Setting) -> Results {
    take_at_most(lua, 1)?;
    setting.choice(lua, &SWITCH)
}

fn encode_invalid_numbers(lua: &mut Stack) -> Results {
    take_at_most(lua, 1)?;
    Setting::EncodeInvalid.choice(lua, &["off", "on", "null"])
}

fn encode_sparse_array(lua: &mut Stack) -> Results {
    take_at_most(lua, 3)?;
    Setting::SparseConvert.choice(lua, &SWITCH)?;
    Setting::SparseRatio.number(lua, 2, 0..=i32::MAX)?;
    Setting::SparseSafe.number(lua, 3, 0..=i32::MAX)?;
    Ok(3)
}
