//! Series against a B-tree of their samples, and the index against a look at every key.

use std::collections::BTreeMap;

use super::sample::OPTIONS;
use super::text::{format_value, parse_value};
use super::*;
use crate::Rng;
use crate::codec::rdb::payload;
use crate::keyspace::{Deadline, Entry, Keyspace, Transfer};
use crate::structures::Element;
use crate::types::{Limits, Value};

fn contents(series: &Series, times: Times) -> Vec<(u64, u64)> {
    series.samples.within(times).map(|it| (it.time, it.value.to_bits())).collect()
}

fn dumped(series: &Series) -> Vec<u8> {
    let payload =
        payload::of_value(Value::from(series.clone()).as_ref(), FieldDeadlines::Inline, false);
    payload::open(&payload).unwrap().0.to_vec()
}

fn restored(body: &[u8]) -> Option<Series> {
    let entry = payload::entry_in(body, payload::NEWEST_VERSION, b"key", Limits::default()).ok()?;
    entry.as_object().ok().cloned()
}

fn plain(times: Times, is_reversed: bool) -> Query {
    Query {
        times,
        is_reversed,
        count: usize::MAX,
        only_times: None,
        only_values: None,
        aggregation: None,
    }
}

fn rows(series: &Series, query: &Query) -> Result<Vec<(u64, u64)>> {
    let mut found = Vec::new();
    let row = |time, values: &[f64]| found.push((time, values[0].to_bits()));
    query.run(series, None, &mut EmptyBudget::default(), row).map(|_| found)
}

fn any_value(rng: &mut Rng) -> f64 {
    let any = f64::from_bits(rng.u64(..) & !(1 << 62));
    [any, 1.0, 1.0, f64::from(rng.u8(..)) / 10.0, f64::MAX, -0.0][rng.usize(..6)]
}

#[test]
fn behaves_as_an_ordered_map_and_leaves_its_clones_alone() {
    for (seed, encoding) in (0..).zip([Encoding::Compressed, Encoding::Uncompressed].repeat(3)) {
        let (mut rng, mut model) = (Rng::with_seed(seed), BTreeMap::new());
        let mut series =
            Series::new(encoding, Options { chunk_size: 48, ..OPTIONS }, Labels::default());
        let mut earlier = (series.clone(), Vec::new());
        for step in 0..1500 {
            let (newest, leap) = (series.newest.time, rng.u32(..50));
            let first = rng.u64(..=newest);
            let times = Times { first, last: first + rng.u64(..=newest / 20) };
            let time = if rng.u8(..4) == 0 { first } else { newest + rng.u64(..=1 << leap) };
            if step % 40 == 39 {
                series.remove(times);
                model.retain(|&time, _| !times.contains(time));
            } else {
                let sample = Sample { time, value: any_value(&mut rng) };
                let addition = series.plan(sample, DuplicatePolicy::Last).unwrap();
                series.apply(addition);
                model.insert(time, sample.value.to_bits());
            }
            let mut expected: Vec<_> =
                model.range(first..=times.last).map(|(&t, &v)| (t, v)).collect();
            assert_eq!((contents(&series, times), series.len()), (expected.clone(), model.len()));
            assert_eq!(series.samples.count(times), expected.len());
            expected.reverse();
            assert_eq!(rows(&series, &plain(times, true)).unwrap(), expected);
            if step % 100 == 0 {
                assert_eq!(contents(&earlier.0, Times::ALL), earlier.1);
                earlier = (series.clone(), model.clone().into_iter().collect());
                series = restored(&dumped(&series)).unwrap();
            }
        }
    }
}

#[test]
fn retention_frees_whole_chunks() {
    let options = Options { retention: 100, chunk_size: 64, ..OPTIONS };
    let mut series = Series::new(Encoding::Uncompressed, options, Labels::default());
    (0..10_000).for_each(|time| series.append(Sample { time, value: 1.0 }));
    assert!((101..=108).contains(&series.len()));
    assert_eq!(rows(&series, &plain(Times::ALL, false)).unwrap().len(), 101);
}

