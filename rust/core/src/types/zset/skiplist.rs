//! Members in score order, with a member index: a skiplist whose links are 32-bit positions.
//!
//! The bottom level is the entries of a [`Dict`], doubly linked: 32 bytes each, a short member
//! included. A node joins each further level with a chance of one in four, and has one [`Link`] in
//! every level that it joins. A link repeats the score of the node that it leads to, so a search
//! reads no node above the bottom level unless scores tie.
//!
//! Ranks within this file count from 1, and the head, which is no node, has rank 0. A link's span
//! is the rank that it leads to less that of its owner; the last of a level leads to `len + 1`.
//! A change of score never moves an entry, so the dictionary's scan guarantee holds.

use std::cmp::Ordering;
use std::ops::Range;

use smallvec::SmallVec;

use super::order;
use crate::structures::PagedVec;
use crate::structures::dict::{Dict, Keyed};
use crate::{Rng, memory};

/// Enough for 2^31 nodes.
const MOST_LEVELS: usize = 15;
/// A set of this many members is too large for the cache.
const UNCACHED: usize = 32_768;
/// Of a range in such a set, so many members are loaded ahead.
const PREFETCHED: usize = 1024;
/// The top bit of [`Node::back`], set if the node is in any level above the bottom one.
const HAS_LINKS: u32 = 1 << 31;
/// The head, or the end.
const NONE: u32 = HAS_LINKS - 1;

#[derive(Clone, Copy)]
pub struct Node {
    pub score: f64,
    next: u32,
    back: u32,
}

impl Node {
    pub fn unlinked(score: f64) -> Self {
        Self { score, next: NONE, back: NONE }
    }

    fn previous(&self) -> u32 {
        self.back & !HAS_LINKS
    }

    fn has_links(&self) -> bool {
        self.back & HAS_LINKS != 0
    }
}

#[derive(Clone, Copy)]
struct Link {
    /// The node that it leads to, that node's score, and that node's link in this level.
    node: u32,
    score: f64,
    next: u32,
    span: u32,
    /// The owner's link in the level below.
    down: u32,
}

/// Where a search stopped: the last node that it passed, overall and in each level.
struct Path {
    node: u32,
    rank: u32,
    /// From the lowest level up, that node's link and rank.
    levels: [(u32, u32); MOST_LEVELS],
}

#[derive(Clone)]
pub struct Skiplist {
    nodes: Dict<Node>,
    first: u32,
    last: u32,
    links: PagedVec<Link>,
    /// The head's link in the highest level.
    top: u32,
    levels: usize,
    /// Links out of use, chained through `next`.
    free: u32,
    free_len: usize,
    rng: Rng,
}

impl Skiplist {
    /// Link nodes that are in no list. Takes linear time if they lie in order, either way round.
    pub fn from_nodes(nodes: Dict<Node>) -> Self {
        assert!(nodes.len() < NONE as usize, "a sorted set holds under 2^31 members");
        let mut sorted: Vec<_> = nodes.iter().map(|(_, node)| node.score).zip(0u32..).collect();
        sorted.sort_unstable_by(|a, b| {
            let member = |id: u32| nodes.at(id as usize).0;
            order(a.0, b.0, || member(a.1).cmp(member(b.1)))
        });
        let mut list = Self {
            nodes,
            first: NONE,
            last: NONE,
            links: PagedVec::default(),
            top: NONE,
            levels: 0,
            free: NONE,
            free_len: 0,
            // Heights show in no reply. They are unpredictable so that a client cannot unbalance them.
            rng: Rng::new(),
        };
        list.relink(&sorted);
        list
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn heap_size(&self) -> usize {
        self.nodes.heap_size() + self.links.heap_size()
    }

    /// Copy every page that has another holder.
    pub fn unshare(&mut self) {
        self.nodes.unshare();
        self.links.unshare();
    }

    pub fn members(&self) -> &impl Keyed {
        &self.nodes
    }

    /// Where a member lies in storage, which has nothing to do with its rank.
    #[inline]
    pub fn position(&self, member: &[u8]) -> Option<usize> {
        self.nodes.position(member)
    }

    #[inline]
    pub fn at(&self, position: usize) -> (&[u8], f64) {
        let (member, node) = self.nodes.at(position);
        (member, node.score)
    }

    /// The number of members before the one at `position`.
    pub fn rank(&self, position: usize) -> usize {
        self.path_to(position as u32).rank as usize
    }

    /// The number of leading members that `is_before` accepts, given a score and a position.
    #[inline]
    pub fn partition_point(&self, is_before: impl Fn(f64, usize) -> bool) -> usize {
        self.seek(|score, node, _| is_before(score, node as usize)).rank as usize
    }

    /// The members from the first whose score is at least `min`.
    pub fn starting_at(&self, min: f64) -> Iter<'_> {
        let path = self.seek(|score, _, _| score < min);
        let left = self.len() - path.rank as usize;
        Iter { list: self, node: self.after(path.node), left, reverse: false }
    }

