//! Streams in RDB. Each later type adds fields to the one before. A stream is saved as type 21,
//! which Valkey reads too, unless it needs a later one.
//!
//! | Type | Adds                                                                   |
//! |------|------------------------------------------------------------------------|
//! | 15   | nodes, length, last ID, groups with their pending lists and consumers  |
//! | 19   | first ID, greatest deleted ID, entries added, and each group's count   |
//! | 21   | when each consumer was last active                                     |
//! | 26   | the recent requests of idempotent producers                            |
//! | 27   | each group's pending entries that have no consumer                     |

use std::collections::BTreeMap;

use super::{Entries, Group, History, Node, Producers, Requests, Retention, Stream, StreamId};
use crate::codec::rdb::{Reader, Result, Writer, tag};
use crate::types::Limits;

const UNKNOWN_COUNT: u64 = u64::MAX;
const NEVER: i64 = -1;

/// By ID, the time and number of deliveries of pending entries whose owner is still to be read.
type Unowned = BTreeMap<StreamId, (i64, u64)>;

pub const TAGS: &[u8] =
    &[tag::STREAM_3, tag::STREAM_1, tag::STREAM_2, tag::STREAM_4, tag::STREAM_5];

pub fn read(reader: &mut Reader, tag: u8, limits: &Limits) -> Result<Stream> {
    let mut stream = Stream { entries: read_entries(reader, tag)?, ..Stream::new(limits) };
    for _ in 0..reader.count()? {
        let name = reader.string()?;
        let group = read_group(reader, tag, &stream.entries)?;
        reader.require(stream.groups.add(&name, group), "a stream has two groups of one name")?;
    }
    if tag >= tag::STREAM_4 {
        read_producers(reader, &mut stream.producers, limits)?;
    }
    Ok(stream)
}

fn read_entries(reader: &mut Reader, tag: u8) -> Result<Entries> {
    let mut nodes = Vec::new();
    for _ in 0..reader.count()? {
        let base = <[u8; 16]>::try_from(&*reader.string()?).map(u128::from_be_bytes);
        let base = base.map_err(|_| reader.damage("the ID of a stream's node is not 16 bytes"))?;
        let node = Node::from_listpack(base.into(), reader.listpack()?);
        nodes.push(node.ok_or_else(|| reader.damage("a stream's node is malformed"))?);
    }
    let len = reader.length()?;
    let mut history =
        History { last_id: read_id(reader)?, entries_added: len, ..History::default() };
    if tag >= tag::STREAM_2 {
        let _first_id = read_id(reader)?;
        history.max_deleted_id = read_id(reader)?;
        history.entries_added = reader.length()?;
    }
    let entries = Entries::from_nodes(nodes, history);
    let entries = entries.ok_or_else(|| reader.damage("a stream's entries are out of order"))?;
    reader.require(entries.len() as u64 == len, "a stream's length is not that of its entries")?;
    Ok(entries)
}

fn read_group(reader: &mut Reader, tag: u8, entries: &Entries) -> Result<Group> {
    let last_id = read_id(reader)?;
    let entries_read = match tag {
        tag::STREAM_1 => entries.entries_through(last_id),
        _ => Some(reader.length()?).filter(|&count| count != UNKNOWN_COUNT),
    };
    let (mut group, mut unowned) = (Group::new(last_id, entries_read), Unowned::new());
    for _ in 0..reader.count()? {
        let earlier = unowned.insert(read_raw_id(reader)?, (reader.time()?, reader.length()?));
        reader.require(earlier.is_none(), "a group has one entry pending twice")?;
    }
    for _ in 0..reader.count()? {
        let (name, seen_at) = (reader.string()?, reader.time()?);
        let active_at = if tag >= tag::STREAM_3 { reader.time()? } else { seen_at };
        let is_new = group.add_consumer(&name, seen_at, Some(active_at).filter(|&at| at != NEVER));
        reader.require(is_new, "a group has two consumers of one name")?;
        for _ in 0..reader.count()? {
            let (id, delivered_at, deliveries) = read_pending_id(reader, &mut unowned)?;
            group.assign_in_turn(id, &name, (delivered_at, 0), deliveries);
        }
    }
    if tag >= tag::STREAM_5 {
        for _ in 0..reader.count()? {
            let (id, _, deliveries) = read_pending_id(reader, &mut unowned)?;
            group.release(id, deliveries);
        }
    }
    reader.require(unowned.is_empty(), "a pending entry has no consumer")?;
    Ok(group)
}

