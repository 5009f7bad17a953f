//! Making, moving and removing groups and consumers. A function that gives an `Option` gives `None`
//! if there is no such group.

use pyo3::prelude::*;
use russet_core::Error;
use russet_core::keyspace::Write;
use russet_core::types::stream::{Entries, FATAL_DELIVERIES, Group, Groups, Stream, StreamId};

use super::effects::Recorder;
use super::parse_ids;
use crate::errors::Outcome;
use crate::keyspace::Db;
use crate::strings::Strings;

const NO_KEY: Error = Error::new(
    "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you may want to use \
     the MKSTREAM option to create an empty stream automatically.",
);

/// Take the groups to change them, which WATCH does not see.
fn edit_groups<'a>(stream: &'a mut Write<Stream>, event: &str) -> &'a mut Groups {
    stream.notify(event);
    &mut stream.edit_unwatched().groups
}

/// No group can have read more entries than were added.
fn capped(entries_read: Option<u64>, entries: &Entries) -> Option<u64> {
    entries_read.map(|read| read.min(entries.history.entries_added))
}

#[pyfunction]
fn create_group(
    py: Python,
    db: &Db,
    key: &[u8],
    group: &[u8],
    id: &[u8],
    create: bool,
    entries_read: Option<u64>,
) -> Outcome<()> {
    db.with(py, |db| {
        let limits = db.limits();
        let mut stream = match create {
            true => db.write_or_create(key, || Stream::new(&limits))?,
            false => db.write(key)?.ok_or(NO_KEY)?,
        };
        let id = if id == b"$" { stream.entries.history.last_id } else { StreamId::parse(id)? };
        let read = capped(entries_read, &stream.entries);
        if stream.groups.get(group).is_some() {
            return Err(Error::new("BUSYGROUP Consumer Group name already exists"));
        }
        let groups = match stream.is_new() {
            true => &mut stream.edit("xgroup-create").groups,
            false => edit_groups(&mut stream, "xgroup-create"),
        };
        groups.add(group, Group::new(id, read));
        if let Some(mut recorder) = Recorder::of(&mut stream, key).filter(|_| read != entries_read)
        {
            recorder.position(b"CREATE", group, id, read, &[b"MKSTREAM"]);
        }
        Ok(())
    })
}

/// Say whether there is such a group.
#[pyfunction]
fn move_group(
    py: Python,
    db: &Db,
    key: &[u8],
    group: &[u8],
    id: &[u8],
    entries_read: Option<u64>,
) -> Outcome<bool> {
    db.with(py, |db| {
        let mut stream = db.write::<Stream>(key)?.ok_or(NO_KEY)?;
        if stream.groups.get(group).is_none() {
            return Ok(false);
        }
        let last_id = stream.entries.history.last_id;
        let id = if id == b"$" { last_id } else { StreamId::parse_position(id)? };
        let read = capped(entries_read, &stream.entries);
        edit_groups(&mut stream, "xgroup-setid")
            .edit(group, |group| (group.last_id, group.entries_read) = (id, read));

        if let Some(mut recorder) = Recorder::of(&mut stream, key).filter(|_| read != entries_read)
        {
            recorder.position(b"SETID", group, id, read, &[]);
        }
        Ok(true)
    })
}

#[pyfunction]
fn destroy_group(py: Python, db: &Db, key: &[u8], group: &[u8]) -> Outcome<bool> {
    db.with(py, |db| {
        let mut stream = db.write::<Stream>(key)?.ok_or(NO_KEY)?;
        if stream.groups.get(group).is_none() {
            return Ok(false);
        }
        edit_groups(&mut stream, "xgroup-destroy").remove(group);
        drop(stream);
        db.context.changes.wake(db.index(), key);
        Ok(true)
    })
}

#[pyfunction]
fn add_consumer(
    py: Python,
    db: &Db,
    key: &[u8],
    group: &[u8],
    consumer: &[u8],
) -> Outcome<Option<bool>> {
    db.with(py, |db| {
        let now = db.now();
        let mut stream = db.write::<Stream>(key)?.ok_or(NO_KEY)?;
        let is_new = stream.groups.get(group).map(|it| it.consumers().get(consumer).is_none());
        if is_new != Some(true) {
            return Ok(is_new);
        }
        Ok(edit_groups(&mut stream, "xgroup-createconsumer")
            .edit(group, |group| group.add_consumer(consumer, now, None)))
    })
}

