//! INCREX: a sum that must stay within bounds, and a change of deadline that goes with it.

use russet_core::codec::extended_float::ExtendedFloat;
use russet_core::codec::numbers::parse_int;
use russet_core::codec::resp::ReplyWriter;
use russet_core::keyspace::{Db, Deadline, Entry, Intent};
use russet_core::structures::Element;
use russet_core::types::string::StrRef;
use russet_core::{Error, Result};

use super::options::Lifetime;
use super::{STRING, expire_at_once, record_assignment, string_at};
use crate::words::Keyword;

#[derive(Default)]
struct Options<'a> {
    step: Option<Step>,
    /// The bounds are read once the type of the step is known.
    lower: Option<&'a [u8]>,
    upper: Option<&'a [u8]>,
    saturates: bool,
    lifetime: Option<Lifetime<'a>>,
    /// ENX: a key that has a deadline keeps it.
    keeps_deadline: bool,
}

#[derive(Clone, Copy)]
enum Step {
    Int(i64),
    Float(ExtendedFloat),
}

trait Number: Copy + PartialOrd {
    const ZERO: Self;
    const EVENT: &str;
    /// What a word is said not to be, if it does not parse.
    const DESCRIPTION: &str;
    const STEP_TOO_LARGE: Error;

    fn extremes() -> (Self, Self);
    fn parse(word: &[u8]) -> Option<Self>;
    fn stored(string: StrRef) -> Result<Self>;
    fn plus(self, other: Self) -> Option<Self>;
    fn minus(self, other: Self) -> Option<Self>;
    fn with_element(self, store: impl FnOnce(Element));
}

impl Number for i64 {
    const ZERO: Self = 0;
    const EVENT: &str = "incrby";
    const DESCRIPTION: &str = "an integer or out of range";
    const STEP_TOO_LARGE: Error = Error::new("ERR applied increment would overflow");

    fn extremes() -> (Self, Self) {
        (Self::MIN, Self::MAX)
    }

    fn parse(word: &[u8]) -> Option<Self> {
        parse_int(word)
    }

    fn stored(string: StrRef) -> Result<Self> {
        string.as_int().ok_or(Error::NOT_INTEGER)
    }

    fn plus(self, other: Self) -> Option<Self> {
        self.checked_add(other)
    }

    fn minus(self, other: Self) -> Option<Self> {
        self.checked_sub(other)
    }

    fn with_element(self, store: impl FnOnce(Element)) {
        store(Element::Int(self));
    }
}

impl Number for ExtendedFloat {
    const ZERO: Self = Self::ZERO;
    const EVENT: &str = "incrbyfloat";
    const DESCRIPTION: &str = "a valid float";
    const STEP_TOO_LARGE: Error = Error::new("ERR applied increment would be Infinity");

    fn extremes() -> (Self, Self) {
        (Self::ZERO - Self::largest(), Self::largest())
    }

    fn parse(word: &[u8]) -> Option<Self> {
        Self::parse(word)
    }

    fn stored(string: StrRef) -> Result<Self> {
        let number = Self::parse(&string.joined()?).ok_or(Error::NOT_FLOAT)?;
        number.is_finite().then_some(number).ok_or(Error::new("ERR value cannot be Infinity"))
    }

    fn plus(self, other: Self) -> Option<Self> {
        Some(self + other).filter(|sum| sum.is_finite())
    }

    fn minus(self, other: Self) -> Option<Self> {
        Some(self - other).filter(|difference| difference.is_finite())
    }

    fn with_element(self, store: impl FnOnce(Element)) {
        store(Element::Bytes(&self.to_text()));
    }
}

#[inline]
fn operand<N: Number>(word: &[u8], name: &str) -> Result<N> {
    N::parse(word).ok_or_else(|| format!("ERR {name} is not {}", N::DESCRIPTION).into())
}

