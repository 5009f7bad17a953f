//! How deeply a script may nest, given the stack of the thread that runs it.
//!
//! That thread is the host's, and may have as little as 32 KB. Everything that recurses asks here
//! first, Lua's own calls and parser too, through `amendments.h`.

use std::sync::LazyLock;

/// What one level may take before the next asks: a buffer of Lua's string library, or a command.
const ONE_LEVEL: usize = 32 << 10;
/// What it takes to raise an error and call its handler.
const ONE_REPORT: usize = 30 << 10;
/// Assumed where the system does not say where a stack ends.
const USUAL_ROOM: usize = 1 << 20;

#[repr(C)]
enum Room {
    ToNest,
    ToReport,
    None,
}

/// From 3.14 on, CPython runs no code in this much of a stack's end, and may abort if it is asked to.
static INTERPRETER_MARGIN: LazyLock<usize> = LazyLock::new(|| {
    // SAFETY: this is a constant of the interpreter.
    if unsafe { pyo3::ffi::Py_Version } >= 0x030e_0000 { 32 << 10 } else { 0 }
});

#[inline]
fn stack_left() -> usize {
    stacker::remaining_stack().unwrap_or(USUAL_ROOM).saturating_sub(*INTERPRETER_MARGIN)
}

#[inline]
pub fn may_nest() -> bool {
    may_take(0)
}

/// Whether a recursion that never asks may take so many bytes.
#[inline]
pub fn may_take(bytes: usize) -> bool {
    stack_left() >= ONE_LEVEL + bytes
}

#[unsafe(no_mangle)]
extern "C" fn russet_stack_room() -> Room {
    match stack_left() {
        ONE_LEVEL.. => Room::ToNest,
        ONE_REPORT.. => Room::ToReport,
        _ => Room::None,
    }
}
