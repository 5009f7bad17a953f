//! A long list: a paged deque of listpacks.
//!
//! No node is empty. A node keeps to the [`Fill`] that the list was made with, unless it holds a
//! single item that is too large for that. With a `depth` above zero, all but that many nodes at
//! each end are compressed.

use super::fill::Fill;
use super::node::Node;
use super::{End, packed};
use crate::structures::listpack::Listpack;
use crate::structures::{Element, PagedDeque};
use crate::types::Limits;

/// Allowed for the head and trailer of an entry, so that judging a fit needs no encoding.
const ENTRY_OVERHEAD: usize = 8;

#[derive(Clone)]
pub struct Quicklist {
    nodes: PagedDeque<Node>,
    len: usize,
    node_bytes: usize,
    fill: Fill,
    /// The setting that `fill` was read from.
    max_listpack_size: i32,
    /// Items of this size get a plain node, which holds nothing else, even where they would fit.
    plain_threshold: usize,
    depth: usize,
}

impl Quicklist {
    pub fn new(limits: &Limits) -> Self {
        Self {
            nodes: PagedDeque::default(),
            len: 0,
            node_bytes: 0,
            fill: Fill::new(limits.list_max_listpack_size),
            max_listpack_size: limits.list_max_listpack_size,
            plain_threshold: match limits.quicklist_packed_threshold {
                0 => usize::MAX,
                size => size,
            },
            depth: limits.list_compress_depth,
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn nodes(&self) -> &PagedDeque<Node> {
        &self.nodes
    }

    #[inline]
    pub fn heap_size(&self) -> usize {
        self.nodes.heap_size() + self.node_bytes
    }

    /// Copy every node that has another holder.
    pub fn unshare(&mut self) {
        (0..self.nodes.len()).for_each(|at| self.nodes[at].unshare());
    }

    pub fn describe(&self) -> String {
        format!(
            " ql_nodes:{} ql_avg_node:{:.2} ql_listpack_max:{} ql_compressed:{} \
             ql_uncompressed_size:{}",
            self.nodes.len(),
            self.len as f64 / self.nodes.len() as f64,
            self.max_listpack_size,
            u8::from(self.depth > 0),
            self.nodes.iter().map(Node::size).sum::<usize>(),
        )
    }

    /// Visit items, going away from `from` and starting `skip` in, until `visit` says no.
    #[inline]
    pub fn walk(&self, from: End, skip: usize, mut visit: impl FnMut(Element) -> bool) {
        let (first, within) = self.locate(from.index(skip, self.len));
        let mut skip = from.index(within, self.nodes[first].len());
        let count = self.nodes.len();
        for step in from.index(first, count)..count {
            let items = self.nodes[from.index(step, count)].items();
            if !packed::walk(&items, from, std::mem::take(&mut skip), &mut visit) {
                return;
            }
        }
    }

    #[inline]
    pub fn push(&mut self, end: End, item: &[u8]) {
        let outermost = end.index(0, self.nodes.len().max(1));
        if self.has_room(outermost, item) {
            self.edit(outermost, |items| packed::push(items, end, item));
        } else {
            let at = if end == End::Front { 0 } else { self.nodes.len() };
            self.add_node(at, Listpack::from_iter([Element::Bytes(item)]));
        }
    }

    /// Append a node as it is.
    pub fn push_node(&mut self, items: Listpack) {
        if !items.is_empty() {
            self.add_node(self.nodes.len(), items);
        }
    }

    /// Insert an item, which then has this index.
    pub fn insert(&mut self, index: usize, item: &[u8]) {
        if index == self.len {
            return self.push(End::Back, item);
        }
        let (mut at, within) = self.locate(index);
        let element = Element::Bytes(item);
        if self.has_room(at, item) {
            return self.edit(at, |items| items.insert(items.offset_of(within), &[element]));
        }
        if within > 0 {
            let rest = self.edit(at, |items| {
                let rest = items.split_off(items.offset_of(within));
                items.shrink_to_fit();
                rest
            });
            at += 1;
            self.add_node(at, rest);
        }
        self.add_node(at, Listpack::from_iter([element]));
        // Without this, insertions at one place would leave a trail of nearly empty nodes.
        for left in (at.saturating_sub(2)..at + 2).rev() {
            self.merge_with_next(left);
        }
    }

    pub fn replace(&mut self, index: usize, item: &[u8]) {
        let (at, within) = self.locate(index);
        let (fill, is_plain) = (self.fill, item.len() >= self.plain_threshold);
        let replaced = self.edit(at, |items| {
            let offset = items.offset_of(within);
            let old_size = items.get(offset).map_or(0, |(_, next)| next - offset);
            let size = items.as_bytes().len() - old_size + item.len() + ENTRY_OVERHEAD;
            let fits = !is_plain && fill.admits(size, items.len());
            items.splice(offset, 1, fits.then_some(Element::Bytes(item)).as_slice());
            fits
        });
        if !replaced {
            self.insert(index, item);
        }
    }

    /// Remove `count` items, no more than there are, from one end.
    #[inline]
    pub fn discard(&mut self, end: End, mut count: usize) {
        let node_count = self.nodes.len();
        while count > 0 {
            let at = end.index(0, self.nodes.len());
            if count < self.nodes[at].len() {
                self.edit(at, |items| packed::discard(items, end, count));
                break;
            }
            count -= self.take_node(at).len();
        }
        if self.nodes.len() != node_count {
            self.open_ends();
        }
    }

    /// Remove up to `most` items that equal `item`, nearest to `from` first, and count them.
    /// None is nearer than the one at index `first`.
    pub fn remove_equal(&mut self, item: Element, from: End, first: usize, most: usize) -> usize {
        let (mut removed, mut step) = (0, from.index(self.locate(first).0, self.nodes.len()));
        while removed < most && step < self.nodes.len() {
            let count = self.nodes.len();
            let at = from.index(step, count);
            if self.nodes[at].items().iter().any(|other| other == item) {
                removed +=
                    self.edit(at, |items| packed::remove_equal(items, item, from, most - removed));
            }
            step += usize::from(self.nodes.len() == count);
        }
        removed
    }

    /// The node that holds the item at `index`, and the item's index in it.
    #[inline]
    fn locate(&self, index: usize) -> (usize, usize) {
        let from = if index < self.len / 2 { End::Front } else { End::Back };
        let mut left = from.index(index, self.len);
        let holds_it =
            |node: &Node| left.checked_sub(node.len()).inspect(|&beyond| left = beyond).is_none();
        let step = match from {
            End::Front => self.nodes.iter().position(holds_it),
            End::Back => self.nodes.iter().rev().position(holds_it),
        };
        let at = from.index(step.expect("the index is in range"), self.nodes.len());
        (at, from.index(left, self.nodes[at].len()))
    }

    #[inline]
    fn has_room(&self, at: usize, item: &[u8]) -> bool {
        self.nodes.get(at).is_some_and(|node| {
            item.len() < self.plain_threshold
                && !self.is_plain(node)
                && self.fill.admits(node.size() + item.len() + ENTRY_OVERHEAD, node.len() + 1)
        })
    }

    #[inline]
    fn is_plain(&self, node: &Node) -> bool {
        node.len() == 1 && node.size() - Listpack::EMPTY > self.plain_threshold
    }

    fn merge_with_next(&mut self, at: usize) {
        if let (Some(node), Some(next)) = (self.nodes.get(at), self.nodes.get(at + 1))
            && !self.is_plain(node)
            && !self.is_plain(next)
            && self
                .fill
                .admits(node.size() + next.size() - Listpack::EMPTY, node.len() + next.len())
        {
            let next = self.take_node(at + 1);
            self.edit(at, |items| items.append(&next.items()));
            self.open_ends();
        }
    }

    /// Change one node's items. The node goes if none is left.
    #[inline]
    fn edit<T>(&mut self, at: usize, change: impl FnOnce(&mut Listpack) -> T) -> T {
        let (result, len) = self.update(at, |node| (node.edit(change), node.len()));
        if len == 0 {
            self.take_node(at);
            self.open_ends();
        } else {
            self.compress_if_inner(at);
        }
        result
    }

    fn add_node(&mut self, at: usize, items: Listpack) {
        let node = Node::new(items);
        self.len += node.len();
        self.node_bytes += node.heap_size();
        self.nodes.insert(at, node);
        self.compress_if_inner(at);
        // A new node near an end pushes another one inwards.
        if at < self.depth {
            self.compress_if_inner(self.depth);
        }
        if at + self.depth >= self.nodes.len() {
            self.compress_if_inner(self.nodes.len().saturating_sub(self.depth + 1));
        }
    }

    /// The caller follows it with [`Self::open_ends`].
    fn take_node(&mut self, at: usize) -> Node {
        let node = self.nodes.remove(at);
        self.len -= node.len();
        self.node_bytes -= node.heap_size();

        node
    }

    #[inline]
    fn compress_if_inner(&mut self, at: usize) {
        if self.depth > 0 && at >= self.depth && at + self.depth < self.nodes.len() {
            self.update(at, Node::compress);
        }
    }

    /// Decompress the nodes that removals have brought near an end.
    fn open_ends(&mut self) {
        let count = self.nodes.len();
        for step in 0..self.depth.min(count) {
            self.update(step, Node::decompress);
            self.update(count - 1 - step, Node::decompress);
        }
    }

    #[inline]
    fn update<T>(&mut self, at: usize, change: impl FnOnce(&mut Node) -> T) -> T {
        let node = &mut self.nodes[at];
        let (len, bytes) = (node.len(), node.heap_size());
        let result = change(node);
        self.len = self.len - len + node.len();
        self.node_bytes = self.node_bytes - bytes + node.heap_size();
        result
    }
}

#[cfg(test)]
impl Quicklist {
    pub fn check_invariants(&self) {
        assert_eq!(self.len, self.nodes.iter().map(Node::len).sum::<usize>());
        assert_eq!(self.node_bytes, self.nodes.iter().map(Node::heap_size).sum::<usize>());
        for (at, node) in self.nodes.iter().enumerate() {
            assert!(
                node.len() == 1 || (node.len() > 1 && self.fill.admits(node.size(), node.len()))
            );
            let mut expected = Node::new(node.items().into_owned());
            if self.depth > 0 && at.min(self.nodes.len() - 1 - at) >= self.depth {
                expected.compress();
            }
            assert_eq!(node.is_compressed(), expected.is_compressed(), "node {at}");
        }
    }
}
