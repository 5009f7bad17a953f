//! State that belongs to no key, such as the definitions of indexes. RDB files hold it as the aux
//! data of a module: its ID, the placement as an unsigned part, its own parts and an end mark.

use std::any::Any;
use std::sync::Arc;

use super::all::KEYLESS;
use crate::codec::rdb::module::{self, Module};
use crate::codec::rdb::{Emit, Reader, Result, Writer, tag};

/// Where in a file a state goes. The numbers are those that the file holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    BeforeKeys = 1,
    AfterKeys = 2,
}

/// A state, which needs a row in the table too. The first change after a snapshot clones it.
pub trait Keyless: Clone + Default + Send + Sync + 'static {
    const MODULE: Module;
    const PLACEMENT: Placement;

    /// An empty state is not saved, so the file still loads where the module is missing.
    fn is_empty(&self) -> bool;

    /// Add what one record holds. A file may have a record at each placement.
    fn load(&mut self, reader: &mut Reader, version: u64, placement: Placement) -> Result<()>;

    fn save(&self, writer: &mut Writer);

    /// Give the commands that rebuild it, for an append-only log with no RDB preamble.
    fn emit(&self, emit: Emit);
}

/// The states of one store. A clone shares them.
#[derive(Clone, Default)]
pub struct KeylessStates(Vec<Arc<dyn AnyState>>);

/// A row of the table.
pub(super) struct Loader {
    module: Module,
    load: fn(&mut KeylessStates, &mut Reader, u64, Placement) -> Result<()>,
}

impl Loader {
    #[cfg_attr(not(test), expect(dead_code, reason = "only tests have a keyless state so far"))]
    pub(super) const fn of<S: Keyless>() -> Self {
        Self {
            module: S::MODULE,
            load: |states, reader, version, placement| {
                states.get_mut::<S>().load(reader, version, placement)
            },
        }
    }
}

impl KeylessStates {
    pub fn get<S: Keyless>(&self) -> Option<&S> {
        self.0.iter().find_map(|state| (&**state as &dyn Any).downcast_ref())
    }

    pub(crate) fn get_mut<S: Keyless>(&mut self) -> &mut S {
        let found = self.0.iter().position(|state| (&**state as &dyn Any).is::<S>());
        let at = found.unwrap_or_else(|| {
            self.0.push(Arc::new(S::default()));
            self.0.len() - 1
        });
        if Arc::get_mut(&mut self.0[at]).is_none() {
            self.0[at] = Arc::new(self.get::<S>().cloned().unwrap_or_default());
        }
        let state: &mut dyn Any = Arc::get_mut(&mut self.0[at]).expect("it was just unshared");
        state.downcast_mut().expect("it was found by its type")
    }

    /// Read the record that follows [`tag::MODULE_STATE`].
    pub(crate) fn load(&mut self, reader: &mut Reader) -> Result<()> {
        let id = reader.length()?;
        let Some(loader) = KEYLESS.iter().find(|loader| loader.module.loads(id)) else {
            return Err(
                reader.unsupported(&format!("the state of the module {}", module::name(id)))
            );
        };
        let placement = match module::read_unsigned(reader)? {
            1 => Placement::BeforeKeys,
            2 => Placement::AfterKeys,
            _ => return Err(reader.damage("a module's state has an unknown placement")),
        };
        (loader.load)(self, reader, module::version(id), placement)?;
        module::read_end(reader)
    }

    pub(crate) fn save(&self, writer: &mut Writer, placement: Placement) {
        self.0.iter().for_each(|state| state.save_at(writer, placement));
    }

    pub(crate) fn emit(&self, placement: Placement, emit: Emit) {
        self.0.iter().for_each(|state| state.emit_at(placement, emit));
    }
}

/// [`Keyless`] without its constants, which a trait object cannot have.
trait AnyState: Any + Send + Sync {
    fn save_at(&self, writer: &mut Writer, placement: Placement);

    fn emit_at(&self, placement: Placement, emit: Emit);
}

impl<S: Keyless> AnyState for S {
    fn save_at(&self, writer: &mut Writer, placement: Placement) {
        if placement == S::PLACEMENT && !self.is_empty() {
            writer.byte(tag::MODULE_STATE);
            writer.length(S::MODULE.id());
            module::write_unsigned(writer, placement as u64);
            self.save(writer);
            module::write_end(writer);
        }
    }

    fn emit_at(&self, placement: Placement, emit: Emit) {
        if placement == S::PLACEMENT {
            self.emit(emit);
        }
    }
}
