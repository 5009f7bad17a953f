//! The description of a series.

use pyo3::prelude::*;
use russet_core::codec::resp::ReplyWriter;
use russet_core::keyspace::Intent;
use russet_core::types::timeseries::{Chunk, Rule, Series, Times, links};
use russet_core::types::{Stored, Type};

use super::reading::{open_entry, open_table, write_pairs};
use crate::errors::Outcome;
use crate::keyspace::Db;
use crate::reply::Reply;

/// Write the name of a field, whose value the caller writes next.
fn field<'o, 'w>(out: &'o mut ReplyWriter<'w>, name: &str) -> &'o mut ReplyWriter<'w> {
    out.status(name.as_bytes());
    out
}

fn write_figures(out: &mut ReplyWriter, series: &Series) {
    let (samples, options, retained) =
        (series.samples(), series.options, series.retained(Times::ALL));
    let hidden = samples.count(Times::before(retained.first));
    let figures = [
        ("totalSamples", (samples.len() - hidden) as u64),
        ("memoryUsage", (Series::HOLDER_SIZE + series.heap_size()) as u64),
        ("firstTimestamp", samples.within(retained).next().unwrap_or_default().time),
        ("lastTimestamp", series.newest().unwrap_or_default().time),
        ("retentionTime", options.retention),
        ("chunkCount", samples.chunks().len() as u64),
        ("chunkSize", options.chunk_size.into()),
    ];
    figures.into_iter().for_each(|(name, figure)| field(out, name).int(figure.cast_signed()));
}

fn write_rule(out: &mut ReplyWriter, rule: &Rule) {
    open_entry(out, &rule.compaction, 3, 3);
    out.int(rule.grid.duration.cast_signed());
    out.status(rule.aggregator().name().to_ascii_uppercase().as_bytes());
    out.int(rule.grid.alignment.cast_signed());
}

fn write_chunk(out: &mut ReplyWriter, chunk: &Chunk) {
    let (times, density) = match chunk.len() {
        0 => ([-1, -1], 0.0),
        len => {
            let times = [chunk.first(), chunk.last()].map(|sample| sample.time.cast_signed());
            (times, chunk.size() as f32 / len as f32)
        }
    };
    out.map(5);
    field(out, "startTimestamp").int(times[0]);
    field(out, "endTimestamp").int(times[1]);
    field(out, "samples").int(chunk.len() as i64);
    field(out, "size").int(chunk.size().into());
    field(out, "bytesPerSample").double(density.into());
}

#[pyfunction]
fn describe(py: Python, db: &Db, key: &[u8], with_chunks: bool) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        links::require(db, key, Intent::Read)?;
        let series = links::peek(db, key).expect("it was just found");
        out.map(if with_chunks { 16 } else { 14 });
        write_figures(out, series);
        field(out, "chunkType").status(series.samples().encoding().name().as_bytes());
        match series.options.duplicate_policy {
            Some(policy) => field(out, "duplicatePolicy").status(policy.name().as_bytes()),
            None => field(out, "duplicatePolicy").null(),
        }
        write_pairs(field(out, "labels"), series.labels().pairs());
        match series.source(db, key) {
            Some(source) => field(out, "sourceKey").bulk(source),
            None => field(out, "sourceKey").null(),
        }
        open_table(field(out, "rules"), series.rules(db, key).count());
        series.rules(db, key).for_each(|rule| write_rule(out, rule));
        field(out, "ignoreMaxTimeDiff").int(series.options.ignored_time.cast_signed());
        field(out, "ignoreMaxValDiff").double(series.options.ignored_value);
        if with_chunks {
            field(out, "keySelfName").bulk(key);
            field(out, "Chunks").array(series.samples().chunks().len());
            series.samples().chunks().iter().for_each(|chunk| write_chunk(out, chunk));
        }
        Ok(())
    })
}

crate::types::export!(describe);
