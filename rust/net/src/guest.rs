//! A guest's end of a Unix socket to the process that owns a store.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::time::{Duration, Instant};

use russet_core::room;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::Shutdown;

use crate::reply_buffer::Framing;
use crate::socket::{receive, send};

const READ_SIZE: usize = 64 << 10;
/// Room for most replies, in a buffer that the caller keeps between calls.
const FIRST_READ: usize = 4 << 10;

/// A connected, non-blocking socket. One thread may shut it down while another waits in a call.
pub struct GuestSocket(OwnedFd);

/// How far a call has come.
#[derive(Debug, PartialEq, Eq)]
pub enum Progress {
    NotSent,
    /// This many bytes were sent, and some replies have yet to arrive.
    Unfinished(usize),
    /// Every reply has arrived, and the last one starts at this offset.
    Answered(usize),
}

impl GuestSocket {
    pub fn new(fd: OwnedFd) -> Self {
        Self(fd)
    }

    /// Send `count` requests, and collect their replies until the time-out, a signal or a failure.
    pub fn call(
        &self,
        (requests, count): (&[u8], usize),
        replies: &mut Vec<u8>,
        spin: &mut Spin,
        timeout: Duration,
    ) -> Progress {
        match send(&self.0, requests) {
            // A Unix socket refuses at once if its other end has closed.
            Ok(0) | Err(_) => Progress::NotSent,
            Ok(sent) if sent < requests.len() => Progress::Unfinished(sent),
            Ok(sent) => {
                spin.wait(self);
                let last_reply = self.collect(count, replies, timeout);
                last_reply.map_or(Progress::Unfinished(sent), Progress::Answered)
            }
        }
    }

    /// Give how many of the bytes the socket has taken.
    pub fn send(&self, bytes: &[u8]) -> io::Result<usize> {
        Ok(send(&self.0, bytes)?)
    }

    /// Take some of what has arrived, which may be nothing; `None` once the owner has closed.
    pub fn receive(&self) -> io::Result<Option<Vec<u8>>> {
        let mut bytes = Vec::with_capacity(READ_SIZE);
        match receive(&self.0, &mut bytes) {
            Ok(0) => Ok(None),
            Ok(_) | Err(Errno::AGAIN | Errno::INTR) => Ok(Some(bytes)),
            Err(error) => Err(error.into()),
        }
    }

    pub fn stop_sending(&self) {
        self.shut(Shutdown::Write);
    }

    /// End the connection, which also wakes the threads that wait for it.
    pub fn shut_down(&self) {
        self.shut(Shutdown::Both);
    }

    fn shut(&self, how: Shutdown) {
        // The call fails only if the connection has ended already.
        let _ = rustix::net::shutdown(&self.0, how);
    }

    /// Give where the last reply starts, if all arrive in time and nothing follows them.
    fn collect(
        &self,
        mut missing: usize,
        replies: &mut Vec<u8>,
        timeout: Duration,
    ) -> Option<usize> {
        let (deadline, mut framing, mut start) = (Instant::now() + timeout, Framing::default(), 0);
        loop {
            room::reserve(replies, FIRST_READ).ok()?;
            self.is_readable(deadline.checked_duration_since(Instant::now())?).ok()?;
            receive(&self.0, replies).ok().filter(|&count| count > 0)?;
            while let Some(end) = framing.next_end(replies).ok()? {
                missing -= 1;
                if missing == 0 {
                    return (end == replies.len()).then_some(start);
                }
                start = end;
            }
        }
    }

    fn is_readable(&self, within: Duration) -> Result<bool, Errno> {
        let within = Timespec::try_from(within).map_err(|_| Errno::INVAL)?;
        Ok(poll(&mut [PollFd::new(&self.0, PollFlags::IN)], Some(&within))? > 0)
    }
}

impl AsRawFd for GuestSocket {
    fn as_raw_fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}

/// Decides whether a call spins for a moment, looking for its reply, before it sleeps.
///
/// Waking an idle core takes longer than the owner needs for a command. But spinning is in vain
/// while the owner waits for this very core, or for the disk, so misses back off exponentially.
#[derive(Clone, Copy, Default)]
pub struct Spin {
    /// How many calls slept at once after the last miss.
    backoff: u32,
    calls_to_skip: u32,
}

impl Spin {
    const LONGEST: Duration = Duration::from_micros(80);
    const LONGEST_BACKOFF: u32 = 1024;

    fn wait(&mut self, socket: &GuestSocket) {
        if let Some(left) = self.calls_to_skip.checked_sub(1) {
            self.calls_to_skip = left;
            return;
        }
        let deadline = Instant::now() + Self::LONGEST;
        while socket.is_readable(Duration::ZERO) == Ok(false) {
            if Instant::now() > deadline {
                self.backoff = (2 * self.backoff).clamp(1, Self::LONGEST_BACKOFF);
                self.calls_to_skip = self.backoff;
                return;
            }
        }
        self.backoff /= 2;
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::thread;

    use super::*;
    use crate::testing::socket_pair;

    const AMPLE: Duration = Duration::from_secs(600);

    fn ping_twice(socket: &GuestSocket, timeout: Duration) -> (Progress, Vec<u8>) {
        let (requests, mut replies) = ((&b"PING\r\nPING\r\n"[..], 2), Vec::new());
        (socket.call(requests, &mut replies, &mut Spin::default(), timeout), replies)
    }

    #[test]
    fn a_call_gives_where_its_last_reply_starts() {
        let (fd, mut owner) = socket_pair();
        owner.write_all(b"*1\r\n:1\r\n+OK\r\n").unwrap();
        let (progress, replies) = ping_twice(&GuestSocket::new(fd), AMPLE);
        assert_eq!((progress, &replies[8..]), (Progress::Answered(8), &b"+OK\r\n"[..]));
    }

    #[test]
    fn a_call_is_unfinished_if_a_reply_is_late_surplus_or_malformed() {
        let cases =
            [("+OK\r\n", Duration::from_millis(1)), (":1\r\n:2\r\n:3\r\n", AMPLE), ("?", AMPLE)];
        for (answer, timeout) in cases {
            let (fd, mut owner) = socket_pair();
            owner.write_all(answer.as_bytes()).unwrap();
            assert_eq!(ping_twice(&GuestSocket::new(fd), timeout).0, Progress::Unfinished(12));
        }
    }

    #[test]
    fn nothing_is_sent_to_an_owner_that_has_gone() {
        let socket = GuestSocket::new(socket_pair().0);
        assert_eq!(ping_twice(&socket, AMPLE).0, Progress::NotSent);
        assert_eq!(socket.receive().unwrap(), None);
    }

    #[test]
    fn shutting_down_wakes_a_call_on_another_thread() {
        let (fd, mut owner) = socket_pair();
        let socket = GuestSocket::new(fd);
        thread::scope(|scope| {
            let call = scope.spawn(|| ping_twice(&socket, AMPLE).0);
            owner.read_exact(&mut [0; 12]).unwrap();
            socket.shut_down();
            assert_eq!(call.join().unwrap(), Progress::Unfinished(12));
        });
    }

    #[test]
    fn each_miss_doubles_the_calls_that_do_not_spin() {
        let ((fd, _owner), mut spin) = (socket_pair(), Spin::default());
        let socket = GuestSocket::new(fd);
        let skips = std::array::from_fn(|_| {
            spin.wait(&socket);
            spin.calls_to_skip
        });
        assert_eq!(skips, [1, 0, 2, 1, 0, 4]);
    }
}
