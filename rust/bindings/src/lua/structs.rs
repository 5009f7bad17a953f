//! The `struct` library: values to and from binary records, by a format such as `>I2c0`.

use std::ffi::c_int;

use super::native::{Checked, Fault, Results, native};
use super::stack::{Stack, truncate, until_nul};

const WIDEST_INTEGER: usize = 32;

pub fn push(lua: &mut Stack) {
    lua.push_table(0);
    lua.define(&[("pack", native!(pack)), ("unpack", native!(unpack)), ("size", native!(size))]);
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Signed,
    Unsigned,
    Float,
    Double,
    Padding,
    /// So many bytes; with a size of 0, a whole string.
    Chars,
    /// A string that ends with a NUL.
    Terminated,
}

#[derive(Clone, Copy)]
struct Field {
    kind: Kind,
    size: usize,
    big_endian: bool,
    alignment: usize,
}

impl Field {
    /// How many bytes come before it, at an offset.
    fn gap(self, offset: usize) -> usize {
        if self.size == 0 || self.kind == Kind::Chars {
            return 0;
        }
        offset.wrapping_neg() & (self.size.min(self.alignment) - 1)
    }

    fn encode(self, bits: u64, out: &mut Vec<u8>) {
        let start = out.len();
        out.extend(bits.to_le_bytes().into_iter().chain(std::iter::repeat(0)).take(self.size));
        if self.big_endian {
            out[start..].reverse();
        }
    }

    fn decode(self, bytes: &[u8]) -> u64 {
        let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        if self.big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) }
    }
}

struct Format<'a> {
    rest: &'a [u8],
    big_endian: bool,
    alignment: usize,
    /// `size` passes over letters and digits that it does not know.
    lenient: bool,
}

impl<'a> Format<'a> {
    fn new(text: &'a [u8], lenient: bool) -> Self {
        let rest = until_nul(text);
        Self { rest, big_endian: cfg!(target_endian = "big"), alignment: 1, lenient }
    }

    fn next_field(&mut self) -> Checked<Option<Field>> {
        while let Some(&letter) = self.rest.split_off_first() {
            let integer = if letter.is_ascii_lowercase() { Kind::Signed } else { Kind::Unsigned };
            let (kind, size) = match letter {
                b'b' | b'B' => (integer, 1),
                b'h' | b'H' => (integer, 2),
                b'l' | b'L' | b'T' => (integer, 8),
                b'i' | b'I' => (integer, self.integer_size()?),
                b'f' => (Kind::Float, 4),
                b'd' => (Kind::Double, 8),
                b'x' => (Kind::Padding, 1),
                b'c' => (Kind::Chars, self.count(1)?),
                b's' => (Kind::Terminated, 0),
                _ => {
                    self.apply_option(letter)?;
                    continue;
                }
            };
            let Self { big_endian, alignment, .. } = *self;
            return Ok(Some(Field { kind, size, big_endian, alignment }));
        }
        Ok(None)
    }

    fn apply_option(&mut self, letter: u8) -> Checked {
        match letter {
            b' ' => {}
            b'<' | b'>' => self.big_endian = letter == b'>',
            b'!' => {
                self.alignment = self.count(8)?;
                if !self.alignment.is_power_of_two() {
                    let text = format!("alignment {} is not a power of 2", self.alignment);
                    return Err(Fault::message(text));
                }
            }
            _ if self.lenient && letter.is_ascii_alphanumeric() => {}
            _ => {
                let text = format!("invalid format option '{}'", char::from(letter));
                return Err(Fault::argument(1, text));
            }
        }
        Ok(())
    }

    fn integer_size(&mut self) -> Checked<usize> {
        match self.count(4)? {
            size @ ..=WIDEST_INTEGER => Ok(size),
            size => Err(Fault::message(format!(
                "integral size {size} is larger than limit of {WIDEST_INTEGER}"
            ))),
        }
    }

    fn count(&mut self, default: usize) -> Checked<usize> {
        let len = self.rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let digits = self.rest.split_off(..len).unwrap_or_default();
        if digits.is_empty() {
            return Ok(default);
        }
        let count = str::from_utf8(digits).ok().and_then(|digits| digits.parse::<i32>().ok());
        count.map(|count| count as usize).ok_or(Fault::message("integral size overflow"))
    }
}

