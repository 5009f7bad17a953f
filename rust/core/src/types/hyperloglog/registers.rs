//! Registers unpacked to a byte each, for unions and counts.
//!
//! Register `i` is byte `i / 4` of plane `i % 4`. Each position in a dense group thus has a plane
//! of its own, and the loops that pack and unpack need no shuffling on this side to be vectorised.

use multiversion::multiversion;
use wide::u8x16;

use super::dense::{self, GROUPS};
use super::{REGISTERS, estimate};

type Planes = [[u8; GROUPS]; 4];

/// Boxed, since a few of them would fill a small thread's stack.
pub struct Registers(Box<Planes>);

impl Default for Registers {
    fn default() -> Self {
        Self(bytemuck::zeroed_box())
    }
}

impl Registers {
    pub fn iter(&self) -> impl Iterator<Item = u8> {
        (0..REGISTERS).map(|index| self.0[index % 4][index / 4])
    }

    /// The estimated number of distinct items.
    pub fn count(&self) -> u64 {
        estimate::cardinality(&histogram(&self.0))
    }

    /// The indexes and ranks of the registers that are higher here than in `other`.
    pub(super) fn above(&self, other: &Self) -> impl Iterator<Item = (usize, u8)> {
        let compared = if self.0 == other.0 { 0 } else { REGISTERS };
        let pairs = self.iter().zip(other.iter()).enumerate().take(compared);
        pairs.filter_map(|(index, (rank, lower))| (rank > lower).then_some((index, rank)))
    }

    #[inline]
    pub(super) fn raise(&mut self, index: usize, rank: u8) {
        let register = &mut self.0[index % 4][index / 4];
        *register = rank.max(*register);
    }

    pub(super) fn merge_dense(&mut self, body: &[u8]) {
        merge(&mut self.0, &body.as_chunks().0[..GROUPS]);
    }

    pub(super) fn write_dense(&self, body: &mut [u8]) {
        pack(&self.0, &mut body.as_chunks_mut().0[..GROUPS]);
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn merge(planes: &mut Planes, groups: &[[u8; 3]]) {
    let [first, second, third, fourth] = planes;
    for (at, &[a, b, c]) in (0..GROUPS).zip(groups) {
        let ranks = dense::unpack([a, b, c]);
        first[at] = first[at].max(ranks[0]);
        second[at] = second[at].max(ranks[1]);
        third[at] = third[at].max(ranks[2]);
        fourth[at] = fourth[at].max(ranks[3]);
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn pack(planes: &Planes, groups: &mut [[u8; 3]]) {
    for (at, group) in (0..GROUPS).zip(groups) {
        let packed = dense::pack([planes[0][at], planes[1][at], planes[2][at], planes[3][at]]);
        [group[0], group[1], group[2]] = packed;
    }
}

/// Ranks crowd into a dozen values, so one vector pass for each beats a counter for each register.
#[multiversion(targets("x86_64+avx2"))]
fn histogram(planes: &Planes) -> [u32; 64] {
    let mut histogram = [0; 64];
    for plane in planes {
        let (mut rank, mut left) =
            (plane.iter().fold(u8::MAX, |low, &r| low.min(r)), GROUPS as u32);
        while left > 0 {
            let found = occurrences(rank, plane);
            histogram[usize::from(rank)] += found;
            (rank, left) = (rank + 1, left - found);
        }
    }
    histogram
}

/// Tallies are bytes, which fill a vector best. A plane has too few rows to overflow them.
#[inline(always)]
fn occurrences(rank: u8, plane: &[u8; GROUPS]) -> u32 {
    let (wanted, mut tallies) = (u8x16::splat(rank), [u8x16::ZERO; 4]);
    for row in plane.as_chunks::<64>().0 {
        for (tally, &ranks) in tallies.iter_mut().zip(row.as_chunks().0) {
            *tally -= u8x16::from_array(ranks).simd_eq(wanted); // A match is all ones, or -1.
        }
    }
    tallies.iter().flat_map(|tally| tally.to_array()).map(u32::from).sum()
}
