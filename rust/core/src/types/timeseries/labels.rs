//! A series' labels, and the matchers that select series by them.

use triomphe::Arc;

use crate::memory;
use crate::structures::SmallBytes;

/// Names with their values, in the order given. A name may come twice. Clones share them.
#[derive(Clone, Default)]
pub struct Labels(Option<Arc<Pairs>>);

struct Pairs {
    pairs: Box<[[SmallBytes; 2]]>,
    heap_size: usize,
}

impl Labels {
    pub fn new(pairs: &[[impl AsRef<[u8]>; 2]]) -> Self {
        let pairs: Box<[_]> = pairs
            .iter()
            .map(|pair| pair.each_ref().map(|it| SmallBytes::new(it.as_ref())))
            .collect();
        let texts: usize = pairs.as_flattened().iter().map(SmallBytes::heap_size).sum();
        let heap_size =
            memory::of_shared::<Pairs>() + memory::allocation(size_of_val(&*pairs)) + texts;
        Self((!pairs.is_empty()).then(|| Arc::new(Pairs { pairs, heap_size })))
    }

    pub fn pairs(&self) -> &[[SmallBytes; 2]] {
        self.0.as_ref().map_or(&[], |shared| &shared.pairs)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn get(&self, name: &[u8]) -> Option<&[u8]> {
        self.pairs().iter().find(|pair| *pair[0] == *name).map(|pair| &*pair[1])
    }

    /// Whether one is a clone of the other.
    pub fn is(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }

    pub fn heap_size(&self) -> usize {
        self.0.as_ref().map_or(0, |shared| shared.heap_size)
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
