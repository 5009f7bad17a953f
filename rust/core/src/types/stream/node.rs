//! A run of entries in one listpack, byte for byte as RDB files hold it.
//!
//! ```text
//! node    live  deleted  n  name*n  0  entry*
//! entry   flags  ms  seq  (value*n | m  (name value)*m)  items
//! ```
//!
//! `ms` and `seq` are differences from the node's base ID. An entry with the node's own field names
//! stores only its values. `items` counts what precedes it in the entry, for reading backwards. A
//! deleted entry is flagged and stays in place until its node goes.

use smallvec::SmallVec;
use triomphe::Arc;

use super::StreamId;
use crate::memory;
use crate::structures::Element;
use crate::structures::listpack::{Iter, Listpack};

const DELETED: i64 = 1;
const SHARES_NAMES: i64 = 2;

#[derive(Clone)]
pub struct Node {
    /// No greater than the ID of any live entry.
    base: StreamId,
    /// Shared, so that the copy of a page of nodes leaves their entries alone.
    listpack: Arc<Listpack>,
}

#[derive(Clone)]
pub struct Entry<'a> {
    pub id: StreamId,
    flags: i64,
    offset: usize,
    pairs: usize,
    shared_names: Option<Iter<'a>>,
    body: Iter<'a>,
}

/// The entries of a node, deleted ones included.
pub struct Slots<'a> {
    node: &'a Node,
    live: usize,
    deleted: usize,
    name_count: usize,
    names: Iter<'a>,
    rest: Iter<'a>,
}

impl<'a> Entry<'a> {
    /// The number of names and values together.
    pub fn word_count(&self) -> usize {
        2 * self.pairs
    }

    /// Names and values in turn.
    #[inline]
    pub fn words(&self) -> impl Iterator<Item = Element<'a>> + use<'a> {
        let (mut names, mut body) = (self.shared_names.clone(), self.body.clone());
        (0..self.word_count()).map_while(move |at| match &mut names {
            Some(names) if at % 2 == 0 => names.next(),
            _ => body.next(),
        })
    }

    fn is_live(&self) -> bool {
        self.flags & DELETED == 0
    }
}

impl Node {
    /// An empty node, for entries with the field names of `words`.
    pub(super) fn new(base: StreamId, words: &[impl AsRef<[u8]>]) -> Self {
        let counts = [0, 0, words.len() as i64 / 2].map(Element::Int);
        let names = words.iter().step_by(2).map(|name| Element::Bytes(name.as_ref()));
        let listpack = counts.into_iter().chain(names).chain([Element::Int(0)]).collect();
        Self { base, listpack: Arc::new(listpack) }
    }

    /// Check the layout of a node from outside.
    pub fn from_listpack(base: StreamId, listpack: Listpack) -> Option<Self> {
        let node = Self { base, listpack: Arc::new(listpack) };
        let mut slots = node.try_slots()?;
        let (mut live, mut deleted) = (0, 0);
        while !slots.rest.offsets().is_empty() {
            *(if slots.next()?.is_live() { &mut live } else { &mut deleted }) += 1;
        }
        let is_sound = (live, deleted) == (slots.live, slots.deleted) && live + deleted > 0;
        is_sound.then_some(node)
    }

    pub fn base(&self) -> StreamId {
        self.base
    }

    pub fn listpack(&self) -> &Listpack {
        &self.listpack
    }

    /// Whether all its entries have been deleted.
    pub fn is_empty(&self) -> bool {
        self.counts().0 == 0
    }

    /// The numbers of live and of deleted entries.
    #[inline]
    pub(super) fn counts(&self) -> (usize, usize) {
        let mut items = self.listpack.iter();
        count(&mut items).zip(count(&mut items)).expect("a node is always sound")
    }