    /// The members with these ranks, counted from 0.
    pub fn range(&self, ranks: Range<usize>, reverse: bool) -> Iter<'_> {
        if ranks.len() >= 32 && self.len() >= UNCACHED {
            let near = ranks.len().min(PREFETCHED);
            let start = if reverse { ranks.end - near } else { ranks.start };
            self.prefetch_run(start, near);
        }
        let node = match reverse {
            _ if ranks.is_empty() => NONE,
            false if ranks.start == 0 => self.first,
            true if ranks.end == self.len() => self.last,
            false => self.path_past(ranks.start + 1).node,
            true => self.path_past(ranks.end).node,
        };
        Iter { list: self, node, left: ranks.len(), reverse }
    }

    /// Add a member that is absent.
    pub fn insert(&mut self, member: &[u8], score: f64) {
        assert!(self.len() + 1 < NONE as usize, "a sorted set holds under 2^31 members");
        let (position, _) = self.nodes.find_or_add(member, || Node::unlinked(score));
        self.link(position as u32);
    }

    pub fn set_score(&mut self, position: usize, score: f64) {
        let (id, node) = (position as u32, *self.node(position as u32));
        let stays = !node.has_links()
            && (node.previous() == NONE || self.node(node.previous()).score < score)
            && (node.next == NONE || self.node(node.next).score > score);
        if !stays {
            self.unlink(&self.path_to(id), id);
        }
        self.node_mut(id).score = score;
        if !stays {
            self.link(id);
        }
    }

    pub fn remove_at(&mut self, position: usize) {
        self.unlink(&self.path_to(position as u32), position as u32);
        self.release(position as u32);
        self.reclaim_links();
    }

    /// Remove the members with these ranks, counted from 0.
    pub fn remove_range(&mut self, ranks: Range<usize>) {
        let path = self.path_past(ranks.start);
        let mut removed = self.after(path.node);
        for _ in ranks.clone() {
            let next = self.node(removed).next;
            self.unlink(&path, removed);
            self.release(removed);
            if next as usize != self.len() {
                removed = next; // Otherwise the next node has just moved into this one's place.
            }
        }
        self.reclaim_links();
        if self.len() >= UNCACHED && ranks.start == 0 {
            self.prefetch_pops(self.first, |node| node.next);
        } else if self.len() >= UNCACHED && ranks.start == self.len() {
            self.prefetch_pops(self.last, Node::previous);
        }
    }

    /// Pass every node that `is_before` accepts, given its score, position and rank.
    #[inline]
    fn seek(&self, is_before: impl Fn(f64, u32, u32) -> bool) -> Path {
        let mut path = Path { node: NONE, rank: 0, levels: [(NONE, 0); MOST_LEVELS] };
        let mut at = self.top;
        for level in path.levels[..self.levels].iter_mut().rev() {
            let mut link = self.link_at(at);
            while link.node != NONE && is_before(link.score, link.node, path.rank + link.span) {
                (path.node, path.rank, at) = (link.node, path.rank + link.span, link.next);
                link = self.link_at(at);
            }
            *level = (at, path.rank);
            at = link.down;
        }
        let mut next = self.after(path.node);
        while next != NONE {
            let node = self.node(next);
            if !is_before(node.score, next, path.rank + 1) {
                break;
            }
            (path.node, path.rank, next) = (next, path.rank + 1, node.next);
        }
        path
    }

    /// Start to load `count` members from a rank on. Following one chain would be a miss after each
    /// miss, so it is cut where the second level meets it, and the pieces are followed side by side.
    fn prefetch_run(&self, start: usize, count: usize) {
        let (path, end) = (self.path_past(start), (start + count) as u32);
        let (mut at, mut rank) = path.levels[1];
        let mut pieces = SmallVec::<[(u32, u32); 32]>::new();
        let mut piece = (self.after(path.node), path.rank + 1);
        while piece.1 <= end && self.levels > 1 {
            let link = &self.links[at as usize];
            rank += link.span;
            self.nodes.prefetch(piece.0 as usize);
            pieces.push((piece.0, rank.min(end + 1) - piece.1));
            (piece, at) = ((link.node, rank), link.next);
        }
        while !pieces.is_empty() {
            pieces.retain(|(id, left)| {
                let Some(fewer) = left.checked_sub(1) else { return false };
                let (member, node) = self.nodes.at(*id as usize);
                memory::prefetch(member);
                self.nodes.prefetch(node.next as usize);
                (*id, *left) = (node.next, fewer);
                true
            });
        }
    }

    /// Start to load what the next pops will read. Each step needs only what the last pop loaded.
    fn prefetch_pops(&self, end: u32, inwards: impl Fn(&Node) -> u32) {
        self.nodes.prefetch_bucket(end as usize);
        let (member, second) = self.nodes.at(inwards(self.node(end)) as usize);
        memory::prefetch(member);
        self.nodes.prefetch(inwards(second) as usize);
        let to_be_moved = self.node(self.len() as u32 - 1);
        self.nodes.prefetch(to_be_moved.next as usize);
        self.nodes.prefetch(to_be_moved.previous() as usize);
    }

    /// A link, with both that may be read after it on their way while its score is compared.
    #[inline(always)]
    fn link_at(&self, at: u32) -> &Link {
        let link = &self.links[at as usize];
        self.links.prefetch(link.next as usize);
        self.links.prefetch(link.down as usize);
        link
    }

    /// The path that stops just before a node, or where that node belongs.
    fn path_to(&self, id: u32) -> Path {
        let (member, score) = self.at(id as usize);
        self.seek(|other_score, other, _| {
            let by_member = || self.at(other as usize).0.cmp(member);
            other != id && order(other_score, score, by_member) == Ordering::Less
        })
    }

    fn path_past(&self, count: usize) -> Path {
        self.seek(|_, _, rank| rank as usize <= count)
    }

    fn link(&mut self, id: u32) {
        let mut path = self.path_to(id);
        let height = (self.rng.u32(..).trailing_zeros() as usize / 2).min(MOST_LEVELS);
        let height = height.min(self.levels + 1);
        if height > self.levels {
            path.levels[height - 1] = (self.add_level(self.len() as u32), 0);
        }
        let (score, rank, mut below) = (self.node(id).score, path.rank + 1, NONE);
        for &(at, owner_rank) in &path.levels[..height] {
            let (old, span) = (self.links[at as usize], rank - owner_rank);
            below = self.add_link(Link { span: old.span + 1 - span, down: below, ..old });
            self.links[at as usize] = Link { node: id, score, next: below, span, down: old.down };
        }
        for &(at, _) in &path.levels[height..self.levels] {
            self.links[at as usize].span += 1;
        }
        self.node_mut(id).back = if height > 0 { HAS_LINKS } else { 0 };
        self.join(id, self.after(path.node));
        self.join(path.node, id);
    }

    /// Take a node out of every level. The path, which stops just before it, then suits the next.
    fn unlink(&mut self, path: &Path, id: u32) {
        for &(at, _) in &path.levels[..self.levels] {
            let link = self.links[at as usize];
            if link.node == id {
                let own = self.links[link.next as usize];
                self.links[at as usize] =
                    Link { span: link.span + own.span, down: link.down, ..own };
                self.links[link.next as usize].next = std::mem::replace(&mut self.free, link.next);
                self.free_len += 1;
            }
            self.links[at as usize].span -= 1;
        }
        let node = *self.node(id);
        self.join(node.previous(), node.next);
    }

    /// Drop an unlinked node. The last in storage takes its place, so whatever led there follows.
    fn release(&mut self, id: u32) {
        let moved = self.len() as u32 - 1;
        let node = *self.node(moved);
        if moved != id && node.has_links() {
            for &(at, _) in &self.path_to(moved).levels[..self.levels] {
                let link = &mut self.links[at as usize];
                if link.node == moved {
                    link.node = id;
                }
            }
        }
        self.nodes.remove_at(id as usize);
        if moved != id {
            self.join(node.previous(), id);
            self.join(id, node.next);
        }
    }

    /// Lay the levels afresh once most links are out of use, to give their memory back.
    #[inline]
    fn reclaim_links(&mut self) {
        if self.free_len > 2 * self.len() + 64 {
            let ids = std::iter::successors(Some(self.first), |&id| Some(self.after(id)));
            let sorted = ids.take(self.len()).map(|id| (self.node(id).score, id));
            self.relink(&sorted.collect::<Vec<_>>());
        }
    }

    /// Link all nodes, given their scores and positions in order. Every fourth goes up a level.
    fn relink(&mut self, sorted: &[(f64, u32)]) {
        (self.links, self.top, self.levels) = (PagedVec::default(), NONE, 0);
        (self.free, self.free_len) = (NONE, 0);
        let end = sorted.len() as u32 + 1;
        let (mut tails, mut previous) = ([(NONE, 0); MOST_LEVELS], NONE);
        for (&(score, id), rank) in sorted.iter().zip(1u32..) {
            let height = rank.trailing_zeros() as usize / 2;
            if height > self.levels {
                tails[height - 1] = (self.add_level(end), 0);
            }
            let mut below = NONE;
            for (at, owner_rank) in &mut tails[..height] {
                below = self.add_link(Link::last(end - rank, below));
                let link = &mut self.links[*at as usize];
                *link = Link { node: id, score, next: below, span: rank - *owner_rank, ..*link };
                (*at, *owner_rank) = (below, rank);
            }
            self.node_mut(id).back = if height > 0 { HAS_LINKS } else { 0 };
            self.join(previous, id);
            previous = id;
        }
        self.join(previous, NONE);
    }

    /// Add an empty level on top, and give the head's link in it.
    fn add_level(&mut self, end: u32) -> u32 {
        self.top = self.add_link(Link::last(end, self.top));
        self.levels += 1;
        self.top
    }

    fn add_link(&mut self, link: Link) -> u32 {
        if self.free == NONE {
            self.links.push(link);
            return self.links.len() as u32 - 1;
        }
        let at = self.free;
        self.free = std::mem::replace(&mut self.links[at as usize], link).next;
        self.free_len -= 1;
        at
    }

    /// Make two nodes neighbours in the bottom level.
    #[inline]
    fn join(&mut self, left: u32, right: u32) {
        match left {
            NONE => self.first = right,
            _ => self.node_mut(left).next = right,
        }
        match right {
            NONE => self.last = left,
            _ => {
                let back = &mut self.node_mut(right).back;
                *back = *back & HAS_LINKS | left;
            }
        }
    }

    #[inline]
    fn after(&self, id: u32) -> u32 {
        if id == NONE { self.first } else { self.node(id).next }
    }

    #[inline]
    fn node(&self, id: u32) -> &Node {
        self.nodes.at(id as usize).1
    }

    #[inline]
    fn node_mut(&mut self, id: u32) -> &mut Node {
        self.nodes.value_mut(id as usize)
    }
}

impl Link {
    fn last(span: u32, down: u32) -> Self {
        Self { node: NONE, score: 0.0, next: NONE, span, down }
    }
}

#[derive(Clone)]
pub struct Iter<'a> {
    list: &'a Skiplist,
    node: u32,
    left: usize,
    reverse: bool,
}

impl<'a> Iterator for Iter<'a> {
    type Item = (&'a [u8], f64);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.left = self.left.checked_sub(1)?;
        let (member, node) = self.list.nodes.at(self.node as usize);
        self.node = if self.reverse { node.previous() } else { node.next };
        Some((member, node.score))
    }
}

const _: () = assert!(size_of::<Node>() == 16 && size_of::<Link>() == 24);
