//! A number such as `-12.50`, in 62 bits from which its text comes back exactly.

use crate::codec::numbers::FloatText;

const MOST_PLACES: u64 = 23;
/// Seventeen digits tell any two doubles apart.
const DIGITS_LIMIT: u64 = 10u64.pow(17);

/// `(digits × 23 + places − 1) × 2`, plus one if it has a minus sign.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Decimal(pub(super) u64);

impl Decimal {
    /// Takes digits on both sides of a point, with no zero that leads the whole part.
    #[inline]
    pub fn parse(text: &[u8]) -> Option<Self> {
        let unsigned = text.strip_prefix(b"-").unwrap_or(text);
        if !matches!(unsigned, [b'0', b'.', _, ..] | [b'1'..=b'9', _, _, ..]) {
            return None;
        }
        let point = unsigned.iter().take(17).position(|&byte| byte == b'.')?;
        let (whole, fraction) = (&unsigned[..point], &unsigned[point + 1..]);
        let places = Some(fraction.len() as u64).filter(|len| (1..=MOST_PLACES).contains(len))?;
        let digits = whole.iter().chain(fraction).try_fold(0, |sum, byte| {
            let sum = byte.is_ascii_digit().then(|| sum * 10 + u64::from(byte - b'0'))?;
            (sum < DIGITS_LIMIT).then_some(sum)
        })?;
        Some(Self(
            (digits * MOST_PLACES + places - 1) << 1 | u64::from(unsigned.len() < text.len()),
        ))
    }

    #[inline]
    pub fn is_negative(self) -> bool {
        self.0 & 1 == 1
    }

    /// All the digits, without the point.
    #[inline]
    pub fn digits(self) -> u64 {
        (self.0 >> 1) / MOST_PLACES
    }

    #[inline]
    pub fn places(self) -> u32 {
        ((self.0 >> 1) % MOST_PLACES) as u32 + 1
    }

    #[inline]
    pub fn text(self) -> FloatText {
        let (mut text, mut rest) = ([b'0'; 32], self.digits());
        let point = text.len() - 1 - self.places() as usize;
        let mut start = text.len();
        text[point] = b'.';
        while rest > 0 {
            start -= 1 + usize::from(start - 1 == point);
            text[start] += (rest % 10) as u8;
            rest /= 10;
        }
        start = start.min(point - 1);
        if self.is_negative() {
            start -= 1;
            text[start] = b'-';
        }
        FloatText::from_slice(&text[start..])
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_widest_fits_62_bits() {
        let widest = Decimal::parse(b"-0.00000099999999999999999").unwrap();
        assert_eq!((widest.0 >> 62, widest.places()), (0, 23));
        for text in ["1", "1.", ".5", "01.5", "+1.5", "1.5.", "1.5e3", "1.00000000000000000"] {
            assert_eq!(Decimal::parse(text.as_bytes()), None, "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(2000))]

        #[test]
        fn the_text_comes_back(text in r"-?((0|[1-9][0-9]{0,7})\.[0-9]{1,9}|0\.0{6}[0-9]{0,17})") {
            prop_assert_eq!(&*Decimal::parse(text.as_bytes()).unwrap().text(), text.as_bytes());
        }
    }
}
