//! A vector in [`Page`]s of `N` items. Growing or shrinking moves at most one page, a clone copies
//! only the table of pages, and the first write to a shared page copies that page.
//!
//! Every page but the last holds exactly `N` items, and has no spare capacity. The last is empty
//! only if the vector is. A single page takes the place of the table, so a short vector is one
//! allocation.

use std::ops::{Index, IndexMut, Range};

use super::{Page, copies};
use crate::memory;

pub const BYTES_A_PAGE: usize = 64 << 10;

pub type PagedBytes = PagedVec<u8, BYTES_A_PAGE>;

/// `N` is a power of two.
pub struct PagedVec<T, const N: usize = 1024>(Pages<T>);

enum Pages<T> {
    One(Page<T>),
    Many(Box<[Page<T>]>),
}

const _: () = assert!(size_of::<PagedBytes>() == size_of::<Vec<u8>>());

impl<T, const N: usize> PagedVec<T, N> {
    #[inline]
    pub fn len(&self) -> usize {
        match &self.0 {
            Pages::One(page) => page.len(),
            Pages::Many(pages) => pages.last().map_or(0, |last| (pages.len() - 1) * N + last.len()),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        matches!(&self.0, Pages::One(page) if page.is_empty())
    }

    #[inline(always)]
    pub fn get(&self, position: usize) -> Option<&T> {
        match &self.0 {
            Pages::One(page) => page.get(position),
            Pages::Many(pages) => pages.get(position / N)?.get(position % N),
        }
    }

    /// All the items, if they lie in one page.
    #[inline]
    pub fn as_slice(&self) -> Option<&[T]> {
        if let Pages::One(page) = &self.0 { Some(page) } else { None }
    }

    /// The items from `position` to the end of its page; none if it is out of range.
    #[inline]
    pub fn slice_at(&self, position: usize) -> &[T] {
        let page = self.pages().get(position / N);
        page.and_then(|page| page.get(position % N..)).unwrap_or_default()
    }

    /// The items in a range, a page at a time.
    pub fn slices(&self, range: Range<usize>) -> impl Iterator<Item = &[T]> + Clone {
        (range.start / N..range.end.div_ceil(N)).map(move |number| {
            let start = number * N;
            &self.pages()[number][range.start.saturating_sub(start)..N.min(range.end - start)]
        })
    }

    pub fn all_slices(&self) -> impl Iterator<Item = &[T]> + Clone {
        self.slices(0..self.len())
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &T> + Clone {
        self.pages().iter().flat_map(|page| page.iter())
    }

    /// Start to load an item. The position need not be in range.
    #[inline(always)]
    pub fn prefetch(&self, position: usize) {
        let page = match &self.0 {
            Pages::One(page) => Some(page),
            Pages::Many(pages) => pages.get(position / N),
        };
        if let Some(page) = page {
            memory::prefetch(page.as_ptr().wrapping_add(position % N));
        }
    }

    #[inline]
    pub fn heap_size(&self) -> usize {
        match &self.0 {
            Pages::One(page) => page.heap_size(),
            Pages::Many(pages) => {
                let full = (pages.len() - 1) * const { memory::allocation(N * size_of::<T>()) };
                memory::allocation(size_of_val(&**pages))
                    + full
                    + pages[pages.len() - 1].heap_size()
            }
        }
    }

    #[inline]
    fn pages(&self) -> &[Page<T>] {
        match &self.0 {
            Pages::One(page) => std::slice::from_ref(page),
            Pages::Many(pages) => pages,
        }
    }

    #[inline]
    fn pages_mut(&mut self) -> &mut [Page<T>] {
        match &mut self.0 {
            Pages::One(page) => std::slice::from_mut(page),
            Pages::Many(pages) => pages,
        }
    }

    #[inline]
    fn last_page(&mut self) -> &mut Page<T> {
        self.pages_mut().last_mut().expect("there is always a page")
    }

    /// The table has no spare capacity. The allocator grows it in place within a size class.
    #[cold]
    fn edit_table(&mut self, change: impl FnOnce(&mut Vec<Page<T>>)) {
        let mut pages = match std::mem::take(self).0 {
            Pages::One(page) if page.is_empty() => Vec::new(),
            Pages::One(page) => vec![page],
            Pages::Many(pages) => pages.into_vec(),
        };
        change(&mut pages);
        self.0 = match pages.len() {
            0 | 1 => Pages::One(pages.pop().unwrap_or_default()),
            _ => Pages::Many(pages.into()),
        };
    }
}

impl<T: Clone, const N: usize> PagedVec<T, N> {
    /// Adopt vectors as pages. Each but the last must have a length and a capacity of `N`.
    pub fn from_pages(pages: impl Iterator<Item = Vec<T>>) -> Self {
        let mut vector = Self::default();
        vector.append_pages(pages);
        vector
    }

    pub fn filled(item: T, len: usize) -> Self {
        if len <= N {
            return Self(Pages::One(vec![item; len].into()));
        }
        Self::from_pages((0..len).step_by(N).map(|start| vec![item.clone(); N.min(len - start)]))
    }

    #[inline]
    pub fn push(&mut self, item: T) {
        match self.last_page() {
            last if last.len() < N => last.insert(last.len(), item),
            _ => self.append_pages(std::iter::once(vec![item])),
        }
    }

    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        let last = self.last_page();
        let item = last.edit(Vec::pop);
        if last.is_empty() {
            self.edit_table(|pages| drop(pages.pop()));
        }
        item
    }

    /// Remove an item, moving the last into its place.
    pub fn swap_remove(&mut self, position: usize) -> T {
        let last = self.pop().expect("the position is in range");
        if position == self.len() { last } else { std::mem::replace(&mut self[position], last) }
    }

    /// Lengthen it to `len` with copies of `item`, unless it is that long. A last page that must
    /// grow gets a quarter of the whole length to spare, so a run of small extensions seldom allocates.
    #[inline]
    pub fn extend_to(&mut self, len: usize, item: T) {
        let Some(more @ 1..) = len.checked_sub(self.len()) else { return };
        let spare = if self.is_empty() { 0 } else { len / 4 };
        let fill = |items: &mut Vec<T>, wanted: usize| {
            if wanted > items.capacity() {
                let capacity = memory::allocation((wanted + spare) * size_of::<T>());
                items.reserve_exact(N.min(capacity / size_of::<T>()) - items.len());
            }
            items.resize(wanted, item.clone());
        };
        let last = self.last_page();
        let wanted = N.min(last.len() + more);
        if wanted > last.len() {
            last.edit(|items| fill(items, wanted));
        }
        if self.len() < len {
            self.append_pages((self.len()..len).step_by(N).map(|start| {
                let mut items = Vec::new();
                fill(&mut items, N.min(len - start));
                items
            }));
        }
    }

    #[inline]
    pub fn truncate(&mut self, len: usize) {
        if len.div_ceil(N) < self.len().div_ceil(N) {
            self.edit_table(|pages| pages.truncate(len.div_ceil(N)));
        }
        if len < self.len() {
            self.last_page().edit(|items| {
                items.truncate(len % N);
                if items.len() * 4 < items.capacity() {
                    items.shrink_to_fit();
                }
            });
        }
    }

    /// Overwrite the items from `position` on, which must exist.
    #[inline]
    pub fn write(&mut self, mut position: usize, mut items: &[T]) {
        while !items.is_empty() {
            let (within, rest) = items.split_at(items.len().min(N - position % N));
            self.pages_mut()[position / N][position % N..][..within.len()].clone_from_slice(within);
            (position, items) = (position + within.len(), rest);
        }
    }

    /// Add items at the end, growing as [`Self::extend_to`] does.
    #[inline]
    pub fn extend_from_slice(&mut self, items: &[T]) {
        let Some(first) = items.first() else { return };
        let last = self.last_page();
        if items.len() <= last.capacity() - last.len() {
            return last.edit(|held| held.extend_from_slice(items));
        }
        let len = self.len();
        self.extend_to(len + items.len(), first.clone());
        self.write(len, items);
    }

    /// Change the item at each of some positions. The table of pages is found only once.
    #[inline]
    pub fn edit_each<A>(
        &mut self,
        places: impl Iterator<Item = (usize, A)>,
        mut change: impl FnMut(&mut T, A),
    ) {
        let pages = self.pages_mut();
        places.for_each(|(position, with)| change(&mut pages[position / N][position % N], with));
    }

    /// Edit all the items as one vector. Beyond one page, that copies them twice.
    pub fn edit_joined<R>(&mut self, change: impl FnOnce(&mut Vec<T>) -> R) -> R {
        let mut items = match &mut self.0 {
            Pages::One(page) => page.edit(std::mem::take),
            Pages::Many(_) => self.iter().cloned().collect(),
        };
        let result = change(&mut items);
        *self = items.into();
        result
    }

    /// Copy every page that has another holder.
    pub fn unshare(&mut self) {
        self.pages_mut().iter_mut().for_each(Page::unshare);
    }

    fn append_pages(&mut self, added: impl Iterator<Item = Vec<T>>) {
        const { assert!(N.is_power_of_two()) };
        self.edit_table(|pages| {
            pages.reserve_exact(added.size_hint().0);
            for items in added.filter(|items| !items.is_empty()) {
                assert!(pages.last().is_none_or(|last| last.len() == N) && items.capacity() <= N);
                pages.push(items.into());
            }
        });
    }
}

impl<T, const N: usize> Default for PagedVec<T, N> {
    fn default() -> Self {
        Self(Pages::One(Page::default()))
    }
}

impl<T, const N: usize> Clone for PagedVec<T, N> {
    fn clone(&self) -> Self {
        Self(match &self.0 {
            Pages::One(page) => Pages::One(page.clone()),
            Pages::Many(pages) => {
                copies::note(memory::allocation(size_of_val(&**pages)));
                Pages::Many(pages.clone())
            }
        })
    }
}

impl<T: Clone, const N: usize> From<&[T]> for PagedVec<T, N> {
    fn from(items: &[T]) -> Self {
        match items.len() <= N {
            true => Self(Pages::One(items.to_vec().into())),
            false => Self::from_pages(items.chunks(N).map(<[T]>::to_vec)),
        }
    }
}

impl<T: Clone, const N: usize> From<Vec<T>> for PagedVec<T, N> {
    fn from(items: Vec<T>) -> Self {
        if items.capacity() <= N { Self(Pages::One(items.into())) } else { items[..].into() }
    }
}

impl<T, const N: usize> Index<usize> for PagedVec<T, N> {
    type Output = T;

