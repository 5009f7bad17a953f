//! What the functions of the five sketches share: how a module of Redis's treats a key.
//!
//! These types raise no event of their own. A command that opens a key to write it spoils WATCH and
//! client-side caches, whether or not it then changes anything. Only a change is logged.

use russet_core::codec::resp::ReplyWriter;
use russet_core::keyspace::{Db, Deadline, Entry, Intent, Write};
use russet_core::types::Stored;
use russet_core::{Error, Result};

use crate::strings::Strings;

pub const NOT_FOUND: Error = Error::new("ERR not found");
pub const EXISTS: Error = Error::new("ERR item exists");

/// Change what this gives through `edit_unwatched`.
#[inline]
pub fn open<'a, T: Stored>(db: &'a mut Db, key: &'a [u8]) -> Result<Option<Write<'a, T>>> {
    db.outdate(key);
    db.write(key)
}

/// Open a key that is to be created. `refusal` gives the error for what is there.
pub fn open_vacant(db: &mut Db, key: &[u8], refusal: impl FnOnce(&Entry) -> Error) -> Result<()> {
    db.outdate(key);
    db.entry(key, Intent::Write).map_or(Ok(()), |entry| Err(refusal(entry)))
}

/// Any old value goes first, with its deadline.
pub fn create<T: Stored>(db: &mut Db, key: &[u8], value: T) {
    if let Some(position) = db.find(key, Intent::Write) {
        drop(db.take(position));
    }
    db.put(None, Entry::new(key, value.into()), Deadline::Never);
}

/// Record a command that spells out how a key was created, so that no other server's settings have a
/// say. If the running command goes on to add items, it is recorded too.
pub fn record_creation(db: &mut Db, command: &[&[u8]], is_all: bool) {
    if is_all { db.record_instead(command) } else { db.record(command) }
}

#[inline]
pub fn reply_to_each(
    out: &mut ReplyWriter,
    items: &Strings,
    mut reply: impl FnMut(&mut ReplyWriter, &[u8]),
) -> Result<()> {
    out.array(items.len());
    items.iter().for_each(|item| reply(out, item));
    Ok(())
}
