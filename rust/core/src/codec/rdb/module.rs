//! The values of modules. Their types are named by nine characters and a version, in 64 bits.

use super::{Reader, Result};

/// What precedes each part of a value, so that any reader can step over it.
pub mod mark {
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

pub fn id(name: &[u8; 9], version: u64) -> u64 {
    let digit = |letter| ALPHABET.iter().position(|known| known == letter).expect("a valid name");
    name.iter().fold(0, |id, letter| id << 6 | digit(letter) as u64) << VERSION_BITS | version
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
