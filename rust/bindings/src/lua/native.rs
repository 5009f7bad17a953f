//! Functions that are written in Rust and called by Lua.
//!
//! Such a function returns its error. That is raised once the function's frames have gone.

use std::borrow::Cow;
use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};

use mlua_sys::{self as ffi, lua_CFunction, lua_State};

use super::stack::{PinnedString, Stack, UPVALUE, Value, truncate};
use super::{debugger, nesting};

pub enum Fault {
    /// A message, which gets the position of the call.
    Message(Cow<'static, str>),
    /// A message as it is.
    Bare(&'static str),
    /// What is wrong with an argument.
    Argument(c_int, Cow<'static, str>),
    /// The text of an error reply after `ERR`, which is raised as a table.
    Reply(Cow<'static, str>),
    /// The value on top of the stack.
    Pushed,
}

pub const NO_MEMORY: Fault = Fault::Bare("not enough memory");

impl Fault {
    pub fn message(text: impl Into<Cow<'static, str>>) -> Self {
        Self::Message(text.into())
    }

    pub fn argument(position: c_int, text: impl Into<Cow<'static, str>>) -> Self {
        Self::Argument(position, text.into())
    }

    pub fn reply(text: impl Into<Cow<'static, str>>) -> Self {
        Self::Reply(text.into())
    }
}

pub type Checked<T = ()> = Result<T, Fault>;
/// How many of the values on top of the stack are results.
pub type Results = Checked<c_int>;

/// A C function from a `fn(&mut Stack) -> Results`.
macro_rules! native {
    ($body:expr) => {{
        unsafe extern "C-unwind" fn entry(raw: *mut mlua_sys::lua_State) -> std::ffi::c_int {
            let body: fn(&mut $crate::lua::stack::Stack) -> $crate::lua::native::Results = $body;
            // SAFETY: Lua is calling.
            unsafe { $crate::lua::native::enter(raw, body) }
        }
        entry as mlua_sys::lua_CFunction
    }};
}
pub(super) use native;

/// In place of a count of results: go on into the C function that is the upvalue.
pub const PROCEED: Results = Ok(-1);

#[derive(Clone, Copy)]
enum Exit {
    Return(c_int),
    Raise,
    Blame(c_int),
}

/// # Safety
/// Lua has called a C function, which owns nothing, on this thread of a `heap::State`.
#[inline]
pub unsafe fn enter(raw: *mut lua_State, body: fn(&mut Stack) -> Results) -> c_int {
    // SAFETY: this frame owns nothing either, so Lua may jump over it.
    unsafe {
        match run(&mut Stack::new(raw), body) {
            Exit::Return(count @ 0..) => count,
            Exit::Return(_) => ffi::lua_tocfunction(raw, UPVALUE).map_or(0, |stock| stock(raw)),
            Exit::Raise => ffi::lua_error(raw),
            Exit::Blame(position) => ffi::luaL_argerror(raw, position, ffi::lua_tostring(raw, -1)),
        }
    }
}

/// A hook's work, which returns `true` to raise the value that it has pushed.
///
/// # Safety
/// As for [`enter`].
pub unsafe fn enter_hook(raw: *mut lua_State, body: fn(&mut Stack) -> bool) {
    // SAFETY: as in `enter`.
    unsafe {
        let lua = &mut Stack::new(raw);
        lua.context.heap.refusing.set(false);
        let raises = catch_unwind(AssertUnwindSafe(|| body(lua))).unwrap_or(false);
        lua.context.heap.refusing.set(true);
        if raises {
            ffi::lua_error(raw);
        }
    }
}

#[inline]
fn run(lua: &mut Stack, body: fn(&mut Stack) -> Results) -> Exit {
    lua.context.heap.refusing.set(false);
    let exit = catch_unwind(AssertUnwindSafe(|| body(lua)))
        .unwrap_or(Err(Fault::Bare("internal error in the Lua host")))
        .and_then(|count| lua.need_memory(0).map(|()| Exit::Return(count)))
        .unwrap_or_else(|fault| push_fault(lua, fault));
    lua.context.heap.refusing.set(true);
    exit
}

#[cold]
fn push_fault(lua: &mut Stack, fault: Fault) -> Exit {
    if !matches!(fault, Fault::Pushed) {
        lua.set_top(0);
    }
    match fault {
        Fault::Message(text) => {
            lua.push_position();
            lua.push_string([lua.text(-1).unwrap_or_default(), text.as_bytes()].concat());
        }
        Fault::Bare(text) => lua.push_string(text),
        Fault::Argument(position, text) => {
            lua.push_string(&*text);
            return Exit::Blame(position);
        }
        Fault::Reply(text) => {
            debugger::note_error(lua, text.as_bytes());
            lua.push_tagged("err", format!("ERR {text}"));
        }
        Fault::Pushed => {}
    }
    Exit::Raise
}

impl<'a> Stack<'a> {
    /// Fail unless the VM may take this many more bytes.
    #[inline]
    pub fn need_memory(&self, bytes: usize) -> Checked {
        if !self.context.heap.has_room(bytes) {
            self.collect_garbage();
        }
        if self.context.heap.has_room(bytes) { Ok(()) } else { Err(NO_MEMORY) }
    }

    /// Make room on Lua's stack for one more level of tables, if the thread's has room too.
    #[inline]
    pub fn descend(&self, slots: c_int) -> bool {
        nesting::may_nest() && self.reserve(slots)
    }

    pub fn need_slots(&self, slots: c_int, reason: &str) -> Checked {
        let overflow = || Fault::message(format!("stack overflow ({reason})"));
        self.reserve(slots).then_some(()).ok_or_else(overflow)
    }

    #[cold]
    pub fn mismatch(&self, position: c_int, expected: &str) -> Fault {
        Fault::argument(position, format!("{expected} expected, got {}", self.type_name(position)))
    }

    #[inline]
    pub fn number_argument(&self, position: c_int) -> Checked<f64> {
        self.number(position).ok_or_else(|| self.mismatch(position, "number"))
    }

    #[inline]
    pub fn int_argument(&self, position: c_int) -> Checked<i32> {
        self.number_argument(position).map(|number| truncate(number) as i32)
    }

    #[inline]
    pub fn optional_int(&self, position: c_int) -> Checked<Option<i32>> {
        (self.value(position) != Value::Nil).then(|| self.int_argument(position)).transpose()
    }

    #[inline]
    pub fn string_argument(&self, position: c_int) -> Checked<&[u8]> {
        self.text(position).ok_or_else(|| self.mismatch(position, "string"))
    }

    /// As [`Self::string_argument`], for a function that pops values while it reads the string.
    #[inline]
    pub fn pinned_argument(&self, position: c_int) -> Checked<PinnedString<'a>> {
        self.pin(position).ok_or_else(|| self.mismatch(position, "string"))
    }

    #[inline]
    pub fn table_argument(&self, position: c_int) -> Checked {
        (self.value(position) == Value::Table)
            .then_some(())
            .ok_or_else(|| self.mismatch(position, "table"))
    }

    /// Add functions to the table on top.
    pub fn define(&mut self, functions: &[(&str, lua_CFunction)]) {
        for &(name, function) in functions {
            self.push_function(function, 0);
            self.set(-2, name);
        }
    }

    /// Add strings to the table on top.
    pub fn define_strings(&mut self, strings: &[(&str, &str)]) {
        for &(name, text) in strings {
            self.push_string(text);
            self.set(-2, name);
        }
    }

    /// Put functions in front of those of the table on top, which become their upvalues.
    pub fn guard(&mut self, guards: &[(&str, lua_CFunction)]) {
        for &(name, guard) in guards {
            self.get(-1, name);
            self.push_function(guard, 1);
            self.set(-2, name);
        }
    }
}
