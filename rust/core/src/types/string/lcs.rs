//! The longest common subsequence of two strings.
//!
//! Neighbours in a row of the usual table differ by zero or one, so a row is kept as one bit a
//! cell, clear where the length steps up. The next row follows from an addition across the words
//! (Hyyrö, 2004), which fills 64 cells at a time in a thirty-second of the memory.

use crate::{Error, Result, room};

/// Bytes that are adjacent in both strings.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Run {
    pub in_first: usize,
    pub in_second: usize,
    pub len: usize,
}

/// The runs of a longest common subsequence, from last to first.
///
/// `budget` bounds the work, in the bytes that a table of four bytes a cell would take.
pub fn common_runs(first: &[u8], second: &[u8], budget: usize) -> Result<Vec<Run>> {
    if (first.len() + 1).saturating_mul(second.len() + 1).saturating_mul(4) > budget {
        return Err(Error::new(
            "ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len",
        ));
    }
    let width = second.len().div_ceil(64);
    room::fits(2 * (first.len() + 1) * width * size_of::<u64>())?;
    let rows = fill_rows(first, second, width);
    let mut runs: Vec<Run> = Vec::new();
    let (mut i, mut j) = (first.len(), second.len());
    while i > 0 && j > 0 {
        if first[i - 1] == second[j - 1] {
            let continued = runs.pop_if(|run| (run.in_first, run.in_second) == (i, j));
            (i, j) = (i - 1, j - 1);
            runs.push(Run {
                in_first: i,
                in_second: j,
                len: continued.map_or(1, |run| run.len + 1),
            });
        } else if (rows[i * width + (j - 1) / 64] >> ((j - 1) % 64)) & 1 == 0 {
            i -= 1;
        } else {
            j -= 1;
        }
    }
    Ok(runs)
}

fn fill_rows(first: &[u8], second: &[u8], width: usize) -> Vec<u64> {
    let mut places: [Option<Vec<u64>>; 256] = [const { None }; 256];
    let mut rows = Vec::with_capacity((first.len() + 1) * width);
    rows.resize(width, u64::MAX);
    for &byte in first {
        let matches = places[usize::from(byte)].get_or_insert_with(|| {
            let mut bits = vec![0; width];
            memchr::memchr_iter(byte, second).for_each(|at| bits[at / 64] |= 1 << (at % 64));
            bits
        });
        let mut carry = false;
        for matched in matches {
            let above = rows[rows.len() - width];
            let (sum, carried) = above.carrying_add(above & *matched, carry);
            carry = carried;
            rows.push(sum | (above & !*matched));
        }
    }
    rows
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn length_by_table(first: &[u8], second: &[u8]) -> usize {
        let mut row = vec![0; second.len() + 1];
        for a in first {
            let above = row.clone();
            for (j, b) in second.iter().enumerate() {
                row[j + 1] = if a == b { above[j] + 1 } else { row[j].max(above[j + 1]) };
            }
        }
        row[second.len()]
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(200))]

        #[test]
        fn the_runs_are_common_and_as_long_as_can_be(a in "[a-d]{0,200}", b in "[a-e]{0,200}") {
            let runs = common_runs(a.as_bytes(), b.as_bytes(), usize::MAX).unwrap();
            for run in &runs {
                prop_assert_eq!(&a[run.in_first..][..run.len], &b[run.in_second..][..run.len]);
            }
            let len: usize = runs.iter().map(|run| run.len).sum();
            prop_assert_eq!(len, length_by_table(a.as_bytes(), b.as_bytes()));
        }
    }
}
