//! The operations on Lua's stack that cannot raise an error.
//!
//! None of them runs a metamethod, the allocator does not refuse them, and no finalizer is ever
//! called. Callers keep to Lua's own rules: an index is valid, a table operation is
//! given a table, and [`Stack::reserve`] comes before more than twenty pushes.
//!
//! Lua may free a string once no slot holds it. So a string's bytes borrow the [`Stack`], and every
//! method that removes or overwrites a slot takes `&mut self`. To read a string across such calls,
//! [`Stack::pin`] it.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::Deref;
use std::{ptr, slice};

use mlua_sys::{self as ffi, lua_CFunction, lua_State};

use super::heap::Context;

pub const REGISTRY: c_int = ffi::LUA_REGISTRYINDEX;
pub const GLOBALS: c_int = ffi::LUA_GLOBALSINDEX;
pub const UPVALUE: c_int = ffi::lua_upvalueindex(1);
pub const ALL_RESULTS: c_int = ffi::LUA_MULTRET;

/// The collector stands still while a chunk compiles, and the lexer counts in 32 bits.
const LONGEST_CHUNK: usize = 64 << 20;

/// The only handle on one frame of a Lua thread's stack.
pub struct Stack<'a> {
    raw: *mut lua_State,
    pub context: &'a Context,
}

/// A value, as far as it can be told without looking inside.
#[derive(Clone, Copy, PartialEq)]
pub enum Value<'a> {
    Nil,
    Boolean(bool),
    Number(f64),
    String(&'a [u8]),
    Table,
    Function,
    /// A light userdata. The only one that scripts see is `cjson.null`.
    Pointer(*mut c_void),
    Other,
}

/// Call Lua on the stack's state.
macro_rules! lua {
    ($stack:ident.$function:ident($($argument:expr),*)) => {
        // SAFETY: the state is live, and the call cannot raise an error, for the module's reasons.
        unsafe { ffi::$function($stack.raw, $($argument),*) }
    };
}

impl<'a> Stack<'a> {
    /// # Safety
    /// `raw` is a thread of a `heap::State` that outlives `'a`, and no other `Stack` is in use on
    /// its current frame meanwhile.
    #[inline]
    pub unsafe fn new(raw: *mut lua_State) -> Self {
        let mut context = ptr::null_mut();
        // SAFETY: the allocator's argument in such a state is its context.
        unsafe {
            ffi::lua_getallocf(raw, &mut context);
            Self { raw, context: &*context.cast() }
        }
    }

    #[inline]
    pub fn top(&self) -> c_int {
        lua!(self.lua_gettop())
    }

    #[inline]
    pub fn set_top(&mut self, top: c_int) {
        lua!(self.lua_settop(top))
    }

    #[inline]
    pub fn pop(&mut self, count: c_int) {
        self.set_top(-count - 1);
    }

    /// Make room for more values, if Lua allows that many.
    #[inline]
    pub fn reserve(&self, slots: c_int) -> bool {
        lua!(self.lua_checkstack(slots)) != 0
    }

    /// Move the top value down to `index`.
    pub fn insert(&self, index: c_int) {
        lua!(self.lua_insert(index))
    }

    /// Pop the top value into `index`.
    pub fn replace(&mut self, index: c_int) {
        lua!(self.lua_replace(index))
    }

