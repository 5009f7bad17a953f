//! Descriptions of streams, groups, consumers and pending entries.

use pyo3::prelude::*;
use russet_core::Error;
use russet_core::codec::resp::ReplyWriter;
use russet_core::types::stream::{Consumer, Entries, Group, Pending, Producers, Stream, StreamId};

use super::{at_most, write_entries, write_entry};
use crate::errors::Outcome;
use crate::keyspace::Db;
use crate::reply::Reply;

/// Write the name of a field, whose value the caller writes next.
fn field<'o, 'w>(out: &'o mut ReplyWriter<'w>, name: &str) -> &'o mut ReplyWriter<'w> {
    out.bulk(name.as_bytes());
    out
}

fn write_progress(out: &mut ReplyWriter, entries: &Entries, group: &Group) {
    field(out, "last-delivered-id").bulk(&group.last_id.text());
    let read = group.entries_read.map(|read| read as i64);
    for (name, count) in [("entries-read", read), ("lag", entries.lag(group))] {
        match count {
            Some(count) => field(out, name).int(count),
            None => field(out, name).null(),
        }
    }
}

fn write_producers(out: &mut ReplyWriter, producers: &Producers, now: i64) {
    let (retention, (names, records)) = (producers.retention(), producers.tracked(now));
    field(out, "idmp-duration").int(retention.seconds.into());
    field(out, "idmp-maxsize").int(retention.requests.into());
    field(out, "pids-tracked").int(names as i64);
    field(out, "iids-tracked").int(records as i64);
    field(out, "iids-added").int(producers.added as i64);
    field(out, "iids-duplicates").int(producers.duplicates as i64);
}

/// `time` is that of the delivery, or the time since.
fn write_pending(out: &mut ReplyWriter, id: StreamId, pending: &Pending, time: i64, owner: bool) {
    out.array(3 + usize::from(owner));
    out.bulk(&id.text());
    if owner {
        out.bulk(pending.owner.as_deref().unwrap_or_default());
    }
    out.int(time);
    out.int(pending.deliveries as i64);
}

fn write_group_in_full(
    out: &mut ReplyWriter,
    entries: &Entries,
    name: &[u8],
    group: &Group,
    most: usize,
) {
    out.map(8);
    field(out, "name").bulk(name);
    write_progress(out, entries, group);
    field(out, "pel-count").int(group.pending().len() as i64);
    field(out, "nacked-count").int(group.released_count() as i64);
    field(out, "pending").array(group.pending().len().min(most));
    for (id, pending) in group.pending().iter().take(most) {
        write_pending(out, *id, pending, pending.delivered_at, true);
    }
    field(out, "consumers").array(group.consumers().len());
    for (name, consumer) in group.consumers().iter() {
        out.map(5);
        field(out, "name").bulk(name);
        field(out, "seen-time").int(consumer.seen_at);
        field(out, "active-time").int(consumer.active_at.unwrap_or(-1));
        field(out, "pel-count").int(consumer.pending().len() as i64);
        field(out, "pending").array(consumer.pending().len().min(most));
        for id in consumer.pending().keys().take(most) {
            let pending = &group.pending()[id];
            write_pending(out, *id, pending, pending.delivered_at, false);
        }
    }
}

fn write_consumer(out: &mut ReplyWriter, name: &[u8], consumer: &Consumer, now: i64) {
    out.map(4);
    field(out, "name").bulk(name);
    field(out, "pending").int(consumer.pending().len() as i64);
    field(out, "idle").int(now.saturating_sub(consumer.seen_at).max(0));
    field(out, "inactive").int(consumer.active_at.map_or(-1, |at| now.saturating_sub(at)));
}

/// Describe a group, given the time; `None` if there is no such group.
fn describe_group(
    py: Python,
    db: &Db,
    (key, group): (&[u8], &[u8]),
    missing_key: russet_core::Result<()>,
    describe: impl FnOnce(&mut ReplyWriter, &Group, i64),
) -> Outcome<Option<Reply>> {
    let mut found = false;
    let reply = db.reply(py, |db, out| {
        let now = db.now();
        let Some(stream) = db.read::<Stream>(key)? else { return missing_key };
        found = stream.groups.get(group).map(|group| describe(out, group, now)).is_some();
        Ok(())
    })?;
    Ok(found.then_some(reply))
}

