//! A type that exists only in tests, and uses the parts of the contract that no real type uses yet:
//! versions of a module ID, a word on renaming, and keyless state.

mod sample;
mod tests;

use super::{Digest, Format, Keyless, Placement, Type};
use crate::codec::rdb::module::{self, Module};
use crate::codec::rdb::{Emit, FieldDeadlines, Header, Reader, Result, Writer};
use crate::keyspace::{Db, EventClass};
use crate::memory;

/// The key of another link, which refers back to this one.
#[derive(Debug, Clone, PartialEq)]
pub struct Link {
    pub partner: Box<[u8]>,
    /// Saved since version 2.
    pub weight: f64,
}

impl Type for Link {
    const NAME: &str = "test-link";
    const EVENT_CLASS: EventClass = EventClass::MODULE;
    const FORMAT: Format = Format::Module(Module { name: b"test-link", oldest: 1, newest: 2 });
    const OUTLIVES_ITS_ELEMENTS: bool = true;

    fn len(&self) -> usize {
        1
    }

    fn heap_size(&self) -> usize {
        memory::allocation(self.partner.len())
    }

    fn encoding(&self) -> &'static str {
        "raw"
    }

    fn load(reader: &mut Reader, header: &Header) -> Result<Self> {
        let partner = module::read_string(reader)?.into();
        let weight = if header.module_version >= 2 { module::read_double(reader)? } else { 1.0 };
        Ok(Self { partner, weight })
    }

    fn save(&self, writer: &mut Writer, _: FieldDeadlines) {
        module::write_string(writer, &self.partner);
        module::write_double(writer, self.weight);
    }

    fn digest(&self, digest: Digest) -> Digest {
        digest.of_type(Digest::MODULE).then(&self.partner).then(self.weight.to_le_bytes())
    }

    fn renamed(db: &mut Db, old_key: &[u8], new_key: &[u8]) {
        let partner = db.read::<Self>(new_key).unwrap().unwrap().partner.clone();
        let mut link = db.write::<Self>(&partner).unwrap().unwrap();
        assert_eq!(*link.partner, *old_key);
        link.edit("relink").partner = new_key.into();
    }
}

/// Keys, which need not exist.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Bookmarks(pub Vec<Vec<u8>>);

impl Keyless for Bookmarks {
    const MODULE: Module = Module { name: b"test-mark", oldest: 3, newest: 3 };
    const PLACEMENT: Placement = Placement::BeforeKeys;

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn load(&mut self, reader: &mut Reader, _: u64, _: Placement) -> Result<()> {
        for _ in 0..module::read_unsigned(reader)? {
            self.0.push(module::read_string(reader)?.into());
        }
        Ok(())
    }

    fn save(&self, writer: &mut Writer) {
        module::write_unsigned(writer, self.0.len() as u64);
        self.0.iter().for_each(|key| module::write_string(writer, key));
    }

    fn emit(&self, emit: Emit) {
        self.0.iter().for_each(|key| emit(&[b"BOOKMARK", key]));
    }
}
