//! The deadlines of a hash table's fields, which are known by their positions.
//!
//! A binary heap keeps the earliest first, and `slots` says where in the heap each position is, so
//! that any deadline is found in constant time and changed in logarithmic time. Neither allocates
//! before the first deadline.

use crate::structures::PagedVec;

const NO_SLOT: u32 = u32::MAX;

#[derive(Clone, Default)]
pub struct Deadlines {
    heap: PagedVec<(i64, u32)>,
    /// Positions past its end have no deadline.
    slots: PagedVec<u32, 2048>,
}

impl Deadlines {
    /// The earliest deadline and its position.
    #[inline]
    pub fn earliest(&self) -> Option<(i64, usize)> {
        (!self.heap.is_empty()).then(|| (self.heap[0].0, self.heap[0].1 as usize))
    }

    #[inline]
    pub fn get(&self, position: usize) -> Option<i64> {
        self.slot(position).map(|slot| self.heap[slot].0)
    }

    #[inline]
    pub fn set(&mut self, position: usize, deadline: Option<i64>) {
        if let Some(slot) = self.slot(position) {
            self.slots[position] = NO_SLOT;
            self.heap.swap_remove(slot);
            if slot < self.heap.len() {
                self.sift(slot);
            }
        }
        if let Some(deadline) = deadline {
            self.slots.extend_to(position + 1, NO_SLOT);
            self.heap.push((deadline, position as u32));
            self.sift(self.heap.len() - 1);
        }
    }

    /// Forget `position`, into which the field at the `last` position has moved.
    #[inline]
    pub fn swap_remove(&mut self, position: usize, last: usize) {
        self.set(position, None);
        if let Some(slot) = self.slot(last) {
            self.place(slot, (self.heap[slot].0, position as u32));
        }
        self.slots.truncate(last);
    }

    #[inline]
    pub fn heap_size(&self) -> usize {
        self.heap.heap_size() + self.slots.heap_size()
    }

    /// Copy every page that has another holder.
    pub fn unshare(&mut self) {
        self.heap.unshare();
        self.slots.unshare();
    }

    #[inline]
    fn slot(&self, position: usize) -> Option<usize> {
        self.slots.get(position).filter(|&&slot| slot != NO_SLOT).map(|&slot| slot as usize)
    }

    /// Move the entry in `slot` up or down to where it belongs.
    fn sift(&mut self, mut slot: usize) {
        let entry = self.heap[slot];
        while let Some(next) = self.misplaced_neighbour(slot, entry.0) {
            self.place(slot, self.heap[next]);
            slot = next;
        }
        self.place(slot, entry);
    }

    fn misplaced_neighbour(&self, slot: usize, deadline: i64) -> Option<usize> {
        let parent = slot.checked_sub(1).map(|before| before / 2);
        parent.filter(|&parent| self.heap[parent].0 > deadline).or_else(|| {
            let children = 2 * slot + 1..self.heap.len().min(2 * slot + 3);
            let sooner = children.min_by_key(|&child| self.heap[child].0);
            sooner.filter(|&child| self.heap[child].0 < deadline)
        })
    }

    fn place(&mut self, slot: usize, entry: (i64, u32)) {
        self.heap[slot] = entry;
        self.slots[entry.1 as usize] = slot as u32;
    }
}
