//! The allocator of everything in Rust, and what MEMORY asks of it.

use mimalloc::{MiMalloc, sys};
use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

/// Give the system every page that holds nothing.
pub fn purge() {
    mimalloc::collect(true);
}

#[pyfunction]
fn purge_memory(py: Python) {
    py.detach(purge);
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

/// Huge pages make a large store faster, but each is resident as a whole, which would double a small
/// one. So the start of the heap, where an allocation now falls, goes without them.
#[cfg(target_os = "linux")]
fn start_with_small_pages() {
    const SMALL_PAGES_UP_TO: usize = 64 << 20;
    const HUGE_PAGE: usize = 2 << 20;
    let sample = Box::new(0u64);
    let start = (&raw const *sample).map_addr(|address| address & !(HUGE_PAGE - 1));
    // SAFETY: this advice changes no memory's contents or protection, whatever the range holds.
    unsafe { libc::madvise(start.cast_mut().cast(), SMALL_PAGES_UP_TO, libc::MADV_NOHUGEPAGE) };
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    // By default only whole huge pages go back, and one live value pins 2 MB.
    mimalloc::option_set(sys::mi_option_arena_purge_min_size, 64);
    #[cfg(target_os = "linux")]
    start_with_small_pages();
    module.add_function(wrap_pyfunction!(purge_memory, module)?)?;
    module.add_function(wrap_pyfunction!(allocator_name, module)?)?;
    module.add_function(wrap_pyfunction!(allocator_stats, module)?)
}
