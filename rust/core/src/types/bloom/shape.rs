//! How large a filter is, and which of its cells an item has.

use super::{IMPOSSIBLE, MALFORMED, TOO_LARGE, field};
use crate::Result;
use crate::structures::cells::{Fields, could_fit};

/// Enough for the smallest error rate that a double can hold.
const MOST_PROBES: u32 = 1074;

/// The hash of an item. Stored filters depend on it, so it can never change.
#[derive(Clone, Copy)]
pub struct Fingerprint(u128);

impl Fingerprint {
    #[inline]
    pub fn of(item: &[u8]) -> Self {
        Self(xxhash_rust::xxh3::xxh3_128(item))
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Shape {
    pub capacity: u64,
    pub error_rate: f64,
    /// A positive multiple of 64.
    cells: u64,
    pub(super) probes: u32,
}

impl Shape {
    /// The shape that gives at most `error_rate` false positives once it holds `capacity` items.
    pub fn new(capacity: u64, error_rate: f64) -> Result<Self> {
        if !(capacity > 0 && error_rate > 0.0 && error_rate < 1.0) {
            return Err(IMPOSSIBLE);
        }
        let probes = (-error_rate.log2()).round().max(1.0);
        let ideal = -probes * capacity as f64 / (-error_rate.powf(probes.recip())).ln_1p();
        // That is right on average. How full one filter gets varies with the root of its size,
        // and this margin of nearly four deviations keeps small ones within the rate too.
        let cells = ((ideal + 3.0 * ideal.sqrt()).ceil() as u64).checked_next_multiple_of(64);
        Ok(Self { capacity, error_rate, cells: cells.ok_or(TOO_LARGE)?, probes: probes as u32 })
    }

    /// The bytes of all the cells, at `width` bits each.
    pub fn bytes(self, width: u64) -> u64 {
        self.cells / 8 * width
    }

    /// An item's cells: the top bits of a linear congruential sequence that its hash seeds. Plain
    /// double hashing would give some items probes that bunch up, which small filters show.
    #[inline]
    pub fn cells_of(self, item: Fingerprint) -> impl Iterator<Item = u64> {
        let (mut state, increment) = (item.0 as u64, (item.0 >> 64) as u64 | 1);
        (0..self.probes).map(move |_| {
            let cell = (u128::from(state) * u128::from(self.cells)) >> 64;
            state = state.wrapping_mul(0xd134_2543_de82_ef95).wrapping_add(increment);
            cell as u64
        })
    }

    pub(super) fn write(self, out: &mut Vec<u8>) {
        let fields = [self.capacity, self.error_rate.to_bits(), self.cells, self.probes.into()];
        out.extend(fields.map(u64::to_le_bytes).as_flattened());
    }

    pub(super) fn read(fields: &mut Fields) -> Result<Self> {
        let (capacity, error_rate) = (field(fields)?, f64::from_bits(field(fields)?));
        let (cells, probes) = (field(fields)?, field(fields)?.try_into().or(Err(MALFORMED))?);
        let is_sound = (1..=i64::MAX as u64).contains(&capacity)
            && (error_rate > 0.0 && error_rate < 1.0)
            && (cells > 0 && cells.is_multiple_of(64))
            && (1..=MOST_PROBES).contains(&probes);
        if is_sound { Ok(Self { capacity, error_rate, cells, probes }) } else { Err(MALFORMED) }
    }
}

pub fn check_size(bytes: u64) -> Result<usize> {
    usize::try_from(bytes).ok().filter(|_| could_fit(bytes)).ok_or(TOO_LARGE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ten_billion_items_spread_over_more_cells_than_32_bits_can_index() {
        let shape = Shape::new(10_000_000_000, 0.01).unwrap();
        assert!((95..97).contains(&(shape.cells / 1_000_000_000)));
        let cells = (0..100u8).flat_map(|item| shape.cells_of(Fingerprint::of(&[item])));
        assert!((shape.cells / 10 * 9..shape.cells).contains(&cells.max().unwrap()));
    }
}
