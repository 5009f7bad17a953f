//! Adding and reading entries.

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use russet_core::Error;
use russet_core::keyspace::Intent;
use russet_core::types::stream::{Entries, Removal, Stream, StreamId, derived_request_id};

use super::effects::Recorder;
use super::options::Addition;
use super::producers::{count_repeat, was_repeat};
use super::{at_most, write_entries};
use crate::errors::Outcome;
use crate::keyspace::Db;
use crate::reply::Reply;
use crate::strings::{Strings, new_bytes};
use crate::words::Words;

/// Do as XADD's words say. Gives the entry's ID, or that of the entry which the request added before.
#[pyfunction]
fn add<'py>(
    py: Python<'py>,
    db: &Db,
    key: &[u8],
    words: Words,
) -> Outcome<Option<Bound<'py, PyBytes>>> {
    let id = db.with(py, |db| {
        let (now, limits, is_replaying) = (db.now(), db.limits(), db.is_replaying());
        let Addition { id, fields, may_create, trim, origin } =
            Addition::parse(&words, &limits, is_replaying)?;
        let stream = match may_create {
            true => Some(db.write_or_create(key, || Stream::new(&limits))?),
            false => db.write(key)?,
        };
        let Some(mut stream) = stream else { return Ok(None) };
        let derived;
        let request = match origin {
            Some((producer, None)) => {
                derived = derived_request_id(fields);
                Some((producer, &derived[..]))
            }
            _ => origin.and_then(|(producer, request)| Some((producer, request?))),
        };
        if let Some(request) = request {
            let earlier = stream.producers.find(request.0, request.1, now);
            let is_repeat = if is_replaying { was_repeat(&stream, id) } else { earlier.is_some() };
            if is_repeat {
                count_repeat(&mut stream, key, request);
                return Ok(earlier);
            }
        }
        let id = id.resolve(stream.entries.history.last_id, now)?;
        Entries::check_size(fields)?;
        let edited = stream.edit("xadd");
        edited.entries.push(id, fields, &limits);
        if let Some((producer, request)) = request {
            edited.producers.record(producer, request, id, now);
        }
        let removal = trim.map_or_else(Removal::default, |trim| edited.trim(trim));
        if removal.count() > 0 {
            stream.notify("xtrim");
        }
        if let Some(mut recorder) = Recorder::of(&mut stream, key) {
            recorder.addition(id, fields, request, &removal);
        }
        Ok(Some(id))
    })?;
    Ok(id.map(|id| new_bytes(py, &id.text())).transpose()?)
}

#[pyfunction]
fn length(py: Python, db: &Db, key: &[u8]) -> Outcome<usize> {
    db.with(py, |db| Ok(db.read::<Stream>(key)?.map_or(0, |stream| stream.entries.len())))
}

#[pyfunction]
fn range(
    py: Python,
    db: &Db,
    key: &[u8],
    start: u128,
    end: u128,
    count: Option<i64>,
    reverse: bool,
) -> Outcome<Reply> {
    let (start, end, most) = (start.into(), end.into(), count.map_or(usize::MAX, at_most));
    db.reply(py, |db, out| {
        match db.read::<Stream>(key)? {
            None => out.array(0),
            Some(_) if count.is_some_and(|count| count <= 0) => out.null_array(),
            Some(Stream { entries, .. }) if reverse => {
                write_entries(out, entries.reverse_range(start, end).take(most));
            }
            Some(Stream { entries, .. }) => {
                write_entries(out, entries.range(start, end).take(most))
            }
        }
        Ok(())
    })
}

/// The ID after which new entries will come or, with `before_last`, the last entry.
#[pyfunction]
fn end(py: Python, db: &Db, key: &[u8], before_last: bool) -> Outcome<u128> {
    db.with(py, |db| {
        let end = db.read::<Stream>(key)?.and_then(|Stream { entries, .. }| match before_last {
            true => entries.last()?.id.previous(),
            false => Some(entries.history.last_id),
        });
        Ok(end.unwrap_or_default().into())
    })
}

/// The entries after an ID, if there are any.
#[pyfunction]
fn read(py: Python, db: &Db, key: &[u8], after: u128, count: i64) -> Outcome<Option<Reply>> {
    let mut found = false;
    let reply = db.reply(py, |db, out| {
        if let Some(stream) = db.read::<Stream>(key)? {
            let entries = stream.entries.after(after.into()).take(at_most(count));
            write_entries(out, entries.inspect(|_| found = true));
        }
        Ok(())
    })?;
    Ok(found.then_some(reply))
}

/// Whether reading after an ID in each of some keys would give no entry and no error.
#[pyfunction]
fn has_nothing_new(py: Python, db: &Db, keys: Strings, ids: Vec<u128>) -> Outcome<bool> {
    db.with(py, |db| {
        Ok(keys.iter().zip(ids).all(|(key, after)| {
            db.entry(key, Intent::Peek).is_none_or(|entry| {
                let stream = entry.as_object::<Stream>();
                stream.is_ok_and(|stream| stream.entries.after(after.into()).next().is_none())
            })
        }))
    })
}

/// A `max_deleted_id` of zero leaves that as it is.
#[pyfunction]
fn set_history(
    py: Python,
    db: &Db,
    key: &[u8],
    last_id: u128,
    entries_added: Option<u64>,
    max_deleted_id: u128,
) -> Outcome<()> {
    let last_id = StreamId::from(last_id);
    let too_small = |what, than| {
        Err(format!("ERR The {what} specified in XSETID is smaller than {than}").into())
    };
    db.with(py, |db| {
        let is_replaying = db.is_replaying();
        let mut stream = db.write::<Stream>(key)?.ok_or(Error::NO_SUCH_KEY)?;
        let entries = &stream.entries;
        // russet 0.1.0 logged a trim with ACKED as XDEL, which raised this ID from zero.
        let was_raised = last_id < entries.history.max_deleted_id;
        if was_raised && !is_replaying {
            return too_small("ID", "current max_deleted_entry_id");
        }
        if entries.last().is_some_and(|last| last_id < last.id) {
            return too_small("ID", "the target stream top item");
        }
        if entries_added.is_some_and(|added| added < entries.len() as u64) {
            return too_small("entries_added", "the target stream length");
        }
        let entries = &mut stream.edit_unwatched().entries;
        let goes_back = last_id < std::mem::replace(&mut entries.history.last_id, last_id);
        entries.history.entries_added = entries_added.unwrap_or(entries.history.entries_added);
        if max_deleted_id != 0 || was_raised {
            entries.history.max_deleted_id = max_deleted_id.into();
        }

        stream.notify("xsetid");
        // Valkey would refuse it if XDEL has stood in for a trim there.
        if goes_back {
            stream.record_rebuilding();
        }
        Ok(())
    })
}

crate::types::export!(add, length, range, end, read, has_nothing_new, set_history);
