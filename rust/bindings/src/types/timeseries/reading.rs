//! Reading the samples of one series, or of all those that a filter selects.

use std::collections::BTreeMap;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyList;
use russet_core::codec::resp::ReplyWriter;
use russet_core::keyspace::{self as core, Intent};
use russet_core::structures::SmallBytes;
use russet_core::types::timeseries::text::format_value;
use russet_core::types::timeseries::{
    self, Aggregation, Aggregator, EmptyBudget, Grid, Labels, Matcher, Query, Sample, Series,
    Times, links,
};
use russet_core::{Result, room};

use super::aggregator;
use crate::errors::Outcome;
use crate::keyspace::Db;
use crate::reply::Reply;
use crate::strings::{Strings, bytes_list};

/// The aggregators, the buckets' duration and alignment, the offset of a row's time, and EMPTY.
type Buckets = (Vec<PyBackedStr>, u64, u64, u64, bool);
/// LATEST, COUNT, FILTER_BY_TS in order, FILTER_BY_VALUE and AGGREGATION.
type Refinements = (bool, usize, Option<Vec<u64>>, Option<(f64, f64)>, Option<Buckets>);
/// The first time, the last, and what the options say if there are any.
type Range = (u64, u64, Option<Refinements>);
/// For each matcher, a label's name, its values or `None` for any, and whether it is negated.
type Filter = Vec<(Vec<u8>, Option<Vec<Vec<u8>>>, bool)>;
/// The names of the labels to show, or `None` for all.
type Shown<'py> = Option<Strings<'py>>;

/// Give the query, and whether it asks for LATEST.
fn query((first, last, refinements): Range, is_reversed: bool) -> Result<(Query, bool)> {
    let (latest, count, only_times, only_values, buckets) =
        refinements.unwrap_or((false, usize::MAX, None, None, None));
    let aggregation = buckets.map(|(names, duration, alignment, offset, reports_empty)| {
        let aggregators = names.iter().map(|name| aggregator(name)).collect::<Result<_>>();
        let grid = Grid { duration, alignment };
        aggregators.map(|aggregators| Aggregation { aggregators, grid, offset, reports_empty })
    });
    let (times, aggregation) = (Times { first, last }, aggregation.transpose()?);
    Ok((Query { times, is_reversed, count, only_times, only_values, aggregation }, latest))
}

/// A series with its key, and with its open bucket if LATEST asks for that.
struct Found<'a> {
    key: &'a [u8],
    series: &'a Series,
    latest: Option<Sample>,
}

impl<'a> Found<'a> {
    fn at(db: &'a core::Db, key: &'a [u8], wants_latest: bool) -> Option<Self> {
        let series = links::peek(db, key)?;
        Some(Self { key, series, latest: wants_latest.then(|| series.latest(db, key)).flatten() })
    }

    fn required(db: &'a mut core::Db, key: &'a [u8], wants_latest: bool) -> Result<Self> {
        if !wants_latest {
            return Ok(Self { key, series: links::require(db, key, Intent::Read)?, latest: None });
        }
        links::require(db, key, Intent::Read)?;
        Ok(Self::at(db, key, true).expect("it was just found"))
    }

    fn write_newest(&self, out: &mut ReplyWriter) {
        match self.latest.or(self.series.newest()) {
            Some(sample) => write_row(out, sample.time, &[sample.value]),
            None => out.array(0),
        }
    }

    fn write_rows(
        &self,
        query: &Query,
        budget: &mut EmptyBudget,
        out: &mut ReplyWriter,
    ) -> Result<()> {
        let mut count = Ok(0);
        out.counted(ReplyWriter::array, |out| {
            let row = |time, values: &[f64]| write_row(out, time, values);
            count = query.run(self.series, self.latest, budget, row);
            count.clone().unwrap_or(0)
        });
        count.and_then(|_| out.check())
    }
}

#[inline]
fn write_row(out: &mut ReplyWriter, time: u64, values: &[f64]) {
    out.array(1 + values.len());
    out.int(time.cast_signed());
    for &value in values {
        if out.is_resp3() {
            out.double(value)
        } else {
            format_value(value, |text| out.status(text))
        }
    }
}

/// A map in RESP3. In RESP2 it is an array, with an array for each entry.
pub(super) fn open_table(out: &mut ReplyWriter, entries: usize) {
    if out.is_resp3() { out.map(entries) } else { out.array(entries) }
}

/// Start an entry of a table, with the fields that are to follow its key in each protocol.
pub(super) fn open_entry(out: &mut ReplyWriter, key: &[u8], fields: usize, resp3_fields: usize) {
    if !out.is_resp3() {
        out.array(1 + fields);
    }
    out.bulk(key);
    if out.is_resp3() && resp3_fields > 1 {
        out.array(resp3_fields);
    }
}

pub(super) fn write_pairs(out: &mut ReplyWriter, pairs: &[[SmallBytes; 2]]) {
    open_table(out, pairs.len());
    for [name, value] in pairs {
        open_entry(out, name, 1, 1);
        out.bulk(value);
    }
}

fn write_labels(out: &mut ReplyWriter, labels: &Labels, shown: &Shown) {
    let Some(names) = shown else { return write_pairs(out, labels.pairs()) };
    open_table(out, names.len());
    for name in names.iter() {
        let pair = labels.pairs().iter().find(|pair| pair[0].eq_ignore_ascii_case(name));
        open_entry(out, pair.map_or(name, |pair| &pair[0]), 1, 1);
        match pair {
            Some([_, value]) => out.bulk(value),
            None => out.null(),
        }
    }
}

