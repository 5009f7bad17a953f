//! HyperLogLog, held in a string in Redis's format.
//!
//! ```text
//! "HYLL" | encoding | 3 unused bytes | cached count, 8 bytes, little-endian | registers
//! ```
//!
//! The top bit of the cached count marks it as stale. There are 16,384 registers, each the highest
//! rank among the items that hashed to it. They are [`sparse`] until that grows too long, and then
//! [`dense`]. Any client can write any bytes into a string, so nothing here trusts them.

mod dense;
mod estimate;
mod registers;
mod sparse;

pub use registers::Registers;

use self::sparse::Raised;
use crate::codec::murmur;
use crate::{Error, Result, Rng};

const HASH_SEED: u64 = 0xadc8_3b19;
const INDEX_BITS: u32 = 14;
const REGISTERS: usize = 1 << INDEX_BITS;
const MAGIC: &[u8] = b"HYLL";
const ENCODING: usize = 4;
const CACHE: std::ops::Range<usize> = 8..16;
const STALE: u8 = 0x80;
const HEADER: usize = 16;
const DENSE: u8 = 0;
const SPARSE: u8 = 1;

const FOREIGN: Error = Error::new("WRONGTYPE Key is not a valid HyperLogLog string value.");
const CORRUPT: Error = Error::new("INVALIDOBJ Corrupted HLL object detected");

/// A string whose header is that of a HyperLogLog.
pub struct HyperLogLog<B>(B);

/// The string of a HyperLogLog that has seen nothing.
pub fn empty() -> Vec<u8> {
    [MAGIC, &[SPARSE], &[0; HEADER - ENCODING - 1], &sparse::EMPTY].concat()
}

impl<B: AsRef<[u8]>> HyperLogLog<B> {
    pub fn open(string: B) -> Result<Self> {
        let (header, body) = string.as_ref().split_at_checked(HEADER).ok_or(FOREIGN)?;
        let fits = matches!((header[ENCODING], body.len()), (SPARSE, _) | (DENSE, dense::LEN));
        if header.starts_with(MAGIC) && fits { Ok(Self(string)) } else { Err(FOREIGN) }
    }

    pub fn is_dense(&self) -> bool {
        self.0.as_ref()[ENCODING] == DENSE
    }

    /// Whether it is dense, and adding an item would raise no register.
    #[inline]
    pub fn is_dense_and_has(&self, item: &[u8]) -> bool {
        self.is_dense() && {
            let (index, rank) = register_for(item);
            dense::get(self.body(), index) >= rank
        }
    }

    pub fn cached_count(&self) -> Option<u64> {
        let cache: [u8; 8] = self.0.as_ref()[CACHE].try_into().ok()?;
        (cache[7] & STALE == 0).then(|| u64::from_le_bytes(cache))
    }

    pub fn count(&self) -> Result<u64> {
        if self.is_dense() {
            return Ok(self.registers()?.count());
        }
        let mut histogram = [0; 64];
        sparse::for_each_run(self.body(), |run, rank| {
            histogram[usize::from(rank)] += run.len() as u32;
        })?;
        Ok(estimate::cardinality(&histogram))
    }

    pub fn registers(&self) -> Result<Registers> {
        let mut registers = Registers::default();
        self.merge_into(&mut registers)?;
        Ok(registers)
    }

    pub fn merge_into(&self, union: &mut Registers) -> Result<()> {
        if self.is_dense() {
            union.merge_dense(self.body());
            return Ok(());
        }
        sparse::for_each_run(self.body(), |run, rank| {
            if rank > 0 {
                run.for_each(|index| union.raise(index, rank));
            }
        })
    }

    /// The opcodes of a sparse string, as PFDEBUG DECODE shows them.
    pub fn describe(&self) -> Option<String> {
        (!self.is_dense()).then(|| sparse::describe(self.body()))
    }

    fn body(&self) -> &[u8] {
        &self.0.as_ref()[HEADER..]
    }
}

impl HyperLogLog<&mut Vec<u8>> {
    /// Note an item, and say whether a register rose. Past `longest_sparse` bytes it turns dense.
    pub fn add(&mut self, item: &[u8], longest_sparse: usize) -> Result<bool> {
        let (index, rank) = register_for(item);
        self.raise(index, rank, longest_sparse)
    }

