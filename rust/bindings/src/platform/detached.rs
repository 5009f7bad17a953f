//! Starting a program that is no child of the host.
//!
//! This is a double fork: an intermediate child starts the program and ends at once. On Linux that
//! child shares the host's memory, so no page table is copied, and it ends without SIGCHLD, so no
//! `wait()` of the host can reap it.

use std::ffi::{CString, OsString, c_char, c_int};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::{mem, ptr};

use pyo3::prelude::*;

use super::descriptors::duplicate;

/// Start `argv` in a session of its own, with every signal blocked, and with `descriptors` as its
/// 0, 1, 2 and so on. The program must close any others. If `exec` fails, the process ends at once.
#[pyfunction]
pub fn start_detached(
    py: Python,
    argv: Vec<OsString>,
    environment: Vec<OsString>,
    descriptors: Vec<RawFd>,
) -> PyResult<()> {
    let (argv, environment) = (c_strings(argv)?, c_strings(environment)?);
    let first_spare = descriptors.len() as c_int;
    let copies = descriptors.into_iter().map(|raw| duplicate(raw, first_spare));
    let copies = copies.collect::<io::Result<Vec<_>>>()?;
    Ok(py.detach(|| start(&pointers(&argv), &pointers(&environment), &copies))?)
}

fn start(
    argv: &[*const c_char],
    environment: &[*const c_char],
    files: &[OwnedFd],
) -> io::Result<()> {
    let (mut outer_stack, mut inner_stack) = (new_stack(), new_stack());
    // SAFETY: the children make only system calls, on what this frame holds until they have gone.
    // With signals blocked, none of the host's handlers runs in them.
    unsafe {
        let mut run = || {
            for (place, file) in files.iter().enumerate() {
                libc::dup2(file.as_raw_fd(), place as c_int);
            }
            libc::execve(argv[0], argv.as_ptr(), environment.as_ptr());
        };
        let mut intermediate = || {
            libc::setsid();
            in_child(&mut inner_stack, &mut run);
        };
        let (mut all, mut before) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let child = in_child(&mut outer_stack, &mut intermediate);
        let started = if child < 0 { Err(io::Error::last_os_error()) } else { Ok(()) };
        if child > 0 {
            libc::waitpid(child, ptr::null_mut(), ANY_KIND_OF_CHILD);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
        started
    }
}

fn new_stack() -> Vec<u128> {
    vec![0; 4096]
}

#[cfg(target_os = "linux")]
const ANY_KIND_OF_CHILD: c_int = libc::__WALL;
#[cfg(not(target_os = "linux"))]
const ANY_KIND_OF_CHILD: c_int = 0;

/// Run `work` in a new process, which then ends, and give its ID or -1.
///
/// # Safety
/// `work` may call only what is safe in a signal handler.
#[cfg(target_os = "linux")]
unsafe fn in_child(stack: &mut [u128], mut work: &mut dyn FnMut()) -> libc::pid_t {
    extern "C" fn enter(work: *mut std::ffi::c_void) -> c_int {
        // SAFETY: it points at `work`, whose thread is suspended until this process is done.
        unsafe { (*work.cast::<&mut dyn FnMut()>())() };
        0
    }
    let (top, flags) = (stack.as_mut_ptr_range().end, libc::CLONE_VM | libc::CLONE_VFORK);
    // SAFETY: the call returns once the child has ended or has left this memory for a program.
    unsafe { libc::clone(enter, top.cast(), flags, (&raw mut work).cast()) }
}

/// # Safety
/// As on Linux.
#[cfg(not(target_os = "linux"))]
unsafe fn in_child(_: &mut [u128], work: &mut dyn FnMut()) -> libc::pid_t {
    // SAFETY: the child runs nothing but `work`.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            work();
            libc::_exit(0);
        }
        child
    }
}

fn c_strings(words: Vec<OsString>) -> PyResult<Vec<CString>> {
    words.into_iter().map(|word| Ok(CString::new(word.into_vec())?)).collect()
}

fn pointers(words: &[CString]) -> Vec<*const c_char> {
    words.iter().map(|word| word.as_ptr()).chain([ptr::null()]).collect()
}
