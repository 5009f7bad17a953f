//! The commands that change each matching value of one kind.

use pyo3::prelude::*;
use russet_core::codec::resp::ReplyWriter;
use russet_core::keyspace as core;
use russet_core::types::Type;
use russet_core::types::json::{Change, Json, JsonRef, Location, Number, Operator, Path, Printer};
use russet_core::{Error, Result, room};

use super::editor::{Editor, TOO_DEEP, UNIFORM_ELEMENT, fits_at};
use super::replies::{self, Expansion};
use super::{NO_KEY, clamped, expected, no_path_or};
use crate::errors::Outcome;
use crate::keyspace::Db;
use crate::reply::Reply;
use crate::strings::Strings;

const BAD_OPERAND: Error = Error::new("bad input number");
const OUT_OF_BOUNDS: Error = Error::new("ERR index out of bounds");
const STRING_TOO_LONG: Error =
    Error::new("ERR string exceeds maximum allowed size (proto-max-bulk-len)");
/// The most bytes of text that a stored byte becomes, as a control character does.
const TEXT_A_BYTE: usize = 6;

/// The values that a command changes, and how.
struct Edit<'a> {
    event: &'static str,
    path: &'a [u8],
    wanted: fn(JsonRef) -> bool,
    /// Whether it moves elements, and so takes the matches in [`Location::editing_order`].
    moves_elements: bool,
    /// What it may add to each match.
    growth: usize,
}

/// What became of each match, in the path's order.
struct Results<T> {
    each: Vec<Option<T>>,
    last_changed: Option<usize>,
}

impl<'a> Edit<'a> {
    fn of(event: &'static str, path: &'a [u8], wanted: fn(JsonRef) -> bool) -> Self {
        Self { event, path, wanted, moves_elements: false, growth: 0 }
    }

    fn of_arrays(event: &'static str, path: &'a [u8]) -> Self {
        Self { moves_elements: true, ..Self::of(event, path, |value| value.as_array().is_some()) }
    }

    #[inline]
    fn run<T>(
        &self,
        db: &mut core::Db,
        key: &[u8],
        mut change: impl FnMut(&mut Editor, &Location) -> Result<T>,
    ) -> Result<Results<T>> {
        let results = Editor::open(db, key, self.event, |editor| {
            let found = editor.locate(self.path, self.wanted)?;
            room::fits(found.len() * room::ITEM)?;
            let mut each: Vec<_> = found.iter().map(|_| None).collect();
            let numbered =
                found.iter().enumerate().filter_map(|(at, found)| Some((at, found.as_ref()?)));
            let mut wanted: smallvec::SmallVec<[_; 4]> = numbered.collect();
            if self.growth > 0 {
                editor.document().may_grow(wanted.len(), self.growth)?;
            }
            if self.moves_elements {
                wanted.sort_by(|left, right| left.1.editing_order(right.1));
            }
            for &(at, location) in &wanted {
                each[at] = Some(change(editor, location)?);
            }
            Ok(Results { each, last_changed: wanted.last().map(|last| last.0) })
        })?;
        results.ok_or(NO_KEY)
    }
}

impl<T> Results<T> {
    /// What a legacy path replies with. `fault` ends the error if there is nothing.
    fn last(mut self, fault: &str) -> Result<T> {
        self.last_changed.and_then(|at| self.each[at].take()).ok_or_else(|| no_path_or(fault))
    }

    fn write_each(
        self,
        out: &mut ReplyWriter,
        mut write: impl FnMut(&mut ReplyWriter, T) -> Result<()>,
    ) -> Result<()> {
        out.array(self.each.len());
        for result in self.each {
            match result {
                Some(result) => write(out, result)?,
                None => out.null(),
            }
        }
        Ok(())
    }
}

