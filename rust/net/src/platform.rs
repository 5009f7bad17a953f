//! All in this crate that differs between operating systems.

pub use self::system::{SEND_FLAGS, Timer};

#[cfg(target_os = "linux")]
mod system {
    use std::io;
    use std::os::fd::{AsRawFd, OwnedFd};
    use std::time::Duration;

    use mio::unix::SourceFd;
    use mio::{Interest, Registry, Token};
    use rustix::net::SendFlags;
    use rustix::time::{self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags};

    /// A host program may have restored SIGPIPE, which Python ignores.
    pub const SEND_FLAGS: SendFlags = SendFlags::NOSIGNAL;

    /// A one-shot timer that expires as an event of a poll.
    pub struct Timer(OwnedFd);

    impl Timer {
        pub fn new(registry: &Registry, token: Token) -> io::Result<Self> {
            let timer = time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
            registry.register(&mut SourceFd(&timer.as_raw_fd()), token, Interest::READABLE)?;
            Ok(Self(timer))
        }

        /// Start the timer, and say whether this system has one.
        pub fn start(&self, delay: Duration) -> io::Result<bool> {
            let it_value = delay.try_into().map_err(io::Error::other)?;
            let once = Itimerspec { it_value, it_interval: Default::default() };
            time::timerfd_settime(&self.0, TimerfdTimerFlags::empty(), &once)?;
            Ok(true)
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::io;
    use std::time::Duration;

    use mio::{Registry, Token};
    use rustix::net::SendFlags;

    pub const SEND_FLAGS: SendFlags = SendFlags::empty();

    /// There is no timerfd here, so the timer never starts.
    pub struct Timer;

    impl Timer {
        pub fn new(_: &Registry, _: Token) -> io::Result<Self> {
            Ok(Self)
        }

        pub fn start(&self, _: Duration) -> io::Result<bool> {
            Ok(false)
        }
    }
}
