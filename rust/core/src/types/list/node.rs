//! One node of a quicklist: a listpack, which may be held compressed with LZF.
//!
//! The bytes sit behind a reference count, so that the first write to a list that a snapshot
//! shares copies one node and not all of them.

use std::borrow::Cow;

use triomphe::Arc;

use crate::codec::rdb::lzf;
use crate::memory;
use crate::structures::listpack::Listpack;

/// Smaller nodes, and smaller gains, are not worth the time.
const SMALLEST_COMPRESSED: usize = 48;
const SMALLEST_GAIN: usize = 8;

#[derive(Clone)]
pub struct Node {
    len: u32,
    /// That of the listpack, however it is held.
    size: u32,
    body: Arc<Body>,
}

#[derive(Clone)]
enum Body {
    Open(Listpack),
    Compressed(Box<[u8]>),
}

impl Node {
    pub fn new(items: Listpack) -> Self {
        let (len, size) = measure(&items);
        Self { len, size, body: Arc::new(Body::Open(items)) }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len as usize
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.size as usize
    }

    #[inline]
    pub fn heap_size(&self) -> usize {
        memory::of_shared::<Body>()
            + match &*self.body {
                Body::Open(items) => items.heap_size(),
                Body::Compressed(bytes) => memory::allocation(bytes.len()),
            }
    }

    #[inline]
    pub fn is_compressed(&self) -> bool {
        matches!(*self.body, Body::Compressed(_))
    }

    /// The items. A compressed node is expanded into a copy, and stays compressed.
    #[inline]
    pub fn items(&self) -> Cow<'_, Listpack> {
        match &*self.body {
            Body::Open(items) => Cow::Borrowed(items),
            Body::Compressed(bytes) => Cow::Owned(expand(bytes, self.size())),
        }
    }

    /// Change the items, which leaves the node uncompressed.
    #[inline]
    pub fn edit<T>(&mut self, change: impl FnOnce(&mut Listpack) -> T) -> T {
        self.decompress();
        let Body::Open(items) = Arc::make_mut(&mut self.body) else { unreachable!("just opened") };
        let result = change(items);
        (self.len, self.size) = measure(items);
        result
    }

    pub fn unshare(&mut self) {
        Arc::make_mut(&mut self.body);
    }

    pub fn compress(&mut self) {
        if let Body::Open(items) = &*self.body
            && self.size() >= SMALLEST_COMPRESSED
            && let Some(bytes) = lzf::compress(items.as_bytes())
            && bytes.len() + SMALLEST_GAIN < self.size()
        {
            // A copy, because the allocator would keep the oversized buffer in place.
            self.body = Arc::new(Body::Compressed(bytes.as_slice().into()));
        }
    }

    #[inline]
    pub fn decompress(&mut self) {
        if self.is_compressed() {
            self.body = Arc::new(Body::Open(self.items().into_owned()));
        }
    }
}

#[inline]
fn measure(items: &Listpack) -> (u32, u32) {
    (items.len() as u32, items.as_bytes().len() as u32)
}

fn expand(compressed: &[u8], size: usize) -> Listpack {
    let bytes = lzf::decompress(compressed, size);
    bytes.and_then(Listpack::from_bytes).expect("these bytes were compressed from a listpack")
}