impl Results<usize> {
    fn write_counts(self, out: &mut ReplyWriter, path: &[u8], fault: &str) -> Result<()> {
        let write = |out: &mut ReplyWriter, count| {
            replies::count(out, count);
            Ok(())
        };
        if Path::is_legacy(path) {
            write(out, self.last(fault)?)
        } else {
            self.write_each(out, write)
        }
    }
}

fn array_len(editor: &Editor, location: &Location) -> Result<usize> {
    Ok(editor.value(location)?.as_array().ok_or_else(|| expected("array"))?.len())
}

/// `sign` is `+`, `*` or `^`. The operand need be a number only if some match is.
#[pyfunction]
fn calculate(
    py: Python,
    db: &Db,
    key: &[u8],
    path: &[u8],
    sign: &str,
    operand: &[u8],
) -> Outcome<Reply> {
    let (operator, event) = match sign {
        "+" => (Operator::Add, "json.numincrby"),
        "*" => (Operator::Multiply, "json.nummultby"),
        _ => (Operator::Power, "json.numpowby"),
    };
    db.reply(py, |db, out| {
        let operand = Json::parse_operand(operand)
            .and_then(|json| json.root().as_number().ok_or(BAD_OPERAND));
        let edit = Edit::of(event, path, |value| value.as_number().is_some());
        let results = edit.run(db, key, |editor, location| {
            let JsonRef::Number(number, cell) = editor.value(location)? else {
                return Err(expected("number"));
            };
            let result = operator.apply(number, cell, operand.clone()?)?;
            editor.apply(location, &Change::Renumber(result));
            Ok(result)
        })?;
        if out.is_resp3() {
            return results.write_each(out, |out, number| {
                replies::number(out, number);
                Ok(())
            });
        }
        let print = |printer: &mut Printer, number: Option<Number>| {
            printer.value(number.map_or(JsonRef::Null, |number| JsonRef::Number(number, None)))
        };
        out.bulk(Printer::new(None).text(|printer| match Path::is_legacy(path) {
            true => print(printer, Some(results.last("does not contains a number")?)),
            false => printer.array(results.each, print),
        })?);
        Ok(())
    })
}

#[pyfunction]
fn toggle(py: Python, db: &Db, key: &[u8], path: &[u8]) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let edit = Edit::of("json.toggle", path, |value| matches!(value, JsonRef::Bool(_)));
        let results = edit.run(db, key, |editor, location| {
            let flag = matches!(editor.value(location)?, JsonRef::Bool(false));
            editor.apply(location, &Change::Replace(JsonRef::Bool(flag)));
            Ok(usize::from(flag))
        })?;
        if !Path::is_legacy(path) {
            return results.write_counts(out, path, "");
        }
        out.bulk(if results.last("not a bool")? == 1 { b"true" } else { b"false" });
        Ok(())
    })
}

#[pyfunction]
fn clear(py: Python, db: &Db, key: &[u8], path: &[u8]) -> Outcome<usize> {
    db.with(py, |db| {
        let edit = Edit::of("json.clear", path, |value| {
            value.child_count().is_some_and(|count| count > 0)
                || value.as_number().is_some_and(|number| number.as_f64() != 0.0)
        });
        let results = edit.run(db, key, |editor, location| {
            if editor.value(location)?.is_in_uniform_array() {
                return Err(UNIFORM_ELEMENT);
            }
            editor.apply(location, &Change::Clear);
            Ok(())
        })?;
        Ok(results.each.iter().flatten().count())
    })
}

/// The text need be a JSON string only if some match is.
#[pyfunction]
fn append_text(py: Python, db: &Db, key: &[u8], path: &[u8], text: &[u8]) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let (suffix, longest) = (Json::parse_operand(text), db.longest_string());
        let edit = Edit::of("json.strappend", path, |value| value.as_string().is_some());
        let results = Edit { growth: text.len(), ..edit }.run(db, key, |editor, location| {
            let suffix = suffix.as_ref().map_err(Error::clone)?.root().as_string();
            let (string, suffix) = editor
                .value(location)?
                .as_string()
                .zip(suffix)
                .ok_or_else(|| expected("string"))?;
            let len = string.len() + suffix.len();
            if len > longest {
                return Err(STRING_TOO_LONG);
            }
            // A long string may have to move in order to grow.
            room::fits(len + len / 4)?;
            editor.apply(location, &Change::AppendText(suffix));
            Ok(len)
        })?;
        results.write_counts(out, path, "not a string")
    })
}

