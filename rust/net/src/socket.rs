//! The server's end of a client's connection.
//!
//! A socket does no cryptography. With TLS it keeps ciphertext and plaintext apart, and the caller
//! passes each through its own TLS session:
//!
//! ```text
//! read -> take_ciphertext -> (decrypt) -> Input::extend
//! offer_replies -> take_plaintext -> (encrypt) -> queue_ciphertext -> write
//! ```

use std::os::fd::{AsRawFd, OwnedFd, RawFd};

use rustix::buffer::spare_capacity;
use rustix::io::Errno;
use rustix::net::RecvFlags;

use crate::input::Input;
use crate::platform::SEND_FLAGS;
use crate::poller::Readiness;

const READ_SIZE: usize = 32 << 10;
/// The most that one write sends, so that other connections get their turn.
const LONGEST_WRITE: usize = 4 << 20;
/// Replies are encrypted in pieces of this size, so that a large one is not held twice.
const PLAINTEXT_PIECE: usize = 256 << 10;

/// A connected, non-blocking socket, and the bytes on their way out of it.
pub struct Socket {
    fd: OwnedFd,
    outgoing: Outbox,
    tls: Option<Box<TlsBuffers>>,
    /// Events are edges, so these two remember what the kernel last said.
    is_readable: bool,
    has_hung_up: bool,
    has_ended: bool,
}

#[derive(Default)]
struct TlsBuffers {
    to_decrypt: Vec<u8>,
    to_encrypt: Outbox,
}

impl Socket {
    pub fn new(fd: OwnedFd, uses_tls: bool) -> Self {
        let (outgoing, tls) = (Outbox::default(), uses_tls.then(Box::default));
        Self { fd, outgoing, tls, is_readable: false, has_hung_up: false, has_ended: false }
    }

    #[inline]
    pub fn note_readiness(&mut self, readiness: Readiness) {
        self.has_hung_up |= readiness.has_hung_up;
        self.is_readable |= readiness.is_readable || self.has_hung_up;
    }

    /// Whether a read may find bytes, or the end of them.
    #[inline]
    pub fn can_read(&self) -> bool {
        self.is_readable && !self.has_ended
    }

    /// Whether the client has stopped sending. Some of its bytes may still be unread.
    #[inline]
    pub fn has_hung_up(&self) -> bool {
        self.has_hung_up
    }

    /// Whether the client's last byte has been read.
    #[inline]
    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Read once, and give the number of bytes. Without TLS they go to `input`.
    #[inline]
    pub fn read(&mut self, input: &mut Input) -> usize {
        let buffer = self.tls.as_mut().map_or(&mut input.bytes, |tls| &mut tls.to_decrypt);
        buffer.reserve(READ_SIZE);
        let room = buffer.capacity() - buffer.len();
        let result = receive(&self.fd, buffer);
        self.has_ended = !matches!(result, Ok(1..) | Err(Errno::AGAIN | Errno::INTR));
        self.is_readable = match result {
            Ok(count @ 1..) => count == room || self.has_hung_up,
            other => other == Err(Errno::INTR),
        };
        result.unwrap_or(0)
    }

    /// Take `replies` to send, unless earlier ones have yet to leave.
    #[inline]
    pub fn offer_replies(&mut self, replies: &mut Vec<u8>) {
        if self.unsent() == 0 {
            let outbox = self.tls.as_mut().map_or(&mut self.outgoing, |tls| &mut tls.to_encrypt);
            outbox.bytes = std::mem::take(replies);
        }
    }

    /// Write once, and give the number of bytes; `None` if the client is gone.
    #[inline]
    pub fn write(&mut self) -> Option<usize> {
        let bytes = self.outgoing.front(LONGEST_WRITE);
        if bytes.is_empty() {
            return Some(0);
        }
        let count = send(&self.fd, bytes).ok()?;
        self.outgoing.advance(count);
        Some(count)
    }

    #[inline]
    pub fn unsent(&self) -> usize {
        self.outgoing.len() + self.tls.as_ref().map_or(0, |tls| tls.to_encrypt.len())
    }

    /// The bytes that are allocated for what has yet to leave.
    pub fn capacity(&self) -> usize {
        let plaintext = self.tls.as_ref().map_or(0, |tls| tls.to_encrypt.bytes.capacity());
        self.outgoing.bytes.capacity() + plaintext
    }

    /// The replies that have yet to leave; `None` with TLS.
    pub fn unsent_replies(&self) -> Option<&[u8]> {
        self.tls.is_none().then(|| self.outgoing.front(usize::MAX))
    }

    pub fn discard_unsent(&mut self) {
        self.outgoing = Outbox::default();
        self.tls.iter_mut().for_each(|tls| tls.to_encrypt = Outbox::default());
    }

    /// What has been read and not decrypted.
    pub fn take_ciphertext(&mut self) -> Vec<u8> {
        self.tls.as_mut().map(|tls| std::mem::take(&mut tls.to_decrypt)).unwrap_or_default()
    }

