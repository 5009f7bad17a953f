//! A sorted map whose clones share its nodes: a B-tree of [`Page`]s. A write to a shared map copies
//! the path from the root to one leaf.
//!
//! A leaf holds pairs in order of key. A branch holds its children, each with a separator: every
//! key in the child is at least that, and every key in the children before it is less. The first
//! separator is never read. Only the root can be empty. Nodes are not merged, but they give back
//! capacity as they empty.

use std::borrow::Borrow;
use std::ops::Index;
use std::slice;

use smallvec::SmallVec;

use super::Page;

const FANOUT: usize = if cfg!(test) { 8 } else { 64 };

#[derive(Clone)]
pub struct PagedMap<K, V> {
    root: Node<K, V>,
    len: usize,
    bytes: usize,
}

#[derive(Clone)]
enum Node<K, V> {
    Leaf(Page<(K, V)>),
    Branch(Page<(K, Node<K, V>)>),
}

impl<K, V> Default for PagedMap<K, V> {
    fn default() -> Self {
        Self { root: Node::Leaf(Page::default()), len: 0, bytes: 0 }
    }
}

impl<K: Ord + Clone, V: Clone> PagedMap<K, V> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The bytes allocated, apart from any that keys and values own.
    pub fn heap_size(&self) -> usize {
        self.bytes
    }

    #[inline]
    pub fn get_key_value<Q: Ord + ?Sized>(&self, key: &Q) -> Option<(&K, &V)>
    where
        K: Borrow<Q>,
    {
        let mut node = &self.root;
        loop {
            match node {
                Node::Branch(children) => node = &children[child_for(children, key)].1,
                Node::Leaf(pairs) => {
                    return search(pairs, key).ok().map(|at| (&pairs[at].0, &pairs[at].1));
                }
            }
        }
    }

    #[inline]
    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.get_key_value(key).map(|(_, value)| value)
    }

    #[inline]
    pub fn get_mut<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        self.get_mut_guessing(key, |_| usize::MAX)
    }

    /// `guess` takes a leaf's first key, and says where in the leaf this key is likely to be. For
    /// keys at even steps, that spares a search and its cache misses.
    #[inline]
    pub fn get_mut_guessing<Q: Ord + ?Sized>(
        &mut self,
        key: &Q,
        guess: impl FnOnce(&K) -> usize,
    ) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        let mut node = &mut self.root;
        loop {
            match node {
                Node::Branch(children) => {
                    let at = child_for(children, key);
                    node = &mut children[at].1;
                }
                Node::Leaf(pairs) => {
                    return search_guessing(pairs, key, guess).ok().map(|at| &mut pairs[at].1);
                }
            }
        }
    }

    /// The last pair whose key is at most this one. `guess` is as for [`Self::get_mut_guessing`].
    #[inline]
    pub fn floor(&self, key: &K, guess: impl FnOnce(&K) -> usize) -> Option<(&K, &V)> {
        // A separator outlives its key, so the pair may be the last of an earlier subtree.
        let (mut node, mut earlier) = (&self.root, None);
        loop {
            match node {
                Node::Branch(children) => {
                    let at = child_for(children, key);
                    earlier = children[..at].last().or(earlier);
                    node = &children[at].1;
                }
                Node::Leaf(pairs) => {
                    let found = search_guessing(pairs, key, guess);
                    let through = found.map_or_else(|before| before, |at| at + 1);
                    let pair = pairs[..through].last().or_else(|| earlier?.1.last());
                    return pair.map(|(key, value)| (key, value));
                }
            }
        }
    }

    pub fn last_key(&self) -> Option<&K> {
        self.root.last().map(|(key, _)| key)
    }

    pub fn iter(&self) -> Iter<'_, K, V> {
        self.skipping(|_| false)
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.iter().map(|(key, _)| key)
    }

    /// The pairs after the leading ones whose keys `is_before` accepts.
    pub fn skipping(&self, is_before: impl Fn(&K) -> bool) -> Iter<'_, K, V> {
        let (mut node, mut branches) = (&self.root, SmallVec::new());
        loop {
            match node {
                Node::Branch(children) => {
                    let at = children[1..].partition_point(|(key, _)| is_before(key));
                    branches.push(children[at + 1..].iter());
                    node = &children[at].1;
                }
                Node::Leaf(pairs) => {
                    let at = pairs.partition_point(|(key, _)| is_before(key));
                    return Iter { branches, pairs: pairs[at..].iter() };
                }
            }
        }
    }

    /// Give the value that the key had.
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        let (old, sibling) = self.root.insert(key, value, true, &mut self.bytes);
        if let Some(sibling) = sibling {
            let first = std::mem::replace(&mut self.root, Node::Leaf(Page::default()));
            let children = Page::from(vec![(sibling.0.clone(), first), sibling]);
            self.bytes += children.heap_size();
            self.root = Node::Branch(children);
        }
        self.len += usize::from(old.is_none());
        old
    }

    pub fn remove<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let value = self.root.remove(key, &mut self.bytes)?;
        self.len -= 1;
        while let Node::Branch(children) = &mut self.root
            && children.len() == 1
        {
            self.bytes -= children.heap_size();
            self.root = children.remove(0).1;
        }
        if self.len == 0 {
            *self = Self::default();
        }
        Some(value)
    }
}

