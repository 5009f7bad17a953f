//! The commands that change nothing.

use std::collections::HashSet;

use pyo3::prelude::*;
use russet_core::codec::resp::ReplyWriter;
use russet_core::types::json::{Array, Json, JsonRef, Matches, Object, Path, Printer, Style};
use russet_core::{Error, Result};

use super::replies::{self, Expansion};
use super::{NO_KEY, NO_PATH, clamped, expected, no_path_or, read};
use crate::errors::Outcome;
use crate::keyspace::Db;
use crate::reply::Reply;
use crate::strings::Strings;

/// The indent, the newline and the space.
type WhiteSpace<'a> = (&'a [u8], &'a [u8], &'a [u8]);

fn first<'a>(root: JsonRef<'a>, path: &[u8]) -> Result<JsonRef<'a>> {
    Path::parse(path)?.first(root)?.ok_or(NO_PATH)
}

/// As [`first`], for the commands to which a malformed path is one that matches nothing.
fn first_if_any<'a>(root: JsonRef<'a>, path: &[u8]) -> Result<Option<JsonRef<'a>>> {
    well_formed(path)?.map_or(Ok(None), |path| path.first(root))
}

fn well_formed(path: &[u8]) -> Result<Option<Path>> {
    match Path::parse(path) {
        Err(error) if !Path::is_malformed(&error) => Err(error),
        parsed => Ok(parsed.ok()),
    }
}

/// The matches, for a command that will read through each.
#[inline]
fn whole_matches<'a>(root: JsonRef<'a>, path: &[u8]) -> Result<Matches<'a>> {
    let matches = Path::parse(path)?.select(root)?;
    Path::check_size(root, &matches).map(|()| matches)
}

/// An array with a reply for each match that is of some kind, and a null for each other.
fn each<'a, T>(
    out: &mut ReplyWriter,
    matches: &[JsonRef<'a>],
    of_kind: impl Fn(JsonRef<'a>) -> Option<T>,
    write: impl Fn(&mut ReplyWriter, T),
) {
    out.array(matches.len());
    matches.iter().for_each(|&value| or_null(out, of_kind(value), &write));
}

fn or_null<T>(out: &mut ReplyWriter, value: Option<T>, write: impl Fn(&mut ReplyWriter, T)) {
    match value {
        Some(value) => write(out, value),
        None => out.null(),
    }
}

#[inline]
fn print_path(printer: &mut Printer, root: JsonRef, path: &[u8]) -> Result<()> {
    match Path::is_legacy(path) {
        true => printer.value(first(root, path)?),
        false => printer.array(whole_matches(root, path)?, Printer::value),
    }
}

/// The matches of each of several paths. One that is malformed has none at all.
fn matches_of_each<'a>(
    root: JsonRef<'a>,
    paths: &[&[u8]],
    are_legacy: bool,
) -> Result<Vec<Option<Matches<'a>>>> {
    let matches_of = |path: Path| match are_legacy {
        true => path.first(root)?.map(|value| Matches::from_elem(value, 1)).ok_or(NO_PATH),
        false => path.select(root),
    };
    let each = paths.iter().map(|path| well_formed(path)?.map(matches_of).transpose());
    let found = each.collect::<Result<Vec<_>>>()?;
    Path::check_size(root, found.iter().flatten().flatten()).map(|()| found)
}

/// An object from each path to what it matches.
fn print_paths(printer: &mut Printer, root: JsonRef, paths: &[&[u8]]) -> Result<()> {
    let are_legacy = paths.iter().all(|path| Path::is_legacy(path));
    let mut seen = HashSet::new();
    let paths: Vec<_> = paths.iter().copied().filter(|&path| seen.insert(path)).collect();
    let found = paths.iter().zip(matches_of_each(root, &paths, are_legacy)?);
    let members = found.filter_map(|(&path, matches)| Some((path, matches?)));
    printer.object(members, |printer, matches| match are_legacy {
        true => printer.value(matches[0]),
        false => printer.array(matches, Printer::value),
    })
}

