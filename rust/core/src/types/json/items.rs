//! A large array: a B-tree whose parts know how many elements and bytes they hold.
//!
//! A leaf is a run of numbers or a list of nodes. Each run has a packing of its own, so a number that
//! needs a wider type, or a string among numbers, rewrites one leaf and not the array.
//!
//! Invariants:
//! - Every leaf of a uniform array is a run of numbers, all of which the array's cell holds.
//! - Only the root may be empty. Parts split when they overflow, and are dropped rather than merged.

use std::ops::Range;

use super::node::Node;
use super::number::{Cell, Number};
use super::packing::Packing;
use super::value::{Array, Stretch};
use super::{deeper, packed};
use crate::memory;
use crate::structures::Page;

pub const NUMBERS_A_LEAF: usize = 1024;
pub const NODES_A_LEAF: usize = 64;
const FAN_OUT: usize = 32;

#[derive(Clone)]
pub struct Items {
    cell: Option<Cell>,
    root: Part,
}

#[derive(Clone)]
pub struct Part {
    len: usize,
    bytes: usize,
    body: Body,
}

#[derive(Clone)]
enum Body {
    Numbers(Packing, Page<u8>),
    Nodes(Page<Node>),
    Parts(Page<Part>),
}

impl Items {
    pub fn from_leaves(cell: Option<Cell>, mut leaves: Vec<Part>) -> Self {
        leaves.shrink_to_fit();
        let mut items = Self { cell, root: Body::Parts(leaves.into()).into() };
        items.fit_root();
        items
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.root.len
    }

    #[inline]
    pub fn cell(&self) -> Option<Cell> {
        self.cell
    }

    /// With the shared allocation that holds this.
    #[inline]
    pub fn heap_size(&self) -> usize {
        memory::of_shared::<Self>() + self.root.bytes
    }

    /// The elements from one that exists to the end of its leaf.
    pub(super) fn stretch_from(&self, mut index: usize) -> Stretch<'_> {
        let mut part = &self.root;
        loop {
            match &part.body {
                Body::Nodes(nodes) => return Stretch::Nodes(&nodes[index..]),
                Body::Numbers(packing, run) => {
                    return Stretch::Numbers(*packing, &run[index * packing.width()..]);
                }
                Body::Parts(parts) => part = &parts[find(parts, &mut index)],
            }
        }
    }

    pub fn edit(&mut self, index: usize, change: &mut dyn FnMut(&mut Node)) {
        let (cell, is_sole) = (&mut self.cell, self.root.len == 1);
        self.root.edit_leaf(index, &mut |leaf, at| match leaf {
            Body::Nodes(nodes) => change(&mut nodes[at]),
            Body::Parts(_) => unreachable!("this is a leaf"),
            Body::Numbers(packing, run) => {
                let mut node = Node::from(packing.read(&run[at * packing.width()..]));
                change(&mut node);
                *cell = cell.zip(node.value().as_number()).and_then(|(cell, number)| {
                    let starts_anew = is_sole && !cell.holds(number);
                    if starts_anew { Some(Cell::narrowest(number)) } else { cell.admitting(number) }
                });
                leaf.splice(at..at + 1, &mut vec![node], *cell);
            }
        });
        self.fit_root();
    }

    pub fn insert(&mut self, index: usize, mut nodes: Vec<Node>) {
        let mut numbers = nodes.iter().map(|node| node.value().as_number()).peekable();
        if self.len() == 0 {
            self.cell = numbers.peek().copied().flatten().map(Cell::narrowest);
        }
        self.cell = self.cell.and_then(|cell| numbers.try_fold(cell, |cell, n| cell.admitting(n?)));
        let cell = self.cell;
        if self.len() == 0 {
            self.root = Part::empty(cell);
        }
        self.root.edit_leaf(index, &mut |leaf, at| leaf.splice(at..at, &mut nodes, cell));
        self.fit_root();
    }

    pub fn remove(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.root.remove(range);
            self.fit_root();
        }
    }

    pub fn unshare(&mut self) {
        self.root.unshare();
    }

    /// Add levels while the root overflows, and take away those that have one part.
    fn fit_root(&mut self) {
        while self.root.overflows() {
            self.root = Body::Parts(self.root.split().into()).into();
        }
        while let Body::Parts(parts) = &mut self.root.body
            && parts.len() <= 1
        {
            self.root = parts.edit(Vec::pop).unwrap_or_else(|| Part::empty(self.cell));
        }
    }
}