impl<K: Ord + Clone, V: Clone> Node<K, V> {
    fn last(&self) -> Option<&(K, V)> {
        let mut node = self;
        loop {
            match node {
                Self::Branch(children) => node = &children.last()?.1,
                Self::Leaf(pairs) => return pairs.last(),
            }
        }
    }

    /// Give the old value, and the node that a split has made to follow this one.
    fn insert(
        &mut self,
        key: K,
        value: V,
        is_last: bool,
        bytes: &mut usize,
    ) -> (Option<V>, Option<(K, Self)>) {
        match self {
            Self::Leaf(pairs) => match search(pairs, &key) {
                Ok(at) => (Some(std::mem::replace(&mut pairs[at].1, value)), None),
                Err(at) => {
                    let rest = insert_or_split(pairs, at, (key, value), is_last, bytes);
                    (None, rest.map(|rest| (rest[0].0.clone(), Self::Leaf(rest))))
                }
            },
            Self::Branch(children) => {
                let at = child_for(children, &key);
                let leads_to_last = is_last && at + 1 == children.len();
                let (old, sibling) = children[at].1.insert(key, value, leads_to_last, bytes);
                let rest =
                    sibling.and_then(|it| insert_or_split(children, at + 1, it, is_last, bytes));
                (old, rest.map(|rest| (rest[0].0.clone(), Self::Branch(rest))))
            }
        }
    }

    fn remove<Q: Ord + ?Sized>(&mut self, key: &Q, bytes: &mut usize) -> Option<V>
    where
        K: Borrow<Q>,
    {
        match self {
            Self::Leaf(pairs) => {
                let at = search(pairs, key).ok()?;
                Some(pairs.counted(bytes, |pairs| pairs.remove(at)).1)
            }
            Self::Branch(children) => {
                let at = child_for(children, key);
                let value = children[at].1.remove(key, bytes)?;
                let (len, size) = match &children[at].1 {
                    Self::Leaf(page) => (page.len(), page.heap_size()),
                    Self::Branch(page) => (page.len(), page.heap_size()),
                };
                if len == 0 {
                    *bytes -= size;
                    children.counted(bytes, |children| children.remove(at));
                }
                Some(value)
            }
        }
    }
}

#[inline(always)]
fn search<K: Borrow<Q>, V, Q: Ord + ?Sized>(pairs: &[(K, V)], key: &Q) -> Result<usize, usize> {
    // Keys mostly come in order, and go in order.
    match pairs {
        [.., (last, _)] if last.borrow() < key => Err(pairs.len()),
        [(first, _), ..] if first.borrow() == key => Ok(0),
        _ => pairs.binary_search_by(|(other, _)| other.borrow().cmp(key)),
    }
}

#[inline(always)]
fn search_guessing<K: Borrow<Q>, V, Q: Ord + ?Sized>(
    pairs: &[(K, V)],
    key: &Q,
    guess: impl FnOnce(&K) -> usize,
) -> Result<usize, usize> {
    let at = pairs.first().map_or(0, |(first, _)| guess(first));
    match pairs.get(at) {
        Some((guessed, _)) if guessed.borrow() == key => Ok(at),
        _ => search(pairs, key),
    }
}

