//! Storing and removing elements, and turning slices dense or sparse as they fill and empty.

use super::node::{BLOCK_SPAN, LIST_SPAN, Node, block_key};
use super::{Array, Item, LAST_INDEX, Span};
use crate::types::Limits;

/// A longer list is split, unless it is all one slice.
const LONGEST_LIST: usize = 128;

impl Array {
    /// Store an element, and say whether its index was empty.
    #[inline]
    pub fn set(&mut self, index: u64, item: Item, limits: &Limits) -> bool {
        self.fill(index, [item], limits) == 1
    }

    /// Store elements at consecutive indexes, which must exist, and count those that were empty.
    #[inline]
    pub fn fill<'a>(
        &mut self,
        start: u64,
        items: impl IntoIterator<Item = Item<'a>>,
        limits: &Limits,
    ) -> usize {
        let (len_before, mut index, mut items) = (self.len, start, items.into_iter());
        while let Some(item) = items.next() {
            debug_assert!(index <= LAST_INDEX);
            let Some(block) = self.nodes.get_mut(block_key(index)).filter(|it| it.is_block())
            else {
                self.len += usize::from(self.set_outside_blocks(index, item, limits));
                index += 1;
                continue;
            };
            let following = (BLOCK_SPAN - 1 - index % BLOCK_SPAN) as usize;
            for item in std::iter::once(item).chain(items.by_ref().take(following)) {
                self.len += usize::from(block.set(index, item, &mut self.bytes));
                index += 1;
            }
        }
        self.len - len_before
    }

    /// Remove an element, and say whether there was one.
    pub fn remove(&mut self, index: u64, limits: &Limits) -> bool {
        let key = block_key(index);
        match self.nodes.get_mut(key) {
            // Its slice is sure to stay dense.
            Some(node) if node.is_block() && node.len() > limits.array_sparse_kmin + 1 => {
                let removed = node.remove(key, index, index, &mut self.bytes);
                self.len -= removed;
                removed == 1
            }
            _ => self.remove_range(index, index, limits) == 1,
        }
    }

    /// Remove the elements from `low` to `high`, and count them.
    pub fn remove_range(&mut self, low: u64, high: u64, limits: &Limits) -> usize {
        let (len_before, mut first_slice, mut latest_slice) = (self.len, None, None);
        loop {
            let Some((key, elements)) = self.pieces(Span::new(low, high)).next() else { break };
            let mut slices = 0;
            for (index, _) in elements {
                let slice = Some(self.slice_of(index));
                slices += usize::from(std::mem::replace(&mut latest_slice, slice) != slice);
                first_slice = first_slice.or(slice);
            }
            self.slices -= slices;
            self.len -= self.remove_from(key, low, high);
        }
        // Only the slices at the ends can have elements left.
        let ends = [first_slice, latest_slice.filter(|_| latest_slice != first_slice)];
        ends.into_iter().flatten().for_each(|slice| self.settle(slice, limits));
        len_before - self.len
    }

    /// Count a slice again if it has elements left, and make it sparse if they are few.
    fn settle(&mut self, (low, high): (u64, u64), limits: &Limits) {
        let fewest_dense = limits.array_sparse_kmin.min(limits.array_sparse_kmax) + 1;
        let mut left = 0;
        for (_, elements) in self.pieces(Span::new(low, high)) {
            left += elements.len();
            if left >= fewest_dense {
                break;
            }
        }
        self.slices += usize::from(left > 0);
        if (1..fewest_dense).contains(&left) && self.is_dense((low, high)) {
            let mut blocks = Vec::new();
            while let Some((key, _)) = self.nodes.floor(high).filter(|&(key, _)| key >= low) {
                blocks.push((key, self.take_node(key)));
            }
            let list = self.list_for(low);
            let elements = blocks.iter().rev().flat_map(|(key, block)| block.all(*key));
            elements.for_each(|(index, item)| _ = self.set_in(list, Node::list, index, item));
            self.split_if_long(list);
        }
    }

    fn set_outside_blocks(&mut self, index: u64, item: Item, limits: &Limits) -> bool {
        let slice @ (low, high) = self.slice_of(index);
        // Its list, if it has one, is the last node that starts in or before its slice.
        let (key, neighbours) = match self.nodes.floor(high) {
            Some((key, node)) if node.is_block() && key >= low => {
                return self.set_in(block_key(index), Node::block, index, item);
            }
            Some((key, list)) if !list.is_block() && list.covers(key, index) => {
                if list.get(key, index).is_some() {
                    return self.set_in(key, Node::list, index, item);
                }
                (key, list.elements(key, low, high).len())
            }
            _ => (self.list_for(low), 0),
        };
        self.slices += usize::from(neighbours == 0);
        if neighbours >= limits.array_sparse_kmax {
            self.make_dense(key, slice);
            return self.set_in(block_key(index), Node::block, index, item);
        }
        self.set_in(key, Node::list, index, item);
        self.split_if_long(key);
        true
    }

    fn is_dense(&self, (low, high): (u64, u64)) -> bool {
        self.nodes.floor(high).is_some_and(|(key, node)| node.is_block() && key >= low)
    }

    /// The key of the list for the sparse slice that starts at `low`. A list that has yet to be made
    /// gets the lowest key that it can, so that the slices before this one can join it.
    fn list_for(&self, low: u64) -> u64 {
        let lowest = low & !(LIST_SPAN - 1);
        match self.nodes.floor(low).filter(|&(key, _)| key >= lowest) {
            Some((key, node)) if node.is_block() => self.slice_of(key).1 + 1,
            Some((key, _)) => key,
            None => lowest,
        }
    }

    /// Move a slice's elements from a list to blocks, and those after it to a list of their own.
    fn make_dense(&mut self, key: u64, (low, high): (u64, u64)) {
        let Some(list) = self.nodes.get_mut(key).map(|list| list.clone()) else { return };
        self.remove_from(key, low, LAST_INDEX);
        for (index, item) in list.elements(key, low, LAST_INDEX) {
            match index <= high {
                true => self.set_in(block_key(index), Node::block, index, item),
                false => self.set_in(high + 1, Node::list, index, item),
            };
        }
    }

    fn split_if_long(&mut self, key: u64) {
        let Some((_, list)) = self.nodes.floor(key).filter(|(_, it)| it.len() > LONGEST_LIST)
        else {
            return;
        };
        let mut starts = list.all(key).map(|(index, _)| self.slice_of(index).0);
        let (first, last) = (starts.next(), starts.next_back());
        let middle = starts.skip(list.len() / 2).chain(last).find(|&start| Some(start) != first);
        let Some(middle) = middle else { return };
        let mut rest = Node::list();
        for (index, item) in list.elements(key, middle, LAST_INDEX) {
            rest.set(index, item, &mut self.bytes);
        }
        self.remove_from(key, middle, LAST_INDEX);
        self.nodes.insert(middle, rest);
    }

    /// Store an element in the node at `key`, which `make` supplies if there is none.
    fn set_in(&mut self, key: u64, make: fn() -> Node, index: u64, item: Item) -> bool {
        if let Some(node) = self.nodes.get_mut(key) {
            return node.set(index, item, &mut self.bytes);
        }
        let mut node = make();
        node.set(index, item, &mut self.bytes);
        self.nodes.insert(key, node);
        true
    }

    /// Remove elements from the node at `key`, and the node if they are all that it has.
    fn remove_from(&mut self, key: u64, low: u64, high: u64) -> usize {
        let node = self.nodes.get_mut(key).expect("the key is in the directory");
        match node.elements(key, low, high).len() {
            0 => 0,
            all if all == node.len() => self.take_node(key).len(),
            _ => node.remove(key, low, high, &mut self.bytes),
        }
    }

    fn take_node(&mut self, key: u64) -> Node {
        let node = self.nodes.remove(key);
        self.bytes -= node.heap_size();
        node
    }
}
