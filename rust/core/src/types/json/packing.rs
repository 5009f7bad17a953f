//! How a run of numbers lies in memory: each in the same few bytes, and always without loss.
//!
//! Doubles that arrive as text seldom need all eight bytes. Prices and rounded vectors have a few
//! decimal places. An embedding was single precision before it was printed, and is now at most a
//! rounding error away from that.

use super::number::{Cell, Number, first};

pub const POWERS_OF_TEN: [f64; 10] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9];
const NEGATIVE_ZERO: i32 = i32::MIN;
const NEAR_SINGLE_CODE: u8 = 16;
const FIRST_DECIMAL_CODE: u8 = 32;
const SIGN: u64 = 1 << 63;
/// The bits of a double's mantissa that a single lacks.
const SURPLUS_BITS: u32 = 29;
/// The bits of 2^-44, less two. [`Packing::NearSingle`] counts from there, and so reaches 2^20.
const LOWEST_NEAR_SINGLE: u64 = ((1023 - 44) << 52) - 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Packing {
    Plain(Cell),
    /// An `i32`, to be divided by ten to this power.
    Decimal(u8),
    /// A sign, six bits of exponent and the 23 of an `f32`'s mantissa. Two more count the doubles
    /// from there to the number, from -2 to 1.
    NearSingle,
}

impl Packing {
    /// Append numbers that `cell` holds, in the smallest packing that holds them all.
    pub fn pack(numbers: &[Number], cell: Cell, out: &mut Vec<u8>) -> Self {
        let start = out.len();
        let mut packing = if cell == Cell::F64 { Self::Decimal(0) } else { Self::Plain(cell) };
        while let Err(misfit) = packing.append(numbers, out) {
            out.truncate(start);
            packing = packing.next_for(misfit);
        }
        packing
    }

    /// Append numbers, up to the first that it does not hold.
    #[inline]
    pub fn append(self, numbers: &[Number], out: &mut Vec<u8>) -> Result<(), Number> {
        let (start, width) = (out.len(), self.width());
        let end = start + numbers.len() * width;
        // Whole words are faster to store than their parts. Each covers the surplus of the last.
        out.resize(end + size_of::<u64>(), 0);
        for (at, &number) in numbers.iter().enumerate() {
            let bits = self.bits(number).ok_or(number)?;
            out[start + at * width..][..size_of::<u64>()].copy_from_slice(&bits.to_le_bytes());
        }
        out.truncate(end);
        Ok(())
    }

    #[inline]
    pub fn width(self) -> usize {
        match self {
            Self::Plain(cell) => cell.width(),
            Self::Decimal(_) | Self::NearSingle => 4,
        }
    }

    /// The number at the start.
    #[inline]
    pub fn read(self, bytes: &[u8]) -> Number {
        match self {
            Self::Plain(cell) => cell.read(bytes),
            Self::Decimal(places) => Number::Float(match i32::from_le_bytes(first(bytes)) {
                NEGATIVE_ZERO => -0.0,
                digits => f64::from(digits) / POWERS_OF_TEN[usize::from(places)],
            }),
            Self::NearSingle => {
                let bits = u64::from(u32::from_le_bytes(first(bytes)));
                let magnitude = match bits & 0x7FFF_FFFF {
                    0 => 0,
                    packed => LOWEST_NEAR_SINGLE + (packed >> 2 << SURPLUS_BITS | packed & 3),
                };
                Number::Float(f64::from_bits(bits << 32 & SIGN | magnitude))
            }
        }
    }

    pub fn read_all(self, bytes: &[u8]) -> impl Iterator<Item = Number> {
        bytes.chunks_exact(self.width()).map(move |bytes| self.read(bytes))
    }

    pub fn code(self) -> u8 {
        match self {
            Self::Plain(cell) => cell as u8,
            Self::NearSingle => NEAR_SINGLE_CODE,
            Self::Decimal(places) => FIRST_DECIMAL_CODE + places,
        }
    }

    #[inline]
    pub fn from_code(code: u8) -> Self {
        match code {
            NEAR_SINGLE_CODE => Self::NearSingle,
            FIRST_DECIMAL_CODE.. => Self::Decimal(code - FIRST_DECIMAL_CODE),
            _ => Self::Plain(Cell::ALL[usize::from(code)]),
        }
    }

    #[inline(always)]
    fn bits(self, number: Number) -> Option<u64> {
        match (self, number) {
            (Self::Plain(cell), _) => cell.holds(number).then(|| cell.bits(number)),
            (Self::Decimal(places), Number::Float(float)) => {
                if float.to_bits() == (-0.0_f64).to_bits() {
                    return Some(NEGATIVE_ZERO as u64);
                }
                let scale = POWERS_OF_TEN[usize::from(places)];
                let digits = (float * scale + 0.5_f64.copysign(float)) as i32;
                let is_exact = digits != NEGATIVE_ZERO && f64::from(digits) / scale == float;
                is_exact.then_some(digits as u64)
            }
            (Self::NearSingle, Number::Float(float)) => {
                let sign = (float.to_bits() & SIGN) >> 32;
                if float == 0.0 {
                    return Some(sign);
                }
                let above = float.abs().to_bits().wrapping_sub(LOWEST_NEAR_SINGLE);
                let (single, distance) = (above >> SURPLUS_BITS, above % (1 << SURPLUS_BITS));
                let fits = (1..1 << 29).contains(&single) && distance < 4;
                fits.then_some(sign | single << 2 | distance)
            }
            _ => None,
        }
    }

    /// What to try once this has failed on a double.
    fn next_for(self, misfit: Number) -> Self {
        assert!(!matches!(self, Self::Plain(_)), "a cell holds every number of its array");
        let Self::Decimal(places) = self else { return Self::Plain(Cell::F64) };
        let finer = (places + 1..POWERS_OF_TEN.len() as u8).map(Self::Decimal);
        let mut candidates = finer.chain([Self::NearSingle]);
        candidates.find(|next| next.bits(misfit).is_some()).unwrap_or(Self::Plain(Cell::F64))
    }
}
