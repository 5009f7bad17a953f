//! T-digests (Dunning and Ertl, "Computing Extremely Accurate Quantiles Using t-Digests", 2019).
//!
//! A digest is a list of *nodes*, each a mean and a weight. The first are *merged*: in order, and as
//! few as the compression allows. The rest are *pending*. They are merged when the list reaches its
//! capacity, and before a query. A pending value has a weight of one, and so takes half the room.
//!
//! Answers depend a little on when that happens, so it happens when it does in RedisBloom.

mod estimates;
mod merging;
mod rdb;
#[cfg(test)]
mod sample;

use crate::codec::rdb::{FieldDeadlines, Header, Reader, Result as Loaded, Writer};
use crate::keyspace::{EventClass, Maintenance};
use crate::structures::{PagedVec, cells};
use crate::types::{Digest, Format, Type};
use crate::{Error, Result, room};

const OVERFLOW: Error = Error::new("ERR T-Digest: overflow detected");
/// RedisBloom counts nodes in 31 bits.
const HIGHEST_COMPRESSION: u64 = (i32::MAX as u64 - 10) / 6;
const MOST_NODES_MERGED_EAGERLY: usize = 10_000;
const MOST_WEIGHT: u64 = i64::MAX as u64;

#[derive(Debug, Clone, Copy, PartialEq)]
struct Node {
    mean: f64,
    weight: u64,
}

#[derive(Clone)]
pub struct TDigest {
    /// The merged nodes, and then those pending ones that came from other digests.
    nodes: PagedVec<Node>,
    /// The values that are pending, which came after all of `nodes`.
    values: PagedVec<f64>,
    merged_nodes: u32,
    compression: u32,
    merged_weight: u64,
    /// Of all the nodes, pending or not.
    weight: u64,
    min: f64,
    max: f64,
    merges: u64,
}

/// Merges what is pending, as a query needs.
pub struct Settle;

impl Maintenance<TDigest> for Settle {
    fn is_needed(&self, digest: &TDigest) -> bool {
        !digest.is_settled()
    }

    fn apply(self, digest: &mut TDigest) {
        digest.settle();
    }
}

impl TDigest {
    /// `None` if so many nodes could not be held.
    pub fn new(compression: u64) -> Option<Self> {
        let is_allowed = (1..=HIGHEST_COMPRESSION).contains(&compression);
        let digest = is_allowed.then(|| Self::empty(compression as u32))?;
        cells::could_fit(digest.capacity() as u64 * size_of::<Node>() as u64).then_some(digest)
    }

    fn empty(compression: u32) -> Self {
        Self {
            nodes: PagedVec::default(),
            values: PagedVec::default(),
            merged_nodes: 0,
            compression,
            merged_weight: 0,
            weight: 0,
            min: f64::MAX,
            max: f64::MIN,
            merges: 0,
        }
    }

    pub fn reset(&mut self) {
        *self = Self::empty(self.compression);
    }

    pub fn compression(&self) -> u64 {
        self.compression.into()
    }

    /// The compression and the capacity; the merged and the pending nodes; their weights, and the sum
    /// of those; and how often nodes have been merged.
    pub fn figures(&self) -> [u64; 8] {
        let (nodes, merged) = (self.node_count() as u64, u64::from(self.merged_nodes));
        let (capacity, pending) = (self.capacity() as u64, self.weight - self.merged_weight);
        let Self { merged_weight, weight, merges, .. } = *self;
        [
            self.compression(),
            capacity,
            merged,
            nodes - merged,
            merged_weight,
            pending,
            weight,
            merges,
        ]
    }

    /// The least and the greatest value, which are NaN if there is none.
    pub fn extremes(&self) -> (f64, f64) {
        if self.weight == 0 { (f64::NAN, f64::NAN) } else { (self.min, self.max) }
    }

    /// A lone value stays pending, as in RedisBloom, whose estimates are NaN until there are two.
    pub fn is_settled(&self) -> bool {
        self.node_count() == self.merged_nodes as usize || self.weight <= 1
    }

    /// Ask for the memory that merging takes, with so many more values.
    pub fn prepare_merge(&self, more: usize) -> Result<()> {
        room::fits(2 * size_of::<Node>() * self.capacity().min(self.node_count() + more))
    }

    /// As [`Self::prepare_merge`], if adding these values could lead to one.
    #[inline]
    pub fn prepare_additions(&self, count: usize) -> Result<()> {
        if self.node_count() + count < self.capacity() { Ok(()) } else { self.prepare_merge(count) }
    }

    #[inline]
    pub fn add(&mut self, value: f64) -> Result<()> {
        self.admit(Node { mean: value, weight: 1 })?;
        self.values.extend_to(self.values.len() + 1, value);
        Ok(())
    }