/// Count the entries that it had pending.
#[pyfunction]
fn remove_consumer(
    py: Python,
    db: &Db,
    key: &[u8],
    group: &[u8],
    consumer: &[u8],
) -> Outcome<Option<usize>> {
    db.with(py, |db| {
        let mut stream = db.write::<Stream>(key)?.ok_or(NO_KEY)?;
        let exists = stream.groups.get(group).map(|it| it.consumers().get(consumer).is_some());
        if exists != Some(true) {
            return Ok(exists.map(|_| 0));
        }
        Ok(edit_groups(&mut stream, "xgroup-delconsumer")
            .edit(group, |group| group.remove_consumer(consumer))
            .flatten())
    })
}

#[pyfunction]
fn has_group(py: Python, db: &Db, key: &[u8], group: &[u8]) -> Outcome<bool> {
    db.with(py, |db| Ok(db.read::<Stream>(key)?.is_some_and(|s| s.groups.get(group).is_some())))
}

#[pyfunction]
fn acknowledge(py: Python, db: &Db, key: &[u8], group: &[u8], ids: Strings) -> Outcome<usize> {
    db.with(py, |db| {
        let Some(mut stream) = db.write_counted::<Stream>(key)? else { return Ok(0) };
        let Some(pending) = stream.groups.get(group).map(Group::pending) else { return Ok(0) };
        let ids = parse_ids(&ids)?;
        let Some(first) = ids.iter().position(|id| pending.get(id).is_some()) else {
            return Ok(0);
        };
        let acknowledge =
            |group: &mut Group| ids[first..].iter().filter(|&&id| group.acknowledge(id)).count();
        let count = stream.edit_unwatched().groups.edit(group, acknowledge).unwrap_or(0);
        stream.count(count);
        Ok(count)
    })
}

/// How XNACK changes an entry's number of deliveries: to a number, or as its mode in lower case says.
enum Recount {
    Undo,
    Keep,
    Set(u64),
}

impl FromPyObject<'_, '_> for Recount {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        match value.extract::<&[u8]>() {
            Ok(b"silent") => Ok(Self::Undo),
            Ok(b"fail") => Ok(Self::Keep),
            Ok(b"fatal") => Ok(Self::Set(FATAL_DELIVERIES)),
            _ => value.extract().map(Self::Set),
        }
    }
}

/// Take pending entries from their consumers, and count them. With `force`, an entry need only exist.
#[pyfunction]
fn release(
    py: Python,
    db: &Db,
    key: &[u8],
    group: &[u8],
    ids: Strings,
    recount: Recount,
    force: bool,
) -> Outcome<Option<usize>> {
    db.with(py, |db| {
        let Some(mut stream) = db.write::<Stream>(key)? else { return Ok(None) };
        let Some(pending) = stream.groups.get(group).map(Group::pending) else { return Ok(None) };
        let mut ids = parse_ids(&ids)?;
        ids.retain(|id| pending.get(id).is_some() || (force && stream.entries.get(*id).is_some()));
        if ids.is_empty() {
            return Ok(Some(0));
        }
        stream.edit_unwatched().groups.edit(group, |group| {
            for &id in &ids {
                let before = group.pending().get(&id).map_or(0, |pending| pending.deliveries);
                let deliveries = match recount {
                    Recount::Undo => before.saturating_sub(1),
                    Recount::Keep => before,
                    Recount::Set(deliveries) => deliveries,
                };
                group.release(id, deliveries);
            }
        });
        stream.count(ids.len());
        drop(stream);
        db.context.changes.wake(db.index(), key);
        Ok(Some(ids.len()))
    })
}

crate::types::export!(
    create_group,
    move_group,
    destroy_group,
    add_consumer,
    remove_consumer,
    has_group,
    acknowledge,
    release
);
