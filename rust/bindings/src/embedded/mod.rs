//! What an embedded client needs: requests and replies as Python values, in one crossing.

mod batch;
mod hooks;
mod hot_methods;
mod line;
mod replies;
mod shortcut;
mod wire;
mod words;

use pyo3::prelude::*;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<hot_methods::HotMethods>()?;
    module.add_class::<line::Line>()?;
    module.add_class::<wire::Wire>()?;
    module.add_function(wrap_pyfunction!(hooks::may_skip_redis_py, module)?)?;
    module.add_class::<replies::Decoder>()?;
    module.add_class::<replies::ReplyBuffer>()?;
    module.add_class::<shortcut::Shortcut>()
}
