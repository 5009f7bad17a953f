//! A mutex for threads that hold the GIL as they lock and unlock it, and release the GIL to wait.
//!
//! parking_lot's mutex would do but for forks. It queues waiting threads in one table for the whole
//! process, and a child would inherit entries that point into the stacks of threads that it lacks.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;

use crate::clock;
use crate::gil::GilBound;

/// Handing over costs a thread switch, so until this many nanoseconds have passed since the last
/// time, a thread that comes back at once may get in ahead of those who wait.
const LONGEST_UNFAIRNESS: u64 = 1_000_000;

#[derive(Default)]
pub struct ForkSafeMutex {
    is_locked: AtomicBool,
    /// Whether the mutex has been left locked, for one of the waiting threads to take over.
    is_handed_over: Mutex<bool>,
    unlocked: Condvar,
    waiting: GilBound<Cell<usize>>,
    handed_over_at: GilBound<Cell<u64>>,
}

impl ForkSafeMutex {
    #[inline]
    pub fn try_lock(&self) -> bool {
        !self.is_locked.swap(true, Acquire)
    }

    #[cold]
    pub fn lock_within(&self, py: Python, timeout: Duration) -> bool {
        self.waiting.get(py).update(|waiting| waiting + 1);
        let has_locked = py.detach(|| {
            let must_wait = |is_handed_over: &mut bool| !self.take(is_handed_over);
            let waited = self.unlocked.wait_timeout_while(self.handover(), timeout, must_wait);
            !waited.unwrap_or_else(PoisonError::into_inner).1.timed_out()
        });
        self.waiting.get(py).update(|waiting| waiting - 1);
        // The mutex may have been handed over while this thread waited for the GIL.
        has_locked || self.take(&mut self.handover())
    }

    /// With `is_fair`, a waiting thread is sure to get the mutex next.
    #[inline]
    pub fn unlock(&self, py: Python, is_fair: bool) {
        if self.waiting.get(py).get() == 0 {
            return self.is_locked.store(false, Release);
        }
        let (now, handed_over_at) = (clock::nanoseconds(py), self.handed_over_at.get(py));
        let mut is_handed_over = self.handover();
        *is_handed_over = is_fair || now > handed_over_at.get() + LONGEST_UNFAIRNESS;
        match *is_handed_over {
            true => handed_over_at.set(now),
            false => self.is_locked.store(false, Release),
        }
        self.unlocked.notify_one();
    }

    /// Call this in a forked child, which has none of the waiting threads.
    pub fn forget_waiting(&self, py: Python) {
        self.waiting.get(py).set(0);
    }

    fn take(&self, is_handed_over: &mut bool) -> bool {
        std::mem::take(is_handed_over) || self.try_lock()
    }

    fn handover(&self) -> MutexGuard<'_, bool> {
        self.is_handed_over.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
