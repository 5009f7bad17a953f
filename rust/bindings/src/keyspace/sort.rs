//! The method of a database behind SORT.

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use russet_core::keyspace::{Intent, Sort, SortOrder};
use russet_core::types::{Element, Kind};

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
            let is_set = db.entry(key, Intent::Peek).is_some_and(|e| e.value().kind() == Kind::Set);
            db.store_sorted(target, &items);
            // Ties fall in the order of the set, which a replica's copy does not share.
            if is_set && order == SortOrder::Bytewise && by.is_some() && !items.is_empty() {
                let items = items.iter().map(|item| item.as_deref().unwrap_or_default());
                db.record_instead(&[b"DEL", target]);
                db.record(&[b"RPUSH", target].into_iter().chain(items).collect::<Vec<&[u8]>>());
            }
            out.int(items.len() as i64);
            Ok(())
        })
    }
}
