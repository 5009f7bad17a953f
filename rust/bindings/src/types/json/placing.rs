//! The commands that put whole values in place, or take them away.

use pyo3::prelude::*;
use russet_core::keyspace::{self as core, Intent};
use russet_core::structures::SmallBytes;
use russet_core::types::Type;
use russet_core::types::json::{Cell, Change, Json, JsonRef, Location, Path};
use russet_core::{Error, Result};

use super::editor::{Editor, TOO_DEEP, UNIFORM_ELEMENT, fits_at};
use crate::errors::Outcome;
use crate::keyspace::Db;
use crate::strings::Strings;

const NOT_AT_ROOT: Error = Error::new("ERR new objects must be created at the root");
const NOT_STATIC: Error = Error::new("Err wrong static path");
const OUT_OF_RANGE: Error = Error::new("ERR array index out of range");
const MSET_ARITY: Error = Error::new("ERR wrong number of arguments for 'json.mset' command");

/// Where a value is to go.
enum Places {
    /// In place of these values.
    Existing(Vec<Location>),
    /// Under this name, if that is an object which lacks it.
    New(Location, SmallBytes),
}

impl Places {
    const NONE: Self = Self::Existing(Vec::new());

    /// `must_exist` is true for XX, and false for NX.
    #[inline]
    fn find(editor: &Editor, path: &[u8], must_exist: Option<bool>, value: &Json) -> Result<Self> {
        let (document, path) = (editor.document(), editor.parse(path)?);
        let locate = |path: &Path| -> Result<Vec<_>> {
            Ok(path.locate(document.root(), |_| true)?.into_iter().flatten().collect())
        };
        let found = if must_exist == Some(false) { Vec::new() } else { locate(&path)? };
        document.may_grow(found.len().max(1), value.heap_size())?;
        if !found.is_empty() || must_exist == Some(true) {
            return Ok(Self::Existing(found));
        }
        if !path.is_static() {
            return Err(NOT_STATIC);
        }
        match path.into_parent() {
            Ok((parent, name)) => {
                Ok(locate(&parent)?.pop().map_or(Self::NONE, |at| Self::New(at, name)))
            }
            Err(path) => path.first(document.root())?.map(|_| Self::NONE).ok_or(OUT_OF_RANGE),
        }
    }

    /// Say whether any place took the value. One where it would lie too deep does not.
    #[inline]
    fn fill(self, editor: &mut Editor, value: JsonRef) -> bool {
        let mut locations = match self {
            Self::Existing(locations) => locations,
            Self::New(object, name) => {
                return add_member(editor, &object, &name, value).unwrap_or(false);
            }
        };
        Location::keep_outermost(&mut locations);
        let levels = value.levels();
        locations.retain(|at| fits_at(at.len(), levels) && editor.value(at).is_ok());
        locations.iter().for_each(|location| editor.apply(location, &Change::Replace(value)));
        !locations.is_empty()
    }

    fn merge(self, editor: &mut Editor, patch: JsonRef) -> Result<bool> {
        let locations = match self {
            Self::Existing(locations) => locations,
            Self::New(object, name) => return add_member(editor, &object, &name, patch),
        };
        let (levels, mut has_merged) = (patch.levels(), false);
        for location in locations {
            match editor.value(&location) {
                Ok(value) if value.is_in_uniform_array() => return Err(UNIFORM_ELEMENT),
                Ok(_) if fits_at(location.len(), levels) => {
                    editor.apply(&location, &Change::Merge(patch));
                    has_merged = true;
                }
                _ => {}
            }
        }
        Ok(has_merged)
    }
}

fn add_member(editor: &mut Editor, object: &Location, name: &[u8], value: JsonRef) -> Result<bool> {
    let parent = editor.value(object)?;
    if parent.is_in_uniform_array() {
        return Err(UNIFORM_ELEMENT);
    }
    if !fits_at(object.len() + 1, value.levels()) {
        return Err(TOO_DEEP);
    }
    let is_new = parent.as_object().is_some_and(|object| object.get(name).is_none());
    if is_new {
        editor.apply(object, &Change::AddMember(name, value));
    }
    Ok(is_new)
}

/// Store a document at a key that has none.
fn create(db: &mut core::Db, key: &[u8], path: &[u8], document: Json, event: &str) -> Result<()> {
    Path::is_root(path).then(|| db.store(key, document, event)).ok_or(NOT_AT_ROOT)
}

