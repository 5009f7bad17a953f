//! One layer of a [`Chain`](super::Chain): its size, and which of its bits an item has.
//!
//! Bits are packed from the lowest of each byte. Probe `n` of an item is `first + n * step`, wrapped
//! at 64 bits, modulo the number of bits. The constants here are RedisBloom's to the last digit, since
//! a layer that is one word longer puts every item elsewhere.

use super::{IMPOSSIBLE, TOO_LARGE};
use crate::Result;
use crate::codec::murmur;
use crate::structures::{PagedBytes, cells};

#[allow(clippy::approx_constant)]
const LN_2: f64 = 0.693_147_180_559_945;
const LN_2_SQUARED: f64 = 0.480_453_013_918_201;
/// More than the smallest error rate that a double can hold needs.
const MOST_PROBES: f64 = 1100.0;

#[derive(Clone, Copy)]
pub struct Probes {
    first: u64,
    step: u64,
}

impl Probes {
    #[inline]
    pub fn wide(item: &[u8]) -> Self {
        let first = murmur::hash64(item, 0xc6a4_a793_5bd1_e995);
        Self { first, step: murmur::hash64(item, first) }
    }

    /// For the filters of RedisBloom's first releases.
    pub fn narrow(item: &[u8]) -> Self {
        let first = murmur::hash32(item, 0x9747_b28c);
        Self { first: first.into(), step: murmur::hash32(item, first).into() }
    }
}

/// All that is stored of a layer but its bits.
#[derive(Clone, Copy)]
pub struct Outline {
    pub capacity: u64,
    pub items: u64,
    pub error_rate: f64,
    pub bits_an_item: f64,
    pub probes: u32,
    /// If it is not 0, only the first `2^order` bits are used.
    pub order: u8,
}

impl Outline {
    /// With the number of its bytes. One that `rounds` takes a power of two of bits, and more items.
    pub fn new(capacity: u64, error_rate: f64, rounds: bool) -> Result<(Self, u64)> {
        if !(capacity > 0 && error_rate > 0.0 && error_rate < 1.0) {
            return Err(IMPOSSIBLE);
        }
        let bits_an_item = -error_rate.ln() / LN_2_SQUARED;
        let probes = (LN_2 * bits_an_item).ceil() as u32;
        let mut outline = Self { capacity, items: 0, error_rate, bits_an_item, probes, order: 0 };
        let ideal = capacity as f64 * bits_an_item;
        let mut bits = (ideal as u64).max(1);
        if rounds {
            outline.order = bits.ilog2() as u8 + 1;
            bits = 1u64.checked_shl(outline.order.into()).ok_or(TOO_LARGE)?;
            let spare = ((bits as f64 - ideal).trunc() / bits_an_item) as u64;
            outline.capacity = capacity.saturating_add(spare);
        }
        Ok((outline, bits.div_ceil(64) * 8))
    }

    /// For one that was read, whether it suits so many bits and bytes.
    pub fn is_sound(&self, bits: u64, bytes: u64) -> bool {
        let probes = (LN_2 * self.bits_an_item).ceil();
        (self.error_rate > 0.0 && self.error_rate < 1.0)
            && ((1.0..=MOST_PROBES).contains(&probes) && probes == f64::from(self.probes))
            && (bits > 0 && bytes.checked_mul(8) == Some(bits))
            && u32::from(self.order) <= bits.ilog2()
    }
}

#[derive(Clone)]
pub struct Layer {
    pub outline: Outline,
    pub bytes: PagedBytes,
}

impl Layer {
    pub fn blank(outline: Outline, bytes: u64) -> Result<Self> {
        Ok(Self { outline, bytes: cells::zeroed(bytes, TOO_LARGE)? })
    }

    #[inline]
    pub fn contains(&self, item: Probes) -> bool {
        // Four probes at a time load in parallel, and a branch on each would be mispredicted.
        let mut all_set = true;
        for (probe, (byte, mask)) in self.places(item).enumerate() {
            all_set &= self.bytes[byte] & mask != 0;
            if probe % 4 == 3 && !all_set {
                break;
            }
        }
        all_set
    }

    #[inline]
    pub fn add(&mut self, item: Probes) {
        let places = self.places(item);
        self.bytes.edit_each(places, |byte, mask| *byte |= mask);
        self.outline.items += 1;
    }

    #[inline]
    fn places(&self, item: Probes) -> impl Iterator<Item = (usize, u8)> + use<> {
        let Outline { order, probes, .. } = self.outline;
        let bits = if order == 0 { 8 * self.bytes.len() as u64 } else { 1 << order };
        (0..u64::from(probes)).map(move |number| {
            let bit = item.first.wrapping_add(number.wrapping_mul(item.step)) % bits;
            ((bit / 8) as usize, 1 << (bit % 8))
        })
    }
}
