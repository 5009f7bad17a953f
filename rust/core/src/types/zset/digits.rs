//! The spelling of a score that only ZSCAN uses.

use crate::codec::numbers::{FloatText, format_float};

/// Seventeen significant digits less trailing zeros, as C's `%.17g` writes them.
pub fn scanned_score(score: f64) -> FloatText {
    if score.is_infinite() || (score.fract() == 0.0 && score.abs() < 1e17) {
        return format_float(score);
    }
    let scientific = format!("{score:.16e}");
    let (mantissa, exponent) = scientific.split_once('e').expect("it has an exponent");
    let exponent: i32 = exponent.parse().expect("the exponent is an integer");
    let trimmed = |digits: &str| digits.trim_end_matches('0').trim_end_matches('.').to_owned();
    let text = match exponent {
        -4..16 => trimmed(&format!("{score:.*}", (16 - exponent) as usize)),
        _ => format!("{}e{exponent:+03}", trimmed(mantissa)),
    };
    FloatText::from_slice(text.as_bytes())
}
