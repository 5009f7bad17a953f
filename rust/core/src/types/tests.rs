//! Every type's figures for memory, checked against what the allocator hands out.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use super::all::dispatch_kind;
use super::string::Str;
use super::{Digest, Kind, Stored};
use crate::keyspace::Keyspace;
use crate::memory::allocation;

/// Each type has this in its folder's `sample.rs`.
pub trait Sample: Stored {
    /// A value of about `count` elements, in its encoding for large values.
    fn with_elements(count: usize) -> Self;

    /// Change one element that exists.
    fn change(&mut self);
}

thread_local! {
    static ALLOCATED: Cell<isize> = const { Cell::new(0) };
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

struct Counting;

// SAFETY: both methods pass their arguments to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + allocation(layout.size()) as isize);
        // SAFETY: the caller keeps to the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        ALLOCATED.set(ALLOCATED.get() - allocation(layout.size()) as isize);
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}

/// What `work` gives, and the bytes that it leaves allocated.
fn allocated_by<T>(work: impl FnOnce() -> T) -> (T, usize) {
    let before = ALLOCATED.get();
    let result = work();
    (result, (ALLOCATED.get() - before).max(0) as usize)
}

#[track_caller]
fn assert_near(reported: usize, actual: usize, name: &str) {
    assert!(reported.abs_diff(actual) <= 512 + actual / 50, "{name}: {reported} for {actual}");
}

fn check_write_under_snapshot<T: Sample>(count: usize) {
    let (value, size) = allocated_by(|| T::with_elements(count));
    assert_near(value.heap_size(), size, T::NAME);
    let mut keyspace = Keyspace::new(1, 0);
    keyspace.db(0).store(b"key", value, "store");
    let (_snapshot, meter) = (keyspace.snapshot(), keyspace.copy_meter());
    let ((), copied) = allocated_by(|| {
        keyspace.db(0).write::<T>(b"key").unwrap().unwrap().edit("change").change()
    });
    assert_near(meter.bytes() as usize, copied, T::NAME);
    assert!(copied < 1 << 20, "{}: {copied}", T::NAME);
}

fn check_relocation<T: Sample>() {
    let value = T::with_elements(1000);
    let (relocated, size) = allocated_by(|| value.relocated());
    assert_eq!(relocated.digest(Digest::default()), value.digest(Digest::default()));
    assert_eq!(relocated.heap_size(), value.heap_size(), "{}", T::NAME);
    assert!(size > value.heap_size() / 4, "{}: {size}", T::NAME);
}

#[test]
fn sizes_and_the_bytes_copied_under_a_snapshot_are_true() {
    for &kind in Kind::ALL {
        for count in [1000, 200_000] {
            dispatch_kind!(kind, T => check_write_under_snapshot::<T>(count));
        }
    }
}

#[test]
fn relocation_gives_an_equal_value_in_new_allocations() {
    Kind::ALL.iter().for_each(|&kind| dispatch_kind!(kind, T => check_relocation::<T>()));
}