/// Read an ID, and take it from `unowned` with its time and number of deliveries.
fn read_pending_id(reader: &mut Reader, unowned: &mut Unowned) -> Result<(StreamId, i64, u64)> {
    let id = read_raw_id(reader)?;
    let found =
        unowned.remove(&id).map(|(delivered_at, deliveries)| (id, delivered_at, deliveries));
    found.ok_or_else(|| reader.damage("an entry is owned or released twice, or is not pending"))
}

fn read_producers(reader: &mut Reader, producers: &mut Producers, limits: &Limits) -> Result<()> {
    let [seconds, requests] =
        [reader.length()?, reader.length()?].map(|number| number.try_into().unwrap_or(u32::MAX));
    let is_in_range =
        Retention::SECONDS.contains(&seconds) && Retention::REQUESTS.contains(&requests);
    reader.require(is_in_range, "a stream's IDMP duration or size is out of range")?;
    producers.set_retention(Retention { seconds, requests }, limits);
    for _ in 0..reader.count()? {
        let (name, mut requests) = (reader.string()?, Requests::default());
        let is_new = producers.by_name().get(&*name).is_none();
        reader.require(is_new, "a stream has two producers of one name")?;
        for _ in 0..reader.count()? {
            requests.push(&reader.string()?, read_id(reader)?);
        }
        producers.add(&name, requests);
    }
    (producers.added, producers.duplicates) = (reader.length()?, reader.length()?);
    Ok(())
}

fn read_id(reader: &mut Reader) -> Result<StreamId> {
    Ok(StreamId { ms: reader.length()?, seq: reader.length()? })
}

fn read_raw_id(reader: &mut Reader) -> Result<StreamId> {
    reader.array().map(|bytes| u128::from_be_bytes(bytes).into())
}

/// The first of the types from 21 on that holds all of a stream.
pub fn oldest_tag(stream: &Stream) -> u8 {
    match stream.groups.iter().any(|(_, group)| group.released_count() > 0) {
        true => tag::STREAM_5,
        false if stream.producers.is_unused() => tag::STREAM_3,
        false => tag::STREAM_4,
    }
}

/// Write the body of the type that [`oldest_tag`] gives.
pub fn write(writer: &mut Writer, stream: &Stream) {
    let (Stream { entries, groups, producers }, tag) = (stream, oldest_tag(stream));
    // A trim can empty a node and leave it. Redis 8.8 does that too, and yet exits if it loads one.
    let nodes = || entries.nodes().iter().filter(|node| !node.is_empty());
    writer.count(nodes().count());
    for node in nodes() {
        writer.string(&raw(node.base()));
        writer.string(node.listpack().as_bytes());
    }
    writer.count(entries.len());
    for id in [entries.history.last_id, entries.first_id(), entries.history.max_deleted_id] {
        write_id(writer, id);
    }
    writer.length(entries.history.entries_added);
    writer.count(groups.count());
    for (name, group) in groups.iter() {
        writer.string(name);
        write_group(writer, group);
        if tag >= tag::STREAM_5 {
            writer.count(group.released_count());
            group.released().for_each(|id| writer.raw(&raw(id)));
        }
    }
    if tag >= tag::STREAM_4 {
        write_producers(writer, producers);
    }
}

fn write_producers(writer: &mut Writer, producers: &Producers) {
    writer.length(producers.retention().seconds.into());
    writer.length(producers.retention().requests.into());
    writer.count(producers.by_name().len());
    for (name, requests) in producers.by_name().iter() {
        writer.string(name);
        writer.count(requests.count());
        for (request, entry) in requests.iter() {
            writer.string(request);
            write_id(writer, entry);
        }
    }
    writer.length(producers.added);
    writer.length(producers.duplicates);
}

