//! The wire: sockets, their buffers, and the parsing of RESP.
//!
//! Nothing here knows Python or runs a command, so any thread may read, parse and write. The state
//! of a client's connection is a [`Socket`] and an [`Input`]. A socket sends only the replies that
//! it has been handed, which lets the caller hold a reply back until its write is logged.
#![forbid(unsafe_code)]

mod burst;
mod guest;
mod input;
mod platform;
mod poller;
mod reply;
mod reply_buffer;
mod request;
mod socket;
#[cfg(test)]
mod testing;

pub use burst::Burst;
pub use guest::{GuestSocket, Progress, Spin};
pub use input::{Input, Unread};
pub use mio::Waker;
pub use poller::{Poller, Readiness};
pub use reply::{Frame, ReplyReader};
pub use reply_buffer::{ReplyBuffer, ReplyLimits, UnexpectedReply};
pub use request::{Batch, ProtocolError, RequestLimits, RequestParser};
pub use socket::Socket;

const _: () = {
    const fn can_move_to_another_thread<T: Send + 'static>() {}
    can_move_to_another_thread::<(Socket, Input, Poller, GuestSocket, ReplyBuffer)>();
};
