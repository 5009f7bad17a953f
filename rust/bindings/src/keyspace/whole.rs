//! Methods on the keyspace as a whole.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use russet_core::keyspace::{EventClass, Stats};
use russet_core::types::Limits;

use super::Keyspace;

#[pymethods]
impl Keyspace {
    /// Unix milliseconds, as the running command sees them.
    #[getter]
    fn now(&self, py: Python) -> i64 {
        self.borrow(py).context.now
    }

    #[getter]
    fn dirty(&self, py: Python) -> u64 {
        self.borrow(py).context.changes.dirty
    }

    #[getter]
    fn used_memory(&self, py: Python) -> usize {
        self.borrow(py).used_memory()
    }

    fn flush(&self, py: Python, only: Option<usize>, lazily: bool) {
        self.borrow(py).flush(only, lazily);
    }

    fn swap(&self, py: Python, first: usize, second: usize) {
        self.borrow(py).swap(first, second);
    }

    /// Become a copy of another keyspace, with which it shares pages until either writes to them.
    fn share_from(&self, py: Python, original: &Self) {
        self.borrow(py).share_from(&original.borrow(py));
    }

    fn sweep_expired(&self, py: Python, seconds: f64) -> bool {
        self.borrow(py).sweep_expired(Instant::now() + Duration::from_secs_f64(seconds))
    }

    fn set_limit(&self, py: Python, setting: &str, value: i64) -> PyResult<()> {
        let limits = &mut self.borrow(py).context.limits;
        let size = value as usize;
        match setting {
            "hash-max-listpack-entries" => limits.hash_max_listpack_entries = size,
            "hash-max-listpack-value" => limits.hash_max_listpack_value = size,
            "set-max-intset-entries" => limits.set_max_intset_entries = size,
            "set-max-listpack-entries" => limits.set_max_listpack_entries = size,
            "set-max-listpack-value" => limits.set_max_listpack_value = size,
            "zset-max-listpack-entries" => limits.zset_max_listpack_entries = size,
            "zset-max-listpack-value" => limits.zset_max_listpack_value = size,
            "list-max-listpack-size" => limits.list_max_listpack_size = value as i32,
            "list-compress-depth" => limits.list_compress_depth = size,
            "quicklist-packed-threshold" => limits.quicklist_packed_threshold = size,
            "stream-node-max-bytes" => limits.stream_node_max_bytes = size,
            "stream-node-max-entries" => limits.stream_node_max_entries = size,
            "cf-max-expansions" => limits.cf_max_expansions = size,
            "stream-idmp-duration" => limits.stream_idmp_duration = value as u32,
            "stream-idmp-maxsize" => limits.stream_idmp_maxsize = value as u32,
            "hll-sparse-max-bytes" => limits.hll_sparse_max_bytes = size,
            "array-slice-size" => limits.array_slice_size = size,
            "array-sparse-kmax" => limits.array_sparse_kmax = size,
            "array-sparse-kmin" => limits.array_sparse_kmin = size,
            // Lengths are kept in 32 bits.
            "proto-max-bulk-len" => limits.proto_max_bulk_len = size.min(Limits::LONGEST_STRING),
            _ => return Err(PyKeyError::new_err(setting.to_owned())),
        }
        Ok(())
    }

    fn show_expired(&self, py: Python, is_shown: bool) {
        self.borrow(py).context.shows_expired = is_shown;
    }

    fn set_event_classes(&self, py: Python, letters: &[u8]) {
        self.borrow(py).context.changes.event_classes = EventClass::from_letters(letters);
    }

    fn set_effects_enabled(&self, py: Python, enabled: bool) {
        self.borrow(py).context.effects.set_enabled(enabled);
    }

    fn discard_open_effects(&self, py: Python) {
        self.borrow(py).context.effects.discard_open_unit();
    }

    /// Count a change to what is stored beside the keys, so that it is recorded and saved.
    fn count_change(&self, py: Python) {
        self.borrow(py).context.changes.dirty += 1;
    }

    fn forget_selection(&self, py: Python) {
        self.borrow(py).context.effects.forget_selection();
    }

    #[getter]
    fn effect_offset(&self, py: Python) -> u64 {
        self.borrow(py).context.effects.offset()
    }

    fn take_ready_keys(&self, py: Python) -> Vec<(usize, Vec<u8>)> {
        let ready = self.borrow(py).context.changes.take_ready_keys();
        ready.into_iter().map(|(db, key)| (db, key.to_vec())).collect()
    }

    fn stats(&self, py: Python) -> HashMap<&'static str, u64> {
        let now = self.now(py);
        let stats = self.borrow(py).context.stats;
        HashMap::from([
            ("expired_subkeys", stats.expired_subkeys),
            ("expired_keys", stats.expired_keys),
            ("expired_keys_active", stats.sweeps.keys),
            ("expired_subkeys_active", stats.sweeps.subkeys),
            ("expired_time_cap_reached_count", stats.sweeps.unfinished),
            ("expire_cycle_cpu_milliseconds", stats.sweeps.time.as_millis() as u64),
            ("evicted_keys", stats.evicted_keys),
            ("total_eviction_exceeded_time", stats.excess.total(now)),
            ("current_eviction_exceeded_time", stats.excess.current(now)),
            ("keyspace_hits", stats.keyspace_hits),
            ("keyspace_misses", stats.keyspace_misses),
            ("lazyfreed_objects", stats.lazyfreed_objects),
            ("lazyfree_pending_objects", self.borrow(py).context.lazyfree_pending_objects()),
        ])
    }

    /// A running mean of the share of the keys with a deadline that sweeps find expired.
    #[getter]
    fn stale_share(&self, py: Python) -> f64 {
        self.borrow(py).context.stats.sweeps.stale_share
    }

    fn set_load_delay(&self, py: Python, microseconds: u64) {
        self.borrow(py).context.load_delay = Duration::from_micros(microseconds);
    }

    fn reset_stats(&self, py: Python) {
        self.borrow(py).context.stats = Stats::default();
    }
}