    #[inline]
    pub(super) fn entries(&self) -> impl DoubleEndedIterator<Item = Entry<'_>> {
        self.slots().filter(Entry::is_live)
    }

    /// The ID of the last entry, even if that is deleted.
    pub(super) fn last_stored_id(&self) -> StreamId {
        self.slots().next_back().map_or(self.base, |entry| entry.id)
    }

    pub(super) fn push(&mut self, id: StreamId, words: &[impl AsRef<[u8]>]) {
        let Slots { live, name_count, names, .. } = self.slots();
        let (pairs, words) = (words.len() / 2, words.iter().map(AsRef::as_ref));
        let shares_names = pairs == name_count
            && names.zip(words.clone().step_by(2)).all(|(own, name)| *own.bytes() == *name);
        let mut items = SmallVec::<[Element; 16]>::new();
        let deltas = [id.ms.wrapping_sub(self.base.ms), id.seq.wrapping_sub(self.base.seq)];
        items.push(Element::Int(if shares_names { SHARES_NAMES } else { 0 }));
        items.extend(deltas.map(|delta| Element::Int(delta as i64)));
        if shares_names {
            items.extend(words.skip(1).step_by(2).map(Element::Bytes));
        } else {
            items.push(Element::Int(pairs as i64));
            items.extend(words.map(Element::Bytes));
        }
        items.push(Element::Int(items.len() as i64));
        let listpack = Arc::make_mut(&mut self.listpack);
        listpack.push(&items);
        listpack.splice(Listpack::START, 1, &[Element::Int(live as i64 + 1)]);
    }

    /// Offer live entries in order until `is_deleted` gives `None`, and count those that it deletes.
    pub(super) fn delete_where(
        &mut self,
        mut is_deleted: impl FnMut(StreamId) -> Option<bool>,
    ) -> usize {
        let verdicts = self.entries().map_while(|e| Some((is_deleted(e.id)?, e.offset, e.flags)));
        let chosen: SmallVec<[_; 4]> = verdicts.filter(|verdict| verdict.0).collect();
        if chosen.is_empty() {
            return 0;
        }
        let (live, deleted) = self.counts();
        let listpack = Arc::make_mut(&mut self.listpack);
        for &(_, offset, flags) in chosen.iter().rev() {
            listpack.splice(offset, 1, &[Element::Int(flags | DELETED)]);
        }
        let counts = [live - chosen.len(), deleted + chosen.len()];
        listpack.splice(Listpack::START, 2, &counts.map(|n| Element::Int(n as i64)));
        chosen.len()
    }

    pub(super) fn shrink_to_fit(&mut self) {
        if let Some(listpack) = Arc::get_mut(&mut self.listpack) {
            listpack.shrink_to_fit();
        }
    }

    pub(super) fn unshare(&mut self) {
        Arc::make_mut(&mut self.listpack);
    }

    #[inline]
    pub(super) fn heap_size(&self) -> usize {
        memory::of_shared::<Listpack>() + self.listpack.heap_size()
    }

    #[inline]
    fn slots(&self) -> Slots<'_> {
        self.try_slots().expect("a node is always sound")
    }

    #[inline]
    fn try_slots(&self) -> Option<Slots<'_>> {
        let mut rest = self.listpack.iter();
        let (live, deleted, name_count) = (count(&mut rest)?, count(&mut rest)?, count(&mut rest)?);
        let names = self.take(&mut rest, name_count)?;
        (count(&mut rest)? == 0).then_some(Slots {
            node: self,
            live,
            deleted,
            name_count,
            names,
            rest,
        })
    }

    /// Split `len` items off the front of `items`.
    #[inline]
    fn take(&self, items: &mut Iter, len: usize) -> Option<Iter<'_>> {
        let start = items.offsets().start;
        (0..len).try_for_each(|_| items.next().map(drop))?;
        Some(self.listpack.range(start..items.offsets().start))
    }
}

impl<'a> Slots<'a> {
    /// Take the entry at the front of `items`; `None` at the end, or if it is malformed.
    #[inline]
    fn read(&self, items: &mut Iter) -> Option<Entry<'a>> {
        let (offset, base) = (items.offsets().start, self.node.base);
        let flags = integer(items)?;
        let ms = base.ms.wrapping_add_signed(integer(items)?);
        let id = StreamId { ms, seq: base.seq.wrapping_add_signed(integer(items)?) };
        let (pairs, body_len, head_len, shared_names) = if flags & SHARES_NAMES != 0 {
            (self.name_count, self.name_count, 3, Some(self.names.clone()))
        } else {
            let pairs = count(items)?;
            (pairs, pairs.checked_mul(2)?, 4, None)
        };
        let body = self.node.take(items, body_len)?;
        let entry = Entry { id, flags, offset, pairs, shared_names, body };
        (count(items)? == head_len + body_len).then_some(entry)
    }
}

impl<'a> Iterator for Slots<'a> {
    type Item = Entry<'a>;

    #[inline]
    fn next(&mut self) -> Option<Entry<'a>> {
        let mut rest = self.rest.clone();
        let entry = self.read(&mut rest)?;
        self.rest = rest;
        Some(entry)
    }
}

impl DoubleEndedIterator for Slots<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        let end = self.rest.offsets().end;
        let items = self.rest.next_back()?.as_int()?;
        (0..items).try_for_each(|_| self.rest.next_back().map(drop))?;
        self.read(&mut self.node.listpack.range(self.rest.offsets().end..end))
    }
}

#[inline(always)]
fn integer(items: &mut Iter) -> Option<i64> {
    items.next()?.as_int()
}

#[inline(always)]
fn count(items: &mut Iter) -> Option<usize> {
    integer(items)?.try_into().ok()
}
