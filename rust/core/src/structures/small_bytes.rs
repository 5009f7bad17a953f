//! An immutable byte string in 16 bytes.
//!
//! Up to 14 bytes are held inline. Longer strings are one exact allocation, whose length is kept
//! beside the tag: a `Box<[u8]>` there would make every key, field and member 8 bytes larger.
//! Beyond 1 KB, clones share the bytes, so that the copy of a page of long strings stays small.

use std::borrow::Borrow;
use std::ops::Deref;
use std::ptr::NonNull;
use std::{cmp, fmt, hash};

use triomphe::{Arc, ThinArc};

use super::copies;
use crate::memory::{self, allocation};

const INLINE: usize = 14;
const LONGEST_COPIED: usize = 1024;
/// The count and the length before the bytes of a `ThinArc`.
const HEADER: usize = 2 * size_of::<usize>();

pub struct SmallBytes(Repr);

enum Repr {
    Inline {
        len: u8,
        bytes: [u8; INLINE],
    },
    /// `start` and `len` are the parts of a leaked `Box<[u8]>` that this value owns.
    Heap {
        len: u32,
        start: NonNull<u8>,
    },
    Shared(ThinArc<(), u8>),
    /// For a length at which a header would push the bytes into the next size class.
    SharedApart(Arc<Box<[u8]>>),
}

// SAFETY: the allocation of `Heap` has one owner and is never written, like a `Box<[u8]>`.
unsafe impl Send for SmallBytes {}
// SAFETY: as for `Send`.
unsafe impl Sync for SmallBytes {}

impl SmallBytes {
    #[inline]
    pub fn new(source: &[u8]) -> Self {
        if source.len() <= INLINE {
            let mut bytes = [0; INLINE];
            bytes[..source.len()].copy_from_slice(source);
            return Self(Repr::Inline { len: source.len() as u8, bytes });
        }
        if source.len() > LONGEST_COPIED {
            return Self::shared(source);
        }
        let len = source.len() as u32;
        Self(Repr::Heap { len, start: NonNull::from(Box::<[u8]>::leak(source.into())).cast() })
    }

    #[inline]
    pub fn heap_size(&self) -> usize {
        match self.0 {
            Repr::Inline { .. } => 0,
            Repr::Heap { len, .. } => allocation(len as usize),
            Repr::Shared(_) => allocation(self.len()),
            Repr::SharedApart(_) => allocation(self.len()) + memory::of_shared::<Box<[u8]>>(),
        }
    }

    #[inline(never)]
    fn shared(source: &[u8]) -> Self {
        Self(match allocation(source.len() + HEADER) == allocation(source.len()) {
            true => Repr::Shared(ThinArc::from_header_and_slice((), source)),
            false => Repr::SharedApart(Arc::new(source.into())),
        })
    }

    /// Out of line, so that a look-up compares short keys without a jump table.
    #[cold]
    #[inline(never)]
    fn shared_bytes(&self) -> &[u8] {
        match &self.0 {
            Repr::Shared(shared) => &shared.slice,
            Repr::SharedApart(shared) => shared,
            _ => self,
        }
    }
}

impl Deref for SmallBytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Repr::Inline { len, bytes } => &bytes[..usize::from(*len)],
            // SAFETY: these are the parts of a box that lives until `self` is dropped.
            Repr::Heap { len, start } => unsafe {
                std::slice::from_raw_parts(start.as_ptr(), *len as usize)
            },
            _ => self.shared_bytes(),
        }
    }
}

impl Drop for SmallBytes {
    #[inline]
    fn drop(&mut self) {
        if let Repr::Heap { len, start } = self.0 {
            let bytes = NonNull::slice_from_raw_parts(start, len as usize);
            // SAFETY: this is the box that `new` leaked, and nothing else owns it.
            drop(unsafe { Box::from_raw(bytes.as_ptr()) });
        }
    }
}

impl Clone for SmallBytes {
    fn clone(&self) -> Self {
        match &self.0 {
            Repr::Inline { len, bytes } => Self(Repr::Inline { len: *len, bytes: *bytes }),
            Repr::Heap { .. } => {
                copies::note(self.heap_size());
                Self::new(self)
            }
            Repr::Shared(shared) => Self(Repr::Shared(shared.clone())),
            Repr::SharedApart(shared) => Self(Repr::SharedApart(shared.clone())),
        }
    }
}

impl Default for SmallBytes {
    fn default() -> Self {
        Self::new(b"")
    }
}

impl AsRef<[u8]> for SmallBytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Borrow<[u8]> for SmallBytes {
    fn borrow(&self) -> &[u8] {
        self
    }
}

impl PartialEq for SmallBytes {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for SmallBytes {}

impl PartialOrd for SmallBytes {
    fn partial_cmp(&self, other: &Self) -> Option<cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for SmallBytes {
    fn cmp(&self, other: &Self) -> cmp::Ordering {
        (**self).cmp(other)
    }
}

impl hash::Hash for SmallBytes {
    fn hash<H: hash::Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl fmt::Debug for SmallBytes {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "\"{}\"", self.escape_ascii())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clone_has_the_same_bytes_and_shares_long_ones() {
        for len in [0, INLINE, INLINE + 1, LONGEST_COPIED, LONGEST_COPIED + 1, 4090, 4096] {
            let source: Vec<_> = (0..len).map(|at| at as u8).collect();
            let original = SmallBytes::new(&source);
            let clone = original.clone();
            assert_eq!(clone.as_ptr() == original.as_ptr(), len > LONGEST_COPIED);
            drop(original);
            assert_eq!(*clone, *source);
        }
    }
}
