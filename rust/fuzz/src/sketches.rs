//! Using a sketch that a reader has accepted.

use russet_core::keyspace::Entry;
use russet_core::types::bloom::{Chain, Layered, ScalingBloom};
use russet_core::types::cms::CountMin;
use russet_core::types::cuckoo::Cuckoo;
use russet_core::types::tdigest::TDigest;
use russet_core::types::topk::TopK;
use russet_core::types::{Stored, Value};

/// Growth is by design, and a few bytes can ask for more of it than the fuzzer allows.
const MOST_GROWTH: u64 = 1 << 20;

pub fn use_any(entry: &Entry) -> Option<Value> {
    fn used<T: Stored>(entry: &Entry, step: fn(&mut T)) -> Option<Value> {
        let mut sketch = entry.as_object::<T>().ok()?.clone();
        step(&mut sketch);
        Some(sketch.into())
    }
    used::<Chain>(entry, use_bloom)
        .or_else(|| used::<ScalingBloom>(entry, use_bloom))
        .or_else(|| used(entry, use_cuckoo))
        .or_else(|| used(entry, use_count_min))
        .or_else(|| used(entry, use_top_k))
        .or_else(|| used(entry, use_digest))
}

fn use_bloom(filter: &mut impl Layered) {
    let capacity = filter.figures().last().unwrap().capacity;
    if capacity.saturating_mul(filter.expansion().unwrap_or(0)) < MOST_GROWTH / 200
        && let Ok(Some(addition)) = filter.plan(b"new")
    {
        filter.apply(addition);
        assert!(filter.contains(b"new"));
    }
}

fn use_cuckoo(filter: &mut Cuckoo) {
    let shape = filter.shape();
    let factor = u64::from(shape.expansion).saturating_pow(filter.tables() as u32);
    if shape.buckets.saturating_mul(factor) < MOST_GROWTH / 255
        && let Ok(Some(insertion)) = filter.plan(b"new", false)
    {
        filter.insert(insertion);
        filter.compact(true);
        filter.remove(filter.plan_removal(b"new").unwrap());
    }
}

fn use_count_min(sketch: &mut CountMin) {
    assert!(sketch.increase(b"new", 3) >= 3);
    drop(CountMin::weighted_sum(&[(sketch, 2), (sketch, -1)]));
}

fn use_top_k(list: &mut TopK) {
    list.add(b"new", 3);
    list.estimate(b"new");
    list.ranking().unwrap();
}

fn use_digest(digest: &mut TDigest) {
    let mut sum = TDigest::new(2).unwrap();
    drop((sum.absorb(digest), digest.add(1.0)));
    for it in [&sum, digest] {
        let estimates =
            [it.quantile(0.3), it.cdf(2.5), it.value_at(1, true), it.trimmed_mean(0.1, 0.9)];
        std::hint::black_box((estimates, it.rank(2.0, false), it.figures()));
    }
}
