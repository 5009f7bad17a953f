//! Syncing the append-only log. All of this runs without the GIL and without the engine lock.
//!
//! Offsets are those of the engine's stream of effects.

use std::fs::File;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicI64};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::platform::disk;

const PERIOD: Duration = Duration::from_secs(1);

/// One incremental file.
pub struct OpenFile {
    pub file: File,
    pub written: AtomicI64,
    pub synced: AtomicI64,
    /// Until the manifest lists the file it would not be loaded, so a sync would promise nothing.
    pub is_listed: AtomicBool,
    /// The error number of a failed sync. After one, the kernel may have dropped the data and yet
    /// report success, so the file is never synced again.
    pub error: AtomicI32,
    syncing: Mutex<()>,
}

impl OpenFile {
    pub fn new(file: File, written: i64, synced: i64) -> Self {
        let (written, synced) = (written.into(), synced.into());
        Self { file, written, synced, is_listed: false.into(), error: 0.into(), syncing: ().into() }
    }

    /// Sync up to an offset. Threads that wait here meanwhile share the next fsync.
    pub fn sync(&self, offset: i64) {
        let _syncing = self.syncing.lock();
        let written = self.written.load(SeqCst);
        let is_of_use = self.is_listed.load(SeqCst) && self.error.load(SeqCst) == 0;
        if is_of_use && self.synced.load(SeqCst) < offset.min(written) {
            match self.file.sync_data() {
                Ok(()) => self.synced.store(written, SeqCst),
                Err(error) => self.error.store(disk::error_number(&error), SeqCst),
            }
        }
    }

    fn progress(&self) -> (i64, i32) {
        (self.synced.load(SeqCst), self.error.load(SeqCst))
    }
}

/// What the thread that syncs has been asked to do.
#[derive(Default)]
pub struct Demand {
    pub file: Option<Arc<OpenFile>>,
    pub is_periodic: bool,
    pub is_asked: bool,
    pub is_stopped: bool,
}

#[derive(Default)]
pub struct Schedule {
    demand: Mutex<Demand>,
    changed: Condvar,
}

impl Schedule {
    pub fn update(&self, change: impl FnOnce(&mut Demand)) {
        let mut demand = self.demand.lock().unwrap_or_else(PoisonError::into_inner);
        change(&mut demand);
        if demand.is_asked || demand.is_stopped {
            self.changed.notify_one();
        }
    }

    /// Sync whenever that is due, until there is something to report (`true`) or the thread is
    /// stopped.
    pub fn run(&self, reported: &mut (i64, i32)) -> bool {
        loop {
            let demand = self.demand.lock().unwrap_or_else(PoisonError::into_inner);
            let must_wait = |demand: &mut Demand| !(demand.is_asked || demand.is_stopped);
            let waited = self.changed.wait_timeout_while(demand, PERIOD, must_wait);
            let (mut demand, _) = waited.unwrap_or_else(PoisonError::into_inner);
            if demand.is_stopped {
                return false;
            }
            let is_due = std::mem::take(&mut demand.is_asked) || demand.is_periodic;
            let Some(file) = demand.file.clone() else { continue };
            drop(demand);
            if is_due {
                file.sync(i64::MAX);
            }
            if std::mem::replace(reported, file.progress()) != *reported {
                return true;
            }
        }
    }
}
