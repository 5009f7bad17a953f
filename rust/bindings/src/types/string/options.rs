//! The options that SET shares with MSETEX and GETEX: conditions and lifetimes.

use russet_core::codec::numbers::parse_int;
use russet_core::keyspace::{Deadline, Entry};
use russet_core::{Error, Result};

use crate::words::Keyword;

#[derive(Default)]
pub struct Options<'a> {
    pub presence: Presence,
    pub condition: Condition<'a>,
    pub lifetime: Lifetime<'a>,
    pub get: bool,
}

/// The command whose options are read. Each takes some of them.
#[derive(Clone, Copy)]
pub enum Grammar {
    Set,
    Msetex,
    Getex,
}

/// Whether a key must exist.
#[derive(Default, Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    #[default]
    Either,
    Absent,
    Present,
}

/// What a key's string must be.
#[derive(Default, Clone, Copy)]
pub enum Condition<'a> {
    #[default]
    Always,
    Equal(&'a [u8]),
    NotEqual(&'a [u8]),
    DigestEqual(&'a [u8]),
    DigestNotEqual(&'a [u8]),
}

#[derive(Default, Clone, Copy)]
pub enum Lifetime<'a> {
    #[default]
    Unlimited,
    Kept,
    Removed,
    Seconds(&'a [u8]),
    Milliseconds(&'a [u8]),
    UntilSecond(&'a [u8]),
    UntilMillisecond(&'a [u8]),
}

impl<'a> Options<'a> {
    #[inline]
    pub fn parse(words: &[&'a [u8]], grammar: Grammar) -> Result<Self> {
        use Grammar::{Getex, Msetex, Set};
        let (mut options, mut words) = (Self::default(), words.iter());
        while let Some(word) = words.next() {
            let mut operand = || words.next().copied().ok_or(Error::SYNTAX);
            let Self { presence, condition, lifetime, get } = &mut options;
            match (&*Keyword::of(word), grammar) {
                (b"ex", _) => choose(lifetime, Lifetime::Seconds(operand()?))?,
                (b"px", _) => choose(lifetime, Lifetime::Milliseconds(operand()?))?,
                (b"exat", _) => choose(lifetime, Lifetime::UntilSecond(operand()?))?,
                (b"pxat", _) => choose(lifetime, Lifetime::UntilMillisecond(operand()?))?,
                (b"persist", Getex) => choose(lifetime, Lifetime::Removed)?,
                (b"keepttl", Set | Msetex) => choose(lifetime, Lifetime::Kept)?,
                (b"nx", Set | Msetex) => choose(presence, Presence::Absent)?,
                (b"xx", Set | Msetex) => choose(presence, Presence::Present)?,
                (b"get", Set) => *get = true,
                // Redis takes NX or XX after a comparison, but not before one.
                (_, Set) if *presence == Presence::Either => {
                    choose(condition, Condition::on_value(word, operand()?).ok_or(Error::SYNTAX)?)?;
                }
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(options)
    }
}

/// An option may be repeated, but not mixed with another of its group.
fn choose<T: Default>(current: &mut T, choice: T) -> Result<()> {
    use std::mem::discriminant;
    if ![discriminant(&T::default()), discriminant(&choice)].contains(&discriminant(current)) {
        return Err(Error::SYNTAX);
    }
    *current = choice;
    Ok(())
}

impl Presence {
    #[inline]
    pub fn allows(self, exists: bool) -> bool {
        self != if exists { Self::Absent } else { Self::Present }
    }
}

impl<'a> Condition<'a> {
    /// The condition that IFEQ, IFNE, IFDEQ or IFDNE names.
    pub fn on_value(word: &[u8], operand: &'a [u8]) -> Option<Self> {
        let conditions = [
            ("ifeq", Self::Equal(operand)),
            ("ifne", Self::NotEqual(operand)),
            ("ifdeq", Self::DigestEqual(operand)),
            ("ifdne", Self::DigestNotEqual(operand)),
        ];
        let named = conditions.iter().find(|(name, _)| word.eq_ignore_ascii_case(name.as_bytes()));
        named.map(|&(_, condition)| condition)
    }

    #[inline]
    pub fn holds(self, entry: Option<&Entry>) -> Result<bool> {
        let equals = |expected: &[u8]| match entry {
            None => Ok(false),
            Some(entry) => Ok(entry.as_string()?.bytes() == *expected),
        };
        let has_digest = |expected: &[u8]| {
            let Some(entry) = entry else { return Ok(false) };
            let actual = entry.as_string()?.fingerprint();
            if expected.len() != actual.len() {
                return Err(Error::new("ERR must be exactly 16 hexadecimal characters"));
            }
            Ok(expected.eq_ignore_ascii_case(actual.as_bytes()))
        };
        match self {
            Self::Always => Ok(true),
            Self::Equal(expected) => equals(expected),
            Self::NotEqual(expected) => equals(expected).map(|equal| !equal),
            Self::DigestEqual(expected) => has_digest(expected),
            Self::DigestNotEqual(expected) => has_digest(expected).map(|equal| !equal),
        }
    }
}

impl Lifetime<'_> {
    #[inline]
    pub fn deadline(self, now: i64, command: &str) -> Result<Deadline> {
        let (amount, unit, base) = match self {
            Self::Unlimited | Self::Removed => return Ok(Deadline::Never),
            Self::Kept => return Ok(Deadline::Keep),
            Self::Seconds(amount) => (amount, 1000, now),
            Self::Milliseconds(amount) => (amount, 1, now),
            Self::UntilSecond(amount) => (amount, 1000, 0),
            Self::UntilMillisecond(amount) => (amount, 1, 0),
        };
        Some(parse_int(amount).ok_or(Error::NOT_INTEGER)?)
            .filter(|&amount| amount > 0)
            .and_then(|amount| amount.checked_mul(unit)?.checked_add(base))
            .map(Deadline::At)
            .ok_or_else(|| format!("ERR invalid expire time in '{command}' command").into())
    }
}
