//! The frame of DUMP and FUNCTION DUMP: a body, then a version (u16) and a checksum (u64).

use super::{Reader, Result, Writer, checksum, tag};

/// The version that Redis 7.2 and later, and Valkey, all read.
pub const COMMON_VERSION: u16 = 11;
/// The first version with deadlines on hash fields.
pub const FIELD_DEADLINE_VERSION: u16 = 12;
pub const NEWEST_VERSION: u16 = 14;
pub const VALKEY_VERSION: u16 = 80;

pub fn seal(mut body: Vec<u8>, version: u16) -> Vec<u8> {
    body.extend(version.to_le_bytes());
    body.extend(checksum(&body).to_le_bytes());
    body
}

/// The body and the version, unless the version is unknown or the checksum is wrong.
pub fn open(payload: &[u8]) -> Option<(&[u8], u16)> {
    let (sealed, stated) = payload.split_last_chunk()?;
    let (body, version) = sealed.split_last_chunk()?;
    let version = u16::from_le_bytes(*version);
    let is_known = version <= NEWEST_VERSION || version == VALKEY_VERSION;
    (is_known && checksum(sealed) == u64::from_le_bytes(*stated)).then_some((body, version))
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
        let is_function = reader.byte()? == tag::FUNCTION;
        reader.require(is_function, "given type is not a function")?;
        libraries.push(
            reader
                .string()
                .map_err(|_| reader.damage("Failed loading library payload"))?
                .into_owned(),
        );
    }
    Ok(libraries)
}
