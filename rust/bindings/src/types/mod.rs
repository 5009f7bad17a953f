//! The functions that each type's handlers call. Python imports them as `russet.types.NAME.native`.
//!
//! A function borrows the keyspace for its own length only, and never calls Python meanwhile.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use russet_core::types::Kind;

type Export = fn(&Bound<PyModule>) -> PyResult<()>;

/// Defines `export`, which adds these functions, and then those of these submodules, to a namespace.
macro_rules! export {
    ($($function:ident),* $(; $($part:ident),*)?) => {
        pub(super) fn export(namespace: &Bound<PyModule>) -> PyResult<()> {
            $(namespace.setattr(stringify!($function), wrap_pyfunction!($function, namespace)?)?;)*
            $($($part::export(namespace)?;)*)?
            Ok(())
        }
    };
}

use export;

pub mod array;
mod bitmap;
mod bloom;
mod cms;
mod cuckoo;
mod geo;
pub mod hash;
mod hyperloglog;
mod json;
pub mod list;
mod set;
mod sketches;
mod stream;
pub mod string;
mod tdigest;
mod timeseries;
mod topk;
pub mod zset;

const NAMESPACES: &[(&str, Export)] = &[
    ("array", array::export),
    ("bitmap", bitmap::export),
    ("bloom", bloom::export),
    ("cms", cms::export),
    ("cuckoo", cuckoo::export),
    ("geo", geo::export),
    ("hash", hash::export),
    ("hyperloglog", hyperloglog::export),
    ("json", json::export),
    ("list", list::export),
    ("set", set::export),
    ("stream", stream::export),
    ("string", string::export),
    ("tdigest", tdigest::export),
    ("topk", topk::export),
    ("timeseries", timeseries::export),
    ("zset", zset::export),
];

/// For each type, its reply to TYPE and the name of its folder.
#[pyfunction]
fn type_folders() -> Vec<(&'static str, &'static str)> {
    Kind::ALL.iter().map(|kind| (kind.name(), kind.folder())).collect()
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    let namespaces = PyDict::new(module.py());
    for (folder, export) in NAMESPACES {
        let name = format!("russet.types.{folder}.native");
        let namespace = PyModule::new(module.py(), &name)?;
        export(&namespace)?;
        namespaces.set_item(name, namespace)?;
    }
    module.add("TYPE_NAMESPACES", namespaces)?;
    module.add_function(wrap_pyfunction!(type_folders, module)?)?;
    bloom::standalone::register(module)
}
