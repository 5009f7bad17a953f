//! Making sure of room on the disk before a command writes, so that a full disk refuses the command
//! and not the record of what it has already done.

use std::fs::File;
use std::io;

use rustix::io::Errno;

use crate::platform::disk;

/// For effects that are longer than their request.
const MARGIN: u64 = 4 << 10;
const LEAST_STEP: u64 = 64 << 10;
const LONGEST_STEP: u64 = 4 << 20;

/// The sizes up to which a file can surely grow.
#[derive(Clone, Copy, Default)]
pub struct Room {
    reserved: u64,
    limit: u64,
}

impl Room {
    /// `ulimit -f` can change at any time, and reserving takes no account of it.
    pub fn read_limit(&mut self) {
        self.limit = disk::file_size_limit();
    }

    #[inline]
    pub fn holds(&self, size: u64, more: u64) -> bool {
        size + more + MARGIN <= self.reserved.min(self.limit)
    }

    #[cold]
    pub fn extend(&mut self, file: &File, size: u64, more: u64) -> io::Result<()> {
        let needed = more + MARGIN;
        self.read_limit();
        if size + needed > self.limit {
            return Err(Errno::FBIG.into());
        }
        let ample = (needed + (size / 4).clamp(LEAST_STEP, LONGEST_STEP)).min(self.limit - size);
        let step = |length| disk::reserve(file, size, length).and(Ok(length));
        self.reserved = size + step(ample).or_else(|_| step(needed))?;
        Ok(())
    }
}
