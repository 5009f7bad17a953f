//! The improved estimator of Otmar Ertl, "New cardinality estimation algorithms for HyperLogLog
//! sketches" (2017), which needs no table of corrections for small or large counts.

use std::f64::consts::LN_2;

use super::{INDEX_BITS, REGISTERS};

/// The rank of a hash that has no set bit outside its index.
const SATURATED: usize = 64 - INDEX_BITS as usize + 1;

/// The number of distinct items, given how many registers hold each rank.
pub fn cardinality(histogram: &[u32; 64]) -> u64 {
    let m = REGISTERS as f64;
    let share = |rank: usize| f64::from(histogram[rank]) / m;
    let ordinary = histogram[1..SATURATED].iter();
    let sum = ordinary.rfold(m * tau(1.0 - share(SATURATED)), |sum, &n| (sum + f64::from(n)) / 2.0);
    let estimate = 0.5 / LN_2 * m * m / (sum + m * sigma(share(0)));
    estimate.round() as i64 as u64
}

/// Stands in for the empty registers: `x + Σ x^(2^k) 2^(k-1)`.
fn sigma(x: f64) -> f64 {
    if x == 1.0 {
        return f64::INFINITY;
    }
    let terms =
        std::iter::successors(Some((x * x, 1.0)), |(power, w)| Some((power * power, w * 2.0)));
    converge(x, terms.map(|(power, weight)| power * weight))
}

/// Stands in for the saturated registers: `(1 - x - Σ (1 - x^(2^-k))² 2^-k) / 3`.
fn tau(x: f64) -> f64 {
    if x == 0.0 || x == 1.0 {
        return 0.0;
    }
    let terms =
        std::iter::successors(Some((x.sqrt(), 0.5)), |(root, w)| Some((root.sqrt(), w / 2.0)));
    converge(1.0 - x, terms.map(|(root, weight)| -(1.0 - root).powi(2) * weight)) / 3.0
}

/// Add terms until one no longer changes the sum.
fn converge(mut sum: f64, terms: impl Iterator<Item = f64>) -> f64 {
    for term in terms {
        if sum + term == sum {
            break;
        }
        sum += term;
    }
    sum
}
