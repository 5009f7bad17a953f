//! The allocator of everything in Rust, and what MEMORY asks of it.

use mimalloc::{MiMalloc, sys};
use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

/// Give the system every page that holds nothing.
#[pyfunction]
fn purge_memory(py: Python) {
    py.detach(|| mimalloc::collect(true));
}

#[pyfunction]
fn allocator_name() -> String {
    format!("mimalloc-{}", mimalloc::version())
}

/// In JSON.
#[pyfunction]
fn allocator_stats() -> String {
    mimalloc::stats_json().map(|json| json.as_str().to_owned()).unwrap_or_default()
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    // By default only whole huge pages go back, and one live value pins 2 MB.
    mimalloc::option_set(sys::mi_option_arena_purge_min_size, 64);
    module.add_function(wrap_pyfunction!(purge_memory, module)?)?;
    module.add_function(wrap_pyfunction!(allocator_name, module)?)?;
    module.add_function(wrap_pyfunction!(allocator_stats, module)?)
}
