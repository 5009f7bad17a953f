use super::{Array, Item};
use crate::types::Limits;
use crate::types::tests::Sample;

impl Sample for Array {
    fn with_elements(count: usize) -> Self {
        let (limits, half) = (&Limits::default(), count as u64 / 2);
        let mut array = Self::new(limits);
        for index in (0..half).chain((1..=half).map(|number| half + number * 5000)) {
            array.set(index, Item::parse(format!("element:{index:032}").as_bytes()), limits);
        }
        array
    }

    fn change(&mut self) {
        self.set(7, Item::Int(7), &Limits::default());
    }
}