#[test]
fn damaged_bytes_load_as_an_ordered_series_or_not_at_all() {
    let (mut rng, mut loaded) = (Rng::with_seed(1), 0);
    for encoding in [Encoding::Compressed, Encoding::Uncompressed] {
        let mut series =
            Series::new(encoding, Options { chunk_size: 64, ..OPTIONS }, Labels::default());
        let grid = Grid { duration: 5, alignment: 0 };
        series.rules =
            (1..=15).map(|it| Rule::new(b"c", Aggregator::numbered(it).unwrap(), grid)).collect();
        (0..60).for_each(|it| series.append(Sample { time: it * it, value: any_value(&mut rng) }));
        let sound = dumped(&series);
        for _ in 0..3000 {
            let mut body = sound.clone();
            body[rng.usize(..sound.len())] ^= 1 << rng.u8(..8);
            let Some(mut series) = restored(&body) else { continue };
            series.append(Sample { time: 4000, value: 0.5 });
            let found = contents(&series, Times::ALL);
            assert!(found.is_sorted_by(|one, next| one.0 < next.0) && found.len() == series.len());
            assert_eq!(contents(&restored(&dumped(&series)).unwrap(), Times::ALL), found);
            loaded += 1;
        }
    }
    assert!((1000..5500).contains(&loaded), "{loaded}");
}

#[test]
fn values_are_spelt_as_redis_spells_them_and_read_back() {
    let spelling = |value| {
        let mut text = Vec::new();
        format_value(value, |digits| text.extend_from_slice(digits));
        String::from_utf8(text).unwrap()
    };
    let texts =
        "0 -0 1 1000 -12.5 1E-1 -2.5E-4 5E-324 9007199254740992 4.5035996273705E15 1E21 NaN";
    for text in texts.split(' ') {
        assert_eq!(spelling(parse_value(text.as_bytes()).unwrap()), text);
    }
    let mut rng = Rng::with_seed(2);
    for value in (0..20_000).map(|_| any_value(&mut rng) * 10f64.powi(-rng.i32(..0).rem_euclid(20)))
    {
        assert_eq!(parse_value(spelling(value).as_bytes()), Some(value));
    }
    for text in
        ["", "-", "inf", "1e999", ".5", "5.", "5.e1", "+5", "05", "0x1", "1e", "+-nan", " 1"]
    {
        assert_eq!(parse_value(text.as_bytes()), None, "{text:?}");
    }
}

#[test]
fn the_index_follows_every_change_to_a_table() {
    let (mut rng, mut keyspace, mut found) = (Rng::with_seed(3), Keyspace::new(2, 0), 0);
    for step in 0..30_000 {
        let [key, other] = [(); 2].map(|()| format!("series:{:09}", rng.u16(..300)).into_bytes());
        let (here, there, value) = (rng.usize(..2), rng.usize(..2), [b'a' + rng.u8(..4)]);
        let pairs = [[&b"room"[..], &value], [b"name", &other]];
        let labels = Labels::new(&pairs[..rng.usize(..3)]);
        keyspace.context.now = step;
        let mut db = keyspace.db(here);
        match rng.u16(..1000) {
            0..400 => {
                let entry =
                    Entry::new(&key, Series::new(Encoding::Compressed, OPTIONS, labels).into());
                let position = db.find(&key, crate::keyspace::Intent::Write);
                db.put(position, entry, Deadline::At(step + rng.i64(0..3000)));
            }
            400..600 => {
                _ = links::open(&mut db, &key).map(|mut it| it.edit("alter").set_labels(labels))
            }
            600..680 => _ = db.remove(&key),
            680..760 => db.set_string(&key, Element::Int(1), Deadline::Never, "set"),
            760..840 => {
                _ = keyspace.transfer(
                    (here, &key),
                    (there, &other),
                    Transfer::Copy { replace: true },
                )
            }
            840..920 => {
                _ = keyspace.transfer(
                    (here, &key),
                    (here, &other),
                    Transfer::Rename { replace: true },
                )
            }
            920..970 => _ = keyspace.transfer((here, &key), (there, &key), Transfer::Move),
            970..980 => keyspace.swap(here, there),
            980 => keyspace.flush(Some(here), false),
            _ => {
                let matchers = [
                    Matcher::new(b"room".into(), Some(vec![value.into(), b"a".into()]), false),
                    Matcher::new(b"name".into(), None, rng.bool()),
                ];
                let matches =
                    |it: &Series| matchers.iter().all(|matcher| matcher.matches(&it.labels));
                let entries = db.table().entries().filter(|it| it.as_object().is_ok_and(matches));
                let mut expected: Vec<_> = entries.map(|it| SmallBytes::new(it.key())).collect();
                expected.sort();
                assert_eq!(matching_keys(&mut db, &matchers).unwrap(), expected);
                found += expected.len();
            }
        }
    }
    assert!(found > 2000, "{found}");
}
