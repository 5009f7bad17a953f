//! The x87's 80-bit float, in software, for sums of floats and for time-outs.
//!
//! Redis adds in `long double` and prints 17 decimal places, which is why 0.1 plus 0.2 gives `0.3`.
//! Doing the same in software gives the same digits on every processor.

use std::ops::{Add, Sub};

use rustc_apfloat::ieee::X87DoubleExtended as X87;
use rustc_apfloat::{Float, Round};

use super::numbers::{FloatText, is_out_of_range, parse_hexadecimal};

const LONGEST_TEXT: usize = 5 * 1024 - 1;
const PLACES: u32 = 17;
const ONE_IN_PLACES: u128 = 10u128.pow(PLACES);

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct ExtendedFloat(X87);

impl ExtendedFloat {
    pub const ZERO: Self = Self(X87::ZERO);

    /// Read a number or an infinity. NaN is refused, and so is what is too large or small to hold.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let text = str::from_utf8(text).ok().filter(|text| text.len() <= LONGEST_TEXT)?;
        parse_short_decimal(text).or_else(|| parse_any(text)).map(Self)
    }

    pub fn largest() -> Self {
        Self(X87::largest())
    }

    pub fn is_finite(self) -> bool {
        self.0.is_finite()
    }

    /// This many seconds in milliseconds, rounded up, and clamped to what an `i128` holds.
    pub fn to_milliseconds(self) -> i128 {
        let product = (self.0 * X87::from_u128(1000).value).value;
        product.to_i128_r(128, Round::TowardPositive, &mut false).value
    }

    /// The digits of a finite value, rounded to 17 places, with no exponent or trailing zero.
    pub fn to_text(self) -> FloatText {
        let bits = self.0.to_bits();
        let significand = u128::from(bits as u64);
        let exponent = ((bits >> 64) as i32 & 0x7fff).max(1) - 16383 - 63;
        let mut text = FloatText::new();
        if exponent >= 0 {
            write_shifted(significand as u64, exponent as u32, &mut text);
        } else {
            // The product is under 2^121, so any longer shift rounds to zero as this one does.
            let shift = exponent.unsigned_abs().min(127);
            write_places(shift_to_nearest_even(significand * ONE_IN_PLACES, shift), &mut text);
        }
        if self.0.is_negative() && *text != *b"0" {
            text.insert(0, b'-');
        }
        text
    }
}

impl Add for ExtendedFloat {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self((self.0 + other.0).value)
    }
}

impl Sub for ExtendedFloat {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self((self.0 - other.0).value)
    }
}

/// Up to 19 digits and a point. Both the digits and the power of ten are exact in 64 bits, so one
/// division rounds correctly.
fn parse_short_decimal(text: &str) -> Option<X87> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    if !(1..=19).contains(&(whole.len() + fraction.len())) {
        return None;
    }
    let digits = whole.bytes().chain(fraction.bytes()).try_fold(0u64, |sum, byte| {
        byte.is_ascii_digit().then(|| sum * 10 + u64::from(byte - b'0'))
    })?;
    let mut value = X87::from_u128(digits.into()).value;
    if !fraction.is_empty() {
        value = (value / X87::from_u128(10u128.pow(fraction.len() as u32)).value).value;
    }
    Some(if unsigned.len() < text.len() { -value } else { value })
}

fn parse_any(text: &str) -> Option<X87> {
    // A double has the same grammar, and the library's is looser.
    let Ok(double) = text.parse::<f64>() else { return parse_hexadecimal(text) };
    if !text.contains(|letter: char| letter.is_ascii_digit()) {
        return double
            .is_infinite()
            .then(|| if double < 0.0 { -X87::INFINITY } else { X87::INFINITY });
    }
    let value: X87 = text.parse().ok()?;
    (!is_out_of_range(text, value.is_infinite() || value.is_zero())).then_some(value)
}

fn shift_to_nearest_even(value: u128, shift: u32) -> u128 {
    let is_odd = (value >> shift) & 1;
    (value + (1 << (shift - 1)) - 1 + is_odd) >> shift
}

/// Write a number that is counted in units of the last decimal place.
fn write_places(units: u128, text: &mut FloatText) {
    let mut digits = itoa::Buffer::new();
    text.extend_from_slice(digits.format((units / ONE_IN_PLACES) as u64).as_bytes());
    let fraction = (units % ONE_IN_PLACES) as u64;
    if fraction > 0 {
        // The leading one keeps the fraction's leading zeros.
        let padded = digits.format(ONE_IN_PLACES as u64 + fraction);
        text.push(b'.');
        text.extend_from_slice(&padded.trim_end_matches('0').as_bytes()[1..]);
    }
}

/// Write `significand × 2^shift`, which may have thousands of digits.
fn write_shifted(significand: u64, mut shift: u32, text: &mut FloatText) {
    const BASE: u128 = 10u128.pow(18);
    let mut limbs = vec![u128::from(significand)];
    loop {
        let step = shift.min(60);
        let mut carry = 0;
        for limb in &mut limbs {
            let product = (*limb << step) + carry;
            (*limb, carry) = (product % BASE, product / BASE);
        }
        while carry > 0 {
            limbs.push(carry % BASE);
            carry /= BASE;
        }
        shift -= step;
        if shift == 0 {
            break;
        }
    }
    let digits: String = limbs.iter().rev().map(|limb| format!("{limb:018}")).collect();
    text.extend_from_slice(digits.trim_start_matches('0').as_bytes());
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn sum(a: &str, b: &str) -> String {
        let [a, b] = [a, b].map(|text| ExtendedFloat::parse(text.as_bytes()).unwrap());
        String::from_utf8((a + b).to_text().to_vec()).unwrap()
    }

    #[test]
    fn sums_are_printed_to_seventeen_places() {
        assert_eq!(sum("0.1", "0.2"), "0.3");
        assert_eq!(sum("5.0e3", "-0x10"), "4984");
        assert_eq!(sum("-1e-18", "0"), "0");
        assert_eq!(sum("0x1p100", "0"), (1u128 << 100).to_string());
    }

    #[test]
    fn what_is_not_a_number_in_range_is_refused() {
        for text in ["", ".", "-", " 1", "1 ", "nan", "1e", "0x", "1e5000", "1e-5000", "--1"] {
            assert!(ExtendedFloat::parse(text.as_bytes()).is_none(), "{text:?}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(1000))]

        #[test]
        fn the_short_way_reads_what_the_long_way_does(text in r"-?[0-9]{1,9}\.[0-9]{0,10}") {
            let [short, long] = [parse_short_decimal, parse_any].map(|parse| parse(&text).unwrap());
            prop_assert_eq!(short.to_bits(), long.to_bits());
        }
    }
}
