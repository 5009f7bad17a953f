//! LZF: runs of up to 32 literal bytes, and copies of 3 to 264 bytes from up to 8 KB back.
//!
//! The `lzf` crate clears a table of 512 KB for each string that it compresses, which would be
//! nearly all the cost of saving short ones. This compressor's table is sized to its input.

use crate::room;

const LONGEST_RUN: usize = 32;
const SHORTEST_COPY: usize = 3;
const LONGEST_COPY: usize = 264;
const WINDOW: usize = 1 << 13;

/// The compressed form, if it is at least four bytes shorter and there is memory to make it.
pub fn compress(input: &[u8]) -> Option<Vec<u8>> {
    match input.len() {
        0..=256 => compress_with::<256>(input),
        len => room::fits(3 * len).ok().and_then(|()| compress_with::<WINDOW>(input)),
    }
}

/// A form that decompresses to `input`, and is longer.
pub fn as_literals(input: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(size_as_literals(input));
    push_literals(&mut out, input);
    out
}

pub fn size_as_literals(input: &[u8]) -> usize {
    input.len() + input.len().div_ceil(LONGEST_RUN)
}

/// The `len` bytes that `input` stands for. A length that it could not reach allocates nothing.
pub fn decompress(input: &[u8], len: usize) -> Option<Vec<u8>> {
    let reachable = len <= longest_output(input);
    reachable.then(|| lzf::decompress(input, len).ok())?.filter(|output| output.len() == len)
}

pub fn longest_output(input: &[u8]) -> usize {
    input.len().saturating_mul(LONGEST_COPY / 3)
}

fn compress_with<const SLOTS: usize>(input: &[u8]) -> Option<Vec<u8>> {
    // Positions are kept modulo 65,536. A stale one is harmless, since every match is checked.
    let mut seen = [0u16; SLOTS];
    let mut out = Vec::with_capacity(input.len().min(WINDOW));
    let (mut literal_start, mut at) = (0, 0);
    while let Some(&[a, b, c]) = input[at..].first_chunk() {
        let hash = u32::from_le_bytes([a, b, c, 0]).wrapping_mul(0x9e37_79b1);
        let slot = &mut seen[(hash >> (32 - SLOTS.ilog2())) as usize];
        let distance = usize::from((at as u16).wrapping_sub(std::mem::replace(slot, at as u16)));
        if !(1..=WINDOW.min(at)).contains(&distance) || input[at - distance..][..3] != [a, b, c] {
            // The longer nothing matches, the less likely it is that anything will.
            at = input.len().min(at + 1 + (at - literal_start) / 128);
            continue;
        }
        let pairs = input[at..].iter().zip(&input[at - distance..]).take(LONGEST_COPY);
        let len = pairs.take_while(|(here, earlier)| here == earlier).count();
        push_literals(&mut out, &input[literal_start..at]);
        push_copy(&mut out, distance, len);
        at += len;
        literal_start = at;
    }
    if out.len() + (input.len() - literal_start) + 4 > input.len() {
        return None;
    }
    push_literals(&mut out, &input[literal_start..]);
    (out.len() + 4 <= input.len()).then_some(out)
}

fn push_literals(out: &mut Vec<u8>, literals: &[u8]) {
    for run in literals.chunks(LONGEST_RUN) {
        out.push(run.len() as u8 - 1);
        out.extend_from_slice(run);
    }
}

fn push_copy(out: &mut Vec<u8>, distance: usize, len: usize) {
    let [high, low] = (distance as u16 - 1).to_be_bytes();
    match len - SHORTEST_COPY + 1 {
        short @ ..7 => out.extend([(short as u8) << 5 | high, low]),
        long => out.extend([7 << 5 | high, (long - 7) as u8, low]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rng;

    #[test]
    fn what_is_compressed_comes_back() {
        let mut rng = Rng::with_seed(1);
        for len in (60..400).chain([9_000, 70_000, 300_000]) {
            let mut input = Vec::new();
            while input.len() < len {
                input.extend(std::iter::repeat_n(rng.u8(..9), rng.usize(1..len.min(400))));
                input.extend((0..rng.usize(..6)).map(|_| rng.u8(..)));
            }
            let packed = compress(&input).unwrap();
            assert_eq!(decompress(&packed, input.len()).unwrap(), input);
            assert_eq!(decompress(&packed, input.len() + 1), None);
        }
    }

    #[test]
    fn noise_is_left_alone_and_a_huge_length_is_refused() {
        let mut rng = Rng::with_seed(2);
        assert_eq!(compress(&(0..5000).map(|_| rng.u8(..)).collect::<Vec<_>>()), None);
        assert_eq!(decompress(&[0, b'a'], usize::MAX), None);
    }
}
