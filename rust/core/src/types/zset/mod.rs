//! The zset type.

use super::Object;
use super::listpack::Listpack;

#[derive(Clone, Default)]
pub struct SortedSet(Listpack);

impl Object for SortedSet {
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