/// With a count, the full form, which lists that many entries of each kind.
#[pyfunction]
fn describe(py: Python, db: &Db, key: &[u8], count: Option<i64>) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let now = db.now();
        let Stream { entries, groups, producers } = db.read(key)?.ok_or(Error::NO_SUCH_KEY)?;
        out.map(if count.is_some() { 15 } else { 16 });
        field(out, "length").int(entries.len() as i64);
        // The index is one array, which counts here as a root above the nodes.
        field(out, "radix-tree-keys").int(entries.nodes().len() as i64);
        field(out, "radix-tree-nodes").int(entries.nodes().len() as i64 + 1);
        field(out, "last-generated-id").bulk(&entries.history.last_id.text());
        field(out, "max-deleted-entry-id").bulk(&entries.history.max_deleted_id.text());
        field(out, "entries-added").int(entries.history.entries_added as i64);
        field(out, "recorded-first-entry-id").bulk(&entries.first_id().text());
        write_producers(out, producers, now);
        if let Some(most) = count.map(at_most) {
            write_entries(
                field(out, "entries"),
                entries.range(StreamId::MIN, StreamId::MAX).take(most),
            );
            field(out, "groups").array(groups.count());
            groups
                .iter()
                .for_each(|(name, group)| write_group_in_full(out, entries, name, group, most));
            return Ok(());
        }
        field(out, "groups").int(groups.count() as i64);
        for (name, entry) in [("first-entry", entries.first()), ("last-entry", entries.last())] {
            match entry {
                Some(entry) => write_entry(field(out, name), &entry, 0),
                None => field(out, name).null(),
            }
        }
        Ok(())
    })
}

#[pyfunction]
fn describe_groups(py: Python, db: &Db, key: &[u8]) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let Stream { entries, groups, .. } = db.read(key)?.ok_or(Error::NO_SUCH_KEY)?;
        out.array(groups.count());
        for (name, group) in groups.iter() {
            out.map(6);
            field(out, "name").bulk(name);
            field(out, "consumers").int(group.consumers().len() as i64);
            field(out, "pending").int(group.pending().len() as i64);
            write_progress(out, entries, group);
        }
        Ok(())
    })
}

#[pyfunction]
fn describe_consumers(py: Python, db: &Db, key: &[u8], group: &[u8]) -> Outcome<Option<Reply>> {
    describe_group(py, db, (key, group), Err(Error::NO_SUCH_KEY), |out, group, now| {
        out.array(group.consumers().len());
        group.consumers().iter().for_each(|(name, each)| write_consumer(out, name, each, now));
    })
}

#[pyfunction]
fn pending_summary(py: Python, db: &Db, key: &[u8], group: &[u8]) -> Outcome<Option<Reply>> {
    describe_group(py, db, (key, group), Ok(()), |out, group, _| {
        let pending = group.pending();
        out.array(4);
        out.int(pending.len() as i64);
        for end in [pending.keys().next(), pending.last_key()] {
            match end {
                Some(id) => out.bulk(&id.text()),
                None => out.null(),
            }
        }
        if group.pending().is_empty() {
            return out.null_array();
        }
        let owners = group.consumers().iter().filter(|(_, each)| !each.pending().is_empty());
        out.array(owners.clone().count());
        for (name, consumer) in owners {
            out.array(2);
            out.bulk(name);
            out.bulk(itoa::Buffer::new().format(consumer.pending().len()).as_bytes());
        }
    })
}

#[expect(clippy::too_many_arguments, reason = "they are XPENDING's own")]
#[pyfunction]
fn pending(
    py: Python,
    db: &Db,
    key: &[u8],
    group: &[u8],
    min_idle: i64,
    start: u128,
    end: u128,
    count: usize,
    consumer: Option<&[u8]>,
) -> Outcome<Option<Reply>> {
    let (start, end) = (StreamId::from(start), StreamId::from(end));
    describe_group(py, db, (key, group), Ok(()), |out, group, now| {
        let all = group.pending();
        let rows: Box<dyn Iterator<Item = (&StreamId, &Pending)>> =
            match consumer.map(|name| group.consumers().get(name)) {
                None => Box::new(all.skipping(|&id| id < start)),
                Some(Some(own)) => Box::new(
                    own.pending().skipping(|&id| id < start).map(|(id, ())| (id, &all[id])),
                ),
                Some(None) => return out.array(0),
            };
        let rows = rows.take_while(|(id, _)| **id <= end);
        let rows = rows.filter(|(_, pending)| pending.is_idle_for(min_idle, now)).take(count);
        let idle = |pending: &Pending| if pending.owner.is_some() { pending.idle(now) } else { -1 };
        out.counted(ReplyWriter::array, |out| {
            rows.map(|(id, each)| write_pending(out, *id, each, idle(each), true)).count()
        });
    })
}

crate::types::export!(describe, describe_groups, describe_consumers, pending_summary, pending);
