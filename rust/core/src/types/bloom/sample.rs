use super::{Chain, Layered, ScalingBloom};
use crate::types::tests::Sample;

impl Sample for Chain {
    fn with_elements(count: usize) -> Self {
        Self::new(40 * count as u64, 0.01, 2, true).unwrap()
    }

    fn change(&mut self) {
        self.apply(self.plan(b"item").unwrap().unwrap());
    }
}

impl Sample for ScalingBloom {
    fn with_elements(count: usize) -> Self {
        Self::new(40 * count as u64, 0.01, 2).unwrap()
    }

    fn change(&mut self) {
        self.apply(self.plan(b"item").unwrap().unwrap());
    }
}