#[pyfunction]
fn get(
    py: Python,
    db: &Db,
    key: &[u8],
    paths: Strings,
    white_space: Option<WhiteSpace>,
    format: Option<&str>,
) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let Some(root) = read(db, key)? else {
            out.null();
            return Ok(());
        };
        let style = white_space.map(|(indent, newline, space)| Style { indent, newline, space });
        let printer = &mut Printer::new(style);
        let expansion =
            format.filter(|_| out.is_resp3()).map_or(Expansion::Nothing, Expansion::named);
        if expansion == Expansion::Nothing {
            out.bulk(printer.text(|printer| match &*paths {
                [path] => print_path(printer, root, path),
                _ => print_paths(printer, root, &paths.slices()),
            })?);
            return Ok(());
        }
        out.array(paths.len());
        for matches in matches_of_each(root, &paths.slices(), false)? {
            let matches = matches.unwrap_or_default();
            out.array(matches.len());
            matches.into_iter().try_for_each(|value| expansion.write(out, printer, value))?;
        }
        Ok(())
    })
}

/// A key that is missing or of another type gives null, as does a path that is missing or malformed.
#[pyfunction]
fn get_many(py: Python, db: &Db, keys: Strings, path: &[u8]) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let (is_legacy, path) = (Path::is_legacy(path), well_formed(path)?);
        let mut printer = Printer::new(None);
        out.array(keys.len());
        for key in keys.iter() {
            let text = match read(db, key).ok().flatten().zip(path.as_ref()) {
                Some((root, path)) if is_legacy => {
                    path.first(root)?.map(|value| printer.text(|printer| printer.value(value)))
                }
                Some((root, path)) => {
                    let matches = path.select(root)?;
                    Path::check_size(root, &matches)?;
                    Some(printer.text(|printer| printer.array(matches, Printer::value)))
                }
                None => None,
            };
            or_null(out, text.transpose()?, |out, text| out.bulk(text));
        }
        Ok(())
    })
}

#[pyfunction]
fn as_resp(py: Python, db: &Db, key: &[u8], path: &[u8]) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        match read(db, key)? {
            None => out.null(),
            Some(root) if Path::is_legacy(path) => replies::bracketed(out, first(root, path)?),
            Some(root) => each(out, &whole_matches(root, path)?, Some, replies::bracketed),
        }
        Ok(())
    })
}

#[pyfunction]
fn type_names(py: Python, db: &Db, key: &[u8], path: &[u8]) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let name = |out: &mut ReplyWriter, value: JsonRef| out.bulk(value.type_name().as_bytes());
        if out.is_resp3() {
            out.array(1);
        }
        match read(db, key)? {
            None => out.null(),
            Some(root) if Path::is_legacy(path) => or_null(out, first_if_any(root, path)?, name),
            Some(root) => each(out, &Path::parse(path)?.select(root)?, Some, name),
        }
        Ok(())
    })
}

/// What a command that measures one kind of value replies when it finds none.
struct Measure {
    length: fn(JsonRef) -> Option<usize>,
    no_key: fn() -> Error,
    /// With a legacy path, for a value of another kind.
    other_kind: fn() -> Error,
    /// With a legacy path, whether it is an error if nothing matches.
    needs_match: bool,
}

impl Measure {
    fn reply(&self, py: Python, db: &Db, key: &[u8], path: &[u8]) -> Outcome<Reply> {
        db.reply(py, |db, out| {
            let root = read(db, key)?;
            if !Path::is_legacy(path) {
                let root = root.ok_or_else(self.no_key)?;
                each(out, &Path::parse(path)?.select(root)?, self.length, replies::count);
                return Ok(());
            }
            let value = match root {
                Some(root) if self.needs_match => Some(first(root, path)?),
                Some(root) => first_if_any(root, path)?,
                None => None,
            };
            let length = value.map(|value| (self.length)(value).ok_or_else(self.other_kind));
            or_null(out, length.transpose()?, replies::count);
            Ok(())
        })
    }
}

