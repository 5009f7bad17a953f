//! Parsing of replies into frames.

use russet_core::codec::numbers::parse_int;

/// One frame. An aggregate carries its length, and its items are the frames that follow.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Frame<'a> {
    Status(&'a [u8]),
    Error(&'a [u8]),
    Int(i64),
    Bulk(&'a [u8]),
    Double(f64),
    BigNumber(&'a [u8]),
    Boolean(bool),
    Verbatim { format: &'a [u8], text: &'a [u8] },
    Null,
    Array(usize),
    Set(usize),
    Push(usize),
    Map(usize),
    Attribute(usize),
}

impl Frame<'_> {
    /// How many of the following values belong to this frame.
    #[inline]
    pub fn items(&self) -> usize {
        match self {
            Frame::Array(len) | Frame::Set(len) | Frame::Push(len) => *len,
            Frame::Map(len) => 2 * len,
            Frame::Attribute(len) => 2 * len + 1,
            _ => 0,
        }
    }
}

/// Yields frames until the bytes end or stop making sense.
pub struct ReplyReader<'a> {
    rest: &'a [u8],
}

impl<'a> ReplyReader<'a> {
    #[inline]
    pub fn new(frames: &'a [u8]) -> Self {
        Self { rest: frames }
    }

    #[inline]
    pub fn remaining(&self) -> &'a [u8] {
        self.rest
    }

    #[inline]
    fn payload(&mut self, len: usize) -> Option<&'a [u8]> {
        let (payload, rest) = self.rest.split_at_checked(len)?;
        self.rest = rest.get(2..)?;
        Some(payload)
    }
}

impl<'a> Iterator for ReplyReader<'a> {
    type Item = Frame<'a>;

    #[inline]
    fn next(&mut self) -> Option<Frame<'a>> {
        // Lines are a few bytes long, too short for memchr to pay.
        let end = self.rest.iter().position(|&byte| byte == b'\r')?;
        let (&marker, line) = self.payload(end)?.split_first()?;
        let len = || usize::try_from(parse_int(line)?).ok();
        Some(match marker {
            b'$' | b'*' if line == b"-1" => Frame::Null,
            b'_' => Frame::Null,
            b'+' => Frame::Status(line),
            b'-' => Frame::Error(line),
            b':' => Frame::Int(parse_int(line)?),
            b'$' => Frame::Bulk(self.payload(len()?)?),
            b',' => Frame::Double(str::from_utf8(line).ok()?.parse().ok()?),
            b'(' => Frame::BigNumber(line),
            b'#' => Frame::Boolean(line == b"t"),
            b'=' => {
                let (format, text) = self.payload(len()?)?.split_at_checked(4)?;
                Frame::Verbatim { format: &format[..3], text }
            }
            b'*' => Frame::Array(len()?),
            b'~' => Frame::Set(len()?),
            b'>' => Frame::Push(len()?),
            b'%' => Frame::Map(len()?),
            b'|' => Frame::Attribute(len()?),
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use russet_core::codec::resp::{Protocol, ReplyWriter};

    use super::*;

    fn sample(protocol: Protocol) -> Vec<u8> {
        let mut out = Vec::new();
        let mut writer = ReplyWriter::new(&mut out, protocol);
        writer.counted(ReplyWriter::map, |writer| {
            writer.error(b"ERR a\r\n+b");
            writer.double(1.5);
            1
        });
        out
    }

    #[test]
    fn a_reply_reads_back_in_the_types_of_its_protocol() {
        let error = Frame::Error(b"ERR a  +b");
        let (resp2, resp3) = (sample(Protocol::Resp2), sample(Protocol::Resp3));
        assert!(ReplyReader::new(&resp2).eq([Frame::Array(2), error, Frame::Bulk(b"1.5")]));
        assert!(ReplyReader::new(&resp3).eq([Frame::Map(1), error, Frame::Double(1.5)]));
    }
}
