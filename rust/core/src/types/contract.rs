//! All that the keyspace, the files and the generic commands need of a type.

use std::ops::Range;

use super::Digest;
use crate::codec::rdb::module::Module;
use crate::codec::rdb::{self, Emit, FieldDeadlines, Header, Reader, Writer, tag};
use crate::keyspace::{Db, EventClass};
use crate::structures::Element;
use crate::structures::dict::Keyed;
use crate::structures::listpack::Listpack;
use crate::{Error, Result, room};

/// How RDB files mark the values of a type.
#[derive(Debug, Clone, Copy)]
pub enum Format {
    /// Every tag that it loads. It is saved under the first, unless [`Type::tag`] says otherwise.
    Tags(&'static [u8]),
    /// The module ID and the end mark are read and written for it.
    Module(Module),
}

/// Where a value keeps its elements, for prefetching.
pub enum Storage<'a> {
    Packed(&'a [u8]),
    Indexed(&'a dyn Keyed),
    Other,
}

/// A type of value.
///
/// The first write after a snapshot clones the value, so a clone must share whatever is large.
pub trait Type: Clone + Send + Sync + 'static {
    /// The reply to TYPE.
    const NAME: &'static str;
    const EVENT_CLASS: EventClass;
    const FORMAT: Format;
    /// Whether the key stays when the last element goes.
    const OUTLIVES_ITS_ELEMENTS: bool = false;
    /// Whether [`Self::each_member`] may give an equal value's members in another order.
    const IS_UNORDERED: bool = false;

    /// The number of elements, in constant time.
    fn len(&self) -> usize;

    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The bytes allocated beyond `size_of::<Self>()`, in constant time. Each allocation is rounded
    /// by [`memory::allocation`](crate::memory::allocation).
    fn heap_size(&self) -> usize;

    /// At most what another collection of its elements takes, while that is being built.
    fn size_unpacked(&self) -> usize {
        self.heap_size() + self.len() * room::ITEM
    }

    /// The reply to OBJECT ENCODING.
    fn encoding(&self) -> &'static str;

    /// Read what follows the header. The bytes may be damaged in any way.
    fn load(reader: &mut Reader, header: &Header) -> rdb::Result<Self>;

    /// The tag under which [`Self::save`] writes this value.
    fn tag(&self, _deadlines: FieldDeadlines) -> u8 {
        match Self::FORMAT {
            Format::Tags(tags) => tags[0],
            Format::Module(_) => tag::MODULE,
        }
    }

    /// For a module's format that starts with the value's own key. A payload has the empty key.
    fn save_key(&self, _writer: &mut Writer, _key: &[u8]) {}

    fn save(&self, writer: &mut Writer, deadlines: FieldDeadlines);

    /// Add the value to DEBUG DIGEST's result, starting with [`Digest::of_type`].
    fn digest(&self, digest: Digest) -> Digest;

    /// Add what DEBUG DIGEST leaves out, and yet every server's append-only log keeps exactly.
    fn digest_metadata(&self, digest: Digest) -> Digest {
        digest
    }

    /// An equal value whose elements lie in new allocations, so that the old ones can be freed.
    fn relocated(&self) -> Self {
        self.clone()
    }

    /// If any element has a deadline of its own, a time no later than the earliest.
    fn element_deadline(&self) -> Option<i64> {
        None
    }

    /// Remove a batch of the expired elements of the value at `position`.
    fn expire_elements(_db: &mut Db, _position: usize) {}

    /// Give the commands that set the deadlines which [`FieldDeadlines::Omitted`] leaves out.
    fn emit_element_deadlines(&self, _key: &[u8], _emit: Emit) {}

    /// If the value refers to others by key, one that does not, for COPY and DUMP.
    fn detached(&self) -> Option<Self> {
        None
    }

    /// The keys that it refers to, which a write to it may change too.
    fn linked_keys(&self) -> Vec<&[u8]> {
        Vec::new()
    }

    /// Called once a key of this type has been renamed, for values that refer to others by key.
    fn renamed(_db: &mut Db, _old_key: &[u8], _new_key: &[u8]) {}

    /// For SORT, visit the members at these distances from the start or, if `reverse`, the end.
    fn each_member(
        &self,
        _distances: Range<usize>,
        _reverse: bool,
        _visit: impl FnMut(Element),
    ) -> Result<()> {
        Err(Error::WRONG_TYPE)
    }

    fn storage(&self) -> Storage<'_> {
        Storage::Other
    }

    /// Which of the arguments after a key most likely names an element, for prefetching.
    fn likely_element<W>(arguments: &[W]) -> Option<&W> {
        arguments.first()
    }

    /// For DEBUG LISTPACK, the listpack that holds the whole value.
    fn listpack(&self) -> Option<&Listpack> {
        None
    }

    /// The fields that DEBUG OBJECT adds, each after a space.
    fn debug_fields(&self) -> String {
        String::new()
    }
}
