//! Values as the frames of a reply.

use russet_core::Result;
use russet_core::codec::resp::ReplyWriter;
use russet_core::types::json::{JsonRef, Number, Printer, deeper};

/// How far the FORMAT option turns values into RESP3's own types. The rest is JSON text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Expansion {
    Nothing,
    /// Numbers, booleans and nulls that are themselves matches.
    Scalars,
    Everything,
}

impl Expansion {
    pub fn named(format: &str) -> Self {
        match format {
            "EXPAND1" => Self::Scalars,
            "EXPAND" => Self::Everything,
            _ => Self::Nothing,
        }
    }

    pub fn write(self, out: &mut ReplyWriter, printer: &mut Printer, value: JsonRef) -> Result<()> {
        match (self, value) {
            (Self::Everything, _) => expanded(out, value),
            (Self::Scalars, JsonRef::Null | JsonRef::Bool(_) | JsonRef::Number(..)) => {
                expanded(out, value);
            }
            _ => out.bulk(printer.text(|printer| printer.value(value))?),
        }
        out.check()
    }
}

pub fn number(out: &mut ReplyWriter, number: Number) {
    if let Number::Int(integer) = number { out.int(integer) } else { out.double(number.as_f64()) }
}

pub fn count(out: &mut ReplyWriter, count: usize) {
    out.int(count as i64);
}

fn expanded(out: &mut ReplyWriter, value: JsonRef) {
    match value {
        JsonRef::Null => out.null(),
        JsonRef::Bool(flag) => out.boolean(flag),
        JsonRef::Number(value, _) => number(out, value),
        JsonRef::String(string) => out.bulk(string),
        JsonRef::Array(array) => {
            out.array(array.len());
            deeper(|| array.iter().for_each(|element| expanded(out, element)));
        }
        JsonRef::Object(object) => {
            out.map(object.len());
            for (name, member) in object.iter() {
                out.bulk(name);
                deeper(|| expanded(out, member));
            }
        }
    }
}

/// JSON.RESP's form, which needs only RESP2's types: a container starts with its bracket.
pub fn bracketed(out: &mut ReplyWriter, value: JsonRef) {
    match value {
        JsonRef::Bool(flag) => out.status(if flag { b"true" } else { b"false" }),
        JsonRef::Array(array) => {
            out.array(1 + array.len());
            out.status(b"[");
            deeper(|| array.iter().for_each(|element| bracketed(out, element)));
        }
        JsonRef::Object(object) => {
            out.array(1 + 2 * object.len());
            out.status(b"{");
            for (name, member) in object.iter() {
                out.bulk(name);
                deeper(|| bracketed(out, member));
            }
        }
        _ => expanded(out, value),
    }
}
