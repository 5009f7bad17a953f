//! A document as CBOR (RFC 8949), with RFC 8746's tags for uniform arrays. RedisJSON saves this, and
//! only ever with definite lengths.

use half::f16;

use super::builder::{Builder, Piece, Uniformity};
use super::number::{Cell, Number};
use super::value::JsonRef;
use super::{Json, MOST_LEVELS, deeper};
use crate::{Error, Result};

const UNSIGNED: u8 = 0x00;
const NEGATIVE: u8 = 0x20;
const BYTES: u8 = 0x40;
const TEXT: u8 = 0x60;
const ARRAY: u8 = 0x80;
const MAP: u8 = 0xA0;
const TAG: u8 = 0xC0;
const FALSE: u8 = 0xF4;
const TRUE: u8 = 0xF5;
const NULL: u8 = 0xF6;
const FLOATS: [(u8, Cell); 3] = [(0xF9, Cell::F16), (0xFA, Cell::F32), (0xFB, Cell::F64)];
/// In the order of [`Cell::ALL`]. The RFC has no tag for BF16, so that one is RedisJSON's own.
const ARRAY_TAGS: [u64; 12] = [72, 64, 77, 69, 78, 70, 79, 71, 84, 0x10000, 85, 86];
const BLOCK: usize = 64 << 10;

const CUT_SHORT: Error = Error::new("it is cut short");
const NOT_JSON: Error = Error::new("it holds something that JSON lacks");
pub const TOO_DEEP: Error = Error::new("it is nested too deeply");

/// Give the encoding in blocks, whose bounds depend only on the value.
pub fn encode(value: JsonRef, emit: &mut dyn FnMut(&[u8])) {
    let mut encoder = Encoder { block: Vec::with_capacity(value.size().min(BLOCK) + 64), emit };
    encoder.value(value);
    encoder.flush();
}

struct Encoder<'a> {
    block: Vec<u8>,
    emit: &'a mut dyn FnMut(&[u8]),
}

impl Encoder<'_> {
    fn value(&mut self, value: JsonRef) {
        match value {
            JsonRef::Null => self.put(&[NULL]),
            JsonRef::Bool(flag) => self.put(&[if flag { TRUE } else { FALSE }]),
            JsonRef::Number(Number::Int(int @ ..0), _) => self.head(NEGATIVE, !int as u64),
            JsonRef::Number(Number::Int(int), _) => self.head(UNSIGNED, int as u64),
            JsonRef::Number(Number::Big(big), _) => self.head(UNSIGNED, big),
            JsonRef::Number(float, _) => {
                let narrowest = FLOATS.into_iter().find(|(_, cell)| cell.holds(float));
                let (initial, cell) = narrowest.expect("a double holds any float");
                self.sized(initial, cell.bits(float), cell.width());
            }
            JsonRef::String(string) => self.text(string),
            JsonRef::Object(object) => {
                self.head(MAP, object.len() as u64);
                for (name, member) in object.iter() {
                    self.text(name);
                    deeper(|| self.value(member));
                }
            }
            JsonRef::Array(array) => {
                let Some(cell) = array.cell() else {
                    self.head(ARRAY, array.len() as u64);
                    return deeper(|| array.iter().for_each(|element| self.value(element)));
                };
                self.head(TAG, ARRAY_TAGS[cell as usize]);
                self.head(BYTES, (array.len() * cell.width()) as u64);
                for number in array.runs().flat_map(|(packing, run)| packing.read_all(run)) {
                    self.put(&cell.bits(number).to_le_bytes()[..cell.width()]);
                }
            }
        }
    }

    fn text(&mut self, text: &[u8]) {
        self.head(TEXT, text.len() as u64);
        text.chunks(BLOCK).for_each(|chunk| self.put(chunk));
    }

    fn head(&mut self, major: u8, argument: u64) {
        match argument {
            ..24 => self.put(&[major | argument as u8]),
            24..0x100 => self.sized(major | 24, argument, 1),
            0x100..0x1_0000 => self.sized(major | 25, argument, 2),
            0x1_0000..0x1_0000_0000 => self.sized(major | 26, argument, 4),
            _ => self.sized(major | 27, argument, 8),
        }
    }

    fn sized(&mut self, initial: u8, argument: u64, width: usize) {
        self.put(&[initial]);
        self.put(&argument.to_be_bytes()[size_of::<u64>() - width..]);
    }

    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        if self.block.len() >= BLOCK {
            self.flush();
        }
        self.block.extend_from_slice(bytes);
    }

    fn flush(&mut self) {
        (self.emit)(&self.block);
        self.block.clear();
    }
}

