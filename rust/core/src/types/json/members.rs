//! A large object: a [`Dict`], whose order under additions and removals is the one that Redis shows.

use super::deeper;
use super::node::Node;
use super::value::{JsonRef, Object};
use crate::memory;
use crate::structures::dict::Dict;

#[derive(Clone, Default)]
pub struct Members {
    dict: Dict<Node>,
    value_bytes: usize,
}

impl Members {
    pub fn len(&self) -> usize {
        self.dict.len()
    }

    /// With the shared allocation that holds this.
    pub fn heap_size(&self) -> usize {
        memory::of_shared::<Self>() + self.dict.heap_size() + self.value_bytes
    }

    #[inline]
    pub fn position(&self, name: &[u8]) -> Option<usize> {
        self.dict.position(name)
    }

    #[inline]
    pub fn at(&self, position: usize) -> (&[u8], JsonRef<'_>) {
        let (name, node) = self.dict.at(position);
        (name, node.value())
    }

    /// The position of a member, which is added as `null` if there is none.
    pub fn find_or_add(&mut self, name: &[u8]) -> usize {
        self.dict.find_or_add(name, Node::default).0
    }

    pub fn edit(&mut self, position: usize, change: impl FnOnce(&mut Node)) {
        let node = self.dict.value_mut(position);
        self.value_bytes -= node.heap_size();
        change(node);
        self.value_bytes += node.heap_size();
    }

    pub fn remove(&mut self, name: &[u8]) -> Option<Node> {
        self.dict.remove(name).inspect(|node| self.value_bytes -= node.heap_size())
    }

    pub fn unshare(&mut self) {
        self.dict.unshare();
        (0..self.len()).for_each(|position| self.dict.value_mut(position).unshare());
    }
}

impl From<Object<'_>> for Members {
    fn from(object: Object) -> Self {
        object.iter().collect()
    }
}

impl<'a> FromIterator<(&'a [u8], JsonRef<'a>)> for Members {
    fn from_iter<I: IntoIterator<Item = (&'a [u8], JsonRef<'a>)>>(pairs: I) -> Self {
        let mut members = Self::default();
        for (name, value) in pairs {
            let position = members.find_or_add(name);
            members.edit(position, |node| *node = value.into());
        }
        members
    }
}

impl Drop for Members {
    fn drop(&mut self) {
        deeper(|| self.dict = Dict::default());
    }
}
