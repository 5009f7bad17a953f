//! Strings read as rows of bits. Bit 0 is the most significant bit of the first byte, and every bit
//! past the end reads as zero.
//!
//! The loops over whole strings are compiled for several instruction sets and chosen at run time.

mod combine;
pub mod field;

use std::array::from_fn;
use std::ops::Range;

pub use combine::Operator;
use multiversion::multiversion;

use super::string::StrBytes;
use crate::structures::{BYTES_A_PAGE, PagedBytes};
use crate::{Error, Result};

pub const BAD_OFFSET: Error = Error::new("ERR bit offset is not an integer or out of range");

/// An offset that lies within a string of `longest` bytes.
pub fn checked_offset(offset: i64, longest: usize) -> Result<usize> {
    usize::try_from(offset).ok().filter(|offset| offset / 8 < longest).ok_or(BAD_OFFSET)
}

#[inline]
pub fn get(bytes: &StrBytes, offset: usize) -> bool {
    get_in_page(bytes.slice_at(offset / 8), offset % 8)
}

#[inline]
pub fn flip(bytes: &mut PagedBytes, offset: usize) {
    bytes[offset / 8] ^= 0x80 >> (offset % 8);
}

/// How many of these bits are set.
pub fn count(bytes: &StrBytes, bits: Range<usize>) -> usize {
    by_page(bytes, bits).map(|(_, page, bits)| count_in_page(page, bits)).sum()
}

/// The first of these bits that has the given value.
pub fn find(bytes: &StrBytes, bits: Range<usize>, value: bool) -> Option<usize> {
    by_page(bytes, bits)
        .find_map(|(first, page, bits)| Some(first + find_in_page(page, bits, value)?))
}

/// For each page that has some of these bits: its first bit, its bytes and its part of the range.
fn by_page<'a>(
    bytes: &'a StrBytes,
    bits: Range<usize>,
) -> impl Iterator<Item = (usize, &'a [u8], Range<usize>)> {
    const PAGE: usize = 8 * BYTES_A_PAGE;
    (bits.start / PAGE * PAGE..bits.end).step_by(PAGE).map(move |first| {
        (
            first,
            bytes.slice_at(first / 8),
            bits.start.saturating_sub(first)..PAGE.min(bits.end - first),
        )
    })
}

#[inline]
fn get_in_page(bytes: &[u8], offset: usize) -> bool {
    bytes.get(offset / 8).is_some_and(|byte| byte & (0x80 >> (offset % 8)) != 0)
}

fn count_in_page(bytes: &[u8], bits: Range<usize>) -> usize {
    let (head, whole, tail) = split_at_bytes(bits);
    count_ones(&bytes[whole])
        + head.chain(tail).filter(|&offset| get_in_page(bytes, offset)).count()
}

fn find_in_page(bytes: &[u8], bits: Range<usize>, value: bool) -> Option<usize> {
    let search = |mut bits: Range<usize>| bits.find(|&offset| get_in_page(bytes, offset) == value);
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

/// Four words, which the compiler keeps in one vector.
type Row = [u64; 4];

/// Harley and Seal's method: rows are added column by column into counters of three bits, so that
/// only the carries, one row in eight, need counting.
#[multiversion(targets("x86_64+avx512f+avx512vpopcntdq", "x86_64+avx2+popcnt", "x86_64+popcnt"))]
fn count_ones(bytes: &[u8]) -> usize {
    let (blocks, rest) = bytes.as_chunks::<256>();
    let [mut ones, mut twos, mut fours, mut carries] = [Row::default(); 4];
    for block in blocks {
        let row = |n: usize| from_fn(|at| u64::from_ne_bytes(block.as_chunks().0[4 * n + at]));
        let (a, b) = (add_rows(&mut ones, row(0), row(1)), add_rows(&mut ones, row(2), row(3)));
        let first = add_rows(&mut twos, a, b);
        let (a, b) = (add_rows(&mut ones, row(4), row(5)), add_rows(&mut ones, row(6), row(7)));
        let eights = add_rows(&mut fours, first, add_rows(&mut twos, a, b));
        carries = from_fn(|at| carries[at] + u64::from(eights[at].count_ones()));
    }
    let (words, rest) = rest.as_chunks();
    let mut count = 8 * carries.iter().sum::<u64>() as usize;
    for at in 0..4 {
        count += (4 * fours[at].count_ones() + 2 * twos[at].count_ones()) as usize;
        count += ones[at].count_ones() as usize;
    }
    for word in words {
        count += u64::from_ne_bytes(*word).count_ones() as usize;
    }
    count + rest.iter().map(|byte| byte.count_ones() as usize).sum::<usize>()
}

/// Add two rows of bits to `sum`, and give the carries.
#[inline(always)]
fn add_rows(sum: &mut Row, a: Row, b: Row) -> Row {
    from_fn(|at| {
        let (old, half) = (sum[at], sum[at] ^ a[at]);
        sum[at] = half ^ b[at];
        (old & a[at]) | (half & b[at])
    })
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
        let noise = prop::collection::vec(any::<u8>(), 0..600);
        let piece = prop_oneof![3 => run.prop_map(|(byte, len)| vec![byte; len]), 1 => noise];
        prop::collection::vec(piece, 0..4).prop_map(|pieces| pieces.concat())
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
            let ones = bits.clone().filter(|&offset| get_in_page(&bytes, offset)).count();
            prop_assert_eq!(count_in_page(&bytes, bits.clone()), ones);
            let first = bits.clone().find(|&offset| get_in_page(&bytes, offset) == value);
            prop_assert_eq!(find_in_page(&bytes, bits, value), first);
        }
    }
}
