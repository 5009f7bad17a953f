use super::Str;
use crate::types::tests::Sample;

impl Sample for Str {
    fn with_elements(count: usize) -> Self {
        vec![b'x'; 40 * count].into()
    }

    fn change(&mut self) {
        self.pages_mut().write(9, b"other");
    }
}
