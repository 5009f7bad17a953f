//! Reading lengths, numbers and strings. Nothing is allocated that the input could not fill.

use std::borrow::Cow;

use super::lzf;
use super::tag::prefix;
use crate::room;
use crate::structures::listpack::Listpack;
use crate::structures::ziplist;

/// Why some bytes cannot be loaded, and how far into them that was found.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{cause} at offset {offset}")]
pub struct Damage {
    pub cause: Cow<'static, str>,
    pub offset: usize,
}

impl Damage {
    /// Whether the bytes may be sound, and it is memory that has run out.
    pub fn is_shortage(&self) -> bool {
        self.cause.contains(NO_MEMORY)
    }

    /// Name the key whose value was being read.
    #[cold]
    pub(super) fn within(self, key: &[u8]) -> Self {
        let key = key[..key.len().min(128)].escape_ascii();
        Self { cause: format!("{} (key \"{key}\")", self.cause).into(), ..self }
    }
}

pub type Result<T> = std::result::Result<T, Damage>;

const NO_MEMORY: &str = "the process has reached its limit on memory";
const CUT_SHORT: &str = "the data ends too soon";

pub struct Reader<'a> {
    rest: &'a [u8],
    size: usize,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, size: bytes.len() }
    }

    pub fn offset(&self) -> usize {
        self.size - self.rest.len()
    }

    pub fn is_at_end(&self) -> bool {
        self.rest.is_empty()
    }

    /// An error at the present offset. `cause` reads like "a set holds a member twice".
    #[cold]
    pub fn damage(&self, cause: impl Into<Cow<'static, str>>) -> Damage {
        Damage { cause: cause.into(), offset: self.offset() }
    }

    /// An error for something that may be sound, but that cannot be loaded.
    #[cold]
    pub fn unsupported(&self, what: &str) -> Damage {
        self.damage(format!("russet does not support {what}"))
    }

    #[inline]
    pub fn require(&self, sound: bool, cause: &'static str) -> Result<()> {
        if sound { Ok(()) } else { Err(self.damage(cause)) }
    }

    /// Ask for the memory that something read will take.
    #[inline]
    pub fn claim(&self, bytes: usize) -> Result<()> {
        self.require(room::claim(bytes).is_ok(), NO_MEMORY)
    }

    /// Bytes with no length before them.
    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or_else(|| self.damage(CUT_SHORT))?;
        self.rest = rest;
        Ok(*bytes)
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8> {
        self.array().map(u8::from_le_bytes)
    }

    /// Unix milliseconds, in eight bytes.
    pub fn time(&mut self) -> Result<i64> {
        self.array().map(i64::from_le_bytes)
    }

    pub fn double(&mut self) -> Result<f64> {
        self.array().map(f64::from_le_bytes)
    }

    /// Any number in the length encoding.
    #[inline]
    pub fn length(&mut self) -> Result<u64> {
        let first = self.byte()?;
        self.length_after(first)
    }

    /// The number of the items that follow, each of which takes at least a byte.
    #[inline]
    pub fn count(&mut self) -> Result<usize> {
        let count = self.length()?;
        self.within_input(count)
    }

    #[inline]
    pub fn string(&mut self) -> Result<Cow<'a, [u8]>> {
        self.claim(room::ITEM)?;
        let number: i32 = match self.byte()? {
            prefix::INT_8 => i8::from_le_bytes(self.array()?).into(),
            prefix::INT_16 => i16::from_le_bytes(self.array()?).into(),
            prefix::INT_32 => i32::from_le_bytes(self.array()?),
            prefix::COMPRESSED => return self.compressed().map(Cow::Owned),
            first => {
                let len = self.length_after(first)?;
                let bytes = self.take(len)?;
                return self.claim(bytes.len()).and(Ok(Cow::Borrowed(bytes)));
            }
        };
        Ok(itoa::Buffer::new().format(number).as_bytes().to_vec().into())
    }

    /// A string that holds a listpack, every entry of which is checked.
    pub fn listpack(&mut self) -> Result<Listpack> {
        Listpack::from_bytes(self.string()?.into_owned())
            .ok_or_else(|| self.damage("a listpack is malformed"))
    }

    /// A string that holds a ziplist, as a listpack.
    pub(crate) fn ziplist(&mut self) -> Result<Listpack> {
        let bytes = self.string()?;
        let entries = ziplist::decode(&bytes).filter(|_| bytes.len() <= 2 * Listpack::LARGEST);
        entries.map(Listpack::from_iter).ok_or_else(|| self.damage("a ziplist is malformed"))
    }

    #[inline]
    pub(crate) fn take(&mut self, len: u64) -> Result<&'a [u8]> {
        let (bytes, rest) = self.rest.split_at(self.within_input(len)?);
        self.rest = rest;
        Ok(bytes)
    }

    #[inline]
    fn within_input(&self, len: u64) -> Result<usize> {
        self.require(len <= self.rest.len() as u64, CUT_SHORT).map(|()| len as usize)
    }

    #[inline]
    fn length_after(&mut self, first: u8) -> Result<u64> {
        Ok(match first {
            0..0x40 => first.into(),
            0x40..0x80 => u16::from_be_bytes([first & 0x3f, self.byte()?]).into(),
            prefix::LENGTH_32 => u32::from_be_bytes(self.array()?).into(),
            prefix::LENGTH_64 => u64::from_be_bytes(self.array()?),
            _ => return Err(self.damage("a length has an unknown encoding")),
        })
    }

    fn compressed(&mut self) -> Result<Vec<u8>> {
        let (packed_len, len) = (self.length()?, self.length()?);
        let packed = self.take(packed_len)?;
        self.claim(lzf::longest_output(packed).min(len as usize).saturating_mul(2))?;
        u32::try_from(len)
            .ok()
            .and_then(|len| lzf::decompress(packed, len as usize))
            .ok_or_else(|| self.damage("a compressed string is malformed"))
    }
}