    /// The TLS session has ended, so whatever else arrives is of no use.
    pub fn end_input(&mut self) {
        (self.has_hung_up, self.has_ended) = (true, true);
    }

    /// Once all ciphertext has left, remove the next piece to encrypt, and give what `copy` makes
    /// of it. The piece may be empty, since a handshake has output of its own.
    pub fn take_plaintext<T>(&mut self, copy: impl FnOnce(&[u8]) -> T) -> Option<T> {
        let plaintext = &mut self.tls.as_mut().filter(|_| self.outgoing.len() == 0)?.to_encrypt;
        let piece = plaintext.front(PLAINTEXT_PIECE);
        let (copied, len) = (copy(piece), piece.len());
        plaintext.advance(len);
        Some(copied)
    }

    pub fn queue_ciphertext(&mut self, ciphertext: &[u8]) {
        self.outgoing.bytes.extend_from_slice(ciphertext);
    }
}

impl AsRawFd for Socket {
    #[inline]
    fn as_raw_fd(&self) -> RawFd {
        self.fd.as_raw_fd()
    }
}

/// Give how many of the bytes the kernel has taken, which is 0 if its buffer is full.
#[inline]
pub(crate) fn send(fd: &OwnedFd, bytes: &[u8]) -> Result<usize, Errno> {
    match rustix::io::retry_on_intr(|| rustix::net::send(fd, bytes, SEND_FLAGS)) {
        Err(Errno::AGAIN) => Ok(0),
        sent => sent,
    }
}

/// Read into a buffer's spare capacity.
#[inline]
pub(crate) fn receive(fd: &OwnedFd, buffer: &mut Vec<u8>) -> Result<usize, Errno> {
    rustix::net::recv(fd, spare_capacity(buffer), RecvFlags::empty()).map(|(count, _)| count)
}

/// Bytes on their way out. It holds no memory once they have all left.
#[derive(Default)]
struct Outbox {
    bytes: Vec<u8>,
    sent: usize,
}

impl Outbox {
    #[inline]
    fn len(&self) -> usize {
        self.bytes.len() - self.sent
    }

    #[inline]
    fn front(&self, most: usize) -> &[u8] {
        &self.bytes[self.sent..][..self.len().min(most)]
    }

    #[inline]
    fn advance(&mut self, count: usize) {
        self.sent += count;
        if self.len() == 0 {
            *self = Self::default();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};

    use super::*;
    use crate::testing::socket_pair;

    #[test]
    fn a_slow_reader_gets_every_byte_in_order() {
        let (fd, mut peer) = socket_pair();
        let mut socket = Socket::new(fd, false);
        let first: Vec<_> = (0..=250).cycle().take(3 << 20).collect();
        let (mut later, mut received) = (b"later".to_vec(), Vec::new());
        socket.offer_replies(&mut first.clone());
        while socket.unsent() > 0 {
            let count = socket.write().unwrap();
            (&mut peer).take(count as u64).read_to_end(&mut received).unwrap();
            socket.offer_replies(&mut later);
        }
        assert!(received == [&first[..], b"later"].concat());
    }

    #[test]
    fn what_was_sent_before_a_hang_up_is_still_read() {
        let (fd, mut peer) = socket_pair();
        let (mut socket, mut input) = (Socket::new(fd, false), Input::default());
        peer.write_all(b"PING\r\n").unwrap();
        drop(peer);
        socket.note_readiness(Readiness { is_readable: false, has_hung_up: true });
        while socket.can_read() {
            socket.read(&mut input);
        }
        assert_eq!((input.unread(), socket.has_ended()), (&b"PING\r\n"[..], true));
        socket.offer_replies(&mut b"+PONG\r\n".to_vec());
        assert_eq!(socket.write(), None);
    }

    #[test]
    fn with_tls_only_ciphertext_crosses_the_socket() {
        let (fd, mut peer) = socket_pair();
        let (mut socket, mut input) = (Socket::new(fd, true), Input::default());
        peer.write_all(b"sealed").unwrap();
        assert_eq!(socket.read(&mut input), 6);
        assert_eq!((input.unread(), &socket.take_ciphertext()[..]), (&b""[..], &b"sealed"[..]));

        socket.offer_replies(&mut vec![0; PLAINTEXT_PIECE + 1]);
        assert_eq!((socket.write(), socket.unsent_replies()), (Some(0), None));
        assert_eq!(socket.take_plaintext(<[u8]>::len), Some(PLAINTEXT_PIECE));
        socket.queue_ciphertext(b"record");
        assert_eq!(socket.take_plaintext(<[u8]>::len), None);
        assert_eq!(socket.write(), Some(6));
        assert_eq!(socket.take_plaintext(<[u8]>::len), Some(1));
        assert_eq!(socket.unsent(), 0);
    }
}
