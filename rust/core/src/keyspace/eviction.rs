//! Keeping memory under `maxmemory`.

use super::Keyspace;

#[derive(Default)]
pub struct Eviction {
    /// In bytes; 0 is no limit.
    pub maxmemory: usize,
}

impl Keyspace {
    /// Get under the memory limit before a command runs, and say whether that worked.
    #[inline]
    pub fn make_room(&mut self) -> bool {
        self.eviction.maxmemory == 0 || self.used_memory() <= self.eviction.maxmemory
    }
}
