//! The ways to sum up the samples of a bucket.
//!
//! An open bucket's [`Accumulator`] is saved with its rule, so each keeps the running figures that
//! RedisTimeSeries's files hold, and combines them in the order that gives the same last digit.

use rustc_apfloat::ieee::{Double, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert};

use super::Sample;
use super::weighted::Weighted;

/// The numbers are those that files hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Aggregator {
    Min = 1,
    Max,
    Sum,
    Avg,
    Count,
    First,
    Last,
    Range,
    StdP,
    StdS,
    VarP,
    VarS,
    Twa,
    CountNan,
    CountAll,
}

use Aggregator::*;

const ALL: [(Aggregator, &str); 15] = [
    (Min, "min"),
    (Max, "max"),
    (Sum, "sum"),
    (Avg, "avg"),
    (Count, "count"),
    (First, "first"),
    (Last, "last"),
    (Range, "range"),
    (StdP, "std.p"),
    (StdS, "std.s"),
    (VarP, "var.p"),
    (VarS, "var.s"),
    (Twa, "twa"),
    (CountNan, "countnan"),
    (CountAll, "countall"),
];

impl Aggregator {
    pub fn numbered(number: u64) -> Option<Self> {
        ALL.into_iter().map(|row| row.0).find(|&aggregator| aggregator as u64 == number)
    }

    pub fn named(name: &str) -> Option<Self> {
        ALL.into_iter().find(|row| row.1 == name).map(|row| row.0)
    }

