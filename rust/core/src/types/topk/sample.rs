use super::TopK;
use crate::types::tests::Sample;

impl Sample for TopK {
    fn with_elements(count: usize) -> Self {
        let mut list = Self::new(100, count as u32, 5, 0.9).unwrap();
        (0..200).for_each(|number| drop(list.add(format!("{number:40}").as_bytes(), 1)));
        list
    }

    fn change(&mut self) {
        self.add(b"item", 5);
    }
}
