use super::ScalingBloom;
use crate::types::tests::Sample;

impl Sample for ScalingBloom {
    fn with_elements(count: usize) -> Self {
        Self::new(40 * count as u64, 0.01, 2).unwrap()
    }

    fn change(&mut self) {
        self.apply(self.plan(b"item").unwrap().unwrap());
    }
}