impl From<Array<'_>> for Items {
    fn from(array: Array) -> Self {
        let body = match array.as_packed().and_then(packed::numbers) {
            Some((_, packing, run)) => Body::Numbers(packing, run.to_vec().into()),
            None => {
                let mut nodes = Vec::with_capacity(array.len());
                nodes.extend(array.iter().map(Node::from));
                Body::Nodes(nodes.into())
            }
        };
        let mut items = Self { cell: array.cell(), root: body.into() };
        items.fit_root();
        items
    }
}

impl Drop for Items {
    fn drop(&mut self) {
        deeper(|| self.root.body = Body::Nodes(Page::default()));
    }
}

/// The part that holds an index, which is made relative to it. The end belongs to the last.
#[inline]
fn find(parts: &[Part], index: &mut usize) -> usize {
    let mut at = 0;
    while at + 1 < parts.len() && *index >= parts[at].len {
        *index -= parts[at].len;
        at += 1;
    }
    at
}

impl Part {
    pub fn of_numbers(numbers: &[Number], cell: Cell) -> Self {
        Body::of_numbers(numbers, cell).into()
    }

    pub fn of_nodes(nodes: Vec<Node>) -> Self {
        Body::Nodes(nodes.into()).into()
    }

    /// The bytes of its own page, without those of what that points to.
    pub fn own_size(&self) -> usize {
        match &self.body {
            Body::Numbers(_, run) => run.heap_size(),
            Body::Nodes(nodes) => nodes.heap_size(),
            Body::Parts(parts) => parts.heap_size(),
        }
    }

    fn empty(cell: Option<Cell>) -> Self {
        cell.map_or_else(|| Self::of_nodes(Vec::new()), |cell| Self::of_numbers(&[], cell))
    }

    fn edit_leaf(&mut self, mut index: usize, change: &mut dyn FnMut(&mut Body, usize)) {
        if let Body::Parts(parts) = &mut self.body {
            let at = find(parts, &mut index);
            parts[at].edit_leaf(index, change);
            if parts[at].overflows() {
                let pieces = parts[at].split();
                splice(parts, at..at + 1, pieces.into_iter());
            }
        } else {
            change(&mut self.body, index);
        }
        (self.len, self.bytes) = self.body.measure();
    }

    fn remove(&mut self, range: Range<usize>) {
        match &mut self.body {
            Body::Numbers(packing, run) => {
                let width = packing.width();
                splice(run, range.start * width..range.end * width, std::iter::empty());
            }
            Body::Nodes(nodes) => splice(nodes, range, std::iter::empty()),
            Body::Parts(parts) => parts.edit(|parts| {
                let mut end = 0;
                parts.retain_mut(|part| {
                    let start = end;
                    end += part.len;
                    let within = |index: usize| index.clamp(start, end) - start;
                    let removed = within(range.start)..within(range.end);
                    let stays = removed.len() < part.len;
                    if stays && !removed.is_empty() {
                        part.remove(removed);
                    }
                    stays
                });
            }),
        }
        (self.len, self.bytes) = self.body.measure();
    }

    fn overflows(&self) -> bool {
        match &self.body {
            Body::Numbers(..) => self.len > NUMBERS_A_LEAF,
            Body::Nodes(_) => self.len > NODES_A_LEAF,
            Body::Parts(parts) => parts.len() > FAN_OUT,
        }
    }

