//! An array's nodes in the order of their keys. A lone node needs no tree.
//!
//! Every key is a multiple of a block's span.

use std::mem;

use super::node::{BLOCK_SPAN, Node, block_key};
use crate::structures::PagedMap;

#[derive(Clone)]
pub enum Directory {
    One(u64, Node),
    /// Any other number.
    Many(PagedMap<u64, Node>),
}

impl Default for Directory {
    fn default() -> Self {
        Self::Many(PagedMap::default())
    }
}

impl Directory {
    pub fn len(&self) -> usize {
        match self {
            Self::One(..) => 1,
            Self::Many(map) => map.len(),
        }
    }

    /// Without what the nodes own.
    #[inline]
    pub fn heap_size(&self) -> usize {
        match self {
            Self::One(..) => 0,
            Self::Many(map) => map.heap_size(),
        }
    }

    /// The last node whose key is at most `index`.
    #[inline]
    pub fn floor(&self, index: u64) -> Option<(u64, &Node)> {
        match self {
            Self::One(key, node) => (*key <= index).then_some((*key, node)),
            Self::Many(map) => {
                let highest = block_key(index);
                map.floor(&highest, among_blocks(highest)).map(|(key, node)| (*key, node))
            }
        }
    }

    /// The first node whose key is at least `index`.
    pub fn ceiling(&self, index: u64) -> Option<(u64, &Node)> {
        match self {
            Self::One(key, node) => (*key >= index).then_some((*key, node)),
            Self::Many(map) => map.skipping(|&key| key < index).next().map(|(k, node)| (*k, node)),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &Node)> {
        std::iter::successors(self.ceiling(0), |&(key, _)| self.ceiling(key + 1))
    }

    #[inline]
    pub fn get_mut(&mut self, key: u64) -> Option<&mut Node> {
        match self {
            Self::One(only, node) => (*only == key).then_some(node),
            Self::Many(map) => map.get_mut_guessing(&key, among_blocks(key)),
        }
    }

    /// The key must be new.
    pub fn insert(&mut self, key: u64, node: Node) {
        let mut map = match mem::take(self) {
            Self::Many(map) if map.is_empty() => return *self = Self::One(key, node),
            Self::Many(map) => map,
            Self::One(only, other) => {
                let mut map = PagedMap::default();
                map.insert(only, other);
                map
            }
        };
        map.insert(key, node);
        *self = Self::Many(map);
    }

    /// The key must be there.
    pub fn remove(&mut self, key: u64) -> Node {
        let mut map = match mem::take(self) {
            Self::One(_, node) => return node,
            Self::Many(map) => map,
        };
        let node = map.remove(&key).expect("the key is in the directory");
        *self = match map.last_key() {
            Some(&only) if map.len() == 1 => {
                Self::One(only, map.remove(&only).expect("the map has named the key"))
            }
            _ => Self::Many(map),
        };
        node
    }
}

/// Where a key is in a leaf of the tree, if no block before it is missing.
#[inline]
fn among_blocks(key: u64) -> impl FnOnce(&u64) -> usize {
    move |first| (key.wrapping_sub(*first) / BLOCK_SPAN) as usize
}
