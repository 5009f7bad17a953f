use super::Set;
use crate::types::Limits;
use crate::types::tests::Sample;

impl Sample for Set {
    fn with_elements(count: usize) -> Self {
        let members: Vec<_> = (0..count).map(|number| format!("element:{number:032}")).collect();
        Self::from_members(&members, &Limits::default()).unwrap()
    }

    fn change(&mut self) {
        self.remove_at(7);
    }
}
