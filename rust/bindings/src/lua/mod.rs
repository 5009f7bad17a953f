//! The Lua host.
//!
//! It speaks Lua's C interface through `mlua-sys`: mlua's handles would cost a protected call for
//! each value, and would turn the errors that scripts catch into userdata. Lua raises an error with
//! `longjmp`, which must never pass a Rust frame that owns anything. `heap`, `stack` and `native`
//! see to that, and hold all the unsafe code.

mod api;
mod bit;
mod cjson;
mod cmsgpack;
mod convert;
mod debugger;
mod heap;
mod library;
mod native;
mod nesting;
mod random;
mod sandbox;
mod session;
mod stack;
mod stdlib;
mod structs;
mod vm;

use pyo3::prelude::*;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<vm::LuaVm>()?;
    module.add_class::<vm::LuaFunction>()
}
