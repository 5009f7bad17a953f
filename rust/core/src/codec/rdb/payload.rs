//! The frame of DUMP and FUNCTION DUMP: a body, then a version (u16) and a checksum (u64).

use super::value::{self, Dialect};
use super::{FieldDeadlines, Reader, Result, Writer, checksum, metadata, tag};
use crate::keyspace::Entry;
use crate::types::{Limits, ValueRef};

/// The version that Redis 7.2 and later, and Valkey, all read.
pub const COMMON_VERSION: u16 = 11;
/// The first version with deadlines on hash fields.
pub const FIELD_DEADLINE_VERSION: u16 = 12;
/// Redis 8.8's, with arrays, and streams' idempotency records and released entries.
pub const NEWEST_VERSION: u16 = 14;
pub const VALKEY_VERSION: u16 = 80;

pub fn seal(mut body: Vec<u8>, version: u16) -> Vec<u8> {
    body.extend(version.to_le_bytes());
    body.extend(checksum(&body).to_le_bytes());
    body
}

/// The body and the version, unless the version is unknown or the checksum is wrong. As in a
/// file, a checksum of zero means that none was computed.
pub fn open(payload: &[u8]) -> Option<(&[u8], u16)> {
    let (sealed, stated) = payload.split_last_chunk()?;
    let (body, version) = sealed.split_last_chunk()?;
    let version = u16::from_le_bytes(*version);
    let is_known = version <= NEWEST_VERSION || version == VALKEY_VERSION;
    let stated = u64::from_le_bytes(*stated);
    (is_known && (stated == 0 || stated == checksum(sealed))).then_some((body, version))
}

pub fn of_value(held: ValueRef, deadlines: FieldDeadlines, compresses: bool) -> Vec<u8> {
    let (mut writer, tag) = (Writer::in_memory(compresses), held.tag(deadlines));
    writer.byte(tag);
    value::write(&mut writer, b"", held, deadlines);
    seal(writer.into_bytes(), tag::first_version(tag))
}

/// The value in an opened payload, under a key.
pub fn entry_in(body: &[u8], version: u16, key: &[u8], limits: Limits) -> Result<Entry> {
    let mut reader = Reader::new(body);
    let mut tag = reader.byte()?;
    if tag == tag::KEY_METADATA {
        metadata::skip(&mut reader)?;
        tag = reader.byte()?;
    }
    let entry = value::read(&mut reader, tag, key, &Dialect { version, limits })?;
    reader.require(reader.is_at_end(), "bytes follow the value")?;
    entry.ok_or_else(|| reader.damage("a collection is empty"))
}

/// The payload that holds the source code of function libraries.
pub fn of_functions(libraries: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut writer = Writer::in_memory(true);
    for library in libraries {
        writer.byte(tag::FUNCTION);
        writer.string(library.as_ref());
    }
    seal(writer.into_bytes(), COMMON_VERSION)
}

/// The source code of the libraries in an opened payload.
pub fn functions_in(body: &[u8]) -> Result<Vec<Vec<u8>>> {
    let (mut reader, mut libraries) = (Reader::new(body), Vec::new());
    while !reader.is_at_end() {
        let tag = reader.byte()?;
        reader.require(tag != tag::EARLY_FUNCTION, "Pre-GA function format not supported")?;
        reader.require(tag == tag::FUNCTION, "given type is not a function")?;
        libraries.push(
            reader
                .string()
                .map_err(|_| reader.damage("Failed loading library payload"))?
                .into_owned(),
        );
    }
    Ok(libraries)
}