/// A map of one name to a list, which only RESP3 has.
fn write_remark<'a>(
    out: &mut ReplyWriter,
    name: &str,
    items: impl ExactSizeIterator<Item = &'a [u8]>,
) {
    if out.is_resp3() {
        out.map(1);
        out.bulk(name.as_bytes());
        out.array(items.len());
        items.for_each(|item| out.bulk(item));
    }
}

/// The keys of the live series that a filter selects, in order.
fn select(db: &mut core::Db, filter: Filter, intent: Intent) -> Result<Vec<SmallBytes>> {
    let matchers =
        filter.into_iter().map(|(name, values, negated)| Matcher::new(name, values, negated));
    let mut keys = timeseries::matching_keys(db, &matchers.collect::<Vec<_>>())?;
    keys.retain(|key| db.find(key, intent).is_some());
    Ok(keys)
}

#[pyfunction]
fn get(py: Python, db: &Db, key: &[u8], wants_latest: bool) -> Outcome<Reply> {
    db.reply(py, |db, out| Found::required(db, key, wants_latest).map(|it| it.write_newest(out)))
}

#[pyfunction]
fn read(py: Python, db: &Db, key: &[u8], range: Range, is_reversed: bool) -> Outcome<Reply> {
    let (query, wants_latest) = query(range, is_reversed)?;
    db.reply(py, |db, out| {
        Found::required(db, key, wants_latest)?.write_rows(&query, &mut EmptyBudget::default(), out)
    })
}

#[pyfunction]
fn matching_keys<'py>(py: Python<'py>, db: &Db, filter: Filter) -> Outcome<Bound<'py, PyList>> {
    Ok(bytes_list(py, &db.with(py, |db| select(db, filter, Intent::Peek))?)?)
}

#[pyfunction]
fn get_many(
    py: Python,
    db: &Db,
    filter: Filter,
    shown: Shown,
    wants_latest: bool,
) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let keys = select(db, filter, Intent::Read)?;
        open_table(out, keys.len());
        for found in keys.iter().filter_map(|key| Found::at(db, key, wants_latest)) {
            open_entry(out, found.key, 2, 2);
            write_labels(out, found.series.labels(), &shown);
            found.write_newest(out);
        }
        Ok(())
    })
}

/// `grouping` is GROUPBY's label and its reducer.
#[pyfunction]
fn read_many(
    py: Python,
    db: &Db,
    filter: Filter,
    shown: Shown,
    range: Range,
    is_reversed: bool,
    grouping: Option<(Vec<u8>, PyBackedStr)>,
) -> Outcome<Reply> {
    let (query, wants_latest) = query(range, is_reversed)?;
    db.reply(py, |db, out| {
        let (keys, mut budget) = (select(db, filter, Intent::Read)?, EmptyBudget::default());
        let mut all = keys.iter().filter_map(|key| Found::at(db, key, wants_latest));
        if let Some((label, reducer)) = &grouping {
            return write_groups(out, all, query, &shown, label, aggregator(reducer)?);
        }
        let aggregators = query.aggregation.as_ref().map_or(&[][..], |it| &it.aggregators);
        open_table(out, keys.len());
        all.try_for_each(|found| {
            open_entry(out, found.key, 2, 3);
            write_labels(out, found.series.labels(), &shown);
            write_remark(out, "aggregators", aggregators.iter().map(|it| it.name().as_bytes()));
            found.write_rows(&query, &mut budget, out)
        })
    })
}

fn write_groups<'a>(
    out: &mut ReplyWriter,
    all: impl Iterator<Item = Found<'a>>,
    query: Query,
    shown: &Shown,
    label: &[u8],
    reducer: Aggregator,
) -> Result<()> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for found in all {
        if let Some(value) = found.series.labels().get(label) {
            groups.entry(value).or_default().push(found);
        }
    }
    // Each series is read forwards, so that FIRST and LAST mean the same in either order.
    let (is_reversed, count, mut budget) = (query.is_reversed, query.count, EmptyBudget::default());
    let query =
        Query { is_reversed: false, count: if is_reversed { usize::MAX } else { count }, ..query };
    open_table(out, groups.len());
    for (value, members) in groups {
        let sources: Vec<_> = members.iter().map(|found| found.key).collect();
        let (name, joined) = (reducer.name().as_bytes(), sources.join(&b','));
        let labels =
            Labels::new(&[[label, value], [b"__reducer__", name], [b"__source__", &joined]]);
        open_entry(out, &[label, b"=", value].concat(), 2, 4);
        match shown {
            None if out.is_resp3() => write_pairs(out, &labels.pairs()[..1]),
            _ => write_labels(out, &labels, shown),
        }
        write_remark(out, "reducers", [name].into_iter());
        write_remark(out, "sources", sources.into_iter());
        let mut samples = gather(&members, &query, &mut budget)?;
        timeseries::reduce(&mut samples, reducer)?;
        if is_reversed {
            samples.reverse();
        }
        samples.truncate(count);
        out.array(samples.len());
        samples.iter().for_each(|sample| write_row(out, sample.time, &[sample.value]));
    }
    Ok(())
}

/// The rows of several series, each of which has one value.
fn gather(members: &[Found], query: &Query, budget: &mut EmptyBudget) -> Result<Vec<Sample>> {
    let (mut samples, mut has_room) = (Vec::new(), Ok(()));
    for found in members {
        query.run(found.series, found.latest, budget, |time, values| {
            match room::reserve(&mut samples, 1) {
                Ok(()) => samples.push(Sample { time, value: values[0] }),
                refused => has_room = refused,
            }
        })?;
        has_room.clone()?;
    }
    Ok(samples)
}

crate::types::export!(get, read, matching_keys, get_many, read_many);
