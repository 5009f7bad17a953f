//! The methods of a database with which DEBUG looks into lists and listpacks.

use pyo3::prelude::*;
use russet_core::keyspace::{Entry, Intent};
use russet_core::types::{Element, ValueRef};

use super::Db;
use crate::errors::Outcome;

#[pymethods]
impl Db {
    fn listpack_entries(&self, py: Python, key: &[u8]) -> Outcome<Option<Vec<Vec<u8>>>> {
        self.with(py, |db| {
            let listpack = match db.entry(key, Intent::Peek).map(Entry::value) {
                Some(ValueRef::List(list)) => list.as_listpack(),
                Some(ValueRef::Hash(hash)) => hash.entries(),
                Some(ValueRef::Set(set)) => set.as_listpack(),
                Some(ValueRef::SortedSet(zset)) => zset.as_listpack(),
                _ => None,
            };
            Ok(listpack.map(|listpack| listpack.iter().map(Element::to_vec).collect()))
        })
    }
}
