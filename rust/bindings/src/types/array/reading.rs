//! Reading, searching and describing arrays.

use std::ops::ControlFlow;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use russet_core::Error;
use russet_core::codec::resp::ReplyWriter;
use russet_core::types::Type;
use russet_core::types::array::{Array, Bitwise, Extreme, Item, LAST_INDEX, Search, parse_index};

use super::{parse_indexes, parse_span, write_item, write_unsigned};
use crate::errors::Outcome;
use crate::keyspace::Db;
use crate::reply::Reply;
use crate::strings::{Strings, reply_bytes};

/// Empty indexes cost nothing to hold, but each takes a frame of ARGETRANGE's reply.
const WIDEST_RANGE: u64 = 1_000_000;
/// A guess at the frame of one element, so that most replies need no second allocation.
const USUAL_FRAME: usize = 32;

#[inline]
fn write_pair(out: &mut ReplyWriter, index: u64, item: Item) {
    out.array(2);
    write_unsigned(out, index);
    write_item(out, Some(item));
}

fn expect_frames(out: &mut ReplyWriter, frames: u64) -> russet_core::Result<()> {
    out.reserve(frames.min(1024) as usize * USUAL_FRAME)
}

#[pyfunction]
fn get<'py>(
    py: Python<'py>,
    db: &Db,
    key: &[u8],
    index: &[u8],
) -> Outcome<Option<Bound<'py, PyBytes>>> {
    db.with(py, |db| {
        let (array, index) = (db.read::<Array>(key)?, parse_index(index)?);
        let item = array.and_then(|array| array.get(index));
        item.map(|item| item.with_text(|text| reply_bytes(py, text))).transpose()
    })
}

#[pyfunction]
fn get_each(py: Python, db: &Db, key: &[u8], indexes: Strings) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let array = db.read::<Array>(key)?;
        out.array(indexes.len());
        for index in parse_indexes(indexes.iter().map(|word| &**word))? {
            write_item(out, array.and_then(|array| array.get(index)));
        }
        Ok(())
    })
}

#[pyfunction]
fn get_range(py: Python, db: &Db, key: &[u8], start: &[u8], end: &[u8]) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let (span, array) = (parse_span(start, end)?, db.read::<Array>(key)?);
        if span.width() > WIDEST_RANGE {
            return Err(format!("ERR range exceeds maximum of {WIDEST_RANGE} items").into());
        }
        expect_frames(out, span.width())?;
        out.array(span.width() as usize);
        match array {
            Some(array) => array.walk(span, |item| write_item(out, item)),
            None => (0..span.width()).for_each(|_| out.null()),
        }
        Ok(())
    })
}

/// `count` must be positive.
#[pyfunction]
fn latest(py: Python, db: &Db, key: &[u8], count: u64, newest_first: bool) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let array = db.read::<Array>(key)?;
        let count = count.min(array.map_or(0, Array::len) as u64);
        expect_frames(out, count)?;
        out.array(count as usize);
        if let Some(array) = array {
            let spans = array.latest(count, newest_first);
            spans.for_each(|span| array.walk(span, |item| write_item(out, item)));
        }
        Ok(())
    })
}

#[pyfunction]
fn scan(
    py: Python,
    db: &Db,
    key: &[u8],
    start: &[u8],
    end: &[u8],
    limit: Option<usize>,
) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let (span, array) = (parse_span(start, end)?, db.read::<Array>(key)?);
        let most = limit.unwrap_or(usize::MAX).min(array.map_or(0, Array::len));
        expect_frames(out, span.width().min(most as u64))?;
        out.counted(ReplyWriter::array, |out| {
            let (Some(array), mut found) = (array, 0) else { return 0 };
            array.scan(span, |index, item| {
                write_pair(out, index, item);
                found += 1;
                if found == most { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            });
            found
        });
        Ok(())
    })
}

#[pyfunction]
fn grep(
    py: Python,
    db: &Db,
    key: &[u8],
    start: &[u8],
    end: &[u8],
    words: Strings,
) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let search = Search::parse([start, end], words.iter().map(|word| &**word))?;
        let (array, mut found) = (db.read::<Array>(key)?, Ok(0));
        out.counted(ReplyWriter::array, |out| {
            let Some(array) = array else { return 0 };
            found = search.run(array, |index, item| match search.with_values {
                true => write_pair(out, index, item),
                false => write_unsigned(out, index),
            });
            *found.as_ref().unwrap_or(&0)
        });
        found.map(drop)
    })
}

