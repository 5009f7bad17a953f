//! The hash type: a listpack of names and values while it is small, and a hash table beyond.
//!
//! A hash holds the deadlines of its fields, but has no clock. A field whose deadline has passed
//! stays until the keyspace removes it, and readers step over it with [`Field::is_live`].

mod deadlines;
mod expiry;
mod rdb;
#[cfg(test)]
mod sample;
mod table;
mod timed;

use std::ops::Range;

use ahash::AHashSet;

use self::table::Table;
use self::timed::Timed;
use super::{Digest, Format, Limits, Storage, Type};
use crate::codec::rdb::{Emit, FieldDeadlines, Header, Reader, Result as Loaded, Writer, tag};
use crate::keyspace::{Db, EventClass, Maintenance};
use crate::structures::index::scan_window;
use crate::structures::listpack::{self, Listpack};
use crate::structures::{Element, SmallBytes, sampling};
use crate::{Result, Rng, memory, room};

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

/// With one other variant, the commonest hash, a small one without deadlines, is as small as its
/// listpack's handle. It then fits in its key's entry.
#[derive(Clone)]
enum Repr {
    Packed(Listpack),
    Boxed(Box<Boxed>),
}

#[derive(Clone)]
enum Boxed {
    Timed(Timed),
    Table(Box<Table>),
}

/// The three encodings, borrowed.
enum View<P, T, U> {
    Packed(P),
    Timed(T),
    Table(U),
}

const _: () = assert!(size_of::<Hash>() == size_of::<Listpack>());

impl Default for Hash {
    fn default() -> Self {
        Self(Repr::Packed(Listpack::default()))
    }
}

impl Type for Hash {
    const NAME: &str = "hash";
    const EVENT_CLASS: EventClass = EventClass::from_letters(b"h");
    const FORMAT: Format = Format::Tags(rdb::TAGS);

    #[inline]
    fn len(&self) -> usize {
        match self.view() {
            View::Packed(pairs) => pairs.len() / 2,
            View::Timed(timed) => timed.len(),
            View::Table(table) => table.len(),
        }
    }

    #[inline]
    fn heap_size(&self) -> usize {
        match self.view() {
            View::Packed(pairs) => pairs.heap_size(),
            View::Timed(timed) => {
                memory::allocation(size_of::<Boxed>()) + timed.entries().heap_size()
            }
            View::Table(table) => {
                memory::allocation(size_of::<Boxed>())
                    + memory::allocation(size_of::<Table>())
                    + table.heap_size()
            }
        }
    }

    fn storage(&self) -> Storage<'_> {
        match self.view() {
            View::Packed(pairs) => Storage::Packed(pairs.buffer()),
            View::Timed(_) => Storage::Other,
            View::Table(table) => Storage::Indexed(table.names()),
        }
    }

    fn encoding(&self) -> &'static str {
        match self.view() {
            View::Packed(_) => "listpack",
            View::Timed(_) => "listpackex",
            View::Table(_) => "hashtable",
        }
    }

    #[inline]
    fn element_deadline(&self) -> Option<i64> {
        self.first_to_expire()?.deadline
    }

    fn load(reader: &mut Reader, header: &Header) -> Loaded<Self> {
        match header.tag {
            tag::VALKEY_HASH_WITH_DEADLINES if header.dialect.is_valkeys() => {
                rdb::read_valkeys(reader, &header.dialect.limits)
            }
            tag => rdb::read(reader, tag, &header.dialect.limits),
        }
    }

    fn tag(&self, deadlines: FieldDeadlines) -> u8 {
        rdb::tag_of(self, deadlines)
    }

    fn save(&self, writer: &mut Writer, deadlines: FieldDeadlines) {
        rdb::write(writer, self, deadlines);
    }

    fn relocated(&self) -> Self {
        let mut copy = self.clone();
        if let View::Table(table) = copy.view_mut() {
            table.unshare();
        }
        copy
    }

    fn digest(&self, digest: Digest) -> Digest {
        let of_field = |field: Field| {
            let pair = Digest::starting(field.name.bytes()).then(field.value.bytes());
            pair.marked(field.deadline.is_some(), "!!hexpire!!").0
        };
        self.iter().map(of_field).fold(digest.of_type(4), Digest::unordered)
    }

    fn expire_elements(db: &mut Db, position: usize) {
        db.expire_fields_at(position);
    }

    fn emit_element_deadlines(&self, key: &[u8], emit: Emit) {
        if self.element_deadline().is_none() {
            return;
        }
        for field in self.iter() {
            if let Some(deadline) = field.deadline {
                let (time, name) = (Element::Int(deadline).bytes(), field.name.bytes());
                emit(&[b"HPEXPIREAT", key, &time, b"FIELDS", b"1", &name]);
            }
        }
    }

    fn listpack(&self) -> Option<&Listpack> {
        if let View::Timed(timed) = self.view() {
            Some(timed.entries())
        } else {
            self.as_listpack()
        }
    }
}

impl Hash {
    /// The latest deadline of a field that Redis's commands take, in Unix milliseconds. A later
    /// one can come from a file, or from a Valkey master.
    pub const LATEST_DEADLINE: i64 = (1 << 46) - 1;

    /// Adopt a listpack of names and values, converting it if it has too many. `None` if a name
    /// repeats or lacks its value.
    pub fn from_listpack(pairs: Listpack, limits: &Limits) -> Option<Self> {
        let mut hash = has_whole_fields(&pairs, 2).then_some(Self(Repr::Packed(pairs)))?;
        hash.make_room(hash.len(), limits);
        Some(hash)
    }

