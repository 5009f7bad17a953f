//! The set type: an intset while it holds few integers, a listpack while it holds few short
//! strings, and otherwise a hash table. Removing members never changes the encoding.

pub mod algebra;
mod rdb;
#[cfg(test)]
mod sample;

use std::ops::Range;

use super::{Digest, Format, Limits, Storage, Type};
use crate::codec::rdb::{FieldDeadlines, Header, Reader, Result as Loaded, Writer};
use crate::keyspace::{EventClass, Maintenance};
use crate::structures::dict::{Dict, Vacancy};
use crate::structures::index::scan_window;
use crate::structures::intset::Intset;
use crate::structures::listpack::{self, Listpack};
use crate::structures::{Element, SmallBytes, sampling};
use crate::{Result, Rng, memory};

#[derive(Clone)]
pub struct Set(Encoding);

#[derive(Clone)]
enum Encoding {
    Ints(Intset),
    Packed(Listpack),
    Table(Box<Dict<()>>),
}

/// Says that a set lacks a member, and spares a hash table a second search for it.
pub struct Opening(Option<Vacancy>);

impl Default for Set {
    fn default() -> Self {
        Self(Encoding::Ints(Intset::default()))
    }
}

impl Set {
    /// An empty set that is about to get `count` members, starting with `first`.
    pub fn expecting(first: &[u8], count: usize, limits: &Limits) -> Self {
        if count <= most_ints(limits) && Element::Bytes(first).as_int().is_some() {
            Self::default()
        } else if count <= limits.set_max_listpack_entries {
            Self::packed()
        } else {
            Self::table()
        }
    }

    /// A set in the smallest encoding that the limits allow; `None` if a member repeats.
    pub fn from_members(members: &[impl AsRef<[u8]>], limits: &Limits) -> Option<Self> {
        let elements = members.iter().map(|member| Element::Bytes(member.as_ref()));
        let set = Self::from_ints(elements.clone(), members.len(), limits).unwrap_or_else(|| {
            let mut set = Self::expecting(b"", members.len(), limits);
            set.extend(elements, limits);
            set
        });
        (set.len() == members.len()).then_some(set)
    }

    /// Adopt an intset, converting it if it is past the limit.
    pub fn from_intset(intset: Intset, limits: &Limits) -> Self {
        let (len, mut set) = (intset.len(), Self(Encoding::Ints(intset)));
        set.make_room(len, limits);
        set
    }

    /// Adopt a listpack, converting it if it has too many entries; `None` if a member repeats.
    pub fn from_listpack(listpack: Listpack, limits: &Limits) -> Option<Self> {
        let (len, packed) = (listpack.len(), Self(Encoding::Packed(listpack)));
        let table = packed.to_table();
        let fits = len <= limits.set_max_listpack_entries;
        (table.len() == len).then_some(if fits { packed } else { table })
    }

    pub fn as_intset(&self) -> Option<&Intset> {
        if let Encoding::Ints(intset) = &self.0 { Some(intset) } else { None }
    }

