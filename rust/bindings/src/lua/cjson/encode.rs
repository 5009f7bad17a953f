//! Lua values as JSON. Strings are bytes, and pass unchanged but for their escapes.

use std::ffi::c_int;

use super::{ARRAY_MARK, Setting, take_exactly_one};
use crate::lua::native::{Checked, Fault, Results};
use crate::lua::sandbox::unseal;
use crate::lua::stack::{Stack, Value};

pub fn encode(lua: &mut Stack) -> Results {
    take_exactly_one(lua)?;
    let deepest = Setting::EncodeDepth.get(lua);
    let precision = Setting::Precision.get(lua);
    let mut encoder = Encoder { out: Vec::with_capacity(256), deepest, precision };
    encoder.value(lua, 0)?;
    lua.push_string(encoder.out);
    Ok(1)
}

struct Encoder {
    out: Vec<u8>,
    deepest: usize,
    precision: usize,
}

impl Encoder {
    fn refusal(lua: &Stack, index: c_int, reason: &str) -> Fault {
        Fault::message(format!("Cannot serialise {}: {reason}", lua.type_name(index)))
    }

    /// Write the value on top, and pop it.
    fn value(&mut self, lua: &mut Stack, depth: usize) -> Checked {
        lua.need_memory(self.out.len())?;
        match lua.value(-1) {
            Value::String(text) => self.string(lua, text)?,
            Value::Number(number) => self.number(lua, number)?,
            Value::Boolean(true) => self.out.extend(b"true"),
            Value::Boolean(false) => self.out.extend(b"false"),
            Value::Nil | Value::Pointer(_) => self.out.extend(b"null"),
            Value::Table => self.table(lua, depth + 1)?,
            Value::Function | Value::Other => {
                return Err(Self::refusal(lua, -1, "type not supported"));
            }
        }
        lua.pop(1);
        Ok(())
    }

    fn table(&mut self, lua: &mut Stack, depth: usize) -> Checked {
        let table = lua.top();
        if depth > self.deepest || !lua.descend(6) {
            return Err(Fault::message(format!("Cannot serialise, excessive nesting ({depth})")));
        }
        unseal(lua, table);
        let Some(len) = Self::array_len(lua, table)? else { return self.object(lua, table, depth) };
        self.out.push(b'[');
        for position in 1..=len {
            self.out.extend((position > 1).then_some(b','));
            lua.get_item(table, position);
            self.value(lua, depth)?;
        }
        self.out.push(b']');
        Ok(())
    }

    fn object(&mut self, lua: &mut Stack, table: c_int, depth: usize) -> Checked {
        self.out.push(b'{');
        let start = self.out.len();
        lua.push_nil();
        while lua.next(table) {
            self.out.extend((self.out.len() > start).then_some(b','));
            match lua.value(-2) {
                Value::String(key) => self.string(lua, key)?,
                Value::Number(key) => {
                    self.out.push(b'"');
                    self.number(lua, key)?;
                    self.out.push(b'"');
                }
                _ => return Err(Self::refusal(lua, -2, "table key must be a number or string")),
            }
            self.out.push(b':');
            self.value(lua, depth)?;
        }
        self.out.push(b'}');
        Ok(())
    }

    /// The length of a table that is to be written as an array.
    fn array_len(lua: &mut Stack, table: c_int) -> Checked<Option<c_int>> {
        if lua.push_metatable(table) {
            unseal(lua, lua.top());
            lua.get(-1, ARRAY_MARK);
            let is_marked = lua.is_true(-1);
            lua.pop(2);
            if is_marked {
                return Ok(Some(lua.len(table) as c_int));
            }
        }
        let (mut last, mut items) = (0, 0);
        lua.push_nil();
        while lua.next(table) {
            lua.pop(1);
            match lua.value(-1) {
                Value::Number(key) if key >= 1.0 && key.floor() == key => {
                    last = last.max(key as c_int as usize);
                    items += 1;
                }
                _ => {
                    lua.pop(1);
                    return Ok(None);
                }
            }
        }
        let is_sparse = last > items && {
            let ratio = Setting::SparseRatio.get(lua);
            ratio > 0 && last > items * ratio && last > Setting::SparseSafe.get(lua)
        };
        if is_sparse && Setting::SparseConvert.get(lua) == 0 {
            return Err(Self::refusal(lua, table, "excessively sparse array"));
        }
        Ok((last > 0 && !is_sparse).then_some(last as c_int))
    }

    fn string(&mut self, lua: &Stack, text: &[u8]) -> Checked {
        let is_escaped = |byte: &u8| matches!(byte, ..b' ' | b'"' | b'\\' | b'/' | 0x7f);
        self.out.push(b'"');
        for run in text.split_inclusive(is_escaped) {
            lua.need_memory(self.out.len() + run.len())?;
            let Some((last, plain)) = run.split_last().filter(|(last, _)| is_escaped(last)) else {
                self.out.extend_from_slice(run);
                break;
            };
            self.out.extend_from_slice(plain);
            match b"\"\\/\x08\t\n\x0c\r".iter().position(|byte| byte == last) {
                Some(at) => self.out.extend([b'\\', b"\"\\/btnfr"[at]]),
                None => self.out.extend(format!("\\u{last:04x}").bytes()),
            }
        }
        self.out.push(b'"');
        Ok(())
    }

    fn number(&mut self, lua: &mut Stack, number: f64) -> Checked {
        if number.is_finite() {
            write_general(number, self.precision, &mut self.out);
            return Ok(());
        }
        match Setting::EncodeInvalid.get(lua) {
            0 => return Err(Fault::message("Cannot serialise number: must not be NaN or Inf")),
            1 => self.out.extend(number.to_string().to_ascii_lowercase().bytes()),
            _ => self.out.extend(b"null"),
        }
        Ok(())
    }
}

/// Write a finite number as C's `%.*g` does.
pub fn write_general(number: f64, precision: usize, out: &mut Vec<u8>) {
    let whole = number as i64;
    if whole as f64 == number && whole != 0 && whole.unsigned_abs() < 10u64.pow(precision as u32) {
        return out.extend_from_slice(itoa::Buffer::new().format(whole).as_bytes());
    }
    fn trimmed(digits: &str) -> &str {
        if digits.contains('.') {
            digits.trim_end_matches('0').trim_end_matches('.')
        } else {
            digits
        }
    }
    let scientific = format!("{number:.*e}", precision - 1);
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or_default();
    let exponent: i32 = exponent.parse().unwrap_or_default();
    if (-4..precision as i32).contains(&exponent) {
        let decimals = (precision as i32 - 1 - exponent) as usize;
        out.extend(trimmed(&format!("{number:.decimals$}")).bytes());
    } else {
        out.extend(format!("{}e{exponent:+03}", trimmed(mantissa)).bytes());
    }
}
