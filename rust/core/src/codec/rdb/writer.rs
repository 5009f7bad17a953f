//! Writing lengths, numbers and strings, into memory or through a buffer to a sink.

use std::io::{self, Write};

use super::lzf;
use super::tag::prefix;
use crate::room;
use crate::structures::{BYTES_A_PAGE, Element};

const BUFFER: usize = 256 << 10;
const SHORTEST_COMPRESSED: usize = 21;

/// Its methods cannot fail: a sink's first error is kept for [`Writer::check`].
pub struct Writer<'a> {
    buffer: Vec<u8>,
    compresses: bool,
    sink: Option<&'a mut dyn Write>,
    failure: Option<io::Error>,
}

impl<'a> Writer<'a> {
    pub fn in_memory(compresses: bool) -> Self {
        Self { buffer: Vec::new(), compresses, sink: None, failure: None }
    }

    pub fn to(sink: &'a mut dyn Write, compresses: bool) -> Self {
        Self { sink: Some(sink), ..Self::in_memory(compresses) }
    }

    /// What a writer with no sink has gathered.
    pub fn into_bytes(self) -> Vec<u8> {
        self.buffer
    }

    #[inline]
    pub fn check(&mut self) -> io::Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.spill(&[]);
        self.check()
    }

    /// Bytes with no length before them.
    #[inline]
    pub fn raw(&mut self, bytes: &[u8]) {
        if self.buffer.len() + bytes.len() > BUFFER && self.sink.is_some() {
            self.spill(bytes);
        } else {
            self.buffer.extend_from_slice(bytes);
        }
    }

    #[inline]
    pub fn byte(&mut self, byte: u8) {
        self.buffer.push(byte);
    }

    /// Unix milliseconds, in eight bytes.
    pub fn time(&mut self, time: i64) {
        self.raw(&time.to_le_bytes());
    }

    pub fn double(&mut self, value: f64) {
        self.raw(&value.to_le_bytes());
    }

    /// Any number in the length encoding.
    #[inline]
    pub fn length(&mut self, length: u64) {
        match length {
            0..0x40 => self.byte(length as u8),
            0x40..0x4000 => self.raw(&(length as u16 | 0x4000).to_be_bytes()),
            0x4000..=0xffff_ffff => self.prefixed(prefix::LENGTH_32, (length as u32).to_be_bytes()),
            _ => self.prefixed(prefix::LENGTH_64, length.to_be_bytes()),
        }
    }

    #[inline]
    pub fn count(&mut self, count: usize) {
        self.length(count as u64);
    }

    #[inline]
    pub fn string(&mut self, bytes: &[u8]) {
        self.element(Element::Bytes(bytes));
    }

    /// A string, in its shortest form.
    #[inline]
    pub fn element(&mut self, element: Element) {
        match element.as_int() {
            Some(n @ -0x80..0x80) => self.prefixed(prefix::INT_8, (n as i8).to_le_bytes()),
            Some(n @ -0x8000..0x8000) => self.prefixed(prefix::INT_16, (n as i16).to_le_bytes()),
            Some(n @ -0x8000_0000..0x8000_0000) => {
                self.prefixed(prefix::INT_32, (n as i32).to_le_bytes())
            }
            _ => self.text(&element.bytes()),
        }
    }

    /// A string that lies in several slices. LZF streams can be joined, so each is compressed alone.
    pub fn joined<'s>(&mut self, slices: impl Iterator<Item = &'s [u8]> + Clone) {
        let len = slices.clone().map(<[u8]>::len).sum();
        if len <= BYTES_A_PAGE {
            return self.string(&slices.collect::<Vec<_>>().concat());
        }
        if self.compresses && room::fits(2 * len).is_ok() {
            let parts: Vec<_> =
                slices.clone().map(|slice| lzf::compress(slice).ok_or(slice)).collect();
            let sizes = parts.iter().map(|part| {
                part.as_ref().map_or_else(|slice| lzf::size_as_literals(slice), Vec::len)
            });
            let size = sizes.sum();
            if size < len {
                self.compressed_head(size, len);
                return parts
                    .into_iter()
                    .for_each(|part| self.raw(&part.unwrap_or_else(lzf::as_literals)));
            }
        }
        self.count(len);
        slices.for_each(|slice| self.raw(slice));
    }

    fn compressed_head(&mut self, packed_len: usize, len: usize) {
        self.byte(prefix::COMPRESSED);
        self.count(packed_len);
        self.count(len);
    }

    #[inline]
    fn text(&mut self, bytes: &[u8]) {
        if self.compresses
            && bytes.len() >= SHORTEST_COMPRESSED
            && let Some(packed) = lzf::compress(bytes)
        {
            self.compressed_head(packed.len(), bytes.len());
            return self.raw(&packed);
        }
        self.count(bytes.len());
        self.raw(bytes);
    }

    #[inline]
    fn prefixed<const N: usize>(&mut self, prefix: u8, bytes: [u8; N]) {
        self.byte(prefix);
        self.raw(&bytes);
    }

    #[cold]
    fn spill(&mut self, more: &[u8]) {
        let Some(sink) = &mut self.sink else { return };
        let is_large = more.len() > BUFFER;
        if self.failure.is_none() {
            let direct = if is_large { more } else { &[] };
            self.failure = sink.write_all(&self.buffer).and_then(|()| sink.write_all(direct)).err();
        }
        self.buffer.clear();
        self.buffer.extend_from_slice(if is_large { &[] } else { more });
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::codec::rdb::Reader;
    use crate::testing::{element, seeded};

    #[test]
    fn slices_are_read_as_one_string_whichever_of_them_compress() {
        let mut rng = crate::Rng::with_seed(1);
        let (noise, zeros) = ((0..70_001).map(|_| rng.u8(..)).collect::<Vec<_>>(), vec![0; 50_000]);
        for slices in [[&noise[..], &zeros, &noise[..9]], [&noise, &noise, &[]], [b"1", b"2", b"3"]]
        {
            let mut writer = Writer::in_memory(true);
            writer.joined(slices.into_iter());
            let bytes = writer.into_bytes();
            assert_eq!(*Reader::new(&bytes).string().unwrap(), slices.concat());
            assert_eq!(bytes.len() + 40_000 < slices.concat().len(), slices.contains(&&zeros[..]));
        }
    }

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn what_is_written_is_read(items in vec((element(), any::<u64>(), 0..64u32), 0..20)) {
            let mut writer = Writer::in_memory(true);
            for (string, number, shift) in &items {
                writer.string(string);
                writer.length(number >> shift);
            }
            let bytes = writer.into_bytes();
            let mut reader = Reader::new(&bytes);
            for (string, number, shift) in &items {
                prop_assert_eq!(&reader.string()?[..], &string[..]);
                prop_assert_eq!(reader.length()?, number >> shift);
            }
            prop_assert!(reader.is_at_end());
        }
    }
}
