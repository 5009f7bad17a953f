//! Reading a document, however it is stored.

use triomphe::Arc;

use super::items::Items;
use super::location::{Location, Step};
use super::members::Members;
use super::node::Node;
use super::number::{Cell, Number};
use super::packing::Packing;
use super::{deeper, packed};

/// A value in a document.
#[derive(Clone, Copy)]
pub enum JsonRef<'a> {
    Null,
    Bool(bool),
    /// With the type of its array, if that is uniform.
    Number(Number, Option<Cell>),
    /// Always UTF-8.
    String(&'a [u8]),
    Array(Array<'a>),
    Object(Object<'a>),
}

#[derive(Clone, Copy)]
pub struct Array<'a>(pub(super) Form<'a, Items>);

/// Members are in the order of their addition, except that a removal moves the last into the gap.
#[derive(Clone, Copy)]
pub struct Object<'a>(pub(super) Form<'a, Members>);

pub(super) enum Form<'a, T> {
    Packed(&'a [u8]),
    Large(&'a Arc<T>),
}

impl<T> Clone for Form<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Form<'_, T> {}

impl<'a> JsonRef<'a> {
    /// The reply to JSON.TYPE.
    pub fn type_name(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "boolean",
            Self::Number(Number::Float(_), _) => "number",
            Self::Number(..) => "integer",
            Self::String(_) => "string",
            Self::Array(_) => "array",
            Self::Object(_) => "object",
        }
    }

    #[inline]
    pub fn as_string(self) -> Option<&'a [u8]> {
        if let Self::String(string) = self { Some(string) } else { None }
    }

    #[inline]
    pub fn as_number(self) -> Option<Number> {
        if let Self::Number(number, _) = self { Some(number) } else { None }
    }

    #[inline]
    pub fn as_array(self) -> Option<Array<'a>> {
        if let Self::Array(array) = self { Some(array) } else { None }
    }

    #[inline]
    pub fn as_object(self) -> Option<Object<'a>> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    pub fn is_in_uniform_array(self) -> bool {
        matches!(self, Self::Number(_, Some(_)))
    }

    /// The number of an array's elements, or of an object's members.
    pub fn child_count(self) -> Option<usize> {
        self.as_array().map(Array::len).or(self.as_object().map(Object::len))
    }

    #[inline]
    pub fn at(self, location: &Location) -> Option<Self> {
        location.iter().try_fold(self, |value, step| match step {
            Step::Name(name) => value.as_object()?.get(name),
            Step::Index(index) => value.as_array()?.get(*index),
        })
    }

    /// The bytes that it takes in its document, in constant time.
    #[inline]
    pub fn size(self) -> usize {
        match self {
            Self::Null | Self::Bool(_) => 1,
            Self::Number(_, cell) => cell.map_or(size_of::<f64>(), Cell::width),
            Self::String(string) => 1 + string.len(),
            Self::Array(Array(Form::Packed(bytes))) | Self::Object(Object(Form::Packed(bytes))) => {
                bytes.len()
            }
            Self::Array(Array(Form::Large(items))) => items.heap_size(),
            Self::Object(Object(Form::Large(members))) => members.heap_size(),
        }
    }

    /// How many arrays and objects lie within each other, counting this one.
    pub fn levels(self) -> usize {
        let deepest = match self {
            Self::Array(array) if array.cell().is_some() => None,
            Self::Array(array) => deeper(|| array.iter().map(Self::levels).max()),
            Self::Object(object) => deeper(|| object.iter().map(|(_, each)| each.levels()).max()),
            _ => return 0,
        };
        1 + deepest.unwrap_or(0)
    }

    /// Equality as JSON.ARRINDEX has it: `1.0` is not `1`.
    pub fn is_same_as(self, other: JsonRef) -> bool {
        self.equals(other, false)
    }

    /// Equality as a filter has it: `1.0` is `1`, but arrays must be of one type.
    pub(super) fn is_equivalent_to(self, other: JsonRef) -> bool {
        self.equals(other, true)
    }

    fn equals(self, other: JsonRef, in_filter: bool) -> bool {
        match (self, other) {
            (Self::Null, JsonRef::Null) => true,
            (Self::Bool(left), JsonRef::Bool(right)) => left == right,
            (Self::String(left), JsonRef::String(right)) => left == right,
            (Self::Number(left, _), JsonRef::Number(right, _)) => match (left, right) {
                _ if in_filter => left.is_exactly(right),
                (Number::Int(_), _) | (_, Number::Int(_)) => left == right,
                _ => left.as_f64() == right.as_f64(),
            },
            (Self::Array(left), JsonRef::Array(right)) => {
                let mut pairs = left.iter().zip(right.iter());
                left.len() == right.len()
                    && (!in_filter || left.cell() == right.cell())
                    && deeper(|| pairs.all(|(left, right)| left.equals(right, in_filter)))
            }
            (Self::Object(left), JsonRef::Object(right)) => {
                let has = |(name, value): (&[u8], Self)| {
                    right.get(name).is_some_and(|found| value.equals(found, in_filter))
                };
                left.len() == right.len() && deeper(|| left.iter().all(has))
            }
            _ => false,
        }
    }
}

