//! A small hash whose fields may have deadlines.
//!
//! It is a listpack of name, value and deadline, where 0 is for none. Fields lie in the order in
//! which they expire, and those that never do come last.

use super::Field;
use crate::structures::Element;
use crate::structures::listpack::{Iter, Listpack};

const WIDTH: usize = 3;

#[derive(Clone)]
pub struct Timed(Listpack);

/// Read the next field of a timed listpack.
#[inline]
pub fn next_field<'a>(entries: &mut Iter<'a>) -> Option<Field<'a>> {
    let (name, value, deadline) = (entries.next()?, entries.next()?, entries.next()?);
    Some(Field { name, value, deadline: deadline.as_int().filter(|&time| time != 0) })
}

impl Timed {
    pub fn from_pairs(pairs: &Listpack) -> Self {
        let (mut entries, mut triples) = (pairs.iter(), Listpack::default());
        while let (Some(name), Some(value)) = (entries.next(), entries.next()) {
            triples.push(&[name, value, Element::Int(0)]);
        }
        Self(triples)
    }

    /// Adopt whole fields from outside, which are put in order if they are not.
    pub fn from_triples(triples: Listpack) -> Self {
        let mut entries = triples.iter();
        let mut fields: Vec<_> = std::iter::from_fn(|| next_field(&mut entries)).collect();
        let place = |field: &Field| (field.deadline.is_none(), field.deadline);
        if fields.is_sorted_by_key(place) {
            return Self(triples);
        }
        fields.sort_by_key(place);
        let time = |f: Field| Element::Int(f.deadline.unwrap_or(0));
        Self(fields.into_iter().flat_map(|f| [f.name, f.value, time(f)]).collect())
    }

    pub fn entries(&self) -> &Listpack {
        &self.0
    }

    pub fn len(&self) -> usize {
        self.0.len() / WIDTH
    }

    pub fn get(&self, name: &[u8]) -> Option<Field<'_>> {
        self.at(self.0.find(name, WIDTH)?)
    }

    pub fn first_to_expire(&self) -> Option<Field<'_>> {
        self.at(Listpack::START).filter(|field| field.deadline.is_some())
    }

    pub fn set(&mut self, name: &[u8], value: &[u8], keep_deadline: bool) -> bool {
        let (name_entry, value) = (Element::Bytes(name), Element::Bytes(value));
        let Some(offset) = self.0.find(name, WIDTH) else {
            self.0.push(&[name_entry, value, Element::Int(0)]);
            return true;
        };
        self.0.splice(offset, 2, &[name_entry, value]);
        if !keep_deadline && self.at(offset).is_some_and(|field| field.deadline.is_some()) {
            self.set_deadline(name, None);
        }
        false
    }

    pub fn set_deadline(&mut self, name: &[u8], deadline: Option<i64>) {
        let Some(old) = self.find(name) else { return };
        let value = self.at(old).expect("a field was found there").value.to_vec();
        self.remove_at(old);
        let offset = deadline.map_or(self.0.end(), |deadline| self.first_not_before(deadline));
        let deadline = Element::Int(deadline.unwrap_or(0));
        self.0.insert(offset, &[Element::Bytes(name), Element::Bytes(&value), deadline]);
    }

    pub fn find(&self, name: &[u8]) -> Option<usize> {
        self.0.find(name, WIDTH)
    }

    pub fn remove_at(&mut self, offset: usize) {
        self.0.remove(offset, WIDTH);
    }

    fn at(&self, offset: usize) -> Option<Field<'_>> {
        next_field(&mut self.0.range(offset..self.0.end()))
    }

    /// The offset of the first field that does not expire before `deadline`.
    fn first_not_before(&self, deadline: i64) -> usize {
        let mut entries = self.0.iter();
        loop {
            let offset = entries.offsets().start;
            if next_field(&mut entries).is_none_or(|field| field.is_live(deadline)) {
                return offset;
            }
        }
    }
}
