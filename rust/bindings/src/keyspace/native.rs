//! The few handlers that are hot enough to be written in Rust. None has a Python twin.

use russet_core::codec::resp::ReplyWriter;
use russet_core::keyspace::{Db, Deadline, Intent};
use russet_core::types::list::End;
use russet_core::{Error, Result};

use crate::types::string::options::{Condition, Grammar, Options};
use crate::types::string::{add_to_integer, assign, bounded};
use crate::types::{array, hash, list, zset};

/// Takes the arguments after the command's name, whose number has been checked.
pub type Handler = fn(&mut Db, &[&[u8]], &mut ReplyWriter) -> Result<()>;

pub fn handler(name: &str) -> Option<Handler> {
    Some(match name {
        "get" => get,
        "set" => set,
        "incr" => incr,
        "increx" => bounded::increx,
        "hset" => hset,
        "lpush" => |db, arguments, out| push(db, arguments, End::Front, out),
        "rpush" => |db, arguments, out| push(db, arguments, End::Back, out),
        "zadd" => zset::zadd,
        "zpopmin" => |db, arguments, out| zset::zpop(db, arguments, false, out),
        "zpopmax" => |db, arguments, out| zset::zpop(db, arguments, true, out),
        "arset" => array::arset,
        "arinsert" => array::arinsert,
        "arring" => array::arring,
        _ => return None,
    })
}

fn get(db: &mut Db, arguments: &[&[u8]], out: &mut ReplyWriter) -> Result<()> {
    out.string_or_null(db.string(arguments[0], Intent::Read)?);
    Ok(())
}

fn set(db: &mut Db, arguments: &[&[u8]], out: &mut ReplyWriter) -> Result<()> {
    let (key, value) = (arguments[0], arguments[1]);
    let options = Options::parse(&arguments[2..], Grammar::Set)?;
    let deadline = options.lifetime.deadline(db.now(), "set")?;
    if options.get {
        get(db, arguments, out).and_then(|()| out.check())?;
    }
    let found = db.find(key, Intent::Write);
    let mut allowed = options.presence.allows(found.is_some());
    if allowed && !matches!(options.condition, Condition::Always) {
        db.context.stats.keyspace_hits += u64::from(found.is_some());
        allowed = options.condition.holds(found.map(|position| db.table().entry(position)))?;
    }
    match (options.get, allowed) {
        (true, _) => {}
        (false, true) => out.ok(),
        (false, false) => out.null(),
    }
    if allowed {
        assign(db, found, key, value, deadline);
        if deadline == Deadline::Never && arguments.len() > 2 {
            db.record_instead(&[b"SET", key, value]);
        }
    }
    Ok(())
}

fn incr(db: &mut Db, arguments: &[&[u8]], out: &mut ReplyWriter) -> Result<()> {
    add_to_integer(db, arguments[0], 1).map(|sum| out.int(sum))
}

fn hset(db: &mut Db, arguments: &[&[u8]], out: &mut ReplyWriter) -> Result<()> {
    let (pairs, []) = arguments[1..].as_chunks() else {
        return Err(Error::new("ERR wrong number of arguments for 'hset' command"));
    };
    hash::set_fields(db, arguments[0], pairs).map(|added| out.int(added as i64))
}

#[inline]
fn push(db: &mut Db, arguments: &[&[u8]], end: End, out: &mut ReplyWriter) -> Result<()> {
    list::push_items(db, arguments[0], &arguments[1..], end, true).map(|len| out.int(len as i64))
}