    #[inline]
    pub fn value(&self, index: c_int) -> Value<'_> {
        match lua!(self.lua_type(index)) {
            ffi::LUA_TSTRING => Value::String(self.text(index).unwrap_or_default()),
            ffi::LUA_TNUMBER => Value::Number(lua!(self.lua_tonumber(index))),
            ffi::LUA_TNIL | ffi::LUA_TNONE => Value::Nil,
            ffi::LUA_TBOOLEAN => Value::Boolean(self.is_true(index)),
            ffi::LUA_TTABLE => Value::Table,
            ffi::LUA_TFUNCTION => Value::Function,
            ffi::LUA_TLIGHTUSERDATA => Value::Pointer(lua!(self.lua_touserdata(index))),
            _ => Value::Other,
        }
    }

    pub fn is_true(&self, index: c_int) -> bool {
        lua!(self.lua_toboolean(index)) != 0
    }

    /// A string, or a number, which becomes a string in place.
    #[inline]
    pub fn text(&self, index: c_int) -> Option<&[u8]> {
        let mut len = 0;
        let start = lua!(self.lua_tolstring(index, &mut len));
        // SAFETY: Lua's strings never move or change, and the slot keeps this one from being
        // collected for as long as `self` is borrowed.
        (!start.is_null()).then(|| unsafe { slice::from_raw_parts(start.cast(), len) })
    }

    /// As [`Self::text`], for a string that stays readable whatever happens to the stack.
    #[inline]
    pub fn pin(&self, index: c_int) -> Option<PinnedString<'a>> {
        let bytes = ptr::from_ref(self.text(index)?);
        self.push_copy(index);
        let place = match self.context.spare_places.borrow_mut().pop() {
            Some(place) => {
                lua!(self.lua_rawseti_(REGISTRY, place));
                place
            }
            None => lua!(self.luaL_ref(REGISTRY)),
        };
        Some(PinnedString { stack: Self { raw: self.raw, context: self.context }, place, bytes })
    }

    /// A number, or a string that reads as one.
    #[inline]
    pub fn number(&self, index: c_int) -> Option<f64> {
        let number = lua!(self.lua_tonumber(index));
        (number != 0.0 || lua!(self.lua_isnumber(index)) != 0).then_some(number)
    }

    pub fn type_name(&self, index: c_int) -> &'static str {
        let name = lua!(self.luaL_typename(index));
        // SAFETY: the names of types are static C strings.
        unsafe { CStr::from_ptr(name) }.to_str().unwrap_or_default()
    }

    pub fn address(&self, index: c_int) -> *const c_void {
        lua!(self.lua_topointer(index))
    }

    #[inline]
    pub fn len(&self, table: c_int) -> usize {
        lua!(self.lua_objlen(table))
    }

    #[inline]
    pub fn push_nil(&self) {
        lua!(self.lua_pushnil())
    }

    #[inline]
    pub fn push_boolean(&self, value: bool) {
        lua!(self.lua_pushboolean(value.into()))
    }

    #[inline]
    pub fn push_number(&self, value: impl Into<f64>) {
        let value = value.into();
        lua!(self.lua_pushnumber(value))
    }

    #[inline]
    pub fn push_string(&self, text: impl AsRef<[u8]>) {
        let text = text.as_ref();
        lua!(self.lua_pushlstring_(text.as_ptr().cast(), text.len()))
    }

    pub fn push_pointer(&self, pointer: *mut c_void) {
        lua!(self.lua_pushlightuserdata(pointer))
    }

    #[inline]
    pub fn push_copy(&self, index: c_int) {
        lua!(self.lua_pushvalue(index))
    }

    #[inline]
    pub fn push_table(&self, items: usize) {
        lua!(self.lua_createtable(items.min(1 << 20) as c_int, 0))
    }

    /// Push a table with one field, such as `{ok = text}`.
    #[inline]
    pub fn push_tagged(&self, tag: &str, text: impl AsRef<[u8]>) {
        self.push_table(0);
        self.push_string(tag);
        self.push_string(text);
        lua!(self.lua_rawset(-3))
    }

    /// The function takes its upvalues off the stack.
    pub fn push_function(&mut self, function: lua_CFunction, upvalues: c_int) {
        lua!(self.lua_pushcclosure(function, upvalues))
    }

    /// Push the first upvalue of a function that has one.
    pub fn push_upvalue(&self, function: c_int) {
        lua!(self.lua_getupvalue(function, 1));
    }

    /// Push the position in the source of the running function's caller.
    pub fn push_position(&self) {
        lua!(self.luaL_where(1))
    }

    /// Push `table[name]`.
    #[inline]
    pub fn get(&self, table: c_int, name: &str) -> Value<'_> {
        self.push_string(name);
        lua!(self.lua_rawget_(below(table)));
        self.value(-1)
    }

    /// Push `table[position]`.
    #[inline]
    pub fn get_item(&self, table: c_int, position: c_int) -> Value<'_> {
        lua!(self.lua_rawgeti_(table, position));
        self.value(-1)
    }

    /// Pop a value into `table[name]`.
    #[inline]
    pub fn set(&mut self, table: c_int, name: &str) {
        self.push_string(name);
        self.insert(-2);
        lua!(self.lua_rawset(below(table)))
    }

    /// Pop a value into `table[position]`.
    #[inline]
    pub fn set_item(&mut self, table: c_int, position: c_int) {
        lua!(self.lua_rawseti_(table, position))
    }

    /// Pop a key and a value into the table beneath them, or say why that is no key.
    pub fn set_pair(&mut self) -> Result<(), &'static str> {
        match self.value(-2) {
            Value::Nil => return Err("table index is nil"),
            Value::Number(key) if key.is_nan() => return Err("table index is NaN"),
            _ => lua!(self.lua_rawset(-3)),
        }
        Ok(())
    }

    /// Replace the key on top with the next key and its value, or pop it after the last.
    #[inline]
    pub fn next(&mut self, table: c_int) -> bool {
        lua!(self.lua_next(table)) != 0
    }

    /// Pushes nothing if there is none.
    #[inline]
    pub fn push_metatable(&self, index: c_int) -> bool {
        lua!(self.lua_getmetatable(index)) != 0
    }

    pub fn set_metatable(&mut self, index: c_int) {
        lua!(self.lua_setmetatable(index));
    }

    /// Pop a value into the registry, and give its place there.
    pub fn keep(&mut self) -> c_int {
        lua!(self.luaL_ref(REGISTRY))
    }

    pub fn release(&mut self, place: c_int) {
        lua!(self.luaL_unref(REGISTRY, place))
    }

    /// Call the function beneath its arguments. On failure, the error is left in its place.
    #[inline]
    pub fn call(&mut self, arguments: c_int, results: c_int, handler: c_int) -> bool {
        let was_refusing = self.context.heap.refusing.replace(true);
        let status = lua!(self.lua_pcall(arguments, results, handler));
        self.context.heap.refusing.set(was_refusing);
        status == 0
    }

    /// Push the function that a text compiles to or, on failure, a message.
    pub fn compile(&self, source: &[u8], name: &CStr) -> bool {
        if source.len() > LONGEST_CHUNK {
            self.push_string(format!("the source is longer than {} MB", LONGEST_CHUNK >> 20));
            return false;
        }
        // Lua trusts bytecode, which it tells by the first byte. As text, that is a syntax error.
        let source = if source.starts_with(b"\x1b") { b" \x1b" } else { source };
        // The parser does not anchor the chunk's name (CVE-2025-49844).
        lua!(self.lua_gc(ffi::LUA_GCSTOP, 0));
        let was_refusing = self.context.heap.refusing.replace(true);
        let status =
            lua!(self.luaL_loadbuffer(source.as_ptr().cast(), source.len(), name.as_ptr()));
        self.context.heap.refusing.set(was_refusing);
        lua!(self.lua_gc(ffi::LUA_GCRESTART, 0));
        // Make up for the pause, or a long run of loads would pile up the parser's garbage.
        lua!(self.lua_gc(ffi::LUA_GCSTEP, 8));
        status == 0
    }

    pub fn collect_garbage(&self) {
        lua!(self.lua_gc(ffi::LUA_GCCOLLECT, 0));
    }

    /// Have `hook` called after every so many instructions of this thread, and maybe before each line.
    pub fn set_hook(&self, hook: ffi::lua_Hook, instructions: c_int, on_lines: bool) {
        let events = ffi::LUA_MASKCOUNT | if on_lines { ffi::LUA_MASKLINE } else { 0 };
        lua!(self.lua_sethook(Some(hook), events, instructions));
    }

    /// Work on the empty stack of a new Lua thread, which has this one's globals and hook.
    pub fn with_new_thread<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let result = work(&mut Self { raw: lua!(self.lua_newthread()), context: self.context });
        self.pop(1);
        result
    }

    /// Push a variable of the function that is `level` calls out, if it has so many, and name it.
    pub fn push_local(&self, level: c_int, number: c_int) -> Option<Vec<u8>> {
        // SAFETY: as in `frame`.
        unsafe {
            let mut record = std::mem::zeroed::<ffi::lua_Debug>();
            if ffi::lua_getstack(self.raw, level, &mut record) == 0 {
                return None;
            }
            copy_of(ffi::lua_getlocal(self.raw, &record, number))
        }
    }

    /// The function that is `level` calls out.
    pub fn frame(&self, level: c_int) -> Option<CallFrame> {
        // SAFETY: the record is plain data, which Lua fills with strings that its functions hold.
        unsafe {
            let mut record = std::mem::zeroed::<ffi::lua_Debug>();
            if ffi::lua_getstack(self.raw, level, &mut record) == 0 {
                return None;
            }
            ffi::lua_getinfo(self.raw, c"Sln".as_ptr(), &mut record);
            Some(CallFrame {
                is_native: CStr::from_ptr(record.what) == c"C",
                source: CStr::from_ptr(record.source).to_bytes().to_vec(),
                name: copy_of(record.name),
                line: record.currentline,
            })
        }
    }
}

