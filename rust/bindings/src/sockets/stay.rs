//! When the poller waits for the next request itself, instead of going back to asyncio for it.
//!
//! With no pipelining, the trip through asyncio costs more than the command. So once requests have
//! come briskly for a while the poller stays, and asyncio gets its turn every millisecond. A timer
//! ends the stay, since a time-out on each wait would reprogram the hardware as often.

use std::cell::Cell;
use std::io;

use mio::{Registry, Token};

pub const ALARM: Token = Token(usize::MAX - 1);
/// A turn is brisk if it starts within this many nanoseconds of the last one's end.
const BRISK: u64 = 100_000;
const BRISK_TURNS: u32 = 64;

pub struct Stay {
    alarm: alarm::Alarm,
    is_on: Cell<bool>,
    brisk_turns: Cell<u32>,
    last_turn: Cell<u64>,
}

impl Stay {
    pub fn new(registry: &Registry) -> io::Result<Self> {
        let alarm = alarm::Alarm::new(registry)?;
        Ok(Self { alarm, is_on: false.into(), brisk_turns: 0.into(), last_turn: 0.into() })
    }

    pub fn is_on(&self) -> bool {
        self.is_on.get()
    }

    /// asyncio has called. Start a stay if the turns before were brisk.
    pub fn arrive(&self, now: u64) -> io::Result<()> {
        let is_brisk = now.saturating_sub(self.last_turn.get()) < BRISK;
        self.brisk_turns.set(if is_brisk {
            BRISK_TURNS.min(self.brisk_turns.get() + 1)
        } else {
            0
        });
        self.is_on.set(self.brisk_turns.get() == BRISK_TURNS && self.alarm.set()?);
        Ok(())
    }

    pub fn note_requests(&self, now: u64) {
        self.last_turn.set(now);
    }

    pub fn end(&self) {
        self.is_on.set(false);
    }

    /// A client is waiting on asyncio, to be accepted or woken, so more may follow.
    pub fn break_off(&self) {
        self.end();
        self.brisk_turns.set(0);
    }
}

#[cfg(target_os = "linux")]
mod alarm {
    use std::io;
    use std::os::fd::{AsRawFd, OwnedFd};

    use mio::unix::SourceFd;
    use mio::{Interest, Registry};
    use rustix::time::{
        self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec,
    };

    const ONCE_IN_A_MILLISECOND: Itimerspec = Itimerspec {
        it_value: Timespec { tv_sec: 0, tv_nsec: 1_000_000 },
        it_interval: Timespec { tv_sec: 0, tv_nsec: 0 },
    };

    pub struct Alarm(OwnedFd);

    impl Alarm {
        pub fn new(registry: &Registry) -> io::Result<Self> {
            let timer = time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
            registry.register(
                &mut SourceFd(&timer.as_raw_fd()),
                super::ALARM,
                Interest::READABLE,
            )?;
            Ok(Self(timer))
        }

        /// Says whether it will ring.
        pub fn set(&self) -> io::Result<bool> {
            time::timerfd_settime(&self.0, TimerfdTimerFlags::empty(), &ONCE_IN_A_MILLISECOND)?;
            Ok(true)
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod alarm {
    pub struct Alarm;

    impl Alarm {
        pub fn new(_: &mio::Registry) -> std::io::Result<Self> {
            Ok(Self)
        }

        pub fn set(&self) -> std::io::Result<bool> {
            Ok(false)
        }
    }
}
