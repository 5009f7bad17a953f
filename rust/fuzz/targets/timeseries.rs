//! A time series in any version of its format, which is then read and written as commands would.
#![no_main]

use russet_core::codec::rdb::module::Module;
use russet_core::codec::rdb::{Writer, payload, tag};
use russet_core::keyspace::{Db, Deadline, Keyspace};
use russet_core::types::timeseries::{
    Aggregation, Aggregator, DuplicatePolicy, EmptyBudget, Grid, Query, Rule, Sample, Times, links,
};
use russet_core::types::{Limits, Type};
use russet_fuzz::check;

const LATEST_TIME: u64 = i64::MAX as u64;

/// It is stored under both keys that the corpus names, so that a rule between them can count.
const KEYS: [&[u8]; 2] = [b"series", b"compaction"];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&version, parts)) = input.split_first() else { return };
    let mut body = Writer::in_memory(false);
    body.byte(tag::MODULE);
    body.length(Module { name: b"TSDB-TYPE", oldest: 0, newest: (version % 10).into() }.id());
    body.raw(parts);
    let (body, limits, mut keyspace) = (body.into_bytes(), Limits::default(), Keyspace::new(1, 0));
    let mut db = keyspace.db(0);
    for key in KEYS {
        let Ok(entry) = payload::entry_in(&body, payload::NEWEST_VERSION, key, limits) else {
            return;
        };
        check(&entry, &limits);
        db.put(None, entry, Deadline::Never);
    }
    let grid = Grid { duration: 10, alignment: 0 };
    let _ = links::create_rule(&mut db, KEYS[0], Rule::new(KEYS[1], Aggregator::Twa, grid));
    read(&db);
    let newest = links::peek(&db, KEYS[0]).unwrap().newest().unwrap_or_default().time;
    for time in [newest / 2, newest, newest.saturating_add(1000)].map(|it| it.min(LATEST_TIME)) {
        let _ =
            links::add(&mut db, KEYS[0], Sample { time, value: 1.5 }, Some(DuplicatePolicy::Sum));
        let _ = links::remove(&mut db, KEYS[0], Times { first: time / 3, last: time / 2 });
    }
    read(&db);
    db.table().entries().for_each(|entry| check(entry, &limits));
});

fn read(db: &Db) {
    let series = links::peek(db, KEYS[1]).unwrap();
    let samples: Vec<_> = series.samples().within(Times::ALL).collect();
    assert!(samples.is_sorted_by(|one, next| one.time < next.time));
    assert_eq!(samples.len(), series.len());
    for is_reversed in [false, true] {
        let (aggregators, grid) =
            (vec![Aggregator::Twa, Aggregator::Avg], Grid { duration: 7, alignment: 3 });
        let query = Query {
            times: Times { first: 0, last: LATEST_TIME },
            is_reversed,
            count: 1000,
            only_times: None,
            only_values: None,
            aggregation: Some(Aggregation { aggregators, grid, offset: 0, reports_empty: true }),
        };
        query
            .run(series, series.latest(db, KEYS[1]), &mut EmptyBudget::default(), |_, _| {})
            .unwrap();
    }
}