    pub fn iter(&self) -> Iter<'_> {
        match &self.0 {
            Encoding::Ints(intset) => Iter::Ints(intset, 0..intset.len()),
            Encoding::Packed(listpack) => Iter::Packed(listpack.iter()),
            Encoding::Table(table) => Iter::Table(table, 0..table.len()),
        }
    }

    #[inline]
    pub fn contains(&self, member: Element) -> bool {
        self.find(member).is_some()
    }

    /// A member's position or offset, as the encoding counts. It holds until the next change.
    #[inline]
    pub fn find(&self, member: Element) -> Option<usize> {
        match &self.0 {
            Encoding::Ints(intset) => intset.search(member.as_int()?).ok(),
            Encoding::Packed(listpack) => listpack.find(&member.bytes(), 1),
            Encoding::Table(table) => table.position(&member.bytes()),
        }
    }

    /// What [`Self::fill`] needs to add a member; `None` if it is there. It holds until the next change.
    #[inline]
    pub fn opening(&self, member: Element) -> Option<Opening> {
        match &self.0 {
            Encoding::Table(table) => {
                table.search(&member.bytes()).err().map(|it| Opening(Some(it)))
            }
            _ => (!self.contains(member)).then_some(Opening(None)),
        }
    }

    /// Add the member that [`Self::opening`] has found absent.
    #[inline]
    pub fn fill(&mut self, opening: Opening, member: Element, limits: &Limits) {
        match (&mut self.0, opening.0) {
            (Encoding::Table(table), Some(vacancy)) => _ = table.add(vacancy, &member.bytes(), ()),
            _ => _ = self.insert_unsearched(member, limits),
        }
    }

    /// Become a hash table now if `count` members alone would pass the encoding's limit.
    #[inline]
    fn make_room(&mut self, count: usize, limits: &Limits) {
        if self.is_too_small_for(count, limits) {
            *self = self.to_table();
        }
    }

    #[inline]
    fn is_too_small_for(&self, count: usize, limits: &Limits) -> bool {
        match self.0 {
            Encoding::Ints(_) => count > most_ints(limits),
            Encoding::Packed(_) => count > limits.set_max_listpack_entries,
            Encoding::Table(_) => false,
        }
    }

    /// Add a member, and say whether it was new.
    #[inline]
    pub fn insert(&mut self, member: Element, limits: &Limits) -> bool {
        !(self.listpack().is_some() && self.contains(member))
            && self.insert_unsearched(member, limits)
    }

    /// As [`Self::insert`], but a listpack is not searched first, so it must lack the member.
    #[inline]
    fn insert_unsearched(&mut self, member: Element, limits: &Limits) -> bool {
        let has_room = |len: usize, longest: usize| {
            len < limits.set_max_listpack_entries
                && longest.max(member.bytes().len()) <= limits.set_max_listpack_value
        };
        match &mut self.0 {
            Encoding::Table(table) => return table.find_or_add(&member.bytes(), || ()).1,
            Encoding::Packed(listpack) => {
                let bytes = member.bytes();

                if has_room(listpack.len(), 0) && listpack.end() + bytes.len() < Listpack::LARGEST {
                    listpack.push(&[member]);
                    return true;
                }
                *self = self.to_table();
            }
            Encoding::Ints(intset) => {
                if let Some(value) = member.as_int() {
                    let (added, len) = (intset.insert(value), intset.len());
                    self.make_room(if added { len } else { 0 }, limits);
                    return added;
                }
                let ints = || intset.iter().map(Element::Int);
                let longest = ints().map(|int| int.bytes().len()).max().unwrap_or(0);
                let is_small = intset.as_bytes().len() * 2 < Listpack::LARGEST;
                *self = if is_small && has_room(intset.len(), longest) {
                    Self(Encoding::Packed(ints().collect()))
                } else {
                    self.to_table()
                };
            }
        }
        self.insert_unsearched(member, limits)
    }

    /// Add members, and count those that were new.
    pub fn extend<'a>(
        &mut self,
        members: impl Iterator<Item = Element<'a>>,
        limits: &Limits,
    ) -> usize {
        members.filter(|&member| self.insert(member, limits)).count()
    }

    /// Remove a member, and say whether it was there.
    #[inline]
    pub fn remove(&mut self, member: Element) -> bool {
        self.find(member).map(|place| self.remove_at(place)).is_some()
    }

    /// Remove the member that [`Self::find`] has found.
    #[inline]
    pub fn remove_at(&mut self, place: usize) {
        match &mut self.0 {
            Encoding::Ints(intset) => intset.remove_at(place),
            Encoding::Packed(listpack) => listpack.remove(place, 1),
            Encoding::Table(table) => _ = table.remove_at(place),
        }
    }

    /// A random member of a set that is not empty.
    pub fn random(&self, rng: &mut Rng) -> Element<'_> {
        self.at(rng.usize(..self.len()))
    }

    /// Random members, counted as [`sampling::positions`] counts.
    pub fn sample(
        &self,
        rng: &mut Rng,
        count: i64,
    ) -> Result<impl ExactSizeIterator<Item = Element<'_>> + use<'_>> {
        let unpacked: Vec<_> = self.listpack().into_iter().flat_map(Listpack::iter).collect();
        let at =
            move |position| unpacked.get(position).copied().unwrap_or_else(|| self.at(position));
        let drawn = sampling::positions(rng, self.len(), count, |drawn| at(drawn).bytes().len())?;
        Ok(drawn.into_iter().map(at))
    }

    /// Remove a random member of a set that is not empty.
    #[inline]
    pub fn pop(&mut self, rng: &mut Rng) -> SmallBytes {
        let position = rng.usize(..self.len());
        if let Encoding::Table(table) = &mut self.0 {
            return table.remove_at(position).0;
        }
        let member = SmallBytes::new(&self.at(position).bytes());
        self.remove(Element::Bytes(&member));
        member
    }

    /// Remove `count` random members. A hash table that loses nearly all may become a listpack.
    pub fn pop_many(&mut self, rng: &mut Rng, count: usize, limits: &Limits) -> Vec<SmallBytes> {
        let copy = |member: Element| SmallBytes::new(&member.bytes());
        let kept = self.len().saturating_sub(count);
        if kept * 5 > count {
            return (0..count).map(|_| self.pop(rng)).collect();
        }
        let mut rest = if self.as_intset().is_some() { Self::default() } else { Self::packed() };
        for _ in 0..kept {
            rest.insert(Element::Bytes(&self.pop(rng)), limits);
        }
        std::mem::replace(self, rest).iter().map(copy).collect()
    }

    /// One step of a scan, and the next cursor. The small encodings take a single step.
    pub fn scan(&self, cursor: u64, count: usize) -> (Iter<'_>, u64) {
        let Encoding::Table(table) = &self.0 else { return (self.iter(), 0) };
        let window = scan_window(cursor, count, table.len());
        (Iter::Table(table, window.clone()), window.start as u64)
    }

    fn at(&self, position: usize) -> Element<'_> {
        match &self.0 {
            Encoding::Ints(intset) => Element::Int(intset.at(position)),
            Encoding::Packed(listpack) => listpack.iter().nth(position).expect("it is in range"),
            Encoding::Table(table) => Element::Bytes(table.at(position).0),
        }
    }

    fn packed() -> Self {
        Self(Encoding::Packed(Listpack::default()))
    }

    fn table() -> Self {
        Self(Encoding::Table(Box::default()))
    }

    /// An intset, if there are few enough members and all are integers.
    fn from_ints<'a>(
        members: impl Iterator<Item = Element<'a>>,
        count: usize,
        limits: &Limits,
    ) -> Option<Self> {
        let members = (count <= most_ints(limits)).then_some(members)?;
        Some(Self(Encoding::Ints(members.map(Element::as_int).collect::<Option<_>>()?)))
    }

    #[cold]
    fn to_table(&self) -> Self {
        let mut table = Box::<Dict<()>>::default();
        for member in self.iter() {
            table.find_or_add(&member.bytes(), || ());
        }
        Self(Encoding::Table(table))
    }
}

