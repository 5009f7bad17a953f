//! Encoding of replies. Callers speak in RESP3's types; RESP2 is derived here and nowhere else.

use crate::codec::numbers::format_float;
use crate::structures::{Element, PagedBytes};
use crate::types::string::StrRef;
use crate::{Error, Result, room};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Protocol {
    #[default]
    Resp2,
    Resp3,
}

/// Appends frames to a buffer. An aggregate is its header, followed by that many frames.
pub struct ReplyWriter<'a> {
    out: &'a mut Vec<u8>,
    protocol: Protocol,
    growth: Growth,
}

/// What a writer does when its buffer is full.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Growth {
    Certain,
    Asked,
    Refused,
}

/// Append a command as a client would send it.
pub fn write_request(out: &mut Vec<u8>, arguments: &[impl AsRef<[u8]>]) {
    let mut writer = ReplyWriter::new(out, Protocol::Resp2);
    writer.array(arguments.len());
    arguments.iter().for_each(|argument| writer.bulk(argument.as_ref()));
}

impl<'a> ReplyWriter<'a> {
    pub fn new(out: &'a mut Vec<u8>, protocol: Protocol) -> Self {
        Self { out, protocol, growth: Growth::Certain }
    }

    /// For a reply of any size. What was written is sound only if [`Self::check`] says so.
    pub fn fallible(out: &'a mut Vec<u8>, protocol: Protocol) -> Self {
        Self { out, protocol, growth: Growth::Asked }
    }

