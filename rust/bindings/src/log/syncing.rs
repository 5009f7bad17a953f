//! Bringing the log to disk. All of this runs without the GIL and without the engine.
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
    turn: Mutex<()>,
}

impl OpenFile {
    pub fn new(file: File, written: i64, synced: i64) -> Self {
        let (written, synced) = (written.into(), synced.into());
        Self { file, written, synced, is_listed: false.into(), error: 0.into(), turn: ().into() }
    }

    /// Threads that wait here share a sync.
    pub fn sync(&self, offset: i64) {
        let _turn = self.turn.lock();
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

/// What the thread that syncs has been told.
#[derive(Default)]
pub struct Orders {
    pub file: Option<Arc<OpenFile>>,
    pub is_periodic: bool,
    pub is_asked: bool,
    pub is_over: bool,
}

#[derive(Default)]
pub struct Schedule {
    orders: Mutex<Orders>,
    changed: Condvar,
}

impl Schedule {
    pub fn order(&self, change: impl FnOnce(&mut Orders)) {
        let mut orders = self.orders.lock().unwrap_or_else(PoisonError::into_inner);
        change(&mut orders);
        if orders.is_asked || orders.is_over {
            self.changed.notify_one();
        }
    }

    /// Sync whenever that is due, until there is something to report (`true`) or it is over.
    pub fn run(&self, reported: &mut (i64, i32)) -> bool {
        loop {
            let orders = self.orders.lock().unwrap_or_else(PoisonError::into_inner);
            let must_wait = |orders: &mut Orders| !(orders.is_asked || orders.is_over);
            let waited = self.changed.wait_timeout_while(orders, PERIOD, must_wait);
            let (mut orders, _) = waited.unwrap_or_else(PoisonError::into_inner);
            if orders.is_over {
                return false;
            }
            let is_due = std::mem::take(&mut orders.is_asked) || orders.is_periodic;
            let Some(file) = orders.file.clone() else { continue };
            drop(orders);
            if is_due {
                file.sync(i64::MAX);
            }
            if std::mem::replace(reported, file.progress()) != *reported {
                return true;
            }
        }
    }
}
