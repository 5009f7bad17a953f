//! One value, of any type.

use super::{Reader, Result, Writer, module, payload, tag};
use crate::keyspace::Entry;
use crate::structures::Element;

use crate::types::{Format, Kind, Limits, Value, ValueRef};

/// What a file has said of a value before its body.
pub struct Header<'a> {
    pub tag: u8,
    /// The version in its module ID, or 0.
    pub module_version: u64,
    pub dialect: &'a Dialect,
}

/// What decides how a value is read.
#[derive(Clone, Copy)]
pub struct Dialect {
    pub version: u16,
    pub limits: Limits,
}

impl Dialect {
    pub fn is_valkeys(&self) -> bool {
        self.version == payload::VALKEY_VERSION
    }
}

/// What to do with the deadlines of hash fields, for which Redis and Valkey share no encoding.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FieldDeadlines {
    /// Write them as Redis does, in version 12.
    Inline,
    /// Write them as Valkey does, in a file with its signature.
    Valkey,
    /// Leave them out, for commands to set.
    Omitted,
}

/// Read the value that `tag` announces. An empty collection, which old versions could save, is `None`.
#[inline]
pub fn read(reader: &mut Reader, tag: u8, key: &[u8], dialect: &Dialect) -> Result<Option<Entry>> {
    if tag != tag::STRING {
        let value = read_object(reader, tag, dialect)?;
        return Ok((!value.as_ref().is_exhausted()).then(|| Entry::new(key, value)));
    }
    Ok(Some(Entry::string(key, Element::parse(&reader.string()?))))
}

fn read_object(reader: &mut Reader, tag: u8, dialect: &Dialect) -> Result<Value> {
    let id = if tag == tag::MODULE { Some(reader.length()?) } else { None };
    let kind = Kind::ALL.iter().find(|kind| match kind.format() {
        Format::Tags(tags) => tags.contains(&tag),
        Format::Module(module) => id.is_some_and(|id| module.loads(id)),
    });
    let Some(kind) = kind else {
        let of_module = |id| format!("the module type {}", module::name(id));
        return Err(reader.unsupported(&id.map_or_else(|| describe(tag), of_module)));
    };
    let header = Header { tag, module_version: id.map_or(0, module::version), dialect };
    let value = kind.load(reader, &header)?;
    if id.is_some() {
        module::read_end(reader)?;
    }
    Ok(value)
}

fn describe(tag: u8) -> String {
    match tag {
        6 => "a module's value from a pre-release of Redis 4".into(),
        tag::EARLY_FUNCTION => "a function from a pre-release of Redis 7".into(),
        _ => format!("a record of the unknown type {tag}"),
    }
}

/// Write what follows a value's tag and, in a file, its key.
#[inline]
pub fn write(writer: &mut Writer, key: &[u8], value: ValueRef, deadlines: FieldDeadlines) {
    let Format::Module(module) = value.kind().format() else {
        return value.save(writer, deadlines);
    };
    writer.length(module.id());
    value.save_key(writer, key);
    value.save(writer, deadlines);
    module::write_end(writer);
}
