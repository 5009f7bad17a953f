//! The payloads of DUMP and FUNCTION DUMP.

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use russet_core::Error;
use russet_core::codec::rdb::{FieldDeadlines, payload};
use russet_core::keyspace::{EventClass, Intent};
use russet_core::room;
use russet_core::types::Value;

use crate::errors::Outcome;
use crate::keyspace::Db;
use crate::strings::{Strings, reply_bytes};

const BAD_FRAME: Error = Error::new("ERR DUMP payload version or checksum are wrong");
const BAD_BODY: Error = Error::new("ERR Bad data format");

#[pymethods]
impl Db {
    /// With `detaches`, the value's references to other keys are left out.
    #[pyo3(signature = (key, compresses, detaches = false))]
    fn dump<'py>(
        &self,
        py: Python<'py>,
        key: &[u8],
        compresses: bool,
        detaches: bool,
    ) -> Outcome<Option<Bound<'py, PyBytes>>> {
        self.with(py, |db| {
            let Some(entry) = db.entry(key, Intent::Read) else { return Ok(None) };
            // A buffer that doubles holds up to three times its contents as it moves.
            room::fits(3 * entry.heap_size())?;
            let detached = if detaches { entry.value().detached() } else { None };
            let value = detached.as_ref().map_or(entry.value(), Value::as_ref);
            let dumped = payload::of_value(value, FieldDeadlines::Inline, compresses);
            reply_bytes(py, &dumped).map(Some)
        })
    }

    /// Replace whatever a key holds, and say whether it is there: a deadline may be due at once.
    fn restore(
        &self,
        py: Python,
        key: &[u8],
        dumped: &[u8],
        deadline: Option<i64>,
    ) -> Outcome<bool> {
        self.with(py, |db| {
            let (body, version) = payload::open(dumped).ok_or(BAD_FRAME)?;
            // A client gets Redis's error. A log or a master must not pass for merely wrong.
            let entry = payload::entry_in(body, version, key, db.limits()).map_err(|damage| {
                match db.is_replaying() {
                    _ if damage.is_shortage() => Error::NO_MEMORY,
                    true => format!("ERR {}", damage.cause).into(),
                    false => BAD_BODY,
                }
            })?;
            db.prepare_record(entry.heap_size())?;
            if deadline.is_some_and(|time| db.is_due(time)) {
                if db.remove(key) {
                    db.record_instead(&[b"DEL", key]);
                }
                db.context.stats.expired_keys += 1;
                return Ok(false);
            }
            let kind = entry.value().kind();
            let old = db.find(key, Intent::Write).map(|position| db.take(position).value().kind());
            db.put(None, entry, deadline.into());
            db.notify(EventClass::GENERIC, "restore", key);
            if old.is_some() {
                db.notify(EventClass::OVERWRITTEN, "overwritten", key);
            }
            if old.is_some_and(|old| old.is_other_type_than(kind)) {
                db.notify(EventClass::TYPE_CHANGED, "type_changed", key);
            }
            Ok(true)
        })
    }

    /// Record the running command as commands that give a key its present value on any peer.
    fn record_rebuilding(&self, py: Python, key: &[u8]) -> Outcome<()> {
        self.with(py, |db| {
            db.record_rebuilding(key);
            Ok(())
        })
    }
}

#[pyfunction]
pub fn dump_functions(libraries: Strings) -> Vec<u8> {
    payload::of_functions(&libraries)
}

#[pyfunction]
pub fn undump_functions(dumped: &[u8]) -> Outcome<Vec<Vec<u8>>> {
    let (body, _) = payload::open(dumped).ok_or(BAD_FRAME)?;
    Ok(payload::functions_in(body)
        .map_err(|damage| Error::from(format!("ERR {}", damage.cause)))?)
}
