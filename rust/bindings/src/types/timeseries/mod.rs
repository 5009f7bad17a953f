//! The time series functions that handlers call. Those here define series and their rules.

mod info;
mod reading;
mod writing;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use russet_core::codec::numbers::format_float;
use russet_core::keyspace::{self as core, Deadline, Entry, Intent};
use russet_core::structures::SmallBytes;
use russet_core::types::Type;
use russet_core::types::timeseries::{
    Aggregator, DuplicatePolicy, Encoding, Grid, Labels, Options, Rule, Series, links,
};
use russet_core::{Error, Result};

use crate::errors::Outcome;
use crate::keyspace::Db;
use crate::strings::Strings;

/// The retention, the chunk size, the duplicate policy, and IGNORE's time and value.
type Settings = (u64, u32, Option<PyBackedStr>, (u64, f64));
/// The settings, whether it is compressed, and the labels' names and values in turn.
type Definition<'py> = (Settings, bool, Strings<'py>);
/// The aggregator, the buckets' duration, and their alignment.
type Bucketing = (PyBackedStr, u64, u64);

fn aggregator(name: &str) -> Result<Aggregator> {
    Aggregator::named(name).ok_or(Error::new("ERR TSDB: Unknown aggregation type"))
}

fn policy(name: &[u8]) -> Result<DuplicatePolicy> {
    DuplicatePolicy::named(name).ok_or(Error::new("ERR TSDB: Unknown DUPLICATE_POLICY"))
}

fn labels(words: &Strings) -> Labels {
    Labels::new(words.as_chunks().0)
}

fn rule(compaction: &[u8], (name, duration, alignment): &Bucketing) -> Result<Rule> {
    Ok(Rule::new(
        compaction,
        aggregator(name)?,
        Grid { duration: *duration, alignment: *alignment },
    ))
}

fn series((settings, is_compressed, words): &Definition) -> Result<Series> {
    let &(retention, chunk_size, ref name, (ignored_time, ignored_value)) = settings;
    let duplicate_policy = name.as_ref().map(|name| policy(name.as_bytes())).transpose()?;
    let options = Options { retention, chunk_size, duplicate_policy, ignored_time, ignored_value };
    let encoding = if *is_compressed { Encoding::Compressed } else { Encoding::Uncompressed };
    Ok(Series::new(encoding, options, labels(words)))
}

fn announce(db: &mut core::Db, event: &str, key: &[u8]) {
    db.notify(Series::EVENT_CLASS, event, key);
}

/// Record a TS.CREATE that leaves nothing to the settings of whoever runs it.
fn record_creation(db: &mut core::Db, key: &[u8], series: &Series) {
    let options = series.options;
    let [retention, chunk_size, ignored_time] =
        [options.retention, options.chunk_size.into(), options.ignored_time]
            .map(|it| it.to_string());
    let ignored_value = format_float(options.ignored_value);
    let mut words = vec![&b"TS.CREATE"[..], key, b"RETENTION", retention.as_bytes()];
    words.extend([b"ENCODING", series.samples().encoding().name().as_bytes()]);
    words.extend([b"CHUNK_SIZE", chunk_size.as_bytes()]);
    if let Some(policy) = options.duplicate_policy {
        words.extend([b"DUPLICATE_POLICY", policy.name().as_bytes()]);
    }
    words.extend([b"IGNORE", ignored_time.as_bytes(), &ignored_value]);
    if !series.labels().is_empty() {
        words.push(b"LABELS");
        words.extend(series.labels().pairs().as_flattened().iter().map(SmallBytes::as_ref));
    }
    db.record_instead(&words);
}

