//! What an allocation really costs, so that `used_memory` follows the resident size, and hints to
//! the cache.

pub use crate::platform::prefetch;

/// The bytes that the allocator sets aside for a request of `size` bytes.
///
/// mimalloc rounds to 16 bytes up to 128, then to four classes for each power of two. Very large
/// blocks are resident only page by page.
pub const fn allocation(size: usize) -> usize {
    let step = match size {
        0..=8 => 8,
        9..=128 => 16,
        129..=0x8_0000 => size.next_power_of_two() / 8,
        _ => 4096,
    };
    // The step is a power of two, and `next_multiple_of` would divide by it.
    (size + step - 1) & !(step - 1)
}

/// The cost of a vector's buffer.
pub const fn of_vec<T>(vec: &Vec<T>) -> usize {
    allocation(vec.capacity() * size_of::<T>())
}

/// The cost of moving a `T` behind a reference count.
pub const fn of_shared<T>() -> usize {
    allocation(size_of::<usize>() + size_of::<T>())
}

/// Start to load the first lines of a buffer. The processor goes on from there by itself.
#[inline]
pub fn prefetch_bytes(bytes: &[u8]) {
    (0..4).for_each(|line| prefetch(bytes.as_ptr().wrapping_add(bytes.len().min(64 * line))));
}
