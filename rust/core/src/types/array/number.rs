//! Elements as numbers, with the precision that Redis gives them.
//!
//! Redis reads an element as a `long double`, unless it holds it as a double. It does that if the
//! double's two lowest bits are clear and it prints as the element's text. The choice shows in
//! AROP's last digits, and in files.

use super::Item;
use super::decimal::Decimal;
use crate::codec::extended_float::ExtendedFloat;
use crate::codec::numbers::{FloatText, format_float, parse_float};

const SPARE_BITS: u64 = 0b11;
/// No double has a longer text.
const LONGEST_DOUBLE: usize = 32;

#[inline]
pub fn value_of(item: Item) -> Option<ExtendedFloat> {
    match item {
        Item::Int(value) => Some(value.into()),
        Item::Decimal(decimal) => Some(value_of_decimal(decimal)),
        _ => as_double(item).map(Into::into).or_else(|| item.with_text(ExtendedFloat::parse)),
    }
}

/// The double that Redis holds for an element, if it holds one.
pub fn as_double(item: Item) -> Option<f64> {
    item.with_text(|text| {
        let is_plain = |byte: &u8| matches!(byte, b'0'..=b'9' | b'.' | b'-');
        if text.len() > LONGEST_DOUBLE || !text.iter().all(is_plain) || !text.contains(&b'.') {
            return None;
        }
        parse_float(text).filter(|it| it.to_bits() & SPARE_BITS == 0 && *text_of(*it) == *text)
    })
}

/// The element that such a double stands for.
pub fn text_of(double: f64) -> FloatText {
    let double = f64::from_bits(double.to_bits() & !SPARE_BITS);
    let mut text = format_float(double);
    if double.is_finite() && !text.iter().any(|byte| matches!(byte, b'.' | b'e')) {
        text.extend_from_slice(b".0");
    }
    text
}

#[inline]
fn value_of_decimal(decimal: Decimal) -> ExtendedFloat {
    let value =
        ExtendedFloat::from_decimal(decimal.is_negative(), decimal.digits(), decimal.places());
    // A double that ends in two clear bits has thirteen clear bits of the 64, and lies within 2^10
    // of the number that it was read from.
    let (beyond_double, half_step) = (value.parts().0 % (1 << 13), 1 << 10);
    let may_differ = beyond_double != 0 && (beyond_double + half_step) % (1 << 13) <= 2 * half_step;
    may_differ.then(|| as_double(Item::Decimal(decimal))).flatten().map_or(value, Into::into)
}
