//! The settings that bound values and choose their encodings.

use super::timeseries::DuplicatePolicy;

/// Each field is the redis.conf setting of the same name.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub hash_max_listpack_entries: usize,
    pub hash_max_listpack_value: usize,
    pub set_max_intset_entries: usize,
    pub set_max_listpack_entries: usize,
    pub set_max_listpack_value: usize,
    pub zset_max_listpack_entries: usize,
    pub zset_max_listpack_value: usize,
    /// A count of entries if positive; -1 to -5 are 4 KB to 64 KB.
    pub list_max_listpack_size: i32,
    pub list_compress_depth: usize,
    /// Set only by DEBUG: items this large get nodes of their own, if it is not 0.
    pub quicklist_packed_threshold: usize,
    pub stream_node_max_bytes: usize,
    pub stream_node_max_entries: usize,
    pub stream_idmp_duration: u32,
    pub stream_idmp_maxsize: u32,
    pub hll_sparse_max_bytes: usize,
    pub array_slice_size: usize,
    pub array_sparse_kmax: usize,
    pub array_sparse_kmin: usize,
    pub cf_max_expansions: usize,
    pub proto_max_bulk_len: usize,
    pub ts_duplicate_policy: DuplicatePolicy,
}

impl Limits {
    /// The most that `proto_max_bulk_len` can be.
    pub const LONGEST_STRING: usize = u32::MAX as usize;
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            hash_max_listpack_entries: 512,
            hash_max_listpack_value: 64,
            set_max_intset_entries: 512,
            set_max_listpack_entries: 128,
            set_max_listpack_value: 64,
            zset_max_listpack_entries: 128,
            zset_max_listpack_value: 64,
            list_max_listpack_size: -2,
            list_compress_depth: 0,
            quicklist_packed_threshold: 0,
            stream_node_max_bytes: 4096,
            stream_node_max_entries: 100,
            stream_idmp_duration: 100,
            stream_idmp_maxsize: 100,
            hll_sparse_max_bytes: 3000,
            array_slice_size: 4096,
            array_sparse_kmax: 10,
            array_sparse_kmin: 5,
            cf_max_expansions: 32,
            proto_max_bulk_len: 512 << 20,
            ts_duplicate_policy: DuplicatePolicy::Block,
        }
    }
}
