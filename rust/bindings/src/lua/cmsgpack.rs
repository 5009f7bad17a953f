//! The `cmsgpack` library: MessagePack, without its binary and extension types.

use std::ffi::c_int;

use rmp::Marker;
use rmp::encode::{self, ByteBuf};

use super::convert::count_pairs;
use super::native::{Checked, Fault, Results, native};
use super::sandbox::unseal;
use super::stack::{Stack, Value, truncate};

/// A table below this many others is packed as nil, which is also what ends a cycle.
const DEEPEST_PACKED: usize = 16;
const TOO_MANY: &str = "too many return values at once; use unpack_one or unpack_limit instead.";

pub fn push(lua: &mut Stack) {
    lua.push_table(0);
    lua.define(&[
        ("pack", native!(pack)),
        ("unpack", native!(|lua| unpack(lua, 0, 0))),
        ("unpack_one", native!(unpack_one)),
        ("unpack_limit", native!(unpack_limit)),
    ]);
    lua.define_strings(&[("_NAME", "cmsgpack"), ("_VERSION", "lua-cmsgpack 0.4.0")]);
}

fn pack(lua: &mut Stack) -> Results {
    if lua.top() == 0 {
        return Err(Fault::argument(0, "MessagePack pack needs input."));
    }
    let mut out = ByteBuf::new();
    for position in 1..=lua.top() {
        lua.push_copy(position);
        write(lua, 0, &mut out)?;
    }
    lua.push_string(out.as_slice());
    Ok(1)
}

/// Pop a value into `out`. Writing to a `ByteBuf` cannot fail.
fn write(lua: &mut Stack, depth: usize, out: &mut ByteBuf) -> Checked {
    lua.need_memory(out.as_slice().len())?;
    match lua.value(-1) {
        Value::String(bytes) => {
            let _ = encode::write_str_len(out, bytes.len() as u32);
            out.as_mut_vec().extend_from_slice(bytes);
        }
        Value::Number(number) if truncate(number) as f64 == number => {
            let _ = encode::write_sint(out, truncate(number));
        }
        Value::Number(number) if f64::from(number as f32) == number => {
            let _ = encode::write_f32(out, number as f32);
        }
        Value::Number(number) => {
            let _ = encode::write_f64(out, number);
        }
        Value::Boolean(value) => {
            let _ = encode::write_bool(out, value);
        }
        Value::Table if depth < DEEPEST_PACKED => write_table(lua, depth, out)?,
        _ => {
            let _ = encode::write_nil(out);
        }
    }
    lua.pop(1);
    Ok(())
}

fn write_table(lua: &mut Stack, depth: usize, out: &mut ByteBuf) -> Checked {
    lua.need_slots(4, "too many arguments to pack")?;
    let table = lua.top();
    unseal(lua, table);
    let len = count_pairs(lua, table);
    let is_list = (1..=len as c_int).all(|position| {
        let present = lua.get_item(table, position) != Value::Nil;
        lua.pop(1);
        present
    });
    if is_list {
        let _ = encode::write_array_len(out, len as u32);
        for position in 1..=len as c_int {
            lua.get_item(table, position);
            write(lua, depth + 1, out)?;
        }
        return Ok(());
    }
    let _ = encode::write_map_len(out, len as u32);
    lua.push_nil();
    while lua.next(table) {
        lua.push_copy(-2);
        write(lua, depth + 1, out)?;
        write(lua, depth + 1, out)?;
    }
    Ok(())
}

fn unpack_one(lua: &mut Stack) -> Results {
    let offset = lua.optional_int(2)?.unwrap_or(0);
    unpack(lua, 1, offset)
}

fn unpack_limit(lua: &mut Stack) -> Results {
    let (limit, offset) = (lua.int_argument(2)?, lua.optional_int(3)?.unwrap_or(0));
    unpack(lua, limit, offset)
}