fn pack(lua: &mut Stack) -> Results {
    let mut format = Format::new(lua.string_argument(1)?, false);
    let (mut out, mut position) = (Vec::new(), 1);
    // The first missing value is reported as nil.
    lua.push_nil();
    while let Some(field) = format.next_field()? {
        out.resize(out.len() + field.gap(out.len()), 0);
        position += c_int::from(field.kind != Kind::Padding);
        let number = || lua.number_argument(position);
        match field.kind {
            Kind::Signed | Kind::Unsigned => field.encode(integer_bits(number()?), &mut out),
            Kind::Float => field.encode((number()? as f32).to_bits().into(), &mut out),
            Kind::Double => field.encode(number()?.to_bits(), &mut out),
            Kind::Padding => out.push(0),
            Kind::Chars | Kind::Terminated => {
                let text = lua.string_argument(position)?;
                let size = if field.size == 0 { text.len() } else { field.size };
                // Redis blames the argument after the one at fault.
                let too_short = Fault::argument(position + 1, "string too short");
                out.extend(text.get(..size).ok_or(too_short)?);
                out.extend((field.kind == Kind::Terminated).then_some(0));
            }
        }
        lua.need_memory(out.len())?;
    }
    lua.push_string(out);
    Ok(1)
}

fn integer_bits(number: f64) -> u64 {
    match number {
        ..0.0 => truncate(number) as u64,
        _ if number >= u64::MAX as f64 => 0,
        _ => number as u64,
    }
}

/// Gives the values, and then the position of the first byte that was not read.
fn unpack(lua: &mut Stack) -> Results {
    let (format, data) = (lua.pinned_argument(1)?, lua.pinned_argument(2)?);
    let mut format = Format::new(&format, false);
    let too_short = || Fault::argument(2, "data string too short");
    let mut offset = match lua.optional_int(3)?.unwrap_or(1) {
        0 => return Err(Fault::argument(3, "offset must be 1 or greater")),
        start => (start as usize) - 1,
    };
    let base = lua.top();
    while let Some(field) = format.next_field()? {
        offset = offset.saturating_add(field.gap(offset));
        let rest = data.get(offset..).ok_or_else(too_short)?;
        let mut bytes = rest.get(..field.size).ok_or_else(too_short)?;
        lua.need_slots(2, "too many results")?;
        match field.kind {
            Kind::Signed => {
                let unused = 64 - 8 * field.size.clamp(1, 8);
                lua.push_number(((field.decode(bytes) << unused) as i64 >> unused) as f64);
            }
            Kind::Unsigned => lua.push_number(field.decode(bytes) as f64),
            Kind::Float => lua.push_number(f32::from_bits(field.decode(bytes) as u32)),
            Kind::Double => lua.push_number(f64::from_bits(field.decode(bytes))),
            Kind::Padding => {}
            Kind::Chars => {
                if field.size == 0 {
                    let size = lua.number(-1).filter(|_| lua.top() > base);
                    let size = size.ok_or(Fault::message("format 'c0' needs a previous size"))?;
                    lua.pop(1);
                    bytes = rest.get(..truncate(size) as usize).ok_or_else(too_short)?;
                }
                lua.push_string(bytes);
            }
            Kind::Terminated => {
                let text = until_nul(rest);
                let unfinished = Fault::message("unfinished string in data");
                bytes = rest.get(..=text.len()).ok_or(unfinished)?;
                lua.push_string(text);
            }
        }
        offset += bytes.len();
    }
    lua.push_number((offset as i64 + 1) as f64);
    Ok(lua.top() - base)
}

fn size(lua: &mut Stack) -> Results {
    let (mut format, mut size) = (Format::new(lua.string_argument(1)?, true), 0);
    while let Some(field) = format.next_field()? {
        match (field.kind, field.size) {
            (Kind::Terminated, _) => {
                return Err(Fault::argument(1, "option 's' has no fixed size"));
            }
            (Kind::Chars, 0) => return Err(Fault::argument(1, "option 'c0' has no fixed size")),
            _ => size += field.gap(size) + field.size,
        }
    }
    lua.push_number(size as f64);
    Ok(1)
}
