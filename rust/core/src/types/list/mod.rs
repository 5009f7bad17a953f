//! The list type: one listpack while it fits in a node, and a quicklist beyond.

mod fill;
mod node;
mod packed;
mod quicklist;
mod rdb;
#[cfg(test)]
mod sample;

use std::borrow::Cow;
use std::ops::Range;

use self::fill::Fill;
use self::quicklist::Quicklist;
use super::{Digest, Format, Limits, Storage, Type};
use crate::codec::rdb::{FieldDeadlines, Header, Reader, Result as Loaded, Writer};
use crate::keyspace::{EventClass, Maintenance};
use crate::structures::Element;
use crate::structures::listpack::Listpack;
use crate::{Result, memory};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    Front,
    Back,
}

impl End {
    /// The index of the item that is `distance` from this end, and the other way round.
    #[inline]
    pub fn index(self, distance: usize, len: usize) -> usize {
        match self {
            Self::Front => distance,
            Self::Back => len - 1 - distance,
        }
    }
}

#[derive(Clone)]
pub struct List(Repr);

#[derive(Clone)]
enum Repr {
    Packed(Listpack),
    Quick(Box<Quicklist>),
}

impl Default for List {
    fn default() -> Self {
        Self(Repr::Packed(Listpack::default()))
    }
}

impl Type for List {
    const NAME: &str = "list";
    const EVENT_CLASS: EventClass = EventClass::from_letters(b"l");
    const FORMAT: Format = Format::Tags(rdb::TAGS);

    #[inline]
    fn len(&self) -> usize {
        match &self.0 {
            Repr::Packed(items) => items.len(),
            Repr::Quick(list) => list.len(),
        }
    }

    #[inline]
    fn heap_size(&self) -> usize {
        match &self.0 {
            Repr::Packed(items) => items.heap_size(),
            Repr::Quick(list) => memory::allocation(size_of::<Quicklist>()) + list.heap_size(),
        }
    }

    fn storage(&self) -> Storage<'_> {
        match &self.0 {
            Repr::Packed(items) => Storage::Packed(items.buffer()),
            Repr::Quick(_) => Storage::Other,
        }
    }

    fn encoding(&self) -> &'static str {
        match self.0 {
            Repr::Packed(_) => "listpack",
            Repr::Quick(_) => "quicklist",
        }
    }

    fn load(reader: &mut Reader, header: &Header) -> Loaded<Self> {
        rdb::read(reader, header.tag, &header.dialect.limits)
    }

    fn save(&self, writer: &mut Writer, _: FieldDeadlines) {
        rdb::write(writer, self);
    }

    fn relocated(&self) -> Self {
        let mut copy = self.clone();
        if let Repr::Quick(list) = &mut copy.0 {
            list.unshare();
        }
        copy
    }

    fn digest(&self, digest: Digest) -> Digest {
        let mut digest = digest.of_type(1);
        self.each(End::Front, 0..self.len(), |item| digest = digest.then(item.bytes()));
        digest
    }

    fn each_member(
        &self,
        distances: Range<usize>,
        reverse: bool,
        visit: impl FnMut(Element),
    ) -> Result<()> {
        self.each(if reverse { End::Back } else { End::Front }, distances, visit);
        Ok(())
    }

    fn listpack(&self) -> Option<&Listpack> {
        if let Repr::Packed(items) = &self.0 { Some(items) } else { None }
    }

    fn debug_fields(&self) -> String {
        if let Repr::Quick(list) = &self.0 { list.describe() } else { String::new() }
    }
}

impl List {
    /// Append a whole listpack, as a file holds them. It is adopted as a node if it keeps to the
    /// limits, and is otherwise taken apart.
    pub fn push_node(&mut self, items: Listpack, limits: &Limits) {
        let fill = Fill::new(limits.list_max_listpack_size);
        if !fill.admits(items.as_bytes().len(), items.len()) {
            items.iter().for_each(|item| self.push(End::Back, &[item.bytes()], limits));
        } else if self.is_empty() {
            self.0 = Repr::Packed(items);
        } else if !items.is_empty() {
            self.as_quicklist(limits).push_node(items);
        }
    }