    /// Fail if memory ran out for some frame.
    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.growth == Growth::Refused { Err(Error::NO_MEMORY) } else { Ok(()) }
    }

    /// As [`Self::check`], before removing what the reply holds: it must survive being copied.
    #[inline]
    pub fn secure(&self) -> Result<()> {
        self.check().and_then(|()| room::fits(self.out.len()))
    }

    /// As [`Self::secure`], for a reply of about this size that has yet to be written.
    #[inline]
    pub fn reserve(&mut self, bytes: usize) -> Result<()> {
        room::reserve(self.out, bytes).and_then(|()| room::fits(bytes))
    }

    /// Append what another writer, which must have been fallible, has written.
    pub fn append(&mut self, frames: &[u8], checked: Result<()>) {
        match checked {
            Ok(()) => self.encoded(frames),
            Err(_) => self.growth = Growth::Refused,
        }
    }

    pub fn protocol(&self) -> Protocol {
        self.protocol
    }

    #[inline]
    pub fn is_resp3(&self) -> bool {
        self.protocol == Protocol::Resp3
    }

    /// Frames that are encoded already, in this protocol.
    #[inline]
    pub fn encoded(&mut self, frames: &[u8]) {
        if self.has_room(frames.len()) {
            self.out.extend_from_slice(frames);
        }
    }

    #[inline]
    pub fn ok(&mut self) {
        self.encoded(b"+OK\r\n");
    }

    pub fn status(&mut self, text: &[u8]) {
        self.one_line(b'+', text);
    }

    pub fn error(&mut self, text: &[u8]) {
        self.one_line(b'-', text);
    }

    #[inline]
    pub fn int(&mut self, value: i64) {
        self.line(b':', itoa::Buffer::new().format(value).as_bytes());
    }

    #[inline]
    pub fn bulk(&mut self, bytes: &[u8]) {
        if self.has_room(bytes.len() + 16) {
            self.header(b'$', bytes.len());
            self.encoded(bytes);
            self.encoded(b"\r\n");
        }
    }

    /// A stored element, which clients see as a string however it is held.
    #[inline]
    pub fn element(&mut self, element: Element) {
        match element {
            Element::Bytes(bytes) => self.bulk(bytes),
            Element::Int(value) => self.bulk(itoa::Buffer::new().format(value).as_bytes()),
        }
    }

    /// A string value, or null for a missing key.
    #[inline]
    pub fn string_or_null(&mut self, string: Option<StrRef>) {
        match string {
            Some(StrRef::Whole { element, .. }) => self.element(element),
            Some(StrRef::Paged(bytes)) => self.paged(bytes),
            None => self.null(),
        }
    }

    #[inline(never)]
    fn paged(&mut self, bytes: &PagedBytes) {
        if self.has_room(bytes.len() + 16) {
            self.header(b'$', bytes.len());
            bytes.slices(0..bytes.len()).for_each(|slice| self.encoded(slice));
            self.encoded(b"\r\n");
        }
    }

    #[inline]
    pub fn element_or_null(&mut self, element: Option<Element>) {
        match element {
            Some(element) => self.element(element),
            None => self.null(),
        }
    }

    pub fn double(&mut self, value: f64) {
        self.number(b',', &format_float(value));
    }

    /// A double whose digits the caller chose.
    pub fn double_text(&mut self, digits: &[u8]) {
        self.number(b',', digits);
    }

    pub fn big_number(&mut self, digits: &[u8]) {
        self.number(b'(', digits);
    }

    pub fn boolean(&mut self, value: bool) {
        match self.protocol {
            Protocol::Resp2 => self.int(value.into()),
            Protocol::Resp3 => self.line(b'#', if value { b"t" } else { b"f" }),
        }
    }

    pub fn verbatim(&mut self, format: [u8; 3], text: &[u8]) {
        if !self.is_resp3() {
            return self.bulk(text);
        }
        self.header(b'=', text.len() + 4);
        self.encoded(&format);
        self.line(b':', text);
    }

    #[inline]
    pub fn null(&mut self) {
        self.encoded(if self.is_resp3() { b"_\r\n" } else { b"$-1\r\n" });
    }

    pub fn null_array(&mut self) {
        self.encoded(if self.is_resp3() { b"_\r\n" } else { b"*-1\r\n" });
    }

    #[inline]
    pub fn array(&mut self, len: usize) {
        self.header(b'*', len);
    }

    pub fn set(&mut self, len: usize) {
        self.header(if self.is_resp3() { b'~' } else { b'*' }, len);
    }

    pub fn push(&mut self, len: usize) {
        self.header(if self.is_resp3() { b'>' } else { b'*' }, len);
    }

    pub fn map(&mut self, pairs: usize) {
        if self.is_resp3() { self.header(b'%', pairs) } else { self.array(pairs * 2) }
    }

    /// A list of pairs, nested in RESP3 and flat in RESP2. Open each with [`Self::pair`].
    pub fn pairs(&mut self, pairs: usize) {
        self.array(if self.is_resp3() { pairs } else { pairs * 2 });
    }

    #[inline]
    pub fn pair(&mut self) {
        if self.is_resp3() {
            self.encoded(b"*2\r\n");
        }
    }

    /// Write the items of an aggregate whose length only `items` can tell, then its header.
    pub fn counted(
        &mut self,
        header: fn(&mut Self, usize),
        items: impl FnOnce(&mut Self) -> usize,
    ) {
        let start = self.out.len();
        let len = items(self);
        let end = self.out.len();
        header(self, len);
        let header_len = self.out.len() - end;
        self.out[start..].rotate_right(header_len);
    }

    fn number(&mut self, marker: u8, digits: &[u8]) {
        if self.is_resp3() { self.one_line(marker, digits) } else { self.bulk(digits) }
    }

    #[inline]
    fn header(&mut self, marker: u8, len: usize) {
        let digit = |n: usize| b'0' + n as u8;
        match len {
            0..10 => self.encoded(&[marker, digit(len), b'\r', b'\n']),
            10..100 => self.encoded(&[marker, digit(len / 10), digit(len % 10), b'\r', b'\n']),
            _ => self.line(marker, itoa::Buffer::new().format(len).as_bytes()),
        }
    }

    #[inline]
    fn line(&mut self, marker: u8, text: &[u8]) {
        if self.has_room(text.len() + 3) {
            self.out.push(marker);
            self.out.extend_from_slice(text);
            self.out.extend_from_slice(b"\r\n");
        }
    }

    /// A line that may quote a user, whose line breaks would otherwise start a frame.
    fn one_line(&mut self, marker: u8, text: &[u8]) {
        if self.has_room(text.len() + 3) {
            let blank = |&byte: &u8| if matches!(byte, b'\r' | b'\n') { b' ' } else { byte };
            self.out.push(marker);
            self.out.extend(text.iter().map(blank));
            self.out.extend_from_slice(b"\r\n");
        }
    }

    #[inline(always)]
    fn has_room(&mut self, bytes: usize) -> bool {
        self.out.capacity() - self.out.len() >= bytes || self.grow(bytes)
    }

    #[cold]
    fn grow(&mut self, bytes: usize) -> bool {
        match self.growth {
            Growth::Certain => self.out.reserve(bytes),
            Growth::Asked if room::reserve(self.out, bytes).is_ok() => {}
            _ => self.growth = Growth::Refused,
        }
        self.growth != Growth::Refused
    }
}
