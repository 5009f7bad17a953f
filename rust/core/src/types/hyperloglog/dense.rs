//! The dense encoding: six bits a register, lowest bits first, so four to every three bytes.

use super::REGISTERS;

pub const GROUPS: usize = REGISTERS / 4;
pub const LEN: usize = GROUPS * 3;

#[inline(always)]
pub fn unpack([a, b, c]: [u8; 3]) -> [u8; 4] {
    [a & 63, (a >> 6) | ((b & 15) << 2), (b >> 4) | ((c & 3) << 4), c >> 2]
}

#[inline(always)]
pub fn pack([a, b, c, d]: [u8; 4]) -> [u8; 3] {
    [a | (b << 6), (b >> 2) | (c << 4), (c >> 4) | (d << 2)]
}

#[inline]
pub fn get(body: &[u8], index: usize) -> u8 {
    unpack(body.as_chunks().0[index / 4])[index % 4]
}

/// Raise a register to `rank`, and say whether it was lower.
#[inline]
pub fn raise(body: &mut [u8], index: usize, rank: u8) -> bool {
    let group = &mut body.as_chunks_mut().0[index / 4];
    let mut ranks = unpack(*group);
    let is_lower = ranks[index % 4] < rank;
    if is_lower {
        ranks[index % 4] = rank;
        *group = pack(ranks);
    }
    is_lower
}
