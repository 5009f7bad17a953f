//! The cells of sketches: arrays of a size that a client chose, and their chunks in a dump.
//!
//! A dump, as BF.SCANDUMP and CF.SCANDUMP give it, is a header and then the bytes of a filter's
//! arrays, end to end. A *cursor* is one more than an offset in those bytes. A chunk lies within one
//! array, and comes with the cursor of its end.

use super::{PagedBytes, PagedVec};
use crate::platform::physical_memory;
use crate::{Error, Result, room};

const LONGEST_CHUNK: usize = 16 << 20;

/// Whether so many bytes could ever be resident. A system that overcommits would grant more, and
/// kill the process once they were used.
pub fn could_fit(bytes: u64) -> bool {
    bytes <= room::LARGE_BLOCK as u64 || bytes <= physical_memory().min(isize::MAX as u64)
}

pub fn zeroed<T: Clone + Default, const N: usize>(
    len: u64,
    too_large: Error,
) -> Result<PagedVec<T, N>> {
    let bytes = len.saturating_mul(size_of::<T>() as u64);
    if !could_fit(bytes) {
        return Err(too_large);
    }
    room::claim(bytes as usize)?;
    Ok(PagedVec::filled(T::default(), len as usize))
}

/// Why a chunk has no place in a filter.
#[derive(Debug, PartialEq, Eq)]
pub enum Misplaced {
    BadCursor,
    Outside,
    TooLong,
}

/// The number of an array, and an offset in it.
#[derive(Debug, Clone, Copy)]
pub struct Place(usize, usize);

/// A filter that is dumped in chunks.
pub trait Chunked {
    fn header(&self) -> Vec<u8>;

    fn array(&self, number: usize) -> Option<&PagedBytes>;

    fn array_mut(&mut self, number: usize) -> &mut PagedBytes;

    /// The chunk at a cursor, which is the header at 0, with the cursor from which to go on.
    fn chunk(&self, cursor: i64) -> Result<Option<(i64, Vec<u8>)>> {
        if cursor == 0 {
            return Ok(Some((1, self.header())));
        }
        let Some((array, Place(_, start))) = locate(self, cursor) else { return Ok(None) };
        let len = LONGEST_CHUNK.min(array.len() - start);
        room::fits(3 * len)?;
        let chunk = array.slices(start..start + len).collect::<Vec<_>>().concat();
        Ok(Some((cursor + len as i64, chunk)))
    }

    /// Where a chunk belongs, given the cursor that came with it.
    fn place_of(&self, cursor: i64, chunk: &[u8]) -> Result<Place, Misplaced> {
        if cursor < chunk.len().max(1) as i64 {
            return Err(Misplaced::BadCursor);
        }
        let (array, place) = locate(self, cursor - chunk.len() as i64).ok_or(Misplaced::Outside)?;
        if place.1 + chunk.len() > array.len() { Err(Misplaced::TooLong) } else { Ok(place) }
    }

    fn load_chunk(&mut self, Place(number, start): Place, chunk: &[u8]) {
        self.array_mut(number).write(start, chunk);
    }
}

fn locate(filter: &(impl Chunked + ?Sized), cursor: i64) -> Option<(&PagedBytes, Place)> {
    let mut place = Place(0, usize::try_from(cursor).ok()?.checked_sub(1)?);
    loop {
        let array = filter.array(place.0)?;
        match place.1.checked_sub(array.len()) {
            Some(beyond) => place = Place(place.0 + 1, beyond),
            None => return Some((array, place)),
        }
    }
}

/// Takes little-endian fields off the front of a header.
pub struct Fields<'a>(pub &'a [u8]);

impl Fields<'_> {
    /// An unsigned number of `WIDTH` bytes.
    pub fn number<const WIDTH: usize>(&mut self) -> Option<u64> {
        let (field, rest) = self.0.split_first_chunk::<WIDTH>()?;
        self.0 = rest;
        Some(field.iter().rfold(0, |number, &byte| (number << 8) | u64::from(byte)))
    }

    pub fn double(&mut self) -> Option<f64> {
        self.number::<8>().map(f64::from_bits)
    }
}

/// Append fields as [`Fields`] reads them, each given with its width.
pub fn write_fields(header: &mut Vec<u8>, fields: &[(u64, usize)]) {
    fields.iter().for_each(|(number, width)| header.extend(&number.to_le_bytes()[..*width]));
}
