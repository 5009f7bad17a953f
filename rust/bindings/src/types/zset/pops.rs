//! Taking members from either end of a sorted set.

use pyo3::prelude::*;
use russet_core::codec::numbers::parse_int;
use russet_core::codec::resp::ReplyWriter;
use russet_core::keyspace::{self as core, Write};
use russet_core::types::Type;
use russet_core::types::zset::SortedSet;
use russet_core::{Error, Result};

use crate::errors::Outcome;
use crate::keyspace::Db;
use crate::reply::Reply;
use crate::strings::Strings;

const BAD_COUNT: Error = Error::new("ERR value is out of range, must be positive");

/// Remove `count` members, which must exist, writing each with its score after `open_pair`.
#[inline]
fn pop(
    zset: &mut Write<SortedSet>,
    highest: bool,
    count: usize,
    out: &mut ReplyWriter,
    open_pair: impl Fn(&mut ReplyWriter),
) -> Result<()> {
    let ranks = if highest { zset.len() - count..zset.len() } else { 0..count };
    for (member, score) in zset.range(ranks.clone(), highest) {
        open_pair(out);
        out.element(member);
        out.double(score);
    }
    out.secure()?;
    if count > 0 {
        zset.edit(if highest { "zpopmax" } else { "zpopmin" }).remove_range(ranks);
        zset.count(count);
    }
    Ok(())
}

/// ZPOPMIN and ZPOPMAX.
#[inline]
pub fn zpop(
    db: &mut core::Db,
    arguments: &[&[u8]],
    highest: bool,
    out: &mut ReplyWriter,
) -> Result<()> {
    let count = match arguments {
        [_] => None,
        [_, count] => {
            Some(parse_int(count).and_then(|n| usize::try_from(n).ok()).ok_or(BAD_COUNT)?)
        }
        _ => return Err(Error::SYNTAX),
    };
    match (db.write::<SortedSet>(arguments[0])?, count) {
        (None, _) => out.array(0),
        (Some(mut zset), None) => pop(&mut zset, highest, 1, out, |out| out.array(2))?,
        (Some(mut zset), Some(count)) => {
            let count = count.min(zset.len());
            out.pairs(count);
            pop(&mut zset, highest, count, out, |out| out.pair())?;
        }
    }
    Ok(())
}

/// Pop from the first key that exists, replying as ZMPOP does or, with no count, as BZPOPMIN.
#[pyfunction]
fn pop_first(
    py: Python,
    db: &Db,
    keys: Strings,
    highest: bool,
    count: Option<usize>,
) -> Outcome<Option<Reply>> {
    let command = if highest { b"ZPOPMAX" } else { b"ZPOPMIN" };
    let mut found = false;
    let reply = db.reply(py, |db, out| {
        for key in keys.iter().map(|key| &**key) {
            let Some(mut zset) = db.write::<SortedSet>(key)? else { continue };
            out.array(if count.is_some() { 2 } else { 3 });
            out.bulk(key);
            if let Some(count) = count.map(|count| count.min(zset.len())) {
                out.array(count);
                pop(&mut zset, highest, count, out, |out| out.array(2))?;
                let mut digits = itoa::Buffer::new();
                zset.record_instead(&[command, key, digits.format(count).as_bytes()]);
            } else {
                pop(&mut zset, highest, 1, out, |_| {})?;
                zset.record_instead(&[command, key]);
            }
            found = true;
            break;
        }
        Ok(())
    })?;
    Ok(found.then_some(reply))
}

crate::types::export!(pop_first);
