//! A sequence of nodes that grows and shrinks at either end, and sometimes in the middle.
//!
//! Its [`Page`]s hold up to 256 items each and need not be full, so an insertion moves the items of
//! one page only. No page is empty. Beside each is the position just past its last item.

use std::ops::{Index, IndexMut, Range};

use super::{Page, copies};
use crate::memory;

const PAGE: usize = if cfg!(test) { 8 } else { 256 };

pub struct PagedDeque<T> {
    pages: Vec<(usize, Page<T>)>,
    page_bytes: usize,
}

impl<T> PagedDeque<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.pages.last().map_or(0, |(end, _)| *end)
    }

    pub fn is_empty(&self) -> bool {
        self.pages.is_empty()
    }

    #[inline]
    pub fn heap_size(&self) -> usize {
        memory::of_vec(&self.pages) + self.page_bytes
    }

    #[inline]
    pub fn get(&self, position: usize) -> Option<&T> {
        (position < self.len()).then(|| &self[position])
    }

    #[inline]
    pub fn back(&self) -> Option<&T> {
        self.pages.last()?.1.last()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &T> {
        self.pages.iter().flat_map(|(_, page)| page.iter())
    }

    pub fn range(&self, positions: Range<usize>) -> impl DoubleEndedIterator<Item = &T> {
        positions.map(|position| &self[position])
    }

    /// The number of leading items that `is_before` accepts.
    #[inline]
    pub fn partition_point(&self, is_before: impl Fn(&T) -> bool) -> usize {
        let begun = self.pages.partition_point(|(_, page)| is_before(&page[0]));
        let last = self.pages[..begun].last();
        last.map_or(0, |(end, page)| end - page.len() + page.partition_point(is_before))
    }

    /// The page of a position, and the slot in it. The position past the end is in the last page.
    #[inline(always)]
    fn locate(&self, position: usize) -> (usize, usize) {
        let last = self.pages.len() - 1;
        let (end, page) = &self.pages[last];
        if let Some(slot) = position.checked_sub(end - page.len()) {
            return (last, slot);
        }
        if position < self.pages[0].0 { (0, position) } else { self.locate_inner(position) }
    }

    #[inline(never)]
    fn locate_inner(&self, position: usize) -> (usize, usize) {
        let number = self.pages.partition_point(|(end, _)| *end <= position);
        (number, position - self.pages[number - 1].0)
    }
}

impl<T: Clone> PagedDeque<T> {
    pub fn push_back(&mut self, item: T) {
        self.insert(self.len(), item);
    }

    pub fn insert(&mut self, position: usize, item: T) {
        let (number, slot) = self.make_room(position);
        self.edit_page(number, |page| page.insert(slot, item));
        self.pages[number..].iter_mut().for_each(|(end, _)| *end += 1);
    }

    pub fn remove(&mut self, position: usize) -> T {
        let (number, slot) = self.locate(position);
        let item = self.edit_page(number, |page| page.remove(slot));
        self.pages[number..].iter_mut().for_each(|(end, _)| *end -= 1);
        if self.pages[number].1.is_empty() {
            self.page_bytes -= self.pages.remove(number).1.heap_size();
            if self.pages.len() * 4 < self.pages.capacity() {
                self.pages.shrink_to(self.pages.len() * 2);
            }
        }
        item
    }

    /// A page with room for an item at `position`, and the slot in it.
    fn make_room(&mut self, position: usize) -> (usize, usize) {
        if self.pages.is_empty() {
            self.pages = vec![(0, Page::default())];
        }
        let (number, slot) = self.locate(position);
        if self.pages[number].1.len() < PAGE {
            return (number, slot);
        }
        // A new page at either end leaves the others full.
        if position == 0 || position == self.len() {
            let number = if position == 0 { 0 } else { self.pages.len() };
            self.pages.insert(number, (position, Page::default()));
            return (number, 0);
        }
        let half =
            Page::from(self.edit_page(number, |page| page.edit(|it| it.split_off(PAGE / 2))));
        self.page_bytes += half.heap_size();
        self.pages.insert(number + 1, (self.pages[number].0, half));
        self.pages[number].0 -= PAGE / 2;
        self.locate(position)
    }

    fn edit_page<R>(&mut self, number: usize, change: impl FnOnce(&mut Page<T>) -> R) -> R {
        self.pages[number].1.counted(&mut self.page_bytes, change)
    }
}

impl<T> Default for PagedDeque<T> {
    fn default() -> Self {
        Self { pages: Vec::new(), page_bytes: 0 }
    }
}

impl<T> Clone for PagedDeque<T> {
    fn clone(&self) -> Self {
        let mut pages = Vec::with_capacity(self.pages.capacity());
        pages.extend_from_slice(&self.pages);
        copies::note(memory::of_vec(&pages));
        Self { pages, page_bytes: self.page_bytes }
    }
}

impl<T> Index<usize> for PagedDeque<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, position: usize) -> &T {
        let (number, slot) = self.locate(position);
        &self.pages[number].1[slot]
    }
}

impl<T: Clone> IndexMut<usize> for PagedDeque<T> {
    #[inline(always)]
    fn index_mut(&mut self, position: usize) -> &mut T {
        let (number, slot) = self.locate(position);
        &mut self.pages[number].1[slot]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rng;

    #[test]
    fn behaves_as_a_vector_and_leaves_its_clones_alone() {
        let (mut deque, mut model) = (PagedDeque::default(), Vec::new());
        let (mut rng, mut earlier) = (Rng::with_seed(1), (deque.clone(), Vec::new()));
        for step in 0..20_000u32 {
            let at = [0, model.len(), rng.usize(..=model.len())][rng.usize(..3)];
            if rng.u32(..1000) > step % 1000 {
                deque.insert(at, step);
                model.insert(at, step);
            } else if let Some(last) = model.len().checked_sub(1) {
                assert_eq!(deque.remove(at.min(last)), model.remove(at.min(last)));
            }
            if at < model.len() {
                (deque[at], model[at]) = (!step, !step);
                assert_eq!(deque.partition_point(|item| model[..at].contains(item)), at);
            }
            if step % 50 == 0 {
                assert!(earlier.0.iter().eq(&earlier.1));
                earlier = (deque.clone(), model.clone());
            }
            assert!(deque.range(0..deque.len()).eq(&model) && deque.back() == model.last());
            assert_eq!(
                deque.page_bytes,
                deque.pages.iter().map(|it| it.1.heap_size()).sum::<usize>()
            );
        }
    }
}
