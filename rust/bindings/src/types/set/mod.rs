//! The set functions that handlers call.

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use russet_core::codec::glob;
use russet_core::codec::resp::ReplyWriter;
use russet_core::keyspace::{self as core, Entry, Intent};
use russet_core::structures::Element;
use russet_core::types::set::{Expect, Set, algebra};
use russet_core::types::{Limits, Type};
use russet_core::{Result, room};

use crate::errors::Outcome;
use crate::keyspace::Db;
use crate::reply::Reply;
use crate::strings::{Strings, reply_bytes};

/// Popped members are recorded in batches, so that no request is too long for a replica.
const MEMBERS_PER_EFFECT: usize = 1024;

fn read_all<'a>(db: &'a mut core::Db, keys: &Strings) -> Result<Vec<Option<&'a Set>>> {
    // Keys after one of the wrong type count as neither hits nor misses.
    keys.iter().try_for_each(|key| db.read::<Set>(key).map(drop))?;
    let entries = db.entries(keys, Intent::Peek).into_iter();
    entries.map(|entry| entry.map(Entry::as_object).transpose()).collect()
}

/// Add a member, and say whether it was new.
#[inline]
fn insert(set: &mut core::Write<Set>, member: &[u8], limits: &Limits) -> bool {
    let member = Element::Bytes(member);
    match set.is_edited() {
        true => set.edit("sadd").insert(member, limits),
        false => set.opening(member).map(|it| set.edit("sadd").fill(it, member, limits)).is_some(),
    }
}

/// Remove a member, and say whether it was there.
#[inline]
fn take(set: &mut core::Write<Set>, member: &[u8]) -> bool {
    set.find(Element::Bytes(member)).map(|place| set.edit("srem").remove_at(place)).is_some()
}

fn write_members(out: &mut ReplyWriter, set: Option<&Set>) {
    out.set(set.map_or(0, Set::len));
    set.into_iter().flat_map(Set::iter).for_each(|member| out.element(member));
}

/// Store a result and reply with its size or, with no destination, reply with its members.
fn deliver(
    db: &mut core::Db,
    out: &mut ReplyWriter,
    result: Set,
    destination: Option<&[u8]>,
    event: &str,
) {
    if let Some(key) = destination {
        out.int(result.len() as i64);
        db.store(key, result, event);
    } else {
        write_members(out, Some(&result));
    }
}

/// For each set, the most memory that a result with all its members takes.
fn sizes<'a>(sets: &'a [Option<&Set>]) -> impl Iterator<Item = usize> + 'a {
    sets.iter().map(|set| set.map_or(0, Set::size_unpacked))
}

/// The empty set from which a union or a difference starts.
fn empty_result(sets: &[Option<&Set>], destination: Option<&[u8]>) -> Set {
    if destination.is_some() { Set::default() } else { algebra::scratch(sets) }
}

#[pyfunction]
fn add(py: Python, db: &Db, key: &[u8], members: Strings) -> Outcome<usize> {
    db.with(py, |db| {
        let limits = &db.limits();
        let Some(first) = members.first() else { return Ok(0) };
        let mut set = db.write_or_create(key, || Set::expecting(first, members.len(), limits))?;
        set.maintain(Expect(members.len(), limits));
        let added = members.iter().filter(|member| insert(&mut set, member, limits)).count();
        set.count(added);
        Ok(added)
    })
}

#[pyfunction]
fn remove(py: Python, db: &Db, key: &[u8], members: Strings) -> Outcome<usize> {
    db.with(py, |db| {
        let Some(mut set) = db.write::<Set>(key)? else { return Ok(0) };
        let removed = members.iter().filter(|member| take(&mut set, member)).count();
        set.count(removed);
        Ok(removed)
    })
}

#[pyfunction]
fn move_member(
    py: Python,
    db: &Db,
    source_key: &[u8],
    target_key: &[u8],
    member: &[u8],
) -> Outcome<bool> {
    db.with(py, |db| {
        let (limits, element) = (&db.limits(), Element::Bytes(member));
        let target =
            db.entry(target_key, Intent::Write).map(|held| held.as_object::<Set>().map(drop));
        db.prepare_writes(&[source_key, target_key])?;
        let Some(mut source) = db.write::<Set>(source_key)? else { return Ok(false) };
        target.transpose()?;
        if source_key == target_key {
            return Ok(source.contains(element));
        }
        if !take(&mut source, member) {
            return Ok(false);
        }

        drop(source);
        let mut target = db.write_or_create(target_key, || Set::expecting(member, 1, limits))?;
        insert(&mut target, member, limits);
        Ok(true)
    })
}

#[pyfunction]
fn len(py: Python, db: &Db, key: &[u8]) -> Outcome<usize> {
    db.with(py, |db| Ok(db.read::<Set>(key)?.map_or(0, Set::len)))
}

#[pyfunction]
fn contains(py: Python, db: &Db, key: &[u8], member: &[u8]) -> Outcome<bool> {
    let member = Element::Bytes(member);
    db.with(py, |db| Ok(db.read::<Set>(key)?.is_some_and(|set| set.contains(member))))
}

#[pyfunction]
fn contains_each(py: Python, db: &Db, key: &[u8], members: Strings) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let set = db.read::<Set>(key)?;
        out.array(members.len());
        for member in members.iter() {
            out.int(set.is_some_and(|set| set.contains(Element::Bytes(member))).into());
        }
        Ok(())
    })
}