    #[inline(always)]
    fn index(&self, position: usize) -> &T {
        match &self.0 {
            Pages::One(page) => &page[position],
            Pages::Many(pages) => &pages[position / N][position % N],
        }
    }
}

impl<T: Clone, const N: usize> IndexMut<usize> for PagedVec<T, N> {
    #[inline(always)]
    fn index_mut(&mut self, position: usize) -> &mut T {
        match &mut self.0 {
            Pages::One(page) => &mut page[position],
            Pages::Many(pages) => &mut pages[position / N][position % N],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rng;

    #[test]
    fn behaves_as_a_vector_and_leaves_its_clones_alone() {
        let (mut paged, mut model) = (PagedVec::<u32, 8>::default(), Vec::new());
        let (mut rng, mut earlier) = (Rng::with_seed(1), (paged.clone(), Vec::new()));
        for step in 0..30_000 {
            let (at, len) = (rng.usize(..=model.len()), model.len());
            match rng.u8(..22) {
                0..6 => {
                    paged.push(step);
                    model.push(step);
                }
                6..9 => assert_eq!(paged.pop(), model.pop()),
                9..11 if at < len => assert_eq!(paged.swap_remove(at), model.swap_remove(at)),
                11..13 if at < len => (paged[at], model[at]) = (step, step),
                13 => {
                    paged.extend_to(at + 20, step);
                    model.resize(len.max(at + 20), step);
                }
                14 => {
                    paged.truncate(at);
                    model.truncate(at);
                }
                15 => {
                    let items = vec![step; rng.usize(..=len - at)];
                    paged.write(at, &items);
                    model[at..][..items.len()].copy_from_slice(&items);
                }
                16 => {
                    paged.edit_joined(|items| items.insert(at, step));
                    model.insert(at, step);
                }
                17 => earlier = (paged.clone(), model.clone()),
                18 => {
                    let items = Vec::from_iter(0..rng.u32(..12));
                    paged.extend_from_slice(&items);
                    model.extend_from_slice(&items);
                }
                19 => {
                    paged.edit_each((at..len).map(|at| (at, 1)), |item, more| *item += more);
                    model[at..].iter_mut().for_each(|item| *item += 1);
                }
                _ => {
                    let range = at..rng.usize(at..=len);
                    assert!(paged.slices(range.clone()).flatten().eq(&model[range]));
                    assert_eq!(paged.slice_at(at), &model[at..len.min((at / 8 + 1) * 8)]);
                }
            }
            assert_eq!((paged.len(), paged.get(at)), (model.len(), model.get(at)));
            assert!(paged.iter().eq(&model) && earlier.0.iter().eq(&earlier.1));
            assert!(paged.pages().iter().rev().skip(1).all(|page| page.capacity() == 8));
        }
    }
}
