//! Appending to the log and syncing it. `russet.persistence.log_writer` decides what a failure means.

mod appender;
mod room;
mod syncing;
mod watch;

use pyo3::prelude::*;

pub use self::appender::{LogAppender, LogEvent};

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<LogAppender>()
}
