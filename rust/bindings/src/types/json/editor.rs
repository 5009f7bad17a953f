//! One command's changes to one document.
//!
//! A command takes its matches one by one, and as in Redis an error at one keeps the changes to those
//! before it. The log and the replicas then get the document itself, and not a request that fails.

use russet_core::keyspace::{Db, Write};
use russet_core::types::Type;
use russet_core::types::json::{Change, Json, JsonRef, Location, MOST_LEVELS, Path};
use russet_core::{Error, Result, room};

use super::{NO_PATH, reworded};

pub const TOO_DEEP: Error = Error::new("ERR recursion limit exceeded");
/// Redis's reply for a command that it cannot apply to an element of a uniform array.
pub const UNIFORM_ELEMENT: Error = Error::new("ERR bad object type");

pub struct Editor<'a> {
    document: Write<'a, Json>,
    is_replaying: bool,
}

impl Editor<'_> {
    /// Run `work` if there is a document, and raise `event` if that changes it and succeeds.
    #[inline]
    pub fn open<T>(
        db: &mut Db,
        key: &[u8],
        event: &str,
        work: impl FnOnce(&mut Editor) -> Result<T>,
    ) -> Result<Option<T>> {
        let is_replaying = db.is_replaying();
        let Some(document) = db.write(key).map_err(reworded)? else { return Ok(None) };
        let mut editor = Editor { document, is_replaying };
        let outcome = work(&mut editor);
        match outcome {
            _ if !editor.document.is_edited() => {}
            Ok(_) => editor.document.touch(event),
            Err(_) => editor.record_unfinished(),
        }
        outcome.map(Some)
    }

    #[inline]
    pub fn document(&self) -> &Json {
        &self.document
    }

    #[inline]
    pub fn parse(&self, path: &[u8]) -> Result<Path> {
        Path::parse(path).map(|path| if self.is_replaying { path.unlimited() } else { path })
    }

    #[inline]
    pub fn locate(
        &self,
        path: &[u8],
        wanted: impl Fn(JsonRef) -> bool,
    ) -> Result<Vec<Option<Location>>> {
        self.parse(path)?.locate(self.document.root(), wanted)
    }

    /// An earlier change may have removed the value.
    #[inline]
    pub fn value(&self, location: &Location) -> Result<JsonRef<'_>> {
        self.document.root().at(location).ok_or(NO_PATH)
    }

    #[inline]
    pub fn apply(&mut self, location: &Location, change: &Change) {
        self.document.edit_unwatched().apply(location, change);
    }

    #[inline]
    pub fn replace(&mut self, document: Json) {
        self.document.edit_unwatched().replace(document);
    }

    /// Count the command as a write, as Redis does for some that find nothing to change.
    pub fn mark(&mut self) {
        self.document.edit_unwatched();
    }

    #[cold]
    fn record_unfinished(&mut self) {
        self.document.outdate();
        // Without the memory for that, the request is recorded. It does the same on any peer.
        let size = self.document.heap_size();
        if self.document.reserve_effects(2 * size).and(room::fits(4 * size)).is_ok() {
            self.document.record_rebuilding();
        }
    }
}

/// Whether a value of so many levels may lie so far from the root.
pub fn fits_at(depth: usize, levels: usize) -> bool {
    depth + levels <= MOST_LEVELS
}
