//! The few handlers that are hot enough to be written in Rust. None has a Python twin.

use russet_core::codec::numbers::parse_int;
use russet_core::codec::resp::ReplyWriter;
use russet_core::keyspace::{Db, Deadline, Entry, EventClass, Intent};
use russet_core::types::string::digest;
use russet_core::types::{Element, Kind};
use russet_core::{Error, Result};

/// Takes the arguments after the command's name, whose number has been checked.
pub type Handler = fn(&mut Db, &[&[u8]], &mut ReplyWriter) -> Result<()>;

pub fn handler(name: &str) -> Option<Handler> {
    Some(match name {
        "get" => get,
        "set" => set,
        _ => return None,
    })
}

fn get(db: &mut Db, arguments: &[&[u8]], out: &mut ReplyWriter) -> Result<()> {
    out.element_or_null(db.string(arguments[0], Intent::Read)?.map(|string| string.element));
    Ok(())
}

fn set(db: &mut Db, arguments: &[&[u8]], out: &mut ReplyWriter) -> Result<()> {
    let (key, value) = (arguments[0], arguments[1]);
    let options = SetOptions::parse(&arguments[2..])?;
    let deadline = options.lifetime.deadline(db.now())?;
    if options.get {
        get(db, arguments, out)?;
    }
    let found = db.find(key, Intent::Write);
    let allowed = options.condition.holds(found.map(|position| db.table().entry(position)))?;
    match (options.get, allowed) {
        (true, _) => {}
        (false, true) => out.ok(),
        (false, false) => out.null(),
    }
    if !allowed {
        return Ok(());
    }
    if matches!(deadline, Deadline::At(time) if db.is_due(time)) {
        if db.remove(key) {
            db.record_instead(&[b"DEL", key]);
        }
        return Ok(());
    }
    db.put(found, Entry::string(key, Element::parse(value)), deadline);
    db.notify(EventClass::of(Kind::String), "set", key);
    match deadline {
        Deadline::At(time) => {
            db.notify(EventClass::GENERIC, "expire", key);
            let mut digits = itoa::Buffer::new();
            db.record_instead(&[b"SET", key, value, b"PXAT", digits.format(time).as_bytes()]);
        }
        Deadline::Keep => db.record_instead(&[b"SET", key, value, b"KEEPTTL"]),
        Deadline::Never if arguments.len() > 2 => db.record_instead(&[b"SET", key, value]),
        Deadline::Never => {}
    }
    Ok(())
}

#[derive(Default)]
struct SetOptions<'a> {
    condition: Condition<'a>,
    lifetime: Lifetime<'a>,
    get: bool,
}

#[derive(Default, Clone, Copy)]
pub enum Condition<'a> {
    #[default]
    Always,
    Absent,
    Present,
    Equal(&'a [u8]),
    NotEqual(&'a [u8]),
    DigestEqual(&'a [u8]),
    DigestNotEqual(&'a [u8]),
}

#[derive(Default, Clone, Copy)]
enum Lifetime<'a> {
    #[default]
    Unlimited,
    Kept,
    Seconds(&'a [u8]),
    Milliseconds(&'a [u8]),
    UntilSecond(&'a [u8]),
    UntilMillisecond(&'a [u8]),
}

impl<'a> SetOptions<'a> {
    #[inline]
    fn parse(words: &[&'a [u8]]) -> Result<Self> {
        let (mut options, mut words) = (Self::default(), words.iter());
        while let Some(word) = words.next() {
            let mut operand = || words.next().copied().ok_or(Error::SYNTAX);
            let mut lower = [0; 7];
            let lower = lower.get_mut(..word.len()).ok_or(Error::SYNTAX)?;
            lower.copy_from_slice(word);
            lower.make_ascii_lowercase();
            let Self { condition, lifetime, get } = &mut options;
            match &*lower {
                b"get" => *get = true,
                b"nx" => choose(condition, Condition::Absent)?,
                b"xx" => choose(condition, Condition::Present)?,
                b"ifeq" => choose(condition, Condition::Equal(operand()?))?,
                b"ifne" => choose(condition, Condition::NotEqual(operand()?))?,
                b"ifdeq" => choose(condition, Condition::DigestEqual(operand()?))?,
                b"ifdne" => choose(condition, Condition::DigestNotEqual(operand()?))?,
                b"keepttl" => choose(lifetime, Lifetime::Kept)?,
                b"ex" => choose(lifetime, Lifetime::Seconds(operand()?))?,
                b"px" => choose(lifetime, Lifetime::Milliseconds(operand()?))?,
                b"exat" => choose(lifetime, Lifetime::UntilSecond(operand()?))?,
                b"pxat" => choose(lifetime, Lifetime::UntilMillisecond(operand()?))?,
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

impl Condition<'_> {
    #[inline]
    pub fn holds(self, entry: Option<&Entry>) -> Result<bool> {
        let equals = |expected: &[u8]| match entry {
            None => Ok(false),
            Some(entry) => Ok(*entry.as_string()?.bytes() == *expected),
        };
        let has_digest = |expected: &[u8]| {
            let Some(entry) = entry else { return Ok(false) };
            let actual = digest(&entry.as_string()?.bytes());
            if expected.len() != actual.len() {
                return Err(Error::new("ERR must be exactly 16 hexadecimal characters"));
            }
            Ok(expected.eq_ignore_ascii_case(actual.as_bytes()))
        };
        match self {
            Self::Always => Ok(true),
            Self::Absent => Ok(entry.is_none()),
            Self::Present => Ok(entry.is_some()),
            Self::Equal(expected) => equals(expected),
            Self::NotEqual(expected) => equals(expected).map(|equal| !equal),
            Self::DigestEqual(expected) => has_digest(expected),
            Self::DigestNotEqual(expected) => has_digest(expected).map(|equal| !equal),
        }
    }
}

impl Lifetime<'_> {
    #[inline]
    fn deadline(self, now: i64) -> Result<Deadline> {
        let (amount, unit, base) = match self {
            Self::Unlimited => return Ok(Deadline::Never),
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
            .ok_or(Error::new("ERR invalid expire time in 'set' command"))
    }
}