fn write_group(writer: &mut Writer, group: &Group) {
    write_id(writer, group.last_id);
    writer.length(group.entries_read.unwrap_or(UNKNOWN_COUNT));
    writer.count(group.pending().len());
    for (id, pending) in group.pending().iter() {
        writer.raw(&raw(*id));
        writer.time(pending.delivered_at);
        writer.length(pending.deliveries);
    }
    writer.count(group.consumers().len());
    for (name, consumer) in group.consumers().iter() {
        writer.string(name);
        writer.time(consumer.seen_at);
        writer.time(consumer.active_at.unwrap_or(NEVER));
        writer.count(consumer.pending().len());
        consumer.pending().keys().for_each(|id| writer.raw(&raw(*id)));
    }
}

fn write_id(writer: &mut Writer, id: StreamId) {
    writer.length(id.ms);
    writer.length(id.seq);
}

fn raw(id: StreamId) -> [u8; 16] {
    u128::from(id).to_be_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::stream::Delivery;

    fn written(stream: &Stream) -> Vec<u8> {
        let mut writer = Writer::in_memory(false);
        write(&mut writer, stream);
        writer.into_bytes()
    }

    fn loaded(bytes: &[u8], tag: u8) -> Result<Stream> {
        let mut reader = Reader::new(bytes);
        let stream = read(&mut reader, tag, &Limits::default())?;
        reader.require(reader.is_at_end(), "bytes are left").and(Ok(stream))
    }

    /// A stream that needs this tag.
    fn sample(tag: u8) -> Stream {
        let mut stream = Stream::default();
        let Stream { entries, groups, producers } = &mut stream;
        let limits = Limits { stream_node_max_entries: 3, ..Limits::default() };
        for (ms, name) in (1..6).zip(["a", "a", "b", "a", "c"]) {
            entries.push(StreamId { ms, seq: 9 - ms }, &[name, "value"], &limits);
        }
        groups.add(b"idle", Group::default());
        groups.add(b"busy", Group::default());
        for consumer in [b"c", b"d"] {
            let mut delivery = Delivery::begin(entries, groups.get(b"busy").unwrap(), consumer, 77);
            delivery.read_new(2, false, |_| {});
            let changes = delivery.end();
            groups.edit(b"busy", |group| group.apply(consumer, 77, &changes));
        }
        entries.delete(StreamId { ms: 2, seq: 7 });
        if tag >= tag::STREAM_4 {
            for (producer, request) in [(b"q", b"2"), (b"p", b"2"), (b"q", b"1")] {
                producers.record(producer, request, entries.first_id(), 0);
            }
        }
        if tag >= tag::STREAM_5 {
            for ms in [4, 1] {
                groups.edit(b"busy", |group| group.release(StreamId { ms, seq: 9 - ms }, ms));
            }
        }
        stream
    }

    #[test]
    fn a_stream_reads_back_as_it_was_written_under_its_oldest_tag() {
        for tag in [tag::STREAM_3, tag::STREAM_4, tag::STREAM_5] {
            let bytes = written(&sample(tag));
            let stream = loaded(&bytes, tag).unwrap();
            let pending = stream.groups.get(b"busy").unwrap().pending();
            assert_eq!((stream.entries.len(), pending.len(), oldest_tag(&stream)), (4, 4, tag));
            assert_eq!(written(&stream), bytes);
        }
    }

    #[test]
    fn damage_is_refused_or_leaves_a_sound_stream() {
        let bytes = written(&sample(tag::STREAM_5));
        for at in 0..bytes.len() {
            assert!(loaded(&bytes[..at], tag::STREAM_5).is_err());
            for bit in 0..8 {
                let mut damaged = bytes.clone();
                damaged[at] ^= 1 << bit;
                let Ok(stream) = loaded(&damaged, tag::STREAM_5) else { continue };
                let entries = &stream.entries;
                let all = entries.reverse_range(StreamId::MIN, StreamId::MAX);
                assert_eq!(all.filter(|it| entries.get(it.id).is_some()).count(), entries.len());
                assert!(loaded(&written(&stream), oldest_tag(&stream)).is_ok());
            }
        }
    }
}
