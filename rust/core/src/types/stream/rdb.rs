//! Streams in RDB. Each later type adds fields to the one before.
//!
//! | Type | Adds                                                                   |
//! |------|------------------------------------------------------------------------|
//! | 15   | nodes, length, last ID, groups with their pending lists and consumers  |
//! | 19   | first ID, greatest deleted ID, entries added, and each group's count   |
//! | 21   | when each consumer was last active                                     |
//! | 26   | the recent requests of idempotent producers                            |
//! | 27   | each group's pending entries that have no consumer                     |

use std::collections::BTreeMap;

use super::{Entries, Group, History, Node, Stream, StreamId};
use crate::codec::rdb::{Reader, Result, Writer, tag};

const UNKNOWN_COUNT: u64 = u64::MAX;
const NEVER: i64 = -1;

/// By ID, the time and number of deliveries of pending entries whose owner is still to be read.
type Unowned = BTreeMap<StreamId, (i64, u64)>;

pub const TAGS: &[u8] =
    &[tag::STREAM_3, tag::STREAM_1, tag::STREAM_2, tag::STREAM_4, tag::STREAM_5];

pub fn read(reader: &mut Reader, tag: u8) -> Result<Stream> {
    let mut stream = Stream { entries: read_entries(reader, tag)?, ..Stream::default() };
    for _ in 0..reader.count()? {
        let name = reader.string()?;
        let group = read_group(reader, tag, &stream.entries)?;
        reader.require(stream.groups.add(&name, group), "a stream has two groups of one name")?;
    }
    if tag >= tag::STREAM_4 {
        skip_producers(reader)?;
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
        read_owned(reader, &mut group, &name, &mut unowned)?;
    }
    if tag >= tag::STREAM_5 {
        // Released by XNACK. They stay pending and claimable, under a consumer with no name.
        if !unowned.is_empty() {
            group.add_consumer(b"", 0, None);
        }
        read_owned(reader, &mut group, b"", &mut unowned)?;
    }
    reader.require(unowned.is_empty(), "a pending entry has no consumer")?;
    Ok(group)
}

fn read_owned(
    reader: &mut Reader,
    group: &mut Group,
    owner: &[u8],
    unowned: &mut Unowned,
) -> Result<()> {
    for _ in 0..reader.count()? {
        let id = read_raw_id(reader)?;
        let Some((delivered_at, deliveries)) = unowned.remove(&id) else {
            return Err(
                reader.damage("a consumer has an entry that is not pending, or not its own")
            );
        };
        group.assign(id, owner, delivered_at, deliveries);
    }
    Ok(())
}

/// They serve only to recognise a repeated `XADD … IDMP`, which is refused here.
fn skip_producers(reader: &mut Reader) -> Result<()> {
    let (_duration, _most_requests) = (reader.length()?, reader.length()?);
    for _ in 0..reader.count()? {
        let _producer = reader.string()?;
        for _ in 0..reader.count()? {
            let (_request, _entry) = (reader.string()?, read_id(reader)?);
        }
    }
    let (_added, _repeated) = (reader.length()?, reader.length()?);
    Ok(())
}

fn read_id(reader: &mut Reader) -> Result<StreamId> {
    Ok(StreamId { ms: reader.length()?, seq: reader.length()? })
}

fn read_raw_id(reader: &mut Reader) -> Result<StreamId> {
    reader.array().map(|bytes| u128::from_be_bytes(bytes).into())
}

/// Write the body of type 21.
pub fn write(writer: &mut Writer, Stream { entries, groups }: &Stream) {
    writer.count(entries.nodes().len());
    for node in entries.nodes().iter() {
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
    }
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
    use crate::types::Limits;
    use crate::types::stream::Delivery;

    fn written(stream: &Stream) -> Vec<u8> {
        let mut writer = Writer::in_memory(false);
        write(&mut writer, stream);
        writer.into_bytes()
    }

    fn sample() -> Vec<u8> {
        let mut stream = Stream::default();
        let Stream { entries, groups } = &mut stream;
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
        written(&stream)
    }

    #[test]
    fn a_stream_reads_back_as_it_was_written() {
        let bytes = sample();
        let mut reader = Reader::new(&bytes);
        let stream = read(&mut reader, tag::STREAM_3).unwrap();
        assert!(reader.is_at_end());
        assert_eq!(
            (stream.entries.len(), stream.groups.get(b"busy").unwrap().pending().len()),
            (4, 4)
        );
        assert_eq!(written(&stream), bytes);
    }

    #[test]
    fn damage_is_refused_or_leaves_a_sound_stream() {
        let bytes = sample();
        for at in 0..bytes.len() {
            assert!(read(&mut Reader::new(&bytes[..at]), tag::STREAM_3).is_err());
            for bit in 0..8 {
                let mut damaged = bytes.clone();
                damaged[at] ^= 1 << bit;
                if let Ok(Stream { entries, .. }) = read(&mut Reader::new(&damaged), tag::STREAM_3)
                {
                    let all = entries.reverse_range(StreamId::MIN, StreamId::MAX);
                    assert_eq!(
                        all.filter(|entry| entries.get(entry.id).is_some()).count(),
                        entries.len()
                    );
                }
            }
        }
    }
}
