//! Reading and claiming as a member of a group.

use pyo3::prelude::*;
use russet_core::codec::resp::ReplyWriter;
use russet_core::keyspace::{self as core, Intent};
use russet_core::room;
use russet_core::types::Type;
use russet_core::types::stream::{
    Changes, Claim, Delivery, Entries, Entry, Group, IndexByAge, Seen, Stream, StreamId,
};

use super::effects::Recorder;

use super::{at_most, write_entry};
use crate::errors::Outcome;
use crate::keyspace::Db;
use crate::reply::Reply;
use crate::strings::Strings;

const LARGEST_UNMEASURED: usize = 256 << 10;

/// A key, a group and a consumer.
type Member<'a> = (&'a [u8], &'a [u8], &'a [u8]);

/// Run a consumer's command, and apply and record its changes. `None` if there is no such group.
///
/// `count` says how many changes the command counts for.
fn deliver(
    db: &mut core::Db,
    (key, group, consumer): Member,
    count: impl FnOnce(&Changes) -> usize,
    seeks_idle: bool,
    act: impl FnOnce(&mut Delivery),
) -> russet_core::Result<Option<Changes>> {
    let now = db.now();
    let Some(mut stream) = db.write::<Stream>(key)? else { return Ok(None) };
    if seeks_idle {
        stream.maintain(IndexByAge { group });
    }
    let Some(found) = stream.groups.get(group) else { return Ok(None) };
    let mut delivery = Delivery::begin(&stream.entries, found, consumer, now);
    act(&mut delivery);
    let changes = delivery.end();
    if changes.is_empty() {
        stream.maintain(Seen { group, consumer, now });
        return Ok(Some(changes));
    }
    stream.edit_unwatched().groups.edit(group, |group| group.apply(consumer, now, &changes));
    stream.count(usize::from(changes.consumer_is_new) + count(&changes));
    if changes.consumer_is_new {
        stream.notify("xgroup-createconsumer");
    }
    if let Some(mut recorder) = Recorder::of(&mut stream, key) {
        recorder.delivery(group, consumer, &changes);
    }
    Ok(Some(changes))
}

/// Before a delivery, make sure of the memory for its reply, its pending entries and its effects.
///
/// It gives at most `most` entries, which are measured only if that may come to much.
fn prepare(
    db: &mut core::Db,
    (key, group, _): Member,
    most: usize,
    size_of_delivery: impl FnOnce(&Entries, &Group) -> usize,
) -> russet_core::Result<()> {
    let Some(Ok(stream)) = db.entry(key, Intent::Peek).map(core::Entry::as_object::<Stream>) else {
        return Ok(());
    };
    let usual = stream.size_unpacked() / stream.len().max(1) * most.min(stream.len());
    let Some(group) = stream.groups.get(group).filter(|_| usual > LARGEST_UNMEASURED) else {
        return Ok(());
    };
    let size = size_of_delivery(&stream.entries, group);
    db.context.effects.reserve(size)?;
    room::fits(4 * size)
}

fn size_of_entry(entry: Entry) -> usize {
    entry.words().map(|word| word.bytes().len() + 8).sum::<usize>() + room::ITEM
}

fn size_of_pending(entries: &Entries, group: &Group, start: StreamId, most: usize) -> usize {
    let ids = group.pending().skipping(|&id| id < start).take(most);
    ids.map(|(&id, _)| entries.get(id).map_or(room::ITEM, size_of_entry)).sum()
}

fn count_claims(changes: &Changes) -> usize {
    (changes.assigned.len() + changes.dropped.len()).max(changes.position.is_some().into())
}

fn write_claimed(out: &mut ReplyWriter, entry: &Entry, only_id: bool) {
    if only_id { out.bulk(&entry.id.text()) } else { write_entry(out, entry, 0) }
}

/// Entries that are new to the group, if any; after those idle for `min_idle`, if that is given.
#[pyfunction]
fn read_new(
    py: Python,
    db: &Db,
    member: Member,
    count: i64,
    no_ack: bool,
    min_idle: Option<i64>,
) -> Outcome<Option<Reply>> {
    let (most, mut given) = (at_most(count), 0);
    let reply = db.reply(py, |db, out| {
        prepare(db, member, most, |entries, group| {
            let idle = min_idle.map_or(0, |_| size_of_pending(entries, group, StreamId::MIN, most));
            idle + entries.after(group.last_id).take(most).map(size_of_entry).sum::<usize>()
        })?;
        let now = db.now();
        let read = |delivery: &mut Delivery| {
            out.counted(ReplyWriter::array, |out| {
                let mut give = |entry: &Entry, idle, deliveries: u64| {
                    write_entry(out, entry, if min_idle.is_some() { 2 } else { 0 });
                    if min_idle.is_some() {
                        out.int(idle);
                        out.int(deliveries as i64);
                    }
                };
                if let Some(min_idle) = min_idle {
                    given = delivery.claim_idle(min_idle, most, |entry, pending| {
                        give(entry, pending.idle(now), pending.deliveries);
                    });
                }
                given += delivery.read_new(most - given, no_ack, |entry| give(entry, 0, 0));
                given
            });
        };
        db.find(member.0, Intent::Inspect);
        deliver(db, member, |changes| count_claims(changes).min(1), min_idle.is_some(), read)
            .map(drop)
    })?;
    Ok((given > 0).then_some(reply))
}

