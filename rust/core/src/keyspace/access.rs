//! What an entry's 32-bit stamp records about its use.

use crate::Rng;

/// Stamps are the time of last use, in ticks of 4 ms that wrap after 198 days.
#[derive(Debug, Clone, Copy, Default)]
pub struct AccessPolicy {
    /// Set while a client that asked for CLIENT NO-TOUCH runs a command.
    pub untouched: bool,
}

impl AccessPolicy {
    /// The stamp of a new key.
    #[inline]
    pub fn fresh(&self, now: i64) -> u32 {
        (now >> 2) as u32
    }

    /// A key's stamp after one more use.
    #[inline]
    pub fn touched(&self, stamp: u32, now: i64, _rng: &mut Rng) -> u32 {
        if self.untouched { stamp } else { self.fresh(now) }
    }
}
