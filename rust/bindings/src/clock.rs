//! The clock for durations.

use std::sync::LazyLock;
use std::time::Instant;

use pyo3::prelude::*;

static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);

/// Seconds since some instant. Unlike `time.monotonic`, freezegun cannot stop it.
#[pyfunction]
pub fn monotonic() -> f64 {
    ORIGIN.elapsed().as_secs_f64()
}
