//! Turning a query's samples into a row for each bucket.
//!
//! Buckets are met in the query's order. EMPTY adds the buckets that lie between two with samples.
//! A time-weighted average also has a value wherever the series has a sample on both sides, so with
//! one, EMPTY reaches out to the ends of the range.

use std::ops::ControlFlow::{Break, Continue};

use smallvec::SmallVec;

use super::aggregators::{Accumulator, Aggregator};
use super::buckets::{Bucket, Grid};
use super::query::{Flow, Query, proceed};
use super::weighted::Surroundings;
use super::{Sample, Series, Times};
use crate::{Error, Result, room};

/// Nothing else bounds the reply to two samples that are far apart.
const MOST_EMPTY_VALUES: u64 = 5_000_000;

pub struct Aggregation {
    pub aggregators: Vec<Aggregator>,
    pub grid: Grid,
    /// How long after a bucket's start the time of its row is.
    pub offset: u64,
    pub reports_empty: bool,
}

/// How many more values one command may report for empty buckets.
pub struct EmptyBudget(u64);

impl Default for EmptyBudget {
    fn default() -> Self {
        Self(MOST_EMPTY_VALUES)
    }
}

impl EmptyBudget {
    fn spend(&mut self, values: u64) -> Result<()> {
        self.0 = self.0.checked_sub(values).ok_or_else(|| {
            Error::from(format!(
                "ERR TSDB: EMPTY would report more than {MOST_EMPTY_VALUES} values; narrow the \
                 range, widen the buckets or give a COUNT"
            ))
        })?;
        Ok(())
    }
}

pub(super) struct Output<F> {
    pub row: F,
    /// How many more rows are wanted, which is at least one until the query stops.
    pub left: usize,
}

impl<F: FnMut(u64, &[f64])> Output<F> {
    #[inline]
    pub fn give(&mut self, time: u64, values: &[f64]) -> Flow {
        (self.row)(time, values);
        self.left -= 1;
        if self.left == 0 { Break(Ok(())) } else { Continue(()) }
    }
}

pub(super) struct Bucketing<'a, F> {
    series: &'a Series,
    query: &'a Query,
    aggregation: &'a Aggregation,
    budget: &'a mut EmptyBudget,
    output: &'a mut Output<F>,
    accumulators: SmallVec<[Accumulator; 1]>,
    is_weighted: bool,
    current: Option<Bucket>,
    /// For the time-weighted averages of empty buckets: the samples in and around the range that
    /// are not NaN, whatever the filters. They are gathered when first needed.
    known: Option<Vec<Sample>>,
}

impl<'a, F: FnMut(u64, &[f64])> Bucketing<'a, F> {
    pub fn new(
        series: &'a Series,
        query: &'a Query,
        aggregation: &'a Aggregation,
        budget: &'a mut EmptyBudget,
        output: &'a mut Output<F>,
    ) -> Self {
        let accumulators = aggregation.aggregators.iter().copied().map(Accumulator::new).collect();
        let is_weighted = aggregation.aggregators.contains(&Aggregator::Twa);
        let (current, known) = (None, None);
        Self {
            series,
            query,
            aggregation,
            budget,
            output,
            accumulators,
            is_weighted,
            current,
            known,
        }
    }

    pub fn add(&mut self, mut samples: &[Sample]) -> Flow {
        let is_reversed = self.query.is_reversed;
        while let [sample, ..] = samples {
            let is_in = |bucket: Bucket, sample: &Sample| match is_reversed {
                false => sample.time < bucket.end,
                true => sample.time >= bucket.start,
            };
            let bucket = match self.current {
                Some(bucket) if is_in(bucket, sample) => bucket,
                _ => self.enter(*sample)?,
            };
            let (inside, rest) = samples.split_at(leading(samples, |it| is_in(bucket, it)));
            self.accumulators.iter_mut().for_each(|accumulator| accumulator.add(inside));
            samples = rest;
        }
        Continue(())
    }

    pub fn finish(&mut self) -> Flow {
        let (times, is_reversed) = (self.query.times, self.query.is_reversed);
        let Some(bucket) = self.current else { return self.fill_edge(times) };
        if let Some(weighted) = self.accumulators.iter_mut().find_map(Accumulator::weighted) {
            let last_seen = weighted.previous.time;
            let next = if is_reversed { self.before(bucket) } else { self.after(last_seen) };
            next.into_iter().for_each(|next| self.lead_out(next));
        }
        self.close(bucket)?;
        self.fill_edge(if is_reversed { self.below(bucket) } else { self.above(bucket) })
    }

    /// Move on to the bucket of a sample.
    fn enter(&mut self, sample: Sample) -> Flow<Bucket> {
        let (bucket, is_reversed) =
            (self.aggregation.grid.bucket(sample.time), self.query.is_reversed);
        let mut lead_in = None;
        if let Some(ended) = self.current.replace(bucket) {
            self.lead_out(sample);
            self.close(ended)?;
            let (early, late) = if is_reversed { (bucket, ended) } else { (ended, bucket) };
            self.fill(Times { first: early.end, last: late.start - 1 })?;
        } else if self.is_weighted {
            self.fill_edge(if is_reversed { self.above(bucket) } else { self.below(bucket) })?;
            lead_in = if is_reversed { self.after(sample.time) } else { self.before(bucket) };
        }
        let (start, end) = self.clipped(bucket);
        for weighted in self.accumulators.iter_mut().filter_map(Accumulator::weighted) {
            (weighted.entry, weighted.exit) = if is_reversed { (end, start) } else { (start, end) };
            lead_in.into_iter().for_each(|sample| weighted.lead_in(sample));
        }
        Continue(bucket)
    }

