//! The sparse encoding: runs of equal registers, which must add up to all of them.
//!
//! ```text
//! 00llllll            l + 1 empty registers
//! 01llllll llllllll   l + 1 empty registers
//! 1rrrrrll            l + 1 registers of rank r + 1
//! ```

use std::ops::Range;

use smallvec::SmallVec;

use super::{CORRUPT, HEADER, REGISTERS};
use crate::Result;

pub const EMPTY: [u8; 2] = [0x7f, 0xff];
const HIGHEST_RANK: u8 = 32;
const LONGEST_RANKED: usize = 4;

pub enum Raised {
    Done,
    AlreadyAsHigh,
    NeedsDense,
}

#[derive(Clone, Copy)]
struct Run {
    rank: u8,
    len: usize,
    /// The bytes of its opcode.
    size: usize,
}

impl Run {
    #[inline]
    fn read(opcodes: &[u8]) -> Option<Self> {
        let (rank, len, size) = match *opcodes {
            [byte @ 0x80..=0xff, ..] => (((byte >> 2) & 31) + 1, u16::from(byte & 3), 1),
            [byte @ 0..=0x3f, ..] => (0, byte.into(), 1),
            [high, low, ..] => (0, u16::from_be_bytes([high & 63, low]), 2),
            _ => return None,
        };
        Some(Self { rank, len: usize::from(len) + 1, size })
    }
}

fn encode(runs: &[(u8, usize)]) -> SmallVec<[u8; 8]> {
    let mut opcodes = SmallVec::new();
    for &(rank, len) in runs {
        match (rank, len) {
            (_, 0) => {}
            (0, ..=64) => opcodes.push(len as u8 - 1),
            (0, _) => opcodes.extend((0x4000 | (len as u16 - 1)).to_be_bytes()),
            _ => opcodes.push(0x80 | ((rank - 1) << 2) | (len as u8 - 1)),
        }
    }
    opcodes
}

/// Each run, with where its opcode starts.
fn runs(opcodes: &[u8]) -> impl Iterator<Item = (usize, Run)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let run = Run::read(&opcodes[next..])?;
        next += run.size;
        Some((next - run.size, run))
    })
}

/// Visit each run's indexes and rank. No index is out of range, even in a corrupt string.
pub fn for_each_run(opcodes: &[u8], mut visit: impl FnMut(Range<usize>, u8)) -> Result<()> {
    let (mut index, mut consumed) = (0, 0);
    for (_, run) in runs(opcodes) {
        if index + run.len > REGISTERS {
            break;
        }
        visit(index..index + run.len, run.rank);
        index += run.len;
        consumed += run.size;
    }
    if (index, consumed) == (REGISTERS, opcodes.len()) { Ok(()) } else { Err(CORRUPT) }
}

pub fn describe(opcodes: &[u8]) -> String {
    let words = runs(opcodes).map(|(_, Run { rank, len, size })| match (rank, size) {
        (0, 1) => format!("z:{len}"),
        (0, _) => format!("Z:{len}"),
        _ => format!("v:{rank},{len}"),
    });
    words.collect::<Vec<_>>().join(" ")
}

/// Raise a register of a whole string, header included, if that leaves it within `longest` bytes.
pub fn raise(string: &mut Vec<u8>, index: usize, rank: u8, longest: usize) -> Result<Raised> {
    if rank > HIGHEST_RANK {
        return Ok(Raised::NeedsDense);
    }
    let (mut before, mut previous) = (index, HEADER);
    let found = runs(&string[HEADER..]).find(|&(at, run)| {
        let holds_index = before < run.len;
        if !holds_index {
            (before, previous) = (before - run.len, HEADER + at);
        }
        holds_index
    });
    let (at, run) = found.ok_or(CORRUPT)?;
    if run.rank >= rank {
        return Ok(Raised::AlreadyAsHigh);
    }
    let pieces = encode(&[(run.rank, before), (rank, 1), (run.rank, run.len - before - 1)]);
    if pieces.len() > run.size && string.len() + pieces.len() - run.size > longest {
        return Ok(Raised::NeedsDense);
    }
    string.splice(HEADER + at..HEADER + at + run.size, pieces);
    join_neighbours(string, previous);
    Ok(Raised::Done)
}

/// Join runs of one rank near an edit. Five steps pass the run before it, its three pieces and
/// the run after it.
fn join_neighbours(string: &mut Vec<u8>, mut at: usize) {
    for _ in 0..5 {
        let Some(run) = Run::read(&string[at..]) else { return };
        match Run::read(&string[at + run.size..]) {
            Some(next)
                if run.rank > 0
                    && next.rank == run.rank
                    && run.len + next.len <= LONGEST_RANKED =>
            {
                string.splice(at..at + 2, encode(&[(run.rank, run.len + next.len)]));
            }
            _ => at += run.size,
        }
    }
}
