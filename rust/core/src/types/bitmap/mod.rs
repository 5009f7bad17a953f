//! Strings read as rows of bits. Bit 0 is the most significant bit of the first byte, and every bit
//! past the end reads as zero.
//!
//! The loops over whole strings are compiled for several instruction sets and chosen at run time.

mod combine;
pub mod field;

use std::ops::Range;

pub use combine::Operator;
use multiversion::multiversion;

use crate::{Error, Result};

pub const BAD_OFFSET: Error = Error::new("ERR bit offset is not an integer or out of range");

/// An offset that lies within a string of `longest` bytes.
pub fn checked_offset(offset: i64, longest: usize) -> Result<usize> {
    usize::try_from(offset).ok().filter(|offset| offset / 8 < longest).ok_or(BAD_OFFSET)
}

#[inline]
pub fn get(bytes: &[u8], offset: usize) -> bool {
    bytes.get(offset / 8).is_some_and(|byte| byte & (0x80 >> (offset % 8)) != 0)
}

#[inline]
pub fn flip(bytes: &mut [u8], offset: usize) {
    bytes[offset / 8] ^= 0x80 >> (offset % 8);
}

/// How many of these bits are set.
pub fn count(bytes: &[u8], bits: Range<usize>) -> usize {
    let (head, whole, tail) = split_at_bytes(bits);
    count_ones(&bytes[whole]) + head.chain(tail).filter(|&offset| get(bytes, offset)).count()
}

/// The first of these bits that has the given value.
pub fn find(bytes: &[u8], bits: Range<usize>, value: bool) -> Option<usize> {
    let search = |mut bits: Range<usize>| bits.find(|&offset| get(bytes, offset) == value);
    let (head, whole, tail) = split_at_bytes(bits);
    search(head).or_else(|| {
        let skipped = leading_run(&bytes[whole.clone()], if value { 0 } else { 0xff });
        search((whole.start + skipped) * 8..whole.end * 8).or_else(|| search(tail))
    })
}

/// The bits before a range's first whole byte, its whole bytes, and the bits after them.
fn split_at_bytes(bits: Range<usize>) -> (Range<usize>, Range<usize>, Range<usize>) {
    let whole = bits.start.div_ceil(8)..bits.end / 8;
    if whole.is_empty() {
        return (bits, 0..0, 0..0);
    }
    (bits.start..whole.start * 8, whole.clone(), whole.end * 8..bits.end)
}

#[multiversion(targets("x86_64+avx512f+avx512vpopcntdq", "x86_64+avx2+popcnt", "x86_64+popcnt"))]
fn count_ones(bytes: &[u8]) -> usize {
    let (words, rest) = bytes.as_chunks();
    let mut ones = 0;
    for word in words {
        ones += u64::from_ne_bytes(*word).count_ones() as usize;
    }
    ones + rest.iter().map(|byte| byte.count_ones() as usize).sum::<usize>()
}

/// How many bytes at the start equal `filler`.
#[multiversion(targets("x86_64+avx2"))]
fn leading_run(bytes: &[u8], filler: u8) -> usize {
    const BLOCK: usize = 256;
    let mut skipped = 0;
    for block in bytes.as_chunks::<BLOCK>().0 {
        if block.iter().fold(0, |difference, byte| difference | (byte ^ filler)) != 0 {
            break;
        }
        skipped += BLOCK;
    }
    skipped + bytes[skipped..].iter().take_while(|&&byte| byte == filler).count()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn runs_of_bytes() -> impl Strategy<Value = Vec<u8>> {
        let run = (prop_oneof![Just(0), Just(0xff), any::<u8>()], 0..600usize);
        prop::collection::vec(run.prop_map(|(byte, len)| vec![byte; len]), 0..4)
            .prop_map(|runs| runs.concat())
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(300))]

        #[test]
        fn counting_and_finding_agree_with_a_walk_over_the_bits(
            bytes in runs_of_bytes(),
            ends in any::<[usize; 2]>(),
            value in any::<bool>(),
        ) {
            let [a, b] = ends.map(|end| end % (bytes.len() * 8 + 1));
            let bits = a.min(b)..a.max(b);
            let ones = bits.clone().filter(|&offset| get(&bytes, offset)).count();
            prop_assert_eq!(count(&bytes, bits.clone()), ones);
            let first = bits.clone().find(|&offset| get(&bytes, offset) == value);
            prop_assert_eq!(find(&bytes, bits, value), first);
        }
    }
}
