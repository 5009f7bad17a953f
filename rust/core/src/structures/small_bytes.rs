//! An immutable byte string in 16 bytes.
//!
//! Up to 14 bytes are held inline. Longer strings are one exact allocation, whose length is kept
//! beside the tag: a `Box<[u8]>` there would make every key, field and member 8 bytes larger.

use std::borrow::Borrow;
use std::ops::Deref;
use std::ptr::NonNull;
use std::{cmp, fmt, hash};

use crate::memory::allocation;

const INLINE: usize = 14;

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
}

// SAFETY: the allocation has one owner and is never written, like that of a `Box<[u8]>`.
unsafe impl Send for SmallBytes {}
// SAFETY: as for `Send`.
unsafe impl Sync for SmallBytes {}

impl SmallBytes {
    /// Copy `source`, which must be shorter than 4 GB.
    #[inline]
    pub fn new(source: &[u8]) -> Self {
        if source.len() <= INLINE {
            let mut bytes = [0; INLINE];
            bytes[..source.len()].copy_from_slice(source);
            return Self(Repr::Inline { len: source.len() as u8, bytes });
        }
        let len = u32::try_from(source.len()).expect("strings are shorter than 4 GB");
        Self(Repr::Heap { len, start: NonNull::from(Box::<[u8]>::leak(source.into())).cast() })
    }

    #[inline]
    pub fn heap_size(&self) -> usize {
        match self.0 {
            Repr::Inline { .. } => 0,
            Repr::Heap { len, .. } => allocation(len as usize),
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
        Self::new(self)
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
