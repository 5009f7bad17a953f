//! Austin Appleby's MurmurHash64A, with the seed that the format fixes.

const SEED: u64 = 0xadc8_3b19;
const MULTIPLIER: u64 = 0xc6a4_a793_5bd1_e995;

#[inline]
pub fn hash(bytes: &[u8]) -> u64 {
    let scramble = |word: u64| word ^ (word >> 47);
    let multiply = |word: u64| word.wrapping_mul(MULTIPLIER);
    let (words, rest) = bytes.as_chunks();
    let mut state = words.iter().fold(SEED ^ multiply(bytes.len() as u64), |state, word| {
        multiply(state ^ multiply(scramble(multiply(u64::from_le_bytes(*word)))))
    });
    if !rest.is_empty() {
        state = multiply(state ^ rest.iter().rfold(0, |word, &byte| (word << 8) | u64::from(byte)));
    }
    scramble(multiply(scramble(state)))
}
