//! What an entry's 32-bit stamp records about its use.
//!
//! Under an LFU policy it is the second of the last use in 24 bits, above a logarithmic count of
//! uses in 8. Otherwise it is the time of the last use in ticks of 4 ms, fine enough to order keys
//! in a cache that turns over every second. Under an LRM policy only a change is a use. Both
//! clocks wrap after about half a year.

use super::Entry;
use crate::Rng;

/// A new key's count, high enough that it outlives keys whose counts have decayed.
const FIRST_COUNT: u8 = 5;
/// A stamp this far ahead comes from a clock that was set back, not from one that has wrapped.
const MOST_AHEAD_MS: i64 = 86_400_000;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Ranking {
    /// Stamps are kept for OBJECT IDLETIME, but eviction does not read them.
    #[default]
    Unused,
    Recency,
    Frequency,
    Modification,
}

/// What a stamp says, in the terms of OBJECT, RESTORE and snapshots.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Usage {
    IdleSeconds(u64),
    Frequency(u8),
}

#[derive(Debug, Clone, Copy, Default)]
pub struct AccessPolicy {
    /// Set while a client that asked for CLIENT NO-TOUCH runs a command.
    pub untouched: bool,
    pub(super) ranking: Ranking,
    /// The higher this is, the more uses each further count takes.
    pub log_factor: u32,
    /// An unused key loses one count in this many minutes; with 0, never.
    pub decay_minutes: u32,
}

impl AccessPolicy {
    /// The stamp of a new key.
    #[inline]
    pub fn fresh(&self, now: i64) -> u32 {
        self.stamp(now, FIRST_COUNT)
    }

    /// A key's stamp after one more use.
    #[inline]
    pub fn touched(&self, stamp: u32, now: i64, rng: &mut Rng) -> u32 {
        if self.untouched || self.ranking == Ranking::Modification {
            return stamp;
        }
        if self.ranking != Ranking::Frequency {
            return self.fresh(now);
        }
        let count = self.count(stamp, now);
        let odds = u64::from(count.saturating_sub(FIRST_COUNT)) * u64::from(self.log_factor);
        self.stamp(now, count.saturating_add(u8::from(rng.u64(..=odds) == 0)))
    }

    /// Note that an entry has changed. Under any other policy than LRM its lookup was its use.
    #[inline]
    pub(super) fn note_change<'e>(&self, entry: impl FnOnce() -> &'e Entry, now: i64) {
        if self.ranking == Ranking::Modification {
            entry().set_stamp(self.fresh(now));
        }
    }

    /// Whether eviction reads stamps, which makes them worth saving.
    pub fn ranks_by_usage(&self) -> bool {
        self.ranking != Ranking::Unused
    }

    pub fn usage(&self, stamp: u32, now: i64) -> Usage {
        match self.ranking {
            Ranking::Frequency => Usage::Frequency(self.count(stamp, now)),
            _ => Usage::IdleSeconds(((now - self.last_use(stamp, now)) / 1000) as u64),
        }
    }

    /// Give an entry a past, if it is of the kind that stamps now keep.
    pub fn restore(&self, entry: &Entry, usage: Usage, now: i64) {
        match (usage, self.ranking == Ranking::Frequency) {
            (Usage::Frequency(count), true) => entry.set_stamp(self.stamp(now, count)),
            (Usage::IdleSeconds(seconds), false) => {
                let longest = (4 << 32) - 2 * MOST_AHEAD_MS as u64;
                entry.set_stamp(self.fresh(now - seconds.saturating_mul(1000).min(longest) as i64));
            }
            _ => {}
        }
    }

    /// Lower for a key that is less worth keeping. It never rises while the key is unused.
    #[inline]
    pub(super) fn rank(&self, stamp: u32, now: i64) -> i64 {
        let count = if self.ranking == Ranking::Frequency { self.count(stamp, now) } else { 0 };
        (i64::from(count) << 48) + self.last_use(stamp, now)
    }

    /// In Unix milliseconds, and no later than `now`.
    #[inline]
    pub(super) fn last_use(&self, stamp: u32, now: i64) -> i64 {
        let (tick, period, stamped) = match self.ranking {
            Ranking::Frequency => (1000, 1 << 24, stamp >> 8),
            _ => (4, 1 << 32, stamp),
        };
        let ticks = now.div_euclid(tick);
        let idle = (ticks - i64::from(stamped)) & (period - 1);
        (ticks - if (period - idle) * tick <= MOST_AHEAD_MS { 0 } else { idle }) * tick
    }

    #[inline]
    fn stamp(&self, now: i64, count: u8) -> u32 {
        match self.ranking {
            Ranking::Frequency => (now.div_euclid(1000) as u32) << 8 | u32::from(count),
            _ => (now >> 2) as u32,
        }
    }

    /// Decay goes by the minutes of the clock, so that a key in constant use decays too.
    #[inline]
    fn count(&self, stamp: u32, now: i64) -> u8 {
        let minutes = now / 60_000 - self.last_use(stamp, now) / 60_000;
        let lost = minutes.checked_div(self.decay_minutes.into()).unwrap_or(0);
        (stamp as u8).saturating_sub(lost.min(255) as u8)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: i64 = 1_800_000_000_000;

    fn policy(ranking: Ranking) -> AccessPolicy {
        AccessPolicy { untouched: false, ranking, log_factor: 10, decay_minutes: 1 }
    }

    #[test]
    fn idle_time_is_right_across_a_wrap_and_zero_if_the_clock_goes_back() {
        let (access, wrap) = (policy(Ranking::Recency), 105 * (4 << 32));
        let stamp = access.fresh(wrap - 2000);
        assert_eq!(access.usage(stamp, wrap + 3000), Usage::IdleSeconds(5));
        assert_eq!(access.usage(stamp, wrap - 60_000), Usage::IdleSeconds(0));
    }

    #[test]
    fn counts_grow_logarithmically_and_decay_by_the_minute() {
        let (access, mut rng) = (policy(Ranking::Frequency), Rng::with_seed(1));
        let stamp = (0..1000).fold(access.fresh(NOW), |old, _| access.touched(old, NOW, &mut rng));
        let count = access.count(stamp, NOW);
        assert!((15..25).contains(&count));
        assert_eq!(access.usage(stamp, NOW + 180_000), Usage::Frequency(count - 3));
        assert_eq!(access.usage(stamp, NOW + 86_400_000), Usage::Frequency(0));
    }
}
