//! Counts and timings of commands, sockets and turns, for INFO and LATENCY.

use std::collections::{BTreeMap, HashMap};

use pyo3::prelude::*;

use super::engine::EngineCore;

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
    /// The time of the commands that are not part of a transaction or a script.
    pub unit_nanoseconds: u64,
    /// How often a client's input has been looked at for requests.
    pub input_runs: u64,
    pub pipelines: Pipelines,
    /// The batches of requests whose keys were prefetched.
    pub prefetches: Pipelines,
    /// The largest input and output of any socket, since these were last taken.
    pub peak_input: usize,
    pub peak_output: usize,
    pub turns: Turns,
}

/// Groups of requests that were run in one go.
#[derive(Default, Clone, Copy)]
pub struct Pipelines {
    pub count: u64,
    pub requests: u64,
}

impl Pipelines {
    #[inline]
    pub fn and(self, requests: usize) -> Self {
        let count = self.count + u64::from(requests > 0);
        Self { count, requests: self.requests + requests as u64 }
    }
}

/// The poller's turns, which are what INFO calls the cycles of the event loop.
#[derive(Default)]
pub struct Turns {
    count: u64,
    with_input: u64,
    nanoseconds: u64,
    command_nanoseconds: u64,
    log_nanoseconds: u64,
    /// Since it was last taken.
    longest_log_write: u64,
    longest: u64,
    most_requests: u64,
}

impl Turns {
    #[inline]
    pub fn count_log_write(&mut self, nanoseconds: u64) {
        self.log_nanoseconds += nanoseconds;
        self.longest_log_write = self.longest_log_write.max(nanoseconds);
    }
}

/// The time and some totals at the start of a turn.
pub struct TurnStart {
    instant: u64,
    unit_nanoseconds: u64,
    input_runs: u64,
    requests: u64,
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
    #[inline(always)]
    pub fn command(&mut self, number: usize) -> &mut CommandStats {
        if number < self.commands.len() { &mut self.commands[number] } else { self.add_row(number) }
    }

    #[cold]
    fn add_row(&mut self, number: usize) -> &mut CommandStats {
        self.commands.resize(number + 1, CommandStats::default());
        &mut self.commands[number]
    }

    #[inline]
    pub fn begin_turn(&self, instant: u64) -> TurnStart {
        let Self { unit_nanoseconds, input_runs, pipelines, .. } = *self;
        TurnStart { instant, unit_nanoseconds, input_runs, requests: pipelines.requests }
    }

    /// The totals may have been reset during the turn.
    #[inline]
    pub fn end_turn(&mut self, start: &TurnStart, instant: u64) {
        let (turns, nanoseconds) = (&mut self.turns, instant.saturating_sub(start.instant));
        turns.count += 1;
        turns.with_input += u64::from(self.input_runs != start.input_runs);
        turns.nanoseconds += nanoseconds;
        turns.command_nanoseconds += self.unit_nanoseconds.saturating_sub(start.unit_nanoseconds);
        turns.longest = turns.longest.max(nanoseconds);
        let requests = self.pipelines.requests.saturating_sub(start.requests);
        turns.most_requests = turns.most_requests.max(requests);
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
    #[inline(always)]
    pub fn count_call(&mut self, nanoseconds: u64, failed: bool) {
        self.calls += 1;
        self.failed += u64::from(failed);
        self.nanoseconds += nanoseconds;
        let shift = (nanoseconds | 1 << PRECISION).ilog2() - PRECISION;
        let bucket = ((u64::from(shift) << PRECISION) + (nanoseconds >> shift)) as usize;
        match self.histogram.get_mut(bucket) {
            Some(count) => *count += 1,
            None => self.start_histogram(bucket),
        }
    }

    #[cold]
    fn start_histogram(&mut self, bucket: usize) {
        self.histogram = vec![0; BUCKETS];
        self.histogram[bucket] = 1;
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

/// Calls, nanoseconds, rejections, failures and the latency histogram.
type CommandRow = (u64, u64, u64, u64, Vec<(u64, u64)>);

#[pymethods]
impl EngineCore {
    /// By number, the commands that have been called or rejected.
    fn command_stats(&self, py: Python) -> BTreeMap<usize, CommandRow> {
        let stats = self.state.get(py).stats.borrow();
        let used =
            stats.commands.iter().enumerate().filter(|(_, row)| row.calls + row.rejected > 0);
        used.map(|(number, row)| {
            (number, (row.calls, row.nanoseconds, row.rejected, row.failed, row.histogram()))
        })
        .collect()
    }

    fn error_stats(&self, py: Python) -> BTreeMap<Vec<u8>, u64> {
        self.state.get(py).stats.borrow().errors.clone()
    }

    /// Under their names in INFO stats.
    fn totals(&self, py: Python) -> HashMap<&'static str, u64> {
        let stats = self.state.get(py).stats.borrow();
        HashMap::from([
            ("total_commands_processed", stats.commands.iter().map(|row| row.calls).sum()),
            ("total_net_input_bytes", stats.net_input_bytes),
            ("total_net_output_bytes", stats.net_output_bytes),
            ("total_error_replies", stats.error_replies),
            ("total_reads_processed", stats.reads),
            ("total_writes_processed", stats.writes),
            ("total_client_processing_events", stats.input_runs),
            ("avg_pipeline_length_sum", stats.pipelines.requests),
            ("avg_pipeline_length_cnt", stats.pipelines.count),
            ("io_threaded_total_prefetch_batches", stats.prefetches.count),
            ("io_threaded_total_prefetch_entries", stats.prefetches.requests),
            ("eventloop_cycles", stats.turns.count),
            ("eventloop_cycles_with_clients_processing", stats.turns.with_input),
            ("eventloop_duration_sum", stats.turns.nanoseconds / 1000),
            ("eventloop_duration_cmd_sum", stats.turns.command_nanoseconds / 1000),
        ])
    }

    /// Under their names in INFO debug.
    fn turn_details(&self, py: Python) -> BTreeMap<&'static str, u64> {
        let turns = &self.state.get(py).stats.borrow().turns;
        BTreeMap::from([
            ("eventloop_duration_aof_sum", turns.log_nanoseconds / 1000),
            ("eventloop_duration_max", turns.longest / 1000),
            ("eventloop_cmd_per_cycle_max", turns.most_requests),
        ])
    }

    /// The largest input and output of any socket since the last call.
    fn take_peak_buffers(&self, py: Python) -> (usize, usize) {
        let stats = &mut *self.state.get(py).stats.borrow_mut();
        (std::mem::take(&mut stats.peak_input), std::mem::take(&mut stats.peak_output))
    }

    /// The most seconds that a turn has spent on the append-only log since the last call.
    fn take_longest_log_write(&self, py: Python) -> f64 {
        let turns = &mut self.state.get(py).stats.borrow_mut().turns;
        std::mem::take(&mut turns.longest_log_write) as f64 / 1e9
    }

    fn reset_stats(&self, py: Python) {
        self.state.get(py).stats.take();
    }
}