/// Create a series, and those of its compactions whose keys are free. The event is the caller's.
#[pyfunction]
fn create(
    py: Python,
    db: &Db,
    key: &[u8],
    definition: Definition,
    compactions: Vec<(Vec<u8>, Definition, Bucketing)>,
) -> Outcome<()> {
    let source = series(&definition)?;
    let compactions = compactions
        .iter()
        .map(|(key, definition, bucketing)| Ok((series(definition)?, rule(key, bucketing)?)));
    let compactions = compactions.collect::<Result<Vec<_>>>()?;
    db.with(py, |db| {
        if db.find(key, Intent::Write).is_some() {
            return Err(Error::new("ERR TSDB: key already exists"));
        }
        db.prepare_record(source.heap_size() * (1 + compactions.len()))?;
        if compactions.is_empty() && db.context.effects.is_enabled() {
            record_creation(db, key, &source);
        }
        db.put(None, Entry::new(key, source.into()), Deadline::Never);
        // No command makes a series without a duplicate policy, as these are.
        let mut rebuilt = vec![SmallBytes::new(key); compactions.len().min(1)];
        for (compaction, rule) in compactions {
            if db.find(&rule.compaction, Intent::Write).is_none() {
                db.put(None, Entry::new(&rule.compaction, compaction.into()), Deadline::Never);
                rebuilt.push(rule.compaction.clone());
                links::create_rule(db, key, rule)?;
            }
        }
        rebuilt.iter().for_each(|key| db.record_rebuilding(key));
        Ok(())
    })
}

/// Change whatever is not `None`.
#[pyfunction]
#[expect(clippy::type_complexity, reason = "it is `Settings`, with each part optional")]
fn alter(
    py: Python,
    db: &Db,
    key: &[u8],
    settings: (Option<u64>, Option<u32>, Option<PyBackedStr>, Option<(u64, f64)>),
    new_labels: Option<Strings>,
) -> Outcome<()> {
    let (retention, chunk_size, name, ignored) = settings;
    let duplicate_policy = name.map(|name| policy(name.as_bytes())).transpose()?;
    db.with(py, |db| {
        let mut series = links::open(db, key)?;
        let series = series.edit("ts.alter");
        let old = series.options;
        let (ignored_time, ignored_value) =
            ignored.unwrap_or((old.ignored_time, old.ignored_value));
        series.options = Options {
            retention: retention.unwrap_or(old.retention),
            chunk_size: chunk_size.unwrap_or(old.chunk_size),
            duplicate_policy: duplicate_policy.or(old.duplicate_policy),
            ignored_time,
            ignored_value,
        };
        new_labels.iter().for_each(|words| series.set_labels(labels(words)));
        Ok(())
    })
}

#[pyfunction]
fn create_rule(
    py: Python,
    db: &Db,
    key: &[u8],
    compaction: &[u8],
    bucketing: Bucketing,
) -> Outcome<()> {
    db.with(py, |db| {
        links::create_rule(db, key, rule(compaction, &bucketing)?)?;
        announce(db, "ts.createrule:src", key);
        announce(db, "ts.createrule:dest", compaction);
        Ok(())
    })
}

#[pyfunction]
fn delete_rule(py: Python, db: &Db, key: &[u8], compaction: &[u8]) -> Outcome<()> {
    db.with(py, |db| {
        links::delete_rule(db, key, compaction)?;
        announce(db, "ts.deleterule:src", key);
        announce(db, "ts.deleterule:dest", compaction);
        Ok(())
    })
}

/// Fail unless the key holds a series.
#[pyfunction]
fn require(py: Python, db: &Db, key: &[u8]) -> Outcome<()> {
    db.with(py, |db| links::require(db, key, Intent::Read).map(drop))
}

/// Set the policy of the series that have none of their own.
#[pyfunction]
fn set_default_policy(py: Python, db: &Db, name: &str) -> Outcome<()> {
    db.keyspace().borrow(py).context.limits.ts_duplicate_policy = policy(name.as_bytes())?;
    Ok(())
}

crate::types::export!(
    create, alter, create_rule, delete_rule, require, set_default_policy; info, reading, writing
);
