//! Noticing, at little cost, that a file of the log may have been removed, replaced or cut.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use rustix::fs::{AtFlags, fstat, statat};

pub struct Watch {
    directory: OwnedFd,
    /// Each name within it, with the file that it last led to.
    names: Vec<(PathBuf, Option<u64>)>,
}

impl Watch {
    pub fn new(directory: OwnedFd, names: Vec<PathBuf>) -> Self {
        let mut watch = Self { directory, names: names.into_iter().map(|it| (it, None)).collect() };
        watch.has_changed();
        watch
    }

    /// Whether a name leads elsewhere than when this was last asked.
    pub fn has_changed(&mut self) -> bool {
        self.names.iter_mut().fold(false, |has_changed, (name, known)| {
            let found = statat(&self.directory, &*name, AtFlags::empty()).ok().map(|it| it.st_ino);
            has_changed | (std::mem::replace(known, found) != found)
        })
    }
}

pub fn is_intact(file: &File, size: u64) -> bool {
    fstat(file).is_ok_and(|found| found.st_nlink > 0 && found.st_size as u64 == size)
}