    /// Take on registers of which none is lower than its counterpart here.
    pub fn raise_to(&mut self, union: &Registers, longest_sparse: usize) -> Result<()> {
        if !self.is_dense() {
            for (index, rank) in union.above(&self.registers()?) {
                self.raise(index, rank, longest_sparse)?;
            }
        }
        if self.is_dense() {
            union.write_dense(&mut self.0[HEADER..]);
        }
        self.forget_count();
        Ok(())
    }

    /// Turn dense, and say whether that was a change.
    pub fn make_dense(&mut self) -> Result<bool> {
        if self.is_dense() {
            return Ok(false);
        }
        let mut string = vec![0; HEADER + dense::LEN];
        string[..HEADER].copy_from_slice(&self.0[..HEADER]);
        string[ENCODING] = DENSE;
        self.registers()?.write_dense(&mut string[HEADER..]);
        *self.0 = string;
        Ok(true)
    }

    pub fn cache_count(&mut self, count: u64) {
        self.0[CACHE].copy_from_slice(&count.to_le_bytes());
    }

    pub fn forget_count(&mut self) {
        self.0[CACHE.end - 1] |= STALE;
    }

    fn raise(&mut self, index: usize, rank: u8, longest_sparse: usize) -> Result<bool> {
        let outcome = match self.is_dense() {
            true => Raised::NeedsDense,
            false => sparse::raise(self.0, index, rank, longest_sparse)?,
        };
        let has_risen = match outcome {
            Raised::Done => true,
            Raised::AlreadyAsHigh => false,
            Raised::NeedsDense => {
                self.make_dense()?;
                dense::raise(&mut self.0[HEADER..], index, rank)
            }
        };
        if has_risen {
            self.forget_count();
        }
        Ok(has_risen)
    }
}

/// An item's register, and its rank there.
#[inline]
fn register_for(item: &[u8]) -> (usize, u8) {
    let hash = murmur::hash64(item, HASH_SEED);
    let rank = ((hash >> INDEX_BITS) | (1 << (64 - INDEX_BITS))).trailing_zeros() + 1;
    (hash as usize % REGISTERS, rank as u8)
}

/// Check, on this processor, that both encodings count alike and within six standard errors.
pub fn self_test(rng: &mut Rng) -> Result<()> {
    let (mut first, mut second) = (empty(), empty());
    let mut pair = [HyperLogLog(&mut first), HyperLogLog(&mut second)];
    pair[0].make_dense()?;
    let salt = rng.u64(..);
    for added in 1..=1u64 << 20 {
        for sketch in &mut pair {
            sketch.add(&(added ^ salt).to_le_bytes(), 3000)?;
        }
        if added.is_power_of_two() {
            let [dense, grown] = [pair[0].count()?, pair[1].count()?];
            if dense != grown || dense.abs_diff(added) > 3 + added / 20 {
                return Err(
                    format!("TESTFAILED {added} items counted as {dense} and {grown}").into()
                );
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(100))]

        #[test]
        fn registers_hold_the_highest_rank_in_either_encoding(
            raises in prop::collection::vec((prop_oneof![0..40usize, 0..REGISTERS], 1..34u8), 0..120),
            longest_sparse in 0..400usize,
        ) {
            let (mut string, mut model) = (empty(), vec![0; REGISTERS]);
            let mut sketch = HyperLogLog::open(&mut string).unwrap();
            for (index, rank) in raises {
                prop_assert_eq!(sketch.raise(index, rank, longest_sparse), Ok(rank > model[index]));
                model[index] = rank.max(model[index]);
            }
            let registers = sketch.registers().unwrap();
            prop_assert_eq!(sketch.count(), Ok(registers.count()));
            prop_assert!(registers.iter().eq(model));
        }

        #[test]
        fn arbitrary_opcodes_are_refused_and_left_alone(
            opcodes in prop::collection::vec(any::<u8>(), 0..60),
            item in any::<[u8; 4]>(),
        ) {
            let mut string = [&empty()[..], &[0x80], &opcodes].concat();
            let mut sketch = HyperLogLog::open(&mut string).unwrap();
            prop_assert_eq!(sketch.count(), Err(CORRUPT));
            prop_assert_eq!(sketch.add(&item, 0), Err(CORRUPT));
            prop_assert!(sketch.describe().is_some());
        }
    }
}