    pub fn name(self) -> &'static str {
        ALL[self as usize - 1].1
    }

    pub fn is_count(self) -> bool {
        matches!(self, Count | CountNan | CountAll)
    }

    /// Whether a sample with this value takes part. NaN stands for a reading that is missing.
    #[inline]
    pub fn takes(self, value: f64) -> bool {
        self == CountAll || value.is_nan() == (self == CountNan)
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Figures {
    /// A sum, a count, or the last value.
    Single(f64),
    First(Option<f64>),
    /// Once the sum would overflow, `total` is the mean instead.
    Mean {
        total: f64,
        count: f64,
        has_overflowed: bool,
    },
    Extremes {
        min: f64,
        max: f64,
    },
    Moments {
        sum: f64,
        squares: f64,
        count: u64,
    },
    Weighted(Weighted),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Accumulator {
    pub aggregator: Aggregator,
    pub figures: Figures,
    /// Whether the bucket has had a sample that takes part.
    pub has_samples: bool,
}

impl Accumulator {
    pub fn new(aggregator: Aggregator) -> Self {
        let figures = match aggregator {
            Sum | Count | CountNan | CountAll => Figures::Single(0.0),
            Last => Figures::Single(f64::NAN),
            First => Figures::First(None),
            Avg => Figures::Mean { total: 0.0, count: 0.0, has_overflowed: false },
            Min | Max | Range => Figures::Extremes { min: f64::MAX, max: f64::MIN },
            StdP | StdS | VarP | VarS => Figures::Moments { sum: 0.0, squares: 0.0, count: 0 },
            Twa => Figures::Weighted(Weighted::default()),
        };
        Self { aggregator, figures, has_samples: false }
    }

    /// The last value stays, since it holds until there is a new one. A time-weighted average keeps
    /// it too, as the start of a line.
    pub fn start_next_bucket(&mut self) {
        let ended = std::mem::replace(self, Self::new(self.aggregator));
        match (ended.figures, &mut self.figures) {
            (last, figures) if ended.aggregator == Last => *figures = last,
            (Figures::Weighted(Weighted { previous, .. }), Figures::Weighted(weighted))
                if ended.has_samples && !previous.value.is_nan() =>
            {
                weighted.lead_in(previous);
            }
            _ => {}
        }
    }

    /// Give the first sample beyond the bucket, which only a time-weighted average needs.
    pub fn lead_out(&mut self, sample: Sample) {
        if let Some(weighted) = self.weighted().filter(|_| !sample.value.is_nan()) {
            weighted.lead_out(sample);
        }
    }

    pub fn weighted(&mut self) -> Option<&mut Weighted> {
        if let Figures::Weighted(weighted) = &mut self.figures { Some(weighted) } else { None }
    }

    /// Take in those of the samples that take part.
    #[inline]
    pub fn add(&mut self, samples: &[Sample]) {
        let aggregator = self.aggregator;
        self.has_samples = self.has_samples || samples.iter().any(|it| aggregator.takes(it.value));
        match aggregator {
            CountAll => self.fold(samples.iter().copied()),
            CountNan => self.fold(samples.iter().copied().filter(|it| it.value.is_nan())),
            _ => self.fold(samples.iter().copied().filter(|it| !it.value.is_nan())),
        }
    }

    /// Take in every one of the samples.
    #[inline]
    pub fn fold(&mut self, mut samples: impl Iterator<Item = Sample>) {
        let aggregator = self.aggregator;
        match &mut self.figures {
            Figures::Single(single) => {
                *single = match aggregator {
                    Sum => samples.fold(*single, |sum, sample| sum + sample.value),
                    Last => samples.last().map_or(*single, |sample| sample.value),
                    _ => *single + samples.count() as f64,
                };
            }
            Figures::First(first) => *first = first.or(samples.next().map(|sample| sample.value)),
            Figures::Mean { total, count, has_overflowed } => {
                (*total, *count, *has_overflowed) =
                    samples.fold((*total, *count, *has_overflowed), add_to_mean);
            }
            Figures::Extremes { min, max } => {
                let (keeps_min, keeps_max) = (aggregator != Max, aggregator != Min);
                (*min, *max) = samples.fold((*min, *max), |(min, max), Sample { value, .. }| {
                    let min = if keeps_min && value < min { value } else { min };
                    (min, if keeps_max && value > max { value } else { max })
                });
            }
            Figures::Moments { sum, squares, count } => {
                let add = |(sum, squares, count): (f64, f64, u64), Sample { value, .. }| {
                    (sum + value, squares + value * value, count.wrapping_add(1))
                };
                (*sum, *squares, *count) = samples.fold((*sum, *squares, *count), add);
            }
            Figures::Weighted(weighted) => samples.for_each(|sample| weighted.add(sample)),
        }
    }

    /// Whether it would divide by a count of zero.
    pub fn is_undefined(&self) -> bool {
        matches!(self.figures, Figures::Mean { count: 0.0, .. } | Figures::Moments { count: 0, .. })
    }

    pub fn value(&self) -> f64 {
        match self.figures {
            Figures::Single(single) => single,
            Figures::First(first) => first.unwrap_or(0.0),
            Figures::Mean { total, has_overflowed: true, .. } => total,
            Figures::Mean { total, count, .. } => total / count,
            Figures::Extremes { min, max } => match self.aggregator {
                Min => min,
                Max => max,
                _ => max - min,
            },
            Figures::Moments { sum, squares, count } => {
                let variance =
                    variance(sum, squares, count, matches!(self.aggregator, StdS | VarS));
                if matches!(self.aggregator, StdP | StdS) { variance.sqrt() } else { variance }
            }
            Figures::Weighted(weighted) => weighted.value(),
        }
    }

    /// What a bucket with no samples reports: a sum or a count of zero, the last value, or NaN.
    pub fn value_if_empty(&self) -> f64 {
        if let Figures::Single(single) = self.figures { single } else { f64::NAN }
    }
}

#[inline(always)]
fn add_to_mean(figures: (f64, f64, bool), Sample { value, .. }: Sample) -> (f64, f64, bool) {
    let (total, count, has_overflowed) = figures;
    if has_overflowed || (total.abs() > f64::MAX - value.abs() && (total < 0.0) == (value < 0.0)) {
        let weight = if has_overflowed { count } else { 1.0 };
        return (wide_mean(total, weight, value, count + 1.0), count + 1.0, true);
    }
    (total + value, count + 1.0, false)
}

/// `(total * weight + value) / count`, in an order and at a precision that cannot overflow.
#[cold]
fn wide_mean(total: f64, weight: f64, value: f64, count: f64) -> f64 {
    let [total, weight, value, count] = [total, weight, value, count].map(|number| {
        let wide: X87DoubleExtended =
            Double::from_bits(number.to_bits().into()).convert(&mut false).value;
        wide
    });
    let mean = (((total / count).value * weight).value + (value / count).value).value;
    let narrow: Double = mean.convert(&mut false).value;
    f64::from_bits(narrow.to_bits() as u64)
}

fn variance(sum: f64, squares: f64, count: u64, is_of_a_sample: bool) -> f64 {
    if count <= u64::from(is_of_a_sample) {
        return 0.0;
    }
    let (count, mean) = (count as f64, sum / count as f64);
    let of_population = (squares - 2.0 * sum * sum / count + mean * mean * count) / count;
    if is_of_a_sample { of_population * count / (count - 1.0) } else { of_population }
}