fn most_ints(limits: &Limits) -> usize {
    limits.set_max_intset_entries.min(Intset::LARGEST)
}

impl Type for Set {
    const NAME: &str = "set";
    const EVENT_CLASS: EventClass = EventClass::from_letters(b"s");
    const FORMAT: Format = Format::Tags(rdb::TAGS);
    const IS_UNORDERED: bool = true;

    #[inline]
    fn len(&self) -> usize {
        match &self.0 {
            Encoding::Ints(intset) => intset.len(),
            Encoding::Packed(listpack) => listpack.len(),
            Encoding::Table(table) => table.len(),
        }
    }

    #[inline]
    fn heap_size(&self) -> usize {
        match &self.0 {
            Encoding::Ints(intset) => intset.heap_size(),
            Encoding::Packed(listpack) => listpack.heap_size(),
            Encoding::Table(table) => memory::allocation(size_of::<Dict<()>>()) + table.heap_size(),
        }
    }

    fn storage(&self) -> Storage<'_> {
        match &self.0 {
            Encoding::Ints(intset) => Storage::Packed(intset.as_bytes()),
            Encoding::Packed(listpack) => Storage::Packed(listpack.buffer()),
            Encoding::Table(table) => Storage::Indexed(&**table),
        }
    }

    fn encoding(&self) -> &'static str {
        match self.0 {
            Encoding::Ints(_) => "intset",
            Encoding::Packed(_) => "listpack",
            Encoding::Table(_) => "hashtable",
        }
    }

    fn load(reader: &mut Reader, header: &Header) -> Loaded<Self> {
        rdb::read(reader, header.tag, &header.dialect.limits)
    }

    fn tag(&self, _: FieldDeadlines) -> u8 {
        rdb::tag_of(self)
    }

    fn save(&self, writer: &mut Writer, _: FieldDeadlines) {
        rdb::write(writer, self);
    }

    fn relocated(&self) -> Self {
        let mut copy = self.clone();
        if let Encoding::Table(table) = &mut copy.0 {
            table.unshare();
        }
        copy
    }

    fn digest(&self, digest: Digest) -> Digest {
        self.iter().map(Element::bytes).fold(digest.of_type(2), Digest::unordered)
    }

    fn each_member(
        &self,
        distances: Range<usize>,
        _: bool,
        visit: impl FnMut(Element),
    ) -> Result<()> {
        self.iter().take(distances.end).skip(distances.start).for_each(visit);
        Ok(())
    }

    fn listpack(&self) -> Option<&Listpack> {
        if let Encoding::Packed(listpack) = &self.0 { Some(listpack) } else { None }
    }
}