#[pyfunction]
fn members(py: Python, db: &Db, key: &[u8]) -> Outcome<Reply> {
    db.reply(py, |db, out| db.read(key).map(|set| write_members(out, set)))
}

#[pyfunction]
fn random<'py>(py: Python<'py>, db: &Db, key: &[u8]) -> Outcome<Option<Bound<'py, PyBytes>>> {
    db.with(py, |db| {
        let rng = &mut db.rng();
        db.read::<Set>(key)?.map(|set| reply_bytes(py, &set.random(rng).bytes())).transpose()
    })
}

#[pyfunction]
fn sample(py: Python, db: &Db, key: &[u8], count: i64) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let rng = &mut db.rng();
        let members = db.read::<Set>(key)?.map(|set| set.sample(rng, count)).transpose()?;
        out.array(members.as_ref().map_or(0, ExactSizeIterator::len));
        members.into_iter().flatten().for_each(|member| out.element(member));
        Ok(())
    })
}

#[pyfunction]
fn pop<'py>(py: Python<'py>, db: &Db, key: &[u8]) -> Outcome<Option<Bound<'py, PyBytes>>> {
    db.with(py, |db| {
        let rng = &mut db.rng();
        let Some(mut set) = db.write::<Set>(key)? else { return Ok(None) };
        let member = reply_bytes(py, &set.random(rng).bytes())?;
        set.reserve_effects(member.as_bytes().len())?;
        set.edit("spop").remove(Element::Bytes(member.as_bytes()));
        set.record_instead(&[b"SREM", key, member.as_bytes()]);
        Ok(Some(member))
    })
}

#[pyfunction]
fn pop_many(py: Python, db: &Db, key: &[u8], count: usize) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let (rng, limits) = (&mut db.rng(), &db.limits());
        let Some(mut set) = db.write::<Set>(key)?.filter(|_| count > 0) else {
            out.set(0);
            return Ok(());
        };
        let size = set.size_unpacked() / set.len() * count.min(set.len());
        set.reserve_effects(size)?;
        room::fits(4 * size)?;
        let members = set.edit("spop").pop_many(rng, count, limits);
        set.count(members.len());
        if set.is_empty() {
            set.record_instead(&[b"DEL", key]);
        } else {
            for batch in members.chunks(MEMBERS_PER_EFFECT) {
                let words = [b"SREM", key].into_iter().chain(batch.iter().map(|m| &**m));
                set.record_instead(&words.collect::<Vec<_>>());
            }
        }
        out.set(members.len());
        members.iter().for_each(|member| out.bulk(member));
        Ok(())
    })
}

#[pyfunction]
fn intersection(py: Python, db: &Db, keys: Strings, destination: Option<&[u8]>) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let limits = &db.limits();
        let sets = read_all(db, &keys)?;
        if destination.is_some() {
            room::fits(sizes(&sets).min().unwrap_or(0))?;
            let result = algebra::intersection(&sets, limits);
            deliver(db, out, result, destination, "sinterstore");
        } else {
            out.counted(ReplyWriter::set, |out| {
                algebra::common(&sets).map(|member| out.element(member)).count()
            });
        }
        Ok(())
    })
}

/// A `limit` of 0 is none.
#[pyfunction]
fn intersection_len(py: Python, db: &Db, keys: Strings, limit: usize) -> Outcome<usize> {
    let limit = if limit == 0 { usize::MAX } else { limit };
    db.with(py, |db| Ok(algebra::common(&read_all(db, &keys)?).take(limit).count()))
}

#[pyfunction]
fn union(py: Python, db: &Db, keys: Strings, destination: Option<&[u8]>) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let limits = &db.limits();
        let sets = read_all(db, &keys)?;
        room::fits(sizes(&sets).sum())?;
        let result = algebra::union(empty_result(&sets, destination), &sets, limits);
        deliver(db, out, result, destination, "sunionstore");
        Ok(())
    })
}

#[pyfunction]
fn difference(py: Python, db: &Db, keys: Strings, destination: Option<&[u8]>) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let limits = &db.limits();
        let sets = read_all(db, &keys)?;
        room::fits(sizes(&sets).next().unwrap_or(0))?;
        let result = algebra::difference(empty_result(&sets, destination), &sets, limits);
        deliver(db, out, result, destination, "sdiffstore");
        Ok(())
    })
}

#[pyfunction]
fn scan(
    py: Python,
    db: &Db,
    key: &[u8],
    cursor: u64,
    count: usize,
    pattern: &[u8],
) -> Outcome<Reply> {
    let scan = db.scan_from(py, cursor);
    db.reply(py, |db, out| {
        let page = db.read::<Set>(key)?.map(|set| set.scan(scan.position, count));
        scan.write_page(out, |out| {
            let Some((members, next)) = page else { return (0, 0) };
            let found = members.filter(|member| glob::matches(pattern, &member.bytes()));
            (found.map(|member| out.element(member)).count(), next)
        });
        Ok(())
    })
}

crate::types::export!(
    add,
    remove,
    move_member,
    len,
    contains,
    contains_each,
    members,
    random,
    sample,
    pop,
    pop_many,
    intersection,
    intersection_len,
    union,
    difference,
    scan
);
