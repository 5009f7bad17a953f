//! The geo functions that handlers call.

use pyo3::prelude::*;
use russet_core::codec::numbers::{FloatText, format_float, parse_float};
use russet_core::codec::resp::ReplyWriter;
use russet_core::types::Type;
use russet_core::types::geo::{Area, Found, Point, Polygon, Selection, Shape};
use russet_core::types::zset::{Builder, SortedSet};
use russet_core::{Error, Result, keyspace as core};
use smallvec::SmallVec;

use super::zset;
use super::zset::gather;
use crate::errors::Outcome;
use crate::keyspace::Db;
use crate::reply::Reply;
use crate::strings::Strings;

/// A member or, without one, a longitude and a latitude.
type Centre<'a> = (Option<&'a [u8]>, (f64, f64));
/// A radius or, with a height, a width; and the metres in their unit.
type Size = (f64, Option<f64>, f64);
/// Whether to sort descending, ascending or not at all; COUNT; and ANY.
type Choice = (Option<bool>, Option<usize>, bool);

fn read_point(longitude: &[u8], latitude: &[u8]) -> Result<Point> {
    let degrees = |word| parse_float(word).ok_or(Error::NOT_FLOAT);
    Point::new(degrees(longitude)?, degrees(latitude)?)
}

fn locate(places: Option<&SortedSet>, member: &[u8]) -> Option<Point> {
    places?.score(member).map(Point::from_score)
}

fn locate_centre(places: &SortedSet, member: &[u8]) -> Result<Point> {
    locate(Some(places), member).ok_or(Error::new("ERR could not decode requested zset member"))
}

fn find_places<'a>(
    db: &'a mut core::Db,
    key: &[u8],
    (member, (longitude, latitude)): Centre,
    (length, height, unit): Size,
    choice: Choice,
) -> Result<Vec<Found<'a>>> {
    let Some(places) = db.read::<SortedSet>(key)? else { return Ok(Vec::new()) };
    let centre = match member {
        Some(member) => locate_centre(places, member)?,
        None => Point::new(longitude, latitude)?,
    };
    let shape = match height {
        Some(height) => Shape::Box { width: length * unit, height: height * unit },
        None => Shape::Circle { radius: length * unit },
    };
    Area { centre, shape }.search(places, to_selection(choice))
}

fn to_selection((descending, count, any): Choice) -> Selection {
    // COUNT without ANY selects the nearest.
    let descending = descending.or((count.is_some() && !any).then_some(false));
    Selection { descending, count: count.unwrap_or(usize::MAX), any }
}

/// With a `unit`, the scores are distances in it.
fn to_members(found: Vec<Found>, unit: Option<f64>) -> Result<Builder> {
    let score = |found: &Found| unit.map_or(found.score, |unit| found.distance / unit);
    gather(found.iter().map(|found| (found.member, score(found))))
}

fn store_places(
    db: &mut core::Db,
    destination: &[u8],
    members: Builder,
    event: &str,
) -> Result<usize> {
    let result = members.finish(&db.limits());
    let len = result.len();
    // Distances are rounded by the machine's own library, and equal ones fall in any order.
    db.record_result(destination, result.heap_size(), |db| db.store(destination, result, event))?;
    db.context.changes.dirty += len.saturating_sub(1) as u64;
    Ok(len)
}

fn write_point(out: &mut ReplyWriter, point: Point) {
    out.array(2);
    out.double(point.longitude);
    out.double(point.latitude);
}

/// A string with four decimals, in both protocols.
fn write_distance(out: &mut ReplyWriter, distance: f64) {
    let scaled = (distance * 10_000.0).round_ties_even() as u64;
    let mut text = FloatText::from_slice(itoa::Buffer::new().format(scaled / 10_000).as_bytes());
    text.push(b'.');
    text.extend([1000, 100, 10, 1].map(|place| b'0' + (scaled / place % 10) as u8));
    out.bulk(&text);
}

/// `words` are longitudes, latitudes and members in turn. `options` are as they were sent.
#[pyfunction]
fn add(py: Python, db: &Db, key: &[u8], options: Strings, words: Strings) -> Outcome<usize> {
    let has = |name: &[u8]| options.iter().any(|option| option.eq_ignore_ascii_case(name));
    let ((triples @ [_, ..], []), false) = (words.as_chunks(), has(b"NX") && has(b"XX")) else {
        return Err(Error::SYNTAX.into());
    };
    let mut members = SmallVec::<[_; 4]>::with_capacity(triples.len());
    for [longitude, latitude, member] in triples {
        members.push((&**member, read_point(longitude, latitude)?.score()));
    }
    db.with(py, |db| {
        let (flags, marks) = ((has(b"NX"), has(b"XX"), false, false), db.context.changes.marks());
        let count = zset::add(db, key, &members, flags, has(b"CH"))?;
        if db.context.effects.is_enabled() && db.context.changes.marks() != marks {
            let scores: Vec<_> = members.iter().map(|&(_, score)| format_float(score)).collect();
            let mut command = vec![b"ZADD", key];
            command.extend(options.slices());
            command.extend(scores.iter().zip(&members).flat_map(|(score, m)| [score, m.0]));
            db.record_instead(&command);
        }
        Ok(count)
    })
}