/// The bytes may be damaged in any way.
pub fn decode(bytes: &[u8]) -> Result<Json> {
    let mut decoder = Decoder { rest: bytes, builder: Builder::new(bytes.len()) };
    let root = decoder.value(0)?;
    if decoder.rest.is_empty() { Ok(decoder.builder.finish(root)) } else { Err(NOT_JSON) }
}

struct Decoder<'a> {
    rest: &'a [u8],
    builder: Builder,
}

impl<'a> Decoder<'a> {
    fn value(&mut self, depth: usize) -> Result<Piece> {
        let (initial, argument) = self.head()?;
        let float = match initial {
            0xF9 => f16::from_bits(argument as u16).to_f64(),
            0xFA => f32::from_bits(argument as u32).into(),
            0xFB => f64::from_bits(argument),
            NULL => return self.builder.scalar(JsonRef::Null),
            FALSE | TRUE => return self.builder.scalar(JsonRef::Bool(initial == TRUE)),
            _ => return self.sized_value(initial & 0xE0, argument, depth),
        };
        finite(Number::Float(float)).map(Piece::Number)
    }

    fn sized_value(&mut self, major: u8, argument: u64, depth: usize) -> Result<Piece> {
        match major {
            UNSIGNED => Ok(Piece::Number(argument.into())),
            NEGATIVE => Ok(Piece::Number(Number::Int(!i64::try_from(argument).or(Err(NOT_JSON))?))),
            TEXT => self.text(argument).and_then(|text| self.builder.scalar(JsonRef::String(text))),
            ARRAY | MAP | TAG if depth == MOST_LEVELS => Err(TOO_DEEP),
            ARRAY => deeper(|| {
                // Not `Undecided`: an array must round its numbers after a reload as it did before.
                let mut array = self.builder.open_array(Uniformity::Mixed);
                for _ in 0..argument {
                    let element = self.value(depth + 1)?;
                    self.builder.push(&mut array, element)?;
                }
                self.builder.close_array(array)
            }),
            MAP => deeper(|| {
                let mut object = self.builder.open_object();
                for _ in 0..argument {
                    let name = self.head_of(TEXT).and_then(|len| self.text(len))?;
                    self.builder.name(&mut object, name)?;
                    let member = self.value(depth + 1)?;
                    self.builder.value(&mut object, member)?;
                }
                Ok(self.builder.close_object(object))
            }),
            TAG => self.uniform_array(argument),
            _ => Err(NOT_JSON),
        }
    }

    fn uniform_array(&mut self, tag: u64) -> Result<Piece> {
        let cell = Cell::ALL[ARRAY_TAGS.iter().position(|&known| known == tag).ok_or(NOT_JSON)?];
        let bytes = self.head_of(BYTES).and_then(|len| self.take(len))?;
        if !bytes.len().is_multiple_of(cell.width()) {
            return Err(CUT_SHORT);
        }
        let mut array = self.builder.open_array(Uniformity::Uniform(cell));
        for element in bytes.chunks_exact(cell.width()) {
            self.builder.push_uniform(&mut array, finite(cell.read(element))?, cell)?;
        }
        self.builder.close_array(array)
    }

    /// The initial byte of an item, and its argument.
    fn head(&mut self) -> Result<(u8, u64)> {
        let initial = self.take(1)?[0];
        let argument = match initial & 0x1F {
            small @ ..24 => small.into(),
            size @ 24..28 => {
                let bytes = self.take(1 << (size - 24))?;
                bytes.iter().fold(0, |argument, &byte| argument << 8 | u64::from(byte))
            }
            _ => return Err(NOT_JSON),
        };
        Ok((initial, argument))
    }

    fn head_of(&mut self, major: u8) -> Result<u64> {
        let (initial, argument) = self.head()?;
        if initial & 0xE0 == major { Ok(argument) } else { Err(NOT_JSON) }
    }

    fn text(&mut self, len: u64) -> Result<&'a [u8]> {
        str::from_utf8(self.take(len)?).map(str::as_bytes).or(Err(NOT_JSON))
    }

    fn take(&mut self, len: u64) -> Result<&'a [u8]> {
        usize::try_from(len).ok().and_then(|len| self.rest.split_off(..len)).ok_or(CUT_SHORT)
    }
}

pub fn finite(number: Number) -> Result<Number> {
    if number.as_f64().is_finite() { Ok(number) } else { Err(NOT_JSON) }
}
