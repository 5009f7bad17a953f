//! JSON.NUMINCRBY and its kin.

use super::number::{Cell, Number};
use crate::{Error, Result};

const OVERFLOW: Error = Error::new("ERR numeric overflow");
const NOT_A_NUMBER: Error = Error::new("ERR result is not a number");

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Add,
    Multiply,
    Power,
}

impl Operator {
    /// The new value of a number. `cell` is the type of its array, if that is uniform.
    ///
    /// Two integers give an integer or an error. Only in a uniform array may one exceed `i64::MAX`;
    /// elsewhere such a number counts as a float. In an array of floats the result is rounded to the
    /// array's type, unless it is beyond that type's range.
    pub fn apply(self, number: Number, cell: Option<Cell>, operand: Number) -> Result<Number> {
        let integer = |number: Number| match number {
            Number::Big(_) if cell.is_none() => None,
            _ => number.as_integer(),
        };
        if let Some((left, right)) = integer(number).zip(integer(operand)) {
            let result = self.on_integers(left, right).and_then(Number::from_integer);
            return result.filter(|&result| integer(result).is_some()).ok_or(OVERFLOW);
        }
        let result = self.on_floats(number.as_f64(), operand.as_f64());
        if !result.is_finite() {
            let is_wide_float = matches!(cell, Some(Cell::F32 | Cell::F64));
            return Err(if is_wide_float { OVERFLOW } else { NOT_A_NUMBER });
        }
        let rounded = cell.map(|cell| cell.rounded(result)).filter(|rounded| rounded.is_finite());
        Ok(Number::Float(rounded.unwrap_or(result)))
    }

    fn on_integers(self, left: i128, right: i128) -> Option<i128> {
        match self {
            Self::Add => left.checked_add(right),
            Self::Multiply => left.checked_mul(right),
            Self::Power => left.checked_pow(right.try_into().ok()?),
        }
    }

    fn on_floats(self, left: f64, right: f64) -> f64 {
        match self {
            Self::Add => left + right,
            Self::Multiply => left * right,
            Self::Power => left.powf(right),
        }
    }
}
