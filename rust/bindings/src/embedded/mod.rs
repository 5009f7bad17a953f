//! What a client in this process needs: requests and replies as Python values, with no socket.

mod batch;
mod hot_methods;
mod python_time;
mod replies;
mod shortcut;
mod words;

use pyo3::prelude::*;

pub use self::python_time::PythonTime;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<hot_methods::HotMethods>()?;
    module.add_class::<PythonTime>()?;
    module.add_class::<replies::Decoder>()?;
    module.add_class::<replies::ReplyBuffer>()?;
    module.add_class::<shortcut::Shortcut>()
}
