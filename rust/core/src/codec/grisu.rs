//! Grisu2, from Florian Loitsch, "Printing Floating-Point Numbers Quickly and Accurately with
//! Integers" (2010).
//!
//! Its digits always read back as the same double, but about one time in a thousand they are not
//! the shortest or the nearest. Redis prints these digits, so a library that does better will not do.

use std::sync::OnceLock;

use rustc_apfloat::Float;
use rustc_apfloat::ieee::X87DoubleExtended;

const FIRST_POWER: i32 = -348;
const POWER_STEP: i32 = 8;
/// A scaled number has at most this many bits after its point, which leaves room for one digit.
const MOST_FRACTION_BITS: i32 = 60;

/// Digits and a scale such that a positive, finite `magnitude` is `digits × 10^scale`.
pub fn digits_and_scale(magnitude: f64) -> (u64, i32) {
    let (fraction, biased) = (magnitude.to_bits() & ((1 << 52) - 1), magnitude.to_bits() >> 52);
    let significand = fraction | (u64::from(biased > 0) << 52);
    // In quarters of the last place, the midpoints with both neighbours are whole numbers. The
    // neighbour below a power of two is half as far away.
    let value = significand << 2;
    let (lower, upper) = (value - if significand == 1 << 52 { 1 } else { 2 }, value + 2);
    let unused = upper.leading_zeros();
    let exponent = biased.max(1) as i32 - 1075 - 2 - unused as i32;

    let (decimal, power, binary) = power_of_ten(-MOST_FRACTION_BITS - 64 - exponent);
    let [lower, value, upper] = [lower, value, upper].map(|number| {
        ((u128::from(number << unused) * u128::from(power) + (1 << 63)) >> 64) as u64
    });
    // Each product may be off by one, so the interval is narrowed to be safe.
    let (digits, scale) = shortest_within(lower + 1, value, upper - 1, -(exponent + binary + 64));
    (digits, scale - decimal)
}

/// The first of every eighth power of ten whose binary exponent is at least `least`, as
/// `(decimal exponent, 64-bit significand, binary exponent)`.
fn power_of_ten(least: i32) -> (i32, u64, i32) {
    static SIGNIFICANDS: [OnceLock<u64>; 87] = [const { OnceLock::new() }; 87];
    let smallest = (f64::from(least + 63) * std::f64::consts::LOG10_2).ceil() as i32;
    let index = (smallest - FIRST_POWER + POWER_STEP - 1) / POWER_STEP;
    let decimal = FIRST_POWER + index * POWER_STEP;
    let significand = SIGNIFICANDS[index as usize].get_or_init(|| {
        let power: X87DoubleExtended = format!("1e{decimal}").parse().expect("a plain decimal");
        power.to_bits() as u64
    });
    (decimal, *significand, (f64::from(decimal) * std::f64::consts::LOG2_10).floor() as i32 - 63)
}

/// The fewest leading digits of `upper` that stay above `lower`, moved towards `value`. All three
/// have `point` bits after the point.
fn shortest_within(lower: u64, value: u64, upper: u64, point: i32) -> (u64, i32) {
    let (mut width, mut excess) = (upper - lower, upper - value);
    let mut scale = (upper >> point).ilog10() as i32;
    // What the last digit is worth, and what `upper` has beyond the digits so far.
    let mut unit = 10u64.pow(scale as u32) << point;
    let (mut digits, mut rest) = (upper / unit, upper % unit);
    while rest > width && scale > 0 {
        (unit, scale) = (unit / 10, scale - 1);
        (digits, rest) = (digits * 10 + rest / unit, rest % unit);
    }
    // Past the point, Redis takes one more digit if these fall on the very end of the interval.
    while rest > width || (rest == width && scale < 0) {
        (rest, width, excess, scale) = (rest * 10, width * 10, excess * 10, scale - 1);
        (digits, rest) = (digits * 10 + (rest >> point), rest & (unit - 1));
    }
    while rest < excess && width - rest >= unit && (rest + unit).abs_diff(excess) < excess - rest {
        (digits, rest) = (digits - 1, rest + unit);
    }
    (digits, scale)
}
