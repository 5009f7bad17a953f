//! The count of values that another thread has yet to free.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::Context;
use super::write::free_elsewhere;

/// Takes its objects off the count when it is dropped.
struct Pending(Arc<AtomicU64>, u64);

impl Drop for Pending {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Ordering::Relaxed);
    }
}

impl Context {
    /// Free some objects off the command path.
    pub(super) fn free_lazily(&mut self, garbage: impl Send + 'static, objects: u64) {
        self.stats.lazyfreed_objects += objects;
        self.pending_frees.fetch_add(objects, Ordering::Relaxed);
        // A tuple drops its fields in order.
        free_elsewhere((garbage, Pending(Arc::clone(&self.pending_frees), objects)));
    }

    pub fn lazyfree_pending_objects(&self) -> u64 {
        self.pending_frees.load(Ordering::Relaxed)
    }
}
