//! Moving values together when their sizes shift under `maxmemory`.
//!
//! An allocator's page holds blocks of one size, and is of no use to another size while one block
//! lives. Eviction thins all pages alike, so a cache whose values change size would keep the old
//! pages until nearly all the old values had gone. A copy of a value fills a hole in a page that is
//! being filled, so copying every value in turn empties the other pages.
//!
//! At a steady use of memory, a shift in sizes shows as a change in the number of keys.

use super::{Entry, Keyspace, Table};

/// A pass begins when the number of keys has changed by one part in this many.
const SHIFT: usize = 16;
/// How many bytes are copied for each that is evicted, while a pass lasts.
const PACE: usize = 8;
/// A larger value has pages to itself, or is made of parts and too slow to copy.
const LARGEST_MOVED: usize = 64 << 10;
const MOST_AT_ONCE: usize = 4 * LARGEST_MOVED;
/// Emptied pages go back in small lots, since that takes time and the new size may not fit them.
const COPIED_BETWEEN_PURGES: usize = 4 << 20;

#[derive(Default)]
pub(super) struct Compaction {
    /// When eviction or the latest pass began.
    keys: Option<usize>,
    /// The database and the position that a pass has reached.
    next: Option<(usize, usize)>,
    /// Bytes that may be copied; below zero after a large value.
    credit: isize,
    /// Bytes copied since pages were last given back.
    copied: usize,
}

impl Keyspace {
    /// Do the share of copying that goes with some evicted bytes.
    pub(super) fn compact(&mut self, evicted: usize) {
        let Compaction { keys, next, credit, copied } = &mut self.compaction;
        if next.is_none() {
            let present = self.tables.iter().map(Table::len).sum();
            if keys.get_or_insert(present).abs_diff(present) <= present / SHIFT {
                return;
            }
            (*keys, *next) = (Some(present), Some((0, 0)));
        }
        *credit += evicted.saturating_mul(PACE).min(MOST_AT_ONCE) as isize;
        while let (Some((db, position)), 1..) = (*next, *credit) {
            let table = &mut self.tables[db];
            if position < table.len() {
                let size = relocate(table, position);
                *copied += size;
                *credit -= (size_of::<Entry>() + size) as isize;
                *next = Some((db, position + 1));
            } else {
                *next = (db + 1 < self.tables.len()).then_some((db + 1, 0));
            }
        }
        if let (COPIED_BETWEEN_PURGES.., Some(purge)) = (*copied, self.eviction.purge) {
            *copied = 0;
            purge();
        }
    }
}

/// Give the bytes that were copied. While a snapshot shares an entry, a copy would free nothing.
fn relocate(table: &mut Table, position: usize) -> usize {
    let entry = table.entry(position);
    let size = entry.heap_size();
    if !(1..=LARGEST_MOVED).contains(&size) || table.is_shared(position) {
        return 0;
    }
    let copy = Entry::new(entry.key(), entry.to_value().relocated());
    copy.set_stamp(entry.stamp());
    table.replace(position, copy);
    size
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::keyspace::Deadline;
    use crate::structures::Element;

    fn add(keyspace: &mut Keyspace, keys: std::ops::Range<usize>) {
        for key in keys {
            let (value, deadline) = (vec![key as u8; 40 * key], Deadline::At(key as i64));
            keyspace.db(1).set_string(&key.to_be_bytes(), Element::Bytes(&value), deadline, "");
        }
    }

    /// Where a value is, and all that must not change when it moves.
    fn state(keyspace: &Keyspace, at: usize) -> (*const u8, (Vec<u8>, u32, Option<i64>)) {
        let (table, entry) = (&keyspace.tables[1], keyspace.tables[1].entry(at));
        let bytes = entry.as_string().unwrap().bytes().joined();
        (bytes.as_ptr(), (bytes.to_vec(), entry.stamp(), table.deadline(at)))
    }

    fn count_moved(keyspace: &mut Keyspace) -> usize {
        let before: Vec<_> = (0..keyspace.tables[1].len()).map(|at| state(keyspace, at)).collect();
        let used = keyspace.used_memory();
        (0..100).for_each(|_| keyspace.compact(1000));
        assert_eq!(keyspace.used_memory(), used);
        assert!(before.iter().enumerate().all(|(at, old)| state(keyspace, at).1 == old.1));
        before.iter().enumerate().filter(|(at, old)| state(keyspace, *at).0 != old.0).count()
    }

    #[test]
    fn values_move_only_after_a_shift_and_not_under_a_snapshot() {
        let mut keyspace = Keyspace::new(3, 0);
        keyspace.context.now = -4000;
        add(&mut keyspace, 1..41);
        assert_eq!(count_moved(&mut keyspace), 0);
        add(&mut keyspace, 41..61);
        assert_eq!((count_moved(&mut keyspace), count_moved(&mut keyspace)), (60, 0));
        add(&mut keyspace, 61..81);
        let _snapshot = keyspace.snapshot();
        assert_eq!(count_moved(&mut keyspace), 0);
    }
}
