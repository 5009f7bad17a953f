//! Snapshots and the log.

mod files;
mod loading;
mod payloads;
mod replay;
mod saving;
mod slot_snapshot;

use pyo3::prelude::*;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("DamageError", module.py().get_type::<files::DamageError>())?;
    module.add_class::<loading::LoadedSnapshot>()?;
    module.add_class::<saving::Snapshot>()?;
    module.add_class::<slot_snapshot::SlotSnapshot>()?;
    module.add_function(wrap_pyfunction!(payloads::dump_functions, module)?)?;
    module.add_function(wrap_pyfunction!(payloads::undump_functions, module)?)?;
    module.add_function(wrap_pyfunction!(replay::find_log_damage, module)?)?;
    module.add_function(wrap_pyfunction!(replay::replay_log, module)?)
}
