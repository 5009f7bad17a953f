//! Numbers, and the machine types of uniform arrays.

use std::cmp::Ordering;

use half::{bf16, f16};

/// A number keeps the kind that it was written as, so `1.0` is not `1`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Number {
    Int(i64),
    /// An integer above `i64::MAX`.
    Big(u64),
    /// Always finite.
    Float(f64),
}

impl Number {
    #[inline]
    pub fn from_integer(integer: i128) -> Option<Self> {
        i64::try_from(integer).map(Self::Int).or(u64::try_from(integer).map(Self::Big)).ok()
    }

    #[inline]
    pub fn as_integer(self) -> Option<i128> {
        match self {
            Self::Int(integer) => Some(integer.into()),
            Self::Big(integer) => Some(integer.into()),
            Self::Float(_) => None,
        }
    }

    /// The nearest double.
    #[inline]
    pub fn as_f64(self) -> f64 {
        match self {
            Self::Int(integer) => integer as f64,
            Self::Big(integer) => integer as f64,
            Self::Float(float) => float,
        }
    }

    /// The order that filters use, which is exact only between two `Int`s.
    #[inline]
    pub(super) fn order(self, other: Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Int(left), Self::Int(right)) => Some(left.cmp(&right)),
            _ => self.as_f64().partial_cmp(&other.as_f64()),
        }
    }

    /// Whether the two are the same point on the number line.
    pub(super) fn is_exactly(self, other: Self) -> bool {
        let whole = |number: Self| number.as_integer().unwrap_or(number.as_f64() as i128);
        self.as_f64() == other.as_f64() && whole(self) == whole(other)
    }
}

impl From<u64> for Number {
    #[inline]
    fn from(integer: u64) -> Self {
        i64::try_from(integer).map_or(Self::Big(integer), Self::Int)
    }
}

/// The type of every element of a *uniform* array: one of only integers, or only floats.
///
/// Clients can tell which it is, since elements are printed and rounded at its precision. So it is
/// chosen as Redis chooses it, and is apart from the [`Packing`](super::packing::Packing) in memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cell {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F16,
    BF16,
    F32,
    F64,
}

impl Cell {
    pub(super) const ALL: [Self; 12] = {
        use Cell::*;
        [I8, U8, I16, U16, I32, U32, I64, U64, F16, BF16, F32, F64]
    };

    #[inline]
    pub(super) fn width(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::BF16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    #[inline]
    pub(super) fn is_float(self) -> bool {
        self >= Self::F16
    }

    #[inline]
    fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Whether it holds the number exactly, and as the same kind.
    #[inline]
    pub(super) fn holds(self, number: Number) -> bool {
        let spare_bits = 64 - 8 * self.width();
        match number {
            Number::Float(float) => self.is_float() && self.rounded(float) == float,
            Number::Big(_) => self == Self::U64,
            Number::Int(_) if self.is_float() => false,
            Number::Int(int) if self.is_signed() => int << spare_bits >> spare_bits == int,
            Number::Int(int) => int >= 0 && int as u64 <= u64::MAX >> spare_bits,
        }
    }

    /// The nearest value of a float type, which is infinite if there is none.
    #[inline]
    pub(super) fn rounded(self, float: f64) -> f64 {
        match self {
            Self::F16 => f16::from_f32(float as f32).to_f64(),
            Self::BF16 => bf16::from_f64(float).to_f64(),
            Self::F32 => f64::from(float as f32),
            _ => float,
        }
    }

    pub(super) fn narrowest(number: Number) -> Self {
        Self::ALL.into_iter().find(|cell| cell.holds(number)).unwrap_or(Self::F64)
    }

    /// The type of an array once it has this number too. `None` if it is then no longer uniform.
    #[inline]
    pub(super) fn admitting(self, number: Number) -> Option<Self> {
        if self.holds(number) { Some(self) } else { self.joined(Self::narrowest(number)) }
    }

    /// The narrowest type that holds every value of both.
    fn joined(self, other: Self) -> Option<Self> {
        let covers = |wide: Self, narrow: Self| {
            let keeps_sign = wide.is_signed() || !narrow.is_signed();
            let is_wider = wide.width() > narrow.width();
            wide == narrow || (wide.is_float() == narrow.is_float() && is_wider && keeps_sign)
        };
        let is_signed = self.is_signed() || other.is_signed();
        let mut candidates = Self::ALL.into_iter().filter(|cell| cell.is_signed() == is_signed);
        candidates.find(|&cell| covers(cell, self) && covers(cell, other))
    }

    /// The number that [`Self::width`] little-endian bytes at the start stand for.
    #[inline]
    pub(super) fn read(self, bytes: &[u8]) -> Number {
        match self {
            Self::I8 => Number::Int(i8::from_le_bytes(first(bytes)).into()),
            Self::U8 => Number::Int(bytes[0].into()),
            Self::I16 => Number::Int(i16::from_le_bytes(first(bytes)).into()),
            Self::U16 => Number::Int(u16::from_le_bytes(first(bytes)).into()),
            Self::I32 => Number::Int(i32::from_le_bytes(first(bytes)).into()),
            Self::U32 => Number::Int(u32::from_le_bytes(first(bytes)).into()),
            Self::I64 => Number::Int(i64::from_le_bytes(first(bytes))),
            Self::U64 => u64::from_le_bytes(first(bytes)).into(),
            Self::F16 => Number::Float(f16::from_le_bytes(first(bytes)).to_f64()),
            Self::BF16 => Number::Float(bf16::from_le_bytes(first(bytes)).to_f64()),
            Self::F32 => Number::Float(f32::from_le_bytes(first(bytes)).into()),
            Self::F64 => Number::Float(f64::from_le_bytes(first(bytes))),
        }
    }

    /// The bits of a number that it holds, in the low [`Self::width`] bytes.
    #[inline]
    pub(super) fn bits(self, number: Number) -> u64 {
        match (self, number) {
            (_, Number::Int(integer)) => integer as u64,
            (_, Number::Big(integer)) => integer,
            (Self::F16, Number::Float(float)) => f16::from_f32(float as f32).to_bits().into(),
            (Self::BF16, Number::Float(float)) => bf16::from_f32(float as f32).to_bits().into(),
            (Self::F32, Number::Float(float)) => (float as f32).to_bits().into(),
            (_, Number::Float(float)) => float.to_bits(),
        }
    }
}

#[inline]
pub(super) fn first<const N: usize>(bytes: &[u8]) -> [u8; N] {
    *bytes.first_chunk().expect("a stored number is whole")
}
