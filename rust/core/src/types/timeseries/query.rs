//! Reading a range of samples: filters, order, a count, and the merging of several series.

use std::ops::ControlFlow::{self, Break, Continue};

use super::aggregators::{Accumulator, Aggregator};
use super::rows::{Aggregation, Bucketing, EmptyBudget, Output};
use super::{Sample, Series, Times};
use crate::{Result, room};

pub struct Query {
    pub times: Times,
    pub is_reversed: bool,
    /// The most rows to give.
    pub count: usize,
    /// In order.
    pub only_times: Option<Vec<u64>>,
    /// The least and the greatest.
    pub only_values: Option<(f64, f64)>,
    pub aggregation: Option<Aggregation>,
}

impl Query {
    /// Give `row` each time with its values, one for each aggregator, and say how many there were.
    /// `latest` is a compaction's open bucket, which counts as a sample after all the others.
    pub fn run(
        &self,
        series: &Series,
        latest: Option<Sample>,
        budget: &mut EmptyBudget,
        row: impl FnMut(u64, &[f64]),
    ) -> Result<usize> {
        let mut output = Output { row, left: self.count };
        let ended = match &self.aggregation {
            None => self.scan(series, latest, |samples| {
                samples.iter().try_for_each(|sample| output.give(sample.time, &[sample.value]))
            }),
            Some(aggregation) => {
                let mut bucketing = Bucketing::new(series, self, aggregation, budget, &mut output);
                match self.scan(series, latest, |samples| bucketing.add(samples)) {
                    Continue(()) => bucketing.finish(),
                    stopped => stopped,
                }
            }
        };
        ended.break_value().unwrap_or(Ok(())).map(|()| self.count - output.left)
    }

    /// Visit the samples that pass the filters, a chunk at a time.
    fn scan(
        &self,
        series: &Series,
        latest: Option<Sample>,
        mut visit: impl FnMut(&[Sample]) -> Flow,
    ) -> Flow {
        let mut times = series.retained(self.times);
        if let Some([first, .., last] | [first @ last]) = self.only_times.as_deref() {
            times = Times { first: times.first.max(*first), last: times.last.min(*last) };
        }
        let latest =
            latest.filter(|it| self.times.last > series.newest.time && times.contains(it.time));
        let mut latest = latest.filter(|sample| self.accepts(sample));
        if self.is_reversed {
            visit(latest.take().as_slice())?;
        }
        let (mut chunks, mut batch) = (series.samples.overlapping(times), Vec::new());
        while let Some(chunk) = if self.is_reversed { chunks.next_back() } else { chunks.next() } {
            batch.clear();
            proceed(room::reserve(&mut batch, chunk.len()))?;
            chunk.read(series.samples.encoding(), times, &mut batch);
            if self.only_times.is_some() || self.only_values.is_some() {
                batch.retain(|sample| self.accepts(sample));
            }
            if self.is_reversed {
                batch.reverse();
            }
            visit(&batch)?;
        }
        visit(latest.as_slice())
    }

    fn accepts(&self, sample: &Sample) -> bool {
        self.only_values.is_none_or(|(least, greatest)| (least..=greatest).contains(&sample.value))
            && self
                .only_times
                .as_ref()
                .is_none_or(|times| times.binary_search(&sample.time).is_ok())
    }
}

/// A query stops early with an error, or with none once it has all its rows.
pub(super) type Flow<T = ()> = ControlFlow<Result<()>, T>;

pub(super) fn proceed<T>(result: Result<T>) -> Flow<T> {
    result.map_or_else(|error| Break(Err(error)), Continue)
}

/// For GROUPBY, put the samples of several series in order, and make one of those at each time.
pub fn reduce(samples: &mut Vec<Sample>, reducer: Aggregator) -> Result<()> {
    room::fits(size_of_val(&samples[..]))?;
    samples.sort_by_key(|sample| sample.time);
    let reduced = samples.chunk_by(|one, next| one.time == next.time).map(|together| {
        let mut accumulator = Accumulator::new(reducer);
        accumulator.add(together);
        let has_value = accumulator.has_samples || reducer.is_count();
        Sample { value: if has_value { accumulator.value() } else { f64::NAN }, ..together[0] }
    });
    *samples = reduced.collect();
    Ok(())
}
