//! The JSON functions that handlers call.
//!
//! With a JSONPath, a reply has an item for each match, which is null for a value of the wrong kind.
//! With a legacy path it is about one value, and the lack of one is mostly an error. Which error comes
//! first, and its words, differ from one command to the next as they do in Redis.

mod editor;
mod edits;
mod placing;
mod reads;
mod replies;

use pyo3::prelude::*;
use russet_core::types::json::{Json, JsonRef};
use russet_core::{Error, Result, keyspace as core};

const WRONG_TYPE: Error = Error::new("Existing key has wrong Redis type");
const NO_KEY: Error =
    Error::new("ERR could not perform this operation on a key that doesn't exist");
const NO_PATH: Error = Error::new("ERR Path does not exist");

fn no_path_or(fault: &str) -> Error {
    format!("ERR Path does not exist or {fault}").into()
}

fn expected(kind: &str) -> Error {
    format!("WRONGTYPE wrong type of path value - expected {kind}").into()
}

/// A module has its own words for a key of another type.
fn reworded(error: Error) -> Error {
    if error == Error::WRONG_TYPE { WRONG_TYPE } else { error }
}

#[inline]
fn read<'a>(db: &'a mut core::Db, key: &[u8]) -> Result<Option<JsonRef<'a>>> {
    Ok(db.read::<Json>(key).map_err(reworded)?.map(Json::root))
}

/// An index from the start or, if negative, from the end, brought within `0..=last`.
fn clamped(index: i64, len: usize, last: usize) -> usize {
    let index = if index < 0 { index + len as i64 } else { index };
    index.clamp(0, last as i64) as usize
}

crate::types::export!(; reads, placing, edits);
