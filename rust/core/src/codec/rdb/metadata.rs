//! What modules attach to the key that follows: a count, and that many values. Each starts with
//! its class, a u32 of a name (24 bits), a version (5) and flags (3).

use super::{Reader, Result, module};

/// The flag with which a module lets a server that lacks it drop the value.
const MAY_BE_IGNORED: u32 = 1;

pub fn skip(reader: &mut Reader) -> Result<()> {
    for _ in 0..reader.count()? {
        if u32::from_le_bytes(reader.array()?) & MAY_BE_IGNORED == 0 {
            return Err(reader.unsupported("the metadata that a module requires on a key"));
        }
        module::skip_value(reader)?;
    }
    Ok(())
}
