//! A value that owns its memory, in 16 bytes, and the edits of one level.
//!
//! A packed container holds only packed values. It becomes large when it outgrows that, and like
//! the other types' encodings stays so until it is replaced.

use std::ops::Range;

use triomphe::Arc;

use super::deeper;
use super::items::Items;
use super::location::Step;
use super::members::Members;
use super::number::{Cell, Number};
use super::packed::{self, HEADER, Scratch};
use super::packing::Packing;
use super::value::{Array, Form, JsonRef, Object};
use crate::keyspace::free_elsewhere;
use crate::memory;
use crate::structures::{Page, SmallBytes};
use crate::types::value::unshared;

/// Larger arrays and objects are freed off the command path.
const LARGEST_FREED_IN_PLACE: usize = 1 << 20;

#[derive(Clone)]
pub enum Node {
    Packed(SmallBytes),
    String(Arc<Page<u8>>),
    Array(Arc<Items>),
    Object(Arc<Members>),
}

const _: () = assert!(size_of::<Node>() == 16);

impl Node {
    #[inline]
    pub fn packed(bytes: &[u8]) -> Self {
        Self::Packed(SmallBytes::new(bytes))
    }

    pub fn empty_object() -> Self {
        Self::packed(&packed::header(packed::OBJECT, HEADER, 0))
    }

    pub fn empty_array(cell: Option<Cell>) -> Self {
        Self::packed(&match cell {
            Some(cell) => packed::numbers_header(cell, Packing::Plain(cell), 0),
            None => packed::header(packed::ARRAY, HEADER, 0),
        })
    }

    #[inline]
    pub fn value(&self) -> JsonRef<'_> {
        match self {
            Self::Packed(bytes) => packed::read(bytes),
            Self::String(string) => JsonRef::String(string),
            Self::Array(items) => JsonRef::Array(Array(Form::Large(items))),
            Self::Object(members) => JsonRef::Object(Object(Form::Large(members))),
        }
    }

    #[inline]
    pub fn heap_size(&self) -> usize {
        match self {
            Self::Packed(bytes) => bytes.heap_size(),
            Self::String(string) => memory::of_shared::<Page<u8>>() + string.heap_size(),
            Self::Array(items) => items.heap_size(),
            Self::Object(members) => members.heap_size(),
        }
    }

    /// Copy every page that has another holder.
    pub fn unshare(&mut self) {
        match self {
            Self::Packed(_) => {}
            Self::String(string) => unshared(string).unshare(),
            Self::Array(items) => deeper(|| unshared(items).unshare()),
            Self::Object(members) => deeper(|| unshared(members).unshare()),
        }
    }

    #[inline]
    pub fn replace(&mut self, new: Self) {
        std::mem::replace(self, new).discard();
    }

    /// Change the value at the end of some steps, which must exist.
    pub fn edit_at(&mut self, steps: &[Step], change: &mut dyn FnMut(&mut Self)) {
        let Some((step, rest)) = steps.split_first() else { return change(self) };
        let change = &mut |child: &mut Self| deeper(|| child.edit_at(rest, change));
        match step {
            Step::Name(name) => self.edit_member(name, change),
            Step::Index(index) => self.edit_element(*index, change),
        }
    }

    /// Change a member of an object. If there is none, it starts as `null`.
    pub fn edit_member(&mut self, name: &[u8], change: &mut dyn FnMut(&mut Self)) {
        let Self::Packed(object) = self else {
            let members = self.members();
            let position = members.find_or_add(name);
            return members.edit(position, change);
        };
        let found = packed::find_member(object, name).map(|(_, value)| value);
        let mut child = found.clone().map_or_else(Self::default, |at| Self::packed(&object[at]));
        change(&mut child);
        let rewritten = match found {
            Some(at) => rewritten(object, 0, at, &[child.value()]),
            None => {
                let end = object.len();
                rewritten(object, 1, end..end, &[JsonRef::String(name), child.value()])
            }
        };
        match rewritten {
            Some(node) => *self = node,
            None => {
                let members = self.members();
                let position = members.find_or_add(name);
                members.edit(position, |node| *node = child);
            }
        }
    }

    pub fn remove_member(&mut self, name: &[u8]) {
        let Self::Packed(object) = self else {
            return self.members().remove(name).into_iter().for_each(Self::discard);
        };
        let Some((start, value)) = packed::find_member(object, name) else { return };
        let count = packed::count(object) - 1;
        let size = object.len() - (value.end - start);
        let last = packed::offset(object, 2 * count).max(value.end);
        let header = packed::header(packed::OBJECT, size, count);
        let parts = [&header, &object[HEADER..start], &object[last..], &object[value.end..last]];
        *self = Self::packed(&parts.concat());
    }

    /// Change an array as a tree. One that was packed is packed again, if it still fits.
    pub fn edit_array(&mut self, change: impl FnOnce(&mut Items)) {
        if let Self::Array(items) = self {
            return change(unshared(items));
        }
        let mut items = Items::from(self.value().as_array().expect("this is an array"));
        change(&mut items);
        let items = Arc::new(items);
        *self = packed_array(Array(Form::Large(&items))).unwrap_or(Self::Array(items));
    }

    pub fn append_to_string(&mut self, suffix: &[u8]) {
        let Self::String(string) = self else {
            let string = self.value().as_string().expect("this is a string");
            return *self = JsonRef::String(&[string, suffix].concat()).into();
        };
        unshared(string).edit(|bytes| {
            if bytes.capacity() - bytes.len() < suffix.len() {
                bytes.reserve_exact(suffix.len() + bytes.len() / 4);
            }
            bytes.extend_from_slice(suffix);
        });
    }

    fn edit_element(&mut self, index: usize, change: &mut dyn FnMut(&mut Self)) {
        let array = match self {
            Self::Packed(array) if array[0] == packed::ARRAY => array,
            _ => return self.edit_array(|items| items.edit(index, change)),
        };
        let start = packed::offset(array, index);
        let at = start..start + packed::size(&array[start..]);
        let mut child = Self::packed(&array[at.clone()]);
        change(&mut child);
        match rewritten(array, 0, at, &[child.value()]) {
            Some(node) => *self = node,
            None => self
                .edit_array(|items| items.edit(index, &mut |old| std::mem::swap(old, &mut child))),
        }
    }

    /// An object as a table, which it becomes if it is packed.
    fn members(&mut self) -> &mut Members {
        if let Self::Packed(object) = self {
            *self = Self::Object(Arc::new(Object::packed(object).into()));
        }
        let Self::Object(members) = self else { unreachable!("this is an object") };
        unshared(members)
    }

    #[inline]
    fn discard(self) {
        if matches!(self, Self::Array(_) | Self::Object(_))
            && self.heap_size() > LARGEST_FREED_IN_PLACE
        {
            free_elsewhere(self);
        }
    }
}

