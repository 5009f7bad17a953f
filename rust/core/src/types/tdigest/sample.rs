use super::TDigest;
use crate::types::tests::Sample;

impl Sample for TDigest {
    fn with_elements(count: usize) -> Self {
        let mut digest = Self::new(count as u64).unwrap();
        (0..5 * count).for_each(|number| digest.add(number as f64).unwrap());
        digest
    }

    fn change(&mut self) {
        self.values[0] += 0.5;
    }
}
