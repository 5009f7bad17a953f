//! The values of modules. Their types are named by nine characters and a version, in 64 bits.

use std::borrow::Cow;

use super::{Reader, Result, Writer};

/// A module's name for a type or a state, and the versions of its format that can be loaded.
#[derive(Debug, Clone, Copy)]
pub struct Module {
    pub name: &'static [u8; 9],
    pub oldest: u64,
    /// The version that is written.
    pub newest: u64,
}

impl Module {
    pub fn id(self) -> u64 {
        let digit =
            |letter| ALPHABET.iter().position(|known| known == letter).expect("a valid name");
        let name = self.name.iter().fold(0, |id, letter| id << 6 | digit(letter) as u64);
        name << VERSION_BITS | self.newest
    }

    pub fn loads(self, id: u64) -> bool {
        id >> VERSION_BITS == self.id() >> VERSION_BITS
            && (self.oldest..=self.newest).contains(&version(id))
    }
}

/// What precedes each part of a value, so that any reader can step over it.
pub(crate) mod mark {
    pub const END: u64 = 0;
    pub const SIGNED: u64 = 1;
    pub const UNSIGNED: u64 = 2;
    pub const FLOAT: u64 = 3;
    pub const DOUBLE: u64 = 4;
    pub const STRING: u64 = 5;
}

const ALPHABET: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
const VERSION_BITS: u32 = 10;

pub fn name(id: u64) -> String {
    let letter = |place: u32| ALPHABET[(id >> (VERSION_BITS + 6 * place)) as usize % 64];
    (0..9).rev().map(|place| char::from(letter(place))).collect()
}

pub fn version(id: u64) -> u64 {
    id % (1 << VERSION_BITS)
}

pub fn read_unsigned(reader: &mut Reader) -> Result<u64> {
    read_mark(reader, mark::UNSIGNED)?;
    reader.length()
}

pub fn write_unsigned(writer: &mut Writer, value: u64) {
    writer.length(mark::UNSIGNED);
    writer.length(value);
}

/// Redis has a mark for these, and yet saves them under that of an unsigned number.
pub fn read_signed(reader: &mut Reader) -> Result<i64> {
    read_unsigned(reader).map(u64::cast_signed)
}

pub fn read_float(reader: &mut Reader) -> Result<f32> {
    read_mark(reader, mark::FLOAT)?;
    reader.array().map(f32::from_le_bytes)
}

pub fn write_float(writer: &mut Writer, value: f32) {
    writer.length(mark::FLOAT);
    writer.raw(&value.to_le_bytes());
}

pub fn read_double(reader: &mut Reader) -> Result<f64> {
    read_mark(reader, mark::DOUBLE)?;
    reader.double()
}

pub fn write_double(writer: &mut Writer, value: f64) {
    writer.length(mark::DOUBLE);
    writer.double(value);
}

pub fn read_string<'a>(reader: &mut Reader<'a>) -> Result<Cow<'a, [u8]>> {
    read_mark(reader, mark::STRING)?;
    reader.string()
}

pub fn write_string(writer: &mut Writer, value: &[u8]) {
    writer.length(mark::STRING);
    writer.string(value);
}

/// As [`write_string`], for one that lies in several slices.
pub fn write_joined<'a>(writer: &mut Writer, slices: impl Iterator<Item = &'a [u8]> + Clone) {
    writer.length(mark::STRING);
    writer.joined(slices);
}

pub(crate) fn read_end(reader: &mut Reader) -> Result<()> {
    read_mark(reader, mark::END)
}

pub(crate) fn write_end(writer: &mut Writer) {
    writer.length(mark::END);
}

fn read_mark(reader: &mut Reader, expected: u64) -> Result<()> {
    let found = reader.length()?;
    reader.require(found == expected, "a module's value has other parts than its type expects")
}

pub fn skip_value(reader: &mut Reader) -> Result<()> {
    loop {
        match reader.length()? {
            mark::END => return Ok(()),
            mark::SIGNED | mark::UNSIGNED => reader.length().map(drop),
            mark::FLOAT => reader.array::<4>().map(drop),
            mark::DOUBLE => reader.double().map(drop),
            mark::STRING => reader.string().map(drop),
            _ => Err(reader.damage("a module's value has a part of an unknown kind")),
        }?;
    }
}
