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
/// In units of the last of 64 bits, how far apart doubles are, and those that Redis can hold.
const DOUBLE_STEP: u64 = 1 << 11;
const HELD_STEP: u64 = DOUBLE_STEP << SPARE_BITS.count_ones();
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
    let (significand, exponent) = value.parts();
    let nearest = significand.wrapping_add(HELD_STEP / 2) & !(HELD_STEP - 1);
    match significand.wrapping_sub(nearest).cast_signed().unsigned_abs() {
        distance if distance == 0 || distance > DOUBLE_STEP / 2 => value,
        // Well within a double's reach, a short decimal is what it prints as, less trailing zeros.
        ..1000 if decimal.digits() < 10u64.pow(15) && decimal.places() < 7 && nearest > 0 => {
            let significand =
                if decimal.digits().is_multiple_of(10) { significand } else { nearest };
            ExtendedFloat::from_parts(decimal.is_negative(), significand, exponent)
        }
        _ => as_double(Item::Decimal(decimal)).map_or(value, Into::into),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rng;

    #[test]
    fn the_short_way_to_a_decimals_value_agrees_with_printing_it() {
        let mut rng = Rng::with_seed(1);
        for _ in 0..50_000 {
            let (size, places) = (10f64.powi(rng.i32(-5..12)), rng.usize(1..10));
            let text = format!("{:.places$}", (rng.f64() - 0.5) * size);
            let item = Item::parse(text.as_bytes());
            let expected =
                as_double(item).map(Into::into).or(ExtendedFloat::parse(text.as_bytes()));
            assert!(value_of(item) == expected, "{text}");
        }
    }
}