    /// Take in all the nodes of a settled digest. This one has had no value added to it.
    pub fn absorb(&mut self, other: &Self) -> Result<()> {
        self.prepare_merge(other.node_count())?;
        // Merging before each of many small digests would take time with the square of their number.
        let merged = self.merged_nodes as usize;
        if merged <= MOST_NODES_MERGED_EAGERLY || self.node_count() >= 2 * merged {
            self.settle();
        }
        other.all_nodes().try_for_each(|node| {
            self.admit(node)?;
            self.nodes.extend_to(self.nodes.len() + 1, node);
            Ok(())
        })
    }

    /// Make room for a node, and count it.
    #[inline]
    fn admit(&mut self, node: Node) -> Result<()> {
        if self.node_count() + 1 >= self.capacity() {
            self.settle();
        }
        if self.node_count() >= self.capacity() || node.weight > MOST_WEIGHT - self.weight {
            return Err(OVERFLOW);
        }
        self.weight += node.weight;
        // `f64::min` leaves open which of two zeros it gives.
        self.min = if node.mean < self.min { node.mean } else { self.min };
        self.max = if node.mean > self.max { node.mean } else { self.max };
        Ok(())
    }

    fn settle(&mut self) {
        if self.is_settled() {
            return;
        }
        let mut nodes = Vec::with_capacity(self.node_count());
        self.all_nodes().for_each(|node| nodes.push(node));
        merging::sort(&mut nodes);
        merging::merge_neighbours(&mut nodes, self.compression.into(), self.weight as f64);
        (self.nodes, self.values) = (nodes[..].into(), PagedVec::default());
        (self.merged_nodes, self.merged_weight) = (nodes.len() as u32, self.weight);
        self.merges = self.merges.wrapping_add(1);
    }

    fn all_nodes(&self) -> impl Iterator<Item = Node> {
        self.nodes.iter().copied().chain(self.values.iter().map(|&mean| Node { mean, weight: 1 }))
    }

    #[inline]
    fn node_count(&self) -> usize {
        self.nodes.len() + self.values.len()
    }

    #[inline]
    fn capacity(&self) -> usize {
        6 * self.compression as usize + 10
    }
}

impl Type for TDigest {
    const NAME: &str = "TDIS-TYPE";
    const EVENT_CLASS: EventClass = EventClass::MODULE;
    const FORMAT: Format = Format::Module(rdb::MODULE);
    const OUTLIVES_ITS_ELEMENTS: bool = true;

    fn len(&self) -> usize {
        self.weight as usize
    }

    fn heap_size(&self) -> usize {
        self.nodes.heap_size() + self.values.heap_size()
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
        copy.nodes.unshare();
        copy.values.unshare();
        copy
    }

    /// Queries and files change the nodes, and neither is logged, so only what is exact counts.
    /// Adding 0 makes one zero of both.
    fn digest(&self, digest: Digest) -> Digest {
        let (min, max) = ((self.min + 0.0).to_bits(), (self.max + 0.0).to_bits());
        let figures = [self.compression(), self.weight, min, max];
        digest.of_type(Digest::MODULE).then_joined(figures.map(u64::to_le_bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn estimates_are_near_those_of_the_sorted_values() {
        let (mut rng, mut sum) = (crate::Rng::with_seed(1), TDigest::new(100).unwrap());
        let mut model: Vec<_> = (0..30_000).map(|_| rng.f64().powi(3)).collect();
        for values in model.chunks(10_000) {
            let mut part = TDigest::new(100).unwrap();
            values.iter().for_each(|&value| part.add(value).unwrap());
            part.settle();
            sum.absorb(&part).unwrap();
        }
        sum.settle();
        model.sort_by(f64::total_cmp);
        assert_eq!(sum.extremes(), (model[0], model[29_999]));
        assert!(sum.node_count() < 300);
        for rank in [3, 300, 9000, 15_000, 29_700, 29_997] {
            let share = rank as f64 / 30_000.0;
            let found = model.partition_point(|&value| value < sum.quantile(share));
            // At this size and compression, a node may hold `0.65 q (1 - q)` of all the values.
            let quarter_node = 0.65 * share * (1.0 - share) / 4.0 + 2.0 / 30_000.0;
            assert!((found as f64 / 30_000.0 - share).abs() <= quarter_node, "{rank}: {found}");
            assert!((sum.cdf(model[rank]) - share).abs() <= quarter_node, "{rank}");
        }
        let middle = model[3000..27_000].iter().sum::<f64>() / 24_000.0;
        assert!((sum.trimmed_mean(0.1, 0.9) - middle).abs() < 0.005);
    }
}
