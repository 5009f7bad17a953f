//! What the loop needs of a command's declaration, and the table that finds it by name.

use ahash::AHashMap;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use smallvec::SmallVec;

use super::signature::Signature;
use crate::keyspace::native;

/// The bits of `russet.engine.flags.Flag` that the loop reads itself.
pub mod flag {
    /// Every command has this one, so that a mask can select them all.
    pub const ANY: u64 = 1;
    pub const DENYOOM: u64 = 1 << 1;
    pub const BLOCKING: u64 = 1 << 2;
    pub const COMPOUND: u64 = 1 << 3;
    pub const KEYED: u64 = 1 << 4;
    pub const WRITE: u64 = 1 << 5;
    pub const ADMIN: u64 = 1 << 7;
    pub const NOSCRIPT: u64 = 1 << 9;
}

pub enum Handler {
    Python {
        function: Py<PyAny>,
        signature: Py<Signature>,
    },
    Native(native::Handler),
    /// A container such as CLIENT, which has only subcommands.
    None,
}

#[pyclass(frozen, subclass, module = "russet._core")]
pub struct CommandCore {
    /// Its row in an engine's statistics.
    #[pyo3(get)]
    pub number: usize,
    /// Counts the name; a negative arity is a minimum.
    #[pyo3(get)]
    arity: isize,
    pub flags: u64,
    /// How many words name it: two for a subcommand.
    pub name_words: usize,
    pub handler: Handler,
}

#[pymethods]
impl CommandCore {
    /// `handler` is a function with its signature, the name of a native handler, or `None`.
    #[new]
    fn new(
        number: usize,
        arity: isize,
        flags: u64,
        name_words: usize,
        handler: &Bound<PyAny>,
    ) -> PyResult<Self> {
        let handler = if handler.is_none() {
            Handler::None
        } else if let Ok(name) = handler.extract::<&str>() {
            let unknown = || PyValueError::new_err(format!("no native handler for {name}"));
            Handler::Native(native::handler(name).ok_or_else(unknown)?)
        } else {
            let (function, signature) = handler.extract()?;
            Handler::Python { function, signature }
        };
        Ok(Self { number, arity, flags: flags | flag::ANY, name_words, handler })
    }

    /// Whether a request of this many words has the right number of arguments.
    #[inline]
    pub fn accepts(&self, words: usize) -> bool {
        words as isize == self.arity || (self.arity < 0 && words >= self.arity.unsigned_abs())
    }
}

type NamedRow = (Vec<u8>, Py<CommandCore>, Option<Py<CommandTable>>);

struct Row {
    command: Py<CommandCore>,
    subcommands: Option<Py<CommandTable>>,
}

#[pyclass(frozen, module = "russet._core")]
pub struct CommandTable {
    by_name: AHashMap<Vec<u8>, Row>,
    longest_name: usize,
    /// Where `rename-command` has changed names: the table that also has the declared ones.
    unrenamed: Option<Py<CommandTable>>,
}

#[pymethods]
impl CommandTable {
    /// Each row is a lower-case name, its command, and the table of its subcommands.
    #[new]
    #[pyo3(signature = (rows, unrenamed = None))]
    fn new(rows: Vec<NamedRow>, unrenamed: Option<Py<CommandTable>>) -> Self {
        let longest_name = rows.iter().map(|row| row.0.len()).max().unwrap_or(0);
        let rows = rows.into_iter();
        let by_name = rows.map(|(name, command, subcommands)| (name, Row { command, subcommands }));
        Self { by_name: by_name.collect(), longest_name, unrenamed }
    }

    #[pyo3(name = "find")]
    fn find_for_python(&self, argv: crate::strings::Strings) -> Option<&Py<CommandCore>> {
        self.find(&argv.slices())
    }
}

impl CommandTable {
    #[inline]
    pub fn has_renames(&self) -> bool {
        self.unrenamed.is_some()
    }

    /// The table for a connection. Logs and masters use the declared names.
    #[inline]
    pub fn seen_by(&self, replaying: bool) -> &Self {
        self.unrenamed.as_ref().filter(|_| replaying).map_or(self, Py::get)
    }

    /// The command, or subcommand, that a request names.
    #[inline]
    pub fn find(&self, words: &[&[u8]]) -> Option<&Py<CommandCore>> {
        let name = words.first().filter(|name| name.len() <= self.longest_name)?;
        let mut lower = SmallVec::<[u8; 32]>::from_slice(name);
        lower.make_ascii_lowercase();
        let row = self.by_name.get(&lower[..])?;
        match &row.subcommands {
            Some(table) if words.len() > 1 => table.get().find(&words[1..]),
            _ => Some(&row.command),
        }
    }
}