#[pyfunction]
fn positions(py: Python, db: &Db, key: &[u8], members: Strings) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let places = db.read(key)?;
        out.array(members.len());
        members.iter().for_each(|member| match locate(places, member) {
            Some(point) => write_point(out, point),
            None => out.null_array(),
        });
        Ok(())
    })
}

#[pyfunction]
fn hashes(py: Python, db: &Db, key: &[u8], members: Strings) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let places = db.read(key)?;
        out.array(members.len());
        members.iter().for_each(|member| match locate(places, member) {
            Some(point) => out.bulk(&point.geohash()),
            None => out.null(),
        });
        Ok(())
    })
}

#[pyfunction]
fn distance(
    py: Python,
    db: &Db,
    key: &[u8],
    first: &[u8],
    second: &[u8],
    unit: f64,
) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let places = db.read(key)?;
        match locate(places, first).zip(locate(places, second)) {
            Some((from, to)) => write_distance(out, from.distance(to) / unit),
            None => out.null(),
        }
        Ok(())
    })
}

/// `details` are WITHDIST, WITHHASH and WITHCOORD.
#[pyfunction]
fn search(
    py: Python,
    db: &Db,
    key: &[u8],
    centre: Centre,
    size: Size,
    choice: Choice,
    details: (bool, bool, bool),
) -> Outcome<Reply> {
    let (with_distance, with_hash, with_point) = details;
    let extras = usize::from(with_distance) + usize::from(with_hash) + usize::from(with_point);
    db.reply(py, |db, out| {
        let found = find_places(db, key, centre, size, choice)?;
        out.array(found.len());
        for Found { member, score, distance } in found {
            if extras > 0 {
                out.array(1 + extras);
            }
            out.element(member);
            if with_distance {
                write_distance(out, distance / size.2);
            }
            if with_hash {
                out.int(score as i64);
            }
            if with_point {
                write_point(out, Point::from_score(score));
            }
        }
        Ok(())
    })
}

/// `target` is the destination, whether its scores are distances, and the event.
#[pyfunction]
fn store(
    py: Python,
    db: &Db,
    key: &[u8],
    centre: Centre,
    size: Size,
    choice: Choice,
    target: (&[u8], bool, &str),
) -> Outcome<usize> {
    let (destination, by_distance, event) = target;
    db.with(py, |db| {
        let found = find_places(db, key, centre, size, choice)?;
        let members = to_members(found, by_distance.then_some(size.2));
        store_places(db, destination, members?, event)
    })
}

/// As `geo_store`, for a polygon.
#[pyfunction]
fn store_polygon(
    py: Python,
    db: &Db,
    key: &[u8],
    corners: Vec<(f64, f64)>,
    choice: Choice,
    target: (&[u8], bool, &str),
) -> Outcome<usize> {
    let (destination, by_distance, event) = target;
    let corners: Vec<_> =
        corners.into_iter().map(|(longitude, latitude)| Point { longitude, latitude }).collect();
    let polygon = Polygon(&corners);
    let area = Area { centre: polygon.centre(), shape: Shape::Polygon(polygon) };
    db.with(py, |db| {
        let found = db.read(key)?.map(|places| area.search(places, to_selection(choice)));
        let members =
            to_members(found.transpose()?.unwrap_or_default(), by_distance.then_some(1.0));
        store_places(db, destination, members?, event)
    })
}

/// Fail as a search of `key` around `member` would.
#[pyfunction]
fn check(py: Python, db: &Db, key: &[u8], member: Option<&[u8]>) -> Outcome<()> {
    db.with(py, |db| match db.read(key)?.zip(member) {
        Some((places, member)) => locate_centre(places, member).map(drop),
        None => Ok(()),
    })
}

/// Read a longitude and a latitude, which must be on the map.
#[pyfunction]
fn parse_point(longitude: &[u8], latitude: &[u8]) -> Outcome<(f64, f64)> {
    Ok(read_point(longitude, latitude).map(|point| (point.longitude, point.latitude))?)
}

crate::types::export!(
    add,
    positions,
    hashes,
    distance,
    search,
    store,
    store_polygon,
    check,
    parse_point
);
