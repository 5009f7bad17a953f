//! A short vector whose clones share its buffer until one of them writes.
//!
//! It is three words, like a `Vec`: a pointer, a length and a capacity of 32 bits each, and a
//! pointer to the count of its holders. The count is allocated by the first clone, so a page that
//! was never shared pays nothing for it. A count inside the buffer, as `Arc` has, would push every
//! buffer of a round size into the allocator's next class.
//!
//! Invariants:
//! - `start`, `len` and `capacity` are the parts of a `Vec<T>`, which the holders own together.
//! - A null `holders` means one holder. Otherwise all of them point to one boxed count.
//! - The buffer is written only while `holders` is null.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use super::copies;
use crate::memory;

pub struct Page<T> {
    start: NonNull<T>,
    len: u32,
    capacity: u32,
    holders: AtomicPtr<AtomicUsize>,
    items: PhantomData<T>,
}

// SAFETY: as with `Arc`, any holder's thread may read the items, and the last one's drops them.
unsafe impl<T: Send + Sync> Send for Page<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Send + Sync> Sync for Page<T> {}

impl<T> Page<T> {
    #[inline]
    pub fn capacity(&self) -> usize {
        self.capacity as usize
    }

    #[inline]
    pub fn heap_size(&self) -> usize {
        memory::allocation(self.capacity() * size_of::<T>())
    }

    /// Take the buffer, and leave an empty page.
    ///
    /// # Safety
    ///
    /// No other page may hold the buffer.
    #[inline]
    unsafe fn take_buffer(&mut self) -> Vec<T> {
        let start = std::mem::replace(&mut self.start, NonNull::dangling());
        let [len, capacity] = [&mut self.len, &mut self.capacity].map(std::mem::take);
        // SAFETY: these are the parts of a vector, which the caller says that only this page holds.
        unsafe { Vec::from_raw_parts(start.as_ptr(), len as usize, capacity as usize) }
    }

    /// The count, which is made if this is the only holder. Two threads may race to make it.
    fn count(&self) -> *mut AtomicUsize {
        let existing = self.holders.load(Acquire);
        if !existing.is_null() {
            return existing;
        }
        let made = Box::into_raw(Box::new(AtomicUsize::new(1)));
        copies::note(size_of::<AtomicUsize>());
        match self.holders.compare_exchange(ptr::null_mut(), made, AcqRel, Acquire) {
            Ok(_) => made,
            Err(winner) => {
                // SAFETY: the box was leaked just above, and no page points to it.
                drop(unsafe { Box::from_raw(made) });
                winner
            }
        }
    }
}

impl<T: Clone> Page<T> {
    /// Change the length or the capacity. If `change` panics, the page is left empty.
    #[inline]
    pub fn edit<R>(&mut self, change: impl FnOnce(&mut Vec<T>) -> R) -> R {
        self.unshare();
        // SAFETY: the page was just unshared.
        let mut items = unsafe { self.take_buffer() };
        let result = change(&mut items);
        // The empty page that is replaced owns nothing.
        std::mem::forget(std::mem::replace(self, items.into()));
        result
    }

    /// Call `change`, and keep a sum of heap sizes right.
    #[inline]
    pub fn counted<R>(&mut self, bytes: &mut usize, change: impl FnOnce(&mut Self) -> R) -> R {
        let capacity = self.capacity();
        let result = change(self);
        if self.capacity() != capacity {
            *bytes = *bytes - memory::allocation(capacity * size_of::<T>()) + self.heap_size();
        }
        result
    }

    /// Add an item. The capacity doubles from one, so a full page has none to spare.
    #[inline]
    pub fn insert(&mut self, at: usize, item: T) {
        self.edit(|items| {
            if items.len() == items.capacity() {
                items.reserve_exact((items.len() + 1).next_power_of_two() - items.len());
            }
            items.insert(at, item);
        });
    }

    /// Remove an item, and give back capacity once three quarters of it are spare.
    #[inline]
    pub fn remove(&mut self, at: usize) -> T {
        self.edit(|items| {
            let item = items.remove(at);
            if items.len() * 4 < items.capacity() && !items.is_empty() {
                items.shrink_to(items.len().next_power_of_two() * 2);
            }
            item
        })
    }

    /// Become the only holder of the items, by copying them if there is another.
    #[inline]
    pub fn unshare(&mut self) {
        if !self.holders.get_mut().is_null() {
            self.leave_holders();
        }
    }

    #[cold]
    #[inline(never)]
    fn leave_holders(&mut self) {
        let count = *self.holders.get_mut();
        // SAFETY: a count lives as long as any of its holders.
        if unsafe { &*count }.load(Acquire) == 1 {
            *self.holders.get_mut() = ptr::null_mut();
            // SAFETY: this was the last holder, and `&mut self` rules out a new clone.
            drop(unsafe { Box::from_raw(count) });
        } else {
            let mut copy = Vec::with_capacity(self.capacity());
            copy.extend_from_slice(self);
            copies::note(self.heap_size());
            *self = copy.into();
        }
    }
}

impl<T> From<Vec<T>> for Page<T> {
    #[inline]
    fn from(items: Vec<T>) -> Self {
        let capacity = u32::try_from(items.capacity()).expect("a page holds under 2^32 items");
        let mut items = ManuallyDrop::new(items);
        let start = NonNull::new(items.as_mut_ptr()).expect("a vector's pointer is not null");
        let (len, holders) = (items.len() as u32, AtomicPtr::default());
        Self { start, len, capacity, holders, items: PhantomData }
    }
}

impl<T> Default for Page<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<T> Clone for Page<T> {
    fn clone(&self) -> Self {
        if self.capacity == 0 {
            return Self::default();
        }
        let count = self.count();
        // SAFETY: a count lives as long as any of its holders.
        unsafe { &*count }.fetch_add(1, Relaxed);
        Self { holders: AtomicPtr::new(count), ..*self }
    }
}

impl<T> Drop for Page<T> {
    fn drop(&mut self) {
        let count = *self.holders.get_mut();
        // SAFETY: the count is live until its last holder frees it, here, with the buffer.
        unsafe {
            if !count.is_null() {
                if (*count).fetch_sub(1, AcqRel) > 1 {
                    return;
                }
                drop(Box::from_raw(count));
            }
            drop(self.take_buffer());
        }
    }
}

impl<T> Deref for Page<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: the buffer lives as long as any holder, and no other holder writes to it.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.len as usize) }
    }
}

impl<T: Clone> DerefMut for Page<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        self.unshare();
        // SAFETY: this is now the only holder, and it is borrowed mutably.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.len as usize) }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn only_a_page_with_another_holder_is_copied() {
        let mut page = Page::from(vec![1u64; 512]);
        let clone = page.clone();
        assert_eq!(copies::measure(|| page[0] = 2), 4096);
        assert_eq!((page[0], clone[0]), (2, 1));
        drop(page.clone());
        assert_eq!(copies::measure(|| page[0] = 3), 0);
    }

    #[test]
    fn threads_that_clone_write_and_drop_free_each_item_once() {
        let item = Arc::new(());
        for _ in 0..200 {
            let page = Page::from(vec![Arc::clone(&item); 4]);
            std::thread::scope(|scope| {
                for _ in 0..2 {
                    scope.spawn(|| page.clone().insert(0, Arc::clone(&item)));
                }
            });
            assert_eq!((page.len(), Arc::strong_count(&item)), (4, 5));
        }
        assert_eq!(Arc::strong_count(&item), 1);
    }
}
