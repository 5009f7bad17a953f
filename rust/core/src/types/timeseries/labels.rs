//! A series' labels, and the matchers that select series by them.

use triomphe::ThinArc;

use crate::memory;
use crate::structures::SmallBytes;

/// The count and the length before the items of a `ThinArc`.
const HEADER: usize = 2 * size_of::<usize>();

/// Names with their values, in the order given. A name may come twice. Clones share them.
#[derive(Clone, Default)]
pub struct Labels {
    pairs: Option<ThinArc<(), [SmallBytes; 2]>>,
    /// Every write asks for it, so it lies here and not a cache miss away.
    heap_size: usize,
}

impl Labels {
    pub fn new(pairs: &[[impl AsRef<[u8]>; 2]]) -> Self {
        if pairs.is_empty() {
            return Self::default();
        }
        let copies = pairs.iter().map(|it| it.each_ref().map(|it| SmallBytes::new(it.as_ref())));
        let pairs = ThinArc::from_header_and_iter((), copies);
        let texts: usize = pairs.slice.as_flattened().iter().map(SmallBytes::heap_size).sum();
        let heap_size = memory::allocation(HEADER + size_of_val(&pairs.slice)) + texts;
        Self { pairs: Some(pairs), heap_size }
    }

    pub fn pairs(&self) -> &[[SmallBytes; 2]] {
        self.pairs.as_ref().map_or(&[], |shared| &shared.slice)
    }

    pub fn is_empty(&self) -> bool {
        self.pairs.is_none()
    }

    pub fn get(&self, name: &[u8]) -> Option<&[u8]> {
        self.pairs().iter().find(|pair| *pair[0] == *name).map(|pair| &*pair[1])
    }

    /// Whether one is a clone of the other.
    pub fn is(&self, other: &Self) -> bool {
        self.pairs.as_ref().map(ThinArc::as_ptr) == other.pairs.as_ref().map(ThinArc::as_ptr)
    }

    pub fn heap_size(&self) -> usize {
        self.heap_size
    }
}

/// One condition of a filter: that a series has a label, or with `is_negated`, that it has not.
pub struct Matcher {
    pub(super) name: Vec<u8>,
    /// In order, with none twice. `None` stands for any value.
    pub(super) values: Option<Vec<Vec<u8>>>,
    pub(super) is_negated: bool,
}

impl Matcher {
    pub fn new(name: Vec<u8>, mut values: Option<Vec<Vec<u8>>>, is_negated: bool) -> Self {
        if let Some(values) = &mut values {
            values.sort_unstable();
            values.dedup();
        }
        Self { name, values, is_negated }
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        let is_listed = |value: &[u8]| {
            self.values
                .as_ref()
                .is_none_or(|all| all.binary_search_by(|it| it[..].cmp(value)).is_ok())
        };
        let has =
            labels.pairs().iter().any(|[name, value]| **name == self.name && is_listed(value));
        has != self.is_negated
    }
}