impl<'a> Array<'a> {
    #[inline]
    pub(super) fn packed(bytes: &'a [u8]) -> Self {
        Self(Form::Packed(bytes))
    }

    #[inline]
    pub(super) fn as_packed(self) -> Option<&'a [u8]> {
        if let Form::Packed(bytes) = self.0 { Some(bytes) } else { None }
    }

    #[inline]
    pub fn len(self) -> usize {
        match self.0 {
            Form::Packed(bytes) => packed::count(bytes),
            Form::Large(items) => items.len(),
        }
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The type of its elements, if it is uniform.
    #[inline]
    pub fn cell(self) -> Option<Cell> {
        match self.0 {
            Form::Packed(bytes) => packed::numbers(bytes).map(|(cell, ..)| cell),
            Form::Large(items) => items.cell(),
        }
    }

    #[inline]
    pub fn get(self, index: usize) -> Option<JsonRef<'a>> {
        self.iter_from(index).next()
    }

    #[inline]
    pub fn iter(self) -> impl Iterator<Item = JsonRef<'a>> {
        self.iter_from(0)
    }

    #[inline]
    pub fn iter_from(self, mut index: usize) -> impl Iterator<Item = JsonRef<'a>> {
        let (len, cell, mut stretch) = (self.len(), self.cell(), Stretch::Nodes(&[]));
        std::iter::from_fn(move || {
            if index >= len {
                return None;
            }
            if stretch.is_empty() {
                stretch = self.stretch_from(index);
            }
            index += 1;
            Some(stretch.take(cell))
        })
    }

    /// The numbers of a uniform array, as they lie in memory.
    pub(super) fn runs(self) -> impl Iterator<Item = (Packing, &'a [u8])> {
        let mut index = 0;
        std::iter::from_fn(move || {
            let stretch = (index < self.len()).then(|| self.stretch_from(index))?;
            let Stretch::Numbers(packing, bytes) = stretch else { return None };
            index += bytes.len() / packing.width();
            Some((packing, bytes))
        })
    }

    #[inline]
    fn stretch_from(self, index: usize) -> Stretch<'a> {
        match self.0 {
            Form::Large(items) => items.stretch_from(index),
            Form::Packed(bytes) => match packed::numbers(bytes) {
                Some((_, packing, run)) => {
                    Stretch::Numbers(packing, &run[index * packing.width()..])
                }
                None => Stretch::Packed(&bytes[packed::offset(bytes, index)..]),
            },
        }
    }
}

/// Elements that lie side by side in memory.
pub(super) enum Stretch<'a> {
    Packed(&'a [u8]),
    Numbers(Packing, &'a [u8]),
    Nodes(&'a [Node]),
}

impl<'a> Stretch<'a> {
    #[inline]
    fn is_empty(&self) -> bool {
        matches!(self, Self::Packed([]) | Self::Numbers(_, []) | Self::Nodes([]))
    }

    #[inline]
    fn take(&mut self, cell: Option<Cell>) -> JsonRef<'a> {
        match self {
            Self::Packed(bytes) => packed::read(packed::take(bytes)),
            Self::Nodes(nodes) => nodes.split_off_first().expect("it is not empty").value(),
            Self::Numbers(packing, bytes) => {
                let number = packing.read(bytes);
                *bytes = &bytes[packing.width()..];
                JsonRef::Number(number, cell)
            }
        }
    }
}

impl<'a> Object<'a> {
    #[inline]
    pub(super) fn packed(bytes: &'a [u8]) -> Self {
        Self(Form::Packed(bytes))
    }

    #[inline]
    pub(super) fn as_packed(self) -> Option<&'a [u8]> {
        if let Form::Packed(bytes) = self.0 { Some(bytes) } else { None }
    }

    #[inline]
    pub fn len(self) -> usize {
        match self.0 {
            Form::Packed(bytes) => packed::count(bytes),
            Form::Large(members) => members.len(),
        }
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn get(self, name: &[u8]) -> Option<JsonRef<'a>> {
        match self.0 {
            Form::Packed(bytes) => {
                packed::find_member(bytes, name).map(|(_, value)| packed::read(&bytes[value]))
            }
            Form::Large(members) => members.position(name).map(|at| members.at(at).1),
        }
    }

    #[inline]
    pub fn iter(self) -> impl Iterator<Item = (&'a [u8], JsonRef<'a>)> {
        let mut rest = self.as_packed().map_or(&[][..], |bytes| &bytes[packed::HEADER..]);
        (0..self.len()).map(move |position| match self.0 {
            Form::Large(members) => members.at(position),
            Form::Packed(_) => {
                (packed::string(packed::take(&mut rest)), packed::read(packed::take(&mut rest)))
            }
        })
    }
}
