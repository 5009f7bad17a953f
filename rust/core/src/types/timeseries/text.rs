//! The values of samples, spelt as RedisTimeSeries reads and writes them.

use crate::codec::numbers::FloatText;

/// Below this, the next double is less than one away.
const LARGEST_WITH_FRACTIONS: f64 = (1u64 << 52) as f64;

/// Read a finite number in JSON's grammar, or `nan`.
#[inline]
pub fn parse_value(text: &[u8]) -> Option<f64> {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    let digits = unsigned.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let is_well_formed = match unsigned.split_at(digits) {
        ([], _) => {
            let word = text.strip_prefix(b"+").unwrap_or(unsigned);
            return word.eq_ignore_ascii_case(b"nan").then_some(f64::NAN);
        }
        ([b'0', _, ..], _) => false,
        (_, [b'.', fraction @ ..]) => fraction.first().is_some_and(u8::is_ascii_digit),
        _ => true,
    };
    let value = str::from_utf8(text).ok()?.parse::<f64>().ok()?;
    (is_well_formed && value.is_finite()).then_some(value)
}

/// Give `write` the shortest digits that read back as the same value, as a RESP2 reply has them:
/// `12.5`, but `1.25E-1` and `1E17`.
#[inline]
pub fn format_value(value: f64, write: impl FnOnce(&[u8])) {
    if !(1.0..LARGEST_WITH_FRACTIONS).contains(&value.abs()) {
        write(&format_rare(value));
    } else if value as i64 as f64 == value {
        write(itoa::Buffer::new().format(value as i64).as_bytes());
    } else {
        write(zmij::Buffer::new().format_finite(value).as_bytes());
    }
}

/// For all but the magnitudes from 1 up to [`LARGEST_WITH_FRACTIONS`].
fn format_rare(value: f64) -> FloatText {
    if value.is_nan() {
        return FloatText::from_slice(b"NaN");
    }
    let mut text = FloatText::from_slice(if value.is_sign_negative() { b"-" } else { b"" });
    if value == 0.0 || value.is_infinite() {
        text.extend_from_slice(if value == 0.0 { b"0" } else { b"Infinity" });
        return text;
    }
    let (digits, exponent) = digits_and_exponent(value.abs());
    let is_whole_to_its_last_digit = exponent == digits.len() as i32 - 1;
    text.push(digits[0]);
    if digits.len() > 1 && !is_whole_to_its_last_digit {
        text.push(b'.');
    }
    text.extend_from_slice(&digits[1..]);
    if !is_whole_to_its_last_digit {
        text.push(b'E');
        text.extend_from_slice(itoa::Buffer::new().format(exponent).as_bytes());
    }
    text
}

/// The significant digits of a positive number, and the power of ten that the first stands for.
fn digits_and_exponent(magnitude: f64) -> (FloatText, i32) {
    let mut buffer = zmij::Buffer::new();
    let shortest = buffer.format_finite(magnitude);
    let (mantissa, exponent) = shortest.split_once('e').unwrap_or((shortest, "0"));
    let whole_digits = mantissa.bytes().take_while(|&byte| byte != b'.').count();
    let all = mantissa.bytes().filter(|&byte| byte != b'.');
    let zeros = all.clone().take_while(|&digit| digit == b'0').count();
    let mut digits: FloatText = all.skip(zeros).collect();
    while digits.last() == Some(&b'0') {
        digits.pop();
    }
    let exponent: i32 = exponent.parse().expect("zmij writes an integer there");
    (digits, exponent + whole_digits as i32 - zeros as i32 - 1)
}