    /// Move what it holds into the fewest parts of equal length that do not overflow.
    fn split(&mut self) -> Vec<Self> {
        fn even(len: usize, most: usize) -> usize {
            len.div_ceil(len.div_ceil(most))
        }
        fn cut<T: Clone>(
            page: &mut Page<T>,
            each: usize,
            body: impl Fn(Page<T>) -> Body,
        ) -> Vec<Part> {
            let mut items = page.edit(std::mem::take).into_iter();
            let pieces = (0..items.len().div_ceil(each)).map(|_| {
                let mut piece = Vec::with_capacity(each.min(items.len()));
                piece.extend(items.by_ref().take(each));
                body(piece.into()).into()
            });
            pieces.collect()
        }
        match &mut self.body {
            Body::Nodes(nodes) => cut(nodes, even(self.len, NODES_A_LEAF), Body::Nodes),
            Body::Parts(parts) => cut(parts, even(parts.len(), FAN_OUT), Body::Parts),
            Body::Numbers(packing, run) => {
                let each = even(self.len, NUMBERS_A_LEAF) * packing.width();
                cut(run, each, |run| Body::Numbers(*packing, run))
            }
        }
    }

    fn unshare(&mut self) {
        match &mut self.body {
            Body::Numbers(_, run) => run.unshare(),
            Body::Nodes(nodes) => nodes.iter_mut().for_each(Node::unshare),
            Body::Parts(parts) => parts.iter_mut().for_each(Self::unshare),
        }
    }
}

impl From<Body> for Part {
    fn from(body: Body) -> Self {
        let (len, bytes) = body.measure();
        Self { len, bytes, body }
    }
}

impl Body {
    fn of_numbers(numbers: &[Number], cell: Cell) -> Self {
        let mut run = Vec::with_capacity((numbers.len() + 1) * size_of::<u64>());
        let packing = Packing::pack(numbers, cell, &mut run);
        // A copy, since the allocator would shrink the block only to within half its size.
        Self::Numbers(packing, run.as_slice().to_vec().into())
    }

    /// Its elements and its bytes.
    fn measure(&self) -> (usize, usize) {
        match self {
            Self::Numbers(packing, run) => (run.len() / packing.width(), run.heap_size()),
            Self::Nodes(nodes) => {
                (nodes.len(), nodes.heap_size() + nodes.iter().map(Node::heap_size).sum::<usize>())
            }
            Self::Parts(parts) => parts
                .iter()
                .fold((0, parts.heap_size()), |sum, part| (sum.0 + part.len, sum.1 + part.bytes)),
        }
    }

    /// Replace some of a leaf's elements. `cell` is the array's, with the new ones.
    fn splice(&mut self, range: Range<usize>, added: &mut Vec<Node>, cell: Option<Cell>) {
        if let Self::Numbers(packing, run) = self {
            let numbers: Option<Vec<_>> =
                added.iter().map(|node| node.value().as_number()).collect();
            let (width, mut bytes) = (packing.width(), Vec::new());
            // The only number of an array may have been replaced by one of a narrower type.
            let keeps_some = range.len() * width < run.len();
            if let Some(numbers) = &numbers
                && keeps_some
                && packing.append(numbers, &mut bytes).is_ok()
            {
                return splice(run, range.start * width..range.end * width, bytes.into_iter());
            }
            if let Some((numbers, cell)) = numbers.zip(cell) {
                let mut all: Vec<_> = packing.read_all(run).collect();
                all.splice(range, numbers);
                return *self = Self::of_numbers(&all, cell);
            }
            *self = Self::Nodes(packing.read_all(run).map(Node::from).collect::<Vec<_>>().into());
        }
        if let Self::Nodes(nodes) = self {
            splice(nodes, range, added.drain(..));
        }
    }
}

/// As `Vec::splice`, but a page grows by one size class at a time, and gives back what it has lost.
fn splice<T: Clone>(
    page: &mut Page<T>,
    range: Range<usize>,
    added: impl ExactSizeIterator<Item = T>,
) {
    page.edit(|items| {
        let len = items.len() - range.len() + added.len();
        if len > items.capacity() {
            let capacity = memory::allocation(len * size_of::<T>()) / size_of::<T>();
            items.reserve_exact(capacity - items.len());
        }
        items.splice(range, added);
        if len * 2 < items.capacity() {
            items.shrink_to_fit();
        }
    });
}
