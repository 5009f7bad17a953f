//! The options of XADD and XTRIM.

use russet_core::codec::numbers::parse_int;
use russet_core::types::Limits;
use russet_core::types::stream::{NewId, References, StreamId, Threshold, Trim};
use russet_core::{Error, Result};

use super::at_most;
use crate::words::Keyword;

/// What XADD is asked to do.
pub struct Addition<'a> {
    pub id: NewId,
    /// Names and values in turn.
    pub fields: &'a [&'a [u8]],
    pub may_create: bool,
    pub trim: Option<Trim>,
    /// The producer, and its ID for the request unless that is to be derived from the fields.
    pub origin: Option<(&'a [u8], Option<&'a [u8]>)>,
}

#[derive(Default)]
struct TrimOptions {
    threshold: Option<Threshold>,
    approximate: bool,
    limit: Option<i64>,
    references: Option<References>,
}

#[cold]
fn syntax_error(reason: &str) -> Error {
    format!("ERR syntax error, {reason}").into()
}

/// The rule that `KEEPREF`, `DELREF` or `ACKED` names, in lower case.
#[inline]
pub fn rule_named(word: &[u8]) -> Option<References> {
    match word {
        b"keepref" => Some(References::Keep),
        b"delref" => Some(References::Delete),
        b"acked" => Some(References::Respect),
        _ => None,
    }
}

#[inline]
fn not_negative(word: &[u8], option: &str) -> Result<i64> {
    match parse_int(word).ok_or(Error::NOT_INTEGER)? {
        ..0 => Err(format!("ERR The {option} argument must be >= 0.").into()),
        number => Ok(number),
    }
}

impl TrimOptions {
    /// If `word` is one of these options, read its operands and give the words after them.
    #[inline]
    fn read<'a>(&mut self, word: &[u8], rest: &'a [&'a [u8]]) -> Result<Option<&'a [&'a [u8]]>> {
        Ok(Some(match (word, rest) {
            (b"maxlen" | b"minid", [first, after @ ..]) => {
                if self.threshold.is_some() {
                    let reason = "MAXLEN and MINID options at the same time are not compatible";
                    return Err(syntax_error(reason));
                }
                let (operand, after) = match (*first, after) {
                    (b"~" | b"=", [operand, after @ ..]) => (operand, after),
                    _ => (first, after),
                };
                self.approximate = *first == b"~";
                self.threshold = Some(match word {
                    b"maxlen" => Threshold::MaxLen(not_negative(operand, "MAXLEN")? as usize),
                    _ => Threshold::MinId(StreamId::parse(operand)?),
                });
                after
            }
            (b"limit", [operand, after @ ..]) => {
                self.limit = Some(not_negative(operand, "LIMIT")?);
                after
            }
            _ if self.references.is_none() && rule_named(word).is_some() => {
                self.references = rule_named(word);
                rest
            }
            _ => return Ok(None),
        }))
    }

    /// With no LIMIT, an approximate trim removes about a hundred nodes at most.
    #[inline]
    fn finish(self, limits: &Limits, is_replaying: bool) -> Result<Option<Trim>> {
        let Self { threshold, approximate, limit, references } = self;
        let limit = match (limit, limits.stream_node_max_entries) {
            (Some(1..), _) if threshold.is_none() => {
                let reason = "LIMIT cannot be used without specifying a trimming strategy";
                return Err(syntax_error(reason));
            }
            // Redis records an approximate trim as an exact one, and leaves its LIMIT in.
            (Some(_), _) if !approximate && !is_replaying => {
                return Err(syntax_error("LIMIT cannot be used without the special ~ option"));
            }
            _ if !approximate => usize::MAX,
            (Some(limit), _) => at_most(limit),
            (None, 0) => 10_000,
            (None, per_node) => per_node.saturating_mul(100).min(1_000_000),
        };
        let references = references.unwrap_or(References::Keep);
        Ok(threshold.map(|threshold| Trim { threshold, approximate, limit, references }))
    }
}

/// Read what follows XTRIM's key.
pub fn parse_trim<'a>(
    mut words: &'a [&'a [u8]],
    limits: &Limits,
    is_replaying: bool,
) -> Result<Trim> {
    let mut options = TrimOptions::default();
    while let [word, rest @ ..] = words {
        words = options.read(&Keyword::of(word), rest)?.ok_or(Error::SYNTAX)?;
    }
    // With no threshold, that is the fault, and not a LIMIT of 0.
    options.limit.take_if(|limit| *limit == 0 && options.threshold.is_none());
    let trim = options.finish(limits, is_replaying)?;
    trim.ok_or_else(|| syntax_error("XTRIM must be called with a trimming strategy"))
}

impl<'a> Addition<'a> {
    /// Read what follows XADD's key.
    #[inline]
    pub fn parse(mut words: &'a [&'a [u8]], limits: &Limits, is_replaying: bool) -> Result<Self> {
        let (mut trim, mut may_create, mut origin) = (TrimOptions::default(), true, None);
        let mut id = NewId::Next;
        while let [word, rest @ ..] = words {
            words = match (&*Keyword::of(word), rest) {
                (b"*", _) => break,
                (b"nomkstream", _) => {
                    may_create = false;
                    rest
                }
                (b"idmp", [producer, request, after @ ..]) => {
                    origin = checked_origin(origin.is_some(), producer, Some(request))?.into();
                    after
                }
                (b"idmpauto", [producer, after @ ..]) => {
                    origin = checked_origin(origin.is_some(), producer, None)?.into();
                    after
                }
                (keyword, _) if let Some(after) = trim.read(keyword, rest)? => after,
                _ => {
                    id = NewId::parse(word)?;
                    break;
                }
            };
        }
        // A log or a master gives the ID that was generated.
        if origin.is_some() && id != NewId::Next && !is_replaying {
            return Err(syntax_error("IDMP/IDMPAUTO can be used only with auto-generated IDs"));
        }
        let trim = trim.finish(limits, is_replaying)?;
        if words.len() < 3 || words.len().is_multiple_of(2) {
            return Err(Error::new("ERR wrong number of arguments for 'xadd' command"));
        }
        if id == NewId::Exact(StreamId::MIN) {
            return Err(Error::new("ERR The ID specified in XADD must be greater than 0-0"));
        }
        Ok(Self { id, fields: &words[1..], may_create, trim, origin })
    }
}

#[inline]
fn checked_origin<'a>(
    is_second: bool,
    producer: &'a [u8],
    request: Option<&'a [u8]>,
) -> Result<(&'a [u8], Option<&'a [u8]>)> {
    Err(syntax_error(match (producer, request) {
        _ if is_second => "IDMP/IDMPAUTO specified multiple times",
        ([], None) => "IDMPAUTO requires a non-empty producer ID",
        ([], Some(_)) => "IDMP requires a non-empty producer ID",
        (_, Some([])) => "IDMP requires a non-empty idempotent ID",
        _ => return Ok((producer, request)),
    }))
}
