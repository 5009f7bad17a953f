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

    /// Integers give what floats would, and faster, while they fit 64 bits.
    #[inline]
    fn reduce(
        &self,
        span: Span,
        of_integers: impl Fn(i64, i64) -> Option<i64>,
        of_floats: impl Fn(ExtendedFloat, ExtendedFloat) -> ExtendedFloat,
    ) -> Option<ExtendedFloat> {
        let (mut integer, mut float) = (None, None);
        self.each_item(span, |item| {
            if let (Some(so_far), Item::Int(value)) = (integer, item)
                && let Some(result) = of_integers(so_far, value)
            {
                integer = Some(result);
            } else {
                integer = reduce_slowly(integer, &mut float, item, &of_floats);
            }
        });
        integer.map(Into::into).or(float)
    }
}

/// The result so far is an integer or a float. Give the new one, or leave it in `float`.
#[inline(never)]
fn reduce_slowly(
    integer: Option<i64>,
    float: &mut Option<ExtendedFloat>,
    item: Item,
    of_floats: impl Fn(ExtendedFloat, ExtendedFloat) -> ExtendedFloat,
) -> Option<i64> {
    if let (None, None, Item::Int(first)) = (integer, &float, item) {
        return Some(first);
    }
    let Some(value) = value_of(item) else { return integer };
    *float = Some(integer.map(Into::into).or(*float).map_or(value, |it| of_floats(it, value)));
    None
}
