use super::{Cuckoo, Shape};
use crate::types::tests::Sample;

impl Sample for Cuckoo {
    fn with_elements(count: usize) -> Self {
        Self::new(Shape::new(40 * count as u64, 2, 20, 1).unwrap()).unwrap()
    }

    fn change(&mut self) {
        self.insert(self.plan(b"item", false).unwrap().unwrap());
    }
}
