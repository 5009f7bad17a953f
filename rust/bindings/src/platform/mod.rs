//! All in the extension that is particular to an operating system or a processor.

pub mod descriptors;
mod detached;
pub mod disk;
pub mod memory;
pub mod ticks;

use pyo3::prelude::*;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(detached::start_detached, module)?)
}
