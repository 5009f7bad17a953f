//! A compaction rule: the open bucket's running figures, and what each change to the source means
//! for the compaction.
//!
//! A bucket is *closed*, and written to the compaction, by the first sample in a later one. A late
//! write or a removal works a bucket out again from the source's samples.

use super::aggregators::{Accumulator, Aggregator};
use super::buckets::{Bucket, Grid};
use super::{Sample, Series, Times};
use crate::structures::SmallBytes;

#[derive(Debug, Clone, PartialEq)]
pub struct Rule {
    pub compaction: SmallBytes,
    pub grid: Grid,
    /// The start of the open bucket, once the rule has seen a sample.
    pub(super) open: Option<u64>,
    pub(super) accumulator: Accumulator,
}

/// What a removal from the source asks of a compaction.
pub struct Removal {
    /// New values for the buckets at its ends.
    pub revised: Vec<Sample>,
    /// The starts of the buckets that are left with no samples.
    pub emptied: Times,
    /// Whether the open bucket is one of them, so that the last closed one must open again.
    pub reopens: bool,
}

impl Rule {
    pub fn new(compaction: &[u8], aggregator: Aggregator, grid: Grid) -> Self {
        let (compaction, accumulator) = (SmallBytes::new(compaction), Accumulator::new(aggregator));
        Self { compaction, grid, open: None, accumulator }
    }

    pub fn aggregator(&self) -> Aggregator {
        self.accumulator.aggregator
    }

    /// What the open bucket would give if it closed now.
    pub(super) fn latest(&self) -> Option<Sample> {
        self.open.map(|time| Sample { time, value: self.accumulator.value() })
    }

    pub(super) fn is_closed_by(&self, time: u64) -> bool {
        self.open.is_some_and(|open| self.grid.bucket(time).start > open)
    }

    /// Take in the source's newest sample, and give the bucket that it closes.
    pub(super) fn append(&mut self, sample: Sample) -> Option<Sample> {
        let (bucket, mut closed) = (self.grid.bucket(sample.time), None);
        if self.open.is_none_or(|open| bucket.start > open) {
            closed = self.open.and_then(|time| Some(Sample { time, value: self.close(sample)? }));
            self.open = Some(bucket.start);
            if let Some(weighted) = self.accumulator.weighted() {
                (weighted.entry, weighted.exit) = (bucket.start, bucket.end);
            }
        }
        self.accumulator.add(&[sample]);
        closed
    }

    fn close(&mut self, next: Sample) -> Option<f64> {
        let has_value = self.accumulator.has_samples && !self.accumulator.is_undefined();
        self.accumulator.lead_out(next);
        let value = has_value.then(|| self.accumulator.value());
        self.accumulator.start_next_bucket();
        value
    }

    /// Follow a late write at `time`, and give the new value if its bucket is closed.
    pub(super) fn revise(&mut self, source: &Series, time: u64) -> Option<Sample> {
        let open = self.grid.bucket(source.newest.time);
        if time < open.start {
            return self.value_of(source, self.grid.bucket(time));
        }
        self.refill(source, open);
        None
    }

    /// Follow the removal of some times from a source whose newest sample was at `newest`.
    pub(super) fn remove(&mut self, source: &Series, times: Times, newest: u64) -> Removal {
        let [first, last, open] = [times.first, times.last, newest].map(|it| self.grid.bucket(it));
        if times.first >= open.start {
            let reopens = !self.refill(source, open);
            return Removal { revised: Vec::new(), emptied: Times::NONE, reopens };
        }
        let reaches_open = times.last >= open.start;
        let at_start = self.value_of(source, first);
        let at_end = if reaches_open { None } else { self.value_of(source, last) };
        let keeps_last = reaches_open || at_end.is_some();
        Removal {
            revised: at_start.into_iter().chain(at_end).collect(),
            emptied: Times {
                first: if at_start.is_some() { first.end } else { first.start },
                last: if keeps_last { self.grid.start_before(last) } else { last.start },
            },
            reopens: reaches_open && !self.refill(source, open),
        }
    }

    /// Make the bucket of `time` the open one, or none if it has no samples.
    pub(super) fn reopen(&mut self, source: &Series, time: u64) {
        let start = self.grid.bucket(time).start;
        let bucket = Bucket { start, end: start.saturating_add(self.grid.duration) };
        self.open = self.refill(source, bucket).then_some(start);
    }

    /// Put a bucket's figures in place of the open one's, and say whether it has samples.
    fn refill(&mut self, source: &Series, bucket: Bucket) -> bool {
        let fresh = self.accumulate(source, bucket);
        self.accumulator.figures = fresh.figures;
        fresh.has_samples
    }

    fn value_of(&self, source: &Series, bucket: Bucket) -> Option<Sample> {
        let fresh = self.accumulate(source, bucket);
        fresh.has_samples.then(|| Sample { time: bucket.start, value: fresh.value() })
    }

    /// Redis lets NaN take part when it works a bucket out again. A replica of either kind does that
    /// by itself, so the two have to agree.
    fn accumulate(&self, source: &Series, bucket: Bucket) -> Accumulator {
        let (mut fresh, samples) = (Accumulator::new(self.aggregator()), &source.samples);
        if let Some(weighted) = fresh.weighted() {
            (weighted.entry, weighted.exit) = (bucket.start, bucket.end);
            let earlier = source.retained(Times::before(bucket.start));
            if let Some(sample) = samples.last_within(earlier, |_| true) {
                weighted.lead_in(sample);
            }
        }
        let mut inside = samples.within(source.retained(bucket.times())).peekable();
        fresh.has_samples = inside.peek().is_some();
        fresh.fold(inside);
        if let Some(weighted) = fresh.weighted()
            && let Some(sample) =
                samples.within(source.retained(Times::after(bucket.end - 1))).next()
        {
            weighted.lead_out(sample);
        }
        fresh
    }
}
