//! The clocks that every command reads.
//!
//! Asking the system twice a command would be a quarter of a GET. So it is asked about once in a
//! million ticks of the processor's counter, and the time in between follows from the ticks, at the
//! rate of the stretch before. A counter that jumps either way only brings on the next reading.

use std::cell::Cell;
use std::sync::LazyLock;
use std::time::{Instant, SystemTime};

use pyo3::prelude::*;

use crate::gil::GilBound;
use crate::platform::ticks::ticks;

const STRETCH: u64 = 1 << 20;
/// A reading that took more ticks than this was interrupted, and tells nothing of the rate.
const LONGEST_READING: u64 = 1 << 11;

static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
static CLOCK: GilBound<Clock> = GilBound::new(Clock {
    anchor: Cell::new(None),
    reach: Cell::new(0),
    rate: Cell::new(0),
    unix_offset: Cell::new(0),
});

struct Clock {
    /// Ticks and nanoseconds at one instant.
    anchor: Cell<Option<(u64, u64)>>,
    /// For how many ticks after the anchor the rate may be used.
    reach: Cell<u64>,
    /// Nanoseconds in 2^32 ticks.
    rate: Cell<u64>,
    unix_offset: Cell<i64>,
}

/// Seconds since some instant. Unlike `time.monotonic`, freezegun cannot stop it.
#[pyfunction]
pub fn monotonic() -> f64 {
    ORIGIN.elapsed().as_secs_f64()
}

/// Nanoseconds since that instant. A later reading may be a few less than an earlier one.
#[inline]
pub fn nanoseconds(py: Python) -> u64 {
    let (clock, now) = (CLOCK.get(py), ticks());
    match clock.anchor.get() {
        Some((ticks, nanoseconds)) if now.wrapping_sub(ticks) < clock.reach.get() => {
            nanoseconds + ((now - ticks).wrapping_mul(clock.rate.get()) >> 32)
        }
        _ => clock.read_system(now),
    }
}

/// The Unix microseconds of a reading that has just been taken.
#[inline]
pub fn unix_microseconds(py: Python, nanoseconds: u64) -> i64 {
    (nanoseconds as i64 + CLOCK.get(py).unix_offset.get()) / 1000
}

impl Clock {
    #[cold]
    fn read_system(&self, before: u64) -> u64 {
        let now = ORIGIN.elapsed().as_nanos() as u64;
        let unix = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as i64;
        self.unix_offset.set(unix - now as i64);
        if ticks().wrapping_sub(before) > LONGEST_READING {
            return now;
        }
        if let Some((then_ticks, then)) = self.anchor.get() {
            let stretch = before.wrapping_sub(then_ticks);
            if stretch < STRETCH {
                return now;
            }
            self.rate.set(((u128::from(now - then) << 32) / u128::from(stretch)) as u64);
            self.reach.set(STRETCH);
        }
        self.anchor.set(Some((before, now)));
        now
    }
}
