//! The stream type: entries in order of ID, the consumer groups that read them, and the recent
//! requests of idempotent producers.

mod delivery;
mod entries;
mod group;
mod id;
mod node;
mod producers;
mod progress;
mod rdb;
mod removal;
mod requests;
#[cfg(test)]
mod sample;
#[cfg(test)]
mod tests;

pub use self::delivery::{Changes, Claim, Delivery, FATAL_DELIVERIES, IndexByAge, Seen};
pub use self::entries::{Entries, History};
use self::group::name_cost;
pub use self::group::{Consumer, Group, Name, Pending};
pub use self::id::{NewId, StreamId};
pub use self::node::{Entry, Node};
use self::producers::FreeExpired;
pub use self::producers::{Producers, Retention};
pub use self::progress::Position;
pub use self::removal::{References, Removal, Threshold, Trim};
pub use self::requests::{Requests, derived_request_id};
use super::{Digest, Format, Limits, Type};
use crate::codec::rdb::{FieldDeadlines, Header, Reader, Result as Loaded, Writer};
use crate::keyspace::{Db, EventClass};
use crate::structures::{Element, PagedMap, SmallBytes};

#[derive(Clone, Default)]
pub struct Stream {
    pub entries: Entries,
    pub groups: Groups,
    pub producers: Producers,
}

impl Stream {
    pub fn new(limits: &Limits) -> Self {
        Self { producers: Producers::new(limits), ..Self::default() }
    }
}

/// Groups by name. Every change passes through here, so that their size is always known.
#[derive(Clone, Default)]
pub struct Groups {
    by_name: PagedMap<Name, Group>,
    bytes: usize,
}

impl Groups {
    pub fn count(&self) -> usize {
        self.by_name.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Name, &Group)> {
        self.by_name.iter()
    }

    pub fn get(&self, name: &[u8]) -> Option<&Group> {
        self.by_name.get(name)
    }

    /// Add a group, unless there is one of that name.
    pub fn add(&mut self, name: &[u8], group: Group) -> bool {
        let is_new = self.get(name).is_none();
        if is_new {
            self.bytes += name_cost(name) + group.heap_size();
            self.by_name.insert(name.into(), group);
        }
        is_new
    }

    pub fn remove(&mut self, name: &[u8]) -> bool {
        let removed = self.by_name.remove(name);
        removed.inspect(|group| self.bytes -= name_cost(name) + group.heap_size()).is_some()
    }

    pub fn edit<T>(&mut self, name: &[u8], edit: impl FnOnce(&mut Group) -> T) -> Option<T> {
        let group = self.by_name.get_mut(name)?;
        self.bytes -= group.heap_size();
        let result = edit(group);
        self.bytes += group.heap_size();
        Some(result)
    }
}

impl Type for Stream {
    const NAME: &str = "stream";
    const EVENT_CLASS: EventClass = EventClass::from_letters(b"t");
    const FORMAT: Format = Format::Tags(rdb::TAGS);
    const OUTLIVES_ITS_ELEMENTS: bool = true;

    fn len(&self) -> usize {
        self.entries.len()
    }

    fn heap_size(&self) -> usize {
        let groups = self.groups.by_name.heap_size() + self.groups.bytes;
        self.entries.heap_size() + groups + self.producers.heap_size()
    }

    fn encoding(&self) -> &'static str {
        "stream"
    }

    fn load(reader: &mut Reader, header: &Header) -> Loaded<Self> {
        rdb::read(reader, header.tag, &header.dialect.limits)
    }

    fn tag(&self, _: FieldDeadlines) -> u8 {
        rdb::oldest_tag(self)
    }

    fn save(&self, writer: &mut Writer, _: FieldDeadlines) {
        rdb::write(writer, self);
    }

    fn relocated(&self) -> Self {
        let mut copy = self.clone();
        copy.entries.unshare();
        copy
    }

    fn element_deadline(&self) -> Option<i64> {
        self.producers.next_visit()
    }

    fn expire_elements(db: &mut Db, position: usize) {
        let (key, now) = (SmallBytes::new(db.table().entry(position).key()), db.now());
        if let Ok(mut stream) = db.write_at::<Self>(&key, position) {
            stream.maintain(FreeExpired { now });
        }
    }

    fn digest(&self, digest: Digest) -> Digest {
        self.entries.range(StreamId::MIN, StreamId::MAX).fold(digest.of_type(6), |digest, entry| {
            let digest = digest.then(format!("{}.{}", entry.id.ms, entry.id.seq));
            entry.words().map(Element::bytes).fold(digest, Digest::then)
        })
    }

    fn digest_metadata(&self, digest: Digest) -> Digest {
        self.groups.iter().fold(digest, |digest, (name, group)| {
            digest.then(name).then(group.pending().len().to_le_bytes()).then(&*group.last_id.text())
        })
    }
}
