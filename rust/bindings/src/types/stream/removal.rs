//! Deleting and trimming entries.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use russet_core::types::stream::{References, Removal, Stream};

use super::effects::Recorder;
use super::options::{parse_trim, rule_named};
use super::parse_ids;
use crate::errors::Outcome;
use crate::keyspace::Db;
use crate::strings::Strings;
use crate::words::Words;

/// `KEEPREF`, `DELREF` or `ACKED`, in lower case.
pub struct Rule(References);

/// The outcomes of XDELEX and XACKDEL for one ID.
const MISSING: i8 = -1;
const DELETED: i8 = 1;
const SPARED: i8 = 2;

impl FromPyObject<'_, '_> for Rule {
    type Error = PyErr;

    fn extract(word: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let rule = rule_named(word.extract()?);
        rule.map(Self).ok_or_else(|| PyValueError::new_err("not a rule for references"))
    }
}

/// Trim as XTRIM's options say, and count the entries that went.
#[pyfunction]
fn trim(py: Python, db: &Db, key: &[u8], options: Words) -> Outcome<usize> {
    db.with(py, |db| {
        let trim = parse_trim(&options, &db.limits(), db.is_replaying())?;
        let Some(mut stream) = db.write::<Stream>(key)? else { return Ok(0) };
        if !stream.needs_trim(trim) {
            return Ok(0);
        }
        let removal = stream.edit_unwatched().trim(trim);
        stream.count(removal.count());
        if removal.count() > 0 {
            stream.touch_without_waking("xtrim");
        }
        if let Some(mut recorder) = Recorder::of(&mut stream, key) {
            recorder.trim(&removal);
        }
        Ok(removal.count())
    })
}

/// Give the outcome for each ID. With a group, only its pending entries are acknowledged and go.
#[pyfunction]
fn delete(
    py: Python,
    db: &Db,
    key: &[u8],
    ids: Strings,
    rule: Rule,
    group: Option<&[u8]>,
) -> Outcome<Vec<i8>> {
    db.with(py, |db| {
        let stream = if group.is_some() { db.write_counted(key)? } else { db.write(key)? };
        let has_group = |stream: &Stream| group.is_none_or(|g| stream.groups.get(g).is_some());
        let Some(mut stream) = stream.filter(|stream| has_group(stream)) else {
            return Ok(vec![MISSING; ids.len()]);
        };
        let (mut removal, mut acknowledged) = (Removal::default(), Vec::new());
        let outcomes = parse_ids(&ids)?.into_iter().map(|id| {
            if let Some(group) = group {
                if stream.groups.get(group).and_then(|it| it.pending().get(&id)).is_none() {
                    return MISSING;
                }
                stream.edit_unwatched().groups.edit(group, |group| group.acknowledge(id));
                acknowledged.push(id);
            }
            let needed =
                if stream.is_edited() { Some(true) } else { stream.needs_deletion(id, rule.0) };
            let existed = match needed {
                Some(true) => stream.edit_unwatched().delete(id, rule.0, &mut removal),
                unchanged => unchanged,
            };
            match existed {
                None => SPARED,
                Some(false) if group.is_none() => MISSING,
                Some(_) => DELETED,
            }
        });
        let outcomes = outcomes.collect();
        stream.count(removal.count().max(acknowledged.len()).max(1));
        if removal.count() > 0 {
            stream.touch_without_waking("xdel");
        }
        if let Some(mut recorder) = Recorder::of(&mut stream, key) {
            recorder.acknowledgement(group.unwrap_or_default(), &acknowledged);
            recorder.deletion(&removal);
        }
        Ok(outcomes)
    })
}

crate::types::export!(trim, delete);
