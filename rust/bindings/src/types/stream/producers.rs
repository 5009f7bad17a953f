//! The records of idempotent producers.

use pyo3::prelude::*;
use russet_core::Error;
use russet_core::keyspace::Write;
use russet_core::types::stream::{NewId, Retention, Stream, StreamId};

use super::effects::Recorder;
use crate::errors::Outcome;
use crate::keyspace::Db;

/// A producer, and its ID for a request.
pub type Request<'a> = (&'a [u8], &'a [u8]);

/// Whether an idempotent XADD from a log or a master was a repeat there.
///
/// Its ID tells, since a new entry comes with the one that it was given. The records here do not:
/// they expire by another clock.
pub fn was_repeat(stream: &Write<Stream>, id: NewId) -> bool {
    let is_past_end = matches!(id, NewId::Exact(id) if id > stream.entries.history.last_id);
    !stream.is_new() && !is_past_end
}

pub fn count_repeat(stream: &mut Write<Stream>, key: &[u8], request: Request) {
    let producers = &mut stream.edit_unwatched().producers;
    producers.duplicates = producers.duplicates.saturating_add(1);
    if let Some(mut recorder) = Recorder::of(stream, key) {
        recorder.repeat(request);
    }
}

/// Record that a request added an entry which exists.
#[pyfunction]
fn record_request(py: Python, db: &Db, key: &[u8], request: Request, id: u128) -> Outcome<()> {
    let id = StreamId::from(id);
    db.with(py, |db| {
        let (now, is_replaying) = (db.now(), db.is_replaying());
        let mut stream = db.write::<Stream>(key)?.ok_or(Error::NO_SUCH_KEY)?;
        if stream.entries.get(id).is_none() {
            return Err(Error::new("ERR No such message in stream"));
        }
        // A record that a log or a master contradicts had expired there.
        match stream.producers.find(request.0, request.1, now).filter(|_| !is_replaying) {
            None => stream.edit_unwatched().producers.record(request.0, request.1, id, now),
            Some(known) if known == id => return Ok(()),
            Some(_) => {
                return Err(Error::new(
                    "ERR IID already exists for this producer with a different stream ID",
                ));
            }
        }
        if let Some(mut recorder) = Recorder::of(&mut stream, key) {
            recorder.request(request, id);
        }
        Ok(())
    })
}

/// What is not given stays as it is. A change forgets every record.
#[pyfunction]
fn set_retention(
    py: Python,
    db: &Db,
    key: &[u8],
    seconds: Option<u32>,
    requests: Option<u32>,
) -> Outcome<()> {
    db.with(py, |db| {
        let limits = db.limits();
        let mut stream = db.write::<Stream>(key)?.ok_or(Error::NO_SUCH_KEY)?;
        let old = stream.producers.retention();
        let new = Retention {
            seconds: seconds.unwrap_or(old.seconds),
            requests: requests.unwrap_or(old.requests),
        };
        if new != old {
            stream.edit_unwatched().producers.set_retention(new, &limits);
            if let Some(mut recorder) = Recorder::of(&mut stream, key) {
                recorder.retention();
            }
        }
        Ok(())
    })
}

crate::types::export!(record_request, set_retention);
