//! Top-k lists, by HeavyKeeper (Gong and others, 2018), with RedisBloom's hash and format.
//!
//! A table like a count-min sketch's has a fingerprint and a count in each bucket. An item that meets
//! another's bucket wears its count down by chance, and takes it over at 0. The `k` leaders are a
//! binary heap with the lowest count on top, whose vacant slots count 0.
//!
//! The draws come from a generator that is part of the value, and is saved with it. So the log and
//! a replica reach the same state by running the same commands.

mod rdb;
#[cfg(test)]
mod sample;

use std::cmp::Reverse;

use super::cms::places;
use crate::codec::murmur;
use crate::codec::rdb::{FieldDeadlines, Header, Reader, Result as Loaded, Writer};
use crate::keyspace::EventClass;
use crate::structures::{PagedVec, SmallBytes, cells};
use crate::types::{Digest, Format, Type};
use crate::{Error, Result, room};

const TOO_LARGE: Error = Error::new("ERR Insufficient memory to create topk data structure");
/// Every slot is written at once, and an addition may look through them all.
const MOST_LEADERS: u32 = 1 << 24;
const FINGERPRINT_SEED: u32 = 1919;

/// A fingerprint and a count, each little-endian.
type Bucket = [[u8; 4]; 2];

#[derive(Clone, Default)]
struct Leader {
    item: Option<SmallBytes>,
    fingerprint: u32,
    count: u32,
}

impl Leader {
    fn heap_size(&self) -> usize {
        self.item.as_ref().map_or(0, SmallBytes::heap_size)
    }
}

#[derive(Clone)]
pub struct TopK {
    buckets: PagedVec<Bucket, 2048>,
    leaders: PagedVec<Leader, 256>,
    width: u32,
    depth: u32,
    /// A count of `n` falls by one with a chance of `decay` to the power of `n`.
    decay: f64,
    dice: Dice,
    item_bytes: usize,
}

impl TopK {
    /// None of the three sizes is 0.
    pub fn new(k: u32, width: u32, depth: u32, decay: f64) -> Result<Self> {
        if k > MOST_LEADERS {
            return Err(TOO_LARGE);
        }
        let buckets = cells::zeroed(u64::from(width) * u64::from(depth), TOO_LARGE)?;
        let leaders = cells::zeroed(k.into(), TOO_LARGE)?;
        Ok(Self { buckets, leaders, width, depth, decay, dice: Dice(0), item_bytes: 0 })
    }

    /// The width and the depth.
    pub fn dimensions(&self) -> (usize, usize) {
        (self.width as usize, self.depth as usize)
    }

    pub fn decay(&self) -> f64 {
        self.decay
    }

    /// Gives the leader that the item has pushed out, if any.
    pub fn add(&mut self, item: &[u8], increment: u32) -> Option<SmallBytes> {
        let fingerprint = murmur::hash32(item, FINGERPRINT_SEED);
        let count = self.count_in_buckets(item, fingerprint, increment);
        if count < self.leaders[0].count {
            return None;
        }
        if let Some(slot) = self.slot_of(item, fingerprint) {
            self.leaders[slot].count = count;
            self.sink(slot);
            return None;
        }
        let leader = Leader { item: Some(SmallBytes::new(item)), fingerprint, count };
        self.item_bytes = self.item_bytes + leader.heap_size() - self.leaders[0].heap_size();
        let expelled = std::mem::replace(&mut self.leaders[0], leader);
        self.sink(0);
        expelled.item
    }

    pub fn is_leader(&self, item: &[u8]) -> bool {
        self.slot_of(item, murmur::hash32(item, FINGERPRINT_SEED)).is_some()
    }

    /// The highest count among an item's buckets. For a leader, one below the heap's top is left out.
    pub fn estimate(&self, item: &[u8]) -> u32 {
        let fingerprint = murmur::hash32(item, FINGERPRINT_SEED);
        let buckets =
            places(self.dimensions(), item).map(|at| self.buckets[at].map(u32::from_le_bytes));
        let own = buckets.filter(|&[owner, _]| owner == fingerprint);
        let count = own.fold(0, |highest, [_, count]| count.max(highest));
        if count < self.leaders[0].count && self.is_leader(item) { 0 } else { count }
    }

    /// The leaders with their counts, the highest first.
    pub fn ranking(&self) -> Result<Vec<(&[u8], u32)>> {
        room::fits(2 * size_of::<Leader>() * self.leaders.len())?;
        let counted = self.leaders.iter().filter(|leader| leader.count > 0);
        let mut ranking: Vec<_> =
            counted.filter_map(|leader| Some((leader.item.as_deref()?, leader.count))).collect();
        ranking.sort_by_key(|&(_, count)| Reverse(count));
        Ok(ranking)
    }

    /// Gives the highest count that the item then has.
    fn count_in_buckets(&mut self, item: &[u8], fingerprint: u32, increment: u32) -> u32 {
        let (places, mut highest) = (places(self.dimensions(), item).map(|at| (at, ())), 0);
        self.buckets.edit_each(places, |bucket, ()| {
            let ([owner, mut count], mut left) = (bucket.map(u32::from_le_bytes), increment);
            if owner != fingerprint && count > 0 {
                (count, left) = self.dice.wear_down(count, increment, self.decay);
                if count > 0 {
                    bucket[1] = count.to_le_bytes();
                    return;
                }
            }
            count = count.saturating_add(left);
            (*bucket, highest) = ([fingerprint, count].map(u32::to_le_bytes), highest.max(count));
        });
        highest
    }

