//! Snapshots and the log.

mod payloads;

use pyo3::prelude::*;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(payloads::dump_functions, module)?)?;
    module.add_function(wrap_pyfunction!(payloads::undump_functions, module)?)
}
