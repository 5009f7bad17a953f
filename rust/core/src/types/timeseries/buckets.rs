//! The division of time into buckets of one duration.

use super::Times;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Grid {
    /// From 1 to `i64::MAX`.
    pub duration: u64,
    /// A time at which some bucket starts.
    pub alignment: u64,
}

/// From `start` up to, but not including, `end`. The first bucket is cut short at time 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Bucket {
    pub start: u64,
    pub end: u64,
}

impl Grid {
    #[inline]
    pub fn bucket(self, time: u64) -> Bucket {
        let distance = time.wrapping_sub(self.alignment).cast_signed();
        let offset = distance.rem_euclid(self.duration.cast_signed()).cast_unsigned();
        Bucket {
            start: time.saturating_sub(offset),
            end: time.saturating_add(self.duration - offset),
        }
    }

    /// The start of the bucket before this one, or 0 if there is none.
    pub fn start_before(self, bucket: Bucket) -> u64 {
        bucket.start.saturating_sub(self.duration)
    }

    pub fn is_whole(self, bucket: Bucket) -> bool {
        bucket.end - bucket.start == self.duration
    }
}

impl Bucket {
    pub fn times(self) -> Times {
        Times { first: self.start, last: self.end - 1 }
    }
}