    /// The same for a listpack of names, values and deadlines, where 0 is none.
    pub fn from_triples(triples: Listpack, limits: &Limits) -> Option<Self> {
        let timed = has_whole_fields(&triples, 3).then(|| Timed::from_triples(triples))?;
        let mut hash = Self(Repr::Boxed(Box::new(Boxed::Timed(timed))));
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
        if let View::Packed(pairs) = self.view() { Some(pairs) } else { None }
    }

    #[inline]
    pub fn iter(&self) -> Fields<'_> {
        Fields(match self.view() {
            View::Packed(pairs) => Walk::Packed(pairs.iter()),
            View::Timed(timed) => Walk::Timed(timed.entries().iter()),
            View::Table(table) => Walk::Table(table, 0..table.len()),
        })
    }

    #[inline]
    pub fn get(&self, name: &[u8]) -> Option<Field<'_>> {
        match self.view() {
            View::Packed(pairs) => next_pair(&mut pairs.range(pairs.find(name, 2)?..pairs.end())),
            View::Timed(timed) => timed.get(name),
            View::Table(table) => table.get(name),
        }
    }

    /// The field with the earliest deadline.
    #[inline]
    pub fn first_to_expire(&self) -> Option<Field<'_>> {
        match self.view() {
            View::Packed(_) => None,
            View::Timed(timed) => timed.first_to_expire(),
            View::Table(table) => table.first_to_expire(),
        }
    }

    /// One step of a scan, and the next cursor. The small encodings take a single step.
    pub fn scan(&self, cursor: u64, count: usize) -> (Fields<'_>, u64) {
        let View::Table(table) = self.view() else { return (self.iter(), 0) };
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
        let (table, listed) = match self.view() {
            View::Table(table) if all_live => (Some(table), Vec::new()),
            _ => {
                room::fits(3 * self.len() * size_of::<Field>())?;
                (None, self.iter().filter(|field| field.is_live(now)).collect())
            }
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
        if !matches!(self.view(), View::Table(_))
            && (name.len().max(value.len()) > limits.hash_max_listpack_value
                || self.heap_size() + name.len() + value.len() > Listpack::LARGEST)
        {
            self.become_table();
        }
        let added = match self.view_mut() {
            View::Table(table) => return table.set(name, value, keep_deadline),
            View::Timed(timed) => timed.set(name, value, keep_deadline),
            View::Packed(pairs) => {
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

    /// A field's position or offset, as the encoding counts. It holds until the next change.
    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<usize> {
        match self.view() {
            View::Packed(pairs) => pairs.find(name, 2),
            View::Timed(timed) => timed.find(name),
            View::Table(table) => table.find(name),
        }
    }

    /// Remove a field, and say whether it was there.
    pub fn remove(&mut self, name: &[u8]) -> bool {
        self.find(name).map(|place| self.remove_at(place)).is_some()
    }

    /// Remove the field that [`Self::find`] has found.
    pub fn remove_at(&mut self, place: usize) {
        match self.view_mut() {
            View::Packed(pairs) => pairs.remove(place, 2),
            View::Timed(timed) => timed.remove_at(place),
            View::Table(table) => table.remove_at(place),
        }
    }

    /// Take an encoding in which fields can have deadlines.
    pub fn allow_deadlines(&mut self) {
        if let View::Packed(pairs) = self.view() {
            self.0 = Repr::Boxed(Box::new(Boxed::Timed(Timed::from_pairs(pairs))));
        }
    }

    /// Change the deadline of a field, if there is such a field.
    pub fn set_deadline(&mut self, name: &[u8], deadline: Option<i64>) {
        // Files and listpacks write 0 for no deadline.
        let deadline = deadline.map(|time| time.max(1));
        self.allow_deadlines();
        match self.view_mut() {
            View::Packed(_) => unreachable!("just converted"),
            View::Timed(timed) => timed.set_deadline(name, deadline),
            View::Table(table) => table.set_deadline(name, deadline),
        }
    }

    #[inline]
    fn view(&self) -> View<&Listpack, &Timed, &Table> {
        match &self.0 {
            Repr::Packed(pairs) => View::Packed(pairs),
            Repr::Boxed(boxed) => match &**boxed {
                Boxed::Timed(timed) => View::Timed(timed),
                Boxed::Table(table) => View::Table(table),
            },
        }
    }

    #[inline]
    fn view_mut(&mut self) -> View<&mut Listpack, &mut Timed, &mut Table> {
        match &mut self.0 {
            Repr::Packed(pairs) => View::Packed(pairs),
            Repr::Boxed(boxed) => match &mut **boxed {
                Boxed::Timed(timed) => View::Timed(timed),
                Boxed::Table(table) => View::Table(table),
            },
        }
    }

    #[cold]
    fn become_table(&mut self) {
        if !matches!(self.view(), View::Table(_)) {
            self.0 = Repr::Boxed(Box::new(Boxed::Table(Box::new(self.iter().collect()))));
        }
    }
}

/// Whether the entries make up fields of `width` entries, each with a name of its own.
fn has_whole_fields(entries: &Listpack, width: usize) -> bool {
    let names = entries.iter().step_by(width).map(|name| SmallBytes::new(&name.bytes()));
    names.collect::<AHashSet<_>>().len() * width == entries.len()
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

/// Take an encoding in which fields can have deadlines.
pub struct AllowDeadlines;

impl Maintenance<Hash> for AllowDeadlines {
    #[inline]
    fn is_needed(&self, hash: &Hash) -> bool {
        hash.as_listpack().is_some()
    }

    fn apply(self, hash: &mut Hash) {
        hash.allow_deadlines();
    }
}

#[cfg(test)]
mod tests;
