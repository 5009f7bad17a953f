//! Deciding when the poller waits for requests itself, instead of returning to its event loop.
//!
//! A *turn* serves the sockets that are ready. Without pipelining, the trip through asyncio between
//! two turns costs more than a command. So once turns have followed each other closely for a while,
//! they run as a *burst*: back to back, for one millisecond. A timer ends the burst, since a
//! time-out on each wait would reprogram the hardware for each request.

use std::io;
use std::time::Duration;

use crate::platform::Timer;

const LENGTH: Duration = Duration::from_millis(1);
/// A turn follows closely if it starts within this many nanoseconds of the last one's end.
const LONGEST_GAP: u64 = 100_000;
const CLOSE_TURNS_TO_START: u32 = 64;

/// Times are in nanoseconds, on any monotonic clock.
pub struct Burst {
    timer: Timer,
    is_active: bool,
    close_turns: u32,
    last_turn_ended: u64,
}

impl Burst {
    pub(crate) fn new(timer: Timer) -> Self {
        Self { timer, is_active: false, close_turns: 0, last_turn_ended: 0 }
    }

    #[inline]
    pub fn is_active(&self) -> bool {
        self.is_active
    }

    /// The event loop is starting a turn. Make it a burst if enough turns have followed closely.
    pub fn start_if_busy(&mut self, now: u64) -> io::Result<()> {
        let is_close = now.saturating_sub(self.last_turn_ended) < LONGEST_GAP;
        self.close_turns =
            if is_close { CLOSE_TURNS_TO_START.min(self.close_turns + 1) } else { 0 };
        self.is_active = self.close_turns == CLOSE_TURNS_TO_START && self.timer.start(LENGTH)?;
        Ok(())
    }

    /// A turn that had connections to serve has ended.
    #[inline]
    pub fn note_turn(&mut self, now: u64) {
        self.last_turn_ended = now;
    }

    /// End the burst. The next may start at once.
    pub fn end(&mut self) {
        self.is_active = false;
    }

    /// End the burst and count turns afresh. A client needs the event loop, to be accepted or
    /// woken, so others may soon need it too.
    pub fn cancel(&mut self) {
        (self.is_active, self.close_turns) = (false, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Poller;

    /// Take turns that are `gap` apart, and say whether the last one started a burst.
    fn take_turns(burst: &mut Burst, turns: u32, gap: u64) -> bool {
        for _ in 0..turns {
            let now = burst.last_turn_ended + gap;
            burst.start_if_busy(now).unwrap();
            burst.note_turn(now);
        }
        burst.is_active()
    }

    #[test]
    fn only_an_unbroken_run_of_close_turns_starts_a_burst() {
        let burst = &mut Poller::new().unwrap().0.burst;
        let has_timer = burst.timer.start(LENGTH).unwrap();
        assert!(!take_turns(burst, CLOSE_TURNS_TO_START - 1, 1));
        assert!(!take_turns(burst, 1, LONGEST_GAP));
        assert!(!take_turns(burst, CLOSE_TURNS_TO_START - 1, 1));
        assert_eq!(take_turns(burst, 1, 1), has_timer);
        burst.cancel();
        assert!(!take_turns(burst, 1, 1));
    }

    #[test]
    fn the_timer_ends_a_burst_that_waits_in_vain() {
        let (mut poller, _waker) = Poller::new().unwrap();
        let has_started = take_turns(&mut poller.burst, CLOSE_TURNS_TO_START, 1);
        while poller.burst.is_active() {
            poller.poll(true).unwrap();
        }
        assert_eq!(poller.ready().count(), 0);
        assert_eq!(take_turns(&mut poller.burst, 1, 1), has_started);
    }
}
