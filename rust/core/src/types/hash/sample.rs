use super::Hash;
use crate::types::Limits;
use crate::types::tests::Sample;

impl Sample for Hash {
    fn with_elements(count: usize) -> Self {
        let mut hash = Self::default();
        for number in 0..count {
            let name = format!("element:{number:032}");
            hash.load_field(name.as_bytes(), b"value", Some(number as i64), &Limits::default());
        }
        hash
    }

    fn change(&mut self) {
        self.remove_at(0);
    }
}
