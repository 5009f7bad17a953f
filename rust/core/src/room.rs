//! Whether the process can get more memory, under a limit such as `ulimit -v`.
//!
//! Rust aborts when an allocation fails, and a change that is half made cannot be taken back. So
//! whatever takes memory asks here first, with an estimate, and is refused while a margin is left:
//!
//! | Asked with | For | Margin |
//! |---|---|---|
//! | [`claim`] | data, which stays | 16 MB; 12 MB for a small write |
//! | [`borrow`], [`fits`], [`reserve`] | replies, buffers and scripts | 4 MB |
//!
//! Asking the system is slow, so an answer holds until the allocator has handed out so much more.
//! Two mappings that are never touched cover for wrong estimates. One goes back to the system when
//! that runs short, for the host to use. The other goes when an allocation has failed.

use std::cell::Cell;
use std::hint::black_box;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, OnceLock, PoisonError};

use memmap2::MmapMut;

use crate::{Error, Result};

const MB: usize = 1 << 20;
/// A generous figure for what a word or an element takes beside its bytes.
pub const ITEM: usize = 128;
/// The allocator reports blocks from this size on. Smaller ones are counted as they are asked for.
const SMALLEST_COUNTED: usize = 256;
const LARGEST_SMALL_WRITE: usize = 4 << 10;
/// Any margin has room for one block of this size.
const LARGEST_UNASKED: usize = 64 << 10;
/// A spare mapping covers this much, if an answer no longer holds.
const LARGEST_ON_TRUST: usize = 2 * MB;
const SPARE: usize = 16 * MB;
/// What is left to the host. Only an allocation that was not asked for takes from it.
const HEADROOM: usize = 24 * MB;
/// With less than this, the system is tight.
const PLENTY: usize = 192 * MB;
/// From this size on, the allocator can give a block a mapping of its own.
pub const LARGE_BLOCK: usize = 16 * MB;
/// For how many bytes an answer holds, when the system has plenty and when it has not.
const LONG_TRUST: usize = 16 * MB;
const SHORT_TRUST: usize = MB / 2;

/// About how many bytes have ever been allocated. A count that a race loses does not matter.
static SPENT: AtomicU64 = AtomicU64::new(0);
static IS_TIGHT: AtomicBool = AtomicBool::new(false);
static ON_TIGHTNESS: OnceLock<fn(bool)> = OnceLock::new();
static LARGE_WRITES: Margin = Margin::of(16);
static SMALL_WRITES: Margin = Margin::of(12);
static PASSING_NEEDS: Margin = Margin::of(4);
static FOR_THE_HOST: Spare = Spare::new();
static LAST_RESORT: Spare = Spare::new();

thread_local! {
    static IS_PROBING: Cell<bool> = const { Cell::new(false) };
}

/// Ask for memory that will stay in use. Small writes go on for a while after large ones stop.
#[inline]
pub fn claim(bytes: usize) -> Result<()> {
    if bytes <= LARGEST_SMALL_WRITE { &SMALL_WRITES } else { &LARGE_WRITES }.allow(bytes)
}

/// Ask for memory that will soon be given back.
#[inline]
pub fn borrow(bytes: usize) -> Result<()> {
    PASSING_NEEDS.allow(bytes)
}

/// As [`borrow`], for what a command needs only once. A little is never refused.
#[inline]
pub fn fits(bytes: usize) -> Result<()> {
    if bytes <= LARGEST_UNASKED { Ok(()) } else { borrow(bytes) }
}

/// Make room for `more` items in a buffer.
#[inline]
pub fn reserve<T>(buffer: &mut Vec<T>, more: usize) -> Result<()> {
    if buffer.capacity() - buffer.len() >= more { Ok(()) } else { grow(buffer, more) }
}

#[inline]
pub fn append(buffer: &mut Vec<u8>, bytes: &[u8]) -> Result<()> {
    reserve(buffer, bytes.len()).map(|()| buffer.extend_from_slice(bytes))
}

/// Whether the system had little left when it was last asked.
pub fn is_tight() -> bool {
    IS_TIGHT.load(Relaxed)
}

/// For the allocator, with each block.
#[inline(always)]
pub fn note_allocation(size: usize) {
    if size >= SMALLEST_COUNTED {
        spend(size);
    }
}

/// For the allocator, to be told whenever [`is_tight`] changes.
pub fn on_tightness(listener: fn(bool)) {
    ON_TIGHTNESS.get_or_init(|| listener);
}