/// With a limit or an offset, the values follow the offset to go on from, which is -1 at the end.
fn unpack(lua: &mut Stack, limit: i32, offset: i32) -> Results {
    let input = lua.pinned_argument(1)?;
    let len = input.len();
    if offset < 0 || limit < 0 {
        let text = format!("Invalid request to unpack with offset of {offset} and limit of {len}.");
        return Err(Fault::message(text));
    }
    let rest = input.get(offset as usize..).ok_or_else(|| {
        Fault::message(format!("Start offset {offset} greater than input length {len}."))
    })?;
    let is_whole = limit == 0 && offset == 0;
    let (mut reader, mut count) = (Reader { rest }, 0);
    while !reader.rest.is_empty() && (is_whole || count < limit) {
        reader.push_value(lua)?;
        count += 1;
    }
    if is_whole {
        return Ok(count);
    }
    lua.push_number(if reader.rest.is_empty() { -1.0 } else { (len - reader.rest.len()) as f64 });
    lua.insert(-count - 1);
    Ok(count + 1)
}

struct Reader<'a> {
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    fn take(&mut self, len: u64) -> Checked<&'a [u8]> {
        self.rest.split_off(..len as usize).ok_or(Fault::message("Missing bytes in input."))
    }

    fn bits(&mut self, width: u64) -> Checked<u64> {
        Ok(self.take(width)?.iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    fn push_value(&mut self, lua: &mut Stack) -> Checked {
        lua.need_slots(3, TOO_MANY)?;
        lua.need_memory(0)?;
        let marker = Marker::from_u8(self.bits(1)? as u8);
        let operand = match marker {
            Marker::FixStr(len) | Marker::FixArray(len) | Marker::FixMap(len) => len.into(),
            Marker::FixPos(value) => value.into(),
            Marker::U8 | Marker::I8 | Marker::Str8 => self.bits(1)?,
            Marker::U16 | Marker::I16 | Marker::Str16 | Marker::Array16 | Marker::Map16 => {
                self.bits(2)?
            }
            Marker::U32 | Marker::I32 | Marker::F32 => self.bits(4)?,
            Marker::Str32 | Marker::Array32 | Marker::Map32 => self.bits(4)?,
            Marker::U64 | Marker::I64 | Marker::F64 => self.bits(8)?,
            _ => 0,
        };
        match marker {
            Marker::Null => lua.push_nil(),
            Marker::True | Marker::False => lua.push_boolean(marker == Marker::True),
            // Redis reads the largest unsigned integers as negative, too.
            Marker::FixPos(_)
            | Marker::U8
            | Marker::U16
            | Marker::U32
            | Marker::U64
            | Marker::I64 => lua.push_number(operand as i64 as f64),
            Marker::FixNeg(value) => lua.push_number(value),
            Marker::I8 => lua.push_number(operand as i8),
            Marker::I16 => lua.push_number(operand as i16),
            Marker::I32 => lua.push_number(operand as i32),
            Marker::F32 => lua.push_number(f32::from_bits(operand as u32)),
            Marker::F64 => lua.push_number(f64::from_bits(operand)),
            Marker::FixStr(_) | Marker::Str8 | Marker::Str16 | Marker::Str32 => {
                lua.push_string(self.take(operand)?)
            }
            Marker::FixArray(_) | Marker::Array16 | Marker::Array32 => {
                self.push_table(lua, operand, false)?
            }
            Marker::FixMap(_) | Marker::Map16 | Marker::Map32 => {
                self.push_table(lua, operand, true)?
            }
            _ => return Err(Fault::message("Bad data format in input.")),
        }
        Ok(())
    }

    fn push_table(&mut self, lua: &mut Stack, len: u64, has_keys: bool) -> Checked {
        if !lua.descend(1) {
            return Err(Fault::message("Too many nested tables in input."));
        }
        lua.push_table(0);
        for position in 1..=len {
            if has_keys {
                self.push_value(lua)?
            } else {
                lua.push_number(position as f64)
            }
            self.push_value(lua)?;
            lua.set_pair().map_err(Fault::Bare)?;
        }
        Ok(())
    }
}
