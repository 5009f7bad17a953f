//! The hash type: a listpack of names and values while it is small, and a hash table beyond.
//!
//! A hash holds the deadlines of its fields, but has no clock. A field whose deadline has passed
//! stays until the keyspace removes it, and readers step over it with [`Field::is_live`].

mod deadlines;
mod table;
mod timed;

use std::ops::Range;

use ahash::AHashSet;

use self::table::Table;
use self::timed::Timed;
use super::index::scan_window;
use super::listpack::{self, Listpack};
use super::{Element, Limits, Object, SmallBytes, Storage, sampling};
use crate::{Result, Rng, memory};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Field<'a> {
    pub name: Element<'a>,
    pub value: Element<'a>,
    pub deadline: Option<i64>,
}

impl Field<'_> {
    #[inline]
    pub fn is_live(&self, now: i64) -> bool {
        self.deadline.is_none_or(|deadline| deadline >= now)
    }
}

#[derive(Clone)]
pub struct Hash(Repr);

/// The boxes keep the commonest hash, a small one without deadlines, as small as its listpack.
#[derive(Clone)]
enum Repr {
    Packed(Listpack),
    Timed(Box<Timed>),
    Table(Box<Table>),
}

const _: () = assert!(size_of::<Hash>() == size_of::<Listpack>());

impl Default for Hash {
    fn default() -> Self {
        Self(Repr::Packed(Listpack::default()))
    }
}

impl Object for Hash {
    #[inline]
    fn len(&self) -> usize {
        match &self.0 {
            Repr::Packed(pairs) => pairs.len() / 2,
            Repr::Timed(timed) => timed.len(),
            Repr::Table(table) => table.len(),
        }
    }

    #[inline]
    fn heap_size(&self) -> usize {
        match &self.0 {
            Repr::Packed(pairs) => pairs.heap_size(),
            Repr::Timed(timed) => {
                memory::allocation(size_of::<Timed>()) + timed.entries().heap_size()
            }
            Repr::Table(table) => memory::allocation(size_of::<Table>()) + table.heap_size(),
        }
    }

    fn storage(&self) -> Storage<'_> {
        match &self.0 {
            Repr::Packed(pairs) => Storage::Packed(pairs.as_bytes()),
            Repr::Timed(_) => Storage::Other,
            Repr::Table(table) => Storage::Indexed(table.names()),
        }
    }

    fn encoding(&self) -> &'static str {
        match self.0 {
            Repr::Packed(_) => "listpack",
            Repr::Timed(_) => "listpackex",
            Repr::Table(_) => "hashtable",
        }
    }

    #[inline]
    fn element_deadline(&self) -> Option<i64> {
        self.first_to_expire()?.deadline
    }
}

impl Hash {
    /// The latest deadline of a field that Redis can load, in Unix milliseconds.
    pub const LATEST_DEADLINE: i64 = (1 << 46) - 1;

    /// Adopt a listpack of names and values, converting it if it has too many. `None` if a name
    /// repeats or lacks its value.
    pub fn from_listpack(pairs: Listpack, limits: &Limits) -> Option<Self> {
        let names: AHashSet<_> =
            pairs.iter().step_by(2).map(|name| SmallBytes::new(&name.bytes())).collect();
        if names.len() * 2 != pairs.len() {
            return None;
        }
        let mut hash = Self(Repr::Packed(pairs));
        hash.make_room(hash.len(), limits);
        Some(hash)
    }

    /// Add a field that a file holds, and say whether its name was new.
    pub fn load_field(
        &mut self,
        name: &[u8],
        value: &[u8],
        deadline: Option<i64>,
        limits: &Limits,
    ) -> bool {
        let added = self.set(name, value, false, limits);
        if deadline.is_some() {
            self.set_deadline(name, deadline);
        }
        added
    }

    /// The names and values, if the hash is a listpack of nothing else.
    pub fn as_listpack(&self) -> Option<&Listpack> {
        if let Repr::Packed(pairs) = &self.0 { Some(pairs) } else { None }
    }

    /// The listpack of either small encoding.
    pub fn entries(&self) -> Option<&Listpack> {
        if let Repr::Timed(timed) = &self.0 { Some(timed.entries()) } else { self.as_listpack() }
    }

