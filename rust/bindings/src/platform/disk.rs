//! Room on a disk, and the errors of files.

use std::fs::File;
use std::io;

use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};

/// An error's `errno`. One that did not come from the system counts as `EIO`.
pub fn error_number(error: &io::Error) -> i32 {
    error.raw_os_error().unwrap_or(libc::EIO)
}

/// `ulimit -f`, in bytes.
pub fn file_size_limit() -> u64 {
    getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX)
}

/// Allocate blocks for a range of a file. The file's size stays, so readers see no change.
pub fn reserve(file: &File, start: u64, length: u64) -> rustix::io::Result<()> {
    #[cfg(target_os = "linux")]
    match rustix::io::retry_on_intr(|| {
        rustix::fs::fallocate(file, rustix::fs::FallocateFlags::KEEP_SIZE, start, length)
    }) {
        Err(Errno::NOSPC | Errno::DQUOT | Errno::FBIG) => return Err(Errno::NOSPC),
        Err(_) => {}
        Ok(()) => return Ok(()),
    }
    // Where blocks cannot be set aside, they are only counted. Some file systems report none at all.
    let _ = start;
    match rustix::fs::fstatvfs(file) {
        Ok(disk) if disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < length => {
            Err(Errno::NOSPC)
        }
        _ => Ok(()),
    }
}
