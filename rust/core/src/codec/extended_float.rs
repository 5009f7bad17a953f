//! The x87's 80-bit float, in software, for sums of floats and for time-outs.
//!
//! Redis adds in `long double` and prints 17 decimal places, which is why 0.1 plus 0.2 gives `0.3`.
//! Doing the same in software gives the same digits on every processor.

use std::ops::{Add, Sub};

use rustc_apfloat::ieee::{Double, X87DoubleExtended as X87};
use rustc_apfloat::{Category, Float, FloatConvert, Round};
use smallvec::SmallVec;

use super::numbers::{FloatText, is_out_of_range, parse_hexadecimal};

const LONGEST_TEXT: usize = 5 * 1024 - 1;
const PLACES: u32 = 17;
const ONE_IN_PLACES: u128 = 10u128.pow(PLACES);
const SIGNIFICANT: usize = 17;
/// For a significand that is read as an integer.
const EXPONENT_BIAS: i32 = 16383 + 63;
const POWERS_OF_FIVE: [u64; 28] = {
    let (mut powers, mut at) = ([1; 28], 1);
    while at < powers.len() {
        powers[at] = powers[at - 1] * 5;
        at += 1;
    }
    powers
};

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
        let (significand, exponent) = self.parts();
        let mut text = FloatText::new();
        if exponent >= 0 {
            write_multiplied(significand, 2, exponent as u32, &mut text);
        } else {
            // The product is under 2^121, so any longer shift rounds to zero as this one does.
            let shift = exponent.unsigned_abs().min(127);
            let units = u128::from(significand) * ONE_IN_PLACES;
            write_places(shift_to_nearest_even(units, shift), &mut text);
        }
        if self.0.is_negative() && *text != *b"0" {
            text.insert(0, b'-');
        }
        text
    }

    /// As C's `%.17Lg`: 17 significant digits, with an exponent if it is very large or small.
    pub fn to_general_text(self) -> FloatText {
        let mut text = FloatText::new();
        if self.0.is_negative() && !self.0.is_nan() {
            text.push(b'-');
        }
        match self.0.category() {
            Category::NaN => text.extend_from_slice(b"nan"),
            Category::Infinity => text.extend_from_slice(b"inf"),
            Category::Zero => text.push(b'0'),
            Category::Normal => {
                let (digits, exponent) = self.significant_digits();
                write_general(itoa::Buffer::new().format(digits), exponent, &mut text);
            }
        }
        text
    }

    /// The nearest to `digits ÷ 10^places`, for up to 27 places.
    #[inline]
    pub fn from_decimal(is_negative: bool, digits: u64, places: u32) -> Self {
        if digits == 0 {
            return Self(if is_negative { -X87::ZERO } else { X87::ZERO });
        }
        // Dividing by the fives is enough, since the twos go into the exponent.
        let fives = POWERS_OF_FIVE[places as usize];
        let (digits_shift, fives_shift) = (digits.leading_zeros(), fives.leading_zeros());
        let (dividend, divisor) = (digits << digits_shift, u128::from(fives << fives_shift));
        let scale = 63 + u32::from(u128::from(dividend) < divisor);
        // An odd power of five leaves no tie to break.
        let significand = ((u128::from(dividend) << scale) + divisor / 2) / divisor;
        let exponent = fives_shift as i32 - (digits_shift + scale + places) as i32;
        Self::from_parts(is_negative, significand as u64, exponent)
    }

    /// The reverse of [`Self::parts`], for a significand whose top bit is set.
    #[inline(always)]
    pub fn from_parts(is_negative: bool, significand: u64, exponent: i32) -> Self {
        let top = u128::from(is_negative) << 15 | (exponent + EXPONENT_BIAS) as u128;
        Self(X87::from_bits(top << 64 | u128::from(significand)))
    }

    /// The sum of two values of like size, far from the ends of the range. It is exact in 128 bits
    /// before it is rounded, and several times as fast as the library's.
    #[inline(always)]
    fn add_nearby(self, other: Self) -> Option<Self> {
        let [a, b] = [self, other].map(|it| (it.parts(), it.0.is_negative()));
        let [((large, exponent), is_negative), ((small, lower), is_small_negative)] =
            if (a.0.1, a.0.0) >= (b.0.1, b.0.0) { [a, b] } else { [b, a] };
        if exponent.abs() > 8000 || exponent - lower > 63 {
            return None;
        }
        let (large, small) =
            (u128::from(large) << 63, u128::from(small) << (63 + lower - exponent));
        let sum = if is_negative == is_small_negative { large + small } else { large - small };
        let zeros = sum.leading_zeros();
        let aligned = sum.checked_shl(zeros)?;
        let (kept, dropped) = ((aligned >> 64) as u64, aligned as u64);
        let rounded = kept.checked_add(u64::from(dropped > (1 << 63) - (kept & 1)))?;
        Some(Self::from_parts(is_negative, rounded, exponent + 1 - zeros as i32))
    }

    /// The whole part, if the value is within the range of one.
    pub fn truncated(self) -> Option<i64> {
        let is_in_range = (Self::from(i64::MIN)..=Self::from(i64::MAX)).contains(&self);
        is_in_range.then(|| self.0.to_i128(64).value as i64)
    }

    /// The significand and the power of two whose product is a finite value's magnitude.
    #[inline]
    pub fn parts(self) -> (u64, i32) {
        let bits = self.0.to_bits();
        (bits as u64, ((bits >> 64) as i32 & 0x7fff).max(1) - EXPONENT_BIAS)
    }

    /// Up to 17 digits of a value that is not zero, and the power of ten of the first.
    fn significant_digits(self) -> (u64, i32) {
        let (significand, exponent) = self.parts();
        let zeros = significand.trailing_zeros();
        let (significand, exponent) = (significand >> zeros, exponent + zeros as i32);
        // Halving is multiplying by five and moving the point.
        let (factor, mut all) = (if exponent < 0 { 5 } else { 2 }, FloatText::new());
        write_multiplied(significand, factor, exponent.unsigned_abs(), &mut all);
        let (kept, dropped) = all.split_at(all.len().min(SIGNIFICANT));
        let kept = kept.iter().fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0'));
        let rounds_up = match dropped {
            [b'5', rest @ ..] => kept % 2 == 1 || rest.iter().any(|&digit| digit != b'0'),
            _ => dropped.first() > Some(&b'5'),
        };
        let rounded = kept + u64::from(rounds_up);
        (rounded, rounded.ilog10() as i32 + dropped.len() as i32 + exponent.min(0))
    }
}

