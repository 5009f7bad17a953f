//! The names with the most weight in a stream, in bounded memory.
//!
//! Each name has a counter. When there are too many, the lighter half goes, and the *floor* rises to
//! the most that any of those may have weighed. A name that comes afterwards may be one of them, so
//! it starts with the floor as its *doubt*, which protects it from the next purge but is never
//! reported. So a weight is exact for a name that has never been dropped, and otherwise too low by
//! at most its doubt.

use std::cmp::Reverse;

use ahash::AHashMap;

/// A longer name is not counted.
pub const LONGEST_NAME: usize = 64 << 10;
const MOST_NAMES: usize = 8192;
const MOST_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct Heaviest {
    counters: AHashMap<Box<[u8]>, Counter>,
    /// Of all the names.
    bytes: usize,
    floor: u64,
}

struct Counter {
    weight: u64,
    doubt: u64,
}

impl Counter {
    fn upper_bound(&self) -> u64 {
        self.weight + self.doubt
    }
}

impl Heaviest {
    pub fn add(&mut self, name: &[u8], weight: u64) {
        if let Some(counter) = self.counters.get_mut(name) {
            counter.weight += weight;
        } else if name.len() <= LONGEST_NAME {
            if self.counters.len() == MOST_NAMES || self.bytes + name.len() > MOST_BYTES {
                self.drop_lighter_half();
            }
            self.bytes += name.len();
            self.counters.insert(name.into(), Counter { weight, doubt: self.floor });
        }
    }

    /// Up to `count` names with their weights, the heaviest first.
    pub fn top(&self, count: usize) -> Vec<(&[u8], u64)> {
        let mut all: Vec<_> = self.counters.iter().map(|(name, it)| (&**name, it.weight)).collect();
        all.sort_unstable_by_key(|&(name, weight)| (Reverse(weight), name));
        all.truncate(count);
        all
    }

    #[cold]
    fn drop_lighter_half(&mut self) {
        let mut all: Vec<_> = self.counters.drain().collect();
        all.sort_unstable_by_key(|(_, counter)| Reverse(counter.upper_bound()));
        self.bytes = 0;
        for (name, counter) in all {
            if self.counters.len() == MOST_NAMES / 2 || self.bytes + name.len() > MOST_BYTES / 2 {
                self.floor = self.floor.max(counter.upper_bound());
                break;
            }
            self.bytes += name.len();
            self.counters.insert(name, counter);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rng;

    #[test]
    fn few_names_are_weighed_exactly() {
        let mut heaviest = Heaviest::default();
        for (name, weight) in [(b"a", 1), (b"b", 5), (b"c", 3), (b"a", 9)] {
            heaviest.add(name, weight);
        }
        assert_eq!(heaviest.top(2), [(&b"a"[..], 10), (&b"b"[..], 5)]);
    }

    #[test]
    fn a_name_that_turns_heavy_late_is_found_among_many_light_ones() {
        let (mut heaviest, mut rng, mut late) = (Heaviest::default(), Rng::with_seed(1), 0);
        for step in 0..100_000 {
            heaviest.add(&rng.u32(..30_000).to_be_bytes(), rng.u64(1..10));
            if step > 70_000 && step % 100 == 0 {
                heaviest.add(b"late", 5);
                late += 5;
            }
        }
        let (name, weight) = heaviest.top(1)[0];
        assert_eq!(name, b"late");
        assert!(weight <= late && late - weight <= heaviest.floor);
        assert!(heaviest.counters.len() <= MOST_NAMES);
    }

    #[test]
    fn long_names_take_bounded_memory() {
        let mut heaviest = Heaviest::default();
        heaviest.add(&vec![0; LONGEST_NAME + 1], u64::MAX);
        for number in 0..600u32 {
            heaviest.add(&number.to_be_bytes().repeat(LONGEST_NAME / 4), 1);
            assert!(heaviest.bytes <= MOST_BYTES);
        }
        assert_eq!(heaviest.bytes, heaviest.counters.len() * LONGEST_NAME);
    }
}
