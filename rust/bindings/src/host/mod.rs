//! Keeping the code of the *host*, the program that embeds a store, out of the store's work.

mod collector;
mod interpreter;
mod lock;
mod mutex;
mod python_time;
mod shield;
mod threads;

use pyo3::prelude::*;

pub use self::lock::ShieldedLock;
pub use self::python_time::PythonTime;

/// For a forked child, which has none of its parent's other threads.
#[pyfunction]
fn forget_other_threads(py: Python) {
    collector::keep_pauses(py, usize::from(shield::is_raised()));
    shield::forget_spare_state();
    threads::forget_all(py);
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    interpreter::ThreadFields::find(module.py())?;
    module.add_class::<PythonTime>()?;
    module.add_class::<ShieldedLock>()?;
    module.add_function(wrap_pyfunction!(forget_other_threads, module)?)?;
    module.add_function(wrap_pyfunction!(shield::is_raised, module)?)?;
    module.add_function(wrap_pyfunction!(shield::defer, module)?)?;
    module.add_function(wrap_pyfunction!(shield::uninterrupted, module)?)?;
    module.add_function(wrap_pyfunction!(threads::await_thread, module)?)
}