#[pyfunction]
fn string_lengths(py: Python, db: &Db, key: &[u8], path: &[u8]) -> Outcome<Reply> {
    let measure = Measure {
        length: |value| value.as_string().map(<[u8]>::len),
        no_key: || NO_KEY,
        other_kind: || expected("string"),
        needs_match: true,
    };
    measure.reply(py, db, key, path)
}

#[pyfunction]
fn array_lengths(py: Python, db: &Db, key: &[u8], path: &[u8]) -> Outcome<Reply> {
    let measure = Measure {
        length: |value| value.as_array().map(Array::len),
        no_key: || NO_KEY,
        other_kind: || no_path_or("not an array"),
        needs_match: true,
    };
    measure.reply(py, db, key, path)
}

#[pyfunction]
fn object_lengths(py: Python, db: &Db, key: &[u8], path: &[u8]) -> Outcome<Reply> {
    let measure = Measure {
        length: |value| value.as_object().map(Object::len),
        no_key: || no_path_or("not an object"),
        other_kind: || expected("object"),
        needs_match: false,
    };
    measure.reply(py, db, key, path)
}

#[pyfunction]
fn member_names(py: Python, db: &Db, key: &[u8], path: &[u8]) -> Outcome<Reply> {
    fn names(out: &mut ReplyWriter, object: Object) {
        out.array(object.len());
        object.iter().for_each(|(name, _)| out.bulk(name));
    }
    db.reply(py, |db, out| {
        let root = read(db, key)?;
        if Path::is_legacy(path) {
            let value = root.map_or(Ok(None), |root| first_if_any(root, path))?;
            let object =
                value.map(|value| value.as_object().ok_or_else(|| no_path_or("not an object")));
            or_null(out, object.transpose()?, names);
        } else {
            each(out, &whole_matches(root.ok_or(NO_KEY)?, path)?, JsonRef::as_object, names);
        }
        Ok(())
    })
}

/// Search from `start` up to `stop`, where a `stop` of 0 is the end.
#[pyfunction]
fn find_element(
    py: Python,
    db: &Db,
    key: &[u8],
    path: &[u8],
    wanted: &[u8],
    start: i64,
    stop: i64,
) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let wanted = Json::parse_operand(wanted)?;
        let find = |out: &mut ReplyWriter, array: Array| {
            let len = array.len();
            let start = clamped(start, len, len.saturating_sub(1));
            let stop = if stop == 0 { len } else { clamped(stop, len, len) };
            let mut elements = (start..stop).zip(array.iter_from(start));
            let found = elements.find(|(_, element)| element.is_same_as(wanted.root()));
            out.int(found.map_or(-1, |(index, _)| index as i64));
        };
        let root = read(db, key)?.ok_or(NO_PATH)?;
        match Path::is_legacy(path) {
            true => find(out, first(root, path)?.as_array().ok_or_else(|| expected("array"))?),
            false => each(out, &whole_matches(root, path)?, JsonRef::as_array, find),
        }
        Ok(())
    })
}

#[pyfunction]
fn sizes(py: Python, db: &Db, key: &[u8], path: &[u8]) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        match (read(db, key)?, Path::is_legacy(path)) {
            (None, true) => out.int(0),
            (None, false) => out.array(0),
            (Some(root), true) => replies::count(out, first(root, path)?.size()),
            (Some(root), false) => {
                each(
                    out,
                    &Path::parse(path)?.select(root)?,
                    |value| Some(value.size()),
                    replies::count,
                );
            }
        }
        Ok(())
    })
}

crate::types::export!(
    get,
    get_many,
    as_resp,
    type_names,
    string_lengths,
    array_lengths,
    object_lengths,
    member_names,
    find_element,
    sizes
);
