//! The hash type.

use super::Object;
use super::listpack::Listpack;

#[derive(Clone, Default)]
pub struct Hash(Listpack);

impl Object for Hash {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn heap_size(&self) -> usize {
        self.0.heap_size()
    }

    fn encoding(&self) -> &'static str {
        "listpack"
    }
}
