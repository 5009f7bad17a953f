//! The one stream of commands that the append-only log and the replicas receive.
//!
//! Effects gather until [`Effects::commit`], which ends a unit: a command, a transaction or a
//! script. A unit of several effects is wrapped in MULTI and EXEC, so that it is replayed whole.

use crate::codec::resp::write_request;
use crate::{Error, Result, room};

const LARGEST_KEPT_BUFFER: usize = 1 << 20;
/// Room for what is added to a unit's effects: SELECT, MULTI, a short receipt and a checksum.
const FRAMING: usize = 1 << 10;

#[derive(Default)]
pub struct Effects {
    /// Whether the running command has said what it did, and so is not recorded as it was sent.
    pub replaced: bool,
    /// A script has asked that its commands go unrecorded. What expires meanwhile still is.
    pub muted: bool,
    enabled: bool,
    stream: Vec<u8>,
    /// The bytes of `stream` that belong to committed units.
    committed: usize,
    /// Where the open unit's first effect starts, after any SELECT.
    unit_start: usize,
    unit_len: usize,
    has_written: bool,
    selected: Option<usize>,
    /// The bytes of commands' own effects since [`Self::take_recorded_size`].
    recorded_size: usize,
    /// How many bytes have ever been committed.
    offset: u64,
}

impl Effects {
    /// Nothing is kept while nobody listens.
    #[inline]
    pub fn is_enabled(&self) -> bool {
        self.enabled
    }

    pub fn set_enabled(&mut self, enabled: bool) {
        self.enabled = enabled;
    }

    /// Make the next effect name its database, for a listener that joins here.
    pub fn forget_selection(&mut self) {
        self.selected = None;
    }

    /// Make sure that about so many bytes can be recorded. Due before the change that they record.
    #[inline]
    pub fn reserve(&mut self, bytes: usize) -> Result<()> {
        let bytes = bytes + FRAMING;
        let has_room = !self.enabled || self.stream.capacity() - self.stream.len() >= bytes;
        if has_room { Ok(()) } else { self.grow(bytes) }
    }

    /// Python takes copies of the stream, for the replicas and their backlog.
    fn grow(&mut self, bytes: usize) -> Result<()> {
        let size = (self.stream.len() + bytes).max(2 * self.stream.capacity());
        if size > 1 << 20 && !room::system_has(2 * size) {
            return Err(Error::NO_MEMORY);
        }
        room::reserve(&mut self.stream, bytes)
    }

    #[inline]
    pub fn record(&mut self, db: usize, command: &[impl AsRef<[u8]>]) {
        if !self.muted {
            self.has_written = self.enabled;
            self.recorded_size += self.append(db, command);
        }
    }

    /// Record an expiry or an eviction, which is no command's doing.
    #[inline]
    pub fn record_unasked(&mut self, db: usize, command: &[impl AsRef<[u8]>]) {
        self.append(db, command);
    }

    /// Gives the size of the effect, without any SELECT.
    #[inline]
    fn append(&mut self, db: usize, command: &[impl AsRef<[u8]>]) -> usize {
        if !self.enabled {
            return 0;
        }
        if self.selected.replace(db) != Some(db) {
            write_request(&mut self.stream, &["SELECT", itoa::Buffer::new().format(db)]);
        }
        if self.unit_len == 0 {
            self.unit_start = self.stream.len();
        }
        self.unit_len += 1;
        let start = self.stream.len();
        write_request(&mut self.stream, command);
        self.stream.len() - start
    }

    /// The bytes that commands have recorded since the last call.
    pub fn take_recorded_size(&mut self) -> usize {
        std::mem::take(&mut self.recorded_size)
    }

    /// Of all that has not been handed over, the open unit included.
    pub fn size(&self) -> usize {
        self.stream.len()
    }

    /// Whether the open unit has an effect other than expiry and eviction.
    #[inline]
    pub fn has_written(&self) -> bool {
        self.has_written
    }

    /// Add lines that start with `#` to the open unit, if it has written, and say whether it has.
    /// A log keeps them; a replica must not get them.
    pub fn annotate(&mut self, write_lines: impl FnOnce(&mut Vec<u8>)) -> bool {
        if self.has_written {
            self.unit_len += 1;
            write_lines(&mut self.stream);
        }
        self.has_written
    }

    /// End the open unit, and say whether it wrote.
    #[inline]
    pub fn commit(&mut self) -> bool {
        match std::mem::take(&mut self.unit_len) {
            0 => return false,
            1 => {}
            _ => {
                self.stream.splice(self.unit_start..self.unit_start, *b"*1\r\n$5\r\nMULTI\r\n");
                write_request(&mut self.stream, &["EXEC"]);
            }
        }
        self.offset += (self.stream.len() - self.committed) as u64;
        self.committed = self.stream.len();
        std::mem::take(&mut self.has_written)
    }

    /// End the open unit, whose effects do not depend on each other: expiries and evictions.
    #[inline]
    pub fn commit_unwrapped(&mut self) {
        self.unit_len = self.unit_len.min(1);
        self.commit();
    }

    /// Forget the open unit, which must not be replayed: it is half of a script.
    pub fn discard_open_unit(&mut self) {
        self.stream.truncate(self.committed);
        (self.unit_len, self.has_written) = (0, false);
        self.forget_selection();
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The committed bytes that have not been handed over.
    #[inline]
    pub fn pending(&self) -> &[u8] {
        &self.stream[..self.committed]
    }

    /// Hand them over. Give the buffer to [`Self::reuse`] afterwards.
    #[inline]
    pub fn take_pending(&mut self) -> Vec<u8> {
        let open = self.stream.split_off(self.committed);
        self.unit_start = self.unit_start.saturating_sub(std::mem::take(&mut self.committed));
        std::mem::replace(&mut self.stream, open)
    }

    #[inline]
    pub fn reuse(&mut self, mut buffer: Vec<u8>) {
        if self.stream.is_empty() && buffer.capacity() <= LARGEST_KEPT_BUFFER {
            buffer.clear();
            self.stream = buffer;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_unit_of_several_effects_is_wrapped() {
        let mut effects = Effects { enabled: true, ..Effects::default() };
        effects.record(0, &["a"]);
        effects.commit();
        effects.record(1, &["b"]);
        effects.record(1, &["c"]);
        effects.commit();
        effects.record(1, &["uncommitted"]);
        let mut expected = Vec::new();
        for line in ["SELECT 0", "a", "SELECT 1", "MULTI", "b", "c", "EXEC"] {
            write_request(&mut expected, &line.split(' ').collect::<Vec<_>>());
        }
        assert_eq!(effects.pending(), expected);
    }
}