impl From<i64> for ExtendedFloat {
    #[inline]
    fn from(value: i64) -> Self {
        Self::from_decimal(value < 0, value.unsigned_abs(), 0)
    }
}

impl From<f64> for ExtendedFloat {
    fn from(value: f64) -> Self {
        Self(Double::from_bits(value.to_bits().into()).convert(&mut false).value)
    }
}

impl Add for ExtendedFloat {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        self.add_nearby(other).unwrap_or_else(|| Self((self.0 + other.0).value))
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
    Some(ExtendedFloat::from_decimal(unsigned.len() < text.len(), digits, fraction.len() as u32).0)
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

/// Write digits whose first has this power of ten, without the zeros at their end.
fn write_general(digits: &str, exponent: i32, text: &mut FloatText) {
    let digits = digits.trim_end_matches('0').as_bytes();
    let is_plain = (-4..SIGNIFICANT as i32).contains(&exponent);
    let whole_digits = if is_plain { exponent + 1 } else { 1 };
    let (whole, fraction) = digits.split_at(digits.len().min(whole_digits.max(0) as usize));
    let zeros = |count: i32| std::iter::repeat_n(b'0', count.max(0) as usize);
    text.extend_from_slice(whole);
    text.extend(zeros(whole_digits.max(1) - whole.len() as i32));
    if !fraction.is_empty() {
        text.push(b'.');
        text.extend(zeros(-whole_digits));
        text.extend_from_slice(fraction);
    }
    if !is_plain {
        text.extend_from_slice(format!("e{exponent:+03}").as_bytes());
    }
}

/// Write `significand × factor^power`, which may have thousands of digits.
fn write_multiplied(significand: u64, factor: u64, mut power: u32, text: &mut FloatText) {
    const BASE: u128 = 10u128.pow(18);
    let mut limbs = SmallVec::<[u64; 8]>::from_slice(&[significand]);
    loop {
        let step = power.min((1u64 << 60).ilog(factor));
        let (multiplier, mut carry) = (u128::from(factor.pow(step)), 0);
        for limb in &mut limbs {
            let product = u128::from(*limb) * multiplier + carry;
            (*limb, carry) = ((product % BASE) as u64, product / BASE);
        }
        while carry > 0 {
            limbs.push((carry % BASE) as u64);
            carry /= BASE;
        }
        power -= step;
        if power == 0 {
            break;
        }
    }
    let mut digits = itoa::Buffer::new();
    text.extend_from_slice(digits.format(limbs.pop().unwrap_or(0)).as_bytes());
    for limb in limbs.into_iter().rev() {
        // The leading one keeps the limb's leading zeros.
        text.extend_from_slice(&digits.format(BASE as u64 + limb).as_bytes()[1..]);
    }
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
    fn the_general_form_has_seventeen_significant_digits() {
        for (given, expected) in [
            ("-0", "-0"),
            ("1200", "1200"),
            ("0.0001", "0.0001"),
            ("-0.00001234", "-1.234e-05"),
            ("99999999999999999.5", "1e+17"),
            ("123456789012345665", "1.2345678901234566e+17"),
            ("0x1p-16445", "3.6451995318824746e-4951"),
        ] {
            let text = ExtendedFloat::parse(given.as_bytes()).unwrap().to_general_text();
            assert_eq!(str::from_utf8(&text), Ok(expected));
        }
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
        fn sums_are_the_librarys(terms in any::<[(bool, u64, u8, u8); 2]>()) {
            // Runs of zeros or ones at the end bring ties and carries.
            let [a, b] = terms.map(|(is_negative, bits, run, exponent)| {
                let run = u64::MAX >> (run % 64);
                let significand = if bits % 2 == 0 { bits & !run } else { bits | run };
                ExtendedFloat::from_parts(is_negative, significand | 1 << 63, i32::from(exponent % 70))
            });
            for b in [b, a, ExtendedFloat(-a.0), ExtendedFloat::ZERO] {
                prop_assert_eq!((a + b).0.to_bits(), (a.0 + b.0).value.to_bits());
            }
        }

        #[test]
        fn the_short_way_reads_what_the_long_way_does(text in r"-?[0-9]{1,9}\.[0-9]{0,10}") {
            let [short, long] = [parse_short_decimal, parse_any].map(|parse| parse(&text).unwrap());
            prop_assert_eq!(short.to_bits(), long.to_bits());
        }
    }
}
