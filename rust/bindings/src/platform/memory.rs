//! The process's address space.

use std::ffi::c_void;

/// Huge pages make a large store faster, but each is resident as a whole, which would double a small
/// one. So the start of the heap, where an allocation now falls, goes without them.
#[cfg(target_os = "linux")]
pub fn start_with_small_pages() {
    const SMALL_PAGES_UP_TO: usize = 64 << 20;
    const HUGE_PAGE: usize = 2 << 20;
    let sample = Box::new(0u64);
    let start = (&raw const *sample).map_addr(|address| address & !(HUGE_PAGE - 1));
    // SAFETY: this advice changes no memory's contents or protection, whatever the range holds.
    unsafe { libc::madvise(start.cast_mut().cast(), SMALL_PAGES_UP_TO, libc::MADV_NOHUGEPAGE) };
}

#[cfg(not(target_os = "linux"))]
pub fn start_with_small_pages() {}

/// Where the program or library that holds some code is loaded.
#[cold]
pub fn library_base(code: *const c_void) -> *mut c_void {
    // SAFETY: zeros are a valid `Dl_info`, and `dladdr` takes any address.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(code, &mut info);
        info.dli_fbase
    }
}
