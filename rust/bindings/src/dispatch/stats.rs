//! Counts and timings of commands, for INFO and LATENCY.

use std::collections::BTreeMap;

/// Scripts can invent error codes without end; only this many are reported apart.
const MOST_ERROR_CODES: usize = 128;
/// Each power of two of nanoseconds is cut into 2^PRECISION buckets.
const PRECISION: u32 = 3;
const BUCKETS: usize = 64 << PRECISION;

#[derive(Default)]
pub struct Stats {
    pub commands: Vec<CommandStats>,
    pub errors: BTreeMap<Vec<u8>, u64>,
    pub error_replies: u64,
    /// A script is passing on the error of one of its commands.
    pub next_error_is_counted: bool,
    pub net_input_bytes: u64,
    pub net_output_bytes: u64,
    pub reads: u64,
    pub writes: u64,
}

#[derive(Default, Clone)]
pub struct CommandStats {
    pub calls: u64,
    pub nanoseconds: u64,
    pub rejected: u64,
    pub failed: u64,
    histogram: Vec<u64>,
}

impl Stats {
    #[inline]
    pub fn command(&mut self, number: usize) -> &mut CommandStats {
        if self.commands.len() <= number {
            self.commands.resize(number + 1, CommandStats::default());
        }
        &mut self.commands[number]
    }

    /// Count an encoded error reply under its code.
    #[cold]
    pub fn count_error(&mut self, frame: &[u8]) {
        if std::mem::take(&mut self.next_error_is_counted) {
            return;
        }
        self.error_replies += 1;
        let code = match frame.iter().take(32).position(|&byte| byte == b' ') {
            Some(end) if !frame[..end].contains(&b'\r') => &frame[1..end],
            _ => b"ERR",
        };
        if self.errors.len() < MOST_ERROR_CODES || self.errors.contains_key(code) {
            *self.errors.entry(code.to_vec()).or_default() += 1;
        }
    }
}

impl CommandStats {
    #[inline]
    pub fn count_call(&mut self, nanoseconds: u64, failed: bool) {
        self.calls += 1;
        self.failed += u64::from(failed);
        self.nanoseconds += nanoseconds;
        if self.histogram.is_empty() {
            self.histogram = vec![0; BUCKETS];
        }
        let shift = (nanoseconds | 1 << PRECISION).ilog2() - PRECISION;
        self.histogram[((u64::from(shift) << PRECISION) + (nanoseconds >> shift)) as usize] += 1;
    }

    /// The buckets in use, as their upper bound in nanoseconds and their count.
    pub fn histogram(&self) -> Vec<(u64, u64)> {
        let used = (0u64..).zip(&self.histogram).filter(|(_, count)| **count > 0);
        used.map(|(bucket, &count)| {
            let shift = (bucket >> PRECISION).saturating_sub(1);
            ((bucket - (shift << PRECISION) + 1) << shift, count)
        })
        .collect()
    }
}
