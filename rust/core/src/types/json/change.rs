//! What can be done to a value in a document.

use std::ops::Range;

use super::location::{Location, Step};
use super::node::Node;
use super::number::Number;
use super::value::JsonRef;
use super::{Json, deeper};

/// Each applies to a value of one kind, and its positions must be in range.
#[derive(Clone)]
pub enum Change<'a> {
    Replace(JsonRef<'a>),
    /// As `Replace`, but a uniform array whose type holds the number keeps that type.
    Renumber(Number),
    /// Apply a merge patch, as RFC 7396 defines it.
    Merge(JsonRef<'a>),
    /// Take a value, other than the root, out of its array or object.
    Remove,
    /// Empty an array or an object, or make a number zero.
    Clear,
    AddMember(&'a [u8], JsonRef<'a>),
    AppendText(&'a [u8]),
    InsertElements(usize, &'a [Json]),
    RemoveElement(usize),
    KeepElements(Range<usize>),
}

impl Json {
    #[inline]
    pub fn replace(&mut self, document: Self) {
        self.0.replace(document.0);
    }

    /// Change the value at a location, which must exist. Ask [`Json::may_grow`] first, and check the
    /// result's depth against [`MOST_LEVELS`](super::MOST_LEVELS).
    pub fn apply(&mut self, location: &Location, change: &Change) {
        match (change, location.split_last()) {
            (Change::Remove, Some((Step::Name(name), parent))) => {
                self.0.edit_at(parent, &mut |object| object.remove_member(name));
            }
            (Change::Remove, Some((&Step::Index(index), parent))) => {
                self.0.edit_at(parent, &mut |array| array.apply(&Change::RemoveElement(index)));
            }
            // An array of one number takes its type from whatever replaces that.
            (&Change::Replace(value), Some((&Step::Index(0), parent))) => {
                self.0.edit_at(parent, &mut |node| match node.value() {
                    JsonRef::Array(array) if array.len() == 1 && array.cell().is_some() => {
                        node.edit_array(|items| {
                            items.remove(0..1);
                            items.insert(0, vec![value.into()]);
                        });
                    }
                    _ => node.edit_at(&[Step::Index(0)], &mut |first| first.apply(change)),
                });
            }
            _ => self.0.edit_at(location, &mut |node| node.apply(change)),
        }
    }
}

impl Node {
    fn apply(&mut self, change: &Change) {
        match *change {
            Change::Replace(value) => self.replace(value.into()),
            Change::Renumber(number) => *self = number.into(),
            Change::Merge(patch) => self.merge(patch),
            Change::Remove => unreachable!("the root is removed with its key"),
            Change::Clear => self.replace(match self.value() {
                JsonRef::Array(array) => Self::empty_array(array.cell()),
                JsonRef::Object(_) => Self::empty_object(),
                _ => Number::Int(0).into(),
            }),
            Change::AddMember(name, value) => {
                self.edit_member(name, &mut |new| *new = value.into())
            }
            Change::AppendText(suffix) => self.append_to_string(suffix),
            Change::InsertElements(index, elements) => self.edit_array(|items| {
                items.insert(index, elements.iter().map(|element| element.0.clone()).collect());
            }),
            Change::RemoveElement(index) => self.edit_array(|items| items.remove(index..index + 1)),
            Change::KeepElements(ref kept) => self.edit_array(|items| {
                items.remove(kept.end..items.len());
                items.remove(0..kept.start);
            }),
        }
    }

    fn merge(&mut self, patch: JsonRef) {
        let JsonRef::Object(patch) = patch else { return self.replace(patch.into()) };
        if self.value().as_object().is_none() {
            self.replace(Self::empty_object());
        }
        for (name, value) in patch.iter() {
            match value {
                JsonRef::Null => self.remove_member(name),
                _ => self.edit_member(name, &mut |member| deeper(|| member.merge(value))),
            }
        }
    }
}
