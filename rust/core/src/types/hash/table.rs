//! A large hash: a [`Dict`] of values, with the deadlines beside it.

use super::Field;
use super::deadlines::Deadlines;
use crate::structures::dict::{Dict, Keyed};
use crate::structures::{Element, SmallBytes};

#[derive(Clone, Default)]
pub struct Table {
    values: Dict<SmallBytes>,
    value_bytes: usize,
    deadlines: Deadlines,
}

impl Table {
    #[inline]
    pub fn len(&self) -> usize {
        self.values.len()
    }

    #[inline]
    pub fn heap_size(&self) -> usize {
        self.values.heap_size() + self.value_bytes + self.deadlines.heap_size()
    }

    /// Copy every page that has another holder.
    pub fn unshare(&mut self) {
        self.values.unshare();
        self.deadlines.unshare();
    }

    pub fn names(&self) -> &impl Keyed {
        &self.values
    }

    #[inline]
    pub fn at(&self, position: usize) -> Field<'_> {
        let (name, value) = self.values.at(position);
        let deadline = self.deadlines.get(position);
        Field { name: Element::Bytes(name), value: Element::Bytes(value), deadline }
    }

    #[inline]
    pub fn get(&self, name: &[u8]) -> Option<Field<'_>> {
        self.values.position(name).map(|position| self.at(position))
    }

    #[inline]
    pub fn first_to_expire(&self) -> Option<Field<'_>> {
        self.deadlines.earliest().map(|(_, position)| self.at(position))
    }

    #[inline]
    pub fn set(&mut self, name: &[u8], value: &[u8], keep_deadline: bool) -> bool {
        let (position, added) = self.values.find_or_add(name, SmallBytes::default);
        let slot = self.values.value_mut(position);
        self.value_bytes -= slot.heap_size();
        *slot = SmallBytes::new(value);
        self.value_bytes += slot.heap_size();
        if !keep_deadline {
            self.deadlines.set(position, None);
        }
        added
    }

    pub fn set_deadline(&mut self, name: &[u8], deadline: Option<i64>) {
        if let Some(position) = self.values.position(name) {
            self.deadlines.set(position, deadline);
        }
    }

    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<usize> {
        self.values.position(name)
    }

    pub fn remove_at(&mut self, position: usize) {
        self.value_bytes -= self.values.remove_at(position).1.heap_size();
        self.deadlines.swap_remove(position, self.values.len());
    }
}

impl<'a> FromIterator<Field<'a>> for Table {
    fn from_iter<I: IntoIterator<Item = Field<'a>>>(fields: I) -> Self {
        let mut table = Self::default();
        for field in fields {
            let name = field.name.bytes();
            table.set(&name, &field.value.bytes(), false);
            if field.deadline.is_some() {
                table.set_deadline(&name, field.deadline);
            }
        }
        table
    }
}
