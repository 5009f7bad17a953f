//! A Lua state, and the allocator that caps its memory.
//!
//! A refused allocation is a `longjmp`, so the allocator refuses only while Lua's own code runs.
//! Rust code is always served, and checks the cap itself.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::{self, NonNull};

use mlua_sys as ffi;

use super::random::Random;
use super::session::Session;
use super::stack::Stack;

/// What any function that Lua calls can reach.
#[derive(Default)]
pub struct Context {
    pub heap: Heap,
    pub session: Session,
    pub random: Random,
}

#[derive(Default)]
pub struct Heap {
    used: Cell<usize>,
    limit: usize,
    pub refusing: Cell<bool>,
}

impl Heap {
    pub fn used(&self) -> usize {
        self.used.get()
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    #[inline]
    pub fn has_room(&self, bytes: usize) -> bool {
        self.used.get().saturating_add(bytes) <= self.limit
    }
}

pub struct State {
    raw: NonNull<ffi::lua_State>,
    context: NonNull<Context>,
}

// SAFETY: a Lua state belongs to no thread, and this is the only owner of it and of its context.
unsafe impl Send for State {}

impl State {
    pub fn new(limit: usize) -> Self {
        let context = Context { heap: Heap { limit, ..Heap::default() }, ..Context::default() };
        let context = NonNull::from(Box::leak(Box::new(context)));
        // SAFETY: the context lives until the state has been closed.
        let raw = unsafe { ffi::lua_newstate(reallocate, context.as_ptr().cast()) };
        Self { raw: NonNull::new(raw).expect("the allocator serves Rust code"), context }
    }

    /// That of the main thread.
    #[inline]
    pub fn stack(&self) -> Stack<'_> {
        // SAFETY: this is a state of ours, and it outlives the borrow.
        unsafe { Stack::new(self.raw.as_ptr()) }
    }
}

impl Drop for State {
    fn drop(&mut self) {
        // SAFETY: both were made by `new`, and closing the state is the last use of the context.
        unsafe {
            ffi::lua_close(self.raw.as_ptr());
            drop(Box::from_raw(self.context.as_ptr()));
        }
    }
}

unsafe extern "C" fn reallocate(
    context: *mut c_void,
    block: *mut c_void,
    old_size: usize,
    new_size: usize,
) -> *mut c_void {
    // SAFETY: Lua hands back the context that `State::new` gave it.
    let heap = unsafe { &(*context.cast::<Context>()).heap };
    if new_size > old_size && heap.refusing.get() && !heap.has_room(new_size - old_size) {
        return ptr::null_mut();
    }
    heap.used.set(heap.used.get() - old_size + new_size);
    let layout = |size| Layout::from_size_align(size, align_of::<f64>()).expect("a size that fits");
    // SAFETY: Lua passes a block of ours with its true size, or no block and a size of zero.
    let moved = unsafe {
        match (old_size, new_size) {
            (0, 0) => return ptr::null_mut(),
            (_, 0) => {
                alloc::dealloc(block.cast(), layout(old_size));
                return ptr::null_mut();
            }
            (0, _) => alloc::alloc(layout(new_size)),
            _ => alloc::realloc(block.cast(), layout(old_size), new_size),
        }
    };
    if moved.is_null() {
        if !heap.refusing.get() {
            alloc::handle_alloc_error(layout(new_size));
        }
        heap.used.set(heap.used.get() - new_size + old_size);
    }
    moved.cast()
}
