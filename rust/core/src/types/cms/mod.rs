//! Count-min sketches (Cormode and Muthukrishnan, 2005), with RedisBloom's hash and format.
//!
//! The counters lie row after row, each in four little-endian bytes, as a file holds them. An item has
//! one in each row, by its hash with the row's number as the seed. A counter stops at its top.

#[cfg(test)]
mod sample;

use crate::codec::murmur;
use crate::codec::rdb::module::{self, Module, read_unsigned, write_unsigned};
use crate::codec::rdb::{FieldDeadlines, Header, Reader, Result as Loaded, Writer};
use crate::keyspace::EventClass;
use crate::structures::{BYTES_A_PAGE, PagedVec, cells};
use crate::types::{Digest, Format, Type};
use crate::{Error, Result};

const TOO_LARGE: Error = Error::new("CMS: Insufficient memory to create the key");
const OVERFLOW: Error = Error::new("CMS: MERGE overflow");
const COUNTERS_A_PAGE: usize = BYTES_A_PAGE / 4;

#[derive(Clone)]
pub struct CountMin {
    counters: PagedVec<[u8; 4], COUNTERS_A_PAGE>,
    width: usize,
    depth: usize,
    /// The sum of all increments.
    total: u64,
}

impl CountMin {
    pub fn new(width: u64, depth: u64) -> Result<Self> {
        let len = width.checked_mul(depth).filter(|len| (1..=i64::MAX as u64).contains(len));
        let len = len.ok_or(Error::new("CMS: invalid init arguments"))?;
        let counters = cells::zeroed(len, TOO_LARGE)?;
        Ok(Self { counters, width: width as usize, depth: depth as usize, total: 0 })
    }

    /// The width and the depth at which an estimate exceeds the count by more than `error` times the
    /// total with at most this probability. RedisBloom finds the depth in single precision.
    pub fn dimensions_for(error: f64, probability: f64) -> (u64, u64) {
        let depth = (probability as f32).log10() / 0.5f32.log10();
        ((2.0 / error).ceil() as u64, depth.ceil() as u64)
    }

    pub fn dimensions(&self) -> (usize, usize) {
        (self.width, self.depth)
    }

    pub fn total(&self) -> u64 {
        self.total
    }

    #[inline]
    pub fn estimate(&self, item: &[u8]) -> u32 {
        let counts =
            places(self.dimensions(), item).map(|at| u32::from_le_bytes(self.counters[at]));
        counts.fold(u32::MAX, u32::min)
    }

    /// Gives the new estimate.
    #[inline]
    pub fn increase(&mut self, item: &[u8], increment: u64) -> u32 {
        let (step, mut estimate) = (increment.try_into().unwrap_or(u32::MAX), u32::MAX);
        let places = places(self.dimensions(), item).map(|at| (at, ()));
        self.counters.edit_each(places, |counter, ()| {
            let count = u32::from_le_bytes(*counter).saturating_add(step);
            (*counter, estimate) = (count.to_le_bytes(), estimate.min(count));
        });
        self.total = self.total.wrapping_add(increment);
        estimate
    }

    /// The sum of some sketches of the same dimensions, each times its weight. There is at least one.
    pub fn weighted_sum(terms: &[(&Self, i64)]) -> Result<Self> {
        let add = |sum: i64, count: u64, weight: i64| {
            sum.checked_add((i128::from(count) * i128::from(weight)).try_into().ok()?)
        };
        let (width, depth) = terms[0].0.dimensions();
        let mut result = Self::new(width as u64, depth as u64)?;
        for start in (0..width * depth).step_by(COUNTERS_A_PAGE) {
            let mut sums = vec![0; result.counters.slice_at(start).len()];
            for &(sketch, weight) in terms {
                for (sum, counter) in sums.iter_mut().zip(sketch.counters.slice_at(start)) {
                    *sum =
                        add(*sum, u32::from_le_bytes(*counter).into(), weight).ok_or(OVERFLOW)?;
                }
            }
            let page = sums.into_iter().map(|sum| u32::try_from(sum).map(u32::to_le_bytes));
            result.counters.write(start, &page.collect::<Result<Vec<_>, _>>().or(Err(OVERFLOW))?);
        }
        let total = terms.iter().try_fold(0, |sum, &(it, weight)| add(sum, it.total, weight));
        result.total = total.and_then(|total| total.try_into().ok()).ok_or(OVERFLOW)?;
        Ok(result)
    }