    /// Become a quicklist, however short.
    pub fn unpack(&mut self, limits: &Limits) {
        self.as_quicklist(limits);
    }

    pub fn node_count(&self) -> usize {
        match &self.0 {
            Repr::Packed(_) => 1,
            Repr::Quick(list) => list.nodes().len(),
        }
    }

    /// The listpacks that make up the list, in order.
    pub fn nodes(&self) -> impl Iterator<Item = Cow<'_, Listpack>> {
        (0..self.node_count()).map(|at| match &self.0 {
            Repr::Packed(items) => Cow::Borrowed(items),
            Repr::Quick(list) => list.nodes()[at].items(),
        })
    }

    /// Visit items, going away from `from` and starting `skip` in, until `visit` says no.
    #[inline]
    pub fn walk(&self, from: End, skip: usize, visit: impl FnMut(Element) -> bool) {
        match &self.0 {
            _ if skip >= self.len() => {}
            Repr::Packed(items) => _ = packed::walk(items, from, skip, visit),
            Repr::Quick(list) => list.walk(from, skip, visit),
        }
    }

    /// Visit the items at these distances from an end.
    #[inline]
    pub fn each(&self, from: End, distances: Range<usize>, mut visit: impl FnMut(Element)) {
        let mut left = distances.len();
        if left > 0 {
            self.walk(from, distances.start, |item| {
                visit(item);
                left -= 1;
                left > 0
            });
        }
    }

    /// What `read` makes of the item at this distance from an end, if there is one.
    #[inline]
    pub fn get<T>(&self, from: End, distance: usize, read: impl Fn(Element) -> T) -> Option<T> {
        let mut result = None;
        self.each(from, distance..distance.saturating_add(1), |item| result = Some(read(item)));
        result
    }

    /// Visit the indexes of the items that equal `item`, among the `reach` nearest to `from`,
    /// until `visit` says no.
    pub fn search(
        &self,
        item: &[u8],
        from: End,
        reach: usize,
        mut visit: impl FnMut(usize) -> bool,
    ) {
        let (item, len, mut distances) = (Element::parse(item), self.len(), 0..reach);
        self.walk(from, 0, |other| {
            distances
                .next()
                .is_some_and(|distance| other != item || visit(from.index(distance, len)))
        });
    }

    #[inline]
    pub fn push(&mut self, end: End, items: &[impl AsRef<[u8]>], limits: &Limits) {
        self.make_room(items, limits);
        for item in items {
            match &mut self.0 {
                Repr::Packed(items) => packed::push(items, end, item.as_ref()),
                Repr::Quick(list) => list.push(end, item.as_ref()),
            }
        }
    }

    /// The index of the item nearest to `from` that equals `item`.
    pub fn find(&self, item: &[u8], from: End) -> Option<usize> {
        let mut found = None;
        self.search(item, from, usize::MAX, |index| found.replace(index).is_some());
        found
    }

    /// Insert an item, which then has this index.
    pub fn insert(&mut self, index: usize, item: &[u8], limits: &Limits) {
        self.make_room(&[item], limits);
        match &mut self.0 {
            Repr::Quick(list) => list.insert(index, item),
            Repr::Packed(items) => items.insert(items.offset_of(index), &[Element::Bytes(item)]),
        }
    }

    /// Replace the item at `index`, which must exist.
    pub fn replace(&mut self, index: usize, item: &[u8], limits: &Limits) {
        self.make_room(&[item], limits);

        match &mut self.0 {
            Repr::Packed(items) => items.splice(items.offset_of(index), 1, &[Element::Bytes(item)]),
            Repr::Quick(list) => list.replace(index, item),
        }
        self.repack(limits);
    }

    /// Remove `count` items, no more than there are, from one end.
    #[inline]
    pub fn discard(&mut self, end: End, count: usize, limits: &Limits) {
        self.cut(end, count);
        self.repack(limits);
    }

    /// Keep only the items with these indexes.
    pub fn trim(&mut self, kept: Range<usize>, limits: &Limits) {
        self.cut(End::Back, self.len() - kept.end);
        self.discard(End::Front, kept.start, limits);
    }

    /// Move the item at one end, which is `item`, to an end of the same list.
    pub fn rotate(&mut self, item: &[u8], from: End, to: End, limits: &Limits) {
        self.cut(from, 1);
        self.push(to, &[item], limits);
        self.repack(limits);
    }

    /// Remove up to `most` items that equal `item`, nearest to `from` first, and count them.
    /// `first` is what [`Self::find`] gave.
    pub fn remove_equal(
        &mut self,
        item: &[u8],
        from: End,
        first: usize,
        most: usize,
        limits: &Limits,
    ) -> usize {
        let item = Element::parse(item);
        let removed = match &mut self.0 {
            Repr::Packed(items) => packed::remove_equal(items, item, from, most),
            Repr::Quick(list) => list.remove_equal(item, from, first, most),
        };
        self.repack(limits);
        removed
    }

    #[inline]
    fn cut(&mut self, end: End, count: usize) {
        match &mut self.0 {
            Repr::Packed(items) => packed::discard(items, end, count),
            Repr::Quick(list) => list.discard(end, count),
        }
    }

    /// Become a quicklist, if one listpack could not take these items too.
    #[inline]
    fn make_room(&mut self, added: &[impl AsRef<[u8]>], limits: &Limits) {
        if self.is_too_small_for(added, limits) {
            self.as_quicklist(limits);
        }
    }

    #[inline]
    fn is_too_small_for(&self, added: &[impl AsRef<[u8]>], limits: &Limits) -> bool {
        let Repr::Packed(items) = &self.0 else { return false };
        let growth: usize = added.iter().map(|item| item.as_ref().len()).sum();
        let fill = Fill::new(limits.list_max_listpack_size);
        !fill.admits(items.as_bytes().len() + growth, items.len() + added.len())
    }

    fn as_quicklist(&mut self, limits: &Limits) -> &mut Quicklist {
        if let Repr::Packed(items) = &mut self.0 {
            let mut list = Quicklist::new(limits);
            list.push_node(std::mem::take(items));
            self.0 = Repr::Quick(Box::new(list));
        }
        let Repr::Quick(list) = &mut self.0 else { unreachable!("just converted") };
        list
    }

    /// Become a listpack again, if all that is left is one node that is at most half full.
    #[inline]
    fn repack(&mut self, limits: &Limits) {
        if let Repr::Quick(list) = &self.0
            && list.nodes().len() == 1
            && let node = &list.nodes()[0]
            && Fill::new(limits.list_max_listpack_size).is_half_empty(node.size(), node.len())
        {
            self.0 = Repr::Packed(node.items().into_owned());
        }
    }
}

/// Become a quicklist, if one listpack could not take this item too.
pub struct Expect<'a>(pub &'a [u8], pub &'a Limits);

impl Maintenance<List> for Expect<'_> {
    #[inline]
    fn is_needed(&self, list: &List) -> bool {
        list.is_too_small_for(&[self.0], self.1)
    }

    fn apply(self, list: &mut List) {
        list.unpack(self.1);
    }
}

/// Become a listpack again, if all that is left is one node that is at most half full.
pub struct Repack<'a>(pub &'a Limits);

impl Maintenance<List> for Repack<'_> {
    #[inline]
    fn is_needed(&self, list: &List) -> bool {
        matches!(&list.0, Repr::Quick(list) if list.nodes().len() == 1)
    }

    fn apply(self, list: &mut List) {
        list.repack(self.0);
    }
}

#[cfg(test)]
mod tests;