impl<'a> Options<'a> {
    /// Unlike SET's, none may be repeated.
    #[inline]
    fn parse(words: &[&'a [u8]]) -> Result<Self> {
        let (mut options, mut words) = (Self::default(), words.iter());
        while let Some(word) = words.next() {
            let mut next = || words.next().copied().ok_or(Error::SYNTAX);
            let Self { step, lower, upper, saturates, lifetime, keeps_deadline } = &mut options;
            match &*Keyword::of(word) {
                b"byint" if step.is_none() => {
                    *step = Some(Step::Int(operand(next()?, "Increment")?))
                }
                b"byfloat" if step.is_none() => {
                    let amount: ExtendedFloat = operand(next()?, "Increment")?;
                    if !amount.is_finite() {
                        return Err(Error::new("ERR BYFLOAT increment cannot be Infinity"));
                    }
                    *step = Some(Step::Float(amount));
                }
                b"lbound" if lower.is_none() => *lower = Some(next()?),
                b"ubound" if upper.is_none() => *upper = Some(next()?),
                b"saturate" if !*saturates => *saturates = true,
                b"enx" if !*keeps_deadline && !matches!(lifetime, Some(Lifetime::Removed)) => {
                    *keeps_deadline = true;
                }
                _ if lifetime.is_some() => return Err(Error::SYNTAX),
                b"persist" if !*keeps_deadline => *lifetime = Some(Lifetime::Removed),
                b"ex" => *lifetime = Some(Lifetime::Seconds(next()?)),
                b"px" => *lifetime = Some(Lifetime::Milliseconds(next()?)),
                b"exat" => *lifetime = Some(Lifetime::UntilSecond(next()?)),
                b"pxat" => *lifetime = Some(Lifetime::UntilMillisecond(next()?)),
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(options)
    }

    #[inline]
    fn bounds<N: Number>(&self) -> Result<(N, N)> {
        let (least, most) = N::extremes();
        let lower = self.lower.map_or(Ok(least), |word| operand(word, "LBOUND"))?;
        let upper = self.upper.map_or(Ok(most), |word| operand(word, "UBOUND"))?;
        if lower > upper {
            return Err(Error::new("ERR LBOUND can't be greater than UBOUND"));
        }
        Ok((lower, upper))
    }

    #[inline]
    fn deadline(&self, now: i64) -> Result<Deadline> {
        match self.lifetime {
            Some(lifetime) => lifetime.deadline(now, "increx"),
            None if self.keeps_deadline => Err(Error::new("ERR ENX flag requires an expiration")),
            None => Ok(Deadline::Keep),
        }
    }
}

#[inline]
fn add<N: Number>(db: &mut Db, key: &[u8], step: N, options: &Options) -> Result<[N; 2]> {
    let ((lower, upper), until) = (options.bounds::<N>()?, options.deadline(db.now())?);
    let found = db.find(key, Intent::Write);
    let old = string_at(db, found)?.map_or(Ok(N::ZERO), N::stored)?;
    let new = match old.plus(step) {
        Some(sum) if lower <= sum && sum <= upper => sum,
        _ if !options.saturates => return Ok([old, N::ZERO]),
        Some(sum) if sum > upper => upper,
        None if step >= N::ZERO => upper,
        _ => lower,
    };
    let added = new.minus(old).ok_or(N::STEP_TOO_LARGE)?;
    let is_kept = options.keeps_deadline && found.and_then(|at| db.table().deadline(at)).is_some();
    match if is_kept { Deadline::Keep } else { until } {
        Deadline::At(time) if db.is_due(time) => expire_at_once(db, key),
        until => new.with_element(|value| store(db, found, key, value, until, N::EVENT)),
    }
    Ok([new, added])
}

#[inline]
fn store(
    db: &mut Db,
    found: Option<usize>,
    key: &[u8],
    value: Element,
    until: Deadline,
    event: &str,
) {
    let position = db.put(found, Entry::string(key, value), Deadline::Keep);
    db.notify(STRING, event, key);
    let dirty = db.context.changes.dirty;
    match until {
        Deadline::At(time) => db.set_deadline(position, Some(time)),
        Deadline::Never if db.table().deadline(position).is_some() => {
            db.set_deadline(position, None)
        }
        _ => {}
    }
    db.context.changes.dirty = dirty; // The number and its deadline count as one change.
    if db.context.effects.is_enabled() {
        record_assignment(db, key, &value.bytes(), until);
    }
}

/// Replies with the key's number afterwards, and how much was added to it.
pub fn increx(db: &mut Db, arguments: &[&[u8]], out: &mut ReplyWriter) -> Result<()> {
    let (key, options) = (arguments[0], Options::parse(&arguments[1..])?);
    out.array(2);
    match options.step.unwrap_or(Step::Int(1)) {
        Step::Int(step) => add(db, key, step, &options)?.into_iter().for_each(|it| out.int(it)),
        Step::Float(step) => {
            add(db, key, step, &options)?.iter().for_each(|it| out.double_text(&it.to_text()));
        }
    }
    Ok(())
}