/// A packed container with `values` in place of some of its bytes, if that fits.
fn rewritten(
    container: &[u8],
    added: usize,
    replaced: Range<usize>,
    values: &[JsonRef],
) -> Option<Node> {
    let mut bytes = Scratch::from_slice(&container[..replaced.start]);
    values.iter().try_for_each(|&value| packed::write(&mut bytes, value))?;
    bytes.extend_from_slice(&container[replaced.end..]);
    with_header(bytes, container[0], packed::count(container) + added)
}

fn packed_array(array: Array) -> Option<Node> {
    let mut bytes = Scratch::from_slice(&[0; HEADER]);
    if let Some(cell) = array.cell() {
        if array.len() > packed::MOST_NUMBERS {
            return None;
        }
        // So few numbers, which were packed a moment ago, are one run.
        let Some((packing, run)) = array.runs().next() else {
            return Some(Node::empty_array(Some(cell)));
        };
        bytes[..HEADER].copy_from_slice(&packed::numbers_header(cell, packing, array.len()));
        bytes.extend_from_slice(run);
        return Some(Node::packed(&bytes));
    }
    for value in array.iter() {
        packed::write(&mut bytes, value).filter(|()| bytes.len() <= packed::LARGEST)?;
    }
    with_header(bytes, packed::ARRAY, array.len())
}

fn with_header(mut bytes: Scratch, tag: u8, count: usize) -> Option<Node> {
    (bytes.len() <= packed::LARGEST).then(|| {
        let header = packed::header(tag, bytes.len(), count);
        bytes[..HEADER].copy_from_slice(&header);
        Node::packed(&bytes)
    })
}

impl Default for Node {
    #[inline]
    fn default() -> Self {
        Self::packed(&[packed::NULL])
    }
}

impl From<Number> for Node {
    fn from(number: Number) -> Self {
        JsonRef::Number(number, None).into()
    }
}

/// A copy, which shares whatever large arrays and objects there are.
impl From<JsonRef<'_>> for Node {
    fn from(value: JsonRef) -> Self {
        match value {
            JsonRef::Array(Array(Form::Large(items))) => Self::Array(items.clone()),
            JsonRef::Object(Object(Form::Large(members))) => Self::Object(members.clone()),
            JsonRef::Array(Array(Form::Packed(bytes)))
            | JsonRef::Object(Object(Form::Packed(bytes))) => Self::packed(bytes),
            JsonRef::String(string) if string.len() > packed::LONGEST_STRING => {
                Self::String(Arc::new(string.to_vec().into()))
            }
            _ => {
                let mut bytes = Scratch::new();
                packed::write(&mut bytes, value).expect("the value is small");
                Self::packed(&bytes)
            }
        }
    }
}
