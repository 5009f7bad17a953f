//! The bloom type.

use super::Object;
use super::listpack::Listpack;

#[derive(Clone, Default)]
pub struct ScalingBloom(Listpack);

impl Object for ScalingBloom {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn heap_size(&self) -> usize {
        self.0.heap_size()
    }

    fn encoding(&self) -> &'static str {
        "raw"
    }
}
