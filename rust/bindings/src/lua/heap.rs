//! A Lua state, and the allocator that caps its memory.
//!
//! A refused allocation is a `longjmp`, so the allocator refuses only while Lua's own code runs.
//! Rust code is always served, and checks the cap itself. A process that is short of memory lowers
//! the cap.

use std::alloc::{self, Layout};
use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};
use std::ptr::{self, NonNull};

use mlua_sys as ffi;
use russet_core::room;

use super::random::Random;
use super::session::Session;
use super::stack::Stack;

/// More than a state takes with its libraries.
pub const INITIAL_HEAP: usize = 256 << 10;

/// What any function that Lua calls can reach.
#[derive(Default)]
pub struct Context {
    pub heap: Heap,
    pub session: Session,
    pub random: Random,
    /// Places in the registry that pinned strings have used, and that the next ones reuse.
    pub spare_places: RefCell<Vec<c_int>>,
}

#[derive(Default)]
pub struct Heap {
    used: Cell<usize>,
    limit: usize,
    /// What was in use when the last script ended.
    baseline: Cell<usize>,
    /// The process has room for the heap to grow this far, which is within the limit.
    assured: Cell<usize>,
    /// The process has run out of memory since the last script ended.
    is_short: Cell<bool>,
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
        let level = self.used.get().saturating_add(bytes);
        level <= self.assured.get() || (level <= self.limit && self.assure(level))
    }

    pub fn is_short(&self) -> bool {
        self.is_short.get()
    }

    /// Forget what memory the process had, since others may take it before the next script.
    #[inline]
    pub fn end_script(&self) {
        self.baseline.set(self.used.get());
        self.assured.set(0);
        self.is_short.set(false);
    }

    /// Rust code may double a table or a buffer, and then copy it, before it next asks.
    #[inline(never)]
    fn assure(&self, level: usize) -> bool {
        let growth = level.saturating_sub(self.baseline.get());
        let ahead = growth / 4 + (16 << 10);
        let is_assured = room::borrow(3 * (growth + ahead)).is_ok();
        if is_assured {
            self.assured.set(self.limit.min(level + ahead));
        } else {
            self.is_short.set(true);
        }
        is_assured
    }
}

pub struct State {
    raw: NonNull<ffi::lua_State>,
    context: NonNull<Context>,
    stack_in_use: RefCell<()>,
}

// SAFETY: a Lua state belongs to no thread, and this is the only owner of it and of its context.
unsafe impl Send for State {}

impl State {
    /// The state's first [`INITIAL_HEAP`] bytes are allocated without asking [`room`].
    pub fn new(limit: usize) -> Self {
        let heap = Heap { limit, assured: limit.min(INITIAL_HEAP).into(), ..Heap::default() };
        let context = Context { heap, ..Context::default() };
        let context = NonNull::from(Box::leak(Box::new(context)));
        // SAFETY: the context lives until the state has been closed.
        let raw = unsafe { ffi::lua_newstate(reallocate, context.as_ptr().cast()) };
        let raw = NonNull::new(raw).expect("the allocator serves Rust code");
        Self { raw, context, stack_in_use: RefCell::default() }
    }

    #[inline]
    pub fn context(&self) -> &Context {
        // SAFETY: the context lives until the state is dropped.
        unsafe { self.context.as_ref() }
    }

    /// Use the main thread's stack. This panics if the stack is in use, as when a command that a
    /// script has called tries to compile or run another script.
    #[inline]
    pub fn with_stack<T>(&self, work: impl FnOnce(&mut Stack) -> T) -> T {
        let _in_use = self.stack_in_use.borrow_mut();
        // SAFETY: the state outlives the call, and the borrow above rules out a second handle.
        work(&mut unsafe { Stack::new(self.raw.as_ptr()) })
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

/// What the collector calls in place of a finalizer: see `amendments.h`.
#[unsafe(no_mangle)]
unsafe extern "C" fn russet_skip_finalizer(raw: *mut ffi::lua_State, _: *mut c_void, _: c_int) {
    // SAFETY: the collector has just pushed the finalizer and its argument.
    unsafe { ffi::lua_pop(raw, 2) }
}
