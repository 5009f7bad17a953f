//! The structures that types are built of.

pub mod chunked;
pub mod dict;
mod element;
pub mod index;
pub mod intset;
pub mod listpack;
pub mod sampling;
mod small_bytes;
pub mod ziplist;
pub mod zipmap;

pub use element::{Element, ElementBytes};
pub use small_bytes::SmallBytes;
