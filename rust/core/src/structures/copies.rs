//! A count, for each thread, of the bytes that clones of stored data have allocated.
//!
//! A page does not know its store. So a clone reports here, and the keyspace charges a running save
//! with what the count rose by during a write.

use std::cell::Cell;

thread_local! {
    static COPIED: Cell<u64> = const { Cell::new(0) };
}

#[inline]
pub fn note(bytes: usize) {
    COPIED.set(COPIED.get() + bytes as u64);
}

#[inline]
pub fn so_far() -> u64 {
    COPIED.get()
}

/// Give the bytes that `work` copies, and leave them out of the count.
pub fn measure(work: impl FnOnce()) -> u64 {
    let before = so_far();
    work();
    COPIED.replace(before) - before
}