/// A Lua string that the registry keeps alive until this value is dropped.
pub struct PinnedString<'a> {
    /// Used only to clear `place`, which leaves the frame as it was.
    stack: Stack<'a>,
    place: c_int,
    bytes: *const [u8],
}

impl Deref for PinnedString<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        // SAFETY: the registry holds the string until `drop`.
        unsafe { &*self.bytes }
    }
}

impl Drop for PinnedString<'_> {
    #[inline]
    fn drop(&mut self) {
        // Releasing the place would leave a nil there, and the next pin would rehash the registry.
        self.stack.push_boolean(false);
        self.stack.set_item(REGISTRY, self.place);
        self.stack.context.spare_places.borrow_mut().push(self.place);
    }
}

pub struct CallFrame {
    pub is_native: bool,
    pub source: Vec<u8>,
    /// What its caller has called the function.
    pub name: Option<Vec<u8>>,
    pub line: c_int,
}

/// # Safety
/// `text` is a C string, or null.
unsafe fn copy_of(text: *const c_char) -> Option<Vec<u8>> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes().to_vec())
}

/// The index of the same slot once one more value has been pushed.
#[inline]
fn below(index: c_int) -> c_int {
    if index < 0 && index > REGISTRY { index - 1 } else { index }
}

/// The part of a string that C would see.
pub fn until_nul(text: &[u8]) -> &[u8] {
    text.split(|&byte| byte == 0).next().unwrap_or_default()
}

/// The integer that a cast in C gives on x86-64, on which Redis's replies depend.
#[inline]
pub fn truncate(number: f64) -> i64 {
    if number.abs() < -(i64::MIN as f64) { number as i64 } else { i64::MIN }
}