fn precision_named(name: &str) -> Cell {
    match name {
        "BF16" => Cell::BF16,
        "FP16" => Cell::F16,
        "FP32" => Cell::F32,
        _ => Cell::F64,
    }
}

/// Say whether anything was set.
#[pyfunction]
fn set(
    py: Python,
    db: &Db,
    key: &[u8],
    path: &[u8],
    text: &[u8],
    must_exist: Option<bool>,
    precision: Option<&str>,
) -> Outcome<bool> {
    db.with(py, |db| {
        let parse = || Json::parse(text, precision.map(precision_named));
        let was_set = Editor::open(db, key, "json.set", |editor| {
            let value = parse()?;
            if !Path::is_root(path) {
                return Ok(
                    Places::find(editor, path, must_exist, &value)?.fill(editor, value.root())
                );
            }
            Ok((must_exist != Some(false)).then(|| editor.replace(value)).is_some())
        })?;
        match (was_set, must_exist) {
            (Some(was_set), _) => Ok(was_set),
            (None, Some(true)) => parse().and(Ok(false)),
            (None, _) => create(db, key, path, parse()?, "json.set").and(Ok(true)),
        }
    })
}

/// Take keys, paths and values in turn. Every path is followed before any value is set.
#[pyfunction]
fn set_many(py: Python, db: &Db, words: Strings) -> Outcome<()> {
    db.with(py, |db| {
        let words = words.slices();
        let plans = words.chunks(3).map(|words| plan(db, words)).collect::<Result<Vec<_>>>()?;
        db.prepare_writes(&words.iter().copied().step_by(3).collect::<Vec<_>>())?;
        for (words, (places, value)) in words.chunks(3).zip(plans) {
            let Some(places) = places else {
                db.write_or_create(words[0], Json::default)?.edit("json.mset").replace(value);
                continue;
            };
            Editor::open(
                db,
                words[0],
                "json.mset",
                |editor| Ok(places.fill(editor, value.root())),
            )?;
        }
        Ok(())
    })
}

/// For one key of JSON.MSET: the places, unless the path is the root, and the value.
fn plan(db: &mut core::Db, words: &[&[u8]]) -> Result<(Option<Places>, Json)> {
    let value = words.get(2).ok_or(MSET_ARITY).and_then(|text| Json::parse(text, None));
    let path = words.get(1).copied().ok_or(MSET_ARITY);
    let places = Editor::open(db, words[0], "json.mset", |editor| match path.clone()? {
        path if Path::is_root(path) => Ok(None),
        path => {
            Places::find(editor, path, None, value.as_ref().unwrap_or(&Json::default())).map(Some)
        }
    })?;
    match places {
        None if !Path::is_root(path?) => Err(NOT_AT_ROOT),
        _ => Ok((places.flatten(), value?)),
    }
}

/// Say whether the path led anywhere.
#[pyfunction]
fn merge(py: Python, db: &Db, key: &[u8], path: &[u8], text: &[u8]) -> Outcome<bool> {
    db.with(py, |db| {
        let has_merged = Editor::open(db, key, "json.merge", |editor| {
            let patch = Json::parse(text, None)?;
            Places::find(editor, path, None, &patch)?.merge(editor, patch.root())
        })?;
        match has_merged {
            Some(has_merged) => Ok(has_merged),
            None => create(db, key, path, Json::parse(text, None)?, "json.merge").and(Ok(true)),
        }
    })
}

/// The key goes with its root, or with the last of the root's elements or members.
#[pyfunction]
fn remove(py: Python, db: &Db, key: &[u8], path: &[u8]) -> Outcome<usize> {
    db.with(py, |db| {
        let outcome = Editor::open(db, key, "json.del", |editor| {
            if Path::is_root(path) {
                editor.replace(Json::default());
                return Ok((1, true));
            }
            let mut locations: Vec<_> =
                editor.locate(path, |_| true)?.into_iter().flatten().collect();
            Location::keep_outermost(&mut locations);
            let mut removed = 0;
            for location in locations {
                if editor.value(&location).is_ok() {
                    editor.apply(&location, &Change::Remove);
                    removed += 1;
                }
            }
            Ok((removed, removed > 0 && editor.document().is_empty()))
        })?;
        let (removed, is_gone) = outcome.unwrap_or_default();
        // The event is `json.del` alone, so this is not `Db::remove`.
        if is_gone && let Some(position) = db.find(key, Intent::Peek) {
            db.take(position);
        }
        Ok(removed)
    })
}

crate::types::export!(set, set_many, merge, remove);
