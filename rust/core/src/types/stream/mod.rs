//! The stream type.

use super::Object;
use super::listpack::Listpack;

#[derive(Clone, Default)]
pub struct Stream(Listpack);

impl Object for Stream {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn heap_size(&self) -> usize {
        self.0.heap_size()
    }

    fn encoding(&self) -> &'static str {
        "stream"
    }
}
