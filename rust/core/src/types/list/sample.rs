use super::{End, List};
use crate::types::tests::Sample;
use crate::types::{Limits, Type};

impl Sample for List {
    fn with_elements(count: usize) -> Self {
        let mut list = Self::default();
        for number in 0..count {
            list.push(End::Back, &[format!("element:{number:032}")], &Limits::default());
        }
        list
    }

    fn change(&mut self) {
        self.replace(self.len() / 2, b"other", &Limits::default());
    }
}