    fn numbers(&self) -> [u64; 3] {
        [self.width as u64, self.depth as u64, self.total]
    }

    fn bytes(&self) -> impl Iterator<Item = &[u8]> + Clone {
        self.counters.all_slices().map(<[_]>::as_flattened)
    }
}

/// An item's cell in each row of a table that has some dimensions.
#[inline]
pub(super) fn places((width, depth): (usize, usize), item: &[u8]) -> impl Iterator<Item = usize> {
    const ROWS_AT_ONCE: usize = 8;
    let mut hashes = [0; ROWS_AT_ONCE];
    (0..depth).map(move |row| {
        if row % ROWS_AT_ONCE == 0 {
            hashes = murmur::hashes32(item, std::array::from_fn(|next| (row + next) as u32));
        }
        row * width + hashes[row % ROWS_AT_ONCE] as usize % width
    })
}

impl Type for CountMin {
    const NAME: &str = "CMSk-TYPE";
    const EVENT_CLASS: EventClass = EventClass::MODULE;
    const FORMAT: Format = Format::Module(Module { name: b"CMSk-TYPE", oldest: 0, newest: 0 });
    const OUTLIVES_ITS_ELEMENTS: bool = true;

    fn len(&self) -> usize {
        self.counters.len()
    }

    fn heap_size(&self) -> usize {
        self.counters.heap_size()
    }

    fn encoding(&self) -> &'static str {
        "raw"
    }

    fn load(reader: &mut Reader, _: &Header) -> Loaded<Self> {
        let (width, depth) = (read_unsigned(reader)?, read_unsigned(reader)?);
        let (total, bytes) = (read_unsigned(reader)?, module::read_string(reader)?);
        let (counters, rest) = bytes.as_chunks();
        let is_whole = rest.is_empty() && width.checked_mul(depth) == Some(counters.len() as u64);
        reader.require(is_whole && !counters.is_empty(), "a count-min sketch is malformed")?;
        reader.claim(bytes.len())?;
        Ok(Self { counters: counters.into(), width: width as usize, depth: depth as usize, total })
    }

    fn save(&self, writer: &mut Writer, _: FieldDeadlines) {
        self.numbers().into_iter().for_each(|number| write_unsigned(writer, number));
        module::write_joined(writer, self.bytes());
    }

    fn relocated(&self) -> Self {
        let mut copy = self.clone();
        copy.counters.unshare();
        copy
    }

    fn digest(&self, digest: Digest) -> Digest {
        let numbers = self.numbers().map(u64::to_le_bytes);
        digest.of_type(Digest::MODULE).then_joined(numbers).then_joined(self.bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_estimate_is_never_low_and_seldom_far_too_high() {
        let (width, depth) = CountMin::dimensions_for(0.001, 0.01);
        let (mut sketch, mut model) = (CountMin::new(width, depth).unwrap(), [0; 5000]);
        let mut rng = crate::Rng::with_seed(1);
        for _ in 0..30_000 {
            let (item, increment) = (rng.usize(..5000), rng.u32(..10));
            model[item] += increment;
            assert!(sketch.increase(&item.to_le_bytes(), increment.into()) >= model[item]);
        }
        let excess = |item: usize| u64::from(sketch.estimate(&item.to_le_bytes()) - model[item]);
        assert!((0..5000).filter(|&item| excess(item) > sketch.total() / 1000).count() <= 50);

        let sum = CountMin::weighted_sum(&[(&sketch, -1), (&sketch, 3)]).unwrap();
        let mut items = (0..5000usize).map(usize::to_le_bytes);
        assert!(items.all(|item| sum.estimate(&item) == 2 * sketch.estimate(&item)));
        assert_eq!(CountMin::weighted_sum(&[(&sketch, -1)]).err(), Some(OVERFLOW));
    }
}