    #[inline]
    pub fn iter(&self) -> Fields<'_> {
        Fields(match &self.0 {
            Repr::Packed(pairs) => Walk::Packed(pairs.iter()),
            Repr::Timed(timed) => Walk::Timed(timed.entries().iter()),
            Repr::Table(table) => Walk::Table(table, 0..table.len()),
        })
    }

    #[inline]
    pub fn get(&self, name: &[u8]) -> Option<Field<'_>> {
        match &self.0 {
            Repr::Packed(pairs) => next_pair(&mut pairs.range(pairs.find(name, 2)?..pairs.end())),
            Repr::Timed(timed) => timed.get(name),
            Repr::Table(table) => table.get(name),
        }
    }

    /// The field with the earliest deadline.
    #[inline]
    pub fn first_to_expire(&self) -> Option<Field<'_>> {
        match &self.0 {
            Repr::Packed(_) => None,
            Repr::Timed(timed) => timed.first_to_expire(),
            Repr::Table(table) => table.first_to_expire(),
        }
    }

    /// One step of a scan, and the next cursor. The small encodings take a single step.
    pub fn scan(&self, cursor: u64, count: usize) -> (Fields<'_>, u64) {
        let Repr::Table(table) = &self.0 else { return (self.iter(), 0) };
        let window = scan_window(cursor, count, table.len());
        (Fields(Walk::Table(table, window.clone())), window.start as u64)
    }

    /// Random fields that are live at `now`, counted as [`sampling::positions`] counts.
    pub fn sample(
        &self,
        rng: &mut Rng,
        count: i64,
        now: i64,
    ) -> Result<impl ExactSizeIterator<Item = Field<'_>> + use<'_>> {
        let all_live = self.first_to_expire().is_none_or(|field| field.is_live(now));
        let (table, listed) = match &self.0 {
            Repr::Table(table) if all_live => (Some(table), Vec::new()),
            _ => (None, self.iter().filter(|field| field.is_live(now)).collect()),
        };
        let len = table.map_or(listed.len(), |table| table.len());
        let at = move |position| table.map_or_else(|| listed[position], |table| table.at(position));
        let size_at = |position| at(position).name.bytes().len() + at(position).value.bytes().len();
        let drawn = sampling::positions(rng, len, count, size_at)?;
        Ok(drawn.into_iter().map(at))
    }

    /// Become a hash table, if a listpack may not hold `count` fields.
    #[inline]
    pub fn make_room(&mut self, count: usize, limits: &Limits) {
        if count > limits.hash_max_listpack_entries {
            self.become_table();
        }
    }

    /// Give a field a value, and say whether the field is new.
    #[inline]
    pub fn set(&mut self, name: &[u8], value: &[u8], keep_deadline: bool, limits: &Limits) -> bool {
        if !matches!(self.0, Repr::Table(_))
            && (name.len().max(value.len()) > limits.hash_max_listpack_value
                || self.heap_size() + name.len() + value.len() > Listpack::LARGEST)
        {
            self.become_table();
        }
        let added = match &mut self.0 {
            Repr::Table(table) => return table.set(name, value, keep_deadline),
            Repr::Timed(timed) => timed.set(name, value, keep_deadline),
            Repr::Packed(pairs) => {
                let found = pairs.find(name, 2).and_then(|offset| pairs.get(offset));
                match found.map(|(_, value_offset)| value_offset) {
                    Some(offset) => {
                        pairs.splice(offset, 1, &[Element::Bytes(value)]);
                        false
                    }
                    None => {
                        pairs.push(&[Element::Bytes(name), Element::Bytes(value)]);
                        true
                    }
                }
            }
        };
        self.make_room(self.len(), limits);
        added
    }

    /// Remove a field, and say whether it was there.
    pub fn remove(&mut self, name: &[u8]) -> bool {
        match &mut self.0 {
            Repr::Packed(pairs) => pairs.find(name, 2).map(|at| pairs.remove(at, 2)).is_some(),
            Repr::Timed(timed) => timed.remove(name),
            Repr::Table(table) => table.remove(name),
        }
    }

    /// Take an encoding in which fields can have deadlines.
    pub fn allow_deadlines(&mut self) {
        if let Repr::Packed(pairs) = &self.0 {
            self.0 = Repr::Timed(Box::new(Timed::from_pairs(pairs)));
        }
    }

    /// Change the deadline of a field, if there is such a field.
    pub fn set_deadline(&mut self, name: &[u8], deadline: Option<i64>) {
        // Files and listpacks write 0 for no deadline.
        let deadline = deadline.map(|time| time.clamp(1, Self::LATEST_DEADLINE));
        self.allow_deadlines();
        match &mut self.0 {
            Repr::Packed(_) => unreachable!("just converted"),
            Repr::Timed(timed) => timed.set_deadline(name, deadline),
            Repr::Table(table) => table.set_deadline(name, deadline),
        }
    }

    #[cold]
    fn become_table(&mut self) {
        if !matches!(self.0, Repr::Table(_)) {
            self.0 = Repr::Table(Box::new(self.iter().collect()));
        }
    }
}

#[inline]
fn next_pair<'a>(entries: &mut listpack::Iter<'a>) -> Option<Field<'a>> {
    Some(Field { name: entries.next()?, value: entries.next()?, deadline: None })
}

pub struct Fields<'a>(Walk<'a>);

enum Walk<'a> {
    Packed(listpack::Iter<'a>),
    Timed(listpack::Iter<'a>),
    Table(&'a Table, Range<usize>),
}

impl<'a> Iterator for Fields<'a> {
    type Item = Field<'a>;

    #[inline]
    fn next(&mut self) -> Option<Field<'a>> {
        match &mut self.0 {
            Walk::Packed(entries) => next_pair(entries),
            Walk::Timed(entries) => timed::next_field(entries),
            Walk::Table(table, positions) => positions.next().map(|position| table.at(position)),
        }
    }
}

#[cfg(test)]
mod tests;
