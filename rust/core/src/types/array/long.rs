//! A long string behind a reference count, known by an address that fits a cell.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr;

use triomphe::ThinArc;

use crate::memory::allocation;

type Counted = ThinArc<(), u8>;

/// The count and the length before the bytes.
const HEADER: usize = 2 * size_of::<usize>();

/// A borrowed string, on which some holder keeps a count for all of `'a`.
#[derive(Clone, Copy)]
pub struct Long<'a> {
    address: u64,
    holder: PhantomData<&'a [u8]>,
}

impl<'a> Long<'a> {
    /// Copy the bytes, and give an address that is a multiple of four and carries one count.
    pub(super) fn allocate(bytes: &[u8]) -> u64 {
        Counted::from_header_and_slice((), bytes).into_raw().expose_provenance() as u64
    }

    /// # Safety
    ///
    /// The address must be from [`Self::allocate`], and a count on it must be kept for `'a`.
    #[inline]
    pub(super) unsafe fn at(address: u64) -> Self {
        Self { address, holder: PhantomData }
    }

    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        // SAFETY: the bytes are never written, and the holder's count keeps them for `'a`.
        unsafe { &*ptr::from_ref(&self.counted().slice) }
    }

    pub(super) fn heap_size(self) -> usize {
        allocation(HEADER + self.bytes().len())
    }

    /// Add a count, and give the address that carries it.
    pub(super) fn retain(self) -> u64 {
        std::mem::forget(Counted::clone(&self.counted()));
        self.address
    }

    /// # Safety
    ///
    /// The caller gives up a count that it holds, and whatever it has borrowed under that count.
    pub(super) unsafe fn release(self) {
        drop(ManuallyDrop::into_inner(self.counted()));
    }

    #[inline]
    fn counted(self) -> ManuallyDrop<Counted> {
        let pointer = ptr::with_exposed_provenance(self.address as usize);
        // SAFETY: the pointer is from `into_raw`, and is live for `'a`. No count is taken from it.
        ManuallyDrop::new(unsafe { Counted::from_raw(pointer) })
    }
}
