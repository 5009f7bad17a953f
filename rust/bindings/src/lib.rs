//! `russet._core`: the keyspace, the dispatch loop and the Lua host, as Python sees them.

mod allocator;
mod clock;
mod dispatch;
mod embedded;
mod errors;
mod gil;
mod host;
mod keyspace;
mod log;
mod lua;
mod persistence;
mod platform;
mod reply;
mod sockets;
mod strings;
mod text;
mod types;
mod words;

use pyo3::prelude::*;

#[pymodule(gil_used = true)]
fn _core(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("CommandError", module.py().get_type::<errors::CommandError>())?;
    module.add_class::<reply::Reply>()?;
    module.add_class::<sockets::Poller>()?;
    module.add_function(wrap_pyfunction!(clock::monotonic, module)?)?;
    allocator::register(module)?;
    dispatch::register(module)?;
    embedded::register(module)?;
    host::register(module)?;
    keyspace::register(module)?;
    log::register(module)?;
    lua::register(module)?;
    persistence::register(module)?;
    platform::register(module)?;
    text::register(module)?;
    types::register(module)
}
