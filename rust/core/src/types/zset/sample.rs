use super::{Builder, SortedSet};
use crate::types::tests::Sample;

impl Sample for SortedSet {
    fn with_elements(count: usize) -> Self {
        let mut members = Builder::default();
        for number in 0..count {
            members.add(format!("element:{number:032}").as_bytes(), number as f64);
        }
        members.link()
    }

    fn change(&mut self) {
        self.remove_at(7);
    }
}
