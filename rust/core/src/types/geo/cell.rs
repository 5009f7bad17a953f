//! Squares of a grid over the map. A cell's number interleaves the bits of its column and its row,
//! so all the finer cells within it are one range of scores.

use std::ops::Range;

use super::{LATITUDES, LONGITUDES, Point};

/// The level of the cells that scores name. Level `n` has 2^n columns and 2^n rows.
pub const FINEST: u32 = 26;

/// Every other bit, pair of bits, nibble, byte, and so on.
const MASKS: [u64; 6] = [
    0x5555_5555_5555_5555,
    0x3333_3333_3333_3333,
    0x0f0f_0f0f_0f0f_0f0f,
    0x00ff_00ff_00ff_00ff,
    0x0000_ffff_0000_ffff,
    0x0000_0000_ffff_ffff,
];

/// Degrees of longitude or of latitude.
#[derive(Debug, Clone, Copy)]
pub struct Span {
    pub min: f64,
    pub max: f64,
}

impl Span {
    pub const fn around_zero(max: f64) -> Self {
        Self { min: -max, max }
    }

    pub fn contains(self, degrees: f64) -> bool {
        (self.min..=self.max).contains(&degrees)
    }

    #[inline]
    pub fn clamp(self, degrees: f64) -> f64 {
        degrees.clamp(self.min, self.max)
    }

    #[inline]
    pub fn middle(self) -> f64 {
        (self.min + self.max) / 2.0
    }

    /// Which of 2^level equal parts holds `degrees`.
    fn index_of(self, degrees: f64, level: u32) -> u32 {
        ((degrees - self.min) / (self.max - self.min) * f64::from(1 << level)) as u32
    }

    #[inline]
    fn part(self, index: u32, level: u32) -> Self {
        let edge = |index: u32| {
            self.min + f64::from(index) / f64::from(1 << level) * (self.max - self.min)
        };
        Self { min: edge(index), max: edge(index.wrapping_add(1)) }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cell {
    column: u32,
    row: u32,
    level: u32,
}

impl Cell {
    pub fn containing(point: Point, level: u32) -> Self {
        Self::within(point, LATITUDES, level)
    }

    /// The cell of a grid whose rows divide `latitudes`.
    pub fn within(point: Point, latitudes: Span, level: u32) -> Self {
        let column = LONGITUDES.index_of(point.longitude, level);
        Self { column, row: latitudes.index_of(point.latitude, level), level }
    }

    #[inline]
    pub fn from_bits(bits: u64) -> Self {
        Self { column: gather(bits >> 1), row: gather(bits), level: FINEST }
    }

    pub fn bits(self) -> u64 {
        spread(self.column) << 1 | spread(self.row)
    }

    pub fn scores(self) -> Range<f64> {
        let score = |bits: u64| (bits << (2 * (FINEST - self.level))) as f64;
        score(self.bits())..score(self.bits() + 1)
    }

    /// Its longitudes and its latitudes.
    #[inline]
    pub fn extent(self) -> (Span, Span) {
        (LONGITUDES.part(self.column, self.level), LATITUDES.part(self.row, self.level))
    }

    /// The cell so many steps east and north. The grid wraps round at every edge.
    pub fn moved(self, east: i32, north: i32) -> Self {
        let step = |index: u32, by: i32| match by {
            0 => index,
            _ => index.wrapping_add_signed(by) % (1 << self.level),
        };
        Self { column: step(self.column, east), row: step(self.row, north), ..self }
    }
}

/// Move bit `n` to bit `2n`.
fn spread(index: u32) -> u64 {
    (0..5).rev().fold(index.into(), |bits: u64, step| (bits | bits << (1 << step)) & MASKS[step])
}

/// Move bit `2n` to bit `n`.
#[inline]
fn gather(bits: u64) -> u32 {
    (0..5).fold(bits & MASKS[0], |bits, step| (bits | bits >> (1 << step)) & MASKS[step + 1]) as u32
}
