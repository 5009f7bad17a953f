//! Making, moving and removing groups and consumers.

use pyo3::prelude::*;
use russet_core::Error;
use russet_core::keyspace::Write;
use russet_core::types::stream::{Group, Log, Stream, StreamId};

use super::effects::Recorder;
use super::{parse_ids, write_counted};
use crate::errors::Outcome;
use crate::keyspace::Db;
use crate::strings::Strings;

const NO_KEY: Error = Error::new(
    "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you may want to use \
     the MKSTREAM option to create an empty stream automatically.",
);

/// Count a change to groups, which WATCH does not see.
pub fn announce(stream: &mut Write<Stream>, event: &str) {
    stream.changed_unwatched(1);
    stream.notify(event);
}

/// No group can have read more entries than were added.
fn plausible(entries_read: Option<u64>, log: &Log) -> Option<u64> {
    entries_read.map(|read| read.min(log.history.entries_added))
}

/// Methods that give an `Option` give `None` if there is no such group.
#[pymethods]
impl Db {
    fn stream_create_group(
        &self,
        py: Python,
        key: &[u8],
        group: &[u8],
        id: &[u8],
        create: bool,
        entries_read: Option<u64>,
    ) -> Outcome<()> {
        self.with(py, |db| {
            let mut stream = match create {
                true => db.write_or_create(key, Stream::default)?,
                false => db.write(key)?.ok_or(NO_KEY)?,
            };
            let id = if id == b"$" { stream.log.history.last_id } else { StreamId::parse(id)? };
            let read = plausible(entries_read, &stream.log);
            if !stream.groups.add(group, Group::new(id, read)) {
                return Err(Error::new("BUSYGROUP Consumer Group name already exists"));
            }
            match stream.is_new() {
                true => stream.changed(1, "xgroup-create"),
                false => announce(&mut stream, "xgroup-create"),
            }
            if let Some(mut recorder) =
                Recorder::of(&mut stream, key).filter(|_| read != entries_read)
            {
                recorder.position(b"CREATE", group, id, read, &[b"MKSTREAM"]);
            }
            Ok(())
        })
    }

    /// Say whether there is such a group.
    fn stream_move_group(
        &self,
        py: Python,
        key: &[u8],
        group: &[u8],
        id: &[u8],
        entries_read: Option<u64>,
    ) -> Outcome<bool> {
        self.with(py, |db| {
            let mut stream = db.write::<Stream>(key)?.ok_or(NO_KEY)?;
            if stream.groups.get(group).is_none() {
                return Ok(false);
            }
            let last_id = stream.log.history.last_id;
            let id = if id == b"$" { last_id } else { StreamId::parse_position(id)? };
            let read = plausible(entries_read, &stream.log);
            stream.groups.edit(group, |group| (group.last_id, group.entries_read) = (id, read));
            announce(&mut stream, "xgroup-setid");
            if let Some(mut recorder) =
                Recorder::of(&mut stream, key).filter(|_| read != entries_read)
            {
                recorder.position(b"SETID", group, id, read, &[]);
            }
            Ok(true)
        })
    }

    fn stream_destroy_group(&self, py: Python, key: &[u8], group: &[u8]) -> Outcome<bool> {
        self.with(py, |db| {
            let mut stream = db.write::<Stream>(key)?.ok_or(NO_KEY)?;
            if !stream.groups.remove(group) {
                return Ok(false);
            }
            announce(&mut stream, "xgroup-destroy");
            drop(stream);
            db.context.changes.wake(self.index, key);
            Ok(true)
        })
    }

    fn stream_add_consumer(
        &self,
        py: Python,
        key: &[u8],
        group: &[u8],
        consumer: &[u8],
    ) -> Outcome<Option<bool>> {
        self.with(py, |db| {
            let now = db.now();
            let mut stream = db.write::<Stream>(key)?.ok_or(NO_KEY)?;
            let added = stream.groups.edit(group, |group| group.add_consumer(consumer, now, None));
            if added == Some(true) {
                announce(&mut stream, "xgroup-createconsumer");
            }
            Ok(added)
        })
    }

    /// Count the entries that it had pending.
    fn stream_remove_consumer(
        &self,
        py: Python,
        key: &[u8],
        group: &[u8],
        consumer: &[u8],
    ) -> Outcome<Option<usize>> {
        self.with(py, |db| {
            let mut stream = db.write::<Stream>(key)?.ok_or(NO_KEY)?;
            let removed = stream.groups.edit(group, |group| group.remove_consumer(consumer));
            if removed.flatten().is_some() {
                announce(&mut stream, "xgroup-delconsumer");
            }
            Ok(removed.map(Option::unwrap_or_default))
        })
    }

    fn stream_has_group(&self, py: Python, key: &[u8], group: &[u8]) -> Outcome<bool> {
        self.with(py, |db| {
            Ok(db.read::<Stream>(key)?.is_some_and(|s| s.groups.get(group).is_some()))
        })
    }

    fn stream_acknowledge(
        &self,
        py: Python,
        key: &[u8],
        group: &[u8],
        ids: Strings,
    ) -> Outcome<usize> {
        self.with(py, |db| {
            let Some(mut stream) = write_counted(db, key)? else { return Ok(0) };
            let acknowledge = |group: &mut Group| {
                parse_ids(&ids)
                    .map(|ids| ids.into_iter().filter(|&id| group.acknowledge(id)).count())
            };
            let count = stream.groups.edit(group, acknowledge).unwrap_or(Ok(0))?;
            stream.changed_unwatched(count);
            Ok(count)
        })
    }
}
