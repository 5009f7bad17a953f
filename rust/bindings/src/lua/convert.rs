//! Replies as Lua values, and Lua values as replies.

use std::ffi::c_int;

use russet_core::codec::resp::{Protocol, ReplyWriter};
use russet_net::{Frame, ReplyReader};

use super::native::{Checked, Fault};
use super::stack::{Stack, Value, truncate, until_nul};

/// Marks the table of an error that the statistics have counted. Scripts can see it in Redis too.
const COUNTED: &str = "ignore_error_stats_update";
const TOO_DEEP: &[u8] = b"ERR reached lua stack limit";
/// A table that holds itself twice would be too deep in more places than could ever be written.
const MOST_CUTS: usize = 100;

/// Push the one reply that `frames` hold.
#[inline]
pub fn push_reply(lua: &mut Stack, frames: &[u8]) -> Checked {
    push_next(lua, &mut ReplyReader::new(frames))
}

/// Push the table of an error, whose first word is its code if it has several.
pub fn push_error(lua: &Stack, text: &[u8]) {
    let (code, message) = match text.iter().position(|&byte| byte == b' ') {
        Some(space) => (&text[..space], &text[space + 1..]),
        None => (&b"ERR"[..], text),
    };
    let start = message.iter().take_while(|byte| b"\r\n".contains(byte)).count();
    lua.push_tagged("err", [code, b" ", trim_line_end(&message[start..])].concat());
}

fn trim_line_end(text: &[u8]) -> &[u8] {
    &text[..text.len() - text.iter().rev().take_while(|byte| b"\r\n".contains(byte)).count()]
}

fn push_next(lua: &mut Stack, reader: &mut ReplyReader) -> Checked {
    let is_resp3_null = reader.remaining().starts_with(b"_");
    match reader.next() {
        Some(Frame::Bulk(bytes)) => lua.push_string(bytes),
        Some(Frame::Int(value)) => lua.push_number(value as f64),
        Some(Frame::Status(text)) => lua.push_tagged("ok", text),
        Some(Frame::Error(text)) => {
            push_error(lua, text);
            lua.push_boolean(true);
            lua.set(-2, COUNTED);
        }
        Some(Frame::Null) if is_resp3_null => lua.push_nil(),
        Some(Frame::Null) | None => lua.push_boolean(false),
        Some(Frame::Boolean(value)) => lua.push_boolean(value),
        Some(Frame::BigNumber(digits)) => lua.push_tagged("big_number", digits),
        Some(Frame::Double(value)) => {
            lua.push_number(value);
            wrap(lua, "double");
        }
        Some(Frame::Verbatim { format, text }) => {
            lua.push_tagged("string", text);
            lua.push_string(format);
            lua.set(-2, "format");
            wrap(lua, "verbatim_string");
        }
        Some(Frame::Array(len) | Frame::Push(len)) => {
            lua.need_slots(8, "the reply is nested too deeply")?;
            lua.push_table(len);
            for position in 1..=len as c_int {
                push_next(lua, reader)?;
                lua.set_item(-2, position);
                lua.need_memory(0)?;
            }
        }
        Some(Frame::Map(len)) => {
            push_pairs(lua, reader, len, true)?;
            wrap(lua, "map");
        }
        Some(Frame::Set(len)) => {
            push_pairs(lua, reader, len, false)?;
            wrap(lua, "set");
        }
        Some(Frame::Attribute(len)) => {
            push_pairs(lua, reader, len, true)?;
            lua.pop(1);
            push_next(lua, reader)?;
        }
    }
    Ok(())
}

fn push_pairs(lua: &mut Stack, reader: &mut ReplyReader, len: usize, has_values: bool) -> Checked {
    lua.need_slots(8, "the reply is nested too deeply")?;
    lua.push_table(0);
    for _ in 0..len {
        push_next(lua, reader)?;
        if has_values {
            push_next(lua, reader)?
        } else {
            lua.push_boolean(true)
        }
        lua.set_pair().map_err(Fault::Bare)?;
        lua.need_memory(0)?;
    }
    Ok(())
}

/// Replace the value on top with a table that holds it under `tag`.
fn wrap(lua: &mut Stack, tag: &str) {
    lua.push_table(0);
    lua.insert(-2);
    lua.set(-2, tag);
}

/// The text of the error table on top, and whether the statistics have counted it.
pub fn read_error(lua: &mut Stack) -> (Vec<u8>, bool) {
    let counted = lua.get(-1, COUNTED) == Value::Boolean(true);
    lua.get(-2, "err");
    let text = lua.text(-1).map_or(&b"ERR unknown error"[..], until_nul).to_vec();
    lua.pop(2);
    (text, counted)
}

/// Writes what a script returns.
pub struct Encoder<'o> {
    /// The most bytes that the reply may take.
    limit: usize,
    /// The protocol that the script has chosen, which decides what a boolean is.
    script_protocol: Protocol,
    out: ReplyWriter<'o>,
    /// About as many bytes as have been written.
    size: usize,
    cuts: usize,
    /// Whether the whole reply is an error that the statistics have counted.
    pub is_counted_error: bool,
}

impl<'o> Encoder<'o> {
    pub fn new(limit: usize, script_protocol: Protocol, out: ReplyWriter<'o>) -> Self {
        Self { limit, script_protocol, out, size: 0, cuts: 0, is_counted_error: false }
    }