#[inline]
fn child_for<K: Borrow<Q>, N, Q: Ord + ?Sized>(children: &[(K, N)], key: &Q) -> usize {
    match &children[1..] {
        // The oldest keys go first.
        [(second, _), ..] if key < second.borrow() => 0,
        rest => search(rest, key).map_or_else(|before| before, |at| at + 1),
    }
}

/// If the page is full, give a new one with its later items. Keys in order leave full pages.
#[inline]
fn insert_or_split<T: Clone>(
    page: &mut Page<T>,
    at: usize,
    item: T,
    is_last: bool,
    bytes: &mut usize,
) -> Option<Page<T>> {
    if page.len() < FANOUT {
        page.counted(bytes, |page| page.insert(at, item));
        return None;
    }
    let kept = if is_last && at == FANOUT { FANOUT } else { FANOUT / 2 };
    let mut rest = Page::from(page.edit(|items| items.split_off(kept)));
    match at.checked_sub(kept) {
        Some(at) => rest.insert(at, item),
        None => page.insert(at, item),
    }
    *bytes += rest.heap_size();
    Some(rest)
}

impl<K: Ord + Clone + Borrow<Q>, V: Clone, Q: Ord + ?Sized> Index<&Q> for PagedMap<K, V> {
    type Output = V;

    fn index(&self, key: &Q) -> &V {
        self.get(key).expect("the key is in the map")
    }
}

type Children<'a, K, V> = slice::Iter<'a, (K, Node<K, V>)>;

#[derive(Clone)]
pub struct Iter<'a, K, V> {
    /// From the root down, the children that are still to be visited.
    branches: SmallVec<[Children<'a, K, V>; 4]>,
    pairs: slice::Iter<'a, (K, V)>,
}

impl<'a, K, V> Iterator for Iter<'a, K, V> {
    type Item = (&'a K, &'a V);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some((key, value)) = self.pairs.next() {
                return Some((key, value));
            }
            match self.branches.last_mut()?.next() {
                Some((_, Node::Leaf(pairs))) => self.pairs = pairs.iter(),
                Some((_, Node::Branch(children))) => self.branches.push(children.iter()),
                None => _ = self.branches.pop(),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::Rng;

    fn size_of_tree(node: &Node<u32, u32>) -> usize {
        match node {
            Node::Leaf(pairs) => pairs.heap_size(),
            Node::Branch(all) => {
                all.iter().fold(all.heap_size(), |sum, it| sum + size_of_tree(&it.1))
            }
        }
    }

    #[test]
    fn behaves_as_a_sorted_map_and_leaves_its_clones_alone() {
        let (mut map, mut model) = (PagedMap::default(), BTreeMap::new());
        let (mut rng, mut earlier) = (Rng::with_seed(1), (map.clone(), model.clone()));
        for step in 0..60_000 {
            let key = if rng.bool() { rng.u32(..step / 20 + 1) } else { step / 20 };
            let next = model.range(key..).next().map_or(key, |(&next, _)| next);
            if rng.u32(..6000) > step % 6000 {
                assert_eq!(map.insert(key, step), model.insert(key, step));
            } else {
                assert_eq!(map.remove(&next), model.remove(&next));
            }
            assert_eq!(map.get_mut(&key), model.get_mut(&key));
            assert_eq!((map.get(&next), map.len()), (model.get(&next), model.len()));
            let guess = |first: &u32| key.wrapping_sub(*first) as usize;
            assert_eq!(map.floor(&key, guess), model.range(..=key).next_back());
            assert_eq!(map.last_key(), model.keys().next_back());
            assert!(map.skipping(|&other| other < key).take(20).eq(model.range(key..).take(20)));
            if step % 100 == 0 {
                assert!(map.iter().eq(&model) && earlier.0.iter().eq(&earlier.1));
                assert_eq!(map.heap_size(), size_of_tree(&map.root));
                earlier = (map.clone(), model.clone());
            }
        }
        model.keys().for_each(|key| assert!(map.remove(key).is_some()));
        assert_eq!((map.iter().count(), map.heap_size()), (0, 0));
    }
}