    fn lead_out(&mut self, sample: Sample) {
        self.accumulators.iter_mut().for_each(|accumulator| accumulator.lead_out(sample));
    }

    fn close(&mut self, bucket: Bucket) -> Flow {
        if self.aggregation.reports_empty || self.accumulators.iter().any(|it| it.has_samples) {
            let lacks_samples =
                |it: &Accumulator| it.aggregator == Aggregator::Twa && !it.has_samples;
            let mut average = f64::NAN;
            if self.accumulators.iter().any(lacks_samples) {
                let (start, end) = self.clipped(bucket);
                average = proceed(self.surroundings(start, end))?.average(start, end);
            }
            self.give(bucket.start, average)?;
        }
        self.accumulators.iter_mut().for_each(Accumulator::start_next_bucket);
        Continue(())
    }

    /// `average` is the time-weighted one, in case the bucket has no samples for it.
    fn give(&mut self, start: u64, average: f64) -> Flow {
        let value = |accumulator: &Accumulator| match accumulator.aggregator {
            _ if accumulator.has_samples => accumulator.value(),
            Aggregator::Twa => average,
            _ => accumulator.value_if_empty(),
        };
        let values: SmallVec<[f64; 16]> = self.accumulators.iter().map(value).collect();
        self.output.give(start.wrapping_add(self.aggregation.offset), &values)
    }

    /// As [`Self::fill`], for a stretch at an end of the range.
    fn fill_edge(&mut self, gap: Times) -> Flow {
        let grid = self.aggregation.grid;
        if self.is_weighted && grid.is_whole(grid.bucket(gap.first)) {
            self.fill(gap)
        } else {
            Continue(())
        }
    }

    /// Report the buckets of a stretch that has no samples, if the query asks for them.
    fn fill(&mut self, gap: Times) -> Flow {
        if !self.aggregation.reports_empty || gap.first > gap.last {
            return Continue(());
        }
        let (grid, is_reversed) = (self.aggregation.grid, self.query.is_reversed);
        let [first, last] = [gap.first, gap.last].map(|time| grid.bucket(time));
        let mut surroundings = None;
        if self.is_weighted {
            let (start, _) = self.clipped(if is_reversed { last } else { first });
            let found = surroundings.insert(proceed(self.surroundings(start, start))?);
            if found.before[0].is_none() || found.after[0].is_none() {
                return Continue(());
            }
        }
        let count = ((last.start - first.start) / grid.duration + 1).min(self.output.left as u64);
        proceed(self.budget.spend(count.saturating_mul(self.accumulators.len() as u64)))?;
        for distance in (0..count).map(|number| number * grid.duration) {
            let start = if is_reversed { last.start - distance } else { first.start + distance };
            let (from, to) = self.clipped(Bucket { start, end: start + grid.duration });
            self.give(start, surroundings.as_ref().map_or(f64::NAN, |it| it.average(from, to)))?;
        }
        Continue(())
    }

    /// The edges of the part of a bucket that is in the range.
    fn clipped(&self, bucket: Bucket) -> (u64, u64) {
        (bucket.start.max(self.query.times.first), bucket.end.min(self.query.times.last))
    }

    /// The part of the range before a bucket.
    fn below(&self, bucket: Bucket) -> Times {
        let earlier = Times::before(bucket.start);
        Times { first: earlier.first.max(self.query.times.first), ..earlier }
    }

    fn above(&self, bucket: Bucket) -> Times {
        Times { first: bucket.end, last: self.query.times.last }
    }

    /// The last reading ahead of the part of a bucket that is in the range.
    fn before(&self, bucket: Bucket) -> Option<Sample> {
        self.series.reading_before(self.clipped(bucket).0)
    }

    fn after(&self, time: u64) -> Option<Sample> {
        self.series.readings(Times::after(time)).next()
    }

    /// The readings before `start`, and those from `end` on.
    fn surroundings(&mut self, start: u64, end: u64) -> Result<Surroundings> {
        let known = match &mut self.known {
            Some(known) => known,
            unknown => unknown.insert(self.series.readings_around(self.query.times)?),
        };
        let [early, late] = [start, end].map(|time| known.partition_point(|it| it.time < time));
        let (mut before, mut after) = (known[..early].iter().rev(), known[late..].iter());
        Ok(Surroundings {
            before: [(); 2].map(|()| before.next().copied()),
            after: [(); 2].map(|()| after.next().copied()),
        })
    }
}

/// A *reading* is a sample that is not NaN, and that retention keeps.
impl Series {
    fn readings(&self, times: Times) -> impl Iterator<Item = Sample> + '_ {
        self.samples.within(self.retained(times)).filter(|sample| !sample.value.is_nan())
    }

    fn reading_before(&self, time: u64) -> Option<Sample> {
        self.samples.last_within(self.retained(Times::before(time)), |it| !it.value.is_nan())
    }

    /// Those at some times, and two more on each side.
    fn readings_around(&self, times: Times) -> Result<Vec<Sample>> {
        let step_back = |time| self.reading_before(time).map_or(time, |sample| sample.time);
        let times = Times { first: step_back(step_back(times.first)), ..times };
        let mut found = Vec::new();
        room::reserve(&mut found, self.samples.count(times) + 2)?;
        found.extend(self.readings(times).chain(self.readings(Times::after(times.last)).take(2)));
        Ok(found)
    }
}

/// How many samples at the start `is_in` accepts, in time that grows with the logarithm of that.
#[inline]
fn leading(samples: &[Sample], is_in: impl Fn(&Sample) -> bool) -> usize {
    let mut bound = 1;
    while samples.get(bound).is_some_and(&is_in) {
        bound *= 2;
    }
    let known = bound / 2 + 1;
    known + samples[known..bound.min(samples.len())].partition_point(is_in)
}
