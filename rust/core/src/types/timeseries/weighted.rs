//! The time-weighted average: the area under the lines that join samples, over the time they span.
//!
//! A line from a sample outside the bucket counts up to the bucket's edge. Samples may come in
//! either order of time, so the edges are called the *entry* and the *exit*.

use super::Sample;

/// The fields are those that a file holds for a rule.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Weighted {
    pub area: f64,
    /// The last sample seen, in the bucket or ahead of it.
    pub previous: Sample,
    pub entry: u64,
    pub exit: u64,
    /// The ends of the time that `area` spans.
    pub from: u64,
    pub to: u64,
    /// Whether a sample ahead of the entry was given.
    pub has_lead_in: bool,
    pub count: u64,
}

impl Weighted {
    /// Give the last sample ahead of the bucket, before any in it.
    pub fn lead_in(&mut self, sample: Sample) {
        (self.previous, self.has_lead_in) = (sample, true);
    }

    #[inline]
    pub fn add(&mut self, sample: Sample) {
        if self.count > 0 {
            self.area += trapezoid(self.previous, sample);
        } else if self.has_lead_in {
            self.area += trapezoid(interpolate(self.previous, sample, self.entry), sample);
            self.from = self.entry;
        } else {
            self.from = sample.time;
        }
        (self.previous, self.to, self.count) = (sample, sample.time, self.count.wrapping_add(1));
    }

    /// Give the first sample beyond the bucket, after all those in it.
    pub fn lead_out(&mut self, sample: Sample) {
        self.area += trapezoid(self.previous, interpolate(self.previous, sample, self.exit));
        self.to = self.exit;
    }

    pub fn value(&self) -> f64 {
        match self.to.abs_diff(self.from) {
            0 => self.previous.value,
            span => self.area / span as f64,
        }
    }
}

/// The samples nearest to a stretch of time that has none, the nearer first.
pub struct Surroundings {
    pub before: [Option<Sample>; 2],
    pub after: [Option<Sample>; 2],
}

impl Surroundings {
    /// The average from `start` to `end`. With samples on one side only, the nearest one's value
    /// holds for half of its distance from the next.
    pub fn average(&self, start: u64, end: u64) -> f64 {
        let reaches = |near: Sample, far: Sample, edge: u64| {
            near.time.abs_diff(edge) < near.time.abs_diff(far.time) / 2
        };
        match (self.before, self.after) {
            ([Some(before), _], [Some(after), _]) => {
                let [start, end] = [start, end].map(|time| interpolate(before, after, time).value);
                (start + end) / 2.0
            }
            ([Some(near), Some(far)], _) if reaches(near, far, start) => near.value,
            (_, [Some(near), Some(far)]) if reaches(near, far, end) => near.value,
            _ => f64::NAN,
        }
    }
}

#[inline]
fn trapezoid(one: Sample, other: Sample) -> f64 {
    (one.value + other.value) * one.time.abs_diff(other.time) as f64 / 2.0
}

/// The point at `time` on the line through two samples.
fn interpolate(one: Sample, other: Sample, time: u64) -> Sample {
    let (early, late) = if one.time <= other.time { (one, other) } else { (other, one) };
    let elapsed = (i128::from(time) - i128::from(early.time)) as f64;
    let rise = elapsed * (late.value - early.value) / (late.time - early.time) as f64;
    Sample { time, value: early.value + rise }
}
