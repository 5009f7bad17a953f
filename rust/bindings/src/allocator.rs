//! The allocator of everything in Rust, and what MEMORY asks of it.

use std::alloc::{GlobalAlloc, Layout};
use std::ffi::c_long;
use std::ptr;
use std::sync::LazyLock;

use mimalloc::{MiMalloc, sys};
use pyo3::prelude::*;
use russet_core::room;

use crate::platform;

const SMALLEST_ARENA: usize = 32 << 20;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

/// mimalloc, which keeps [`room`] informed.
struct Allocator;

// SAFETY: each method does what mimalloc's does. A call that has failed changed nothing, so it may
// be made again.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps to the same contract.
        obtain(layout.size(), move || unsafe { MiMalloc.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        obtain(layout.size(), move || unsafe { MiMalloc.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        obtain(size, move || unsafe { MiMalloc.realloc(block, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { MiMalloc.dealloc(block, layout) }
    }
}

#[inline(always)]
fn obtain(size: usize, attempt: impl Fn() -> *mut u8) -> *mut u8 {
    let block = attempt();
    if block.is_null() {
        return try_again(size, &attempt);
    }
    room::note_allocation(size);
    block
}

/// Near a limit, mimalloc must not go to the system by itself. Its arenas would leave the host
/// nothing, and each page that it maps outside them costs some of its page map for good.
fn confine(is_confined: bool) {
    static USUAL_ARENA: LazyLock<c_long> =
        LazyLock::new(|| mimalloc::option_get(sys::mi_option_arena_reserve));
    mimalloc::option_set(sys::mi_option_arena_reserve, *USUAL_ARENA * c_long::from(!is_confined));
    mimalloc::option_set_enabled(sys::mi_option_disallow_os_alloc, is_confined);
}

/// Give a large block a mapping of its own, which goes back when it is freed, and others a small
/// arena. If that would leave the host too little, the memory comes from what was kept spare.
#[cold]
#[inline(never)]
fn try_again(size: usize, attempt: &dyn Fn() -> *mut u8) -> *mut u8 {
    let from_system = || {
        mimalloc::option_set_enabled(sys::mi_option_disallow_os_alloc, false);
        let block = attempt();
        confine(room::is_tight());
        block
    };
    let mut block = ptr::null_mut();
    if size >= room::LARGE_BLOCK {
        if room::system_can_spare(size) {
            block = from_system();
        }
    } else if room::system_can_spare(SMALLEST_ARENA) {
        // SAFETY: this only maps memory, for mimalloc's own use.
        unsafe { sys::mi_reserve_os_memory(SMALLEST_ARENA, false, false) };
        block = attempt();
    }
    if block.is_null() && room::give_up_spares() { from_system() } else { block }
}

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

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    room::on_tightness(confine);
    // By default only whole huge pages go back, and one live value pins 2 MB.
    mimalloc::option_set(sys::mi_option_arena_purge_min_size, 64);
    platform::memory::start_with_small_pages();
    module.add_function(wrap_pyfunction!(purge_memory, module)?)?;
    module.add_function(wrap_pyfunction!(allocator_name, module)?)?;
    module.add_function(wrap_pyfunction!(allocator_stats, module)?)
}