/// Without an `index`, append.
#[pyfunction]
fn insert(
    py: Python,
    db: &Db,
    key: &[u8],
    path: &[u8],
    index: Option<i64>,
    texts: Strings,
) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let elements =
            texts.iter().map(|text| Json::parse(text, None)).collect::<Result<Vec<_>>>()?;
        let levels = elements.iter().map(|element| element.root().levels()).max().unwrap_or(0);
        let edit = Edit {
            moves_elements: index.is_some(),
            growth: elements.iter().map(|element| size_of::<Json>() + element.heap_size()).sum(),
            ..Edit::of_arrays(
                if index.is_some() { "json.arrinsert" } else { "json.arrappend" },
                path,
            )
        };
        let results = edit.run(db, key, |editor, location| {
            let len = array_len(editor, location)?;
            let index = index
                .map_or(len as i64, |index| if index < 0 { index + len as i64 } else { index });
            let index =
                usize::try_from(index).ok().filter(|&index| index <= len).ok_or(OUT_OF_BOUNDS)?;
            if !fits_at(location.len() + 1, levels) {
                return Err(TOO_DEEP);
            }
            editor.apply(location, &Change::InsertElements(index, &elements));
            Ok(len + elements.len())
        })?;
        results.write_counts(out, path, "not an array")
    })
}

#[pyfunction]
fn pop(py: Python, db: &Db, key: &[u8], path: &[u8], index: i64, format: &str) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let (is_legacy, expansion) = (Path::is_legacy(path), Expansion::named(format));
        if is_legacy && expansion != Expansion::Nothing {
            return Err(Error::new("Legacy paths are supported only with FORMAT STRINGS"));
        }
        let mut reply_size = 0;
        let results = Edit::of_arrays("json.arrpop", path).run(db, key, |editor, location| {
            let array = editor.value(location)?.as_array().ok_or_else(|| expected("array"))?;
            let index = clamped(index, array.len(), array.len().saturating_sub(1));
            let element = array.get(index).map(Json::from);
            if let Some(element) = &element {
                // An element must not go unless there is memory to reply with it.
                reply_size += TEXT_A_BYTE * element.root().size();
                room::fits(reply_size)?;
                editor.apply(location, &Change::RemoveElement(index));
            } else if is_legacy {
                editor.mark();
            }
            Ok(element)
        })?;
        let mut printer = Printer::new(None);
        let mut write = |out: &mut ReplyWriter, element: Option<Json>| {
            match element {
                Some(element) => expansion.write(out, &mut printer, element.root())?,
                None => out.null(),
            }
            Ok(())
        };
        if is_legacy {
            write(out, results.last("not an array")?)
        } else {
            results.write_each(out, write)
        }
    })
}

/// Keep the elements from `start` to `stop`, both included.
#[pyfunction]
fn trim(py: Python, db: &Db, key: &[u8], path: &[u8], start: i64, stop: i64) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let results = Edit::of_arrays("json.arrtrim", path).run(db, key, |editor, location| {
            let len = array_len(editor, location)?;
            let end = len.min(clamped(stop, len, len) + 1);
            let kept = clamped(start, len, end)..end;
            editor.apply(location, &Change::KeepElements(kept.clone()));
            Ok(kept.len())
        })?;
        results.write_counts(out, path, "not an array")
    })
}

crate::types::export!(calculate, toggle, clear, append_text, insert, pop, trim);
