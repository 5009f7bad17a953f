//! Austin Appleby's MurmurHash2, on which the formats of HyperLogLogs and of the sketches rest.

#[inline]
pub fn hash32(bytes: &[u8], seed: u32) -> u32 {
    hashes32(bytes, [seed])[0]
}

/// With several seeds, each word is still mixed only once.
#[inline]
pub fn hashes32<const N: usize>(bytes: &[u8], seeds: [u32; N]) -> [u32; N] {
    let multiply = |word: u32| word.wrapping_mul(0x5bd1_e995);
    let (words, rest) = bytes.as_chunks();
    let mut states = seeds.map(|seed| seed ^ bytes.len() as u32);
    for word in words {
        let word = multiply(u32::from_le_bytes(*word));
        let mixed = multiply(word ^ (word >> 24));
        states.iter_mut().for_each(|state| *state = multiply(*state) ^ mixed);
    }
    if !rest.is_empty() {
        let word = rest.iter().rfold(0, |word, &byte| (word << 8) | u32::from(byte));
        states.iter_mut().for_each(|state| *state = multiply(*state ^ word));
    }
    for state in &mut states {
        *state = multiply(*state ^ (*state >> 13));
        *state ^= *state >> 15;
    }
    states
}

/// MurmurHash64A.
#[inline]
pub fn hash64(bytes: &[u8], seed: u64) -> u64 {
    let scramble = |word: u64| word ^ (word >> 47);
    let multiply = |word: u64| word.wrapping_mul(0xc6a4_a793_5bd1_e995);
    let (words, rest) = bytes.as_chunks();
    let mut state = words.iter().fold(seed ^ multiply(bytes.len() as u64), |state, word| {
        multiply(state ^ multiply(scramble(multiply(u64::from_le_bytes(*word)))))
    });
    if !rest.is_empty() {
        state = multiply(state ^ rest.iter().rfold(0, |word, &byte| (word << 8) | u64::from(byte)));
    }
    scramble(multiply(scramble(state)))
}
