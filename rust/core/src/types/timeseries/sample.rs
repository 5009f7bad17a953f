use super::{Encoding, Labels, Options, Sample, Series};
use crate::types::tests;

pub const OPTIONS: Options = Options {
    retention: 0,
    chunk_size: 4096,
    duplicate_policy: None,
    ignored_time: 0,
    ignored_value: 0.0,
};

impl tests::Sample for Series {
    fn with_elements(count: usize) -> Self {
        let mut series = Self::new(Encoding::Compressed, OPTIONS, Labels::new(&[["room", "hall"]]));
        for time in 0..4 * count as u64 {
            series.append(Sample { time, value: (time as f64).sqrt() });
        }
        series
    }

    fn change(&mut self) {
        self.append(Sample { time: self.newest.time + 1, value: 0.5 });
    }
}
