//! JSON documents, with RedisJSON's behaviour and file format.
//!
//! | To | Use |
//! |---|---|
//! | Make a document | [`Json::parse`] |
//! | Read it | [`Json::root`], a [`JsonRef`] that borrows from it and hides how it is stored |
//! | Find values | [`Path::select`] and [`Path::first`]. A parsed path can be kept and shared |
//! | Print them | [`Printer`] |
//! | Change them | [`Path::locate`], and then [`Json::apply`] at each [`Location`] |
//!
//! Any value of up to 2 KB is one run of bytes, with all that it contains: see `packed.rs`. A larger
//! array is a B-tree and a larger object a hash table, whose pages clones share. So an edit rewrites
//! at most 2 KB and, under a snapshot, copies only the pages on the way there.

mod arithmetic;
mod builder;
mod cbor;
mod change;
mod items;
mod location;
mod members;
mod node;
mod number;
mod packed;
mod packing;
mod parse;
mod path;
mod print;
mod rdb;
#[cfg(test)]
mod sample;
#[cfg(test)]
mod tests;
mod value;

pub use arithmetic::Operator;
pub use change::Change;
pub use location::{Location, Step};
use node::Node;
pub use number::{Cell, Number};
pub use path::{Matches, Path};
pub use print::{Printer, Style};
pub use value::{Array, JsonRef, Object};

use super::{Digest, Format, Storage, Type};
use crate::codec::rdb::{FieldDeadlines, Header, Reader, Result as Loaded, Writer};
use crate::keyspace::EventClass;
use crate::{Error, Result, room};

/// The most arrays and objects that may lie within each other.
pub const MOST_LEVELS: usize = 127;
/// The most memory that a document may take.
const LARGEST_DOCUMENT: u64 = 4 << 30;
const TOO_LARGE: Error = Error::new("ERR the document would be larger than 4 GB");
const NOT_TEXT: Error = Error::new("Couldn't parse as UTF-8 string");

/// A document. The default one is `null`.
#[derive(Clone, Default)]
pub struct Json(Node);

impl Json {
    #[inline]
    pub fn root(&self) -> JsonRef<'_> {
        self.0.value()
    }

    /// Ask for the memory that so many copies of a value of this size will add.
    #[inline]
    pub fn may_grow(&self, copies: usize, size: usize) -> Result<()> {
        let more = copies.saturating_mul(size + size_of::<Node>());
        let is_allowed = self.heap_size().saturating_add(more) as u64 <= LARGEST_DOCUMENT;
        if is_allowed { room::claim(more) } else { Err(TOO_LARGE) }
    }
}

impl From<JsonRef<'_>> for Json {
    fn from(value: JsonRef) -> Self {
        Self(value.into())
    }
}

impl Type for Json {
    const NAME: &str = "ReJSON-RL";
    const EVENT_CLASS: EventClass = EventClass::MODULE;
    const FORMAT: Format = Format::Module(rdb::MODULE);
    const OUTLIVES_ITS_ELEMENTS: bool = true;

    fn len(&self) -> usize {
        self.root().child_count().unwrap_or(1)
    }

    #[inline]
    fn heap_size(&self) -> usize {
        self.0.heap_size()
    }

    fn encoding(&self) -> &'static str {
        "raw"
    }

    fn load(reader: &mut Reader, header: &Header) -> Loaded<Self> {
        rdb::read(reader, header.module_version)
    }

    fn save(&self, writer: &mut Writer, _: FieldDeadlines) {
        rdb::write(writer, self.root());
    }

    fn digest(&self, digest: Digest) -> Digest {
        let mut digest = digest.of_type(Digest::MODULE);
        cbor::encode(self.root(), &mut |block| digest = digest.then(block));
        digest
    }

    fn relocated(&self) -> Self {
        let mut copy = self.clone();
        copy.0.unshare();
        copy
    }

    #[inline]
    fn storage(&self) -> Storage<'_> {
        match &self.0 {
            Node::Packed(bytes) => Storage::Packed(bytes),
            _ => Storage::Other,
        }
    }
}

/// An argument that must be text.
#[inline]
pub fn text(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).or(Err(NOT_TEXT))
}

/// Run one level of a recursion. Depths are bounded, but a host's thread may have as little as 32 KB
/// of stack, so this continues on a new stack when that runs short.
#[inline]
pub fn deeper<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(32 << 10, 512 << 10, level)
}