/// `operation` is one of AROP's words in lower case, and `operand` is for `match`.
#[pyfunction]
fn aggregate(
    py: Python,
    db: &Db,
    key: &[u8],
    start: &[u8],
    end: &[u8],
    operation: &[u8],
    operand: &[u8],
) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let (span, array) = (parse_span(start, end)?, db.read::<Array>(key)?);
        let extreme = |which| array.and_then(|array| array.extreme(span, which));
        let bitwise = |which| array.and_then(|array| array.bitwise(span, which));
        let (float, integer) = match operation {
            b"sum" => (array.and_then(|array| array.sum(span)), None),
            b"min" => (extreme(Extreme::Least), None),
            b"max" => (extreme(Extreme::Greatest), None),
            b"and" => (None, bitwise(Bitwise::And)),
            b"or" => (None, bitwise(Bitwise::Or)),
            b"xor" => (None, bitwise(Bitwise::Xor)),
            b"match" => (None, Some(array.map_or(0, |it| it.count_equal(span, operand)) as i64)),
            b"used" => (None, Some(array.map_or(0, |it| it.count(span)) as i64)),
            _ => return Err(Error::SYNTAX),
        };
        match (float, integer) {
            (Some(float), _) => out.bulk(&float.to_general_text()),
            (_, Some(integer)) => out.int(integer),
            _ => out.null(),
        }
        Ok(())
    })
}

#[pyfunction]
fn len(py: Python, db: &Db, key: &[u8]) -> Outcome<usize> {
    db.with(py, |db| Ok(db.read::<Array>(key)?.map_or(0, Array::len)))
}

#[pyfunction]
fn end(py: Python, db: &Db, key: &[u8]) -> Outcome<Reply> {
    db.reply(py, |db, out| db.read(key).map(|it| write_unsigned(out, it.map_or(0, Array::end))))
}

/// Null once the indexes have run out.
#[pyfunction]
fn cursor(py: Python, db: &Db, key: &[u8]) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        match db.read(key)?.map_or(0, Array::cursor) {
            cursor @ ..=LAST_INDEX => write_unsigned(out, cursor),
            _ => out.null(),
        }
        Ok(())
    })
}

#[pyfunction]
fn info(py: Python, db: &Db, key: &[u8], is_full: bool) -> Outcome<Reply> {
    db.reply(py, |db, out| {
        let array = db.read::<Array>(key)?.ok_or(Error::NO_SUCH_KEY)?;
        let mut counts = vec![
            ("count", array.len() as u64),
            ("len", array.end()),
            ("next-insert-index", if array.cursor() > LAST_INDEX { 0 } else { array.cursor() }),
            ("slices", array.slices() as u64),
            ("directory-size", array.pages() as u64),
            // One B-tree serves for every size of array.
            ("super-dir-entries", 0),
            ("slice-size", array.slice_size()),
        ];
        let mut ratios = Vec::new();
        if let Some(layout) = is_full.then(|| array.layout()) {
            let sparse_slices = array.slices() - layout.dense_slices;
            counts.push(("dense-slices", layout.dense_slices as u64));
            counts.push(("sparse-slices", sparse_slices as u64));
            ratios = vec![
                ("avg-dense-size", layout.dense_indexes, layout.dense_slices),
                ("avg-dense-fill", layout.dense_elements, layout.dense_indexes),
                ("avg-sparse-size", array.len() - layout.dense_elements, sparse_slices),
            ];
        }
        out.map(counts.len() + ratios.len());
        for (name, count) in counts {
            out.bulk(name.as_bytes());
            write_unsigned(out, count);
        }
        for (name, total, among) in ratios {
            out.bulk(name.as_bytes());
            out.double(total as f64 / among.max(1) as f64);
        }
        Ok(())
    })
}

crate::types::export!(
    get, get_each, get_range, latest, scan, grep, aggregate, len, end, cursor, info
);
