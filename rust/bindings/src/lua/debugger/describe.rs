//! Lua values and replies as the debugger shows them.

use std::ffi::c_int;
use std::ops::RangeInclusive;

use russet_core::codec::numbers::format_float;
use russet_core::codec::words::quote;
use russet_net::{Frame, ReplyReader};

use crate::lua::cjson::write_general;
use crate::lua::sandbox::push_contents;
use crate::lua::stack::{Stack, Value};

/// A description is cut short near here. That of a table which holds itself could be endless.
const LONGEST: usize = 1 << 20;
const DEEPEST: usize = 10;

/// Some values on the stack, which stays as it is.
pub fn values(lua: &mut Stack, positions: RangeInclusive<c_int>) -> Vec<u8> {
    let mut text = Text::default();
    for position in positions {
        if !text.0.is_empty() {
            text.add(", ");
        }
        lua.push_copy(position);
        text.value(lua, 0);
    }
    text.finish()
}

pub fn reply(frames: &[u8]) -> Vec<u8> {
    let mut text = Text::default();
    text.reply(&mut ReplyReader::new(frames), 0);
    text.finish()
}

#[derive(Default)]
struct Text(Vec<u8>);

impl Text {
    fn is_full(&self) -> bool {
        self.0.len() > LONGEST
    }

    fn finish(mut self) -> Vec<u8> {
        if self.is_full() {
            self.0.truncate(LONGEST);
            self.0.extend(b" ...");
        }
        self.0
    }

    fn add(&mut self, piece: impl AsRef<[u8]>) {
        if !self.is_full() {
            self.0.extend(piece.as_ref());
        }
    }

    fn quoted(&mut self, bytes: &[u8]) {
        let room = LONGEST.saturating_sub(self.0.len());
        self.add(quote(&bytes[..bytes.len().min(room)]));
    }

    /// Write the value on top, and pop it.
    fn value(&mut self, lua: &mut Stack, depth: usize) {
        let top = lua.top();
        match lua.value(top) {
            _ if depth == DEEPEST || !lua.descend(6) => {
                self.add("<max recursion level reached! Nested table?>")
            }
            Value::Nil => self.add("nil"),
            Value::Boolean(value) => self.add(value.to_string()),
            Value::Number(number) if number.is_finite() => write_general(number, 6, &mut self.0),
            Value::Number(number) => {
                self.add(if number.is_sign_negative() { "-" } else { "" });
                self.add(if number.is_nan() { "nan" } else { "inf" });
            }
            Value::String(bytes) => self.quoted(bytes),
            Value::Table => {
                push_contents(lua, top);
                self.table(lua, depth + 1);
            }
            Value::Pointer(_) => self.add("\"light-userdata@(nil)\""),
            Value::Function | Value::Other => {
                self.add(format!("\"{}@{:p}\"", lua.type_name(top), lua.address(top)))
            }
        }
        lua.set_top(top - 1);
    }

    /// Write the table on top. May leave values above it.
    fn table(&mut self, lua: &mut Stack, depth: usize) {
        let table = lua.top();
        let shows_keys = !is_sequence(lua, table);
        self.add("{");
        lua.push_nil();
        let mut separator = "";
        while !self.is_full() && lua.next(table) {
            self.add(std::mem::replace(&mut separator, "; "));
            if shows_keys {
                self.add("[");
                lua.push_copy(-2);
                self.value(lua, depth);
                self.add("]=");
            }
            self.value(lua, depth);
        }
        self.add("}");
    }

    fn reply(&mut self, reader: &mut ReplyReader, depth: usize) {
        let is_resp3_null = reader.remaining().starts_with(b"_");
        let Some(frame) = reader.next() else { return };
        match frame {
            Frame::Status(text) => self.quoted(&[b"+", text].concat()),
            Frame::Error(text) => self.quoted(&[b"-", text].concat()),
            Frame::Int(value) => self.add(value.to_string()),
            Frame::Bulk(text) | Frame::Verbatim { text, .. } => self.quoted(text),
            Frame::BigNumber(digits) => self.add([b"(big number) ", digits].concat()),
            Frame::Double(value) => self.add([b"(double) ", &format_float(value)[..]].concat()),
            Frame::Boolean(value) => self.add(format!("#{value}")),
            Frame::Null => self.add(if is_resp3_null { "(null)" } else { "NULL" }),
            _ if depth > 4 * DEEPEST => self.skip(reader, frame.items()),
            Frame::Array(len) | Frame::Push(len) => self.items(reader, len, ["[", ",", "]"], depth),
            Frame::Set(len) => self.items(reader, len, ["~(", ",", ")"], depth),
            Frame::Map(len) => self.items(reader, 2 * len, ["{", " => ", "}"], depth),
            Frame::Attribute(len) => {
                self.items(reader, 2 * len, ["|{", " => ", "} "], depth);
                self.reply(reader, depth + 1);
            }
        }
    }

    /// `within_pair` follows the first item, the third and so on.
    fn items(
        &mut self,
        reader: &mut ReplyReader,
        len: usize,
        [open, within_pair, close]: [&str; 3],
        depth: usize,
    ) {
        self.add(open);
        for at in 0..len {
            if self.is_full() {
                return;
            }
            if at > 0 {
                self.add(if at % 2 == 1 { within_pair } else { "," });
            }
            self.reply(reader, depth + 1);
        }
        self.add(close);
    }

    fn skip(&mut self, reader: &mut ReplyReader, mut items: usize) {
        self.add("...");
        while items > 0 {
            items = reader.next().map_or(0, |frame| items - 1 + frame.items());
        }
    }
}

/// Whether a table's keys come as 1, 2, 3 and so on.
fn is_sequence(lua: &mut Stack, table: c_int) -> bool {
    lua.push_nil();
    let mut expected = 1.0;
    while lua.next(table) {
        lua.pop(1);
        if lua.value(-1) != Value::Number(expected) {
            lua.pop(1);
            return false;
        }
        expected += 1.0;
    }
    true
}
