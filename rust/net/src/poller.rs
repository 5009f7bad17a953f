//! Learning which sockets are ready, from epoll or kqueue.

use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token, Waker};

use crate::burst::Burst;
use crate::platform::Timer;
use crate::socket::Socket;

/// A socket's token is its descriptor, which is far below these two.
const WAKER: Token = Token(usize::MAX);
const TIMER: Token = Token(usize::MAX - 1);

/// Its own descriptor is readable while it has events, so another event loop can watch it.
pub struct Poller {
    poll: Poll,
    events: Events,
    pub burst: Burst,
}

/// What the kernel says of a socket. With neither set, the socket can take more output.
#[derive(Debug, Clone, Copy)]
pub struct Readiness {
    pub(crate) is_readable: bool,
    pub(crate) has_hung_up: bool,
}

impl Poller {
    /// The waker ends a wait, from any thread.
    pub fn new() -> io::Result<(Self, Waker)> {
        let poll = Poll::new()?;
        let waker = Waker::new(poll.registry(), WAKER)?;
        let burst = Burst::new(Timer::new(poll.registry(), TIMER)?);
        Ok((Self { poll, events: Events::with_capacity(1024), burst }, waker))
    }

    pub fn add(&self, socket: &Socket) -> io::Result<()> {
        let (raw, interest) = (socket.as_raw_fd(), Interest::READABLE | Interest::WRITABLE);
        self.poll.registry().register(&mut SourceFd(&raw), Token(raw as usize), interest)
    }

    /// Closing a socket is not enough to remove it, since a forked child may hold it open.
    pub fn remove(&self, socket: &Socket) -> io::Result<()> {
        self.poll.registry().deregister(&mut SourceFd(&socket.as_raw_fd()))
    }

    /// Collect events for [`Self::ready`]. A wait that a signal interrupts collects none.
    #[inline]
    pub fn poll(&mut self, waits: bool) -> io::Result<()> {
        match self.poll.poll(&mut self.events, (!waits).then_some(Duration::ZERO)) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => self.events.clear(),
            result => result?,
        }
        if self.burst.is_active() && self.events.iter().any(|event| event.token() == TIMER) {
            self.burst.end();
        }
        Ok(())
    }

    /// The sockets that the last poll found ready. Events are edges, so each must be passed to
    /// [`Socket::note_readiness`].
    #[inline]
    pub fn ready(&self) -> impl Iterator<Item = (RawFd, Readiness)> {
        self.events.iter().filter_map(|event| {
            let has_hung_up = event.is_read_closed() || event.is_error();
            let readiness = Readiness { is_readable: event.is_readable(), has_hung_up };
            Some((event.token().0.try_into().ok()?, readiness))
        })
    }
}

impl AsRawFd for Poller {
    fn as_raw_fd(&self) -> RawFd {
        self.poll.as_raw_fd()
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::thread;

    use super::*;
    use crate::testing::socket_pair;
    use crate::{Input, RequestLimits};

    #[test]
    fn a_connection_is_read_parsed_and_answered_on_another_thread() {
        let ((mut poller, _waker), (fd, mut peer)) = (Poller::new().unwrap(), socket_pair());
        let (mut socket, mut input) = (Socket::new(fd, false), Input::default());
        poller.add(&socket).unwrap();
        let server = thread::spawn(move || {
            let limits = RequestLimits { longest_bulk: 99, authenticated: true };
            while !socket.has_ended() {
                poller.poll(!socket.can_read()).unwrap();
                poller.ready().for_each(|(_, readiness)| socket.note_readiness(readiness));
                socket.read(&mut input);
                let (mut unread, parser) = input.split();
                if let Some((words, size)) = parser.parse(unread.bytes(), limits).unwrap() {
                    unread.consume(size);
                    socket.offer_replies(&mut words[1].to_vec());
                    socket.write();
                }
            }
        });
        peer.write_all(b"*2\r\n$4\r\nECHO\r\n$2\r").unwrap();
        peer.write_all(b"\nhi\r\n").unwrap();
        let mut reply = [0; 2];
        peer.read_exact(&mut reply).unwrap();
        assert_eq!(&reply, b"hi");
        drop(peer);
        server.join().unwrap();
    }

    #[test]
    fn the_waker_ends_a_wait_and_a_removed_socket_stays_silent() {
        let ((mut poller, waker), (fd, mut peer)) = (Poller::new().unwrap(), socket_pair());
        let socket = Socket::new(fd, false);
        poller.add(&socket).unwrap();
        poller.poll(true).unwrap();
        assert!(poller.ready().map(|(raw, _)| raw).eq([socket.as_raw_fd()]));
        poller.remove(&socket).unwrap();
        peer.write_all(b"PING\r\n").unwrap();
        waker.wake().unwrap();
        poller.poll(true).unwrap();
        assert_eq!(poller.ready().count(), 0);
    }
}