    /// Write the value on top. On failure, the error is the reply in place of what was written.
    pub fn write(&mut self, lua: &mut Stack, depth: usize) -> Result<(), &'static [u8]> {
        let value = lua.value(-1);
        self.spend(if let Value::String(bytes) = value { bytes.len() } else { 0 })?;
        match value {
            Value::String(bytes) => self.out.bulk(bytes),
            Value::Number(number) => self.out.int(truncate(number)),
            Value::Boolean(value) if self.script_protocol == Protocol::Resp3 => {
                self.out.boolean(value)
            }
            Value::Boolean(true) => self.out.int(1),
            Value::Table if lua.descend(8) => {
                let table = lua.top();
                self.write_table(lua, table, depth)?;
                lua.set_top(table);
            }
            Value::Table if self.cuts == MOST_CUTS => return Err(TOO_DEEP),
            Value::Table => {
                self.cuts += 1;
                self.out.error(TOO_DEEP);
            }
            _ => self.out.null(),
        }
        Ok(())
    }

    /// Fail if memory has run out for what was written.
    #[inline]
    pub fn check(&self) -> Result<(), &'static [u8]> {
        self.out.check().or(Err(b"OOM the process has no memory for the reply of the script"))
    }

    /// Tables may share their items, so a reply can be far larger than the values behind it.
    fn spend(&mut self, bytes: usize) -> Result<(), &'static [u8]> {
        self.check()?;
        self.size += bytes + 16;
        let fits = self.size <= self.limit;
        fits.then_some(()).ok_or(b"ERR the reply of the script is too large")
    }

    /// Leaves values above the table.
    fn write_table(
        &mut self,
        lua: &mut Stack,
        table: c_int,
        depth: usize,
    ) -> Result<(), &'static [u8]> {
        if has_fields(lua, table) && self.write_tagged(lua, table, depth)? {
            return Ok(());
        }
        lua.set_top(table);
        let mut len = 0;
        while lua.get_item(table, len + 1) != Value::Nil {
            lua.pop(1);
            len += 1;
        }
        lua.pop(1);
        self.out.array(len as usize);
        for position in 1..=len {
            lua.get_item(table, position);
            self.write(lua, depth + 1)?;
            lua.pop(1);
        }
        Ok(())
    }

    /// Write a table that stands for a type of RESP, if it is one.
    fn write_tagged(
        &mut self,
        lua: &mut Stack,
        table: c_int,
        depth: usize,
    ) -> Result<bool, &'static [u8]> {
        if let Value::String(text) = field(lua, table, "err") {
            self.spend(text.len())?;
            self.out.error(trim_line_end(until_nul(text)));
            self.is_counted_error =
                depth == 0 && field(lua, table, COUNTED) == Value::Boolean(true);
        } else if let Value::String(text) = field(lua, table, "ok") {
            self.spend(text.len())?;
            self.out.status(until_nul(text));
        } else if let Value::Number(number) = field(lua, table, "double") {
            self.out.double(number);
        } else if let Value::String(digits) = field(lua, table, "big_number") {
            self.spend(digits.len())?;
            let blank = |&byte: &u8| if b"\r\n".contains(&byte) { b' ' } else { byte };
            self.out.big_number(&digits.iter().map(blank).collect::<Vec<_>>());
        } else if field(lua, table, "verbatim_string") == Value::Table
            && let Value::String(format) = lua.get(table + 1, "format")
            && let Value::String(text) = lua.get(table + 1, "string")
        {
            self.spend(text.len())?;
            let letter = |at| until_nul(format).get(at).copied().unwrap_or(b' ');
            self.out.verbatim(std::array::from_fn(letter), text);
        } else if field(lua, table, "map") == Value::Table {
            self.out.map(count_pairs(lua, table + 1));
            self.write_pairs(lua, table + 1, depth, true)?;
        } else if field(lua, table, "set") == Value::Table {
            self.out.set(count_pairs(lua, table + 1));
            self.write_pairs(lua, table + 1, depth, false)?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn write_pairs(
        &mut self,
        lua: &mut Stack,
        table: c_int,
        depth: usize,
        with_values: bool,
    ) -> Result<(), &'static [u8]> {
        lua.push_nil();
        while lua.next(table) {
            lua.push_copy(-2);
            self.write(lua, depth + 1)?;
            lua.pop(1);
            if with_values {
                self.write(lua, depth + 1)?;
            }
            lua.pop(1);
        }
        Ok(())
    }
}

/// Push `table[name]` in place of all that lies above the table.
fn field<'a>(lua: &'a mut Stack, table: c_int, name: &str) -> Value<'a> {
    lua.set_top(table);
    lua.get(table, name)
}

/// Whether a table may have a key that is a string. For a short list, looking is cheaper than
/// asking for each tag.
fn has_fields(lua: &mut Stack, table: c_int) -> bool {
    lua.push_nil();
    for _ in 0..8 {
        if !lua.next(table) {
            return false;
        }
        lua.pop(1);
        if matches!(lua.value(-1), Value::String(_)) {
            break;
        }
    }
    true
}

pub fn count_pairs(lua: &mut Stack, table: c_int) -> usize {
    let mut count = 0;
    lua.push_nil();
    while lua.next(table) {
        lua.pop(1);
        count += 1;
    }
    count
}