/// Whether XREADGROUP would find no new entry in these streams, and no error. The consumer is seen.
#[pyfunction]
fn group_has_nothing_new(
    py: Python,
    db: &Db,
    keys: Strings,
    group: &[u8],
    consumer: &[u8],
    min_idle: Option<i64>,
) -> Outcome<bool> {
    db.with(py, |db| {
        let now = db.now();
        Ok(keys.iter().all(|key| {
            let Ok(Some(mut stream)) = db.write::<Stream>(key) else { return false };
            if min_idle.is_some() {
                stream.maintain(IndexByAge { group });
            }
            stream.maintain(Seen { group, consumer, now });
            let found = stream.groups.get(group);
            found.is_some_and(|group| {
                group.has_nothing_for(&stream.entries, consumer, now, min_idle)
            })
        }))
    })
}

/// The consumer's own pending entries after an ID.
#[pyfunction]
fn read_again(py: Python, db: &Db, member: Member, after: u128, count: i64) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let most = at_most(count);
        prepare(db, member, most, |entries, group| {
            size_of_pending(entries, group, after.into(), most)
        })?;
        let read = |delivery: &mut Delivery| {
            out.counted(ReplyWriter::array, |out| {
                delivery.read_again(after.into(), most, |id, entry| match entry {
                    Some(entry) => write_entry(out, entry, 0),
                    None => {
                        out.array(2);
                        out.bulk(&id.text());
                        out.null_array();
                    }
                })
            });
        };
        db.find(member.0, Intent::Inspect);
        deliver(db, member, |_| 0, false, read).map(drop)
    })
}

/// How long the longest idle entry of a group has been idle, if it has any.
#[pyfunction]
fn longest_idle(py: Python, db: &Db, key: &[u8], group: &[u8]) -> Outcome<Option<i64>> {
    db.with(py, |db| {
        let now = db.now();
        let oldest = db.write::<Stream>(key)?.and_then(|mut stream| {
            stream.maintain(IndexByAge { group });
            stream.groups.get(group)?.oldest_delivery(&stream.entries)
        });
        Ok(oldest.map(|at| now.saturating_sub(at)))
    })
}

/// For a group that exists. Terms that are negative count as not given.
#[expect(clippy::too_many_arguments, reason = "they are XCLAIM's own")]
#[pyfunction]
fn claim(
    py: Python,
    db: &Db,
    member: Member,
    ids: Vec<u128>,
    min_idle: i64,
    delivered_at: i64,
    deliveries: i64,
    force: bool,
    only_ids: bool,
    last_id: u128,
) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        // A time to come counts as now, unless it was read from a clock that is ahead of ours.
        let latest = if db.is_replaying() { i64::MAX } else { db.now() };
        let delivered_at = Some(delivered_at).filter(|at| (0..=latest).contains(at));
        let deliveries = deliveries.try_into().ok();
        let terms = Claim { min_idle, delivered_at, deliveries, uncounted: only_ids, force };
        prepare(db, member, ids.len(), |entries, _| {
            ids.iter().filter_map(|&id| entries.get(id.into())).map(size_of_entry).sum()
        })?;
        let claim = |delivery: &mut Delivery| {
            delivery.skip_to(last_id.into());
            out.counted(ReplyWriter::array, |out| {
                let claimed = ids.into_iter().filter_map(|id| delivery.claim(id.into(), terms));
                claimed.map(|entry| write_claimed(out, &entry, only_ids)).count()
            });
        };
        deliver(db, member, count_claims, false, claim)?;
        // An entry may now become idle sooner than those who wait to claim one expect.
        if force || delivered_at.is_some() {
            db.context.changes.wake(db.index(), member.0);
        }
        Ok(())
    })
}

/// The ID to go on from, the claimed entries and the dropped IDs; `None` with no such group.
#[pyfunction]
fn claim_from(
    py: Python,
    db: &Db,
    member: Member,
    start: u128,
    min_idle: i64,
    count: usize,
    only_ids: bool,
) -> Outcome<Option<Reply>> {
    let (terms, mut found) = (Claim { min_idle, uncounted: only_ids, ..Claim::default() }, false);
    let reply = db.reply(py, |db, out| {
        prepare(db, member, count, |entries, group| {
            size_of_pending(entries, group, start.into(), count)
        })?;
        let (mut claimed, mut next) = (Vec::new(), None);
        let mut items = ReplyWriter::fallible(&mut claimed, out.protocol());
        db.find(member.0, Intent::Inspect);
        let changes = deliver(db, member, count_claims, false, |delivery| {
            let give = |entry: &Entry| write_claimed(&mut items, entry, only_ids);
            next = delivery.claim_from(start.into(), count, terms, give);
        })?;
        let checked = items.check();
        if let Some(changes) = changes {
            found = true;
            out.array(3);
            out.bulk(&next.unwrap_or(StreamId::MIN).text());
            out.array(changes.assigned.len());
            out.append(&claimed, checked);
            out.array(changes.dropped.len());
            changes.dropped.iter().for_each(|id| out.bulk(&id.text()));
        }
        Ok(())
    })?;
    Ok(found.then_some(reply))
}

crate::types::export!(read_new, group_has_nothing_new, read_again, longest_idle, claim, claim_from);
