//! The fast paths of an embedded client: Python values in and out, in a single call into Rust.

mod batch;
mod guest_socket;
mod hooks;
mod hot_methods;
mod remote;
mod replies;
mod shortcut;
mod words;

use pyo3::prelude::*;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<hot_methods::HotMethods>()?;
    module.add_class::<remote::RemoteConnection>()?;
    module.add_class::<guest_socket::GuestSocket>()?;
    module.add_function(wrap_pyfunction!(hooks::may_skip_redis_py, module)?)?;
    module.add_class::<replies::Decoder>()?;
    module.add_class::<replies::ReplyBuffer>()?;
    module.add_class::<shortcut::Shortcut>()
}
