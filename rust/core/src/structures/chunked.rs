//! A vector in chunks of 1,024, so that growing or shrinking never moves more than one chunk.
//!
//! Every chunk but the last is full, and the last is not empty.

use std::ops::{Index, IndexMut};

use crate::memory;

const CHUNK: usize = 1024;

#[derive(Clone)]
pub struct ChunkedVec<T> {
    chunks: Vec<Vec<T>>,
}

impl<T> Default for ChunkedVec<T> {
    fn default() -> Self {
        Self { chunks: Vec::new() }
    }
}

impl<T> ChunkedVec<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.chunks.last().map_or(0, |last| (self.chunks.len() - 1) * CHUNK + last.len())
    }

    pub fn is_empty(&self) -> bool {
        self.chunks.is_empty()
    }

    #[inline]
    pub fn push(&mut self, item: T) {
        match self.chunks.last_mut() {
            Some(last) if last.len() < CHUNK => {
                // A clone's capacity is not a power of two, and plain doubling would pass CHUNK.
                last.reserve_exact((last.len() + 1).next_power_of_two() - last.len());
                last.push(item);
            }
            _ => self.chunks.push(vec![item]),
        }
    }

    pub fn pop(&mut self) -> Option<T> {
        let last = self.chunks.last_mut()?;
        let item = last.pop();
        if last.is_empty() {
            self.chunks.pop();
        }
        item
    }

    /// Remove an item, moving the last into its place.
    pub fn swap_remove(&mut self, position: usize) -> T {
        let last = self.pop().expect("the position is in range");
        if position == self.len() { last } else { std::mem::replace(&mut self[position], last) }
    }

    /// Start to load an item. The position need not be in range.
    #[inline]
    pub fn prefetch(&self, position: usize) {
        if let Some(chunk) = self.chunks.get(position / CHUNK) {
            memory::prefetch(chunk.as_ptr().wrapping_add(position % CHUNK));
        }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &T> + Clone {
        self.chunks.iter().flatten()
    }

    pub fn heap_size(&self) -> usize {
        let full = self.chunks.len().saturating_sub(1) * memory::allocation(CHUNK * size_of::<T>());
        memory::of_vec(&self.chunks) + full + self.chunks.last().map_or(0, memory::of_vec)
    }
}

impl<T> Index<usize> for ChunkedVec<T> {
    type Output = T;

    #[inline]
    fn index(&self, position: usize) -> &T {
        &self.chunks[position / CHUNK][position % CHUNK]
    }
}

impl<T> IndexMut<usize> for ChunkedVec<T> {
    #[inline]
    fn index_mut(&mut self, position: usize) -> &mut T {
        &mut self.chunks[position / CHUNK][position % CHUNK]
    }
}
