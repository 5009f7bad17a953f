//! The entries of a stream: nodes in order of ID, found by binary search.

use super::{Entry, Node, StreamId};
use crate::structures::PagedDeque;
use crate::structures::listpack::Listpack;
use crate::types::Limits;
use crate::{Error, Result};

/// What a stream remembers of entries that may be gone.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct History {
    /// No entry may be added at or below it.
    pub last_id: StreamId,
    /// The greatest ID that was deleted by name, as opposed to trimmed.
    pub max_deleted_id: StreamId,
    pub entries_added: u64,
}

#[derive(Clone, Default)]
pub struct Entries {
    pub history: History,
    nodes: PagedDeque<Node>,
    len: usize,
    node_bytes: usize,
}

impl Entries {
    /// Check that nodes from outside are in order, and agree with the history.
    pub fn from_nodes(nodes: Vec<Node>, history: History) -> Option<Self> {
        let (mut len, mut previous_base, mut previous_id) = (0, None, None);
        for node in &nodes {
            if Some(node.base()) <= previous_base.max(previous_id) {
                return None;
            }
            previous_base = Some(node.base());
            for Entry { id, .. } in node.entries() {
                if Some(id) <= previous_id || !(node.base()..=history.last_id).contains(&id) {
                    return None;
                }
                (len, previous_id) = (len + 1, Some(id));
            }
        }
        let mut entries = Self { history, len, ..Self::default() };
        for node in nodes {
            entries.node_bytes += node.heap_size();
            entries.nodes.push_back(node);
        }
        Some(entries)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn nodes(&self) -> &PagedDeque<Node> {
        &self.nodes
    }

    pub(super) fn heap_size(&self) -> usize {
        self.nodes.heap_size() + self.node_bytes
    }

    /// Copy every node that has another holder.
    pub(super) fn unshare(&mut self) {
        (0..self.nodes.len()).for_each(|at| self.nodes[at].unshare());
    }

    pub fn first(&self) -> Option<Entry<'_>> {
        self.nodes.iter().flat_map(Node::entries).next()
    }

    pub fn last(&self) -> Option<Entry<'_>> {
        self.nodes.iter().flat_map(Node::entries).next_back()
    }

    /// The ID of the first entry, or `0-0`.
    pub fn first_id(&self) -> StreamId {
        self.first().map_or(StreamId::MIN, |entry| entry.id)
    }

    pub fn get(&self, id: StreamId) -> Option<Entry<'_>> {
        self.range(id, id).next()
    }

    /// The entries from `start` to `end`, both included.
    pub fn range(&self, start: StreamId, end: StreamId) -> impl Iterator<Item = Entry<'_>> {
        let nodes = self.nodes.range(self.nodes_through(start).saturating_sub(1)..self.nodes.len());
        let entries = nodes.flat_map(Node::entries).skip_while(move |entry| entry.id < start);
        entries.take_while(move |entry| entry.id <= end)
    }

    /// The same entries as [`Self::range`], latest first.
    pub fn reverse_range(&self, start: StreamId, end: StreamId) -> impl Iterator<Item = Entry<'_>> {
        let entries = self.nodes.range(0..self.nodes_through(end)).flat_map(Node::entries).rev();
        entries.skip_while(move |entry| entry.id > end).take_while(move |entry| entry.id >= start)
    }

    /// The entries with greater IDs. A reader that is up to date costs no search.
    pub fn after(&self, id: StreamId) -> impl Iterator<Item = Entry<'_>> {
        let start = id.next().filter(|_| id < self.history.last_id);
        start.into_iter().flat_map(|start| self.range(start, StreamId::MAX))
    }

    /// Refuse an entry that no node could hold.
    pub fn check_size(words: &[impl AsRef<[u8]>]) -> Result<()> {
        match size_of_words(words) {
            ..=Listpack::LARGEST => Ok(()),
            _ => Err(Error::new("ERR Elements are too large to be stored")),
        }
    }

    /// Add an entry of names and values in turn, whose size has been checked and whose ID is past
    /// `history.last_id`.
    pub fn push(&mut self, id: StreamId, words: &[impl AsRef<[u8]>], limits: &Limits) {
        let size = size_of_words(words);
        // XSETID can go back past a node that holds only deleted entries.
        while self.nodes.back().is_some_and(|node| node.base() >= id) {
            self.remove_node(self.nodes.len() - 1);
        }
        if !self.nodes.back().is_some_and(|node| has_room(node, size, limits)) {
            if let Some(full) = self.nodes.len().checked_sub(1) {
                self.edit_node(full, Node::shrink_to_fit);
            }
            let node = Node::new(id, words);
            self.node_bytes += node.heap_size();
            self.nodes.push_back(node);
        }
        self.edit_node(self.nodes.len() - 1, |node| node.push(id, words));
        self.history.last_id = id;
        self.history.entries_added = self.history.entries_added.saturating_add(1);
    }

    /// Say whether there was such an entry.
    pub fn delete(&mut self, id: StreamId) -> bool {
        let Some(index) = self.nodes_through(id).checked_sub(1) else { return false };
        let is_it = |each| (each <= id).then_some(each == id);
        if self.edit_node(index, |node| node.delete_where(is_it)) == 0 {
            return false;
        }
        if self.nodes[index].counts().0 == 0 {
            self.remove_node(index);
        }
        self.history.max_deleted_id = self.history.max_deleted_id.max(id);
        true
    }

    #[inline]
    pub(super) fn edit_node<T>(&mut self, index: usize, edit: impl FnOnce(&mut Node) -> T) -> T {
        let node = &mut self.nodes[index];
        let (len, bytes) = (node.counts().0, node.heap_size());
        let result = edit(node);
        self.len = self.len - len + node.counts().0;
        self.node_bytes = self.node_bytes - bytes + node.heap_size();
        result
    }

    pub(super) fn remove_node(&mut self, index: usize) {
        let node = self.nodes.remove(index);
        self.len -= node.counts().0;
        self.node_bytes -= node.heap_size();
    }

    /// How many nodes start at or before `id`.
    fn nodes_through(&self, id: StreamId) -> usize {
        self.nodes.partition_point(|node| node.base() <= id)
    }
}

fn size_of_words(words: &[impl AsRef<[u8]>]) -> usize {
    words.iter().map(|word| word.as_ref().len()).sum()
}

/// A limit of zero is no limit.
fn has_room(node: &Node, size: usize, limits: &Limits) -> bool {
    let most_bytes = match limits.stream_node_max_bytes {
        0 => Listpack::LARGEST,
        bytes => bytes.min(Listpack::LARGEST),
    };
    let ((live, deleted), most_entries) = (node.counts(), limits.stream_node_max_entries);
    node.listpack().as_bytes().len() + size < most_bytes
        && (most_entries == 0 || live + deleted < most_entries)
}
