//! BITOP. The result is built a block at a time, so that it stays in the nearest cache while every
//! source is folded into it, and each source is read once.

use multiversion::multiversion;
use smallvec::SmallVec;

use crate::structures::{BYTES_A_PAGE, PagedBytes};
use crate::types::string::StrBytes;

const BLOCK: usize = 4096;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    And,
    Or,
    Xor,
    Not,
    /// In the first source, and in no other.
    Diff,
    /// In any other source, and not in the first.
    Diff1,
    /// In the first source, and in any other.
    AndOr,
    /// In exactly one source.
    One,
}

impl Operator {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "and" => Self::And,
            "or" => Self::Or,
            "xor" => Self::Xor,
            "not" => Self::Not,
            "diff" => Self::Diff,
            "diff1" => Self::Diff1,
            "andor" => Self::AndOr,
            "one" => Self::One,
            _ => return None,
        })
    }

    /// Combine strings, of which the shorter are padded with zeros.
    pub fn combine(self, sources: &[StrBytes]) -> PagedBytes {
        let len = sources.iter().map(StrBytes::len).max().unwrap_or(0);
        PagedBytes::from_pages((0..len).step_by(BYTES_A_PAGE).map(|start| {
            let pages = sources.iter().map(|source| source.slice_at(start));
            self.apply(&pages.collect::<SmallVec<[_; 8]>>())
        }))
    }

    fn apply(self, sources: &[&[u8]]) -> Vec<u8> {
        let len = sources.iter().map(|source| source.len()).max().unwrap_or(0);
        let mut result = Vec::with_capacity(len);
        while result.len() < len {
            let end = len.min(result.len() + BLOCK);
            extend_to(&mut result, end, self, sources);
        }
        result
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw", "x86_64+avx2"))]
fn extend_to(result: &mut Vec<u8>, end: usize, operator: Operator, sources: &[&[u8]]) {
    let start = result.len();
    let mut parts =
        sources.iter().map(|bytes| &bytes[start.min(bytes.len())..end.min(bytes.len())]);
    let first = parts.next().unwrap_or_default();
    if !matches!(operator, Operator::Diff1 | Operator::AndOr) {
        result.extend_from_slice(first);
    }
    result.resize(end, 0);
    let block = &mut result[start..];
    match operator {
        Operator::Not => block.iter_mut().for_each(|byte| *byte = !*byte),
        Operator::One => keep_single(block, parts),
        _ => {
            for part in parts {
                match operator {
                    Operator::And => intersect(block, part),
                    Operator::Xor => fold(block, part, |a, b| a ^ b),
                    Operator::Diff => fold(block, part, |a, b| a & !b),
                    _ => fold(block, part, |a, b| a | b),
                }
            }
        }
    }
    match operator {
        Operator::Diff1 => fold(block, first, |a, b| a & !b),
        Operator::AndOr => intersect(block, first),
        _ => {}
    }
}

#[inline(always)]
fn fold(block: &mut [u8], part: &[u8], operation: impl Fn(u8, u8) -> u8) {
    for (byte, other) in block.iter_mut().zip(part) {
        *byte = operation(*byte, *other);
    }
}

#[inline(always)]
fn intersect(block: &mut [u8], part: &[u8]) {
    fold(block, part, |a, b| a & b);
    block[part.len()..].fill(0);
}

#[inline(always)]
fn keep_single<'a>(block: &mut [u8], parts: impl Iterator<Item = &'a [u8]>) {
    let mut repeated = [0; BLOCK];
    for part in parts {
        for ((seen, again), byte) in block.iter_mut().zip(&mut repeated).zip(part) {
            *again |= *seen & byte;
            *seen |= byte;
        }
    }
    fold(block, &repeated, |a, b| a & !b);
}

#[cfg(test)]
mod tests {
    use super::super::get_in_page;
    use super::Operator::*;
    use super::*;

    #[test]
    fn each_operator_follows_its_truth_table_across_blocks() {
        let mut rng = crate::Rng::with_seed(1);
        for lens in [[BLOCK + 70, 2 * BLOCK + 1, 33], [2 * BLOCK, 0, BLOCK - 1], [9, 9, 9]] {
            let strings = lens.map(|len| (0..len).map(|_| rng.u8(..)).collect::<Vec<_>>());
            let sources = strings.each_ref().map(Vec::as_slice);
            for operator in [And, Or, Xor, Not, Diff, Diff1, AndOr, One] {
                let result = operator.apply(&sources);
                assert_eq!(Some(result.len()), lens.into_iter().max());
                for offset in 0..result.len() * 8 {
                    let [a, b, c] = sources.map(|source| get_in_page(source, offset));
                    let expected = match operator {
                        And => a & b & c,
                        Or => a | b | c,
                        Xor => a ^ b ^ c,
                        Not => !a,
                        Diff => a & !(b | c),
                        Diff1 => !a & (b | c),
                        AndOr => a & (b | c),
                        One => u8::from(a) + u8::from(b) + u8::from(c) == 1,
                    };
                    assert_eq!(get_in_page(&result, offset), expected, "{operator:?} at {offset}");
                }
            }
        }
    }
}
