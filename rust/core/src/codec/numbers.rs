//! Integers and doubles, spelt as Redis reads and writes them.

use rustc_apfloat::Float;
use rustc_apfloat::ieee::Double;

use super::grisu;

/// Read an integer in its one canonical spelling: no plus sign, space or leading zero.
#[inline]
pub fn parse_int(text: &[u8]) -> Option<i64> {
    let (negative, digits) = match text {
        [b'0'] => return Some(0),
        [b'-', b'1'..=b'9', ..] => (true, &text[1..]),
        [b'1'..=b'9', ..] => (false, text),
        _ => return None,
    };
    // Nineteen digits cannot overflow a u64, and twenty cannot fit an i64.
    if digits.len() > 19 {
        return None;
    }
    let magnitude = digits.iter().try_fold(0u64, |sum, byte| {
        byte.is_ascii_digit().then(|| sum * 10 + u64::from(byte - b'0'))
    })?;
    if negative { 0i64.checked_sub_unsigned(magnitude) } else { magnitude.try_into().ok() }
}

/// Read a double. NaN is refused, and so is a number too large or too small to hold.
pub fn parse_float(text: &[u8]) -> Option<f64> {
    let text = str::from_utf8(text).ok()?;
    let Ok(value) = text.parse::<f64>() else {
        return parse_hexadecimal::<Double>(text)
            .map(|value| f64::from_bits(value.to_bits() as u64));
    };
    (!value.is_nan() && !is_out_of_range(text, value.is_infinite() || value == 0.0))
        .then_some(value)
}

/// Whether a decimal came out as zero or infinity only because it could not be held.
#[inline]
pub(super) fn is_out_of_range(text: &str, is_zero_or_infinite: bool) -> bool {
    let mut mantissa = text.bytes().take_while(|byte| !byte.eq_ignore_ascii_case(&b'e'));
    is_zero_or_infinite && mantissa.any(|byte| matches!(byte, b'1'..=b'9'))
}

/// Read a float as C writes it in base 16, such as `0x1.8p3`, if it is in range.
#[cold]
pub(super) fn parse_hexadecimal<F: Float>(text: &str) -> Option<F> {
    let (mantissa, exponent) = text.split_once(['p', 'P']).unwrap_or((text, "0"));
    let unsigned = mantissa.strip_prefix(['+', '-']).unwrap_or(mantissa);
    let digits = unsigned.strip_prefix("0x").or(unsigned.strip_prefix("0X"))?.replacen('.', "", 1);
    if digits.is_empty() || !digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        return None;
    }
    let value: F = format!("{mantissa}p{}", exponent.parse::<i16>().ok()?).parse().ok()?;
    (value.is_finite_non_zero() || digits.bytes().all(|digit| digit == b'0')).then_some(value)
}

/// The text of a double, on the stack.
pub type FloatText = smallvec::SmallVec<[u8; 32]>;

/// Write a double with the few digits that read back as the same value.
pub fn format_float(value: f64) -> FloatText {
    format_with_plain_integers_up_to((i64::MAX / 2) as f64, value)
}

/// The same, except that a round integer may get an exponent too, as in `5e+9`.
pub fn format_float_briefly(value: f64) -> FloatText {
    format_with_plain_integers_up_to(0.0, value)
}

#[inline]
fn format_with_plain_integers_up_to(largest_plain: f64, value: f64) -> FloatText {
    let mut text = FloatText::new();
    if value.is_nan() {
        return FloatText::from_slice(b"nan");
    }
    if value.is_sign_negative() {
        text.push(b'-');
    }
    let magnitude = value.abs();
    if magnitude.is_infinite() {
        text.extend_from_slice(b"inf");
    } else if magnitude <= largest_plain && magnitude as i64 as f64 == magnitude {
        text.extend_from_slice(itoa::Buffer::new().format(magnitude as i64).as_bytes());
    } else {
        let (digits, scale) = grisu::digits_and_scale(magnitude);
        place_point(itoa::Buffer::new().format(digits).as_bytes(), scale, &mut text);
    }
    text
}

fn place_point(digits: &[u8], scale: i32, text: &mut FloatText) {
    let zeros = |count: i32| std::iter::repeat_n(b'0', count.max(0) as usize);
    let whole_digits = digits.len() as i32 + scale;
    let exponent = whole_digits - 1;
    if (0..8).contains(&scale) {
        text.extend_from_slice(digits);
        text.extend(zeros(scale));
    } else if scale < 0 && (scale > -7 || exponent.abs() < 4) {
        let (whole, fraction) = digits.split_at(whole_digits.max(0) as usize);
        text.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
        text.push(b'.');
        text.extend(zeros(-whole_digits));
        text.extend_from_slice(fraction);
    } else {
        text.push(digits[0]);
        if digits.len() > 1 {
            text.push(b'.');
            text.extend_from_slice(&digits[1..]);
        }
        text.extend_from_slice(if exponent < 0 { b"e-" } else { b"e+" });
        text.extend_from_slice(itoa::Buffer::new().format(exponent.abs()).as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn integers_have_one_spelling() {
        assert_eq!(parse_int(b"-9223372036854775808"), Some(i64::MIN));
        for text in ["", "-", "-0", "+1", "01", " 1", "1 ", "9223372036854775808"] {
            assert_eq!(parse_int(text.as_bytes()), None, "{text:?}");
        }
    }

    #[test]
    fn digits_at_the_very_end_of_the_interval_are_not_enough_for_redis() {
        assert_eq!(*format_float(11.189025), *b"11.189025000000001");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(2000))]

        #[test]
        fn doubles_read_back(value in any::<f64>()) {
            prop_assert_eq!(parse_float(&format_float(value)), Some(value));
        }
    }
}
