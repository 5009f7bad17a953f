//! The line that ends each stretch of the log: `#CRC <length> <CRC-32C>`, of the bytes before it.
//!
//! A writer starts with a line for no bytes, so each of its stretches starts where a line ends.
//! Bytes that no line covers were written by Redis, by format 1, or by a write that was cut short.

use std::ops::Range;

use memchr::memmem;

use crate::codec::numbers::parse_int;
use crate::codec::rdb::Damage;

const MARK: &[u8] = b"#CRC ";
/// The line for no bytes.
pub const START: &[u8] = b"#CRC 0 00000000\r\n";

/// Append the line for the bytes from `start` on.
#[inline]
pub fn seal(log: &mut Vec<u8>, start: usize) {
    let (len, digits) = (log.len() - start, digits_of(&log[start..]));
    log.extend_from_slice(MARK);
    log.extend_from_slice(itoa::Buffer::new().format(len).as_bytes());
    log.push(b' ');
    log.extend_from_slice(&digits);
    log.extend_from_slice(b"\r\n");
}

#[inline]
fn digits_of(stretch: &[u8]) -> [u8; 8] {
    let crc = crc_fast::crc32_iscsi(stretch);
    std::array::from_fn(|at| b"0123456789abcdef"[(crc >> (28 - 4 * at) & 15) as usize])
}

/// The length and the digits of the line at the start of `bytes`, and its own size.
fn parse(bytes: &[u8]) -> Option<(usize, &[u8], usize)> {
    let fields = bytes.strip_prefix(MARK)?;
    let space = fields.iter().take(20).position(|&byte| byte == b' ')?;
    let (digits, [b'\r', b'\n', ..]) = fields[space + 1..].split_at_checked(8)? else {
        return None;
    };
    Some((parse_int(&fields[..space])?.try_into().ok()?, digits, MARK.len() + space + 11))
}

/// Follows the lines of one file.
pub(super) struct Checker {
    /// Where the reading began.
    start: usize,
    /// Where the latest line ends.
    checked: Option<usize>,
    /// The stretch of the line that [`Self::covers`] found last.
    ahead: Range<usize>,
}

impl Checker {
    pub(super) fn starting_at(start: usize) -> Self {
        Self { start, checked: None, ahead: 0..0 }
    }

    pub(super) fn has_met_a_line(&self) -> bool {
        self.checked.is_some()
    }

    /// Whether the next line says that it covers an offset. Offsets come in order.
    pub(super) fn covers(&mut self, log: &[u8], offset: usize) -> bool {
        if offset >= self.ahead.end {
            let mut lines = memmem::find_iter(&log[offset..], MARK).map(|at| offset + at);
            let next = lines.find_map(|at| Some(at.checked_sub(parse(&log[at..])?.0)?..at));
            self.ahead = next.unwrap_or(usize::MAX..usize::MAX);
        }
        self.ahead.contains(&offset)
    }

    /// If the annotation at `at` is a checksum, check it and say so.
    pub(super) fn check_line(&mut self, log: &[u8], at: usize) -> Result<bool, Damage> {
        if !log[at..].starts_with(MARK) {
            return Ok(false);
        }
        let (len, digits, size) = parse(&log[at..]).ok_or_else(|| wrong(self.checked, at))?;
        let start = at.checked_sub(len).filter(|&start| digits_of(&log[start..at]) == digits);
        let start = start.ok_or_else(|| wrong(self.checked, at))?;
        if len > 0 && start != self.checked.unwrap_or(self.start) {
            return Err(wrong(self.checked, start));
        }
        self.check_uncovered(&log[..start])?;
        self.checked = Some(at + size);
        Ok(true)
    }

    /// For a record that is wrong. If a line covers it, the damage may lie anywhere in its stretch.
    #[cold]
    pub(super) fn blame(&self, log: &[u8], cause: &'static str, record: usize) -> Damage {
        let offset = self.check_uncovered(log).map_or_else(|damage| damage.offset, |()| record);
        Damage { cause: cause.into(), offset }
    }

    /// A damaged length can make the next line part of a value, or of what looks like a torn tail.
    /// So look for that line in whatever has been read since the latest one.
    pub(super) fn check_uncovered(&self, log: &[u8]) -> Result<(), Damage> {
        let Some(uncovered) = self.checked.and_then(|checked| log.get(checked..)) else {
            return Ok(());
        };
        let mut lines = memmem::find_iter(uncovered, MARK);
        match lines.any(|at| parse(&uncovered[at..]).is_some_and(|(len, ..)| len == at)) {
            true => Err(wrong(self.checked, 0)),
            false => Ok(()),
        }
    }
}

/// All that comes before the offset is sound.
fn wrong(checked: Option<usize>, line: usize) -> Damage {
    Damage { cause: "the checksum is wrong".into(), offset: checked.unwrap_or(line) }
}
