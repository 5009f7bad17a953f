//! Integers of 1 to 64 bits at any offset in a string, and BITFIELD's programs over them.

use std::ops::{Range, RangeInclusive};

use smallvec::SmallVec;

use super::{BAD_OFFSET, checked_offset};
use crate::codec::numbers::parse_int;
use crate::types::string::StrBytes;
use crate::{Error, Result};

#[derive(Debug, Clone, Copy)]
pub struct Field {
    offset: usize,
    width: usize,
    signed: bool,
}

/// What a write does with a value that its field cannot hold.
#[derive(Debug, Clone, Copy)]
pub enum Overflow {
    Wrap,
    Saturate,
    Fail,
}

#[derive(Debug, Clone, Copy)]
pub enum Action {
    Get,
    Set(i64, Overflow),
    Increment(i64, Overflow),
}

pub type Program = SmallVec<[(Field, Action); 4]>;

/// Read BITFIELD's subcommands. No field may start beyond `longest` bytes.
pub fn parse_program(mut words: &[&[u8]], longest: usize) -> Result<Program> {
    let is = |word: &[u8], name: &str| word.eq_ignore_ascii_case(name.as_bytes());
    let (mut program, mut overflow) = (Program::new(), Overflow::Wrap);
    loop {
        words = match words {
            [] => return Ok(program),
            [word, policy, rest @ ..] if is(word, "overflow") => {
                let policies = [
                    ("wrap", Overflow::Wrap),
                    ("sat", Overflow::Saturate),
                    ("fail", Overflow::Fail),
                ];
                let named = policies.into_iter().find(|(name, _)| is(policy, name));
                overflow = named.ok_or(Error::new("ERR Invalid OVERFLOW type specified"))?.1;
                rest
            }
            [word, kind, offset, rest @ ..] if is(word, "get") => {
                program.push((Field::parse(kind, offset, longest)?, Action::Get));
                rest
            }
            [word, kind, offset, operand, rest @ ..] if is(word, "set") || is(word, "incrby") => {
                let field = Field::parse(kind, offset, longest)?;
                let action = if is(word, "set") { Action::Set } else { Action::Increment };
                program
                    .push((field, action(parse_int(operand).ok_or(Error::NOT_INTEGER)?, overflow)));
                rest
            }
            _ => return Err(Error::SYNTAX),
        };
    }
}

impl Field {
    /// Read a type such as `i16`, and an offset in bits or, after `#`, in fields.
    fn parse(kind: &[u8], offset: &[u8], longest: usize) -> Result<Self> {
        let (signed, width) = match kind.split_first().map(|(sign, rest)| (sign, parse_int(rest))) {
            Some((b'i', Some(width @ 1..=64))) => (true, width),
            Some((b'u', Some(width @ 1..=63))) => (false, width),
            _ => {
                return Err(Error::new(
                    "ERR Invalid bitfield type. Use something like i16 u8. \
                     Note that u64 is not supported but i64 is.",
                ));
            }
        };
        let offset = match offset {
            [b'#', index @ ..] => parse_int(index).and_then(|index| index.checked_mul(width)),
            _ => parse_int(offset),
        };
        let offset = checked_offset(offset.ok_or(BAD_OFFSET)?, longest)?;
        Ok(Self { offset, width: width as usize, signed })
    }

    /// The bytes that the field touches.
    pub fn span(self) -> Range<usize> {
        self.offset / 8..(self.offset + self.width).div_ceil(8)
    }

    pub fn get(self, bytes: &StrBytes) -> i64 {
        self.in_window().value_in(&self.window(bytes))
    }

    /// Work out an action without changing the string. Gives its reply and, if any bit would change,
    /// the new bytes of the field's span.
    pub fn evaluate(
        self,
        action: Action,
        bytes: &StrBytes,
    ) -> (Option<i64>, Option<SmallVec<[u8; 16]>>) {
        let old = self.window(bytes);
        let mut new = old;
        let reply = self.in_window().apply(action, &mut new);
        (reply, (new != old).then(|| new[..self.span().len()].into()))
    }

    /// The bytes of the field's span, and then zeros.
    fn window(self, bytes: &StrBytes) -> [u8; 16] {
        let mut window = [0; 16];
        bytes.read(self.span().start, &mut window[..self.span().len()]);
        window
    }

    /// The same field, in its window.
    fn in_window(self) -> Self {
        Self { offset: self.offset % 8, ..self }
    }

    fn value_in(self, bytes: &[u8]) -> i64 {
        self.wrap((self.raised(bytes) >> self.shift()) as i128)
    }

    /// Carry out an action on a string that spans the field, and give its reply: the old value of
    /// a set, the new one of an increment, and none if overflow made it fail.
    fn apply(self, action: Action, bytes: &mut [u8]) -> Option<i64> {
        let old = self.value_in(bytes);
        let (wanted, overflow) = match action {
            Action::Get => return Some(old),
            Action::Set(value, overflow) if self.signed => (value.into(), overflow),
            // An unsigned field takes a negative operand for a very large one.
            Action::Set(value, overflow) => ((value as u64).into(), overflow),
            Action::Increment(step, overflow) => (i128::from(old) + i128::from(step), overflow),
        };
        let values = self.values();
        let new = match overflow {
            Overflow::Saturate => wanted.clamp(*values.start(), *values.end()) as i64,
            Overflow::Fail if !values.contains(&wanted) => return None,
            _ => self.wrap(wanted),
        };
        let flipped = u128::from((old ^ new) as u64 & (u64::MAX >> (64 - self.width)));
        let window = self.raised(bytes) ^ (flipped << self.shift());
        bytes[self.span()].copy_from_slice(&window.to_be_bytes()[..self.span().len()]);
        Some(if matches!(action, Action::Set(..)) { old } else { new })
    }

    fn values(self) -> RangeInclusive<i128> {
        let lowest = if self.signed { -(1 << (self.width - 1)) } else { 0 };
        lowest..=lowest + (1 << self.width) - 1
    }

    fn wrap(self, value: i128) -> i64 {
        let unused = 64 - self.width;
        let raised = (value as u64) << unused;
        if self.signed { raised as i64 >> unused } else { (raised >> unused) as i64 }
    }

    /// The field's bytes, at the top of a number.
    fn raised(self, bytes: &[u8]) -> u128 {
        let Range { start, end } = self.span();
        let present = &bytes[start.min(bytes.len())..end.min(bytes.len())];
        let mut window = [0; 16];
        window[..present.len()].copy_from_slice(present);
        u128::from_be_bytes(window)
    }

    /// How far the field lies from the bottom of its window.
    fn shift(self) -> usize {
        128 - self.offset % 8 - self.width
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::types::bitmap;

    proptest! {
        #![proptest_config(crate::testing::seeded(500))]

        #[test]
        fn a_write_changes_its_own_bits_and_no_others(
            before in any::<[u8; 12]>(),
            (offset, width) in (0..32usize, 1..=64usize),
            value in any::<i64>(),
        ) {
            let mut after = before;
            Field { offset, width, signed: true }.apply(Action::Set(value, Overflow::Wrap), &mut after);
            for bit in 0..96 {
                let expected = match (offset..offset + width).contains(&bit) {
                    true => (value >> (offset + width - 1 - bit)) & 1 == 1,
                    false => bitmap::get_in_page(&before, bit),
                };
                prop_assert_eq!(bitmap::get_in_page(&after, bit), expected);
            }
        }
    }
}
