//! Integers and doubles, spelt as Redis reads and writes them.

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
    let value: f64 = str::from_utf8(text).ok()?.parse().ok()?;
    let mut mantissa = text.iter().take_while(|byte| !byte.eq_ignore_ascii_case(&b'e'));
    let out_of_range =
        (value.is_infinite() || value == 0.0) && mantissa.any(|byte| matches!(byte, b'1'..=b'9'));
    (!value.is_nan() && !out_of_range).then_some(value)
}

/// The text of a double, on the stack.
pub type FloatText = smallvec::SmallVec<[u8; 32]>;

/// Write a double with the few digits that read back as the same value.
pub fn format_float(value: f64) -> FloatText {
    const LARGEST_PLAIN: f64 = (i64::MAX / 2) as f64;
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
    } else if magnitude <= LARGEST_PLAIN && magnitude as i64 as f64 == magnitude {
        text.extend_from_slice(itoa::Buffer::new().format(magnitude as i64).as_bytes());
    } else {
        let (digits, scale) = significant_digits(magnitude);
        place_point(&digits, scale, &mut text);
    }
    text
}

/// Digits and a scale such that `magnitude` is `digits × 10^scale`.
fn significant_digits(magnitude: f64) -> (FloatText, i32) {
    let mut buffer = dtoa::Buffer::new();
    let printed = buffer.format_finite(magnitude);
    let (mantissa, exponent) = printed.split_once('e').unwrap_or((printed, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mut scale = exponent.parse::<i32>().unwrap_or(0) - fraction.len() as i32;
    let mut digits: FloatText =
        whole.bytes().chain(fraction.bytes()).skip_while(|&digit| digit == b'0').collect();
    while digits.last() == Some(&b'0') {
        digits.pop();
        scale += 1;
    }
    (digits, scale)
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

    proptest! {
        #![proptest_config(crate::testing::seeded(2000))]

        #[test]
        fn doubles_read_back(value in any::<f64>()) {
            prop_assert_eq!(parse_float(&format_float(value)), Some(value));
        }
    }
}
