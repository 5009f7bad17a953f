//! What the loop needs of a command's declaration, and the table that finds it by name.

use std::sync::OnceLock;

use hashbrown::HashTable;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::flag;
use super::meters::KeyPlaces;
use super::signature::Signature;
use crate::keyspace::native;

pub enum Handler {
    Python {
        function: Py<PyAny>,
        signature: Py<Signature>,
    },
    Native(native::Handler),
    Multi,
    Exec,
    /// A container such as CLIENT, which has only subcommands.
    None,
}

#[pyclass(frozen, subclass, module = "russet._core")]
pub struct CommandCore {
    /// The command's row in an engine's statistics.
    #[pyo3(get)]
    pub number: usize,
    /// The number of words, with the name. A negative arity is a minimum.
    #[pyo3(get)]
    arity: isize,
    pub flags: u64,
    /// How many words the name has: two for a subcommand.
    pub name_words: usize,
    /// Set at its first use, when its module has been imported.
    handler: OnceLock<Handler>,
    /// Set when a meter first needs its keys.
    pub(super) key_places: OnceLock<KeyPlaces>,
}

#[pymethods]
impl CommandCore {
    #[new]
    fn new(number: usize, arity: isize, flags: u64, name_words: usize) -> Self {
        let (handler, key_places) = Default::default();
        Self { number, arity, flags: flags | flag::ANY, name_words, handler, key_places }
    }

    /// `handler` is a function with its signature, the name of a native handler, or `None`.
    fn set_handler(&self, handler: &Bound<PyAny>) -> PyResult<()> {
        let handler = if handler.is_none() {
            Handler::None
        } else if let Ok(name) = handler.extract::<&str>() {
            let unknown = || PyValueError::new_err(format!("no native handler for {name}"));
            match name {
                "multi" => Handler::Multi,
                "exec" => Handler::Exec,
                _ => Handler::Native(native::handler(name).ok_or_else(unknown)?),
            }
        } else {
            let (function, signature) = handler.extract()?;
            Handler::Python { function, signature }
        };
        self.handler.get_or_init(|| handler);
        Ok(())
    }

    /// Whether a request of this many words has the right number of arguments.
    #[inline]
    pub fn accepts(&self, words: usize) -> bool {
        words as isize == self.arity || (self.arity < 0 && words >= self.arity.unsigned_abs())
    }
}

type NamedRow = (Vec<u8>, Py<CommandCore>, Option<Py<CommandTable>>);

struct Row {
    name: Vec<u8>,
    print: Print,
    command: Py<CommandCore>,
    subcommands: Option<Py<CommandTable>>,
}

#[pyclass(frozen, module = "russet._core")]
pub struct CommandTable {
    by_name: HashTable<Row>,
    /// Where `rename-command` has changed names: the table that also has the declared ones.
    unrenamed: Option<Py<CommandTable>>,
}

#[pymethods]
impl CommandTable {
    /// Each row is a lower-case name, its command, and the table of its subcommands.
    #[new]
    #[pyo3(signature = (rows, unrenamed = None))]
    fn new(rows: Vec<NamedRow>, unrenamed: Option<Py<CommandTable>>) -> Self {
        let mut by_name = HashTable::with_capacity(rows.len());
        for (name, command, subcommands) in rows {
            let print = Print::of(&name);
            by_name
                .entry(print.hash(), |row: &Row| row.name == name, |row| row.print.hash())
                .insert(Row { name, print, command, subcommands });
        }
        Self { by_name, unrenamed }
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
        let row = self.row(words.first()?)?;
        match (&row.subcommands, words.get(1)) {
            (Some(table), Some(name)) => Some(&table.get().row(name)?.command),
            _ => Some(&row.command),
        }
    }

    #[inline(always)]
    fn row(&self, name: &[u8]) -> Option<&Row> {
        let print = Print::of(name);
        self.by_name.find(print.hash(), |row| {
            row.print == print && (name.len() <= 16 || row.name.eq_ignore_ascii_case(name))
        })
    }
}

/// A name's length, and its two ends in lower case, which are all of it up to 16 bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Print(usize, u64, u64);

impl Print {
    #[inline(always)]
    fn of(name: &[u8]) -> Self {
        let (head, tail) = if let (Some(head), Some(tail)) = (name.first_chunk(), name.last_chunk())
        {
            (u64::from_le_bytes(*head), u64::from_le_bytes(*tail))
        } else if let (Some(head), Some(tail)) = (name.first_chunk(), name.last_chunk()) {
            (u32::from_le_bytes(*head).into(), u32::from_le_bytes(*tail).into())
        } else if let (Some(&first), Some(&last)) = (name.first(), name.last()) {
            (u64::from(first) << 8 | u64::from(name[name.len() / 2]), last.into())
        } else {
            (0, 0)
        };
        Self(name.len(), lower_case(head), lower_case(tail))
    }

    /// Clients add no names, so it needs no secret.
    #[inline(always)]
    fn hash(self) -> u64 {
        let product = (self.1 ^ self.2.rotate_left(29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        product ^ product >> 32
    }
}

/// Eight bytes at once. Each sum carries into a byte's top bit if the byte is past that bound.
#[inline(always)]
fn lower_case(bytes: u64) -> u64 {
    let each = |byte: u8| u64::from_le_bytes([byte; 8]);
    let ascii = bytes & each(0x7f);
    let is_upper = (ascii + each(0x80 - b'A')) & !(ascii + each(0x7f - b'Z')) & !bytes & each(0x80);
    bytes | is_upper >> 2
}

impl CommandCore {
    #[inline]
    pub fn handler(&self) -> Option<&Handler> {
        self.handler.get()
    }

    /// Whether the command has one reply, and leaves the connection and the server as they were.
    #[inline]
    pub fn is_self_contained(&self) -> bool {
        // A command that scripts may not run changes the connection or the server.
        let stateful =
            if self.flags & flag::COMPOUND == 0 { flag::NOSCRIPT | flag::ADMIN } else { 0 };
        self.flags & (stateful | flag::NEVER_QUEUED) == 0
    }
}
