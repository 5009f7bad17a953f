//! How the values of modules are named: nine characters and a version, in 64 bits.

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
