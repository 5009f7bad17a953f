//! AROP's sums, extremes and bitwise folds. Each passes over the elements that are not numbers.

use std::cmp::Ordering;

use super::number::value_of;
use super::{Array, Item, Span};
use crate::codec::extended_float::ExtendedFloat;

#[derive(Debug, Clone, Copy)]
pub enum Extreme {
    Least,
    Greatest,
}

#[derive(Debug, Clone, Copy)]
pub enum Bitwise {
    And,
    Or,
    Xor,
}

/// A result so far. Integers give what floats would, and faster, while they fit 64 bits.
#[derive(Clone, Copy)]
enum Running {
    Nothing,
    Int(i64),
    Float(ExtendedFloat),
}

impl Running {
    #[inline]
    fn value(self) -> Option<ExtendedFloat> {
        match self {
            Self::Nothing => None,
            Self::Int(value) => Some(value.into()),
            Self::Float(value) => Some(value),
        }
    }
}

impl Array {
    pub fn sum(&self, span: Span) -> Option<ExtendedFloat> {
        self.reduce(span, i64::checked_add, |sum, value| sum + value)
    }

    pub fn extreme(&self, span: Span, extreme: Extreme) -> Option<ExtendedFloat> {
        let better = match extreme {
            Extreme::Least => Ordering::Less,
            Extreme::Greatest => Ordering::Greater,
        };
        self.reduce(
            span,
            |best, value| Some(if value.cmp(&best) == better { value } else { best }),
            |best, value| if value.partial_cmp(&best) == Some(better) { value } else { best },
        )
    }

    /// A fraction is cut off, and a number beyond 64 bits is passed over.
    pub fn bitwise(&self, span: Span, operation: Bitwise) -> Option<i64> {
        let mut result = None;
        self.each_item(span, |item| {
            let value = match item {
                Item::Int(value) => Some(value),
                _ => value_of(item).and_then(ExtendedFloat::truncated),
            };
            let Some(value) = value else { return };
            result = Some(result.map_or(value, |result: i64| match operation {
                Bitwise::And => result & value,
                Bitwise::Or => result | value,
                Bitwise::Xor => result ^ value,
            }));
        });
        result
    }

    pub fn count_equal(&self, span: Span, text: &[u8]) -> usize {
        let (wanted, mut count) = (Item::parse(text), 0);
        self.each_item(span, |item| count += usize::from(item == wanted));
        count
    }

    #[inline]
    fn reduce(
        &self,
        span: Span,
        of_integers: impl Fn(i64, i64) -> Option<i64>,
        of_floats: impl Fn(ExtendedFloat, ExtendedFloat) -> ExtendedFloat,
    ) -> Option<ExtendedFloat> {
        let mut running = Running::Nothing;
        self.each_item(span, |item| {
            let exact = match (running, item) {
                (Running::Nothing, Item::Int(value)) => Some(value),
                (Running::Int(so_far), Item::Int(value)) => of_integers(so_far, value),
                _ => None,
            };
            if let Some(result) = exact {
                running = Running::Int(result);
            } else if let Some(value) = value_of(item) {
                running = Running::Float(running.value().map_or(value, |it| of_floats(it, value)));
            }
        });
        running.value()
    }
}
