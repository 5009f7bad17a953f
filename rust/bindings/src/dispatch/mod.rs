//! The one path that every command takes, whether it comes from a socket, an embedded client,
//! EXEC, a script, the log or a master.

mod accounting;
mod command;
mod commit;
mod connection;
mod engine;
pub mod flag;
mod low_memory;
mod meters;
mod origin;
mod receipts;
mod replication;
mod routes;
mod run;
mod run_queue;
mod signature;
mod spelling;
mod stats;
mod transaction;

use pyo3::prelude::*;
use pyo3::types::IntoPyDict;
use russet_core::Error;
use russet_net::RequestParser;

pub use self::command::CommandTable;
pub use self::connection::{ConnectionCore, ConnectionState};
pub use self::engine::EngineCore;
pub use self::low_memory::weight_of;
pub use self::run::{Admission, Runner};
pub use self::run_queue::RunQueue;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("ABANDONED_REQUEST", RequestParser::ABANDONED)?;
    module.add("FLAG_BITS", flag::BY_NAME.iter().copied().into_py_dict(module.py())?)?;
    module.add("NO_MEMORY", Error::NO_MEMORY.text())?;
    module.add_class::<command::CommandCore>()?;
    module.add_class::<command::CommandTable>()?;
    module.add_class::<ConnectionCore>()?;
    module.add_class::<EngineCore>()?;
    module.add_class::<receipts::RecoveredReceipts>()?;
    module.add_class::<meters::HotKeyMeter>()?;
    module.add_class::<meters::SlotMeter>()?;
    module.add_class::<origin::Origin>()?;
    module.add_class::<replication::MasterStream>()?;
    module.add_function(wrap_pyfunction!(replication::strip_annotations, module)?)?;
    module.add_class::<signature::Converter>()?;
    module.add_class::<signature::Signature>()
}
