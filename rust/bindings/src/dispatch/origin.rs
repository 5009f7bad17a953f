//! Where a command comes from, and what it runs inside.

use pyo3::prelude::*;

/// Whose commands a connection runs.
#[pyclass(frozen, eq, from_py_object, module = "russet._core", rename_all = "UPPERCASE")]
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Origin {
    #[default]
    Client,
    Script,
    /// A log that is being loaded.
    Replay,
    Master,
}

impl Origin {
    /// Whether the commands have run before, elsewhere. If so, no key expires or is evicted for
    /// them.
    #[inline]
    pub fn repeats(self) -> bool {
        matches!(self, Self::Replay | Self::Master)
    }
}

/// What an engine is in the middle of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Nothing,
    /// The command that began the unit.
    Unit,
    /// A command of a transaction or a script.
    Nested,
}

impl Scope {
    #[inline]
    pub fn inner(self) -> Self {
        if self == Self::Nothing { Self::Unit } else { Self::Nested }
    }
}
