use super::CountMin;
use crate::types::tests::Sample;

impl Sample for CountMin {
    fn with_elements(count: usize) -> Self {
        Self::new(2 * count as u64, 5).unwrap()
    }

    fn change(&mut self) {
        self.increase(b"item", 1);
    }
}
