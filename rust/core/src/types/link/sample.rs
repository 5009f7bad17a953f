use super::Link;
use crate::types::tests::Sample;

impl Sample for Link {
    fn with_elements(count: usize) -> Self {
        Self { partner: vec![b'x'; count.min(100)].into(), weight: 1.0 }
    }

    fn change(&mut self) {
        self.weight += 1.0;
    }
}
