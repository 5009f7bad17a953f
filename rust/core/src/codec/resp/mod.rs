//! RESP, the protocol between clients and the server.

mod reader;
mod request;
mod writer;

pub use reader::{Frame, ReplyReader};
pub use request::{Arguments, Batch, ProtocolError, RequestLimits, RequestParser};
pub use writer::{Protocol, ReplyWriter, write_request};