#[derive(Clone)]
pub enum Iter<'a> {
    Ints(&'a Intset, Range<usize>),
    Packed(listpack::Iter<'a>),
    Table(&'a Dict<()>, Range<usize>),
}

impl<'a> Iterator for Iter<'a> {
    type Item = Element<'a>;

    #[inline]
    fn next(&mut self) -> Option<Element<'a>> {
        match self {
            Self::Ints(intset, left) => left.next().map(|at| Element::Int(intset.at(at))),
            Self::Packed(entries) => entries.next(),
            Self::Table(table, left) => left.next().map(|at| Element::Bytes(table.at(at).0)),
        }
    }
}

/// Become a hash table, if so many members alone would pass the encoding's limit.
pub struct Expect<'a>(pub usize, pub &'a Limits);

impl Maintenance<Set> for Expect<'_> {
    #[inline]
    fn is_needed(&self, set: &Set) -> bool {
        set.is_too_small_for(self.0, self.1)
    }

    fn apply(self, set: &mut Set) {
        set.make_room(self.0, self.1);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::Rng;
    use crate::testing::{element, seeded};

    #[test]
    fn foreign_members_must_be_distinct() {
        let limits = &Limits::default();
        assert_eq!(Set::from_members(&["2", "1"], limits).unwrap().encoding(), "intset");
        assert_eq!(Set::from_members(&["2", "a"], limits).unwrap().encoding(), "listpack");
        assert!(Set::from_members(&["1", "1"], limits).is_none());
        assert!(Set::from_members(&["a", "a"], limits).is_none());
        assert!(Set::from_listpack([Element::Int(1); 2].into_iter().collect(), limits).is_none());
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn behaves_as_a_set(most in 0..30usize, edits in vec((0..12u8, element()), 1..60)) {
            let limits =
                &Limits { set_max_intset_entries: 3, set_max_listpack_entries: most, ..Limits::default() };
            let (mut set, mut model, rng) = (Set::default(), BTreeSet::new(), &mut Rng::with_seed(1));
            for (edit, member) in edits {
                let element = Element::Bytes(&member);
                prop_assert_eq!(set.contains(element), model.contains(&member));
                match edit {
                    0 => {
                        let (expected, popped) = (model.len().min(5), set.pop_many(rng, 5, limits));
                        prop_assert_eq!(popped.len(), expected);
                        prop_assert!(popped.iter().all(|member| model.remove(&**member)));
                    }
                    1..4 => prop_assert_eq!(set.remove(element), model.remove(&member)),
                    _ => prop_assert_eq!(set.insert(element, limits), model.insert(member.clone())),
                }
                prop_assert_eq!(set.len(), model.len());
                prop_assert_eq!(&set.iter().map(Element::to_vec).collect::<BTreeSet<_>>(), &model);
            }
        }
    }
}
