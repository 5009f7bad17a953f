//! Filters of a fixed size, whose cells are bits or counters.

use super::shape::{Fingerprint, Shape, check_size};
use super::{MALFORMED, VERSION, after_version};
use crate::structures::PagedBytes;
use crate::{Result, room};

/// Cells of `WIDTH` bits, packed from the lowest bit of each byte.
#[derive(Clone)]
pub struct Filter<const WIDTH: u64> {
    shape: Shape,
    pub(super) cells: PagedBytes,
}

pub type Bloom = Filter<1>;
/// A counter that reaches its top stays there, so that removal never makes a false negative.
pub type CountingBloom = Filter<4>;

impl<const WIDTH: u64> Filter<WIDTH> {
    const TOP: u8 = (1 << WIDTH) - 1;

    pub fn new(shape: Shape) -> Result<Self> {
        let size = check_size(shape.bytes(WIDTH))?;
        room::claim(size)?;
        Ok(Self { shape, cells: PagedBytes::filled(0, size) })
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// Add an item, and say whether it was certainly absent before.
    #[inline]
    pub fn add(&mut self, item: Fingerprint) -> bool {
        let mut was_absent = false;
        self.cells.edit_each(Self::places(self.shape, item), |cell, shift| {
            let count = (*cell >> shift) & Self::TOP;
            was_absent |= count == 0;
            *cell += u8::from(count < Self::TOP) << shift;
        });
        was_absent
    }

    #[inline]
    pub fn contains(&self, item: Fingerprint) -> bool {
        // Half the cells of a full filter are set, so a branch on each would be mispredicted as
        // often as not. Four at a time load in parallel, and mostly settle the matter.
        let mut all_set = true;
        for (probe, (byte, shift)) in Self::places(self.shape, item).enumerate() {
            all_set &= (self.cells[byte] >> shift) & Self::TOP != 0;
            if probe % 4 == 3 && !all_set {
                break;
            }
        }
        all_set
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = VERSION.to_le_bytes().to_vec();
        self.shape.write(&mut bytes);
        bytes.reserve_exact(self.cells.len());
        self.slices().for_each(|slice| bytes.extend_from_slice(slice));
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let mut fields = after_version(bytes)?;
        let shape = Shape::read(&mut fields)?;
        if shape.bytes(WIDTH) != fields.0.len() as u64 {
            return Err(MALFORMED);
        }
        Ok(Self { shape, cells: fields.0.into() })
    }

    pub(super) fn slices(&self) -> impl Iterator<Item = &[u8]> + Clone {
        self.cells.all_slices()
    }

    /// The byte of each of an item's cells, and where in it the cell starts.
    #[inline]
    fn places(shape: Shape, item: Fingerprint) -> impl Iterator<Item = (usize, u64)> {
        shape.cells_of(item).map(|cell| ((cell / (8 / WIDTH)) as usize, cell % (8 / WIDTH) * WIDTH))
    }
}

impl CountingBloom {
    /// Take back one addition of an item, unless it is certainly absent.
    pub fn remove(&mut self, item: Fingerprint) -> bool {
        if !self.contains(item) {
            return false;
        }
        for (byte, shift) in Self::places(self.shape, item) {
            let count = (self.cells[byte] >> shift) & Self::TOP;
            self.cells[byte] -= u8::from((1..Self::TOP).contains(&count)) << shift;
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn item(number: u64) -> Fingerprint {
        Fingerprint::of(&number.to_le_bytes())
    }

    #[test]
    fn a_full_filter_misses_nothing_and_keeps_to_its_error_rate() {
        for capacity in [1, 10, 100, 1000, 50_000] {
            for rate in [0.9, 0.3, 0.01, 0.001] {
                let mut filter = Bloom::new(Shape::new(capacity, rate).unwrap()).unwrap();
                (0..capacity).for_each(|n| _ = filter.add(item(n)));
                assert!((0..capacity).all(|n| filter.contains(item(n))));
                let trials = (400.0 / rate) as u64;
                let mistakes = (0..trials).filter(|n| filter.contains(item(!n))).count();
                assert!(mistakes <= 480, "{mistakes} for {capacity} at {rate}");
            }
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(100))]

        #[test]
        fn removal_never_hides_an_item_that_remains(
            steps in prop::collection::vec((0..12usize, prop::bool::weighted(0.6)), 0..500),
        ) {
            let mut filter = CountingBloom::new(Shape::new(4, 0.05).unwrap()).unwrap();
            let mut model = [0; 12];
            for (n, adds) in steps {
                if adds {
                    filter.add(item(n as u64));
                    model[n] += 1;
                } else if model[n] > 0 {
                    prop_assert!(filter.remove(item(n as u64)));
                    model[n] -= 1;
                }
                prop_assert!((0..12).all(|n| model[n] == 0 || filter.contains(item(n as u64))));
            }
        }
    }
}