/// For the allocator, when it has failed. Says whether the process depends on its trying again.
#[cold]
pub fn give_up_spares() -> bool {
    if !IS_PROBING.get() {
        spend(LONG_TRUST);
        FOR_THE_HOST.release();
        LAST_RESORT.release();
    }
    !IS_PROBING.get()
}

/// Python allocates from the system, and cannot use what Rust's allocator has put by.
pub fn system_has(bytes: usize) -> bool {
    MmapMut::map_anon(bytes).is_ok()
}

/// Whether the system has so much, and enough for the host besides.
pub fn system_can_spare(bytes: usize) -> bool {
    system_has(bytes.saturating_add(HEADROOM))
}

#[inline(always)]
fn spend(bytes: usize) -> u64 {
    let spent = SPENT.load(Relaxed).wrapping_add(bytes as u64);
    SPENT.store(spent, Relaxed);
    spent
}

#[inline(never)]
fn grow<T>(buffer: &mut Vec<T>, more: usize) -> Result<()> {
    let needed = buffer.len().saturating_add(more);
    let ample = needed.saturating_add(ITEM / size_of::<T>()).max(2 * buffer.capacity());
    let scant = needed.saturating_add(buffer.len() / 8);
    let ask = |items: usize| fits(items.saturating_mul(size_of::<T>())).map(|()| items);
    let capacity = ask(ample).or_else(|_| ask(scant))?;
    buffer.try_reserve_exact(capacity - buffer.len()).or(Err(Error::NO_MEMORY))
}

struct Margin {
    megabytes: usize,
    /// The value of `SPENT` up to which the last answer holds.
    trusted_until: AtomicU64,
}

impl Margin {
    const fn of(megabytes: usize) -> Self {
        Self { megabytes, trusted_until: AtomicU64::new(0) }
    }

    #[inline]
    fn allow(&self, bytes: usize) -> Result<()> {
        let spent = spend(bytes.min(SMALLEST_COUNTED));
        let is_trusted =
            bytes <= LARGEST_ON_TRUST && spent + bytes as u64 <= self.trusted_until.load(Relaxed);
        if is_trusted { Ok(()) } else { self.ask(bytes) }
    }

    #[cold]
    fn ask(&self, bytes: usize) -> Result<()> {
        let has_plenty = system_has(bytes.saturating_add(PLENTY));
        let is_tight = !has_plenty && !system_has(PLENTY);
        if IS_TIGHT.swap(is_tight, Relaxed) != is_tight {
            ON_TIGHTNESS.get().inspect(|listener| listener(is_tight));
        }
        if is_tight && !system_has(HEADROOM) {
            FOR_THE_HOST.release();
        } else {
            LAST_RESORT.take();
            FOR_THE_HOST.take();
        }
        let is_allowed = has_plenty || allocator_has(bytes, self.megabytes);
        let trust = if has_plenty { LONG_TRUST } else { SHORT_TRUST * usize::from(is_allowed) };
        self.trusted_until.store(SPENT.load(Relaxed) + trust as u64, Relaxed);
        if is_allowed { Ok(()) } else { Err(Error::NO_MEMORY) }
    }
}

/// The allocator keeps most of what is freed, so it may have room when the system has none.
fn allocator_has(bytes: usize, margin_megabytes: usize) -> bool {
    let mut blocks = [const { Vec::<u8>::new() }; 17];
    let [wanted, margin @ ..] = &mut blocks;
    let takes = |block: &mut Vec<u8>, size| block.try_reserve_exact(size).is_ok();
    let spent = SPENT.load(Relaxed);
    IS_PROBING.set(true);
    let has_all = margin[..margin_megabytes].iter_mut().all(|block| takes(block, MB))
        && ((bytes >= LARGE_BLOCK && system_can_spare(bytes)) || takes(wanted, bytes));
    IS_PROBING.set(false);
    SPENT.store(spent, Relaxed);
    black_box(blocks);
    has_all
}

/// Address space that is held so that it can be given up.
struct Spare(Mutex<Option<MmapMut>>);

impl Spare {
    const fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// It does not wait: in a forked child, the thread that holds the lock may be gone.
    fn take(&self) {
        if let Ok(mut held) = self.0.try_lock()
            && held.is_none()
            && system_can_spare(SPARE)
        {
            *held = MmapMut::map_anon(SPARE).ok();
        }
    }

    fn release(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}
