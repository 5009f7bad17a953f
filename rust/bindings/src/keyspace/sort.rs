//! The methods of a database behind SORT.

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use russet_core::keyspace::{Intent, Sort, SortOrder};
use russet_core::room;
use russet_core::structures::Element;

use super::Db;
use crate::errors::Outcome;
use crate::reply::Reply;
use crate::strings::Strings;

#[derive(FromPyObject)]
struct Options<'py> {
    sorts: bool,
    alpha: bool,
    descending: bool,
    by: Option<Bound<'py, PyBytes>>,
    get: Strings<'py>,
    limit: (i64, i64),
    store: Option<Bound<'py, PyBytes>>,
}

#[pymethods]
impl Db {
    /// Whether a key holds a value whose members a replica may store in another order.
    fn is_unordered(&self, py: Python, key: &[u8]) -> Outcome<bool> {
        self.with(py, |db| {
            Ok(db.entry(key, Intent::Peek).is_some_and(|it| it.value().kind().is_unordered()))
        })
    }

    fn sort(&self, py: Python, key: &[u8], options: Options) -> Outcome<Reply> {
        let order = match (options.sorts, options.alpha) {
            (false, _) => SortOrder::Stored,
            (true, false) => SortOrder::Numeric,
            (true, true) => SortOrder::Bytewise,
        };
        let (by, get) = (options.by.as_ref().map(|by| by.as_bytes()), &options.get.slices());
        let sort = Sort { order, descending: options.descending, by, get, limit: options.limit };
        self.reply(py, |db, out| {
            let items = db.sort(key, &sort)?;
            let Some(target) = options.store.as_ref().map(|store| store.as_bytes()) else {
                out.array(items.len());
                for item in &items {
                    out.element_or_null(item.as_deref().map(Element::Bytes));
                }
                return Ok(());
            };
            let size = items.iter().map(|item| item.as_deref().map_or(0, <[u8]>::len) + 16).sum();
            room::fits(2 * size)?;
            // Ties fall in the order of a set, which a copy does not share, or of a peer's sort.
            if order == SortOrder::Bytewise && by.is_some() {
                db.record_result(target, size, |db| db.store_sorted(target, &items))?;
            } else {
                db.store_sorted(target, &items);
            }
            out.int(items.len() as i64);
            Ok(())
        })
    }
}