    fn slot_of(&self, item: &[u8], fingerprint: u32) -> Option<usize> {
        let is_it = |it: &Leader| it.fingerprint == fingerprint && it.item.as_deref() == Some(item);
        let mut before = 0;
        self.leaders.all_slices().find_map(|page| {
            let found = page.iter().position(is_it).map(|at| before + at);
            before += page.len();
            found
        })
    }

    /// Which of two equal counts is expelled first is visible, so ties go as in RedisBloom: to the
    /// left child, and past an equal child only at the first step.
    fn sink(&mut self, start: usize) {
        let (count, mut slot) = (self.leaders[start].count, start);
        loop {
            let children = (2 * slot + 1..self.leaders.len()).take(2);
            match children.map(|child| (self.leaders[child].count, child)).min() {
                Some((lowest, child)) if lowest < count || (lowest == count && slot == start) => {
                    let sinking = std::mem::take(&mut self.leaders[slot]);
                    self.leaders[slot] = std::mem::replace(&mut self.leaders[child], sinking);
                    slot = child;
                }
                _ => return,
            }
        }
    }

    fn bucket_bytes(&self) -> impl Iterator<Item = &[u8]> + Clone {
        self.buckets.all_slices().map(|page| page.as_flattened().as_flattened())
    }
}

/// The state of a SplitMix64 generator. Logs depend on its sequence, so it can never change.
#[derive(Clone, Copy)]
struct Dice(u64);

impl Dice {
    /// A number from 0 to below 1.
    #[inline]
    fn roll(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Make some attempts on a count. Gives what is left of it, and the attempts that are left, of
    /// which the one that brought it to 0 is one.
    #[inline]
    fn wear_down(&mut self, mut count: u32, attempts: u32, decay: f64) -> (u32, u32) {
        let mut left = attempts;
        while left > 0 {
            let chance = power(decay, count);
            if chance == 0.0 {
                break;
            }
            let Some(failures) = (0..left).find(|_| self.roll() < chance) else { break };
            count -= 1;
            if count == 0 {
                return (0, left - failures);
            }
            left -= failures + 1;
        }
        (count, 0)
    }
}

/// Unlike `powi`, it gives the same on every machine. What no roll can tell from 0 is 0.
#[inline]
fn power(mut base: f64, mut exponent: u32) -> f64 {
    let mut result = 1.0;
    while exponent > 0 {
        if base < f64::EPSILON / 2.0 {
            return 0.0;
        }
        result *= if exponent % 2 == 1 { base } else { 1.0 };
        (base, exponent) = (base * base, exponent / 2);
    }
    result
}

impl Type for TopK {
    const NAME: &str = "TopK-TYPE";
    const EVENT_CLASS: EventClass = EventClass::MODULE;
    const FORMAT: Format = Format::Module(rdb::MODULE);
    const OUTLIVES_ITS_ELEMENTS: bool = true;

    fn len(&self) -> usize {
        self.leaders.len()
    }

    fn heap_size(&self) -> usize {
        self.buckets.heap_size() + self.leaders.heap_size() + self.item_bytes
    }

    fn encoding(&self) -> &'static str {
        "raw"
    }

    fn load(reader: &mut Reader, _: &Header) -> Loaded<Self> {
        rdb::read(reader)
    }

    fn save(&self, writer: &mut Writer, _: FieldDeadlines) {
        rdb::write(writer, self);
    }

    fn relocated(&self) -> Self {
        let mut copy = self.clone();
        copy.buckets.unshare();
        copy.leaders.unshare();
        copy
    }

    fn digest(&self, digest: Digest) -> Digest {
        let digest = digest.of_type(Digest::MODULE).then(self.width.to_le_bytes());
        let digest = digest.then(self.decay.to_le_bytes()).then_joined(self.bucket_bytes());
        self.leaders.iter().fold(digest, |digest, leader| {
            let item = leader.item.as_deref().unwrap_or_default();
            digest.then_joined([&leader.count.to_le_bytes(), item])
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_heavy_items_of_a_skewed_stream_lead() {
        let (mut list, mut rng) = (TopK::new(10, 100, 5, 0.9).unwrap(), crate::Rng::with_seed(1));
        let mut model = [0; 10];
        for _ in 0..50_000 {
            let item = if rng.u8(..4) == 0 { rng.usize(..10) } else { rng.usize(10..20_000) };
            list.add(&item.to_le_bytes(), 1);
            model.get_mut(item).into_iter().for_each(|count| *count += 1);
        }
        for (item, count) in model.into_iter().enumerate() {
            assert!(list.is_leader(&item.to_le_bytes()));
            assert!((count * 9 / 10..=count).contains(&list.estimate(&item.to_le_bytes())));
        }
        assert!(list.ranking().unwrap().is_sorted_by_key(|&(_, count)| Reverse(count)));
    }

    #[test]
    fn a_count_falls_as_often_as_its_decay_says() {
        let mut dice = Dice(0);
        let falls = (0..10_000).filter(|_| dice.wear_down(3, 1, 0.5).0 == 2).count();
        assert!((1150..1350).contains(&falls), "{falls}");
        assert_eq!(dice.wear_down(3, 10, 1.0), (0, 8));
    }
}
